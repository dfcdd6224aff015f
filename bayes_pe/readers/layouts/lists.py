"""A row for each example, with its votes in one cell or counted by answer."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_MEMBERS
from bayes_pe.readers.columns.cells import (
    check_whole_numbers,
    code_column,
    parse_numbers,
    whole_numbers,
)
from bayes_pe.readers.columns.entries import Entries, holds_lists, unpack_cells
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.lists import answers_in
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.layouts.assembly import amounts, assemble
from bayes_pe.votes.codes import ABSENT
from bayes_pe.votes.coding import Coded, check_shape, objects
from bayes_pe.votes.draft import Draft


def draft_lists(plan: Plan, batch: Batch) -> Draft:
    entries = _counted(plan, batch) if plan.answer is None else unpack_cells(batch, plan.answer)
    name, row = plan.answer or "", entries.row
    answers, marks, costs = answers_in(plan, entries), None, None
    if plan.marked:
        own = entries.marks if entries.marks is not None else objects([None] * len(row))
        marks = code_column(_beside(batch, plan.mark, entries) if plan.mark else own)
    if plan.graded and marks is not None:
        answers, marks = marks, None
    if plan.costs and not holds_lists(batch, plan.costs[0]):
        costs = amounts(batch, plan.costs[0])[row]
    elif plan.costs or (entries.second is not None and entries.form != "mapping"):
        tokens = _beside(batch, plan.costs[0], entries) if plan.costs else entries.second
        if plan.costs or not plan.tallied:
            costs = parse_numbers(tokens, batch.rows[row], (*plan.costs, name)[0], batch.decimal)
    kept = _expand(batch, entries, name) if plan.tallied else np.arange(len(row))
    members, column = _places(plan, batch, entries, row[kept])
    shape = len(batch), len(members or ()) or int(column.max(initial=0)) + 1
    check_shape(*shape)

    def spread(values: NDArray[Any], fill: Any) -> NDArray[Any]:
        table = np.full(shape, fill, values.dtype)
        table[row[kept], column] = values[kept]
        return table

    def spread_coded(coded: Coded) -> Coded:
        return Coded(spread(coded.codes, ABSENT), coded.texts, gaps=True).compact()

    return assemble(
        plan,
        batch,
        spread_coded(answers),
        members=members,
        marks=marks and spread_coded(marks),
        costs=None if costs is None else spread(costs, np.nan),
    )


def _counted(plan: Plan, batch: Batch) -> Entries:
    """Columns of counts as the entries of a mapping."""
    counts = np.column_stack([whole_numbers(batch, name, MAX_MEMBERS) for name in plan.members])
    lengths = np.full(len(batch), len(plan.members))
    answers = np.tile(objects(plan.members), len(batch))
    return Entries(lengths, "mapping", answers, counts.ravel())


def _expand(batch: Batch, entries: Entries, name: str) -> NDArray[np.intp]:
    """The position of each entry, once for every vote that it counts."""
    row = entries.row
    if entries.second is None:
        return np.arange(len(row))
    times = np.nan_to_num(parse_numbers(entries.second, batch.rows[row], name, batch.decimal))
    check_whole_numbers(times, batch.rows[row], name, MAX_MEMBERS)
    check_shape(len(batch), int(np.bincount(row, times).max(initial=0)))
    return np.repeat(np.arange(len(row)), times.astype(np.intp))


def _places(
    plan: Plan, batch: Batch, entries: Entries, row: NDArray[Any]
) -> tuple[tuple[str, ...] | None, NDArray[Any]]:
    """The members' names, and the column of each vote."""
    order = np.arange(len(row)) - np.searchsorted(row, row)
    who = entries.first if entries.form == "mapping" else entries.members
    if plan.tallied or plan.options.anonymous:
        return None, order
    if who is None or not len(row):
        numbered = tuple(map(str, range(order.max(initial=0) + 1)))
        return (numbered if plan.options.anonymous is False else None), order
    column, members = pd.factorize(code_column(who).values())
    if (again := pd.Series(row * len(members) + column).duplicated()).any():
        if len(members) == 1:
            return None, order
        at = int(np.argmax(again))
        raise InputError(
            f"Row {batch.rows[row[at]]} has more than one vote of {members[column[at]]!r}. To "
            "count them all, give --anonymous (anonymous=True)."
        )
    return tuple(members), column


def _beside(batch: Batch, name: str, entries: Entries) -> Any:
    """The entries of a column that has one for each answer."""
    other = unpack_cells(batch, name)
    if (differs := np.flatnonzero(other.lengths != entries.lengths)).size:
        at = differs[0]
        raise InputError(
            f"Row {batch.rows[at]} has {entries.lengths[at]} answers, but {other.lengths[at]} "
            f"values in {name!r}. Correct it, or leave that column out with --ignore (ignore=)."
        )
    return other.second if other.form == "mapping" else other.first
