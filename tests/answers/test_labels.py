import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayes_pe import InputError, Votes
from bayes_pe.answers.labels import normalise


@pytest.mark.parametrize(
    "spellings",
    [
        (1, 1.0, "1", " 1.0 ", "01", "1e0", "+1", True, "TRUE", np.float32(1), "１"),
        ("New York", "new  york", "NEW\u00a0YORK.", b"new york"),
        ("café", "cafe\u0301"),
        (-0.0, 0, "0.00"),
    ],
)
def test_spellings_of_one_answer_are_equal(spellings):
    assert len(set(map(normalise, spellings))) == 1


@pytest.mark.parametrize(
    "pair", [("x²", "x2"), ("1/2", "0.5"), ("10", "1"), (2**63 + 1, 2**63), ("...", "")]
)
def test_different_answers_stay_apart(pair):
    assert normalise(pair[0]) != normalise(pair[1])


@given(st.floats(-1e15, 1e15).filter(lambda x: not 0 < abs(x) < 1e-90))
def test_a_number_keeps_its_value(number):
    assert float(normalise(number)) == number


def test_a_truth_with_a_bare_point_is_text_and_is_reported():
    votes = Votes.from_predictions([["0.5"], ["3"]], [".5", "3"], open_ended=True)
    assert votes.accuracy() == 0.5
    assert "notation_differs" in {note.code for note in votes.notes}


def test_the_users_function_decides_what_is_equal():
    table, truth = [["$1,000", "1000", "7"]], ["1000"]
    assert Votes.from_predictions(table, truth).accuracy() == pytest.approx(1 / 3)
    plain = Votes.from_predictions(table, truth, normalise=lambda a: a.strip("$").replace(",", ""))
    assert plain.accuracy() == 1
    with pytest.raises(InputError, match=r"normalise failed on the answer '\$1,000'"):
        Votes.from_predictions(table, truth, normalise=int)


def test_exact_comparison_keeps_case():
    assert Votes.from_predictions([["a", "A", "A"]], ["a"], normalise=False).accuracy() == 0
