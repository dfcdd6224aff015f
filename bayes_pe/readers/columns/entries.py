"""The votes inside one cell: a list of answers, pairs or objects, or a mapping."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bayes_pe.answers.coding import objects
from bayes_pe.answers.labels import quoted, spell
from bayes_pe.errors import InputError
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import NESTED, is_nested
from bayes_pe.readers.columns.paths import as_objects, from_text
from bayes_pe.readers.columns.table import Batch, Column, Table

_EMPTY_SET = "(no labels)"


@dataclass(frozen=True, eq=False)
class Entries:
    """The entries of all cells, end to end.

    Attributes
    ----------
    lengths : ndarray of int
        Entries in each cell.
    form : {"values", "pairs", "mapping", "objects"}
    first : Column
        The answers; for mappings, the keys.
    second : Column or None
        The second of each pair, the value of each key, or each object's cost.
    marks, members : Column or None
        From objects that have such fields.
    """

    lengths: NDArray[np.intp]
    form: str
    first: Column
    second: Column = None
    marks: Column = None
    members: Column = None

    @property
    def row(self) -> NDArray[np.intp]:
        """The cell that each entry is in."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @property
    def values(self) -> Column:
        """What each entry holds, and not its key."""
        return self.second if self.form == "mapping" else self.first

    @property
    def nested(self) -> bool:
        """Whether an entry holds further lists or mappings."""
        return is_nested(self.first) or (self.second is not None and is_nested(self.second))


def holds_lists(batch: Batch, name: str) -> bool:
    """Whether a column's cells are lists or mappings, as such or written out as text."""
    if is_nested(batch[name]):
        return True
    cells = [cell for cell in as_objects(batch[name][:50]) if cell is not None and cell != ""]
    return bool(cells) and all(isinstance(from_text(cell), NESTED) for cell in cells)


def unpack_cells(batch: Batch, name: str) -> Entries:
    """Take apart a column of lists or mappings."""
    column = batch[name]
    if _is_flat_list(column):
        flat, lengths = column.flatten(), pc.list_value_length(column).fill_null(0).to_numpy()
        return Entries(lengths.astype(np.intp), "values", flat)
    numbered = zip(as_objects(column), batch.rows, strict=True)
    cells = [_as_collection(cell, name, row) for cell, row in numbered]
    lengths = np.fromiter(map(len, cells), np.intp, len(cells))
    flat = list(chain.from_iterable(cells))
    if mappings := [cell for cell in cells if isinstance(cell, dict)]:
        if sum(map(len, mappings)) != len(flat):
            raise InputError(f"Column {name!r} mixes lists and mappings. Write every row one way.")
        values = list(chain.from_iterable(cell.values() for cell in mappings))
        return Entries(lengths, "mapping", objects(flat), objects(values))
    kinds = set(map(type, flat))
    if dict in kinds:
        return _from_objects(flat, lengths, name)
    if not any(issubclass(kind, NESTED) for kind in kinds):
        return Entries(lengths, "values", objects(flat))
    pairs = [entry if isinstance(entry, NESTED) else (entry, None) for entry in flat]
    if sizes := set(map(len, pairs)) - {1, 2}:
        raise InputError(
            f"Column {name!r} holds an entry of {max(sizes)} values. Each must be an answer, or an "
            "[answer, tokens] pair."
        )
    seconds = [pair[1] if len(pair) > 1 else None for pair in pairs]
    return Entries(lengths, "pairs", objects([pair[0] for pair in pairs]), objects(seconds))


def _is_flat_list(column: Column) -> bool:
    """Whether a column is an Arrow list of text or numbers, which needs no Python objects."""
    kind = getattr(column, "type", None)
    if not isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return False
    inner = kind.value_type
    return bool(pa.types.is_primitive(inner) or inner in (pa.string(), pa.large_string()))


def _as_collection(cell: Any, name: str, row: int) -> Any:
    if isinstance(cell, NESTED):
        return cell
    if isinstance(parsed := from_text(cell), NESTED):
        return parsed
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")) and re.search("[, ]", cell):
        raise InputError(
            f"Row {row} has {quoted([cell])} in column {name!r}, which is not a whole list. Write "
            'it as JSON, such as ["a", "b"].'
        )
    return () if cell is None or cell != cell or cell == "" else (cell,)


def _from_objects(flat: list[Any], lengths: NDArray[np.intp], name: str) -> Entries:
    keys = list(dict.fromkeys(str(k) for entry in flat if isinstance(entry, dict) for k in entry))

    def field(key: str | None, otherwise: bool = False) -> Column:
        if key is None:
            return None
        return objects(
            [e.get(key) if isinstance(e, dict) else e if otherwise else None for e in flat]
        )

    answer, cost, mark, member = (
        names.best(keys, role) for role in ("answer", "cost", "mark", "member")
    )
    answer = answer or next((key for key in keys if key in ("text", "content")), mark)
    if answer is None:
        raise InputError(
            f"The objects in column {name!r} have the keys {quoted(keys)}. Give the path to "
            f"the answer in --answer (answer=), as in '{name}.*.KEY'."
        )
    marks = None if mark == answer else field(mark)
    return Entries(lengths, "objects", field(answer, True), field(cost), marks, field(member))


def beside(batch: Batch, name: str, entries: Entries) -> Any:
    """The entries of a column that has one for each answer."""
    other = unpack_cells(batch, name)
    if (differs := np.flatnonzero(other.lengths != entries.lengths)).size:
        at = differs[0]
        raise InputError(
            f"Row {batch.rows[at]} has {entries.lengths[at]} answers, but {other.lengths[at]} "
            f"values in {name!r}. Correct it, or leave that column out with --ignore (ignore=)."
        )
    return other.values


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
