"""Tables with a row for each example, and all its votes in one cell or counted by answer."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT
from bayes_pe.answers.coding import Coded
from bayes_pe.answers.labels import is_number, normalise, quoted
from bayes_pe.build.golds import has_golds
from bayes_pe.errors import InputError
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import code_column, is_nested, parse_numbers
from bayes_pe.readers.columns.entries import Entries, beside, holds_lists, unpack_cells
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.evidence import (
    are_marks,
    are_responses,
    check_not_marks,
    responses_note,
)
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.errors import Doubt, NoTruthError

#: Objects whose fields describe the example.
DETAILS = ("doc", "metadata", "meta", "info")


def list_column(plan: Plan, sample: Batch) -> str | None:
    """The column whose cells hold the votes, if there is one."""
    if plan.answer is not None:
        return plan.answer if holds_lists(sample, plan.answer) else None
    free = [c for c in plan.free(sample.columns) if not str(plan.truth).startswith(f"{c}.")]
    by_name = [name for name in names.named(free, "answer") if holds_lists(sample, name)]
    by_name = [c for c in by_name if (e := _tried(sample, c)) is None or e.lengths.any()] or by_name
    others = [c for c in free if is_nested(sample[c]) and not names.is_metadata(c)]
    others = [name for name in others if not names.has_role(name) and not names.says_mark(name)]
    others = [name for name in others if name not in DETAILS and "." not in name]
    hits = {name: _share_right(plan, sample, name) for name in by_name + others}
    if not (right := [name for name in hits if hits[name] > max(hits.values()) / 2]):
        marks = [plan.mark] if plan.mark else _mark_names(free) + others * (not plan.has_truth)
        marks = [name for name in marks if _holds_marks(sample, name)]
        unjudged = [] if plan.scored else [name for name in others if _tried(sample, name)]
        if not by_name and len(unjudged) > 1:
            raise _several(unjudged)
        return next(iter(by_name + unjudged + marks), None)
    right = [name for name in right if name in by_name] or right
    # A list in the order of voting says more than counts of the same answers.
    right = [name for name in right if unpack_cells(sample, name).form != "mapping"] or right
    best = [name for name in right if names.rank(name, "answer") == names.rank(right[0], "answer")]
    if len(best) > 1:
        raise _several(best)
    return best[0]


def _several(columns: list[str]) -> Doubt:
    fixes = ({"answer": name} for name in columns)
    return Doubt(f"{quoted(columns)} may each hold the votes.", *fixes, {"cells": "sets"})


def answer_columns(plan: Plan, sample: Batch) -> tuple[str, ...]:
    """Columns that are named after the true classes, and count the votes for each."""
    free = plan.free(sample.columns)
    if plan.options.cells == "counts" and plan.options.columns:
        return tuple(names.find_all(free, plan.options.columns, "--columns (columns=)"))
    classes = plan.true_keys(sample)
    asked = plan.options.cells == "counts"
    if len(classes) < 2 - asked or not classes <= set(map(normalise, free)):
        return ()
    if not asked and (plan.options.cells or any(map(is_number, classes))):
        return ()
    free = [c for c in free if normalise(c) in classes or not (_is_described(c) or c == "column1")]
    keys = {c: code_column(sample[c]).texts for c in free if not is_nested(sample[c])}
    found = [c for c in keys if all(normalise(text or "0").isdecimal() for text in keys[c])]
    found = [c for c in found if any(keys[c]) or normalise(c) in classes]
    # Said to be counts, a class's column is one whatever its cells, and reading names any bad one.
    found = [c for c in keys if c in found or (asked and normalise(c) in classes)]
    return tuple(found) if classes <= set(map(normalise, found)) else ()


def plan_lists(plan: Plan, sample: Batch, column: str | None) -> Plan:
    """Settle what the cells of `column` hold, and which columns go with it."""
    plan = replace(plan, layout="lists")
    if column is None:
        if not (counted := answer_columns(plan, sample)):
            held = "lists of answers"
            held += ", nor has each truth a column" * (plan.options.cells == "counts")
            reason = f"None of the columns {quoted(sample.columns, 12)} holds {held}."
            raise Doubt(reason, about=["votes"])
        truths = plan.true_keys(sample)
        # A letter or a digit is a class, even if it is never the truth.
        plain = tuple(name for name in counted if normalise(name) in truths or len(name) <= 2)
        if not plan.options.columns and plain != counted:
            strays = quoted(name for name in counted if name not in plain)
            raise Doubt(
                f"{strays} is never the truth, but may count the votes for a class.",
                *({"cells": "counts", "columns": columns} for columns in (plain, counted)),
            )
        return replace(plan, members=counted, tallied=True)
    plan = replace(plan, answer=column, mark=None if plan.mark == column else plan.mark)
    try:
        entries, cells = unpack_cells(sample, column), plan.options.cells
    except InputError as error:
        raise Doubt(str(error), about=["votes", "truth"]) from None
    if not plan.named_votes and _tried(sample, column) is None:
        raise Doubt(f"It is not clear where in {column!r} the votes are.", about=["votes"])
    tallied = _is_tallied(plan, sample, entries)
    named = bool(plan.member) or entries.form == "mapping" or entries.members is not None
    plan = replace(
        plan, tallied=tallied, named=named and not tallied and not plan.options.anonymous
    )
    plan = replace(plan, priced=has_costs(plan, entries))
    free = plan.free(sample.columns)
    if not plan.tallied and entries.form != "mapping":
        near = [*_mark_names(free), *names.named(free, "cost")]
        near = [name for name in near if _is_parallel(sample, name, entries)]
        marks = [name for name in _mark_names(near) if _holds_marks(sample, name)]
        costs = plan.costs or tuple(names.named(near, "cost")[:1])
        plan = replace(plan, mark=plan.mark or next(iter(marks), None), costs=costs)
    answers = plan.answers(answers_in(plan, entries), sample)
    if (plan.mark or entries.marks is not None) and not plan.ignores_marks:
        given = code_column(beside(sample, plan.mark, entries) if plan.mark else entries.marks)
        whole = are_responses(plan, sample, answers, given)
        plan = replace(plan, marked=True, graded=whole or cells == "marks")
        return plan.noting(responses_note(column)) if whole and cells is None else plan
    says_mark = bool(_mark_names([column])) or plan.options.mark is not None
    if cells == "marks" or (
        not cells and are_marks(answers) and (says_mark or not plan.takes_answers)
    ):
        return replace(plan, graded=True, mark=None)
    if not plan.takes_answers:
        raise NoTruthError(f"There is no truth for the answers in {column!r}.", about=["truth"])
    if cells is None:
        check_not_marks(answers, plan.truths(sample), column)
        _check_not_sets(plan, sample, entries, answers)
    return replace(plan, mark=None)


def _check_not_sets(plan: Plan, sample: Batch, entries: Entries, answers: Coded) -> None:
    """Beside lists of truths, lists that never repeat an answer may each be one vote."""
    if (
        entries.form != "values"
        or len(sample) < 8
        or not has_golds(plan.truths(sample, every=True))
    ):
        return
    if not pd.DataFrame({"row": entries.row, "answer": answers.codes}).duplicated().any():
        reason = f"Each list in {plan.answer!r} may be one vote for a set of labels."
        raise Doubt(reason, {"cells": "sets"}, {"cells": "answers"})


def first_votes(plan: Plan, sample: Batch, most: int = 9) -> Coded:
    """The start of each list, as (row, vote)."""
    entries = unpack_cells(sample, str(plan.answer))
    answers, starts = answers_in(plan, entries), np.cumsum(entries.lengths) - entries.lengths
    places = np.arange(min(most, int(entries.lengths.max())))
    codes = answers.codes.take(starts[:, None] + places, mode="clip")
    return Coded(
        np.where(places < entries.lengths[:, None], codes, ABSENT), answers.texts, True
    ).compact()


def _mark_names(columns: list[str]) -> list[str]:
    return [name for name in columns if names.says_mark(name)] + names.named(columns, "mark")


def _is_described(name: str) -> bool:
    return names.is_metadata(name) or (len(name) > 1 and names.has_role(name))


def has_costs(plan: Plan, entries: Entries) -> bool:
    """Whether the entries carry their own costs."""
    return entries.second is not None and entries.form != "mapping" and not plan.tallied


def answers_in(plan: Plan, entries: Entries) -> Coded:
    try:
        return code_column(entries.first if plan.tallied else entries.values)
    except InputError as error:
        raise InputError(f"In column {plan.answer!r}: {error}") from None


def _tried(sample: Batch, name: str) -> Entries | None:
    """A column's entries, if it is one of lists of single values."""
    try:
        entries = unpack_cells(sample, name) if holds_lists(sample, name) else None
    except InputError:
        return None
    return None if entries is None or entries.nested else entries


def _is_parallel(sample: Batch, name: str, entries: Entries) -> bool:
    other = _tried(sample, name)
    return other is not None and bool(np.mean(other.lengths == entries.lengths) > 0.5)


def _holds_marks(sample: Batch, name: str) -> bool:
    entries = _tried(sample, name)
    return entries is not None and are_marks(code_column(entries.values))


def _matches(plan: Plan, sample: Batch, values: Any, row: NDArray[Any]) -> float:
    """The share of examples whose truth is among their values."""
    if (truth := plan.truths(sample)) is None or not len(row):
        return 0.0
    given, true = plan.answers(code_column(values), sample).keys(), truth.keys()
    return len(np.unique(row[(given == true[row]) & (given != "")])) / len(sample)


def _share_right(plan: Plan, sample: Batch, name: str) -> float:
    if (entries := _tried(sample, name)) is None:
        return 0.0
    sides = [entries.first, entries.second] if entries.form == "mapping" else [entries.first]
    return max(_matches(plan, sample, side, entries.row) for side in sides)


def _is_tallied(plan: Plan, sample: Batch, entries: Entries) -> bool:
    """Whether the number beside each answer counts its votes."""
    by_path = "*" in str(plan.answer)
    if entries.form not in ("mapping", "pairs") or plan.options.cells is not None or by_path:
        return plan.options.cells == "counts"
    if entries.nested:
        return False
    numbers = [text for text in code_column(entries.second).texts if text]
    whole = bool(numbers) and all(t.isdecimal() or normalise(t).isdecimal() for t in numbers)
    if numbers and {"count", "counts", "tally", "freq"} & set(
        names.key(str(plan.answer)).split("_")
    ):
        return True
    keys, row = code_column(entries.first), entries.row
    if entries.form == "pairs":
        repeats = pd.DataFrame({"row": row, "answer": keys.codes}).duplicated().any()
        if repeats or not whole or len(sample) < 5 or entries.lengths.max() < 2:
            return False
    else:
        by_key, by_value = (_matches(plan, sample, s, row) for s in (entries.first, entries.second))
        if not whole:
            return by_key > 0 and not by_value
        same_keys = len(set(keys.texts)) * len(sample) == len(row)
        totals = np.bincount(row, parse_numbers(entries.second, sample.rows[row], "", "."))
        # Members that are numbered like the classes fit both readings, but have no fixed total.
        if not (same_keys and by_key and by_value and len(set(totals)) > 1):
            if plan.has_truth or plan.scored:
                return by_key > 0 or (plan.has_truth and not by_value)
            # With no truth to go by, members are the same on every example and answers are not.
            if same_keys and len(set(totals)) > 1:
                return False
    reason = f"The numbers in {plan.answer!r} may count the votes for each answer."
    raise Doubt(reason, {"cells": "counts"}, {"cells": "answers"})
