import numpy as np
import pytest

from bayes_pe.readers.columns import table
from bayes_pe.votes.weighted import dense


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def write(content, name="votes.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def small_batches(monkeypatch):
    """Batches of 32 rows, so that a small table is read in many parts."""
    monkeypatch.setattr(table, "BATCH", 1024)


@pytest.fixture(scope="session")
def assert_same_tally():
    def check(found, expected):
        for name in ("kind", "strata", "classes", "source"):
            assert getattr(found, name) == getattr(expected, name)
        assert found.spending == pytest.approx(expected.spending)
        assert sorted(n.code for n in found.notes) == sorted(n.code for n in expected.notes)
        np.testing.assert_array_equal(found.cells, expected.cells)
        np.testing.assert_array_equal(found.patterns.keys, expected.patterns.keys)
        np.testing.assert_array_equal(found.right_votes, expected.right_votes)
        np.testing.assert_allclose(found.mass, expected.mass, rtol=1e-12)
        np.testing.assert_allclose(found.patterns.mass, expected.patterns.mass, rtol=1e-12)
        for part in ("members", "clusters"):
            ours, theirs = getattr(found, part), getattr(expected, part)
            assert (ours is None) == (theirs is None)
            for name, value in vars(theirs).items() if theirs else ():
                if name == "names":
                    assert list(ours.names) == list(value)
                else:
                    np.testing.assert_allclose(dense(getattr(ours, name)), dense(value), atol=1e-9)

    return check
