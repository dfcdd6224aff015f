"""Chosen labels settle a question sooner than random ones, and their intervals hold."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_pe as bpe
from tests import made_up

HELD = {"members": "these", "model": "binomial"}
EXAMPLES = 2000


@cache
def population(misleading):
    """Two ensembles that mostly agree. If they mislead, a tenth of easy examples are wrong."""
    rates = made_up.beta_rates(40_000, 1.2, 0.25)
    rates = np.where(misleading & (np.arange(40_000) % 10 == 0) & (rates > 0.95), 0, rates)
    answers, truth = made_up.two_class_answers(rates, 30)
    return answers[:, :15], answers[:, 15:], truth


def found(goal, a, b):
    if goal == "difference":
        return bpe.compare({"a": a, "b": b}, **HELD).differences().iloc[0]
    fit = bpe.fit(a, **HELD)
    return fit.gain(5, 15) if goal == "size" else fit.summary([15]).iloc[0]


@pytest.mark.parametrize(("goal", "worth"), [("score", 0.95), ("size", 2), ("difference", 4)])
def test_intervals_hold_where_the_votes_mislead_and_are_narrower_than_from_random_labels(
    goal, worth
):
    *tables, truth = population(misleading=True)
    a, b = (bpe.Votes.from_predictions(table, truth) for table in tables)
    true = a.accuracy() - {"score": 0, "size": a.accuracy(5), "difference": b.accuracy()}[goal]
    held, chosen, random = [], [], []
    for seed in range(80):
        rows = np.random.default_rng(seed).choice(len(truth), EXAMPLES)
        blank = {
            n: bpe.Votes.from_predictions(own[rows]) for n, own in zip("ab", tables, strict=True)
        }
        plan = bpe.choose_labels(blank if goal == "difference" else blank["a"], 120, goal=goal)
        votes = plan.labelled(truth[rows][plan.rows])
        own = found(goal, *(votes.values() if goal == "difference" else (votes, None)))
        held.append(own["lower"] <= true <= own["upper"])
        chosen.append(own["upper"] - own["lower"])
        if seed < 40:
            own = found(goal, a.take(rows[:120]), b.take(rows[:120]))
            random.append(own["upper"] - own["lower"])
    assert np.mean(held) >= 0.75
    assert (np.mean(random) / np.mean(chosen)) ** 2 > worth
    assert plan.summary()["width"]["chosen"] == pytest.approx(np.mean(chosen), rel=0.45)


@pytest.mark.parametrize("earlier", ["random", "chosen", "close votes"])
def test_earlier_labels_of_any_kind_are_kept_and_leave_the_score_fair(earlier):
    table, _, truth = (own[:600] for own in population(misleading=True))
    scores = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        if earlier == "chosen":
            first = bpe.choose_labels(
                bpe.Votes.from_predictions(table), 100, goal="size", seed=seed
            )
            known, votes = first.rows, first.labelled(truth[first.rows])
        else:
            lead = np.abs(table.mean(axis=1) - 0.5) * (earlier == "close votes")
            known = np.argsort(lead + rng.random(600) / 100)[:100]
            votes = made_up.partly_labelled(table, truth, known)
        plan = bpe.choose_labels(votes, 100, seed=seed + 1000)
        votes = plan.labelled(truth[plan.rows])
        assert sorted(votes.places) == sorted([*known, *plan.rows])
        assert votes.weights.sum() == pytest.approx(600, abs=0.01)
        scores.append(votes.accuracy())
    true = bpe.Votes.from_predictions(table, truth).accuracy()
    assert np.mean(scores) == pytest.approx(true, abs=0.018)


@given(st.integers(0, 99), st.integers(2, 40), st.sampled_from([2, 3, 150]), st.booleans())
def test_a_plan_has_n_new_rows_of_the_table_as_given_and_stands_for_all(seed, n, classes, sized):
    answers, truth = made_up.panel([0.8, 0.6, 0.7, 0.5], 60, classes, seed)
    unvoted = np.arange(60) % 13 == 5
    table = np.ma.masked_array(answers, np.repeat(unvoted[:, None], 4, axis=1))
    votes = made_up.partly_labelled(table, truth, [0, 1, 2, 3])
    plan = bpe.choose_labels(votes, n, goal="size" if sized else None, seed=seed)
    assert len(set(plan.rows) - {0, 1, 2, 3, *np.flatnonzero(unvoted)}) == n
    labelled = plan.labelled(truth[plan.rows])
    assert labelled.weights.sum() == pytest.approx(55)
    np.testing.assert_array_equal(labelled.right(), (answers == truth[:, None])[labelled.places])


def test_ensembles_are_lined_up_by_their_ids():
    a, b, truth = (own[:500] for own in population(misleading=False))
    order = np.random.default_rng(0).permutation(500)
    given = {
        "a": bpe.Votes.from_predictions(a, ids=[f"q{row}" for row in range(500)]),
        "b": bpe.Votes.from_predictions(b[order], ids=[f"q{row}" for row in order]),
    }
    plan = bpe.choose_labels(given, 30)
    second = plan.labelled(truth[plan.rows])["b"]
    np.testing.assert_array_equal(second.truth, truth[[int(name[1:]) for name in second.ids]])
    differ = (a.mean(axis=1) > 0.5) != (b.mean(axis=1) > 0.5)
    assert differ[plan.rows].sum() >= min(differ.sum(), 20)


def test_a_score_by_class_sends_labels_to_the_rare_class():
    truth = (np.arange(3000) % 30 == 0).astype(int)
    right = made_up.table(np.full(3000, 0.95), 9)
    votes = bpe.Votes.from_predictions(np.where(right.T, truth, 1 - truth).T)
    rare = [
        truth[bpe.choose_labels(votes, 300, metric=m).rows].sum() for m in ("accuracy", "recall:1")
    ]
    assert rare[1] > 1.3 * rare[0]


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (lambda votes: bpe.choose_labels(votes, 999), "only 100 examples have no label"),
        (lambda votes: bpe.choose_labels(votes, goal="difference"), "goal must be one of"),
        (lambda votes: bpe.choose_labels(votes, sizes=[3, 99]), "at most the 15 votes"),
        (lambda votes: bpe.choose_labels(votes, metric="stability"), "leave metric= and rule="),
        (lambda votes: bpe.choose_labels(votes.tally()), "must be Votes"),
        (lambda votes: bpe.choose_labels(made_up.urn_votes()), "nothing to label"),
        (
            lambda votes: bpe.choose_labels({"a": votes, "b": votes.take(slice(90))}),
            "same examples",
        ),
        (lambda votes: bpe.choose_labels(votes, 40).labelled([0] * 100), "plan's 40 rows"),
        (
            lambda votes: bpe.choose_labels(votes, 40).labelled([None] * 40),
            "No example has a label",
        ),
        (lambda votes: bpe.choose_labels(votes, 40).labelled([0] + [None] * 39), "No label stands"),
    ],
)
def test_what_cannot_be_planned_is_refused(run, words):
    with pytest.raises(bpe.InputError, match=words):
        run(bpe.Votes.from_predictions(population(misleading=False)[0][:100]))
