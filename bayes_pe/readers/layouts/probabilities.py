"""Cells that are probabilities: one column for each member, or one for each of its classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT
from bayes_pe.answers.coding import Coded
from bayes_pe.answers.labels import quoted
from bayes_pe.answers.probabilities import Probabilities, hard_votes, sums_to_one
from bayes_pe.build.class_axis import ClassAxis, check_axis, in_order_of
from bayes_pe.build.class_columns import by_member, own_classes, refuse_other_order
from bayes_pe.build.from_probabilities import column_for_each_class, one_column_each
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.detect.plan import Plan, probability

#: Fewer rows than this can sum to 1 by chance.
_TELLING_ROWS = 20


@dataclass(frozen=True, eq=False)
class Columns:
    """Which of a table's columns are each member's: (member, class), or (member, 1)."""

    positions: NDArray[np.intp]
    members: tuple[str, ...] | None
    axis: ClassAxis
    notes: tuple[Note, ...] = ()


def read_probabilities(
    cells: Coded, names: tuple[str, ...] | None, plan: Plan, truth: Coded | None, rows: NDArray[Any]
) -> tuple[Coded, Probabilities, Columns]:
    """The hard votes, and what lies behind them. An empty cell is a failed vote."""
    values = np.array([*map(probability, cells.texts), np.nan, np.nan])[cells.codes]
    if (bad := (values < 0) | (values > 1 + 1e-6)).any():
        at = np.unravel_index(bad.argmax(), bad.shape)
        raise InputError(
            f"In row {rows[at[0]]}, {quoted([cells.texts[cells.codes[at]]])} is not a probability. "
            "Give numbers from 0 to 1; for logits, use Votes.from_probabilities with logits=True."
        )
    reading, truth = plan.options.reading, truth if plan.scored else None
    axis = (
        ClassAxis(plan.classes, "classes") if reading.classes else in_order_of(plan.classes, truth)
    )
    columns = _by_class(values, names, axis, rows) or _one_each(values, names, axis)
    scores, axis = values[:, columns.positions], columns.axis
    if scores.shape[2] == 1:
        scores = np.concatenate([1 - scores, scores], axis=2)
        # In a long table, the one column of all the members may name the class.
        shared = plan.answer is not None and own_classes([plan.answer], axis.labels)
        pilot = plan.options.policy.pilot if plan.options.policy else ()
        scores, axis = one_column_each(scores, list(shared or names or ()), axis, pilot)
    votes, means = hard_votes(scores, axis.labels)
    if truth is not None:
        check_axis(axis, means, truth, reading)
    absent = (cells.codes[:, columns.positions] == ABSENT).all(axis=2)
    return votes.without(absent), Probabilities(scores, axis.labels), columns


def _by_class(
    values: NDArray[Any], names: tuple[str, ...] | None, axis: ClassAxis, rows: NDArray[Any]
) -> Columns | None:
    """A column for each class, if they are named so or sum to 1."""
    width, size = values.shape[1], len(axis.labels)
    if width % size:
        return None
    named = column_for_each_class(values, names or (), axis.labels)
    # predict_proba numbers its columns by the classes' order.
    numbered = by_member(names or (), list(map(str, range(size))))
    found = named or (numbered if len(numbered) * size == width else {})
    positions = np.array(list(found.values())) if found else np.arange(width).reshape(-1, size)
    members = tuple(found) or (names and names[::size])
    sums = values[:, positions].sum(axis=2)
    wrong = ~sums_to_one(sums, size) & ~np.isnan(sums)
    if not wrong.any():
        if named:
            return Columns(positions, members, ClassAxis(axis.labels, "names"))
        if found:
            return Columns(positions, members, axis.settled())
        refuse_other_order(names or (), axis.labels)
        message = (
            "The columns' names do not say their classes, so each member's are read as "
            f"{quoted(axis.labels)}, in that order. If theirs differs, give it in --classes "
            "(classes=)."
        )
        return Columns(positions, members, axis.settled(), (Note("class_order", message),))
    # Two members' own columns seldom sum to 1; two classes' that mostly do have a mistake.
    if size == 2 and not named and (len(values) < _TELLING_ROWS or wrong.mean() >= 0.1):
        return None
    row, member = np.unravel_index(wrong.argmax(), wrong.shape)
    raise InputError(
        f"In row {rows[row]}, the probabilities of member "
        f"{quoted([members[member] if members else member])} sum to {sums[row, member]:.4g}, not 1."
        " Correct them, or if the truth lacks a class, name them all in --classes (classes=)."
    )


def _one_each(values: NDArray[Any], names: tuple[str, ...] | None, axis: ClassAxis) -> Columns:
    """A column for each member, which two classes allow."""
    classes = axis.labels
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
    return Columns(np.arange(width)[:, None], names, axis)
