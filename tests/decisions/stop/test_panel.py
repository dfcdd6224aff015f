"""A rule for the members at hand is scored on their own votes, in every order."""

import itertools
import pickle
from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
import pytest

import bayes_pe as bpe

NAMES = ["ash", "birch", "cedar", "elm", "fir", "hazel", "larch", "oak", "pine"]
pytestmark = pytest.mark.filterwarnings("ignore::bayes_pe.BayesPEWarning")


def panel(examples, members, classes, seed, failing=0.0):
    """Each example has one lure, and on half of them the members' errors scatter instead."""
    rng, shape = np.random.default_rng(seed), (examples, members)
    truth, lure, scatter = rng.integers([classes, classes - 1, 2], size=(examples, 3)).T[..., None]
    wrong = (truth + 1 + np.where(scatter, rng.integers(classes - 1, size=shape), lure)) % classes
    right = rng.random(shape) < np.where(scatter, 0.5, 0.85) + np.linspace(-0.1, 0.1, members)
    answers = np.where(rng.random(shape) < failing, -1, np.where(right, truth, wrong))
    table = pd.DataFrame(answers, columns=NAMES[:members] if members < 10 else None)
    return table, truth[:, 0]


def votes_of(table, truth, **options):
    return bpe.Votes.from_predictions(table, truth, abstain=-1, **options)


def credit(answers, truth):
    counts = Counter(answer for answer in answers if answer is not None)
    leaders = [answer for answer, n in counts.items() if n == max(counts.values())]
    return (truth in leaders) / max(len(leaders), 1)


def enumerated(rule, table, truth, weights):
    """The mean loss and votes, over every order of every example's votes."""
    stops, size = cache(rule.should_stop), rule.max_size

    @cache
    def in_every_order(answers, truth):
        found = []
        for order in itertools.permutations([None if a < 0 else a for a in answers], size):
            used = next(n for n in range(1, size + 1) if stops(order[:n]))
            found.append((credit(order, truth) - credit(order[:used], truth), used))
        return np.mean(found, axis=0)

    rows = zip(np.sort(table).tolist(), truth.tolist(), strict=True)
    return np.average([in_every_order(tuple(row), own) for row, own in rows], 0, weights)


@pytest.mark.parametrize(
    ("classes", "failing", "size", "weighted"),
    [(2, 0, 5, False), (2, 0, 4, True), (2, 0.15, 5, False), (4, 0, 5, True), (4, 0.15, 3, False)],
)
def test_the_forecast_is_the_mean_over_every_order(classes, failing, size, weighted):
    table, truth = panel(6000, 5, classes, 0, failing)
    weights = 1 + 3.0 * (table["ash"] != truth).to_numpy() if weighted else None
    pilot, forecasts, exact = votes_of(table, truth, weights=weights), [], []
    for seed in range(4):
        rule = bpe.fit(pilot, "binomial", draws=100, seed=seed).stopping_rule(size, within=0.12)
        forecasts.append(rule.summary()["mean"][["loss", "votes"]])
        exact.append(enumerated(rule, table, truth, weights))
    loss, votes = np.mean(exact, axis=0)
    assert loss > 0.01
    assert np.mean(forecasts, axis=0)[0] == pytest.approx(loss, abs=0.003)
    assert np.mean(forecasts, axis=0)[1] == pytest.approx(votes, abs=0.01)


def test_more_patterns_than_types_give_what_the_policy_does():
    table, truth = panel(20_000, 40, 8, 0, 0.1)
    votes = votes_of(table, truth)
    rule = bpe.fit(votes, "binomial").stopping_rule(40, 0.05, members="these")
    assert len(votes.tally().patterns.cell) > 4096
    forecast, replayed = rule.summary()["mean"], rule.replay(votes).summary()["mean"]
    assert forecast["loss"] == pytest.approx(replayed["loss"], abs=0.008)
    assert forecast["votes"] == pytest.approx(replayed["votes"], rel=0.04)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_promise_is_kept_on_new_examples_and_much_of_the_tolerance_is_used(classes):
    new, losses = panel(40_000, 9, classes, 99), []
    full = votes_of(*new).accuracy()
    for seed in range(12):
        fit = bpe.fit(votes_of(*panel(1000, 9, classes, seed)), "binomial", draws=100)
        policy = fit.stopping_rule(9, within=0.03, prob=0.95).policy
        losses.append(full - np.mean(policy.apply(new[0])["answer"] == new[1]))
    assert np.mean(np.array(losses) <= 0.03) >= 0.75
    assert np.mean(losses) > 0.004


@pytest.mark.parametrize("classes", [2, 4])
def test_a_few_examples_that_all_agree_do_not_show_that_one_vote_is_enough(classes):
    def asked(examples):
        truth = np.arange(examples) % classes
        table = pd.DataFrame(dict.fromkeys(NAMES, truth))
        fit = bpe.fit(votes_of(table, truth), "binomial")
        return len(fit.stopping_rule(9).run(lambda: 0, shuffled=True).answers)

    assert (asked(12) > 1, asked(2000)) == (True, 1)


def test_only_a_panel_that_can_fill_the_size_is_taken_as_it_is(tmp_path):
    table, truth = panel(300, 5, 2, 0)
    fit, samples = (bpe.fit(votes_of(table, truth, anonymous=a), "pe") for a in (False, True))
    rule = fit.stopping_rule(5)
    rule.save(tmp_path / "rule.json")
    for own in (rule, bpe.load(tmp_path / "rule.json"), pickle.loads(pickle.dumps(rule))):
        assert "These members, on new examples" in str(own)
        assert "more of the same" not in str(own)
    assert len(rule.plot().lines) >= 4
    others = fit.stopping_rule(7), fit.stopping_rule(5, members="fresh"), samples.stopping_rule(5)
    assert all("Fresh members" in str(other) for other in others)
