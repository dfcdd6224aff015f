"""A procedure on a table of answers, on `Votes`, or on one of those for each family."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.codes import blocks
from bayes_pe.answers.labels import counted
from bayes_pe.notes import Note, warn
from bayes_pe.policy.counting import Ballots, count, in_order, stops
from bayes_pe.policy.given import Given, given_votes
from bayes_pe.policy.lots import Keys
from bayes_pe.policy.procedure import Procedure

_WHOLE, _DECIMAL = re.compile(r"0|-?[1-9]\d{0,17}"), re.compile(r"-?\d+\.\d+")
#: Votes that are counted at a time, so that they stay in the processor's cache.
_CACHED_CELLS = 1 << 18


def apply(procedure: Procedure, answers: Any) -> pd.DataFrame:
    """See `Policy.apply`."""
    given = given_votes(procedure, answers)
    leader, decided, cost = _vote(procedure, given)
    answer = _labels(given.texts, np.where(decided, leader, -1), given.numeric)
    # pandas would make text with gaps a column of its own kind, with NaN for None.
    column = pd.Series(answer, given.index, answer.dtype)
    return pd.DataFrame({"answer": column, "cost": cost})


def leaders(procedure: Procedure, answers: Any) -> NDArray[Any]:
    """Each example's leading answer, even where the rule gives none."""
    given = given_votes(procedure, answers)
    return _labels(given.texts, _vote(procedure, given)[0], numeric=None)


def in_blocks(procedure: Procedure, given: Given) -> Iterator[tuple[slice, Ballots]]:
    """Some rows at a time, with their votes in the order of asking, up to the most allowed."""
    examples, width = given.ballots.codes.shape
    for rows in blocks(examples, width, _CACHED_CELLS):
        ballots = given.ballots.take(rows)
        if procedure.max_size is not None:
            ballots = in_order(procedure, ballots, given.keys(rows), procedure.max_size)
        yield rows, ballots


def _vote(procedure: Procedure, given: Given) -> list[NDArray[Any]]:
    """By example: the leader as a position in the texts, whether it is decided, and the cost."""
    parts, short = [], 0
    for rows, ballots in in_blocks(procedure, given):
        if procedure.max_size is not None:
            used, ran_out = stops(procedure, ballots)
            ballots, short = ballots.first(used), short + int(ran_out.sum())

        def keys_at(some: NDArray[np.intp], start: int = rows.start) -> Keys:
            return given.keys(start + some)

        leader, decided = count(procedure, ballots).winners(keys_at, procedure.seed)
        if ballots.written is not None:
            voter = (ballots.codes == leader[:, None]).argmax(axis=1)
            spelt = ballots.written[np.arange(len(voter)), voter]
            leader = np.where(leader < len(procedure.classes), leader, spelt)
        parts.append((leader, decided, ballots.cost()))
    if short:
        message = (
            f"On {short:,} of {counted(len(given.index), 'example')} the votes ran out, so those "
            f"answers are not the vote that was forecast. Give up to {procedure.max_size:,} votes "
            "on each."
        )
        warn([Note("ran_out", message, "decision")])
    empty = np.zeros(0, np.intp), np.zeros(0, bool), np.zeros(0, np.intp)
    return [np.concatenate(part) for part in zip(empty, *parts, strict=True)]


def _labels(texts: Sequence[str], chosen: NDArray[np.intp], numeric: bool | None) -> NDArray[Any]:
    """The chosen texts, or None for −1.

    They are numbers or truth values if the cells were `numeric`. Where that is not known, they are
    if all of them are whole.
    """
    used = np.flatnonzero(np.bincount(chosen + 1, minlength=len(texts) + 1)[1:])
    values: list[Any] = [texts[at] for at in used.tolist()]
    if numeric is not False:
        if set(values) <= {"True", "False"}:
            values = [text == "True" for text in values]
        elif all(map(_WHOLE.fullmatch, values)):
            values = list(map(int, values))
        elif numeric and all(_WHOLE.fullmatch(t) or _DECIMAL.fullmatch(t) for t in values):
            values = list(map(float, values))
    plain = bool(values) and not isinstance(values[0], str) and chosen.min() >= 0
    lookup = np.zeros(len(texts) + 1, type(values[0])) if plain else np.full(len(texts) + 1, None)
    lookup[used] = values
    return np.asarray(lookup[chosen])
