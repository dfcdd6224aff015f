"""A row for each example, with its votes in one cell or counted by answer."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.coding import check_shape, objects
from bayes_pe.answers.labels import quoted
from bayes_pe.build.class_axis import find_axis, known_classes
from bayes_pe.build.class_columns import as_labels
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_MEMBERS
from bayes_pe.readers.columns.cells import (
    check_whole_numbers,
    code_column,
    failed_cells,
    parse_numbers,
    whole_numbers,
)
from bayes_pe.readers.columns.entries import Entries, beside, holds_lists, unpack_cells
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.lists import answers_in, has_costs
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.layouts.assemble import FlatVotes, amounts


def listed_votes(plan: Plan, batch: Batch) -> FlatVotes:
    name = plan.answer or ""
    entries = unpack_cells(batch, name) if name else _counted(plan, batch)
    row, answers, marks, costs = entries.row, answers_in(plan, entries), None, None
    if plan.marked:
        own = entries.marks if entries.marks is not None else objects([None] * len(row))
        marks = code_column(beside(batch, plan.mark, entries) if plan.mark else own)
    if plan.graded and marks is not None:
        answers, marks = marks, None
    for column in plan.failed:
        condition = str(plan.options.failed_if)
        each = holds_lists(batch, column)
        failed = failed_cells(beside(batch, column, entries) if each else batch[column], condition)
        answers = answers.emptied(failed if each else failed[row])
    if plan.costs and not holds_lists(batch, plan.costs[0]):
        costs = amounts(batch, plan.costs[0])[row]
    elif plan.costs or has_costs(plan, entries):
        tokens = beside(batch, plan.costs[0], entries) if plan.costs else entries.second
        costs = parse_numbers(tokens, batch.rows[row], (*plan.costs, name)[0], batch.decimal)
    kept = _expand(batch, entries, name) if plan.tallied else np.arange(len(row))
    return FlatVotes(
        row[kept],
        replace(answers, codes=answers.codes[kept]),
        marks and replace(marks, codes=marks.codes[kept]),
        None if costs is None else costs[kept],
        *_members(plan, batch, entries),
        scores=_scores(plan, batch, entries) if plan.scores else None,
    )


def _scores(plan: Plan, batch: Batch, entries: Entries) -> NDArray[np.float64]:
    cells = beside(batch, plan.score_column, entries)
    return parse_numbers(cells, batch.rows[entries.row], plan.score_column, batch.decimal)


def _counted(plan: Plan, batch: Batch) -> Entries:
    """Columns of counts as the entries of a mapping."""
    counts = np.column_stack([whole_numbers(batch, name, MAX_MEMBERS) for name in plan.members])
    lengths = np.full(len(batch), len(plan.members))
    answers = np.tile(objects(_counted_classes(plan, batch)), len(batch))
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


def _members(plan: Plan, batch: Batch, entries: Entries) -> tuple[Any, Any]:
    """The members' names, and each vote's position among them."""
    row, who = entries.row, entries.first if entries.form == "mapping" else entries.members
    who = beside(batch, plan.member[0], entries) if plan.member else who
    if plan.tallied or plan.options.anonymous or not len(row):
        return None, None
    if who is None:
        order = np.arange(len(row)) - np.searchsorted(row, row)
        numbered = tuple(map(str, range(order.max() + 1)))
        return (numbered, order) if plan.options.anonymous is False else (None, None)
    column, members = pd.factorize(code_column(who).values())
    if (again := pd.Series(row * len(members) + column).duplicated()).any():
        if len(members) == 1:
            return None, None
        at = int(np.argmax(again))
        raise InputError(
            f"Row {batch.rows[row[at]]} has more than one vote of {members[column[at]]!r}. To "
            "count them all, give --anonymous (anonymous=True)."
        )
    return tuple(members), column


def _counted_classes(plan: Plan, batch: Batch) -> list[str]:
    """The class of each column: the one that it names, or else the one at its place in classes=."""
    reading = plan.options.reading
    known = known_classes(plan.truths(batch), reading)
    labels = as_labels(plan.members, known)
    if reading.classes is not None and len(reading.classes) == len(labels):
        return list(find_axis(len(labels), None, reading, labels).labels)
    if known and set(map(reading.key, known)).isdisjoint(map(reading.key, labels)):
        raise InputError(
            f"The columns {quoted(plan.members)} count votes, but none is named after a class, "
            f"such as {known[0]!r}. Give the class of each, in order, in --classes (classes=)."
        )
    return labels
