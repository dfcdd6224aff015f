"""Forecasts of these members, pruning, weighting and replays share one posterior."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayes_pe as bpe
from bayes_pe.votes import design as clusters

MEMBERS = 7
pytestmark = pytest.mark.filterwarnings("ignore::bayes_pe.BayesPEWarning")


def clustered(classes=2, seed=0, soft=False):
    """Thirty clusters of unequal size and difficulty, with unequal weights."""
    rng = np.random.default_rng(seed)
    cluster = rng.choice(30, 400, p=rng.dirichlet(np.full(30, 3)))
    truth = rng.integers(classes, size=400)
    scores = rng.normal(size=(400, MEMBERS, classes))
    scores[np.arange(400), :, truth] += rng.normal(0.7, 1, (30, 1))[cluster]
    extras = {"clusters": cluster, "weights": rng.uniform(0.5, 2, 400)}
    if soft:
        chances = np.exp(scores) / np.exp(scores).sum(axis=2, keepdims=True)
        return bpe.Votes.from_probabilities(chances, truth, **extras)
    return bpe.Votes.from_predictions(scores.argmax(axis=2), truth, **extras)


def ends(row):
    return [row["lower"], row["upper"]]


def of_fit(fit, **asked):
    return ends(fit.summary([MEMBERS], members="these", **asked).loc[MEMBERS])


def of_choices(votes, **asked):
    pruned = bpe.prune(votes, [MEMBERS], **asked).summary().loc[MEMBERS]
    weighed = bpe.weigh(votes, np.ones(MEMBERS), **asked).summary().loc["equal"]
    return [ends(pruned), ends(weighed)]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "recall:1", {1: 4}])
def test_one_clustered_vote_has_one_interval(classes, metric):
    votes = clustered(classes)
    fit = bpe.fit(votes, "binomial" if classes == 2 else "auto")
    # With no loss allowed, a rule stops only when the rest of the votes cannot change the winner.
    rule = fit.stopping_rule(MEMBERS, 0, metric=metric, members="these")
    replayed = rule.replay(votes).summary()
    assert replayed.loc["loss", "mean"] == 0
    for other in (*of_choices(votes, metric=metric), ends(replayed.loc["score"])):
        assert other == pytest.approx(of_fit(fit, metric=metric), abs=1e-9)


@pytest.mark.parametrize("metric", ["f1", "mcc", "accuracy", "brier", "log_loss", "auc"])
def test_one_soft_vote_has_one_interval_and_so_have_scores_of_the_confusion(metric):
    votes, asked = clustered(soft=True), {"metric": metric}
    asked |= {} if metric == "f1" else {"rule": "soft"}
    for other in of_choices(votes, **asked):
        assert other == pytest.approx(of_fit(bpe.fit(votes, "binomial"), **asked), abs=1e-6)


def test_a_members_interval_is_that_of_its_vote_alone():
    votes = clustered()
    listed = bpe.weigh(votes, np.ones(MEMBERS)).members().iloc[2]
    alone = bpe.prune(votes, [1], subsets={"third": [2]}).candidates().loc["third"].iloc[0]
    assert ends(listed) == pytest.approx(ends(alone), abs=1e-9)


def test_a_tally_in_parts_and_a_saved_fit_give_the_interval_of_the_rows(tmp_path):
    votes = clustered(4)
    parts = sum(votes.take(rows).tally() for rows in np.array_split(np.arange(400), 3))
    fit = bpe.fit(parts, "binomial")
    fit.save(tmp_path / "fit.nc")
    for own in (fit, bpe.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert of_fit(own) == pytest.approx(of_choices(votes)[0], abs=1e-9)


def test_past_the_most_pairs_the_tallys_own_cluster_effect_stands_in(monkeypatch):
    exact = np.ptp(of_choices(clustered())[0])
    apart = np.ptp(of_choices(replace(clustered(), clusters=None))[0])
    monkeypatch.setattr(clusters, "MOST_PAIRS", 10)
    fit = bpe.fit(clustered(), "binomial")
    assert fit._study.tally.clusters.patterns is None
    assert np.ptp(of_fit(fit)) == pytest.approx(exact, rel=0.2)
    assert exact > 1.5 * apart


def test_a_groups_interval_is_that_of_its_examples_alone():
    votes = replace(clustered(), groups=np.arange(400) % 3)
    table = bpe.fit(votes, "binomial").by_group([MEMBERS], members="these")
    for group in range(3):
        alone = of_choices(votes.take(np.arange(group, 400, 3)))[0]
        assert ends(table.loc[str(group), MEMBERS]) == pytest.approx(alone, abs=1e-9)


DRAWS = {
    "these": lambda votes: bpe.fit(votes, "binomial").accuracy(5, members="these"),
    "prune": lambda votes: bpe.prune(votes, [3]).accuracy().sel(candidate="smooth 3"),
    "its p": lambda votes: bpe.prune(votes, [3]).idata["posterior"]["p"][..., 0],
    "weigh": lambda votes: bpe.weigh(votes).accuracy().sel(vote="equal"),
    "weight": lambda votes: bpe.weigh(votes).idata["posterior"]["weight"][..., 0],
}


@pytest.mark.parametrize("kind", DRAWS)
def test_unrelated_results_have_independent_draws_and_the_same_votes_the_same(kind):
    """Rows in order of difficulty would move the same noise in the same way."""

    def draws(seed):
        rng = np.random.default_rng(seed)
        right = rng.random((300, MEMBERS)) < np.linspace(0.1, 1, 300)[:, None]
        return DRAWS[kind](bpe.Votes.from_correct(right)).to_numpy().ravel()

    first = draws(0)
    assert abs(stats.spearmanr(first, draws(1))[0]) < 0.15
    np.testing.assert_array_equal(first, draws(0))
