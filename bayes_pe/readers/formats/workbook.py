"""Excel workbooks."""

import warnings
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

from bayes_pe.answers.labels import quoted, spell
from bayes_pe.errors import InputError
from bayes_pe.readers.columns.names import match
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.columns.table import EITHER_MARK, Batch, Table, batch_rows
from bayes_pe.readers.formats.files import (
    check_archive,
    damaged,
    readable,
)
from bayes_pe.readers.formats.grid import HEAD, Row, find_header, is_remark, tidy, to_batch


def workbook_table(path: Path, name: str, options: Options) -> Table:
    """The sheet of a workbook that holds a table."""

    def read(wanted: Collection[str] | None) -> Iterator[Batch]:
        import openpyxl

        check_archive(path)
        with readable(), open(path, "rb") as stream:
            book = _guarded(lambda: openpyxl.load_workbook(stream, read_only=True, data_only=True))
            sheet = _choose(book, options.sheet)
            rows = _rows(sheet)
            head = _take(rows, max(HEAD, (options.header or 0) + 10))
            width = max(map(len, head), default=0)
            padded = [[*row, *[""] * (width - len(row))] for row in head]
            names, skipped = find_header(padded, options.header, table)
            if len(book.worksheets) > 1:
                table.remarks.append(f"sheet {sheet.title!r}")
            yield from tidy(_batches(chain(head[skipped:], rows), names, skipped + 1), table)

    def _batches(rows: Iterator[Row], names: list[str], first: int) -> Iterator[Batch]:
        blank = [""] * len(names)
        while block := _take(rows, batch_rows(len(names))):
            batch = to_batch([[*row, *blank[len(row) :]] for row in block], names, first, table)
            yield Batch(batch.columns, batch.rows, decimal=options.decimal or EITHER_MARK)
            first += len(block)

    table = Table(name, read)
    return table


def _guarded(action: Any) -> Any:
    # openpyxl lets through whatever its XML parsing raises, and warns about styles that it drops.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return action()
        except Exception as error:
            raise damaged(error) from None


def _take(rows: Iterator[Row], number: int) -> list[Row]:
    return list(_guarded(lambda: list(islice(rows, number))))


def _rows(sheet: Any) -> Iterator[Row]:
    # Some writers state a wrong size, which would cut the table short.
    sheet.reset_dimensions()
    merged = _merged(sheet)
    held: dict[int, tuple[int, str]] = {}
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        row = list(map(_text, cells))
        row += [""] * (max([*held, *merged.get(number, ())], default=-1) + 1 - len(row))
        held = {at: (last, text) for at, (last, text) in held.items() if number <= last}
        for at, (_, text) in held.items():
            row[at] = text
        held |= {at: (last, row[at]) for at, last in merged.get(number, {}).items()}
        while row and not row[-1]:
            row.pop()
        yield row


def _merged(sheet: Any) -> dict[int, dict[int, int]]:
    """Cells that are merged down one column: by first row and by column, the last row."""
    from openpyxl.utils import range_boundaries

    found: dict[int, dict[int, int]] = {}
    # Reading row by row, openpyxl passes over these, which come after the rows.
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag.endswith("}mergeCell"):
                left, top, right, bottom = range_boundaries(element.get("ref"))
                if left == right and bottom > top:
                    found.setdefault(top, {})[left - 1] = bottom
            element.clear()
    return found


def _text(cell: Any) -> str:
    """A cell as text. A stored 1.234 gains a zero: only a typed one may mean thousands."""
    text = spell(_unescaped(cell) if isinstance(cell, str) and "_x" in cell else cell)
    return text + "0" if isinstance(cell, float) and text[-4:-3] == "." and cell > 1 else text


def _unescaped(text: str) -> str:
    """With Excel's escapes, such as _x000D_, as characters, and line ends as in a text file."""
    from openpyxl.utils.escape import unescape

    # The escapes are of UTF-16's units, two of which may make one character.
    text = unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _choose(book: Any, wanted: str | None) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if wanted is not None:
        if (title := match(list(sheets), wanted)) is None:
            raise InputError(f"--sheet (sheet=) is {wanted!r}, but there are {quoted(sheets)}.")
        return sheets[title]
    cells = {}
    for title, sheet in sheets.items():
        if sheet.sheet_state == "visible":
            head = [row for row in _take(_rows(sheet), HEAD) if not is_remark(row)]
            cells[title] = (sum(sum(map(bool, row)) > 1 for row in head) > 1, len(head))
    if not cells:
        raise InputError("The workbook has no visible sheet. Name one in --sheet (sheet=).")
    if len(tables := [title for title, (tabular, _) in cells.items() if tabular]) > 1:
        raise InputError(f"The sheets {quoted(tables)} all hold tables. Give --sheet (sheet=).")
    return sheets[max(cells, key=cells.__getitem__)]
