"""Columns that may say which votes failed."""

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.labels import normalise
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import code_named, failed_cells, is_nested
from bayes_pe.readers.columns.entries import unpack_cells
from bayes_pe.readers.columns.paths import as_objects
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.doubt import Doubt, Way
from bayes_pe.readers.detect.evidence import Evidence
from bayes_pe.readers.detect.marks import are_marks
from bayes_pe.readers.detect.plan import Plan

_FAILED = {"error", "errored", "failed", "timeout", "invalid", "rejected", "cancelled", "skipped"}


def as_failure(plan: Plan, sample: Batch, votes: Evidence, name: str) -> list[Way]:
    """A column named like a flag of failure, or one that singles out votes which look failed."""
    if plan.graded or plan.options.failed_if:
        return []
    coded = code_named(sample, name)
    keys = sorted(set(map(normalise, coded.texts)))
    conditions = [f"{name}={key}" for key in keys if len(keys) <= 5 and key in _FAILED]
    named = names.hints(name, "failure") or names.hints(name, "valid")
    if names.hints(name, "failure"):
        conditions = [name]
    elif named and "0" in keys:
        conditions = [f"{name}=false"]
    elif len(keys) == 2 and len(votes.columns) == 1 and plan.scored and not conditions:
        conditions = [f"{name}={key}" for key in keys]
        conditions = [c for c in conditions if _look_failed(votes, failed_cells(sample[name], c))]
    owner = names.owner(name, plan.members)
    cells = votes.cells[:, [votes.columns.index(owner)]] if owner in votes.columns else votes.cells
    cast = (cells >= 0).any(axis=1) if votes.columns else True
    conditions = [c for c in conditions if (failed_cells(sample[name], c) & cast).any()]
    conditions = [names.for_each(c, owner) if owner else c for c in conditions]
    ways: list[Way] = [{"failed_if": condition} for condition in conditions]
    graders = ways and len(votes.columns) == 1 and are_marks(coded) and not named
    return [*ways, {"mark": name, "answer": votes.columns[0]}] if graders else ways


def check_listed_failures(plan: Plan, sample: Batch) -> None:
    """Flags for the votes of a list are in a list beside it, or in each vote's own object."""
    root = str(plan.answer).partition(".*")[0]
    firsts = [cell[0] for cell in as_objects(sample[root]) if isinstance(cell, list) and cell]
    fields = {field for entry in firsts if isinstance(entry, dict) for field in entry}
    paths = [f"{root}.*.{field}" for field in fields]
    for name in sorted([*plan.ignored, *paths]):
        if names.hints(name.rpartition(".")[2], "failure") and is_nested(sample[name]):
            entries = unpack_cells(sample, name)
            flags = entries.second if entries.form == "mapping" else entries.first
            if not is_nested(flags) and failed_cells(flags, name).any():
                reason = f"{name!r} is not read, but could say which votes failed."
                raise Doubt(reason, {"failed_if": name}, plan.spelled_out)


def _look_failed(votes: Evidence, rows: NDArray[np.bool_]) -> bool:
    """Whether these votes are all wrong or all one answer, with a chance under 1 in 1,000."""
    cast = (votes.cells[:, 0] >= 0) & (votes.truth >= 0)
    answers, truth, rows = votes.cells[cast, 0], votes.truth[cast], rows[cast]
    if not rows.any():
        return False
    right, same = answers == truth, answers == answers[rows][0]
    # A column that only repeats which votes are wrong changes nothing.
    wrong = not right[rows].any() and not right[~rows].all()
    stuck = same[rows].all() and not right[rows].all() and len(set(truth[rows])) > 1
    return bool(min(1 - wrong * right.mean(), same.mean() if stuck else 1) ** rows.sum() < 0.001)
