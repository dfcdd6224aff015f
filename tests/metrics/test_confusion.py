"""Scores of many classes, against scikit-learn's of the answers that the vote gives."""

import pickle
from functools import partial
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import bayes_pe as bpe

SCORES = {
    "f1_macro": partial(metrics.f1_score, average="macro"),
    "f1_weighted": partial(metrics.f1_score, average="weighted"),
    "kappa": metrics.cohen_kappa_score,
    "mcc": metrics.matthews_corrcoef,
}
each_score = pytest.mark.parametrize("name", SCORES)
SHARES = [0.5, 0.25, 0.15, 0.1]


def forest(examples, members, seed=0):
    """Independent members. An example's wrong votes lean to one class, often the commonest."""
    rng = np.random.default_rng([seed, 11])
    truth = rng.choice(4, examples, p=SHARES)
    chances = rng.dirichlet([1.0, 0.3, 0.3, 0.3], examples)
    chances[np.arange(examples), truth] += rng.gamma(1.5, 0.6, examples)
    below = np.cumsum(chances, axis=1) / chances.sum(axis=1, keepdims=True)
    return (rng.random((examples, members, 1)) > below[:, None]).sum(axis=2), truth


def score_of_totals(name, totals, truth, weights=1.0):
    """scikit-learn's score, where each tied answer is a row with its share of the weight."""
    leads = totals >= totals.max(axis=1, keepdims=True) - 1e-12
    rows, answers = np.nonzero(leads)
    shares = (weights / leads.sum(axis=1))[rows]
    return SCORES[name](truth[rows], answers, sample_weight=shares)


def score_of_vote(name, answers, truth, weights=1.0):
    return score_of_totals(name, np.eye(4)[answers].sum(axis=1), truth, weights)


@each_score
@given(seed=st.integers(0, 1000), members=st.integers(2, 8), weighted=st.booleans())
def test_the_score_as_cast_is_scikit_learns(name, seed, members, weighted):
    answers, truth = forest(60, members, seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, 60) if weighted else np.ones(60)
    votes = bpe.Votes.from_predictions(answers, truth, weights=weights if weighted else None)
    expected = score_of_vote(name, answers, truth, weights)
    assert votes.accuracy(metric=name) == pytest.approx(expected)


@each_score
def test_two_classes_are_scored_as_in_scikit_learn(name):
    answers, truth = (np.minimum(part, 1) for part in forest(200, 5))
    votes = bpe.Votes.from_predictions(answers, truth)
    assert votes.accuracy(metric=name) == pytest.approx(score_of_vote(name, answers, truth))


@each_score
def test_a_smaller_vote_pools_the_confusions_of_every_subset(name):
    answers, truth = forest(80, 6)
    subsets = [answers[:, chosen] for chosen in combinations(range(6), 3)]
    expected = score_of_vote(name, np.vstack(subsets), np.tile(truth, len(subsets)))
    votes = bpe.Votes.from_predictions(answers, truth)
    assert votes.accuracy(3, metric=name) == pytest.approx(expected)
    fit = bpe.fit(votes, members="these", metric=name)
    assert float(fit.accuracy([3]).mean()) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("name", ["kappa", "mcc"])
def test_a_vote_with_no_majority_predicts_no_class(name):
    answers, truth = forest(200, 5)
    totals = np.eye(4)[answers].sum(axis=1)
    elected = np.where(totals.max(axis=1) > 2.5, totals.argmax(axis=1), -1)
    votes = bpe.Votes.from_predictions(answers, truth)
    assert (elected < 0).any()
    assert votes.accuracy(metric=name, rule="majority") == pytest.approx(
        SCORES[name](truth, elected)
    )


def test_tallies_add_though_one_has_only_two_of_the_classes():
    answers, truth = forest(300, 3)
    two = (answers.min(axis=1) >= 0) & (answers.max(axis=1) <= 1) & (truth <= 1)
    parts = [bpe.Votes.from_predictions(answers[rows], truth[rows]).tally() for rows in (two, ~two)]
    assert len(parts[0].classes) == 2
    whole = pickle.loads(pickle.dumps(sum(parts)))
    observed = bpe.fit(whole, metric="f1_macro").to_dict()["observed"]
    assert observed == pytest.approx(score_of_vote("f1_macro", answers, truth))


@each_score
def test_a_soft_vote_is_scored_by_its_likeliest_class(name):
    answers, truth = forest(150, 6)
    noise = np.random.default_rng(0).dirichlet(np.ones(4), answers.shape)
    probabilities = (np.eye(4)[answers] + noise) / 2
    votes = bpe.Votes.from_probabilities(probabilities, truth)
    expected = score_of_totals(name, probabilities.sum(axis=1), truth)
    assert votes.accuracy(metric=name, rule="soft") == pytest.approx(expected)
    pruned = bpe.prune(votes, [3], metric=name, rule="soft")
    assert pruned.summary()["uncorrected"].item() == pytest.approx(
        score_of_totals(name, probabilities[:, pruned.members(3)].sum(axis=1), truth)
    )


@each_score
def test_pruning_and_weights_score_the_answers_that_they_would_give(name):
    answers, truth = forest(300, 9)
    votes = bpe.Votes.from_predictions(answers, truth)
    pruned = bpe.prune(votes, [4], metric=name)
    kept = answers[:, pruned.members(4)]
    assert pruned.summary()["uncorrected"].item() == pytest.approx(score_of_vote(name, kept, truth))
    weights = np.linspace(1, 3, 9)
    totals = np.einsum("emc,m->ec", np.eye(4)[answers], weights)
    weighed = bpe.weigh(votes, weights, metric=name).summary()["uncorrected"]
    assert weighed["weighted"] == pytest.approx(score_of_totals(name, totals, truth))
    assert weighed["equal"] == pytest.approx(score_of_vote(name, answers, truth))


@pytest.mark.parametrize("name", ["f1_macro", "kappa"])
def test_a_forecast_finds_the_populations_score_and_survives_saving(name, tmp_path):
    answers, truth = forest(40_000, 41, seed=1)
    fit = bpe.fit(bpe.Votes.from_predictions(*forest(3000, 15), anonymous=True), metric=name)
    draws = fit.accuracy([1, 41])
    for size in (1, 41):
        forecast = draws.sel(size=size)
        assert float(forecast.std()) < 0.025
        expected = score_of_vote(name, answers[:, :size], truth)
        assert float(forecast.mean()) == pytest.approx(expected, abs=4 * float(forecast.std()))
    fit.save(tmp_path / "fit.nc")
    np.testing.assert_allclose(bpe.load(tmp_path / "fit.nc").accuracy([1, 41]), draws)


def test_marks_cannot_say_where_errors_go():
    answers, truth = forest(100, 5)
    votes = bpe.Votes.from_correct(answers == truth[:, None], truth=truth)
    with pytest.raises(bpe.InputError, match="which class each wrong vote is for"):
        bpe.fit(votes, metric="kappa")


def test_a_mix_and_a_comparison_take_a_score_of_many_classes():
    answers, truth = forest(400, 16)
    first, second = (
        bpe.Votes.from_predictions(part, truth, anonymous=True) for part in np.hsplit(answers, 2)
    )
    as_cast = score_of_vote("kappa", answers, truth)
    mixed = bpe.mix({"a": first, "b": second}, metric="kappa").accuracy({"a": 8, "b": 8})
    assert float(mixed.mean()) == pytest.approx(as_cast, abs=0.04)
    compared = bpe.compare({"a": first, "b": second}, [16], metric="kappa").accuracy()
    np.testing.assert_allclose(compared.mean(["chain", "draw"]), as_cast, atol=0.06)


def test_macro_f1_allows_for_a_class_that_the_pilot_missed_unless_all_are_named():
    """The population has a fifth class, which no member knows and the pilot lacks."""
    truth = np.repeat(np.arange(4), [900, 200, 30, 3])
    answers = np.tile(truth[:, None], 15)
    population = SCORES["f1_macro"](np.append(truth, 4), np.append(truth, 0))

    def lower(**options):
        votes = bpe.Votes.from_predictions(answers, truth, anonymous=True, **options)
        return float(bpe.fit(votes, metric="f1_macro").accuracy([15]).quantile(0.1))

    assert lower() <= population < lower(classes=range(4))


def test_the_members_at_hand_are_scored_on_named_classes_that_have_no_example():
    truth = np.repeat(np.arange(3), 300)
    votes = bpe.Votes.from_predictions(np.tile(truth[:, None], 5), truth, classes=range(4))
    population = SCORES["f1_macro"](np.append(truth, 3), np.append(truth, 0))
    pruned = bpe.prune(votes, [3], metric="f1_macro").summary()
    assert pruned["uncorrected"].item() == pytest.approx(1)
    assert pruned["mean"].item() == pytest.approx(population, abs=0.01)


def test_a_class_with_two_examples_is_not_taken_to_be_like_the_common_ones():
    """Recall falls with a class's size, to 1% for the rarest. Pooling alone makes that over 10%."""
    sizes = np.array([2, 15, 60, 200, 500])
    truth, rng = np.repeat(np.arange(5), sizes), np.random.default_rng(0)
    rates = (sizes / (sizes + 200))[truth]
    right = rng.binomial(15, rng.beta(3 * rates, 3 * (1 - rates))) * (truth > 0)
    fit = bpe.fit(bpe.Votes.from_counts(right, 15, truth=truth))
    assert float(fit.accuracy([1], metric="recall:0").mean()) < 0.06
