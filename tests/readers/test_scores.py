"""Each vote keeps its own score, whatever the layout."""

import pickle

import numpy as np
import pandas as pd
import pytest

import bayes_pe as bpe
from tests import made_up

ANSWERS, SCORES, TRUTH = made_up.ladder(40)
WORDS, NAMES = np.array(["ant", "bee", "cat", "dog"]), ["svm", "knn", "tree"]
SCORES = -SCORES.round(3)
KEY = pd.DataFrame({"id": np.arange(40) + 100, "truth": WORDS[TRUTH]})
VOTES = pd.DataFrame(WORDS[ANSWERS], columns=NAMES)
OWN = pd.DataFrame(SCORES, columns=NAMES)
LONG = pd.concat(KEY.assign(model=n, answer=VOTES[n], score=OWN[n]) for n in NAMES)


def wide():
    KEY.join(VOTES).join(OWN.add_suffix("_logprob").iloc[:, ::-1]).to_csv("v.csv", index=False)
    return "v.csv", "*_logprob"


def numbered():
    votes, own = (t.set_axis([1, 2, 10], axis=1) for t in (VOTES, OWN))
    KEY.join(votes.add_prefix("sample_")).join(own.add_prefix("reward_")).to_csv(
        "v.csv", index=False
    )
    return "v.csv", "reward_*"


def long():
    LONG.to_csv("v.csv", index=False, sep=";", decimal=",")
    return "v.csv", "score"


def lists():
    table = KEY.assign(answers=WORDS[ANSWERS].tolist(), rewards=SCORES.tolist())
    table.to_json("v.jsonl", orient="records", lines=True)
    return "v.jsonl", "rewards"


def objects():
    rows = zip(WORDS[ANSWERS].tolist(), SCORES.tolist(), strict=True)
    samples = [[{"answer": a, "logprob": s} for a, s in zip(*row, strict=True)] for row in rows]
    KEY.assign(samples=samples).to_json("v.jsonl", orient="records", lines=True)
    return "v.jsonl", "samples.*.logprob"


def files():
    for name in NAMES:
        KEY.assign(prediction=VOTES[name], confidence=OWN[name]).to_csv(f"{name}.csv", index=False)
    return [f"{name}.csv" for name in NAMES], "confidence"


def arrays():
    np.savez("v.npz", answers=WORDS[ANSWERS], truth=WORDS[TRUTH], scores=SCORES)
    return "v.npz", "scores"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("save", [wide, numbered, long, lists, objects, files, arrays])
def test_each_layout_gives_every_vote_its_score(save):
    source, column = save()
    votes = pickle.loads(pickle.dumps(bpe.read_votes(source, scores=column)))
    np.testing.assert_array_equal(WORDS[votes.answers], WORDS[ANSWERS])
    np.testing.assert_allclose(votes.scores, SCORES)


def test_scores_follow_their_members_and_examples():
    truth = np.where(np.arange(40) % 2, WORDS[TRUTH], None)
    votes = bpe.Votes.from_predictions(VOTES, truth, scores=OWN.iloc[:, ::-1]).select(
        ["tree", "svm"]
    )
    np.testing.assert_array_equal(votes.scores, SCORES[1::2, [2, 0]])
    np.testing.assert_array_equal(votes.all_examples().scores, SCORES[:, [2, 0]])


def test_scores_that_cannot_be_matched_are_refused():
    with pytest.raises(bpe.InputError, match="a column for each"):
        bpe.read_votes(wide()[0], scores="id", columns=NAMES)
    LONG.assign(score=["high", *LONG["score"][1:]]).to_csv("v.csv", index=False)
    with pytest.raises(bpe.InputError, match="Row 2 has 'high' in column 'score'"):
        bpe.read_votes("v.csv", scores="score")
    with pytest.raises(bpe.InputError, match="lacks 'knn'"):
        bpe.Votes.from_predictions(VOTES, scores=OWN.drop(columns="knn"))
    with pytest.raises(bpe.InputError, match="40 examples × 3 votes"):
        bpe.Votes.from_predictions(VOTES, scores=SCORES.T)


def test_a_typeset_minus_is_a_minus(tmp_path):
    path = tmp_path / "votes.csv"
    path.write_text("truth,m,m_lp\na,a,−0.5\nb,b,-2\n", encoding="utf-8")
    votes = bpe.read_votes(path, truth="truth", columns=["m"], scores="*_lp")
    assert votes.scores.ravel().tolist() == [-0.5, -2]
