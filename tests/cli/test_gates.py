import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from bayes_pe.cli import main
from bayes_pe.cli.gates import check_gate
from bayes_pe.notes import Note
from tests import made_up

RATES = made_up.beta_rates(300)
RIGHT = made_up.table(RATES, 9)
ACCURACY = np.mean(RIGHT.sum(axis=1) > 4)
#: The same counts, with a fifth of them on other examples: as good, but not alike.
OTHER = RIGHT[[*np.roll(range(60), 1), *range(60, 300)]]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = {"old": RIGHT, "new": OTHER, "bad": made_up.table(0.7 * RATES, 9)}
    for name, right in tables.items():
        pd.DataFrame({"right": right.sum(axis=1), "n": 9}).to_csv(f"{name}.csv", index=False)


@pytest.fixture
def gate(capsys):
    def gate(line):
        """The gate's JSON, with the first paragraph of the text."""
        words = [*line.split(), "--model", "pe"]
        code = main([*words, "--json"])
        record = json.loads(capsys.readouterr().out)["gate"]
        assert main(words) == code == (0 if record["outcome"] == "passed" else 3)
        assert record["passed"] is (code == 0)
        return record | {"text": " ".join(capsys.readouterr().out.split("\n\n")[0].split())}

    return gate


def test_a_floor_passes_or_fails_and_says_what_is_so(gate):
    assert gate("forecast old.csv --floor 0.6")["text"] == (
        "Gate passed: accuracy at size 9 is better than 60.0%, with probability >99%; 90% is "
        "required."
    )
    assert gate("forecast old.csv --floor 0.9")["text"] == (
        "Gate FAILED: accuracy at size 9 falls short of 90.0%, with probability >99%."
    )


def test_a_floor_too_close_to_tell_gives_the_strictest_that_passes(gate):
    found = gate(f"forecast old.csv --members these --floor {ACCURACY}")
    assert found["outcome"] == "undecided"
    assert found["text"].startswith("Gate UNDECIDED: too few examples to tell whether accuracy")
    assert f"from 300 to about {found['examples_needed']:,} examples" in found["text"]
    floor = found["supported_floor"]
    assert found["text"].endswith(f"can support --floor {floor}.")
    error = np.sqrt(ACCURACY * (1 - ACCURACY) / 300)
    assert floor == pytest.approx(ACCURACY - 1.28 * error, abs=0.005)
    assert gate(f"forecast old.csv --members these --floor {floor}")["passed"]
    assert not gate(f"forecast old.csv --members these --floor {floor + 0.0011}")["passed"]


def test_the_floor_of_a_loss_is_a_ceiling():
    p, truth = made_up.soft_members(made_up.margins(100), 5)
    pd.DataFrame(p).add_prefix("m").assign(truth=truth).to_csv("soft.csv", index=False)
    brier = np.mean((p.mean(axis=1) - truth) ** 2)
    line = "forecast soft.csv --rule soft --metric brier --members these --json --floor"

    def outcome(floor):
        main([*line.split(), str(floor), "--output", "gate.json"])
        return json.loads(Path("gate.json").read_text())["gate"]

    supported = outcome(brier)["supported_floor"]
    assert supported > brier
    floors = supported, brier, brier / 2
    assert [outcome(floor)["outcome"] for floor in floors] == ["passed", "undecided", "failed"]


def test_no_pilot_tells_where_a_test_sets_luck_decides(gate):
    found = gate(f"forecast old.csv --floor {ACCURACY} --test-size 40")
    assert (found["outcome"], found["examples_needed"]) == ("undecided", None)
    assert "More are unlikely to tell" in found["text"]


def test_a_comparison_passes_or_fails_and_says_what_is_so(gate):
    assert gate("compare old.csv bad.csv --no-worse old")["text"].startswith(
        "Gate passed: 'old' at size 9 is at most 0.5 points behind 'bad'"
    )
    assert gate("compare old.csv bad.csv --no-worse bad")["text"] == (
        "Gate FAILED: 'bad' at size 9 is worse than 'old' by more than 0.5 points, with "
        "probability >99%."
    )


@pytest.mark.parametrize("files", ["old.csv new.csv", "bad.csv old.csv new.csv --sizes 3,9"])
def test_equal_ensembles_are_undecided_and_pass_at_the_rope_that_is_offered(gate, files):
    line = f"compare {files} --members these --no-worse new"
    found = gate(line)
    assert found["outcome"] == "undecided"
    assert found["examples_needed"] > 600
    assert found["text"].endswith(f"can support --rope {found['supported_rope']}.")
    assert gate(f"{line} --rope {found['supported_rope']}")["passed"]
    assert not gate(f"{line} --rope {0.85 * found['supported_rope']}")["passed"]


def test_a_check_cannot_tell_if_the_sampler_did_not_converge():
    def outcome(passed, *kinds):
        notes = [Note("code", "", kind) for kind in kinds]
        return check_gate(SimpleNamespace(passed=passed, notes=notes)).outcome

    found = [outcome(True), outcome(False, "misfit"), outcome(False, "misfit", "convergence")]
    assert found == ["passed", "failed", "undecided"]
