"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_LINE
from bayes_pe.readers.columns.names import has_role
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.columns.table import LIKELY_COMMA, Batch, Table, batch_rows
from bayes_pe.readers.formats.files import open_text, read_line, read_lines
from bayes_pe.readers.formats.grid import HEAD, Row, find_header, is_remark, tidy, to_batch

_SAMPLE = 1 << 18
_DECLARED = re.compile(r'"?sep=(.)"?\s*?\n', re.IGNORECASE)


def delimited_table(path: Path, name: str, options: Options) -> Table:
    """A table of separated text."""

    def read(wanted: Collection[str] | None) -> Iterator[Batch]:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        with open_text(path, options.encoding) as stream:
            start = read_lines(stream, _SAMPLE)
            start += "".join(islice(_lines(stream), max(HEAD - start.count("\n"), 0)))
            dialect = _dialect(start, options, ended=len(start) < _SAMPLE)
            if _DECLARED.match(start):
                start = "\n" + start.partition("\n")[2]
            lines = chain(io.StringIO(start), _lines(stream))
            head = _parse(lines, dialect, max(HEAD, (options.header or 0) + 10), first=1)
        names, skipped = find_header(head, options.header, table)
        decimal = options.decimal or {";": LIKELY_COMMA, ",": "."}.get(dialect["delimiter"])
        with open_text(path, options.encoding) as stream:
            _parse(_lines(stream), {**dialect, "strict": False}, skipped, first=1)
            for batch in tidy(_batches(stream, dialect, names, skipped + 1, table), table):
                yield replace(batch, decimal=decimal)

    table = Table(name, read)
    return table


def _lines(stream: IO[str]) -> Iterator[str]:
    return iter(lambda: read_line(stream), "")


def _batches(
    stream: IO[str], dialect: dict[str, Any], names: list[str], first: int, table: Table
) -> Iterator[Batch]:
    while text := read_lines(stream, 2 * batch_rows(len(names)) * len(names)):
        lines = text.count("\n") + (not text.endswith("\n"))
        batch = _plain_batch(text, dialect, names, first, lines)
        if batch is None:
            # As many rows as lines use up the text, and finish a cell that runs past its end.
            rows = _parse(chain(io.StringIO(text), _lines(stream)), dialect, lines, first)
            batch = to_batch(rows, names, first, table)
        first += len(batch)
        yield batch


def _plain_batch(
    text: str, dialect: dict[str, Any], names: list[str], first: int, lines: int
) -> Batch | None:
    """Parse with Arrow, which is several times faster, if the text is regular and unquoted."""
    if dialect["delimiter"] == " " or (dialect["quoting"] != csv.QUOTE_NONE and '"' in text):
        return None
    data = text.encode()
    try:
        parsed = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(
                delimiter=dialect["delimiter"], quote_char=False, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if parsed.num_rows != lines:
        return None
    columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in parsed.columns]
    return Batch(dict(zip(names, columns, strict=True)), np.arange(first, first + lines))


def _parse(lines: Iterator[str], dialect: dict[str, Any], most: int, first: int) -> list[Row]:
    rows: list[Row] = []
    if dialect["delimiter"] == " ":
        lines = map(str.strip, lines)
    try:
        rows.extend(islice(csv.reader(lines, **dialect), most))
    except csv.Error as error:
        raise InputError(
            f"Row {first + len(rows)} has a quotation mark that is not closed or not doubled "
            f"({error}). Correct it, or read quotation marks as text with --no-quotes "
            "(quotes=False)."
        ) from None
    return rows


def _dialect(start: str, options: Options, ended: bool) -> dict[str, Any]:
    """The separator and quoting under which the first rows make the most regular table."""
    declared = _DECLARED.match(start)
    given = options.separator or (declared and declared[1].isascii() and declared[1].strip('"\0'))
    separators = [given] if given else [s for s in "\t;,| " if s in start or s == ","]
    dialects = [
        {"delimiter": s, "quoting": quoting, "strict": True, "skipinitialspace": True}
        for s in separators
        for quoting in _quotings(s, options.quotes)
    ]
    if len(dialects) == 1:
        return dialects[0]
    return max(dialects, key=lambda dialect: _regularity(start, dialect, ended))


def _quotings(separator: str, quotes: bool | None) -> list[int]:
    if quotes is not None:
        return [csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE]
    # Tab-separated files are often written with no quoting, and their text has stray marks.
    return [csv.QUOTE_MINIMAL, csv.QUOTE_NONE] if separator == "\t" else [csv.QUOTE_MINIMAL]


def _regularity(start: str, dialect: dict[str, Any], ended: bool) -> tuple[bool, int, float]:
    rows: list[Row] = []
    broken = False
    lines = io.StringIO(start)
    try:
        source = map(str.strip, lines) if dialect["delimiter"] == " " else lines
        rows.extend(islice(csv.reader(source, **dialect), 1000))
    except csv.Error:
        broken = ended or bool(lines.read(1))
    rows = [row for row in rows if not is_remark(row[:50])]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, times = widths.most_common(1)[0] if widths else (1, 0)
    share = times / max(len(rows), 1)
    if dialect["delimiter"] == " ":
        # Spaces also stand inside cells, so they separate only where nothing else does.
        # R's header has no cell above the rows' names.
        even = share == 1 or (times == len(rows) - 1 > 1 and len(rows[0]) == width - 1)
        return even and not re.search(r"[\t;,|]", re.sub(r'"[^"]*"', "", start)), 0, -1.0
    header = next((row for row in rows[:HEAD] if len(row) > 1), [])
    named = any(has_role(cell) for cell in header[:200] if len(cell) < 40 and "," not in cell)
    fits = share >= 0.5 or (named and len(header) >= width)
    return fits, fits and named, share - broken
