"""The parts of a draft that every layout shares."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.columns.cells import id_texts, id_values, numbers, with_points
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.layouts.marks import apply_marks, example_names
from bayes_pe.votes.coding import Coded
from bayes_pe.votes.draft import Draft, mark_code
from bayes_pe.votes.extras import check_extras
from bayes_pe.votes.scheme import Reading


def assemble(
    plan: Plan,
    batch: Batch,
    answers: Coded | None = None,
    *,
    counts: NDArray[Any] | None = None,
    members: tuple[str, ...] | None = None,
    marks: Coded | None = None,
    costs: NDArray[Any] | None = None,
    truth: Coded | None = None,
    notes: Iterable[Note] = (),
) -> Draft:
    """A draft from its votes, and a batch with one row for each example."""
    ids = id_texts(batch, plan.ids) if plan.ids else None
    truth = truth or plan.truths(batch, ids)
    given: dict[str, Any] = {"costs": costs}
    for name, column in (("groups", plan.groups), ("clusters", plan.clusters)):
        given[name] = None if column is None else id_values(id_texts(batch, [column]))
    if plan.weights is not None:
        given["weights"] = amounts(batch, plan.weights, required=True)
    width = None if answers is None else answers.codes.shape[1]
    extras = check_extras(len(batch), width, members, given)
    if ids is not None:
        extras["ids"] = id_values(ids)
    if answers is not None:
        answers = plan.answers(answers, batch)
    if answers is not None and plan.graded:
        _check_marks(answers, batch, plan.reading)
    if answers is not None and marks is not None:
        if callable(plan.options.reading.normalise):
            answers = _keyed(answers, plan.options.reading)
            truth = truth and _keyed(truth, plan.options.reading)
        name_of = example_names(extras.get("ids"), batch.rows)
        marks = with_points(marks, batch.decimal)
        _check_marks(marks, batch, Reading())
        answers, truth, clashes = apply_marks(answers, marks, truth, plan.reading, name_of)
        notes = [*notes, *clashes]
    members = None if plan.options.anonymous else members
    listed = plan.layout == "lists"
    return Draft(answers, counts, truth, members, plan.graded, listed, extras, tuple(notes))


def amounts(batch: Batch, name: str, required: bool = False) -> NDArray[np.float64]:
    """A column of weights or costs."""
    values = numbers(batch, name)
    bad = (values < 0) | (values >= 1e100) | (np.isnan(values) & required)
    if bad.any():
        row = np.argmax(bad)
        found = "nothing" if np.isnan(values[row]) else f"{values[row]:g}"
        raise InputError(
            f"Row {batch.rows[row]} has {found} in column {name!r}, which must hold finite numbers "
            "from 0 up. Correct it, or leave the column out with --ignore (ignore=)."
        )
    return values


def _check_marks(marks: Coded, batch: Batch, reading: Reading) -> None:
    """Refuse a cell that is not a mark while its row is still known."""
    for code, text in enumerate(marks.texts):
        try:
            mark_code(text, reading)
        except InputError as error:
            row = batch.rows[np.argmax((marks.codes == code).any(axis=1))]
            raise InputError(f"The example in row {row} cannot be read. {error}") from None


def _keyed(coded: Coded, reading: Reading) -> Coded:
    return replace(coded, texts=[reading.key(text) for text in coded.texts])
