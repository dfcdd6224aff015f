import json

import numpy as np
import pytest

import bayes_pe as bpe
from bayes_pe.cli import main
from tests.stopping import RATES, binary_rule, two_answers


def write_log(path, rates, members):
    votes = two_answers(rates, members)
    labels = np.array(votes.labels)
    rows = zip(labels[votes.truth].tolist(), labels[votes.answers].tolist(), strict=True)
    path.write_text("".join(json.dumps({"gold": t, "answers": a}) + "\n" for t, a in rows))


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_log(tmp_path / "log.jsonl", RATES[:400], 21)
    binary_rule().save("rule.json")


def test_the_command_prints_and_saves_the_librarys_rule(capsys):
    flags = "--model pe --max-size 15 --within 0.01 --batch 3 --json --save new.json -o new.csv"
    assert main(["stop", "log.jsonl", *flags.split()]) == 0
    wanted = bpe.fit(bpe.read_votes("log.jsonl"), "pe").stopping_rule(15, 0.01, batch=3).to_dict()
    assert json.loads(capsys.readouterr().out) == wanted == bpe.load("new.json").to_dict()


def test_a_replay_reports_drift_and_can_fail_on_it(tmp_path, capsys):
    write_log(tmp_path / "hard.jsonl", 0.3 + 0.4 * RATES[:400], 21)
    assert main(["stop", "log.jsonl", "--replay", "rule.json", "--no-drift"]) == 0
    printed = capsys.readouterr()
    assert "No drift" in printed.out
    assert "Gate passed: no drift shows in 400 examples." in printed.err
    assert main(["stop", "hard.jsonl", "--replay", "rule.json", "--no-drift", "--json"]) == 3
    printed = capsys.readouterr()
    assert "votes" in json.loads(printed.out)["drifted"]
    assert json.loads(printed.out)["gate"]["outcome"] == "failed"
    assert "Gate FAILED: the log has drifted" in printed.err


def test_a_log_that_runs_out_of_votes_cannot_tell_and_says_how_many_would(tmp_path, capsys):
    write_log(tmp_path / "short.jsonl", RATES[:400], 3)
    assert main(["stop", "short.jsonl", "--replay", "rule.json", "--no-drift", "--json"]) == 3
    printed = capsys.readouterr()
    gate = {"votes_needed": binary_rule().max_size, "passed": False, "outcome": "undecided"}
    assert json.loads(printed.out)["gate"] == gate
    assert "Gate UNDECIDED: too few votes to tell" in printed.err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("log.jsonl --sizes 5", "--max-size"),
        ("log.jsonl --no-drift", "--replay"),
        ("rule.json", "--replay rule.json"),
        ("log.jsonl --save log.jsonl", "is an input"),
        ("log.jsonl --replay log.jsonl", "not a saved stopping rule"),
        ("log.jsonl --replay rule.json --within 0.1", "--within is for choosing"),
        ("log.jsonl --replay rule.json -o rule.json", "is an input"),
    ],
)
def test_bad_flags_are_refused_with_the_way_out(flags, words, capsys):
    assert main(["stop", *flags.split()]) == 2
    assert words in capsys.readouterr().err
