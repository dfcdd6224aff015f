from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayes_pe import InputError, Rule, Votes
from bayes_pe.decisions.mix import pilots


def join(**families):
    made, _, notes = pilots.join(families, np.random.default_rng(0))
    return made, notes


def as_cast(made, rule):
    return made.slots.credit(made.slots.counts.sum(axis=1).T, rule, 0.5).mean()


def letters(truth="abab", **options):
    return Votes.from_predictions([["a", "b", "b"]] * len(truth), list(truth), **options)


@settings(max_examples=20)
@given(
    st.integers(0, 999),
    st.integers(2, 14),
    st.booleans(),
    st.sampled_from([Rule(), Rule(ties="wrong"), Rule("majority", abstain="wrong")]),
)
def test_joined_pilots_vote_as_one_table_of_them_does(seed, classes, open_ended, rule):
    rng = np.random.default_rng(seed)
    words = np.array([*(f"word {c}" for c in "abcdefghijklmn"[:classes]), "ERR"])
    truth, ids = words[np.arange(30) % classes], np.array([f"q{i}" for i in range(30)])
    table = np.where(rng.random((30, 9)) < 0.3, truth[:, None], rng.choice(words, (30, 9)))
    order = rng.permutation(30)
    first = Votes.from_predictions(table[:, :5], truth, ids=ids, open_ended=open_ended)
    shouted = np.char.upper(table[order, 5:]), np.char.upper(truth[order])
    made, _ = join(a=first, b=Votes.from_predictions(*shouted, ids=ids[order]))
    whole = Votes.from_predictions(table, truth)
    assert as_cast(made, rule) == pytest.approx(whole.accuracy(rule=rule))


def test_equal_mathematics_is_one_rival_across_families():
    pytest.importorskip("math_verify")

    def family(wrong, normalise):
        answers = [["3", "3", *wrong]] * 2
        return Votes.from_predictions(answers, ["3", "3"], normalise=normalise, open_ended=True)

    for normalise, leader in (("math", 3), (True, 2)):
        made, _ = join(a=family(["0.5"] * 2, normalise), b=family([r"\frac{1}{2}"], normalise))
        assert made.slots.counts.sum(axis=1)[0, 1:].max() == leader


def test_only_shared_examples_are_used_and_a_note_says_so():
    made, notes = join(a=letters(ids=list("pqrs")), b=letters("baba", ids=list("qrst")))
    assert (len(made.examples), [note.code for note in notes]) == (3, ["partly_paired"])


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (letters("ababab"), "different numbers of examples"),
        (letters("baab"), "truths differ"),
        (letters(ids=list("wxyz")), "ids differ"),
        (letters("baab", ids=list("pqrs")), "truth of 2 of their examples .'a' and 'b' for p"),
        (letters(weights=[1, 1, 1, 2]), "different weights"),
        (letters(clusters=[0, 1, 0, 1]), "different clusters"),
    ],
)
def test_pilots_that_do_not_line_up_are_refused(other, words):
    with pytest.raises(InputError, match=words):
        join(a=letters(ids=list("pqrs"), weights=[2, 2, 2, 2], clusters=list("xxyy")), b=other)


def test_counts_mix_with_answers_as_right_and_wrong():
    made, _ = join(a=letters(), b=Votes.from_counts([4, 0, 1, 2], [4, 4, 2, 3]))
    assert made.examples.kind == "graded"
    assert made.slots.counts.sum(axis=1).tolist() == [[5, 2], [2, 5], [2, 3], [4, 2]]


def test_large_pilots_are_sampled_down_with_a_note():
    rows = pilots.MOST_EXAMPLES + 1
    made, notes = join(a=Votes.from_counts([750] * rows, 1000), b=Votes.from_counts([1] * rows, 2))
    assert made.slots.counts.sum(axis=2).tolist() == [[pilots.MOST_VOTES, 2]] * (rows - 1)
    assert made.slots.counts[:, 0, 0].mean() / pilots.MOST_VOTES == pytest.approx(0.75, abs=0.05)
    assert [note.code for note in notes] == ["examples_sampled", "votes_sampled"]


def test_one_pilot_given_twice_is_noticed():
    votes = Votes.from_correct(np.random.default_rng(0).random((40, 5)) < 0.6)
    assert [note.code for note in join(a=votes, b=votes)[1]] == ["same_pilot"]
    assert join(a=votes, b=replace(votes, answers=votes.answers[::-1]))[1] == []
