from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from bayes_pe import ABSENT, ABSTAINED, InputError, InputWarning, Votes
from bayes_pe.limits import MAX_GROUPS

TABLE = [["a", "a", "b"], ["b", "c", "c"], ["c", "a", "b"], ["b", "b", "b"]]
TRUTH = ["a", "b", "c", "b"]
NAMES = ["u", "v", "w"]


def codes(votes):
    return {note.code for note in votes.notes}


def plurality(rows, truth):
    credit = []
    for row, true in zip(rows, truth, strict=True):
        counts = Counter(answer for answer in row if answer is not None)
        leaders = [answer for answer in counts if counts[answer] == max(counts.values())]
        credit.append((true in leaders) / max(len(leaders), 1))
    return np.mean(credit)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(TABLE, columns=NAMES),
        pd.DataFrame(TABLE, columns=NAMES, dtype="category"),
        pl.DataFrame(TABLE, schema=NAMES, orient="row"),
        pl.LazyFrame(TABLE, schema=NAMES, orient="row"),
        xr.DataArray(np.array(TABLE).T, dims=["member", "example"], coords={"member": NAMES}),
        dict(zip(NAMES, np.array(TABLE).T, strict=True)),
    ],
    ids=["pandas", "categorical", "polars", "lazy", "xarray", "mapping"],
)
def test_every_container_gives_the_same_votes(table):
    votes = Votes.from_predictions(table, TRUTH)
    assert votes.members == tuple(NAMES)
    assert np.array(votes.labels)[votes.answers].tolist() == TABLE
    assert votes.accuracy() == pytest.approx((1 + 0 + 1 / 3 + 1) / 4)


@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.lists(st.sampled_from([*"abcd", None]), min_size=1)),
        min_size=1,
    )
)
def test_ragged_lists_score_as_counting_by_hand(examples):
    truth, rows = zip(*examples, strict=True)
    votes = Votes.from_predictions(rows, truth, open_ended=True, missing="abstain")
    assert votes.accuracy() == pytest.approx(plurality(rows, truth))


def test_ragged_lists_are_anonymous_and_may_have_fixed_classes():
    votes = Votes.from_predictions([[0, 1, 1], [0], [1, 1], [0, 0]], [1, 0, 1, 1])
    assert (votes.members, votes.classes) == (None, ("0", "1"))


def test_two_members_that_always_disagree_score_a_half():
    assert Votes.from_predictions([[0, 1]] * 4, [0, 1, 1, 1]).accuracy() == 0.5


@pytest.mark.parametrize("answers", sorted(set(permutations(["[invalid]", "[invalid]", "7"]))))
def test_failures_cast_no_vote_in_any_order(answers):
    assert Votes.from_predictions([answers], ["7"]).accuracy() == 1


def test_an_example_on_which_all_failed_is_wrong():
    votes = Votes.from_predictions([["[invalid]"] * 3], ["7"])
    assert votes.accuracy() == 0
    assert "mostly_unanswered" in codes(votes)


def test_a_plurality_wins_without_a_majority():
    votes = Votes.from_predictions([list("AABCD")], ["A"])
    assert (votes.accuracy(), votes.accuracy(rule="majority")) == (1, 0)


def test_one_question_with_two_truths_is_named():
    with pytest.warns(InputWarning) as caught:
        Votes.from_predictions([["7"], ["7"]], ["7", "8"], ids=["q9", "q9"])
    assert any("'q9' has more than one truth" in str(warning.message) for warning in caught)


def test_votes_at_hand_are_drawn_without_replacement():
    assert Votes.from_correct([[1, 1, 1, 0, 0]]).accuracy(5) == 1


def test_probabilities_are_scored_as_hard_votes_and_say_so():
    votes = Votes.from_predictions([[[0.55, 0.45], [0.55, 0.45], [0.05, 0.95]]], [1])
    assert votes.accuracy() == 0
    (gap,) = [note for note in votes.notes if note.code == "soft_vote_gap"]
    assert "scores 100.0%" in gap.message
    assert "hard vote) 0.0%" in gap.message


def test_no_gap_is_reported_where_soft_and_hard_votes_agree():
    scores = np.eye(3)[np.random.default_rng(0).integers(0, 3, (50, 7))]
    assert "soft_vote_gap" not in codes(Votes.from_predictions(scores, np.arange(50) % 3))


def test_one_member_and_one_row_are_enough():
    assert Votes.from_predictions([[1], [0], [1]], [1, 1, 1]).accuracy() == pytest.approx(2 / 3)
    assert Votes.from_counts([3], 5).accuracy() == 1


def test_nan_is_an_abstention_and_a_masked_cell_was_not_asked():
    table = np.ma.masked_array([[1, np.nan, 0], [0, 0, 1]], [[0, 0, 1], [0, 0, 0]])
    assert Votes.from_predictions(table, [1, 0]).answers[0].tolist() == [1, ABSTAINED, ABSENT]


def test_examples_with_no_truth_are_left_out_and_counted():
    votes = Votes.from_predictions(TABLE, ["a", None, np.nan, "b"], weights=[1, 2, 3, 4])
    assert votes.weights.tolist() == [1, 4]
    assert "2 of 4" in next(note.message for note in votes.notes if note.code == "no_truth")


def test_a_word_for_missing_is_an_answer_only_if_the_truth_uses_it():
    table = [["None", "None", "mild"], ["mild", "None", "None"]]
    assert Votes.from_predictions(table, ["None", "mild"]).accuracy() == 0.5
    assert Votes.from_predictions(table, ["mild", "mild"]).accuracy() == 1


def test_the_votes_do_not_change_with_the_array_they_came_from():
    table = np.array([[0, 1, 1], [1, 1, 0]], np.int8)
    votes = Votes.from_correct(table)
    table[:] = 0
    assert votes.accuracy() == 1


def test_columns_can_be_named_in_place_of_arrays():
    frame = pd.DataFrame(TABLE, columns=NAMES).assign(y=TRUTH, site=[1, 1, 2, None])
    votes = Votes.from_predictions(frame, "y", groups="site", costs={"w": 3, "u": 1, "v": 2})
    assert votes.groups.tolist() == ["1", "1", "2", "(none)"]
    assert votes.costs.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Votes.from_predictions(np.empty((0, 3)), []), "no examples"),
        (lambda: Votes.from_predictions([], []), "no examples"),
        (lambda: Votes.from_predictions([0, 1], [0, 1]), "list of votes"),
        (lambda: Votes.from_predictions(TABLE, TRUTH[:3]), "transposing"),
        (lambda: Votes.from_predictions(TABLE, [None] * 4).accuracy(), "no truth"),
        (lambda: Votes.from_predictions([[0, 1], [1, 1]], ["cat", "dog"]), "never match"),
        (lambda: Votes.from_predictions([[0.2, 0.7], [0.9, 0.6]], [0, 1]), "probabilities"),
        (lambda: Votes.from_predictions(TABLE, TRUTH, weights=[1, -1, 1, 1]), "row 1"),
        (lambda: Votes.from_predictions(TABLE, TRUTH, members=["u", "u", "v"]), "named 'u'"),
        (lambda: Votes.from_predictions(TABLE, TRUTH, costs=[1, 2]), "one per member"),
        (lambda: Votes.from_correct([[0, 2]]), "holds '2'"),
        (lambda: Votes.from_counts([3, 6], 5), "row 1 has 6 right out of 5"),
        (lambda: Votes.from_counts([3, np.nan], 5), "row 1 has nan"),
        (lambda: Votes.from_counts([2.5], 5), "whole numbers"),
        (lambda: Votes.from_counts([], 5), "at least one"),
        (
            lambda: Votes.from_counts([1] * (MAX_GROUPS + 1), 1, groups=range(MAX_GROUPS + 1)),
            f"limit is {MAX_GROUPS}",
        ),
    ],
)
def test_bad_input_is_refused_with_its_cause(build, message):
    with pytest.raises(InputError, match=message):
        build()
