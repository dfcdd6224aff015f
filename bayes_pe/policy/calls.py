"""A procedure on one example, whose answers come from calling the user's functions."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import is_dataclass, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.labels import counted, quoted, spell
from bayes_pe.errors import InputError
from bayes_pe.policy.chance import asked_by, at_step, only
from bayes_pe.policy.counting import Ballots, count
from bayes_pe.policy.hashing import Keys, Orders, fresh_key, keys_of
from bayes_pe.policy.names import find_voters
from bayes_pe.policy.procedure import Procedure

Draw = Callable[[], Any]
#: One function for every vote, or one for each member: by name, or in the pilot's order.
Draws = Draw | Mapping[Any, Draw] | Sequence[Draw]


class _Pair(NamedTuple):
    answer: Any
    answers: list[Any]


class Stopped(_Pair):
    """A finished vote: the `answer` (None if it gave none), and all the `answers` as drawn.

    It unpacks as those two. Where the policy has them, it also has the answer's `chance` of being
    right, and whether it is `escalated`: not sure enough, and so for a person to review.
    """

    chance: float | None = None
    escalated: bool = False

    def __repr__(self) -> str:
        return super().__repr__()[:-1] + ", escalated=True" * self.escalated + ")"


class Asking:
    """One example's vote: whom to ask next, and what they have said."""

    def __init__(self, procedure: Procedure, draw: Draws, shuffled: bool, id: Any) -> None:
        self._procedure = procedure
        self.answers: list[Any] = []
        self._scores: list[float] = []
        #: The place in the queue of each vote that has been asked for.
        self._places: list[int] = []
        self._step = -1
        self._key = fresh_key() if id is None else keys_of([id])
        if callable(draw):
            self._queue = [draw] * _votes_from_one(procedure, shuffled)
            self._members = np.zeros(len(self._queue), np.intp)
            self._key = _key_of_samples(procedure) if id is None else self._key
        else:
            self._queue, self._members = _queue(procedure, draw, self._key)

    def next_batch(self) -> list[Draw]:
        """The functions to call now; none once the vote is over."""
        procedure = self._procedure
        places = sorted(set(range(len(self._queue))) - set(self._places))
        if procedure.boundary is not None:
            places = [] if should_stop(procedure, self.answers) else places[: procedure.batch]
        elif self._step + 1 < len(procedure.steps):
            if self._step >= 0 and not self.result().escalated:
                return []
            self._step += 1
            wanted = asked_by(procedure, procedure.steps[self._step].asks, self._members)
            places = [at for at in places if wanted[at]]
        self._places += places
        return [self._queue[at] for at in places]

    def add(self, results: Iterable[Any]) -> None:
        for result in results:
            answer, score = _with_score(self._procedure, result)
            self.answers.append(answer)
            self._scores.append(score)

    def result(self) -> Stopped:
        """At the step that has been reached."""
        procedure = self._procedure
        ballots = self._ballots()
        if not procedure.steps:
            leader, decided = count(procedure, ballots).winners(self._keys_at, procedure.seed)
            return Stopped(self._spelt(ballots, leader, decided), self.answers)
        step = procedure.steps[self._step]
        evidence, (chance,) = at_step(procedure, step, ballots, self._keys_at)
        stopped = Stopped(self._spelt(ballots, evidence.leader, evidence.decided), self.answers)
        stopped.chance, stopped.escalated = float(chance), bool(chance < step.cut)
        return stopped

    def _ballots(self) -> Ballots:
        """With each vote at its place in the queue, as a table would have it."""
        procedure, members = self._procedure, self._members[self._places]
        ballots = _ballots(procedure, self.answers)
        ballots = replace(ballots, weights=procedure.weights_of(members, ballots.codes))
        if procedure.scale and procedure.needs_scores:
            ballots = replace(
                ballots, ranks=procedure.scale.ranks(np.array([self._scores]), members)
            )
        vote_at = np.full(max(self._places) + 1, -1)
        vote_at[self._places] = range(len(self._places))
        return only(ballots.take((slice(None), vote_at)), vote_at >= 0)

    def _keys_at(self, _: Any) -> Keys:
        return self._key

    def _spelt(self, ballots: Ballots, leader: NDArray[Any], decided: NDArray[Any]) -> Any:
        codes = ballots.codes[0, self._places]
        return _as_given(self._procedure, self.answers, codes, leader[0]) if decided[0] else None

    def exhausted(self) -> InputError:
        return InputError(
            "draw ran out of answers before the vote was over. It must be able to give "
            f"{counted(len(self._queue), 'answer')} on an example, with None for one that failed."
        )


def run(asking: Asking) -> Stopped:
    while batch := asking.next_batch():
        try:
            asking.add(_called(draw) for draw in batch)
        except _Exhausted:
            raise asking.exhausted() from None
    return asking.result()


async def arun(asking: Asking) -> Stopped:
    import asyncio

    while batch := asking.next_batch():
        tasks = [asyncio.ensure_future(_awaited(draw)) for draw in batch]
        try:
            asking.add(await asyncio.gather(*tasks))
        except _Exhausted:
            raise asking.exhausted() from None
        finally:
            for task in tasks:
                task.cancel()
            # A cancelled task still runs until it has cleaned up.
            await asyncio.gather(*tasks, return_exceptions=True)
    return asking.result()


def listed(procedure: Procedure, answers: Any) -> list[Any]:
    """An example's answers so far, checked."""
    if isinstance(answers, str | bytes | Mapping | set) or not isinstance(answers, Iterable):
        raise InputError(
            f"answers must be a list of an example's answers; got a {type(answers).__name__}."
        )
    return [_one_answer(procedure, answer) for answer in answers]


def should_stop(procedure: Procedure, answers: Sequence[Any]) -> bool:
    assert procedure.boundary is not None
    codes = _codes(procedure, answers)
    counts = np.bincount(codes[codes >= 0], minlength=2)
    return bool(answers) and bool(procedure.boundary.stops_at(len(answers), counts))


def winner(procedure: Procedure, answers: Sequence[Any]) -> Any:
    """The leading answer of an equal vote, even where the rule gives none."""
    if not answers:
        return None
    ballots, key = _ballots(procedure, answers), _key_of_samples(procedure)
    (leader,), _ = count(procedure, ballots).winners(lambda _: key, procedure.seed)
    return None if leader < 0 else _as_given(procedure, answers, ballots.codes[0], leader)


def _with_score(procedure: Procedure, result: Any) -> tuple[Any, float]:
    """The answer and score in an ``(answer, tokens, score)``; NaN for no score."""
    if procedure.scale is None:
        return _one_answer(procedure, result), np.nan
    if isinstance(result, tuple) and len(result) == 3 and isinstance(result[2], Real | None):
        return _one_answer(procedure, result[:2]), np.nan if result[2] is None else float(result[2])
    answer = _one_answer(procedure, result)
    if procedure.needs_scores and not _failed(answer):
        raise InputError(
            "This policy goes by each vote's score, so a draw must return (answer, tokens, score). "
            "Give None for either that is not known."
        )
    return answer, np.nan


def _one_answer(procedure: Procedure, result: Any) -> Any:
    """What a draw returned, less its tokens. An exception is kept, and counts as a failed vote."""
    if inspect.iscoroutine(result):
        result.close()
        raise InputError("An answer is still to be awaited. For an async draw, use arun.")
    tokens = Integral if procedure.rule.soft else Real
    if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], tokens | None):
        result = result[0]
    if procedure.rule.soft or _failed(result) or isinstance(result, str | bytes):
        return result
    # An object with no text of its own would be compared by its address, and never match.
    kind: Any = type(result)
    nameless = kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__
    if nameless or is_dataclass(result) or np.iterable(result):
        raise InputError(
            "An answer must be one text or number, an (answer, tokens) pair, or None or an "
            f"exception if it failed; got a {kind.__name__}. Return the final answer in it."
        )
    return result


class _Exhausted(Exception):
    """Stands for StopIteration, which can pass through neither a generator nor a task."""


def _called(draw: Draw) -> Any:
    try:
        return draw()
    except (StopIteration, StopAsyncIteration):
        raise _Exhausted from None


async def _awaited(draw: Draw) -> Any:
    if not inspect.isawaitable(pending := _called(draw)):
        raise InputError("arun needs an async draw. For a plain function, use run.")
    try:
        return await pending
    except (StopAsyncIteration, RuntimeError) as error:
        # Python turns a coroutine's StopIteration into a RuntimeError.
        if isinstance(error, RuntimeError) and not isinstance(error.__cause__, StopIteration):
            raise
        raise _Exhausted from None


def _votes_from_one(procedure: Procedure, shuffled: bool) -> int:
    """How many votes one bare function may be asked for."""
    members = procedure.members or procedure.pilot
    by_name = f"Give a function for each, as in {{{(*members, 'name')[0]!r}: draw, …}}"
    if procedure.max_size is None:
        if not members:
            raise InputError(
                "This vote has no fixed size. Give a list with a function for each vote."
            )
        if len(members) != 1:
            raise InputError(f"This vote must know which of {quoted(members)} answers. {by_name}.")
        return (procedure.counts or (1,))[0]
    if procedure.unlike and not shuffled:
        raise InputError(
            "This vote's members are unlike, so its forecast holds only if each example asks "
            f"them in a random order. {by_name}. Or if draw shuffles them itself, give "
            "shuffled=True."
        )
    return procedure.max_size


def _queue(procedure: Procedure, draws: Any, key: Keys) -> tuple[list[Draw], NDArray[np.intp]]:
    """The functions in the order of asking, and their members' places."""
    functions = list(draws.values()) if isinstance(draws, Mapping) else draws
    if not isinstance(functions, list | tuple) or not all(map(callable, functions or [None])):
        raise InputError(
            "draw must be a function that gives one answer, or a mapping from each member to its "
            f"own; got {quoted([draws])}."
        )
    names = [spell(name) for name in draws] if isinstance(draws, Mapping) else None
    columns, members = find_voters(procedure, names, len(functions), "draw", "function")
    order = np.arange(len(columns))
    if procedure.counts is not None:
        order = order.repeat(procedure.counts)
    elif (size := procedure.max_size) is not None:
        if len(columns) < size:
            raise InputError(
                f"draw has {counted(len(columns), 'member')}, and this vote asks up to {size:,}. "
                f"Add more, or choose a rule with max_size={len(columns)}."
            )
        order = Orders(procedure, len(columns), key).table()[0, :size]
    return [functions[at] for at in columns[order]], members[order]


def _key_of_samples(procedure: Procedure) -> Keys:
    """Samples come in a random order, which is enough to break a tie between answers."""
    two_way = procedure.rule.threshold is None and not procedure.rule.by_share
    return keys_of([0]) if two_way and not procedure.rule.soft else fresh_key()


def _ballots(procedure: Procedure, answers: Sequence[Any]) -> Ballots:
    """Of one example, with equal weights."""
    if procedure.rule.soft:
        table = np.array([_probabilities(procedure, answer) for answer in answers])
        codes = np.where(table.any(axis=1), 0, -1)
        return Ballots(codes[None], table.shape[1], probabilities=table[None])
    codes = _codes(procedure, answers)
    return Ballots(codes[None], max(int(codes.max()) + 1, len(procedure.classes)))


def _as_given(procedure: Procedure, answers: Sequence[Any], codes: NDArray[Any], code: int) -> Any:
    """An answer as it was first given."""
    if procedure.rule.soft or code not in codes:
        return procedure.classes[code]
    first, matching = answers[int(np.argmax(codes == code))], procedure.matching
    return first if matching.extract is None else matching.final(spell(first))


def _codes(procedure: Procedure, answers: Sequence[Any]) -> NDArray[np.intp]:
    keys = procedure.matching.keys(None if _failed(answer) else answer for answer in answers)
    return np.array(procedure.code(keys), np.intp)


def _probabilities(procedure: Procedure, answer: Any) -> NDArray[np.float64]:
    """One member's, checked; all 0 if it failed."""
    from bayes_pe.answers.probabilities import normalised

    classes = procedure.classes
    try:
        values = np.array(np.nan if _failed(answer) else answer, float).ravel()
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.size == 1 and (len(classes) == 2 or np.isnan(values[0])):
        values = np.resize([1 - values[0], values[0]], len(classes))
    if values.size != len(classes):
        raise InputError(
            f"In a soft vote, an answer is the probabilities of {quoted(classes)}, in that order; "
            f"got {quoted([answer])}."
        )
    return np.asarray(normalised(values[None, None])[0, 0])


def _failed(answer: Any) -> bool:
    return answer is None or isinstance(answer, BaseException)
