"""Any container as a table that is read a batch of rows at a time."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bayes_pe.notes import Note
from bayes_pe.readers.columns.paths import as_objects, follow
from bayes_pe.readers.errors import naming

#: An Arrow array, or a NumPy array of Python objects where the cells differ in type.
Column = Any
#: Cells or characters in one batch.
BATCH = 1 << 22
#: Semicolons between cells suggest decimal commas, but do not rule out points.
LIKELY_COMMA = ",?"
#: Numbers that were typed into a workbook as text may follow either convention.
EITHER_MARK = "?"


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows of a table.

    Attributes
    ----------
    rows : ndarray of int
        The number of each row in its file, for messages.
    places : ndarray of int or None
        The position of each row in the whole table, where that is known.
    decimal : str or None
        The decimal mark that the user or the file's dialect implies, or one of the doubts above.
    """

    columns: dict[str, Column]
    rows: NDArray[np.int64]
    origin: str = ""
    places: NDArray[np.int64] | None = None
    decimal: str | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Column:
        """A column, or the one at a dotted path; one that these rows lack is empty."""
        if (found := self.columns.get(name)) is None and "." in name:
            found = follow(self.columns, name)
        return pa.nulls(len(self), pa.string()) if found is None else found

    def take(self, rows: NDArray[Any]) -> "Batch":
        """The rows at some positions."""
        at = pa.array(rows, pa.int64())
        columns = {
            name: column[rows] if isinstance(column, np.ndarray) else column.take(at)
            for name, column in self.columns.items()
        }
        places = None if self.places is None else self.places[rows]
        return replace(self, columns=columns, rows=self.rows[rows], places=places)

    def only(self, names: Collection[str]) -> "Batch":
        return replace(self, columns={name: self[name] for name in names})

    def adding(self, columns: dict[str, Column]) -> "Batch":
        return replace(self, columns={**self.columns, **columns})


@dataclass(eq=False)
class Table:
    """Rows that can be read more than once.

    Attributes
    ----------
    read : callable
        Yields the batches. It is told which columns are wanted, or None, and may give more.
    growing : bool
        A later batch may have columns that the first lacks.
    notes : dict of str to Note
        What reading has found so far, by code.
    remarks : list of str
        Guesses about the container, for the line that says what was read.
    partitions : tuple of str
        Columns that come from the folders' names, and so hold no votes.
    row_paths : callable
        Gives the values of ``rows=`` that lead to records further inside a document.
    """

    name: str
    read: Callable[[Collection[str] | None], Iterator[Batch]]
    growing: bool = False
    notes: dict[str, Note] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    partitions: tuple[str, ...] = ()
    row_paths: Callable[[], list[str]] = list
    _only: Batch | None = None

    def select(self, columns: Collection[str]) -> Generator[Batch, None, None]:
        """The batches, with these columns only."""
        return (batch.only(columns) for batch in self.batches(columns))

    def batches(self, wanted: Collection[str] | None = None) -> Generator[Batch, None, None]:
        """The batches that have rows. A table of one batch is parsed only once."""
        if self._only is not None:
            yield self._only
            return
        start, batch = 0, None
        with naming(self.name):
            for read in filter(len, self.read(wanted)):
                places = np.arange(start, start + len(read))
                batch = replace(read, origin=read.origin or self.name, places=places)
                start += len(batch)
                yield batch
        if wanted is None and batch is not None and len(batch) == start:
            self._only = batch


def concat(batches: Sequence[Batch]) -> Batch:
    """One batch of all the rows."""
    if len(batches) == 1:
        return batches[0]
    columns = {}
    for name in dict.fromkeys(name for batch in batches for name in batch.columns):
        parts = [batch[name] for batch in batches]
        kinds = {getattr(part, "type", None) for part in parts}
        if kinds <= {pa.string(), pa.large_string()}:
            columns[name] = pa.concat_arrays([part.cast(pa.large_string()) for part in parts])
        elif len(kinds) == 1 and None not in kinds:
            columns[name] = pa.concat_arrays(parts)
        else:
            columns[name] = np.concatenate([as_objects(part) for part in parts])
    places = [batch.places for batch in batches if batch.places is not None]
    return replace(
        batches[0],
        columns=columns,
        rows=np.concatenate([batch.rows for batch in batches]),
        places=np.concatenate(places) if places else None,
    )


def constant(text: str, rows: int) -> Column:
    """A column with the same text in every row."""
    return pa.repeat(text.encode(errors="replace").decode(), rows)


def batch_rows(columns: int) -> int:
    """Rows in one batch: enough that the work on each column is not mostly overhead."""
    return max(BATCH // max(columns, 32), BATCH >> 11, 1)
