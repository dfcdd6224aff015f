"""Intervals and folds, against textbook results and simulation."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from bayes_pe import Metric, Votes
from bayes_pe.scoring import Credit, Scorer, deal_folds


def estimated(judge, credit):
    return judge.forecast(credit, "a")[0]


def prob_ahead(judge, first, second, slack=0.0):
    draws = (judge.forecast(Credit(c), name)[1] for c, name in ((first, "a"), (second, "b")))
    return judge.chance_ahead(*draws, slack)


def scorer(truth, metric="accuracy", **extras):
    truth = np.asarray(truth)
    labels = tuple(map(str, range(truth.max() + 1)))
    votes = Votes("classes", truth[:, None], truth, labels, ("a",))
    return Scorer(replace(votes, **extras), Metric.parse(metric))


@given(st.integers(1, 60), st.integers(1, 60), st.sampled_from([0.5, 0.9, 0.99]))
def test_a_fixed_subset_gets_jeffreys_interval(right, wrong, level):
    credit = Credit(np.repeat([1.0, 0.0], [right, wrong]))
    estimate = estimated(scorer([0] * (right + wrong)), credit)
    lower, upper = stats.beta(right + 0.5, wrong + 0.5).interval(level)
    assert estimate.mean == pytest.approx(right / (right + wrong))
    assert estimate.interval(level) == pytest.approx((lower, upper), abs=1e-5)


def test_a_perfect_score_is_not_certain():
    lower, upper = estimated(scorer([0] * 30), Credit(np.ones(30))).interval(0.9)
    assert (lower, upper) == pytest.approx((stats.beta(30.5, 0.5).ppf(0.05), 1))


def test_the_interval_for_recall_rests_on_that_class_alone():
    truth = np.repeat([0, 1], [500, 10])
    credit = np.r_[np.ones(500), np.ones(7), np.zeros(3)]
    interval = estimated(scorer(truth, "recall:1"), Credit(credit)).interval(0.9)
    assert interval == pytest.approx(stats.beta(7.5, 3.5).interval(0.9))


@given(st.integers(0, 1000))
def test_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, guess = np.arange(60) % 3, rng.integers(3, size=60)
    weights, credit = rng.random(60), (truth == guess) * 1.0
    options = {"y_true": truth, "y_pred": guess, "sample_weight": weights}
    expected = {
        "accuracy": metrics.accuracy_score(**options),
        "balanced_accuracy": metrics.balanced_accuracy_score(**options),
        "recall:2": metrics.recall_score(**options, average=None)[2],
        "cost:0=7,2=0": np.average(np.array([7, 1, 0])[truth] * (1 - credit), weights=weights),
    }
    for metric, value in expected.items():
        assert scorer(truth, metric, weights=weights).score(credit) == pytest.approx(value)


@pytest.mark.parametrize(
    ("metric", "true"),
    [("accuracy", 0.84), ("balanced_accuracy", 0.75), ("cost:1=10", 0.88)],
)
def test_intervals_hold_with_weights_and_clusters(metric, true):
    rng, held = np.random.default_rng(0), []
    for _ in range(300):
        clusters = np.repeat(np.arange(60), 8)
        truth = (rng.random(480) < 0.2).astype(int)
        own_noise = np.where(rng.random(480) < 0.7, rng.random(60)[clusters], rng.random(480))
        credit = 1.0 * (own_noise < np.where(truth, 0.6, 0.9))
        judge = scorer(truth, metric, clusters=clusters, weights=rng.uniform(0.2, 2, 480))
        lower, upper = estimated(judge, Credit(credit)).interval(0.9)
        held.append(lower <= true <= upper)
    assert 0.85 <= np.mean(held) <= 0.96


def test_copies_of_an_example_in_one_cluster_add_nothing():
    credit = np.repeat([1.0, 0.0], [150, 50])
    once = estimated(scorer([0] * 200), Credit(credit))
    copied = scorer([0] * 2000, clusters=np.repeat(np.arange(200), 10))
    interval = estimated(copied, Credit(np.repeat(credit, 10))).interval(0.9)
    assert interval == pytest.approx(once.interval(0.9), abs=1e-3)


def test_the_chance_of_being_ahead_is_paired():
    first = np.repeat([1.0, 0.0, 1.0, 0.0], [30, 18, 600, 352])
    second = np.repeat([0.0, 1.0, 1.0, 0.0], [30, 18, 600, 352])
    judge = scorer([0] * 1000)
    shares = np.random.default_rng(0).dirichlet([30.5, 18.5, 952], 100_000)
    lead = shares[:, 0] - shares[:, 1]
    assert prob_ahead(judge, first, second) == pytest.approx(np.mean(lead > 0), abs=0.02)
    behind = prob_ahead(judge, second, first, slack=0.01)
    assert behind == pytest.approx(np.mean(lead < 0.01), abs=0.03)


def test_agreeing_on_a_few_examples_does_not_prove_two_subsets_alike():
    chances = [prob_ahead(scorer([0] * n), np.ones(n), np.ones(n), 0.01) for n in (20, 2000)]
    assert chances[0] < 0.7
    assert chances[1] > 0.99


@given(st.integers(0, 1000), st.integers(2, 40))
def test_folds_keep_clusters_whole_and_each_leaves_something_to_train_on(seed, number):
    rng = np.random.default_rng(seed)
    clusters = np.r_[np.arange(number), rng.integers(number, size=50)]
    judge = scorer(rng.integers(2, size=len(clusters)), clusters=clusters)
    folds = deal_folds(judge, np.ones(len(clusters), bool), rng)
    assert np.array_equal(folds, folds[:, clusters])
    assert all(len(set(repeat)) == min(number, 10) for repeat in folds)


def test_a_rare_class_is_spread_over_the_folds():
    judge = scorer(np.repeat([0, 1], [190, 10]))
    folds = deal_folds(judge, np.ones(200, bool), np.random.default_rng(0))
    assert all(len(set(repeat[190:])) == 10 for repeat in folds)
