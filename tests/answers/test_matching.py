import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayes_pe import Votes
from bayes_pe.answers.matching import Matching
from bayes_pe.answers.scheme import Reading

ANSWERS = ["1", "07", 7.0, "7.5", "Cat", " cat.", "pass", "ERR", "none", "", None, pd.NA, True]


@given(st.lists(st.sampled_from(ANSWERS), min_size=1, max_size=8), st.booleans())
def test_answers_match_and_fail_as_they_do_in_a_table(answers, normalise):
    answers = ["7", *answers]
    options = {"abstain": ("pass",), "normalise": normalise}
    codes = Votes.from_predictions([answers], ["7"], open_ended=True, **options).answers[0]
    keys = Matching(**options).keys(answers)
    assert [key is None for key in keys] == list(codes < 0)
    assert [[a == b for a in keys] for b in keys] == [list(codes == code) for code in codes]


def test_a_class_that_looks_like_a_failure_is_an_answer_and_one_not_listed_fails():
    assert Matching.usual(["none", "some"]).keys(["None", "error"]) == ["none", None]
    assert Matching(classes=("A", "B")).keys(["a", "c"]) == ["a", None]


def test_a_pattern_keeps_its_flags_and_takes_the_last_match():
    matching = Matching.of(Reading(), (), re.compile(r"answer: (\d+)", re.I))
    assert matching.keys(["ANSWER: 3, no, Answer: 04", "four"]) == ["4", None]
    assert Matching.of(Reading(), (), re.compile(matching.extract)) == matching


def test_equal_mathematics_is_one_answer():
    pytest.importorskip("math_verify")
    half, same, other, failed = Matching("math").keys([r"\frac{1}{2}", "0.5", "2", "ERR"])
    assert (half == same, half == other, failed) == (True, False, None)
