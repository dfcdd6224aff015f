"""JSON and JSON Lines."""

import json
import re
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from bayes_pe.answers.coding import objects
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_CELLS, MAX_DOCUMENT, MAX_LINE, MAX_MEMBERS, MAX_NESTING
from bayes_pe.readers.columns.names import distinct_names
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.columns.table import Batch, Table, batch_rows
from bayes_pe.readers.formats.documents import (
    as_record,
    as_rows,
    no_rows,
    row_paths,
    unfold,
    values_at,
)
from bayes_pe.readers.formats.files import open_text, read_lines

_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?')
_REMARK = re.compile(r"^[ \t]*(?://|```).*$", re.MULTILINE)
_GAP = re.compile(r"[\s,\ufeff]*")
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_OTHER = bytes(set(range(256)) - set(b"[{]}"))
# Keeping a fraction as it was written keeps "0.10" the same answer in every container.
_DECODER = json.JSONDecoder(parse_float=str, strict=False)


def json_table(path: Path, name: str, options: Options) -> Table:
    """A table with a row for each record."""

    def read(wanted: Collection[str] | None) -> Iterator[Batch]:
        for records, rows in _read_records(path, options):
            yield records_batch(records, rows, options.decimal)

    def other_rows() -> list[str]:
        with closing(_read_values(path, options)) as batches:
            values, lines = next(batches, ([], []))
        if lines is None:
            return [rows for rows in row_paths(values[0]) if rows != "*"]
        return [rows.removeprefix("*.") for rows in row_paths(values) if rows != "*"]

    return Table(name, read, growing=True, row_paths=other_rows)


def _read_records(
    path: Path, options: Options
) -> Generator[tuple[list[Any], list[int]], None, None]:
    """Lists of records, with the line or the position of each."""
    first, any_rows = None, False
    for values, lines in _read_values(path, options):
        if lines is None:
            records = unfold(values[0], options)
            yield records, list(range(1, len(records) + 1))
        elif options.rows is None:
            yield values, lines
        else:
            records, lines = _within(values, lines, options)
            first = first or values[:1]
            any_rows = any_rows or bool(records)
            yield records, lines
    if first and not any_rows:
        raise no_rows(first[0], str(options.rows))


def each_record(path: Path, options: Options) -> Generator[tuple[Any, int], None, None]:
    """As `_read_records`, one at a time."""
    for records, rows in _read_records(path, options):
        yield from zip(records, rows, strict=True)


def _read_values(
    path: Path, options: Options
) -> Generator[tuple[list[Any], list[int] | None], None, None]:
    """Lists of a file's values and their lines, which are None for a single document."""
    with open_text(path, options.encoding) as stream:
        first, line = _next_line(stream)
        second, lines = _next_line(stream)
        text = "\n" * (line - 1) + first + "\n" * (lines - 1) + second
        if not (second and _is_whole(first)):
            while part := stream.read(MAX_LINE):
                _check_length(text := text + part, part)
            values = parse_json(text)[0]
            yield values, None if len(values) == 1 else list(range(1, len(values) + 1))
            return
        line = 1
        while text := text + read_lines(stream, 32 * batch_rows(32)):
            yield parse_json(text, line)
            text, line = "", line + text.count("\n")


def _within(values: list[Any], lines: list[int], options: Options) -> tuple[list[Any], list[int]]:
    """The rows inside each of several values, and the line of each. A line is like a ``*``."""
    found, rows = [], []
    for value, line in zip(values, lines, strict=True):
        for each in values_at(value, str(options.rows), repeated=True):
            entries = [each.value]
            # A path with no * means the entries of the list that it ends at, or its one object.
            if "*" not in str(options.rows) and not isinstance(each.value, dict):
                entries = each.value if isinstance(each.value, list) else []
            for entry in entries:
                found.append(each._replace(value=entry, keys=(line, *each.keys)))
                rows.append(line)
    return as_rows(found, options), rows


def parse_json(text: str, line: int = 1) -> tuple[list[Any], list[int]]:
    """The JSON values in a text that starts on `line`, and the line on which each starts."""
    text = _REMARK.sub("", text)
    steps = _STRING.sub("", text).encode(errors="replace").translate(_STEPS, _OTHER)
    if np.cumsum(np.frombuffer(steps, np.int8), dtype=np.int32).max(initial=0) > MAX_NESTING:
        raise InputError(
            f"Lists and objects are nested deeper than the limit of {MAX_NESTING} levels, or are "
            "not closed. Give one flat record for each example."
        )
    values, lines, first, start, end = [], [], line, 0, 0
    while (at := _skip(text, end)) < len(text):
        line, start = line + text.count("\n", start, at), at
        try:
            value, end = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise InputError(
                f"Line {first + error.lineno - 1} is not valid JSON at character {error.colno} "
                f"({error.msg}). Look for a stray comma or quote, or a record that was cut short."
            ) from None
        except (ValueError, RecursionError):
            raise InputError(f"Line {line} holds a value too large to read. Remove it.") from None
        values.append(value)
        lines.append(line)
    return values, lines


def records_batch(records: Sequence[Any], rows: Sequence[int], decimal: str | None = None) -> Batch:
    """Records as columns. A record that is a bare list or value is an example's answers."""
    flat = [as_record(record) for record in records]
    keys = list(dict.fromkeys(chain.from_iterable(flat)))
    if len(keys) > 2 * MAX_MEMBERS or len(keys) * len(flat) > MAX_CELLS // 8:
        raise InputError(
            f"{len(flat):,} records have {len(keys):,} different keys, which is past the limit. "
            "Give every record the same keys."
        )
    columns = [objects([record.get(key) for record in flat]) for key in keys]
    names = distinct_names(str(key).encode(errors="replace").decode() for key in keys)
    return Batch(dict(zip(names, columns, strict=True)), np.array(rows, np.int64), decimal=decimal)


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    assert gap is not None
    return gap.end()


def _next_line(stream: IO[str]) -> tuple[str, int]:
    """The next line that holds something, and how many lines were read to reach it."""
    number, line = 1, ""
    while part := stream.readline(MAX_LINE):
        _check_length(line := line + part, part, number)
        if part.endswith("\n"):
            if not (line.isspace() or _REMARK.match(line)):
                break
            number, line = number + 1, ""
    return "" if line.isspace() or _REMARK.match(line) else line, number


def _check_length(text: str, last: str, blank_lines: int = 0) -> None:
    if blank_lines > MAX_MEMBERS or (len(last) == MAX_LINE and last.isspace()):
        raise InputError("The file is mostly blank space. Check it, or save it again.")
    if len(text) > MAX_DOCUMENT:
        raise InputError(
            f"The document is longer than the limit of {MAX_DOCUMENT:,} characters. Save it as "
            "JSON Lines, one example to a line."
        )


def _is_whole(line: str) -> bool:
    try:
        return bool(parse_json(line)[0])
    except InputError:
        return False
