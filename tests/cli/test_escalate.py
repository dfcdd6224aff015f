"""From a file to a policy, its queue for review, and its replay."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_pe as bpe
from bayes_pe.cli import main
from tests import made_up

NAMES, WORDS = ["tiny", "small", "large"], np.array(["ant", "bee", "cat", "dog"])
SCORED = "--score-column=*_logprob"


def table(examples, seed):
    answers, scores, truth = made_up.ladder(examples, seed=seed)
    texts = [f"=the text of example number {row}, in words" for row in range(examples)]
    own = pd.DataFrame({"id": [f"q{row}" for row in range(examples)], "text": texts})
    own = own.join(pd.DataFrame(WORDS[answers], columns=NAMES)).assign(truth=WORDS[truth])
    return own.join(pd.DataFrame(scores, columns=NAMES).add_suffix("_logprob"))


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(800, 0).to_csv("pilot.csv", index=False)
    table(300, 1).drop(columns="truth").to_csv("new.csv", index=False)


def answer(line, capsys, code=0):
    assert main(line.split()) == code
    printed = capsys.readouterr()
    return json.loads(printed.out) if "--json" in line else printed.out + printed.err


@pytest.mark.parametrize(
    ("line", "decide"),
    [
        ("escalate pilot.csv --risk 0.05", lambda votes: bpe.escalate(votes, 0.05)),
        (
            "cascade pilot.csv --costs tiny=1,small=2,large=30 --risk 0.06",
            lambda votes: bpe.cascade(votes, [1, 2, 30], risk=0.06),
        ),
    ],
)
def test_the_command_is_the_librarys_answer_and_vote_writes_its_queue(line, decide, capsys):
    result = decide(bpe.read_votes("pilot.csv", scores="*_logprob"))
    record = answer(f"{line} {SCORED} --json --save saved.nc --save-policy policy.json", capsys)
    assert record["summary"] == result.to_dict()["summary"]
    assert result.page().answer[:40] in answer(f"{line.split()[0]} saved.nc", capsys)
    answer("report saved.nc -o page.html", capsys)
    assert result.caption in Path("page.html").read_text()

    vote = f"vote new.csv --with policy.json {SCORED} -o answers.csv --queue queue.csv"
    assert "whose answers are only suggestions" in answer(vote, capsys)
    new, written, queue = map(pd.read_csv, ("new.csv", "answers.csv", "queue.csv"))
    expected = result.policy.apply(bpe.read_votes("new.csv", truth=False, scores="*_logprob"))
    pd.testing.assert_frame_equal(
        written.set_index("id"), expected, check_dtype=False, check_index_type=False
    )
    assert set(queue["id"]) == set(written["id"][written["escalated"]]) != set()
    assert queue["chance"].is_monotonic_increasing
    assert list(queue["text"]) == list("'" + new.set_index("id")["text"][queue["id"]])
    assert "queue.csv may hold" in answer(vote, capsys, 2)
    answer(vote.partition(" --queue")[0], capsys)
    assert "--score-column" in answer("vote new.csv --with policy.json", capsys, 2)

    hard = table(3000, 2).query("tiny_logprob < 1.5")
    hard.drop(columns="truth").to_csv("hard.csv", index=False)
    replay = f"{line.split()[0]} hard.csv --replay policy.json {SCORED} --no-drift --plot drift.png"
    assert "answered" in answer(f"{replay} --json", capsys, 3)["drifted"]


def test_a_file_for_each_family_is_cascaded_voted_on_and_replayed(capsys):
    answers, _, truth = made_up.ladder(500, [1.6] * 6 + [0.5] * 3)
    for name, own in (("small", answers[:, :6]), ("large", answers[:, 6:])):
        rows = pd.DataFrame({"id": np.arange(500) + 7, "gold": WORDS[truth]})
        rows.assign(answers=WORDS[own].tolist()).to_json(
            f"{name}.jsonl", orient="records", lines=True
        )
    files = "small.jsonl large.jsonl"
    goal = "--costs small=1,large=20 --reference large=3 --within 0.04"
    record = answer(f"cascade {files} {goal} --save saved.nc --json", capsys)
    assert record["reference"] == {"large": 3}
    cost = next(row["mean"] for row in record["summary"] if row["figure"] == "cost")
    voted = answer(f"vote {files} --with saved.nc --json", capsys)["answers"]
    assert np.mean([row["cost"] for row in voted]) == pytest.approx(cost, rel=0.2)
    assert "No drift" in answer(f"cascade {files} --replay saved.nc --no-drift", capsys)


def test_other_sizes_are_forecast_on_request(capsys):
    rates = made_up.beta_rates(600)
    answers, truth = made_up.two_class_answers(rates, 7)
    pd.DataFrame(answers).add_prefix("tree_").assign(truth=truth).to_csv("f.csv", index=False)
    line = "escalate f.csv --budget 0.4 --member-weights equal --sizes 7,51"
    errors = [row["mean"] for row in answer(f"{line} --json", capsys)["sizes"][1::2]]
    assert errors[1] < errors[0]
    assert "Fresh members" in answer(line, capsys)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("escalate pilot.csv", "Give --risk"),
        ("cascade pilot.csv", "--costs"),
        ("escalate pilot.csv --risk 0.1 --no-drift", "--replay"),
        ("escalate pilot.csv --risk 0.1 --replay new.csv", "is for choosing a policy"),
        ("vote new.csv --queue queue.csv", "hands examples over"),
    ],
)
def test_bad_flags_are_refused_with_the_way_out(line, words, capsys):
    assert words in " ".join(answer(f"{line} {SCORED}", capsys, 2).split())
