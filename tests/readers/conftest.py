import io
import json
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout

import numpy as np
import pytest

from bayes_pe.cli import main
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


@pytest.fixture(scope="session")
def readings():
    """What `bayes-pe read` makes of some arguments: whether it asked, and each reading's figures.

    A question's commands are run as they are printed, and must give the figures that it showed.
    """

    def run(words):
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            code = main([*map(str, words)])
        if code:
            return err.getvalue()
        made = json.loads(out.getvalue())
        return made["examples"], made["members"], made["observed_accuracy"]

    def read(*words):
        if not isinstance(said := run(["read", "--json", *words]), str):
            return False, [said]
        found = []
        for command, outcome in re.findall(r"^  bayes-pe (.*)\n +(.*)", said, re.MULTILINE):
            examples, members, accuracy = figures = run(shlex.split(command))
            assert re.fullmatch(
                rf"{examples} \w+ × {members} \w+, accuracy {accuracy:.1%}", outcome
            )
            found.append(figures)
        return True, found

    return read
