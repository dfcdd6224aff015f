"""`run` and `arun` take what real code returns."""

import asyncio
from collections import deque, namedtuple
from dataclasses import make_dataclass, replace
from itertools import count

import numpy as np
import pandas as pd
import pytest

import bayes_pe as bpe
from tests import made_up
from tests.stopping import binary_rule, panel_rule, two_answers

Reply = namedtuple("Reply", "text tokens")


@pytest.mark.parametrize("pair", [lambda *both: both, Reply, lambda text, n: (text, np.float32(n))])
def test_the_tokens_beside_an_answer_take_no_part_in_the_vote(pair):
    tokens, rule = count(900), binary_rule()
    assert rule.run(lambda: pair("7", next(tokens))) == rule.run(lambda: "7")
    assert rule.winner([pair("9", 1), pair("7", 2), pair("7", 3)]) == "7"


@pytest.mark.parametrize("failure", [None, TimeoutError("slow"), (None, 12), (KeyError(), None)])
def test_none_or_an_exception_is_a_failed_vote_however_often_it_comes(failure):
    drawn = iter(["7", *[failure] * 30])
    answer, answers = binary_rule().run(drawn.__next__)
    assert answer == "7"
    assert len(answers) == len(binary_rule().run(iter(["7", *[None] * 30]).__next__).answers)


@pytest.mark.parametrize(
    "result",
    [
        ["7", 12],
        ("7",),
        ("7", "8"),
        ("7", 1, 2),
        (("7", "8"), 3),
        {"answer": "7"},
        frozenset("7"),
        deque("7"),
        np.array([7]),
        pd.Series([7]),
        iter("7"),
        make_dataclass("Completion", ["text"])("7"),
    ],
    ids=lambda result: type(result).__name__,
)
def test_any_other_container_is_refused(result):
    with pytest.raises(bpe.InputError, match=r"one text or number, an \(answer, tokens\) pair"):
        binary_rule().run(lambda: result)


def test_a_draw_that_runs_out_is_a_clear_error():
    rule = binary_rule(batch=4)

    async def stream():
        yield "yes"

    async def listed(answers=iter(["yes"])):  # noqa: B008
        return next(answers)

    source = stream()
    for call in (
        lambda: rule.run(iter(["yes"]).__next__),
        lambda: asyncio.run(binary_rule().arun(lambda: anext(source))),
        lambda: asyncio.run(rule.arun(listed)),
        lambda: asyncio.run(rule.arun(iter([]).__next__)),
    ):
        with pytest.raises(bpe.InputError, match=r"ran out of answers.*21 answers"):
            call()


@pytest.mark.parametrize("ending", ["raises", "runs out", "is cancelled"])
def test_arun_leaves_no_task_running_even_one_that_is_slow_to_stop(ending):
    calls, cleaned = count(), []

    async def draw():
        if next(calls) == 3 and ending != "is cancelled":
            raise OSError() if ending == "raises" else StopAsyncIteration()
        try:
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.01)
            cleaned.append(1)

    async def main():
        with pytest.raises((OSError, bpe.InputError)):
            async with asyncio.timeout(0.05 if ending == "is cancelled" else None):
                await binary_rule(batch=4).arun(draw)
        return len(asyncio.all_tasks()), len(cleaned)

    assert asyncio.run(main()) == (1, 4 if ending == "is cancelled" else 3)


def test_one_bare_draw_is_refused_for_unlike_members_unless_it_shuffles():
    numbered = bpe.fit(made_up.panel_votes(np.linspace(0.5, 0.95, 9), 400), "pe").stopping_rule(9)
    for rule in (panel_rule(), numbered):
        for call in (rule.run, lambda draw, rule=rule: asyncio.run(rule.arun(draw))):
            with pytest.raises(bpe.InputError, match="shuffled=True"):
                call(lambda: 1)
        assert rule.run(lambda: 1, shuffled=True).answer == 1
        assert "random order" in repr(rule)
    samples = replace(
        two_answers(made_up.beta_rates(400), 9), members=tuple(f"sample_{n}" for n in range(9))
    )
    assert bpe.fit(samples, "pe").stopping_rule(9).run(lambda: "no").answer == "no"


def test_each_members_function_is_called_at_most_once_and_first_as_often_as_any():
    rule, firsts = panel_rule(), []
    for _ in range(1800):
        called = []
        rule.run({m: lambda m=m, called=called: called.append(m) or 1 for m in rule.policy.members})
        assert len(set(called)) == len(called) < 9
        firsts.append(called[0])
    # 200 each, give or take 13.
    assert pd.Series(firsts).value_counts().between(120, 280).sum() == 9


def test_a_vote_of_named_members_must_know_who_answers():
    policy = bpe.weigh(made_up.panel_votes([0.8] * 2, 40, members=["a", "b"]), [2, 1]).policy
    with pytest.raises(bpe.InputError, match=r"which of 'a', 'b' answers"):
        policy.run(lambda: 1, shuffled=True)
    assert policy.run([lambda: 0, lambda: 1]) == (0, [0, 1])
