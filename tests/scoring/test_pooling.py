"""What was chosen for its score is not flattered, against simulations whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayes_pe as bpe
from bayes_pe.decisions import prune, weigh
from bayes_pe.metrics.recalls import Accuracy
from bayes_pe.scoring import Credit, Panel, Scorer, best_member

pytestmark = pytest.mark.filterwarnings("ignore::bayes_pe.BayesPEWarning")


def marks(accuracies, examples, seed):
    """Members that err independently."""
    rng = np.random.default_rng(seed)
    return bpe.Votes.from_correct(rng.random((examples, len(accuracies))) < accuracies)


def winner(votes):
    """The best member, its score on the votes, and its estimate as one of the panel."""
    scorer, right = Scorer(votes, Accuracy()), votes.right().T
    panel = Panel(scorer, right, None)
    member = panel.scores.argmax()
    alone = scorer.estimate(Credit(1.0 * right[member]))
    return member, alone.mean, panel.shrunk(member, alone)


def errors_of_winners(accuracies, examples, pilots=150):
    """Of the score seen and of the estimate, and how often the interval holds."""
    rows = []
    for seed in range(pilots):
        member, seen, estimate = winner(marks(accuracies, examples, seed))
        true, (lower, upper) = accuracies[member], estimate.interval(0.9)
        rows.append([seen - true, estimate.mean - true, lower <= true <= upper])
    return np.mean(rows, axis=0)


def test_the_best_of_a_normal_panel_has_about_the_conjugate_posterior_mean():
    accuracies, gaps = stats.norm(0.55, 0.05).ppf(np.linspace(0.01, 0.99, 50)), []
    for seed in range(60):
        _, seen, estimate = winner(marks(accuracies, 100, seed))
        reliability = accuracies.var() / (accuracies.var() + 0.55 * 0.45 / 100)
        gaps.append(estimate.mean - 0.55 - reliability * (seen - 0.55))
    # With no shrinking the gap is 0.08.
    assert abs(np.mean(gaps)) < 0.02


def test_a_winner_is_drawn_to_its_rivals_however_far_behind_the_others_are():
    seen, pooled, held = errors_of_winners(np.repeat([0.8, 0.3], [25, 15]), 200)
    assert abs(pooled) < seen / 2
    assert seen > 0.045
    assert held >= 0.85


def test_a_member_that_stands_clear_keeps_its_score():
    _, pooled, held = errors_of_winners(np.r_[0.8, np.full(30, 0.5)], 200)
    assert abs(pooled) < 0.025
    assert held >= 0.75


def test_copies_of_the_examples_in_clusters_make_a_winner_no_surer():
    votes = marks(np.linspace(0.4, 0.6, 20), 60, 0)
    rows = np.arange(60).repeat(10)
    copied = replace(votes.take(rows), clusters=rows)
    assert winner(copied)[2].mean == pytest.approx(winner(votes)[2].mean, abs=0.005)
    assert winner(votes.take(rows))[2].mean > winner(votes)[2].mean + 0.03


def judges(examples, seed):
    """Twenty judges who mostly agree, and differ in accuracy by a few points."""
    rng = np.random.default_rng(seed)
    ease = rng.normal(size=(examples, 1)) + np.linspace(0, 0.3, 20)
    return bpe.Votes.from_correct(ease + rng.normal(size=ease.shape) > 0)


def test_from_few_labels_a_member_that_is_advised_alone_is_not_flattered():
    new, flattery = judges(100_000, 10_000), []
    leads = new.right().mean(axis=0) - new.accuracy()
    for seed in range(120):
        votes = judges(50, seed)
        scorer, right = Scorer(votes, Accuracy(), seed), 1.0 * votes.right().T
        panel = Panel(scorer, right, None)
        member, majority = panel.scores.argmax(), (np.sign(right.sum(axis=0) - 10) + 1) / 2
        equal, equal_draws = scorer.forecast(Credit(majority), "equal")
        alone = scorer.forecast(Credit(right[member]), "alone")
        ways = alone, best_member(panel, member, *alone, equal_draws)
        flattery.append(
            [
                (scorer.chance_ahead(draws, equal_draws) >= 0.9)
                * (estimate.mean - equal.mean - leads[member])
                for estimate, draws in ways
            ]
        )
    seen, pooled = np.mean(flattery, axis=0)
    assert pooled < 0.003 < 0.03 < seen


def test_weigh_and_prune_say_the_same_of_the_best_member():
    votes = judges(50, 0)
    weighed, pruned = bpe.weigh(votes), bpe.prune(votes, 1, method="best")
    assert pruned.names(1) == [weighed.best_member]
    row, columns = weighed.summary().loc["best"], ["mean", "lower", "upper"]
    np.testing.assert_allclose(row[columns], pruned.summary().loc[1, columns], atol=0.004)
    assert row["mean"] < row["uncorrected"] - 0.03


def test_the_lead_of_weights_from_few_labels_is_nearer_the_truth_for_its_prior():
    new, errors = judges(20_000, 10_000).right(), []
    equal = bpe.Votes.from_correct(new).accuracy()
    for seed in range(30):
        pooled = bpe.weigh(judges(50, seed))._decision
        flat = weigh.Weighing(replace(pooled.problem, pooled=False), pooled.learned)
        true = np.mean(new @ pooled.weights > 0.5) - equal
        claims = [own.summary(0.9)["mean"] for own in (flat, pooled)]
        errors.append([claim["weighted"] - claim["equal"] - true for claim in claims])
    flat, pooled = np.sqrt(np.mean(np.square(errors), axis=0))
    assert pooled < 0.75 * flat


def test_weights_keep_a_large_lead_among_members_that_are_equally_good():
    # Eight copies of one member outvote seven independent ones.
    right = marks(np.full(8, 0.7), 1000, 0).right()[:, [0] * 8 + list(range(1, 8))]
    table = bpe.weigh(bpe.Votes.from_correct(right)).summary()
    assert table.loc["weighted", "mean"] == pytest.approx(stats.binom.sf(3, 7, 0.7), abs=0.04)


def test_the_size_that_is_kept_is_lowered_for_the_choice_among_sizes():
    """Coin flippers score a half at any size."""
    errors = []
    for seed in range(40):
        pooled = bpe.prune(marks(np.full(24, 0.5), 100, seed), [3, 5, 7, 9, 11, 15])._decision
        flat = prune.solve(replace(pooled.problem, pooled=False))
        errors.append([own.recommended.estimate.mean - 0.5 for own in (flat, pooled)])
    flat, pooled = np.mean(errors, axis=0)
    assert -0.015 < pooled < flat - 0.015
