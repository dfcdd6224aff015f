"""What every layout shares: its votes with their truth, marks and other columns."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT, RIGHT, WRONG
from bayes_pe.answers.coding import Coded, check_shape
from bayes_pe.answers.labels import quoted
from bayes_pe.answers.scheme import Reading
from bayes_pe.build.extras import check_extras
from bayes_pe.build.golds import matched, require_one_truth
from bayes_pe.build.raw_votes import RawVotes, mark_code, unsigned
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.columns.cells import id_texts, id_values, numbers, with_points
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.layouts.probabilities import read_probabilities

#: A larger table that is nearly all gaps keeps only the votes that were cast.
_DENSE_CELLS = 20_000_000
_UNKNOWN = "(no right answer was given)"


@dataclass(frozen=True, eq=False)
class FlatVotes:
    """The votes in a batch, end to end.

    Attributes
    ----------
    row : ndarray of int
        The row of the batch that each vote is in.
    members, member
        The members' names, and each vote's position among them; None for anonymous votes.
    """

    row: NDArray[Any]
    answers: Coded
    marks: Coded | None = None
    costs: NDArray[Any] | None = None
    members: tuple[str, ...] | None = None
    member: NDArray[Any] | None = None
    scores: NDArray[Any] | None = None


def spread(
    plan: Plan, flat: FlatVotes, example: NDArray[Any], batch: Batch, **more: Any
) -> RawVotes:
    """The table of votes, given each vote's `example` and a batch with a row for each of those."""
    members, column = flat.members, flat.member
    sparse = len(batch) * len(members or ()) > max(_DENSE_CELLS, 20 * len(example))
    sparse = sparse and not plan.classes
    if column is None or sparse:
        column = pd.Series(example).groupby(example).cumcount().to_numpy()
    width = len(members) if members and not sparse else int(column.max(initial=0)) + 1
    check_shape(len(batch), width)
    check_shape(0, len(members or ()))

    def table(values: Any, fill: Any) -> NDArray[Any]:
        result = np.full((len(batch), width), fill, values.dtype)
        result[example, column] = values
        return result

    answers, marks = (
        coded and Coded(table(coded.codes, ABSENT), coded.texts, gaps=True).compact()
        for coded in (flat.answers, flat.marks)
    )
    for name, values in (("costs", flat.costs), ("scores", flat.scores)):
        more[name] = None if values is None else table(values, np.nan)
    raw = assemble(plan, batch, answers, members=members, marks=marks, **more)
    voters = {"voters": table(flat.member, 0)} if sparse else {}
    return replace(raw, extras={**raw.extras, **voters})


def assemble(
    plan: Plan,
    batch: Batch,
    answers: Coded | None = None,
    *,
    counts: NDArray[Any] | None = None,
    members: tuple[str, ...] | None = None,
    marks: Coded | None = None,
    costs: NDArray[Any] | None = None,
    scores: NDArray[Any] | None = None,
    truth: Coded | None = None,
    notes: Iterable[Note] = (),
) -> RawVotes:
    """A table of votes with its other columns, from a batch with one row for each example."""
    reading = plan.options.reading
    ids = id_texts(batch, plan.ids) if plan.ids else None
    truth = truth or plan.truths(batch, ids, every=True)
    given: dict[str, Any] = {"costs": costs, "scores": scores}
    for name, column in (("groups", plan.groups), ("clusters", plan.clusters)):
        given[name] = None if column is None else id_values(id_texts(batch, [column]))
    if plan.weights is not None:
        given["weights"] = amounts(batch, plan.weights, required=True)
    width = None if answers is None else answers.codes.shape[1]
    extras: dict[str, Any] = check_extras(len(batch), width, members, given)
    if ids is not None:
        extras["ids"] = id_values(ids)
    if plan.key and plan.key.chances is not None and plan.scored:
        extras["chances"] = plan.key.chances[plan.key.rows_of(batch, ids)]
    also_right = None
    if plan.classes and plan.scored:
        require_one_truth(truth)
    if answers is not None and plan.graded:
        answers = _as_marks(answers, batch, plan.reading)
    elif answers is not None and plan.classes:
        cells = plan.final_cells(answers, batch)
        answers, extras["soft_votes"], own = read_probabilities(
            cells, members, plan, truth, batch.rows
        )
        members, notes = own.members, [*notes, *own.notes]
        extras |= {} if costs is None else {"costs": extras["costs"][:, own.positions[:, 0]]}
    elif answers is not None:
        answers = plan.answers(answers, batch)
        answers, true, also_right = matched(answers, truth if plan.scored else None, reading)
        truth = true or truth
    if answers is not None and marks is not None:
        if callable(reading.normalise):
            answers, truth = answers.map(reading.key), truth and truth.map(reading.key)
        marks = _as_marks(marks, batch, Reading())
        answers, truth, also_right, clashes = _apply_marks(
            answers, marks, truth, also_right, plan.reading
        )
        if clashes.size:
            notes = [*notes, _clash_note(clashes, extras.get("ids"), batch.rows)]
    extras |= {} if also_right is None else {"also_right": also_right}
    members = None if plan.options.anonymous else members
    extract = None if plan.graded or plan.classes else plan.options.extract
    listed, sets = plan.layout == "lists", plan.options.cells == "sets"
    return RawVotes(
        answers, counts, truth, members, plan.graded, listed, extras, tuple(notes), extract, sets
    )


def _as_marks(marks: Coded, batch: Batch, reading: Reading) -> Coded:
    """Refuse a cell that is not a mark while its row is still known."""
    marks = unsigned(with_points(marks, batch.decimal), reading)
    for code, text in enumerate(marks.texts):
        try:
            mark_code(text, reading)
        except InputError as error:
            row = batch.rows[np.argmax((marks.codes == code).any(axis=1))]
            raise InputError(f"The example in row {row} cannot be read. {error}") from None
    return marks


def amounts(batch: Batch, name: str, required: bool = False) -> NDArray[np.float64]:
    """A column of weights or costs."""
    values = numbers(batch, name)
    bad = (values < 0) | (values >= 1e100) | (np.isnan(values) & required)
    if bad.any():
        row = np.argmax(bad)
        found = "nothing" if np.isnan(values[row]) else f"{values[row]:,.15g}"
        raise InputError(
            f"Row {batch.rows[row]} has {found} in column {name!r}, which must hold finite numbers "
            "from 0 up. Correct it, or leave the column out with --ignore (ignore=)."
        )
    return values


def _apply_marks(
    answers: Coded,
    marks: Coded,
    truth: Coded | None,
    also_right: NDArray[np.bool_] | None,
    reading: Reading,
) -> tuple[Coded, Coded, NDArray[np.bool_] | None, NDArray[Any]]:
    """Answers that are right exactly where they are marked so, their truth and `also_right`.

    They all become the truth, bar the votes for its other listed answers. An example with no truth
    of its own takes the first answer that is marked right. Last come the examples on which one
    answer has both marks.
    """
    marked = marks.recode([mark_code(text, Reading()) for text in marks.texts], 2)
    texts = [*answers.texts, *(truth.texts if truth else ()), _UNKNOWN]
    position = {"": -1}
    keys = np.array([position.setdefault(reading.key(t), len(position)) for t in texts] + [-1, -1])
    codes, rows = answers.codes.astype(np.int64), np.arange(len(answers.codes))
    right, wrong = (marked == RIGHT) & (codes != ABSENT), (marked == WRONG) & (keys[codes] >= 0)

    stated = right & (keys[codes] >= 0)
    true = np.where(stated.any(axis=1), codes[rows, stated.argmax(axis=1)], len(texts) - 1)
    if truth is not None:
        given = truth.codes.astype(np.int64) + len(answers.texts)
        true = np.where(keys[given] >= 0, given, true)

    pairs = rows[:, None] * (len(position) + 1) + keys[codes]
    clashes = np.unique(np.intersect1d(pairs[stated], pairs[wrong]) // (len(position) + 1))
    overruled = wrong & (keys[codes] == keys[true][:, None])
    if also_right is not None:
        overruled |= wrong & also_right
        right, also_right = right & ~also_right, also_right & ~wrong
    codes = np.where(right, true[:, None], np.where(overruled, codes + len(texts), codes))
    texts += [f"{text} (marked wrong)" for text in answers.texts]
    marked_answers = Coded(codes, texts, answers.gaps).compact()
    return marked_answers, Coded(true, texts).compact(), also_right, clashes


def _clash_note(at: NDArray[Any], ids: NDArray[Any] | None, rows: NDArray[Any]) -> Note:
    where = (
        f"row {quoted(rows[at])}".replace("'", "") if ids is None else f"example {quoted(ids[at])}"
    )
    message = (
        f"On {where}, the same answer is marked both right and wrong. Each vote keeps its own "
        "mark, so they count as two answers. Check the grader."
    )
    return Note("conflicting_marks", message)
