"""What a cascade costs and loses on new examples, against what it was forecast to."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import bayes_pe as bpe
from tests import made_up

COSTS = {"tiny": 1, "small": 2, "large": 30}
NEW = made_up.ladder(30_000, seed=99)


def members(examples, seed=0, labelled=True, **options):
    answers, scores, truth = made_up.ladder(examples, seed=seed)
    truth = truth if labelled else None
    return bpe.Votes.from_predictions(answers, truth, members=COSTS, scores=scores, **options)


def families(examples, seed=0, labelled=True):
    answers, _, truth = made_up.ladder(examples, [1.6] * 8 + [0.7] * 5, seed)
    parts = {"small": answers[:, :8], "large": answers[:, 8:]}
    truth = truth if labelled else None
    return {n: bpe.Votes.from_predictions(own, truth, anonymous=True) for n, own in parts.items()}


def deployed(result):
    """On new examples: the table, whether each answer is right, and the loss against "large"."""
    answers, scores, truth = NEW
    out = result.policy.apply(answers, scores)
    right = out["answer"] == truth
    return out, right, np.mean(answers[:, 2] == truth) - right.mean()


@cache
def result():
    return bpe.cascade(members(5000), COSTS, reference="large", within=0.02)


def test_the_forecast_is_what_the_policy_does():
    (out, right, loss), forecast = deployed(result()), result().summary()["mean"]
    assert loss == pytest.approx(forecast["loss"], abs=0.012)
    assert right.mean() == pytest.approx(forecast["accuracy"], abs=0.018)
    assert out["cost"].mean() == pytest.approx(forecast["cost"], rel=0.09)
    assert out["cost"].mean() < 0.5 * COSTS["large"]
    assert np.mean(out["cost"] > COSTS["large"]) == pytest.approx(
        result().steps()["answers"].iloc[-1], abs=0.03
    )
    assert result().worthwhile
    assert not out["escalated"].any()


def test_the_chance_is_calibrated_at_whichever_step_it_ends():
    out, right, _ = deployed(result())
    gaps = (out["chance"] - right).groupby([out["cost"], out["chance"] // 0.2]).sum()
    assert gaps.abs().sum() / len(out) < 0.03


def test_the_promise_holds_though_many_chains_were_tried():
    pilots = (members(400, seed) for seed in range(24))
    results = [bpe.cascade(votes, COSTS, reference="large", within=0.03) for votes in pilots]
    assert sum(deployed(own)[2] <= 0.03 for own in results) >= 18
    assert np.mean([own.summary()["mean"]["cost"] for own in results]) < 0.6 * COSTS["large"]


def test_a_budget_is_kept_and_more_of_it_buys_accuracy():
    low, high = (deployed(bpe.cascade(members(3000), COSTS, budget=own)) for own in (4, 16))
    assert low[0]["cost"].mean() < 4 * 1.1
    assert 6 < high[0]["cost"].mean() < 16 * 1.06
    assert high[1].mean() > low[1].mean() + 0.02


def test_with_a_risk_a_person_is_the_last_step():
    cascade = bpe.cascade(members(4000), COSTS, risk=0.04)
    out, right, _ = deployed(cascade)
    assert 0.015 < 1 - right[~out["escalated"]].mean() < 0.05
    assert 1 - out["escalated"].mean() == pytest.approx(
        cascade.summary()["mean"]["answered"], abs=0.03
    )
    assert "a person" in repr(cascade)
    hopeless = bpe.cascade(members(40), COSTS, risk=0.001)
    assert deployed(hopeless)[0]["escalated"].all()
    assert "nothing_promised" in made_up.codes(hopeless)


def test_with_no_truth_the_promise_is_agreement_with_the_dearest():
    cascade = bpe.cascade(members(3000, labelled=False), COSTS, within=0.05)
    out = deployed(cascade)[0]
    agreement = np.mean(out["answer"] == NEW[0][:, 2])
    assert 0.94 < agreement < 0.985
    assert agreement == pytest.approx(cascade.summary()["mean"]["agreement"], abs=0.015)
    assert "says nothing of accuracy" in repr(cascade).replace("\n", " ")


@pytest.mark.parametrize("labelled", [True, False])
def test_families_are_asked_for_only_so_many_samples(labelled):
    costs = {"small": 1, "large": 20}
    cascade = bpe.cascade(families(1200, 0, labelled), costs, reference={"large": 3}, within=0.04)
    new = families(20_000, seed=1)
    out, reference = cascade.policy.apply(new), bpe.Policy().apply(new["large"].answers[:, :3])
    truth = new["large"].truth if labelled else reference["answer"]
    loss = np.mean(reference["answer"] == truth) - np.mean(out["answer"] == truth)
    forecast = cascade.summary()["mean"]
    assert loss == pytest.approx(forecast["loss"], abs=0.02)
    assert out["cost"].mean() == pytest.approx(forecast["cost"], rel=0.15)
    assert forecast["cost"] < 0.5 * forecast["reference cost"] == 30


def test_where_cheap_members_are_of_no_use_it_says_so_and_deploys_the_reference():
    answers, truth = made_up.panel([0.3, 0.3, 0.9], 1000, classes=4)
    votes = bpe.Votes.from_predictions(answers, truth, members=COSTS)
    cascade = bpe.cascade(votes, COSTS, reference="large", within=0.002)
    assert not cascade.worthwhile
    assert cascade.policy.members == ("large",)
    assert repr(cascade).startswith("A cascade is not worth it")


def test_the_votes_own_costs_count_where_the_hard_ones_are_dearer():
    def table(examples, seed):
        answers, scores, truth = made_up.ladder(examples, seed=seed)
        costs = np.outer(np.where(scores[:, :2].mean(axis=1) < 2, 5, 1), list(COSTS.values()))
        return bpe.Votes.from_predictions(answers, truth, members=COSTS, scores=scores, costs=costs)

    cascade, new = bpe.cascade(table(4000, 0), within=0.03), table(20_000, 1)
    spent = cascade.policy.apply(new)["cost"].mean()
    assert spent == pytest.approx(cascade.summary()["mean"]["cost"], rel=0.13)
    assert spent > 1.2 * cascade.policy.apply(new.answers, new.scores)["cost"].mean()


def test_many_members_of_one_price_are_asked_in_blocks():
    answers, _, truth = made_up.ladder(21_000, [2.0] * 30)
    cascade = bpe.cascade(bpe.Votes.from_predictions(answers[:1000], truth[:1000]), 1, within=0.03)
    out, whole = cascade.policy.apply(answers[1000:]), bpe.Policy().apply(answers[1000:])
    assert out["cost"].mean() < 18
    assert np.mean(whole["answer"] == truth[1000:]) - np.mean(out["answer"] == truth[1000:]) < 0.045


def test_the_same_seed_gives_the_same_cascade():
    first, second = (bpe.cascade(members(300), COSTS, within=0.05) for _ in range(2))
    assert first.policy == second.policy
    pd.testing.assert_frame_equal(first.summary(), second.summary())


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (lambda: bpe.cascade(members(50)), "needs the members' costs"),
        (lambda: bpe.cascade(members(50), COSTS, reference="huge"), "must name some of"),
        (lambda: bpe.cascade(members(50), COSTS, within=0.1, risk=0.1), "not both"),
        (lambda: bpe.cascade(members(50), COSTS, review_cost=5), "Give risk="),
        (lambda: bpe.cascade(members(50), COSTS, budget=0.5), "cheapest vote costs 1"),
        (lambda: bpe.cascade(members(50), COSTS, rule="soft"), "scores="),
        (lambda: bpe.cascade(members(50, labelled=False), COSTS, risk=0.1), "no truth"),
        (lambda: bpe.cascade(families(50)["small"], 1), "anonymous samples"),
        (lambda: bpe.cascade(families(50)), "cost of a vote of 'small'"),
        (lambda: bpe.cascade(families(50), 1, reference={"large": 9}), "at most 5"),
        (lambda: bpe.cascade(families(50) | {"x": families(40)["small"]}, 1), "same examples"),
        (lambda: bpe.cascade(made_up.urn_votes(), 1), "each vote's answer"),
    ],
)
def test_bad_input_is_refused_with_its_cause(run, words):
    with pytest.raises(bpe.InputError, match=words):
        run()
