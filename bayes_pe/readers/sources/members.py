"""A file or a row for each member, rewritten as one long table."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_pe.answers.labels import quoted
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_MEMBERS
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import as_text, code_column, distinct, id_texts
from bayes_pe.readers.columns.table import Batch, Table, concat, constant
from bayes_pe.readers.detect.evidence import TELLING
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.errors import Doubt, naming
from bayes_pe.readers.layouts.batch import flat_votes

#: The remark on files that have no ids, and are joined on the numbers of their rows.
BY_POSITION = "files paired by position"
_SHARED = ("truth", "groups", "weights", "clusters")


def is_one_member(plan: Plan, sample: Batch) -> bool:
    """Whether a table holds one vote on each example, all by one member."""
    if plan.layout == "long":
        alone = not plan.member or distinct(sample, plan.member) == 1
        return alone and distinct(sample, plan.ids) == len(sample)
    return plan.layout == "wide" and len(plan.members) == 1


def same_examples(plans: Sequence[Plan], samples: Sequence[Batch]) -> bool:
    """Whether two files of several votes each are models' samples on the same ids, not parts."""
    truths = []
    if all(plan.classes and not plan.ids for plan in plans):
        # Each model's probabilities of every class, for the same rows in the same order.
        own = [plan.truths(sample) for plan, sample in zip(plans, samples, strict=True)]
        return len({tuple(truth.values()) if truth else None for truth in own}) == 1
    for plan, sample in zip(plans, samples, strict=True):
        # Every part numbers its rows from the start, and a long table names its own members.
        numbered = any(names.rank(name, "id") == 3 or name == "column1" for name in plan.ids)
        if numbered or not plan.ids or (plan.member and plan.layout == "long"):
            return False
        ids, truth = id_texts(sample, plan.ids).to_pylist(), plan.truths(sample)
        truths.append(dict(zip(ids, truth.values(), strict=True)) if truth else dict.fromkeys(ids))
    first, second = truths
    shared, agreed = len(first.keys() & second.keys()), len(first.items() & second.items())
    return 2 * shared > min(len(first), len(second)) and agreed > 0.9 * shared


def check_not_shared(plans: Sequence[Plan], samples: Sequence[Batch]) -> None:
    """A guessed member's column that is the same in two files describes the examples."""
    first, second = samples
    if plans[0].guessed and len(first) >= TELLING:
        columns = plans[0].members
        same = tuple(c for c in columns if as_text(first[c]).equals(as_text(second[c])))
        same = tuple(c for c in same if distinct(first, [c]) > 1)
        if 0 < len(same) < len(columns):
            reason = f"{quoted(same)} is read as a vote, but is the same in different files."
            raise Doubt(reason, {"ignore": same}, plans[0].spelled_out)


def members_table(
    tables: Sequence[Table], plans: Sequence[Plan], members: Sequence[str], name: str, single: bool
) -> tuple[Table, dict[str, Any]]:
    """One long table from a file for each model, and the options that read it.

    Unless each file has a `single` vote on an example, members are named by model and sample.
    """
    for table, plan in zip(tables, plans, strict=True):
        if (plan.graded, bool(plan.ids)) != (plans[0].graded, bool(plans[0].ids)):
            raise InputError(
                f"{table.name} and {tables[0].name} differ in whether they have ids, or in whether "
                "they hold answers or marks. Write every member's file the same way."
            )
    used = {role for role in _SHARED if any(getattr(plan, role) for plan in plans)}
    used |= {"mark"} if any(plan.marked and not plan.graded for plan in plans) else set()
    used |= {"costs"} if any(plan.costs or plan.priced for plan in plans) else set()
    used |= {"scores"} if any(plan.scores for plan in plans) else set()
    ids = tuple(f"id{at or ''}" for at in range(len(plans[0].ids) or 1))

    def read(wanted: Collection[str] | None) -> Iterator[Batch]:
        for table, plan, member in zip(tables, plans, members, strict=True):
            batches = table.select(plan.columns)
            for batch in batches if single else [concat(list(batches))]:
                with naming(table.name):
                    votes = _as_votes(plan, batch, member, single, ids)
                yield votes.only([*ids, "member", "answer", *used])
            whole.notes.update(table.notes)

    whole = Table(name, read)
    if not plans[0].ids:
        whole.remarks.append(BY_POSITION)
        _check_lined_up(tables, plans)
    chosen: dict[str, Any] = dict.fromkeys(("groups", "weights", "clusters", "mark", "costs"))
    chosen |= {role: role for role in (*used, "answer")}
    cells = "marks" if plans[0].graded else "probabilities" if plans[0].classes else None
    chosen["cells"] = "sets" if plans[0].options.cells == "sets" else cells
    chosen.update(layout="long", ids=ids, member=("member",), ignore=(), columns=(), failed_if=None)
    return whole, chosen


def _as_votes(plan: Plan, batch: Batch, member: str, single: bool, ids: Sequence[str]) -> Batch:
    """A row for each vote, with each column named after its role."""
    flat = flat_votes(plan, batch)
    roles = {role: name for role in _SHARED if (name := getattr(plan, role))}
    roles |= dict(zip(ids, plan.ids, strict=False))
    rows = batch.only(roles.values()).take(flat.row)
    columns = {"id": pa.array(rows.places)} | {role: rows[name] for role, name in roles.items()}
    for role, coded in (("answer", flat.answers), ("mark", flat.marks)):
        if coded is not None:
            columns[role] = pa.array(coded.texts, pa.string()).take(coded.codes)
    for role, values in (("costs", flat.costs), ("scores", flat.scores)):
        if values is not None:
            columns[role] = pa.array(values)
    if single:
        return replace(rows, columns=columns | {"member": constant(member, len(rows))})
    if flat.members is None:
        examples = (id_texts(rows, plan.ids) if plan.ids else columns["id"]).to_pandas()
        samples = examples.groupby(examples).cumcount() + 1
    else:
        samples = np.array(flat.members)[flat.member]
    return replace(rows, columns=columns | {"member": pa.array(f"{member}/{s}" for s in samples)})


def _check_lined_up(tables: Sequence[Table], plans: Sequence[Plan]) -> None:
    """Files with no ids must have as many rows as each other and the key, and the same truths."""
    way_out = "there are no ids to join them on. Add a column of ids, and name it in --id (ids=)."
    first, known = None, None
    for table, plan in zip(tables, plans, strict=True):
        batch = concat(list(table.select([plan.truth or ""])))
        first = first or batch
        if len(batch) != len(first):
            raise InputError(
                f"{table.name} has {len(batch):,} rows and {tables[0].name} {len(first):,}, "
                f"and {way_out}"
            )
        if plan.key:
            plan.key.check_length(len(batch))
        elif plan.truth:
            truths = code_column(as_text(batch[plan.truth])).keys()
            known = known or (table.name, truths)
            if not np.array_equal(truths, known[1]):
                raise InputError(
                    f"The truth in {table.name} differs from that in {known[0]}, and {way_out}"
                )


def has_member_rows(sample: Batch, key: Table) -> bool:
    """Whether the ids that start the key name the columns, and not the rows, of a table."""
    first, *rest = sample.columns
    if len(rest) < 2 or names.named(rest, "answer") or distinct(sample, [first]) < len(sample):
        return False
    with closing(key.batches()) as batches:
        start = next(batches, None)
    if start is None or len(start.columns) < 2:
        return False
    own = names.named(start.columns, "id") or list(start.columns)
    ids = set(id_texts(start, own[:1])[:MAX_MEMBERS].to_pylist())
    in_header = len(ids.intersection(rest)) > min(len(rest), len(ids)) / 2
    return in_header and ids.isdisjoint(id_texts(sample, [first]).to_pylist())


def transposed(table: Table) -> Table:
    """A row for each vote, from a table whose rows are members and whose columns are examples."""

    def read(wanted: Collection[str] | None) -> Iterator[Batch]:
        batch = concat(list(table.batches()))
        first, *examples = batch.columns
        member = np.tile(np.arange(len(batch)), len(examples))
        columns = {
            "id": pa.array(np.repeat(examples, len(batch))),
            "member": as_text(batch[first]).take(member),
            "answer": pa.concat_arrays([as_text(batch[name]) for name in examples]),
        }
        yield Batch(columns, batch.rows[member], decimal=batch.decimal)

    return Table(table.name, read, notes=table.notes, remarks=["a row for each member"])
