"""Stability: the chance that a vote gives an endless vote's answer."""

import pickle
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_pe as bpe
from tests import made_up

STABLE = {"metric": "stability"}


@cache
def chances(classes):
    """No answer is favoured, so the first is often not the likeliest."""
    return np.random.default_rng([classes, 12]).dirichlet([0.6] * classes, 2500)


@cache
def fitted(classes):
    answers = made_up.answers(chances(classes), 10)
    return bpe.fit(bpe.Votes.from_predictions(answers, anonymous=True))


def simulated(classes, size):
    return made_up.simulated_plurality(-np.sort(-chances(classes)), size, repeats=40)


@given(
    st.lists(
        st.lists(st.sampled_from([*"abc", None]), min_size=5, max_size=5), min_size=1, max_size=3
    )
)
def test_of_these_members_it_is_the_share_of_subsets_that_elect_their_leader(rows):
    def elected(answers):
        counts = np.array([answers.count(answer) for answer in "abc"])
        leads = (counts == counts.max()) & (counts > 0)
        return leads / max(leads.sum(), 1)

    votes = bpe.Votes.from_predictions(rows, classes=list("abc"), missing="abstain")
    exact = np.mean([elected(row) @ elected(some) for row in rows for some in combinations(row, 3)])
    assert votes.accuracy(3, **STABLE) == pytest.approx(exact)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_forecast_is_what_simulation_gives(classes):
    table = fitted(classes).summary([1, 9, 101], **STABLE)
    expected = [simulated(classes, size) for size in table.index]
    np.testing.assert_allclose(table["mean"], expected, atol=0.03)
    assert table["mean"][101] == pytest.approx(expected[2], abs=0.02)
    assert (table["upper"] - table["lower"]).max() < 0.08


@pytest.mark.parametrize("classes", [2, 4])
def test_a_rule_from_no_labels_loses_and_takes_what_it_says(classes):
    rule = fitted(classes).stopping_rule(41, within=0.02, **STABLE)
    own = -np.sort(-chances(classes)).repeat(12, axis=0)
    answers = made_up.answers(own, 41, seed=1)
    stopped = rule.policy.apply(answers)
    lost = np.mean(bpe.Policy().apply(answers)["answer"] == 0) - np.mean(stopped["answer"] == 0)
    forecast = rule.summary()["mean"]
    assert 0.008 < lost < 0.026
    assert stopped["cost"].mean() == pytest.approx(forecast["votes"], rel=0.12)
    assert "Stability is not accuracy" in repr(rule)
    log = bpe.Votes.from_predictions(answers[:500], np.ones(500, int), anonymous=True)
    assert "score" not in rule.replay(log).summary().index


def test_it_ignores_any_truth_and_a_fit_answers_for_both():
    answers, truth = made_up.two_class_answers(made_up.beta_rates(500), 9)
    votes = made_up.partly_labelled(answers, truth, np.arange(200))
    blind = bpe.fit(bpe.Votes.from_predictions(answers), **STABLE).summary([25])
    scored, stable = bpe.fit(votes), pickle.loads(pickle.dumps(bpe.fit(votes, **STABLE)))
    pd.testing.assert_frame_equal(scored.summary([25], **STABLE), blind)
    pd.testing.assert_frame_equal(stable.summary([25], metric="accuracy"), scored.summary([25]))


def test_every_form_says_that_it_is_not_accuracy(tmp_path):
    fit = fitted(2)
    fit.save(tmp_path / "fit.nc")
    fit.report(tmp_path / "fit.html")
    loaded = bpe.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(**STABLE), fit.summary(**STABLE))
    advice = fit.recommend_size(target=0.93, **STABLE)
    assert simulated(2, advice.size) > 0.915
    for text in (repr(loaded), repr(advice), (tmp_path / "fit.html").read_text()):
        assert "Stability is not accuracy" in text
    assert fit.to_dict()["observed_accuracy"] is None
    assert "stability" in fit.idata["predictions"]["accuracy"].attrs["target"]


def test_examples_with_one_vote_are_no_misfit():
    rows = [list(row) for row in made_up.answers(chances(2)[:900], 6)] + [[1]] * 100
    fit = bpe.fit(bpe.Votes.from_predictions(rows), **STABLE)
    assert "misfit" not in [note.code for note in fit.notes]
    assert fit.summary([201])["mean"].item() == pytest.approx(simulated(2, 201), abs=0.03)


def test_an_example_whose_votes_all_fail_never_settles():
    answers = made_up.answers(chances(2)[:1500], 8).astype(object)
    rng = np.random.default_rng(0)
    failing = rng.choice([0.1, 0.4, 0.7, 1], len(answers), p=[0.5, 0.2, 0.1, 0.2])
    answers[rng.random(answers.shape) < failing[:, None]] = "ERROR"
    fit = bpe.fit(bpe.Votes.from_predictions(answers, anonymous=True), **STABLE)
    assert fit.summary([25])["mean"].item() == pytest.approx(0.8 * simulated(2, 18), abs=0.05)


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (lambda: fitted(2).summary(), "bayes-pe label"),
        (lambda: fitted(2).recommend_size(metric="f1"), "bayes-pe label"),
        (lambda: fitted(2).stopping_rule(), "bayes-pe label"),
        (lambda: fitted(2).summary(rule="majority", **STABLE), "plurality of hard votes"),
        (lambda: bpe.fit(bpe.Votes.from_predictions([[0], [1]]), **STABLE), "two or more"),
        (lambda: bpe.fit(made_up.urn_votes(), **STABLE), "only right or wrong"),
        (lambda: bpe.fit(made_up.panel_votes([0.7] * 3, 30), "pe", **STABLE), "must be 'auto'"),
        (lambda: bpe.fit(made_up.panel_votes([0.7] * 3, 30).tally(), **STABLE), "truth=False"),
        (lambda: bpe.prune(made_up.panel_votes([0.7] * 3, 30), **STABLE), "reward members"),
        (lambda: bpe.weigh(made_up.panel_votes([0.7] * 3, 30), **STABLE), "reward members"),
    ],
)
def test_what_needs_a_truth_or_other_votes_is_refused(run, words):
    with pytest.raises(bpe.InputError, match=words):
        run()
