"""The weighted vote's counting, its model and what is learned."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

import bayes_pe as bpe
from bayes_pe.compat import heavy
from bayes_pe.models.weights import model as weight_model
from bayes_pe.votes import weighted
from tests.made_up import codes, panel, panel_votes


def by_hand(answers, truth, weights, rule):
    """The mean credit, counting each example in a Counter."""
    earned = []
    for row, true in zip(answers, truth, strict=True):
        totals = Counter()
        for answer, weight in zip(row, weights, strict=True):
            totals[answer] += weight
        failed, right = totals.pop(-1, 0), totals[true]
        if rule.vote == "majority":
            whole = totals.total() + failed * (rule.abstain == "wrong")
            earned.append((np.sign(2 * right - whole) + 1) / 2 * (right > 0))
        else:
            leaders = [answer for answer, total in totals.items() if total == max(totals.values())]
            earned.append((true in leaders and right > 0) / max(len(leaders), 1))
    return np.mean(earned)


@given(
    st.lists(st.integers(0, 3), min_size=1, max_size=6).filter(any),
    st.sampled_from([2, 3, 12]),
    st.sampled_from([bpe.Rule(), bpe.Rule("majority"), bpe.Rule("majority", abstain="wrong")]),
    st.booleans(),
)
def test_given_weights_score_what_counting_by_hand_gives(weights, classes, rule, open_ended):
    rng = np.random.default_rng([classes, *weights])
    truth, answers = rng.integers(classes, size=30), rng.integers(-1, classes, (30, len(weights)))
    answers[:5] = truth[:5, None]
    votes = bpe.Votes.from_predictions(answers, truth, abstain=-1, open_ended=open_ended)
    asked = (answers >= 0).any(axis=1) | (len(votes) == 30)
    result = bpe.weigh(votes, weights, rule=rule)
    table = result.summary()
    for name, own in (("weighted", weights), ("equal", [1] * len(weights))):
        expected = by_hand(answers[asked], truth[asked], own, rule)
        assert table.loc[name, "mean"] == pytest.approx(expected)
    for member in np.flatnonzero(weights):
        rest = np.where(np.arange(len(weights)) == member, 0, weights)
        loss = table["mean"].iloc[0] - by_hand(answers[asked], truth[asked], rest, rule)
        assert result.members()["loss_without"].iloc[member] == pytest.approx(loss, abs=1e-9)


def probabilities(examples, noise, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=examples)
    logits = 2 * truth[:, None] - 1 + np.array(noise) * rng.standard_normal((examples, len(noise)))
    return 1 / (1 + np.exp(-logits)), truth


@pytest.mark.parametrize(
    ("options", "scorer"),
    [
        ({"metric": "log_loss"}, metrics.log_loss),
        ({"metric": "brier"}, metrics.brier_score_loss),
        ({"metric": "auc"}, metrics.roc_auc_score),
        ({"metric": "f1", "rule": "soft"}, lambda y, p: metrics.f1_score(y, p > 0.5)),
        ({"rule": "soft", "threshold": 0.4}, lambda y, p: metrics.accuracy_score(y, p > 0.4)),
    ],
)
def test_soft_weights_score_as_in_scikit_learn_and_beat_equal_ones(options, scorer):
    noise = [0.8, 4, 4, 4]
    (p, truth), (new, later) = probabilities(500, noise, 2), probabilities(20_000, noise, 1)
    result = bpe.weigh(bpe.Votes.from_probabilities(p, truth), **options)
    row, weights = result.summary(0.99).loc["weighted"], result.weights.to_numpy()
    assert row["uncorrected"] == pytest.approx(scorer(truth, p @ weights))
    assert row["lower"] < scorer(later, new @ weights) < row["upper"]
    assert (result.best_member, result.weights.idxmax()) == ("0", "0")
    assert result.prob_beats("equal") > 0.95


@pytest.mark.parametrize("kind", ["classes", "sparse", "open", "threshold", "pooled"])
def test_the_fast_density_and_its_gradient_are_the_graphs(kind, monkeypatch):
    monkeypatch.setattr(weighted, "_DENSE_SHARE", float(kind == "sparse"))
    answers, truth = panel([0.8, 0.6, 0.5], 40, 2 if kind == "threshold" else 6)
    answers[::3, 1] = -1
    votes = bpe.Votes.from_predictions(answers, truth, abstain=-1, open_ended=kind == "open")
    options = {"threshold": 0.3, "abstain": "wrong"} if kind == "threshold" else {}
    if kind == "pooled":
        votes, options = (
            bpe.Votes.from_probabilities(*probabilities(40, [1, 2, 3])),
            {"metric": "brier"},
        )
    result = bpe.weigh(replace(votes, weights=1 + np.arange(40) % 3), **options)
    density, graph = result._decision.learned.mode(result._decision.problem).density(), result.model
    values = [graph.rvs_to_values[graph[name]] for name in ("own", "slope", "log_total")]
    logp = graph.logp()
    outputs = [
        logp,
        *heavy("pytensor").grad(logp, values),
        *graph.replace_rvs_by_values([graph["weight"]]),
    ]
    evaluate = graph.compile_fn(outputs, inputs=graph.value_vars, mode="FAST_COMPILE")
    points = density.mode[:, None] + np.random.default_rng(0).normal(0, 0.5, (5, 3))
    found = [
        evaluate(dict(zip([v.name for v in values], (p[:3], *p[3:]), strict=True)))
        for p in points.T
    ]
    logs, gradients = density.evaluate(points)
    assert np.ptp(logs - [own[0] for own in found]) < 1e-4
    np.testing.assert_allclose(gradients.T, [np.hstack(own[1:4]) for own in found], atol=1e-4)
    np.testing.assert_allclose(density.variables(points, None)["weight"], [own[4] for own in found])


def test_independent_members_get_their_log_odds_and_the_posterior_holds_them():
    skills = np.array([0.9, 0.8, 0.7, 0.6])
    result = bpe.weigh(panel_votes(skills, 6000))
    optimal = stats.logistic.ppf(skills) / stats.logistic.ppf(skills).sum()
    np.testing.assert_allclose(result.weights, optimal, atol=0.04)
    draws = result.idata["posterior"]["weight"].to_numpy().reshape(-1, 4)
    assert np.all(np.abs(draws.mean(axis=0) - result.weights) < 0.3 * draws.std(axis=0))
    assert np.all(np.abs(draws.mean(axis=0) - optimal) < 3 * draws.std(axis=0))
    assert not result._decision.sample.problems


def test_copies_share_one_members_weight_and_are_no_loss():
    answers, truth = panel([0.75] * 4, 2000, 4)
    result = bpe.weigh(bpe.Votes.from_predictions(answers[:, [0, 0, 0, 0, 1, 2, 3]], truth))
    assert result.weights[:4].sum() == pytest.approx(0.25, abs=0.06)
    losses = result.members()["loss_without"]
    assert losses[:4].abs().max() < 0.01 < 0.02 < losses[4:].min()
    assert result.recommended == "weighted"


def test_a_member_that_always_carries_the_vote_is_advised_alone():
    result = bpe.weigh(panel_votes([0.6, 0.97, 0.6], 400))
    assert (result.recommended, result.best_member) == ("best", "1")


def test_few_examples_leave_the_weights_nearer_equal():
    def spread(examples, pilots):
        found = [
            bpe.weigh(panel_votes([0.8, 0.75, 0.7, 0.65, 0.6], examples, seed=s))
            for s in range(pilots)
        ]
        return np.median([result.weights.std() for result in found])

    assert spread(4, 40) < 0.7 * spread(800, 11)


def test_weights_of_coin_flippers_are_forecast_at_a_half_and_not_advised():
    rows = []
    for seed in range(40):
        result = bpe.weigh(panel_votes([0.5] * 30, 100, seed=seed))
        rows.append(result.summary().loc["weighted", ["mean", "lower", "upper", "uncorrected"]])
    mean, lower, upper, uncorrected = np.array(rows, float).T
    assert abs(mean.mean() - 0.5) < 0.03 < uncorrected.mean() - mean.mean()
    assert np.mean((lower < 0.5) & (upper > 0.5)) >= 0.8
    with pytest.warns(bpe.DecisionWarning, match="not clearly worth it"):
        alike = bpe.weigh(panel_votes([0.7] * 9, 500))
    assert (alike.recommended, "no_better_than_equal" in codes(alike)) == ("equal", True)


def test_repeating_each_example_within_a_cluster_changes_nothing():
    votes = panel_votes([0.85, 0.7, 0.6, 0.6], 80)
    rows = np.arange(80).repeat(10)
    once, clustered = bpe.weigh(votes), bpe.weigh(replace(votes.take(rows), clusters=rows))
    np.testing.assert_allclose(clustered.weights, once.weights, atol=0.01)
    for name in ("lower", "upper"):
        np.testing.assert_allclose(clustered.members()[name], once.members()[name], atol=0.01)
        assert clustered.summary().loc["equal", name] == pytest.approx(
            once.summary().loc["equal", name], abs=0.01
        )


def test_the_metric_decides_who_counts():
    truth = (np.arange(2000) % 10 == 0).astype(int)
    chances = np.where(truth[:, None], [0.2, 0.2, 0.95], [0.98, 0.98, 0.8])
    right = np.random.default_rng(0).random(chances.shape) < chances
    votes = bpe.Votes.from_predictions(right == truth[:, None], truth.astype(bool))
    assert bpe.weigh(votes).weights["2"] < 0.5 < bpe.weigh(votes, metric="balanced").weights["2"]


def test_costs_drop_a_dear_copy_and_an_idle_member_and_a_budget_is_kept():
    answers, truth = panel([0.85, 0.8, 0.8, 0.25], 4000, 4)
    votes = bpe.Votes.from_predictions(answers[:, [0, 0, 1, 2, 3]], truth)
    result = bpe.weigh(votes, costs=[50, 1, 20, 1, 1])
    assert (result.weights > 0).tolist() == [False, True, True, True, False]
    assert result.summary()["cost"].tolist()[:2] == [22, 73]
    assert result.summary()["mean"].iloc[0] > bpe.weigh(votes).summary()["mean"].iloc[0] - 0.01
    assert "All 5 would score" in " ".join(str(result).split())
    tight = bpe.weigh(votes, costs=[50, 1, 20, 1, 1], budget=10)
    assert tight.summary()["cost"].drop("equal").max() <= 10
    assert (tight.best_member, tight.weights.idxmax()) == ("1", "1")


def test_members_have_jeffreys_intervals_and_pearsons_correlations_where_they_were_asked():
    answers, truth = panel([0.9, 0.7, 0.6], 200)
    absent = np.random.default_rng(0).random(answers.shape) < [0, 0.5, 0.2]
    result = bpe.weigh(bpe.Votes.from_predictions(np.ma.array(answers, mask=absent), truth))
    right = np.ma.array(answers == truth[:, None], mask=absent)
    hits, asked = right.sum(axis=0).data, right.count(axis=0)
    bounds = stats.beta.interval(0.9, hits + 0.5, asked - hits + 0.5)
    np.testing.assert_allclose(result.members()[["lower", "upper"]].T, bounds, atol=1e-4)
    both = right.data[~absent.any(axis=1)]
    assert result.correlations().iloc[1, 2] == pytest.approx(np.corrcoef(both.T)[1, 2])


def test_a_sparse_crowd_gives_its_tables_result_with_or_without_the_full_curvature(monkeypatch):
    answers, truth = panel(np.linspace(0.3, 0.95, 40), 600, 3)
    voters = np.random.default_rng(0).random(answers.shape).argsort(axis=1)[:, :5]
    crowd = bpe.Votes.from_predictions(np.take_along_axis(answers, voters, 1), truth)
    crowd = replace(crowd, voters=voters, members=tuple(map(str, range(40))))
    result = bpe.weigh(crowd)
    np.testing.assert_allclose(
        result.members(), bpe.weigh(crowd.select(range(40))).members(), atol=1e-4
    )
    assert result.prob_beats("equal") > 0.99
    assert bpe.weigh(crowd, [1] * 40, costs=2).summary().loc["equal", "cost"] == pytest.approx(10)
    monkeypatch.setattr(weighted, "_DENSE_SHARE", 0)
    np.testing.assert_allclose(
        bpe.weigh(crowd.select(range(40))).members(), result.members(), atol=1e-3
    )
    monkeypatch.setattr(weight_model, "MOST_COUPLED", 10)
    np.testing.assert_allclose(bpe.weigh(crowd).members()["weight"], result.weights, atol=0.005)
