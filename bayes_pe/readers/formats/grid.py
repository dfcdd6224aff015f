"""Rows of text as people lay them out: titles above the header, and totals below the data."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_pe.answers.labels import FAILURES, MARKS, is_number, normalise, quoted
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_MEMBERS
from bayes_pe.notes import Note
from bayes_pe.readers.columns.names import distinct_names, has_role, is_metadata
from bayes_pe.readers.columns.table import Batch, Table

Row = Sequence[str]

#: Rows that are looked at to find the header.
HEAD = 60
_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average", "accuracy", "summe"}


def is_remark(row: Row) -> bool:
    """Whether a row is empty, or a comment or code fence on a line of its own."""
    filled = list(islice(filter(None, map(str.strip, row)), 2))
    return not filled or (len(filled) == 1 and filled[0].startswith(("# ", "```")))


def find_header(head: Sequence[Row], header: int | None, table: Table) -> tuple[list[str], int]:
    """The names of the columns, and the number of rows before the data."""
    used = [at for at, row in enumerate(head) if not is_remark(row)]
    if not used:
        raise InputError("The file is empty. Give a table with a row for each example.")
    if header is not None and header > len(head):
        raise InputError(f"--header (header=) is {header}, but there are only {len(head)} rows.")
    widest = max(map(len, head))
    plain = (not has_role(name) and not is_metadata(name) for name in max(head, key=len))
    if widest > 2 * MAX_MEMBERS or (widest > MAX_MEMBERS and sum(plain) > MAX_MEMBERS):
        raise InputError(
            f"There are {widest:,} columns; the limit is {MAX_MEMBERS:,} members. Tables are "
            "examples × members: transpose it, or use fewer members."
        )
    if header == 0 or (header is None and _is_data(head[used[0]], [head[at] for at in used[1:]])):
        table.remarks[:] = ["no header"]
        if header is None and list(head[used[0]]) in (["0"], ["0", "1"]):
            message = (
                f"Row {used[0] + 1} is read as data, but pandas also writes it as the header of "
                "unnamed columns. Give --header 1 (header=1) if it is one, or --header 0."
            )
            table.notes["doubtful_header"] = Note("doubtful_header", message)
        return distinct_names([""] * widest), used[0]
    at = _header_row(head, used) if header is None else header - 1
    table.remarks[:] = [f"header in row {at + 1}"] if at > used[0] else []
    names, below = list(head[at]), [row for row in head[at + 1 :] if not is_remark(row)]
    if below and all(len(row) == len(names) + 1 for row in below) and _has_row_names(below):
        names.insert(0, "")
    if at + 1 < len(head) and _is_units(head[at + 1], below[1:]):
        table.remarks.append(f"units in row {at + 2}")
        at += 1
    return distinct_names(names), at + 1


def to_batch(rows: list[Row], names: list[str], first: int, table: Table) -> Batch:
    """Rows of any lengths as a batch; `first` is the number of the first."""
    width = len(names)
    lengths = np.fromiter(map(len, rows), np.intp, len(rows))
    for at in np.flatnonzero(lengths != width):
        row = [] if is_remark(rows[at]) else list(rows[at])
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"Row {first + at} has {len(row)} cells, but the header has {width}. Put quotes "
                "around cells that hold the separator, or give --separator (separator=) or "
                "--header (header=)."
            )
        # Some exports leave the last columns off every row.
        if 0 < len(row) < width and (len(row) < lengths.max() or len(rows) < 3):
            message = (
                f"Some rows have fewer cells than the header, the first being row {first + at}. "
                "Their last cells are read as empty. Check that the file was not cut short."
            )
            table.notes.setdefault("short_rows", Note("short_rows", message))
        rows[at] = (row + [""] * width)[:width]
    flat = pa.array(list(chain.from_iterable(rows)), pa.large_string())
    flat = flat.take(np.arange(len(flat)).reshape(-1, width).T.ravel())
    columns = {name: flat.slice(at * len(rows), len(rows)) for at, name in enumerate(names)}
    return Batch(columns, np.arange(first, first + len(rows)))


def tidy(batches: Iterable[Batch], table: Table) -> Iterator[Batch]:
    """The batches without empty rows, repeats of the header and a last row of totals."""
    kept = filter(len, map(_without_filler, batches))
    for batch, following in pairwise(chain(kept, [None])):
        assert batch is not None
        if following is None and (word := _total_word(batch)):
            message = f"Row {batch.rows[-1]} starts with {quoted([word])}, and is left out."
            table.notes["total_row"] = Note("total_row", message)
            batch = batch.take(np.arange(len(batch) - 1))
        yield batch


def _without_filler(batch: Batch) -> Batch:
    suspects = np.arange(len(batch))
    for name, column in batch.columns.items():
        cells = pc.utf8_trim_whitespace(column.take(suspects))
        filler = pc.is_in(cells, pa.array(["", name, "\ufeff" + name, "\x1a"], cells.type))
        filler = pc.or_(filler, pc.starts_with(cells, "```"))
        suspects = suspects[filler.to_numpy(zero_copy_only=False)]
        if not suspects.size:
            return batch
    # Members may be named like their answers, so one real name must be repeated too.
    if not any(has_role(name) for name in batch.columns):
        for column in batch.columns.values():
            cells = pc.utf8_trim_whitespace(column.take(suspects))
            empty = pc.match_substring_regex(cells, "^(```.*|\x1a)?$")
            suspects = suspects[empty.to_numpy(zero_copy_only=False)]
    return batch.take(np.delete(np.arange(len(batch)), suspects))


def _total_word(batch: Batch) -> str | None:
    last = [(column, text) for column in batch.columns.values() if (text := column[-1].as_py())]
    if not last or normalise(last[0][1]).rstrip(":") not in _TOTALS:
        return None
    column, word = last[0]
    only_here = pc.sum(pc.equal(column, word)).as_py() == 1
    return str(word) if only_here and all(_is_numeric(text) for _, text in last[1:]) else None


def _is_numeric(text: str) -> bool:
    return is_number(normalise(text.replace(",", ".").rstrip("%")))


def _column(rows: Sequence[Row], at: int) -> set[str]:
    return {normalise(text) for text in {row[at] for row in rows if at < len(row)}} - {""}


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether a first row holds values like those under it, and so is no header."""
    cells = {at: normalise(cell) for at, cell in enumerate(row[:200]) if cell.strip()}
    texts = list(cells.values())
    if any(has_role(text) and text not in MARKS and len(text) > 1 for text in texts):
        return False
    counts_up = any(texts == [str(n + start) for n in range(len(texts))] for start in (0, 1))
    in_words = bool(below) and "".join(below[0]).isalpha() and "".join(row).isdecimal()
    if counts_up and (len(texts) > 2 or in_words or (texts[0] == "0" and not row[0].strip())):
        return False
    if all(text in MARKS or text in FAILURES for text in texts) and len(set(texts)) < len(texts):
        return True
    columns = {at: _column(below, at) for at in cells}
    if len(row) <= 3 and all(is_number(t) for t in chain(texts, *columns.values())):
        return True
    return 2 * sum(text in columns[at] for at, text in cells.items()) >= max(len(texts), 1)


def _header_row(head: Sequence[Row], used: list[int]) -> int:
    filled = {at: sum(bool(cell.strip()) for cell in head[at]) for at in used}
    most = max(filled.values())
    roles = {at: len(set(filter(has_role, map(_as_name, head[at][:200])))) for at in used[:20]}
    # An index column often has no name, so a header may be one cell short.
    full = [at for at in used if filled[at] >= max(most - 1, min(most, 2))]
    first = next((at for at in used if roles.get(at, 0) > 1 and 2 * filled[at] > most), full[0])
    first = min(first, full[0])
    # Details of an export, such as "Date,2024-05-01", can be as wide as a narrow table.
    for at in full:
        apart = at - 1 not in filled or filled[at] > filled[first]
        if at > first and apart and roles.get(at, 0) > roles.get(first, 0):
            return at
    return first


def _as_name(cell: str) -> str:
    return "" if len(cell.strip()) < 2 or normalise(cell) in MARKS.keys() - {"correct"} else cell


def _has_row_names(rows: Sequence[Row]) -> bool:
    """Whether an extra cell is a row's name, as R writes it, and not a trailing separator."""
    return any(row[-1].strip() for row in rows) and len({row[0] for row in rows}) == len(rows)


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    cells = {at: normalise(cell) for at, cell in enumerate(row[:200]) if cell.strip()}
    if not cells or len(below) < 2:
        return False
    if set(cells.values()) == {"-"}:
        return not any("-" in _column(below, at) for at in cells)
    for at, text in cells.items():
        column = _column(below, at)
        if _is_numeric(text) or text in MARKS or text in FAILURES - {"-"}:
            return False
        if not column or not all(map(_is_numeric, column)):
            return False
    return True
