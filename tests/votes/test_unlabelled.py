"""Examples with no truth are kept, and leave the labelled ones' own figures as they were."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_pe as bpe
from bayes_pe.readers.columns import table as batches
from tests import made_up

ANSWERS, TRUTH = made_up.panel([0.8, 0.7, 0.6, 0.7, 0.75], 600, classes=3)
KNOWN = np.arange(0, 600, 6)
HELD = {"members": "these", "model": "binomial"}


@given(st.lists(st.booleans(), min_size=12, max_size=12).filter(any))
def test_labelled_and_unlabelled_rows_make_up_the_table_again(known):
    extras = {"ids": list("abcdefghijkl"), "weights": np.arange(1, 13), "costs": np.ones((12, 5))}
    votes = made_up.partly_labelled(ANSWERS[:12], TRUTH[:12], known, classes=range(3), **extras)
    alone = bpe.Votes.from_predictions(
        ANSWERS[:12][known], TRUTH[:12][known], weights=extras["weights"][known]
    )
    assert (len(votes), len(votes.unlabelled or ())) == (sum(known), 12 - sum(known))
    assert votes.accuracy() == pytest.approx(alone.accuracy())
    whole = pickle.loads(pickle.dumps(votes)).select([3, 1]).all_examples()
    np.testing.assert_array_equal(whole.answers, ANSWERS[:12, [3, 1]])
    assert (list(whole.ids), list(whole.weights)) == (extras["ids"], list(extras["weights"]))


def test_probabilities_stay_with_their_unlabelled_rows():
    p, truth = made_up.soft_members(made_up.margins(40), 3)
    votes = bpe.Votes.from_probabilities(p, np.where(np.arange(40) % 4, truth, np.nan))
    np.testing.assert_allclose(votes.all_examples().probabilities[..., 1], p)


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_a_stream_keeps_what_a_whole_reading_does(layout, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH", 4096)
    table = pd.DataFrame(ANSWERS).add_prefix("m").rename_axis("id")
    table["truth"] = np.where(np.arange(600) < 100, TRUTH.astype(str), "")
    table = table.reset_index()
    if layout == "long":
        table = table.melt(["id", "truth"], var_name="worker", value_name="answer")
    table.to_parquet(path := tmp_path / "votes.parquet", row_group_size=100)
    whole, stream = bpe.read_votes(path), bpe.read_tally(path)
    assert (stream.n_examples, stream.unlabelled.n_examples) == (100, 500)
    np.testing.assert_allclose(stream.effective, whole.tally().effective)
    fits = [bpe.fit(votes, **HELD).summary([5]) for votes in (whole, stream)]
    np.testing.assert_allclose(fits[0]["mean"], fits[1]["mean"], atol=1e-3)
    blind = bpe.read_tally(path, truth=False)
    asked = {"metric": "stability", "members": "these"}
    assert bpe.fit(blind).summary([3], **asked)["mean"].item() == pytest.approx(
        whole.accuracy(3, metric="stability"), abs=0.003
    )


def test_scores_on_the_examples_at_hand_are_the_labelled_ones():
    votes = made_up.partly_labelled(ANSWERS, TRUTH, KNOWN)
    exact = bpe.Votes.from_predictions(ANSWERS[KNOWN], TRUTH[KNOWN]).accuracy()
    assert bpe.fit(votes, members="these").to_dict()["observed"] == pytest.approx(exact)
    assert bpe.weigh(votes).summary()["uncorrected"]["equal"] == pytest.approx(exact)
    assert bpe.prune(votes, [5]).summary()["uncorrected"].iloc[-1] == pytest.approx(exact)


def test_labels_of_only_the_close_votes_are_reported_wherever_they_are_scored():
    close = np.flatnonzero(np.ptp(ANSWERS, axis=1) == 2)[:80]
    picked, fair = (made_up.partly_labelled(ANSWERS, TRUTH, rows) for rows in (close, KNOWN))
    for run in (
        lambda votes: bpe.fit(votes, **HELD),
        lambda votes: bpe.compare({"a": votes, "b": votes.select([0, 1, 2])}, **HELD),
        bpe.weigh,
    ):
        assert "labels_not_random" in made_up.codes(run(picked))
        assert "labels_not_random" not in made_up.codes(run(fair))


@pytest.mark.parametrize("make", [bpe.fit, bpe.weigh, bpe.prune])
@pytest.mark.parametrize("chosen", [False, True])
def test_a_saved_result_keeps_its_unlabelled_examples_and_its_design(make, chosen, tmp_path):
    votes = made_up.partly_labelled(ANSWERS.clip(0, 1), TRUTH.clip(0, 1), KNOWN)
    if chosen:
        plan = pickle.loads(pickle.dumps(bpe.choose_labels(votes, 60)))
        votes = plan.labelled(TRUTH.clip(0, 1)[plan.rows])
    result = make(votes, **({"members": "these"} if make is bpe.fit else {}))
    result.save(tmp_path / "saved.nc")
    for again in (bpe.load(tmp_path / "saved.nc"), pickle.loads(pickle.dumps(result))):
        pd.testing.assert_frame_equal(again.summary(), result.summary())
