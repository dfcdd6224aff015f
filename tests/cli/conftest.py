import pytest

from bayes_pe.cli.console import Console


@pytest.fixture(autouse=True)
def _fits_converge(monkeypatch):
    """A command prints its warnings and raises none, so pytest's filter does not see them."""
    deliver = Console.deliver

    def checked(self, result, **options):
        assert [note for note in result.notes if note.kind == "convergence"] == []
        deliver(self, result, **options)

    monkeypatch.setattr(Console, "deliver", checked)
