"""A file for each member, joined into one table."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from bayes_pe.errors import InputError
from bayes_pe.readers.columns.cells import as_text, distinct
from bayes_pe.readers.columns.table import Batch, Table, concat, constant
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.votes.labels import normalise


def is_one_member(plan: Plan, sample: Batch) -> bool:
    """Whether a table holds one vote on each example, all by one member."""
    if plan.layout == "long":
        alone = not plan.member or distinct(sample, plan.member) == 1
        return alone and distinct(sample, plan.ids) == len(sample)
    return plan.layout == "wide" and len(plan.members) == 1


def members_table(
    tables: Sequence[Table], plans: Sequence[Plan], members: Sequence[str], name: str
) -> tuple[Table, dict[str, Any]]:
    """One table from a file for each member, and the options that read it."""
    for table, plan in zip(tables, plans, strict=True):
        if (plan.graded, bool(plan.ids)) != (plans[0].graded, bool(plans[0].ids)):
            raise InputError(
                f"{table.name} and {tables[0].name} differ in whether they have ids, or in whether "
                "they hold answers or marks. Write every member's file the same way."
            )
    roles = [_roles(plan) for plan in plans]
    used = dict.fromkeys(role for own in roles for role in own)
    chosen: dict[str, Any] = {
        r: r if r in used else None for r in ("groups", "weights", "clusters")
    }
    chosen.update(cells="marks" if plans[0].graded else None, ignore=(), columns=(), member=())
    chosen.update(answer=None, mark=None, costs=None, ids=())
    chosen.update({"truth": "truth"} if "truth" in used else {})

    def renamed(at: int) -> Iterator[Batch]:
        for batch in tables[at].batches(plans[at].columns):
            columns = {role: batch[column] for role, column in roles[at].items()}
            yield replace(batch, columns=columns)
        whole.notes.update(tables[at].notes)

    def read_long(wanted: Collection[str] | None) -> Iterator[Batch]:
        for at, member in enumerate(members):
            for batch in renamed(at):
                yield batch.only(used).adding({"member": constant(member, len(batch))})

    def read_wide(wanted: Collection[str] | None) -> Iterator[Batch]:
        yield _side_by_side([concat(list(renamed(at))) for at in range(len(tables))], members)

    whole = Table(name, read_long if plans[0].ids else read_wide)
    if not plans[0].ids:
        whole.remarks.append("files paired by position")
        cells = chosen["cells"] or "answers"
        return whole, {**chosen, "layout": "wide", "columns": tuple(members), "cells": cells}
    chosen.update({role: role for role in ("answer", "mark", "costs") if role in used})
    ids = tuple(role for role in used if role.startswith("id"))
    return whole, {**chosen, "layout": "long", "ids": ids, "member": ("member",)}


def _roles(plan: Plan) -> dict[str, str]:
    """The column for each role in one member's file."""
    roles = {f"id{at or ''}": name for at, name in enumerate(plan.ids)}
    for role in ("answer", "mark", "truth", "groups", "weights", "clusters"):
        if (name := getattr(plan, role)) is not None:
            roles[role] = name
    roles.update({"answer": plan.members[0]} if plan.layout == "wide" else {})
    return roles | ({"costs": plan.costs[0]} if plan.costs else {})


def _side_by_side(batches: list[Batch], members: Sequence[str]) -> Batch:
    first = batches[0]
    truths = [(b.origin, _keys(b["truth"])) for b in batches if "truth" in b.columns]
    for batch in batches:
        if len(batch) != len(first):
            raise InputError(
                f"{batch.origin} has {len(batch):,} rows and {first.origin} {len(first):,}, and "
                "there are no ids to join them on. Add a column of ids, and name it in --id (ids=)."
            )
    for origin, truth in truths:
        if truth != truths[0][1]:
            raise InputError(
                f"The truth in {origin} differs from that in {truths[0][0]}, and there are no ids "
                "to join them on. Add a column of ids, and name it in --id (ids=)."
            )
    shared = {role: column for batch in batches for role, column in batch.columns.items()}
    shared = {role: column for role, column in shared.items() if role not in ("answer", "costs")}
    own = {member: batch["answer"] for member, batch in zip(members, batches, strict=True)}
    return replace(first, columns={**shared, **own}, origin="")


def _keys(column: Any) -> Any:
    encoded = as_text(column).dictionary_encode()
    keys = pa.array([normalise(text) for text in encoded.dictionary.to_pylist()])
    return keys.take(encoded.indices)
