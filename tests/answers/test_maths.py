import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest

from bayes_pe import InputError, Votes
from bayes_pe.answers import maths
from bayes_pe.answers.matching import Matching

pytest.importorskip("math_verify")


def accuracy(answers, truth):
    return Votes.from_predictions([answers], [truth], normalise="math", open_ended=True).accuracy()


def groups(answers):
    keys = dict(zip(answers, Matching("math").keys(answers), strict=True))
    return {frozenset(text for text in keys if keys[text] == key) for key in keys.values()}


def test_an_inequality_and_its_interval_are_one_answer_in_either_order():
    for rivals in permutations(["1<x<2", "(1,2)"]):
        assert groups(rivals) == {frozenset(rivals)}
        assert accuracy([*rivals, "7"], "7") == 0
        assert accuracy([rivals[0]], rivals[1]) == 1


def test_answers_that_are_equal_only_through_another_group_alike_in_every_order():
    answers = ["0.3333331", r"\frac{1}{3}", "0.3333332"]
    assert len({frozenset(groups(order)) for order in permutations(answers)}) == 1
    assert len({accuracy([*order, "7", "7"], "7") for order in permutations(answers)}) == 1


def test_one_side_of_an_equation_is_not_the_equation():
    assert (accuracy(["2"], "2x + z = 2"), accuracy(["1 + 1 = 2"], "2")) == (0, 1)


@pytest.mark.parametrize(
    "said",
    [
        r"The answer is $\frac{1}{2}$",
        r"So we get \(\frac{2}{4}\).",
        r"Add 3 and 4, then halve 1: $\boxed{\frac12}$",
        "The answer is 0.5.",
        r"$\frac{1}{2}$",
        r"\dfrac{1}{2}",
    ],
)
def test_an_answer_is_found_in_its_sentence(said):
    assert (accuracy([said], "0.5"), accuracy([said], "3")) == (1, 0)


@pytest.mark.parametrize("said", ["2x", r"2\sqrt{3}", "$1$ and $2$", "x + 2"])
def test_a_bare_answer_is_read_whole(said):
    assert accuracy([said], "2") == 0


def test_a_comparison_without_end_is_given_up_in_any_thread(monkeypatch):
    monkeypatch.setattr(maths, "SECONDS", 3)
    endless = ["9^{9^{9^{9}}}", r"\frac{3}{4}"]
    with ThreadPoolExecutor(2) as pool:
        assert pool.submit(accuracy, endless[:1], endless[1]).result() == 0
        monkeypatch.undo()
        rows = [[rf"\frac{{{n}}}{{8}}"] for n in range(1, 9)]
        assert list(pool.map(accuracy, rows, ["0.25"] * 8)) == [0, 1, 0, 0, 0, 0, 0, 0]


def test_answers_merge_with_no_alarm_signal_and_no_fork():
    """Windows has neither."""
    script = maths.__file__.replace("maths", "math_process")
    code = (
        "import os, runpy, signal, math_verify; del signal.alarm, signal.SIGALRM, os.fork;"
        f"runpy.run_path({script!r}, run_name='__main__')"
    )
    asked = '[60, "0.5", "1/2"]\n[60, "0.5", "1/3"]\n'
    done = subprocess.run([sys.executable, "-c", code], input=asked, capture_output=True, text=True)
    assert done.stdout.split() == ["true", "true", "false"]


def test_a_missing_or_broken_library_is_named(monkeypatch, tmp_path):
    (tmp_path / "math_verify.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="could not start Math-Verify"):
        maths.Verifier().ask("1/2")
    monkeypatch.setitem(sys.modules, "math_verify", None)
    with pytest.raises(InputError, match=r"pip install 'bayes-pe\[math\]'"):
        maths.Verifier().ask("1/2")
