"""Ties favour no class or member, and neither does the order of asking."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import bayes_pe as bpe
from bayes_pe.policy.hashing import Orders, keys_of
from bayes_pe.policy.members import feature_keys
from tests import made_up
from tests.deployed import Column, classified, ran
from tests.stopping import binary_rule, panel_rule

ROWS = 2000
#: Five standard errors of a fair coin's share.
SLACK = 5 * 0.5 / np.sqrt(ROWS)


def pair(labels, weights=(1, 1), **rule):
    votes = bpe.Votes.from_predictions({"a": labels, "b": labels[::-1]}, labels)
    return bpe.weigh(votes, weights, **rule)


def one_at_a_time(make):
    return lambda result, table: [result.predict(make(row))[0] for row in table.to_dict("records")]


ROUTES = {
    "predict": lambda result, table: result.predict(table.to_numpy()),
    "apply by id": lambda result, table: result.policy.apply(table.rename("q{}".format))["answer"],
    "classifier": lambda result, table: classified(result.policy, table, 1)[0],
    "run": lambda result, table: [
        result.policy.run({m: lambda a=a: a for m, a in row.items()}).answer
        for row in table.to_dict("records")
    ],
    "lists of one row": one_at_a_time(lambda row: [list(row.values())]),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("labels", [["no", "yes"], [1, 0]])
def test_the_same_tie_on_many_examples_goes_each_way_as_often(route, labels):
    """With one member always for one class, a lean to either would show."""
    table = pd.DataFrame({"a": [labels[0]] * ROWS, "b": labels[1]})
    answers = np.array(ROUTES[route](pair(labels), table), object)
    assert np.mean(answers == labels[0]) == pytest.approx(0.5, abs=SLACK)


def test_a_tie_is_even_between_one_heavy_member_and_two_light_ones_or_at_a_threshold():
    votes = made_up.panel_votes([0.8] * 4, 40)
    for result in (bpe.weigh(votes, [3, 1, 1, 1]), bpe.weigh(votes, [1] * 4, threshold=0.25)):
        assert result.predict([[1, 0, 0, 0]] * ROWS).mean() == pytest.approx(0.5, abs=SLACK)


def test_a_row_with_an_id_gets_the_same_answer_in_any_batch():
    policy, table = pair(["no", "yes"]).policy, pd.DataFrame({"a": ["no"] * 60, "b": "yes"})
    for ids in (table, table.rename("q{}".format)):
        answers = policy.apply(ids)["answer"]
        assert policy.apply(ids[::-7])["answer"].equals(answers[::-7])
        assert policy.apply(ids[5:6])["answer"].equals(answers[5:6])
    assert not replace(policy, seed=1).apply(ids)["answer"].equals(answers)


def test_winner_settles_a_tie_by_neither_the_name_nor_the_first_place():
    rule, rng = binary_rule(), np.random.default_rng(0)
    orders = rng.permuted([["no", "yes"] * 10] * ROWS, axis=1)
    winners = np.array([rule.winner(order) for order in orders])
    assert np.mean(winners == "no") == pytest.approx(0.5, abs=SLACK)
    assert np.mean(winners == orders[:, 0]) == pytest.approx(0.5, abs=SLACK)


def test_an_examples_key_is_the_same_in_any_container_or_type_of_number():
    X = np.random.default_rng(0).normal(size=(50, 4)).round(1) * [1, 1, 0, -1e-3]
    keys = feature_keys(X)
    assert len(set(keys)) == len(np.unique(X, axis=0))
    forms = (np.float32, pd.DataFrame, sparse.csr_array, np.ndarray.tolist, lambda x: x.astype(str))
    for form in forms:
        assert np.array_equal(feature_keys(form(X)), keys)
    assert np.array_equal(feature_keys(pd.DataFrame(X).astype("Float64"), [3, 1]), keys[[3, 1]])


@pytest.mark.parametrize(
    "X",
    [
        np.arange(ROWS)[:, None] + 1_700_000_000_000_000_000,
        np.arange(ROWS)[:, None] + 1.7e9,
        np.arange(ROWS).astype("datetime64[s]")[:, None],
        pd.DataFrame({"when": pd.date_range("2020", periods=ROWS, freq="s"), "flag": True}),
        [{"word": at} for at in range(ROWS)],
        [f"text {at}" for at in range(ROWS)],
        np.arange(ROWS)[:, None] * 1e-60,
    ],
)
def test_examples_that_differ_only_in_times_texts_or_far_digits_have_their_own_keys(X):
    assert len(set(feature_keys(X))) == ROWS


def test_each_member_is_as_likely_to_be_asked_in_each_place():
    orders = Orders(panel_rule().policy, 9, keys_of(np.arange(20_000))).table()
    assert np.all(np.sort(orders, axis=1) == np.arange(9))
    for place in orders.T:
        assert stats.chisquare(np.bincount(place)).pvalue > 1e-6
    assert len(Counter(map(tuple, orders[:, :2]))) > 0.95 * 9 * 8


def test_a_panel_with_its_worst_first_keeps_the_promise_by_every_route():
    rule = panel_rule()
    answers, truth = made_up.panel(np.linspace(0.5, 0.95, 9), 6000, seed=1)
    table = pd.DataFrame(answers, columns=rule.policy.members)
    votes = bpe.Votes.from_predictions(table, truth)
    forecast, in_file_order = rule.summary(), replace(rule.policy, order="given").apply(table)
    assert np.mean(in_file_order["answer"] == truth) < votes.accuracy() - 0.08

    members = {name: Column(table[name], [0, 1]) for name in table}
    scores = [
        rule.replay(votes).summary().loc["score", "mean"],
        np.mean(rule.policy.apply(table)["answer"] == truth),
        rule.classifier(members).score(np.arange(6000)[:, None], truth),
        np.mean([run.answer for run in ran(rule.policy, table)] == truth),
    ]
    assert votes.accuracy() - min(scores) < forecast.loc["loss", "upper"] + 0.02


def test_a_log_that_a_panels_rule_cut_short_replays_as_it_was_asked():
    rule = panel_rule()
    answers, truth = made_up.panel(np.linspace(0.5, 0.95, 9), 1500, seed=2)
    runs = [
        run.answers for run in ran(rule.policy, pd.DataFrame(answers, columns=rule.policy.members))
    ]
    replay = rule.replay(bpe.Votes.from_predictions(runs, truth))
    assert (replay.ran_out, replay.used.tolist()) == (0, list(map(len, runs)))


def test_a_size_for_unlike_members_takes_a_random_few_on_each_example():
    answers, truth = made_up.panel([0.55] * 4 + [0.95] * 4, 4000)
    table = pd.DataFrame(answers, columns=[f"judge {at}" for at in range(8)])
    votes = bpe.Votes.from_predictions(table, truth)
    advice = bpe.fit(votes, "pe").recommend_size(target=0.8, members="these")
    members = {name: Column(table[name], [0, 1]) for name in table}
    scores = [
        np.mean(advice.policy.apply(table)["answer"] == truth),
        advice.classifier(members).score(np.arange(4000)[:, None], truth),
    ]
    assert advice.size == 3
    assert scores == pytest.approx([votes.accuracy(3)] * 2, abs=0.03)
