"""The votes in a batch, whatever its layout. Wide tables and counts need no rearranging."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_pe.answers.labels import quoted
from bayes_pe.build.raw_votes import RawVotes
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_HISTOGRAM, MAX_SIZE
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import code_table, failed_cells, numbers, whole_numbers
from bayes_pe.readers.columns.options import flag
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.errors import naming
from bayes_pe.readers.layouts.assemble import FlatVotes, amounts, assemble, spread
from bayes_pe.readers.layouts.lists import listed_votes
from bayes_pe.readers.layouts.long import long_votes, read_long


def read_batch(plan: Plan, batch: Batch) -> RawVotes:
    """The votes in a batch, as a table of examples."""
    with naming(batch.origin):
        if plan.layout == "wide":
            answers, marks, costs = _wide_tables(plan, batch)
            beside: Any = {"marks": marks, "costs": costs, "scores": _wide_scores(plan, batch)}
            return assemble(plan, batch, answers, members=_members(plan), **beside)
        if plan.layout == "lists":
            flat = listed_votes(plan, batch)
            return spread(plan, flat, flat.row, batch)
        return read_long(plan, batch) if plan.layout == "long" else _read_counts(plan, batch)


def flat_votes(plan: Plan, batch: Batch) -> FlatVotes:
    """The votes in a batch, end to end."""
    if plan.layout == "long":
        return long_votes(plan, batch)
    if plan.layout == "lists":
        return listed_votes(plan, batch)
    if plan.layout != "wide":
        raise InputError("Counts of right votes cannot be joined. Give each member's votes.")
    *tables, costs = _wide_tables(plan, batch)
    answers, marks = (table and replace(table, codes=table.codes.ravel()) for table in tables)
    row, member = np.divmod(np.arange(answers.codes.size), len(plan.members))
    costs = None if costs is None else costs.ravel()
    scores = _wide_scores(plan, batch)
    scores = None if scores is None else scores.ravel()
    return FlatVotes(row, answers, marks, costs, _members(plan), member, scores)


def _wide_scores(plan: Plan, batch: Batch) -> Any:
    """A column belongs to the member whose name it has, or else whose number."""
    if not plan.scores:
        return None
    members, columns = _members(plan), []
    for name in plan.scores:
        number = re.findall(r"\d+", name)
        same = [member for member in members if re.findall(r"\d+", member) == number]
        owner = names.owner(name, members) or (same[0] if number and len(same) == 1 else None)
        columns.append(members[0] if len(members) == 1 else owner)
    if None in columns or len(set(columns)) < len(columns):
        raise InputError(
            f"{flag('scores')} finds {quoted(plan.scores)}, and the members are {quoted(members)}. "
            "Give a pattern with a column for each, such as '*_logprob'."
        )
    scores = np.full((len(batch), len(members)), np.nan)
    for name, member in zip(plan.scores, columns, strict=True):
        scores[:, members.index(str(member))] = numbers(batch, name)
    return scores


def _wide_tables(plan: Plan, batch: Batch) -> tuple[Any, Any, Any]:
    costs = None
    if plan.costs:
        costs = np.column_stack([amounts(batch, name) for name in plan.costs])
        costs = np.broadcast_to(costs, (len(batch), len(plan.members)))
    marks = code_table(batch, plan.marks) if plan.marks else None
    votes = code_table(batch, plan.members)
    for name in plan.failed:
        # A flag that starts with a member's name is that member's alone.
        owner = names.owner(name, plan.members)
        flagged = np.array([owner in (member, None) for member in plan.members])
        failed = failed_cells(batch[name], str(plan.options.failed_if))
        votes = votes.emptied(failed[:, None] & flagged)
    return votes, marks, costs


def _members(plan: Plan) -> tuple[str, ...]:
    """The columns' names, less a field that they all end in."""
    stems, _, fields = zip(*(name.rpartition(".") for name in plan.members), strict=True)
    shared = len(stems) > 1 and all(stems) and len(set(fields)) == 1 and names.has_role(fields[0])
    return stems if shared else plan.members


def _read_counts(plan: Plan, batch: Batch) -> RawVotes:
    assert plan.count is not None
    right = whole_numbers(batch, plan.count, MAX_SIZE)
    if isinstance(plan.out_of, str):
        total = whole_numbers(batch, plan.out_of, MAX_SIZE)
    else:
        total = np.full(len(batch), plan.out_of, float)
    if (over := np.flatnonzero(right > total)).size:
        raise InputError(
            f"Row {batch.rows[over[0]]} has {right[over[0]]:.0f} right out of "
            f"{total[over[0]]:.0f}. Correct it, or give the number of votes on an example in "
            "--out-of (out_of=)."
        )
    # An example with no count has no votes, and is then left out with a note.
    counts = np.column_stack([right, total])
    counts = np.where(np.isnan(counts).any(axis=1, keepdims=True), 0, counts).astype(np.int32)
    if plan.frequency is None:
        return assemble(plan, batch, counts=counts)
    times = np.nan_to_num(whole_numbers(batch, plan.frequency, MAX_HISTOGRAM)).astype(np.int64)
    if times.sum() > MAX_HISTOGRAM:
        raise InputError(
            f"The histogram stands for {times.sum():,} examples; the limit is "
            f"{MAX_HISTOGRAM:,}. Divide its frequencies by a common factor."
        )
    if not (rows := np.flatnonzero(times)).size:
        raise InputError(f"There are no examples: {plan.frequency!r} is zero on every row.")
    raw = assemble(plan, batch.take(rows), counts=counts[rows])
    return replace(raw, extras={**raw.extras, "times": times[rows]})
