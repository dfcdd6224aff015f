import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import bayes_pe as bpe
from bayes_pe.cli import main
from tests import made_up
from tests.stopping import binary_rule

SKILLS, NAMES, WEIGHTS = [0.9, 0.6, 0.6], ["a", "b", "c"], [3, 1, 1]
ANSWERS, TRUTH = made_up.panel(SKILLS, 60, 3)


def policy(answers=ANSWERS, truth=TRUTH, **options):
    votes = bpe.Votes.from_predictions(answers, truth, members=NAMES, **options)
    return bpe.weigh(votes, WEIGHTS).policy


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.ndarray.tolist,
        lambda table: dict(zip(NAMES, table.T, strict=True)),
        lambda table: pd.DataFrame(table, columns=NAMES).astype("Int8"),
        lambda table: pl.DataFrame(table, NAMES),
        lambda table: xr.DataArray(table.T[::-1], {"member": NAMES[::-1]}, ["member", "row"]),
        lambda table: np.eye(3)[table],
        lambda table: bpe.Votes.from_predictions(table),
    ],
)
def test_every_form_of_table_gives_the_same_answers(form):
    found = policy().apply(form(ANSWERS))
    assert (found["answer"].tolist(), set(found["cost"])) == (ANSWERS[:, 0].tolist(), {3})


@pytest.mark.parametrize("labels", [["1", "2", "3"], [0.5, 1.0, 1.5], [-1, 0, 1], ["x", "y", "z"]])
def test_answers_come_back_as_the_text_or_numbers_that_they_were_under_the_tables_ids(labels):
    labels = np.array(labels)
    table = pd.DataFrame(labels[ANSWERS], pd.Index(np.arange(60)[::-1], name="row"), NAMES)
    found = policy(table, labels[TRUTH]).apply(table)
    assert found.index.equals(table.index)
    assert found["answer"].tolist() == table["a"].tolist()


def test_open_answers_are_compared_and_extracted_as_the_pilots_were():
    pilot = pd.DataFrame({name: [f"So {at}" for at in range(40)] for name in NAMES})
    votes = bpe.read_votes(pilot.assign(gold=range(40)), extract=r"So (\S+)", abstain="skip")
    rows = [[f"So {at}", f"So 0{at + 1}", f"So {at + 1}.0"] for at in range(50)]
    rows += [["So skip", "no idea", "So x"], ["", None, "So ERR"]]
    found = bpe.weigh(votes, [1, 1, 1]).policy.apply(rows)["answer"]
    assert found.tolist() == [*(f"0{at + 1}" for at in range(50)), "x", None]


def test_equal_mathematics_votes_together():
    rows = [["3", "\\frac{1}{2}", "0.5"], ["0.5", "x+1", "1+x"]]
    votes = bpe.Votes.from_predictions(
        rows, ["0.5", "x+1"], members=NAMES, normalise="math", open_ended=True
    )
    assert bpe.weigh(votes, [3, 2, 2]).policy.apply(rows)["answer"].tolist() == [
        "\\frac{1}{2}",
        "x+1",
    ]


def test_the_cost_is_the_members_else_the_votes_own_and_only_of_those_asked():
    asked = np.ma.array(ANSWERS[:2], mask=[[0, 0, 1], [0, 0, 0]])
    assert policy(costs=[5, 1, 2]).apply(asked)["cost"].tolist() == [6, 8]
    tokens = np.arange(42).reshape(2, 21)
    log = bpe.Votes.from_predictions([["yes"] * 21, ["no", "yes"] * 10 + ["no"]], costs=tokens)
    used = binary_rule().replay(log).used
    wanted = [row[:n].sum() for row, n in zip(tokens, used, strict=True)]
    assert used[0] < used[1]
    assert binary_rule().policy.apply(log)["cost"].tolist() == wanted


def test_votes_that_run_out_before_the_stop_are_not_passed_off_as_the_forecast_vote():
    with pytest.warns(bpe.DecisionWarning, match="On 1 of 2 examples the votes ran out"):
        binary_rule().policy.apply([["yes"] * 21, ["no", "yes"]])


def test_a_sparse_crowd_votes_as_its_full_table_does(monkeypatch):
    rng = np.random.default_rng(0)
    answers, truth = made_up.panel(rng.uniform(0.5, 0.95, 70), 400)
    item, worker = np.nonzero(rng.random(answers.shape).argsort(axis=1) < 3)
    long = pd.DataFrame({"item": item, "worker": worker + 100, "label": answers[item, worker]})
    votes = bpe.read_votes(long, truth=dict(enumerate(truth)))
    result = bpe.weigh(votes)
    monkeypatch.setattr("bayes_pe.readers.layouts.assemble._DENSE_CELLS", 0)
    sparse = bpe.read_votes(long, truth=False)
    assert sparse.voters is not None
    found = result.policy_for("weighted").apply(sparse)
    assert np.mean(found["answer"] == truth) == pytest.approx(
        result.summary()["uncorrected"].iloc[0]
    )
    wide = long.pivot(index="item", columns="worker", values="label")
    assert (
        result.policy_for("weighted").apply(wide).to_numpy().tolist() == found.to_numpy().tolist()
    )
    assert set(found["cost"]) == {3}


def test_a_pilot_of_marks_deploys_a_plurality_and_scores_its_own_marks():
    votes = bpe.Votes.from_correct(TRUTH[:, None] == ANSWERS, members=NAMES)
    result = bpe.weigh(votes, [4, 3, 2])
    assert result.policy.apply(votes)["answer"].mean() == pytest.approx(
        result.summary()["uncorrected"].iloc[0]
    )
    assert result.policy.apply([["x", "y", "z"]] * 2)["answer"].tolist() == ["x", "x"]


def test_an_empty_table_has_no_answers_and_scores_are_refused():
    assert policy().apply(pd.DataFrame(columns=NAMES)).shape == (0, 3)
    with pytest.raises(bpe.InputError, match="without scores"):
        policy().apply(ANSWERS, scores=np.ones(ANSWERS.shape))


def test_nothing_scores_votes_that_have_no_truth():
    votes = bpe.Votes.from_predictions(ANSWERS)
    assert repr(votes) == "<Votes: 60 examples × 3 members, 3 classes, no truth>"
    soft = bpe.Votes.from_probabilities(np.eye(3)[ANSWERS])
    for score in (
        lambda own: bpe.fit(own).summary(),
        bpe.prune,
        bpe.weigh,
        bpe.point_estimate,
        bpe.Votes.accuracy,
        lambda own: bpe.fit(soft, rule="soft"),
        lambda own: bpe.compare({"a": own, "b": own}),
        lambda own: bpe.mix({"a": own, "b": own}),
    ):
        with pytest.raises(bpe.InputError, match="no truth"):
            score(votes)


def test_a_saved_policy_compares_sets_as_its_pilot_did(tmp_path, capsys):
    pilot = pd.DataFrame({"gold": ["a,b", "c"] * 10} | dict.fromkeys("uvw", ["b;a", "c"] * 10))
    votes = bpe.read_votes(pilot, cells="sets")
    bpe.weigh(votes, weights=[1, 1, 1]).policy.save(path := tmp_path / "policy.json")
    new = pd.DataFrame({"u": ["c", "c"], "v": ["b, a", "y|x"], "w": ["a|b", "x, y"]})
    assert bpe.load(path).apply(new)["answer"].tolist() == ["a, b", "y|x"]

    listed = new.map(lambda text: re.split(r"\W+", text))
    listed.to_json(tmp_path / "new.jsonl", orient="records", lines=True)
    assert main(["vote", str(tmp_path / "new.jsonl"), "--with", str(path)]) == 0
    assert pd.read_csv(io.StringIO(capsys.readouterr().out))["answer"].tolist() == ["a, b", "x, y"]
