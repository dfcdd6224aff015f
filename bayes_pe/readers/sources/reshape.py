"""Tables that must be rewritten before they have a layout."""

from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_pe.answers.coding import objects
from bayes_pe.answers.labels import spell
from bayes_pe.limits import MAX_MEMBERS
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import NESTED, as_text, distinct, id_texts
from bayes_pe.readers.columns.entries import holds_lists
from bayes_pe.readers.columns.paths import as_objects, from_text
from bayes_pe.readers.columns.table import Batch, Table, concat

_EMPTY_SET = "(no labels)"


def with_sets(table: Table) -> Table:
    """The table with each innermost list as one text, which lists its labels."""

    def read(wanted: Collection[str] | None) -> Iterator[Batch]:
        for batch in table.batches(wanted):
            listed = [name for name in batch.columns if holds_lists(batch, name)]
            yield batch.adding(
                {c: objects(list(map(_joined, as_objects(batch[c])))) for c in listed}
            )

    return replace(table, read=read, _only=None)


def _joined(cell: Any) -> Any:
    cell = parsed if isinstance(parsed := from_text(cell), NESTED) else cell
    if isinstance(cell, dict):
        return {key: _joined(value) for key, value in cell.items()}
    if not isinstance(cell, NESTED):
        return cell
    if any(isinstance(entry, NESTED) for entry in cell):
        return list(map(_joined, cell))
    return ", ".join(map(spell, cell)) or _EMPTY_SET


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
