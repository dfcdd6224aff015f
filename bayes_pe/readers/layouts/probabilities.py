"""Cells that are probabilities: one column for each member, or one for each of its classes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.detect.plan import probability
from bayes_pe.votes.codes import ABSENT
from bayes_pe.votes.coding import Coded
from bayes_pe.votes.labels import normalise, quoted
from bayes_pe.votes.probabilities import Probabilities, sums_to_one

_JOINS = " _-./:=(["
#: What stands between a member's name and a class's, as in "forest_prob_1".
_FILLER = re.compile(rf"[{re.escape(_JOINS)}]+(p|probs?|proba|probability|class|pred)$", re.I)
#: Fewer rows than this can sum to 1 by chance.
_TELLING_ROWS = 20


@dataclass(frozen=True, eq=False)
class Columns:
    """Which of a table's columns are each member's: (member, class), or (member, 1)."""

    positions: NDArray[np.intp]
    members: tuple[str, ...] | None
    notes: tuple[Note, ...] = ()


def read_probabilities(
    cells: Coded, names: tuple[str, ...] | None, classes: Sequence[str], rows: NDArray[Any]
) -> tuple[Coded, Probabilities, Columns]:
    """The hard votes, and what lies behind them. An empty cell is a failed vote."""
    values = np.array([*map(probability, cells.texts), np.nan, np.nan])[cells.codes]
    if (bad := (values < 0) | (values > 1 + 1e-6)).any():
        at = np.unravel_index(bad.argmax(), bad.shape)
        raise InputError(
            f"In row {rows[at[0]]}, {quoted([cells.texts[cells.codes[at]]])} is not a probability. "
            "Give numbers from 0 to 1; for logits, use Votes.from_probabilities with logits=True."
        )
    columns = _by_class(values, names, classes, rows) or _one_each(values, names, classes)
    scores, absent = values[:, columns.positions], cells.codes[:, columns.positions] == ABSENT
    if scores.shape[2] == 1:
        scores = np.concatenate([1 - scores, scores], axis=2)
    codes = np.where(np.isnan(scores).any(axis=2), len(classes), scores.argmax(axis=2))
    votes = Coded(codes, [*classes, ""]).compact().without(absent.all(axis=2))
    return votes, Probabilities(scores, classes), columns


def _by_class(
    values: NDArray[Any], names: tuple[str, ...] | None, classes: Sequence[str], rows: NDArray[Any]
) -> Columns | None:
    """A column for each class, if they sum to 1."""
    width, size = values.shape[1], len(classes)
    if width % size:
        return None
    # predict_proba numbers its columns by the classes' order.
    named = _named(names or (), classes) or _named(names or (), list(map(str, range(size))))
    positions = np.array(list(named.values())) if named else np.arange(width).reshape(-1, size)
    members, sums = tuple(named) or (names and names[::size]), values[:, positions].sum(axis=2)
    wrong = ~sums_to_one(sums, size) & ~np.isnan(sums)
    if not wrong.any():
        if not named:
            _refuse_other_order(names or (), classes)
        message = (
            "The columns' names do not say their classes, so each member's are read as "
            f"{quoted(classes)}, in that order. If theirs differs, give it in --classes (classes=)."
        )
        return Columns(positions, members, () if named else (Note("class_order", message),))
    # Two members' own columns seldom sum to 1; two classes' that mostly do have a mistake.
    if size == 2 and (len(values) < _TELLING_ROWS or wrong.mean() >= 0.1):
        return None
    row, member = np.unravel_index(wrong.argmax(), wrong.shape)
    raise InputError(
        f"In row {rows[row]}, the probabilities of member "
        f"{quoted([members[member] if members else member])} sum to {sums[row, member]:.4g}, not 1."
        " Correct them, or if the truth lacks a class, name them all in --classes (classes=)."
    )


def _refuse_other_order(names: Sequence[str], classes: Sequence[str]) -> None:
    """Columns are not taken in order when one of them names the class of another place."""
    for column, name in enumerate(names):
        last = normalise(re.split(f"[{re.escape(_JOINS)}]", name)[-1])
        if last in map(normalise, classes) and last != normalise(classes[column % len(classes)]):
            raise InputError(
                f"Column {name!r} names a class, but not every column names one of "
                f"{quoted(classes)}. Spell them as the truth does, or give the columns' order in "
                "--classes (classes=)."
            )


def _one_each(
    values: NDArray[Any], names: tuple[str, ...] | None, classes: Sequence[str]
) -> Columns:
    """A column for each member, which two classes allow."""
    width, size = values.shape[1], len(classes)
    if size > 2:
        raise InputError(
            f"With {size} classes each member needs {size} columns of probabilities, named as in "
            f"'model_{classes[0]}', and there are {width} in all. Choose them with --columns "
            "(columns=), or name every class in --classes (classes=)."
        )
    whole = sums_to_one(values.cumsum(axis=1), 3).mean(axis=0) > 0.9
    if len(values) >= _TELLING_ROWS and (count := int(whole.argmax()) + 1) > 2:
        raise InputError(
            f"The first {count} columns of probabilities sum to 1, as that many classes do, but "
            f"the truth has only {quoted(classes)}. Name them all in --classes (classes=)."
        )
    return Columns(np.arange(width)[:, None], names)


def _named(names: Sequence[str], classes: Sequence[str]) -> dict[str, list[int]]:
    """Each member's columns, if every name is a member's followed by a class's, with none left."""
    found: dict[str, dict[int, int]] = {}
    longest_first = sorted(enumerate(classes), key=lambda pair: -len(pair[1]))
    for column, name in enumerate(names):
        for at, label in longest_first:
            ending = rf"(.*?)[{re.escape(_JOINS)}]*{re.escape(normalise(label))}[)\]]?"
            if match := re.fullmatch(ending, name.strip(), re.I):
                found.setdefault(_FILLER.sub("", match[1]) or match[1] or "member", {})[at] = column
                break
    if len(found) * len(classes) != len(names) or any(
        len(v) < len(classes) for v in found.values()
    ):
        return {}
    return {stem: [own[at] for at in range(len(classes))] for stem, own in found.items()}
