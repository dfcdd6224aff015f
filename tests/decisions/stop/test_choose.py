from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

import bayes_pe as bpe
from bayes_pe.decisions.stop.rule import Goal, RuleDraws
from tests import made_up
from tests.stopping import (
    CHANCES,
    RATES,
    binary_fit,
    binary_rule,
    plurality_fit,
    plurality_rule,
    run_on,
    truly,
    two_answers,
)


def holds(rule, name, truth):
    lower, upper = rule.summary(0.99).loc[name, ["lower", "upper"]]
    return lower <= truth <= upper


def test_the_tolerance_is_kept_about_as_often_as_promised_and_most_of_it_is_used():
    losses, full = [], made_up.binomial_majority(RATES, 15).mean()
    for seed, rates in enumerate(np.split(RATES, 20)):
        fit = bpe.fit(two_answers(rates, 7, seed, anonymous=True), "pe", draws=100)
        losses.append(full - truly(fit.stopping_rule(15, within=0.005), RATES)[0])
    assert np.mean(np.array(losses) <= 0.005) >= 0.8
    assert np.mean(losses) > 0.0025


def test_the_forecast_holds_what_the_rule_truly_does_for_far_less_than_a_fixed_size():
    rule = binary_rule()
    accuracy, votes = truly(rule, RATES)
    loss = made_up.binomial_majority(RATES, 21).mean() - accuracy
    assert all(
        holds(rule, *pair) for pair in [("loss", loss), ("votes", votes), ("score", accuracy)]
    )
    assert (rule.probability >= 0.9, rule.worthwhile, votes < 0.6 * rule.fixed_size) == (True,) * 3
    used = rule.votes_used()
    assert used @ used.index == pytest.approx(rule.summary().loc["votes", "mean"], rel=1e-3)


def test_many_answers_with_failures_are_forecast_as_running_the_rule_finds():
    # New votes on the pilot's own examples, so that the luck of which they are plays no part.
    chances = CHANCES[:300].repeat(15, axis=0)
    rule, answers = plurality_rule(), made_up.answers(chances, 16, seed=9).astype(object)
    answers[np.random.default_rng(1).random(answers.shape) < 0.1] = None
    runs = run_on(rule, answers)
    assert holds(rule, "votes", np.mean([len(run.answers) for run in runs]))
    assert holds(rule, "score", np.mean([run.answer == 0 for run in runs]))
    assert rule.summary().loc["votes", "mean"] < 0.7 * rule.fixed_size


def test_asking_for_more_costs_more_and_no_tolerance_loses_nothing():
    # One rule is about as likely as not to keep to its own mean loss.
    loss = binary_rule().summary().loc["loss", "mean"]
    doubtful, sure = ({"within": loss, "prob": prob} for prob in (0.3, 0.999))
    asked = [{"within": 0.02}, doubtful, sure, {"within": 0}]
    votes = [binary_rule(**options).summary().loc["votes", "mean"] for options in asked]
    assert votes == sorted(set(votes))
    full = made_up.binomial_majority(RATES, 21).mean()
    assert truly(binary_rule(within=0), RATES)[0] == pytest.approx(full)


def test_a_budget_is_kept_and_buys_more_than_a_fixed_size():
    rule = binary_rule(within=None, budget=5)
    accuracy, votes = truly(rule, RATES)
    assert (3.5 < votes <= 5, rule.worthwhile) == (True, True)
    assert accuracy > made_up.binomial_majority(RATES, 5).mean() + 0.005


def test_batches_are_planned_for_and_the_last_may_be_short():
    rule = binary_rule(batch=4)
    assert set(rule.votes_used()[lambda share: share > 0].index) <= {4, 8, 12, 16, 20, 21}
    assert holds(rule, "votes", truly(rule, RATES)[1])
    assert [rule.should_stop(["yes"] * n) for n in (7, 8, 21, 30)] == [False, True, True, True]


def test_stopping_is_not_worth_it_when_members_always_agree():
    fit = bpe.fit(bpe.Votes.from_counts([9] * 900 + [0] * 100, n=9), "pe")
    with pytest.warns(bpe.DecisionWarning, match="not worth it"):
        rule = fit.stopping_rule(21)
    assert (rule.worthwhile, rule.fixed_size) == (False, 1)
    assert made_up.codes(rule) >= {"stopping_not_worth_it", "one_wrong_answer"}
    assert "use a fixed size of 1" in " ".join(repr(rule).split())


def test_examples_that_take_more_votes_are_charged_their_dearer_tokens():
    def tokens(rates):
        return 100 + 8000 * rates * (1 - rates)

    costs = np.random.default_rng(0).poisson(tokens(RATES[:2000]), (6, 2000)).T
    fit = bpe.fit(two_answers(RATES[:2000], 6, costs=costs, anonymous=True), "pe")
    rule, parts = fit.stopping_rule(21), np.array_split(np.sort(RATES), 25)
    spent = np.mean([truly(rule, part)[1] * tokens(part).mean() for part in parts])
    assert holds(rule, "tokens", spent)
    assert not holds(rule, "tokens", truly(rule, RATES)[1] * tokens(RATES).mean())

    assert fit.stopping_rule(21, budget=4000).summary().loc["tokens", "mean"] <= 4000
    with pytest.raises(bpe.InputError, match="per='vote'"):
        fit.stopping_rule(21, budget=8)
    streamed = bpe.Fit(replace(fit._study, votes=None)).stopping_rule(21)
    assert "flat_tokens" in made_up.codes(streamed)


def test_the_luck_of_the_pilots_members_widens_the_forecast_of_votes():
    skill = np.random.default_rng(0).normal(0, 0.1, 12)
    right = np.random.default_rng(1).random((1500, 12)) < np.c_[made_up.beta_rates(1500)] + skill
    fits = [
        bpe.fit(bpe.Votes.from_correct(right), "pe", member_uncertainty=m) for m in (True, False)
    ]
    wide, narrow = (
        f.stopping_rule(31, within=0)._decision.forecast.figures["votes"].sd for f in fits
    )
    assert wide > 2 * narrow


def test_a_threshold_and_costs_are_forecast_class_by_class():
    asked = {"metric": {"no": 4}, "threshold": 0.3, "positive": "no"}
    rule = binary_fit().stopping_rule(21, **asked)

    def cost(rule):
        return 2 * (1 - truly(rule, RATES, "no", "yes")[0]) + (1 - truly(rule, RATES)[0]) / 2

    assert holds(rule, "score", cost(rule))
    full = np.mean(2 * binom.cdf(6, 21, RATES) + binom.cdf(14, 21, RATES) / 2)
    assert holds(rule, "loss", cost(rule) - full)
    assert rule.winner(["no", "yes", "yes"]) == "no"


def test_a_rule_that_is_likely_to_gain_but_may_lose_much_is_passed_over():
    gamble, steady = np.repeat([-0.02, 0.08], [95, 5]), np.repeat([0.001, 0.003], [95, 5])
    votes = np.tile([5.0, 20.0], (100, 1))
    found = RuleDraws(np.c_[gamble, steady], votes, votes * np.nan)
    goal = Goal("within", 0.0025, 0.9, "vote")
    assert (goal.chance(found).tolist(), goal.best(found)) == ([0.95, 0.95], 1)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_the_smallest_votes_have_a_rule(size):
    for fit in (binary_fit(), plurality_fit()):
        rule = fit.stopping_rule(size)
        assert (rule.should_stop([]), rule.should_stop(["0"] * size)) == (False, True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"within": 0.01, "budget": 5}, "one goal"),
        ({"within": -1}, "within"),
        ({"within": 1}, "is a share"),
        ({"prob": 90}, "prob"),
        ({"budget": 0.5}, "first vote"),
        ({"budget": 3, "batch": 4}, "first batch"),
        ({"per": "token"}, "carry their tokens"),
        ({"max_size": 10**6}, "max_size can be at most"),
        ({"batch": 22}, "batch can be at most"),
        ({"members": "these"}, "Give max_size=15, or members='fresh'"),
        ({"test_size": 100}, "test_size"),
        ({"members": "one"}, "members='fresh'"),
        ({"metric": "f1"}, "metric='f1'"),
        ({"metric": "pass@n"}, "cannot be planned"),
        ({"rule": "soft"}, "soft"),
    ],
)
def test_what_cannot_be_planned_is_refused(options, words):
    with pytest.raises(bpe.InputError, match=words):
        binary_fit().stopping_rule(**{"max_size": 21} | options)


def test_many_answers_far_past_the_pilot_come_with_a_warning():
    with pytest.warns(bpe.DecisionWarning, match="up to 128"):
        plurality_fit().stopping_rule(129, batch=43)
    assert "far_past_pilot" not in made_up.codes(plurality_rule())


def test_a_model_of_counts_cannot_plan_for_many_answers():
    with pytest.raises(bpe.InputError, match="model='auto'"):
        bpe.fit(plurality_fit()._study.votes, "pe").stopping_rule()
