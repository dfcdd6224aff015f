import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import make_hastie_10_2
from sklearn.ensemble import RandomForestClassifier

import bayes_pe as bpe
from tests import made_up

SIZES = np.arange(1, 202, 2)
CURVE = stats.betabinom.sf(SIZES // 2, SIZES, 4, 2)


@pytest.fixture(scope="module")
def fit():
    return bpe.fit(made_up.urn_votes(4000, 25), "pe")


@pytest.fixture(scope="module")
def every_size(fit):
    return fit.accuracy(SIZES).to_numpy().reshape(-1, len(SIZES))


@pytest.mark.parametrize("within", [0.002, 0.01, 0.05])
def test_the_search_finds_what_trying_every_size_finds(fit, every_size, within):
    near = np.mean(every_size >= every_size.max(axis=1, keepdims=True) - within, axis=0)
    advice = fit.recommend_size(within=within, prob=0.9, max_size=201)
    assert advice.size == SIZES[near >= 0.9][0]
    assert advice.size == pytest.approx(SIZES[CURVE[-1] - within <= CURVE][0], rel=0.2, abs=2)
    assert "up to 201 of fresh members" in " ".join(repr(advice).split())


def test_a_target_is_reached_or_said_to_be_out_of_reach(fit, every_size):
    assert (
        fit.recommend_size(target=0.77).size == SIZES[np.mean(every_size >= 0.77, axis=0) >= 0.9][0]
    )
    with pytest.warns(bpe.DecisionWarning, match="No size up to 1,001"):
        advice = fit.recommend_size(target=0.9)
    assert advice.size is None
    assert json.loads(json.dumps(advice.to_dict()))["size"] is None


def probably_enough(fit, sizes, within, **asked):
    """By trying every size."""
    means = fit.summary(sizes, **asked)["mean"].to_numpy()
    return sizes[means >= means.max() - within / 2][0]


@pytest.fixture(scope="module")
def unsure():
    return bpe.fit(bpe.Votes.from_counts([1, 2, 3, 4, 4, 5, 5] * 3, 5), "pe")


@given(st.floats(0.001, 0.1))
@settings(max_examples=15)
def test_the_likely_size_is_expected_within_half_the_tolerance_or_else_is_sure(unsure, within):
    advice = unsure.recommend_size(within=within, max_size=201)
    assert advice.likely == min(probably_enough(unsure, SIZES, within), advice.size)


def test_the_likely_size_comes_first_and_then_the_sure_one():
    counts = made_up.typical_counts(stats.betabinom(5, 4, 2), 60)
    fit = bpe.fit(bpe.Votes.from_counts(counts, 5), "pe")
    advice = fit.recommend_size(within=0.005, prob=0.99)
    assert advice.met
    assert advice.likely < advice.size
    text = " ".join(str(advice).split())
    assert text.startswith(f"{advice.likely} members are probably enough")
    assert f"Use {advice.size} members to be 99% sure" in text
    assert list(advice.to_dict().items())[:2] == [("likely", advice.likely), ("size", advice.size)]


def test_when_no_size_is_sure_to_be_near_the_best_the_likely_one_comes_with_a_warning(unsure):
    with pytest.warns(bpe.DecisionWarning, match="is the best guess"):
        advice = unsure.recommend_size(within=0.004, prob=0.999, max_size=201)
    draws = unsure.accuracy(SIZES).to_numpy().reshape(-1, len(SIZES))
    near = np.mean(draws >= draws.max(axis=1, keepdims=True) - 0.004, axis=0)
    assert not advice.met
    assert advice.size == advice.policy.max_size == probably_enough(unsure, SIZES, 0.004)
    assert advice.size < SIZES[near.argmax()]
    assert advice.probability == pytest.approx(near[advice.size // 2], abs=0.002)


def test_an_unsure_size_is_never_more_than_a_crowd_has():
    counts = np.array([1, 2, 3, 4, 4, 5, 5] * 4)[:, None]
    seat = (np.arange(20) - 5 * np.arange(28)[:, None]) % 20
    table = np.ma.array(seat < counts, mask=seat >= 5)
    crowd = bpe.fit(bpe.Votes.from_correct(table), "pe")
    assert probably_enough(crowd, SIZES, 0.004) > 20
    advice = crowd.recommend_size(within=0.004, prob=0.999)
    assert not advice.met
    assert advice.size == advice.likely == probably_enough(crowd, SIZES[:10], 0.004)
    assert "this crowd of 20" in " ".join(str(advice).split())
    assert "beyond_members" not in made_up.codes(advice)


def test_a_forests_out_of_bag_votes_are_no_crowd():
    x, y = make_hastie_10_2(400, random_state=0)
    forest = RandomForestClassifier(15, random_state=0).fit(x, y)
    assert bpe.fit(bpe.Votes.from_oob(forest, x, y), "pe").recommend_size().likely > 15


def test_a_target_that_no_size_is_sure_of_has_no_size_but_may_have_a_likely_one(unsure):
    reached = np.mean(unsure.accuracy(SIZES).to_numpy().reshape(-1, len(SIZES)) >= 0.74, axis=0)
    advice = unsure.recommend_size(target=0.74, prob=0.99)
    assert (advice.size, advice.likely) == (None, SIZES[reached >= 0.5][0])
    assert unsure.recommend_size(target=0.99).likely is None


def test_the_likely_size_of_a_cost_is_near_the_least_expected():
    fit, asked = bpe.fit(made_up.two_class_votes(0.7, 0.7), "pe"), {"metric": {"ill": 5}}
    means = fit.summary(SIZES, **asked)["mean"].to_numpy()
    advice = fit.recommend_size(within=0.02, prob=0.999, max_size=201, **asked)
    assert advice.likely == min(SIZES[means <= means.min() + 0.01][0], advice.size) > 1


def test_a_cost_is_traded_against_accuracy_and_a_budget_caps_the_size(fit, every_size):
    assert (
        fit.recommend_size(cost=2e-4).size
        == SIZES[np.argmax(every_size.mean(axis=0) - 2e-4 * SIZES)]
    )
    assert fit.recommend_size(cost=0.1, budget=4.1).size == 41


def test_a_price_applies_to_the_tokens_that_votes_carry():
    advice = bpe.fit(made_up.urn_votes(costs=500), "pe").recommend_size(price=2e-6, budget=0.0215)
    assert (advice.size, advice.cost) == (21, pytest.approx(0.021))


def test_it_finds_the_peak_of_a_curve_that_falls():
    fit = bpe.fit(made_up.mixture_votes())
    advice = fit.recommend_size()
    assert {advice.size, advice.peak} <= {3, 5, 7}
    assert fit.recommend_size(cost=1, budget=500).size == advice.peak
    assert fit.prob_helps(5, 101) < 0.05 < 0.95 < fit.prob_helps(1, 5)


def test_these_members_are_considered_only_up_to_their_number(fit):
    advice = fit.recommend_size(within=0.01, members="these")
    assert advice.max_size == 25
    assert fit._study.votes.accuracy(advice.size) >= fit._study.votes.accuracy() - 0.01


def test_a_recommended_size_becomes_a_classifier_that_scores_as_its_members_did():
    x, y = make_hastie_10_2(900, random_state=0)
    forest = RandomForestClassifier(41, random_state=0).fit(x[:300], y[:300])
    votes = bpe.Votes.from_estimator(forest, x[300:], y[300:])
    fit = bpe.fit(votes, "pe")
    kept = fit.recommend_size(cost=1, budget=15).classifier(forest)
    assert kept.score(x[300:], y[300:]) == pytest.approx(votes.select(range(15)).accuracy())
    with pytest.raises(bpe.InputError, match="Grow it to 99"):
        fit.recommend_size(cost=1, budget=99).classifier(forest)


def test_a_cost_metric_is_minimised():
    fit = bpe.fit(made_up.two_class_votes(0.7, 0.7), metric={"ill": 5})
    assert fit.recommend_size(target=0.2).size == pytest.approx(9, abs=4)
    assert fit.prob_reaches(25, 0.3) > 0.99


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"within": 0.01, "target": 0.8}, "one goal"),
        ({"target": 85}, "0.85 for 85%"),
        ({"budget": 5}, "needs the cost"),
        ({"budget": 5, "cost": 6}, "buys no member"),
        ({"price": 1}, "carry tokens"),
        ({"prob": 1}, "prob"),
    ],
)
def test_a_goal_that_makes_no_sense_is_refused(fit, options, words):
    with pytest.raises(bpe.InputError, match=words):
        fit.recommend_size(**options)
