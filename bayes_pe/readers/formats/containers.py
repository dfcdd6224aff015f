"""Which kind of file a path is, judged by its content before its name."""

import os
import re
import shutil
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayes_pe.errors import InputError
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.columns.table import Table, naming
from bayes_pe.readers.formats.delimited import delimited_table
from bayes_pe.readers.formats.files import (
    COMPRESSED,
    archived_files,
    find_encoding,
    open_archive,
    open_text,
    readable,
)
from bayes_pe.readers.formats.frames import parquet_table
from bayes_pe.readers.formats.records import json_table
from bayes_pe.readers.formats.workbook import workbook_table

_TABLES = {"csv": delimited_table, "json": json_table}
_TABLES |= {"parquet": parquet_table, "xlsx": workbook_table}
_JSON = re.compile(r"(?:\s|//.*|```.*)*+(?:\{\s*[\"}]|\[\s*[\[{\]\"\d])")


class File:
    """A file on disk, under the name that messages give it.

    Attributes
    ----------
    kind : {"csv", "json", "parquet", "xlsx", "numpy", "eval"}
    """

    def __init__(self, path: Path, name: str, options: Options) -> None:
        self.path, self.name, self.options = path, name, options
        with naming(name):
            self.kind = _binary_kind(path) or ""
            if not self.kind:
                self.options = replace(options, encoding=options.encoding or find_encoding(path))
                self.kind = options.container or _text_kind(path, self.options)

    def table(self) -> Table:
        if self.kind not in _TABLES:
            raise InputError(f"{self.name} is not a table. Give it on its own, or save it as CSV.")
        return _TABLES[self.kind](self.path, self.name, self.options)


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def open_file(source: Any, options: Options, cleanup: ExitStack) -> File:
    """A path, "-" or an open file. What can be read only once is first copied to disk."""
    if isinstance(source, str) and source == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe the votes, or name a file.")
        return _spooled(getattr(sys.stdin, "buffer", sys.stdin), "standard input", options, cleanup)
    if not is_path(source):
        return _spooled(source, str(getattr(source, "name", "open file")), options, cleanup)
    name = os.fsdecode(source)
    path = Path(os.path.expanduser(name))
    if "\0" in name or "\n" in name:
        raise InputError("Give the path of a file. To read text, wrap it in io.StringIO.")
    if os.path.exists(path) and not (path.is_file() or path.is_dir()):
        with naming(name), readable(), open(path, "rb") as stream:
            return _spooled(stream, name, options, cleanup)
    return File(path, name, options)


def bare_name(path: Path) -> str:
    """A file's name without its endings: "a" for "a.csv.gz"."""
    return Path(path.stem).stem if path.suffix.lower() in COMPRESSED else path.stem


def ending(path: Path) -> str:
    """The ending that tells a file's format: ".csv" for "a.CSV.gz"."""
    return (Path(path.stem) if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def _spooled(stream: Any, name: str, options: Options, cleanup: ExitStack) -> File:
    path = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "votes"
    with naming(name), readable():
        in_text = isinstance(stream.read(0), str)
        with open(path, "w", encoding="utf-8", newline="") if in_text else open(path, "wb") as copy:
            shutil.copyfileobj(stream, copy)
    return File(path, name, options)


def _binary_kind(path: Path) -> str | None:
    with readable(), open(path, "rb") as stream:
        start = stream.read(8)
    if start.startswith(b"PAR1") and start[4:5] < b" ":
        return "parquet"
    if start.startswith(b"\x93NUMPY"):
        return "numpy"
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("This is an old or a protected workbook. Save it as xlsx or CSV.")
    if start.startswith(b"PK\x03\x04"):
        with readable(), open_archive(path) as archive:
            entries = archived_files(archive)
        if "[Content_Types].xml" in entries:
            return "xlsx"
        if entries and all(entry.endswith(".npy") for entry in entries):
            return "numpy"
        if "header.json" in entries or "_journal/start.json" in entries:
            return "eval"
    return None


def _text_kind(path: Path, options: Options) -> str:
    if ending(path) in (".yaml", ".yml") and options.separator is None:
        raise InputError("YAML is not read. Save the same data as JSON or CSV.")
    with open_text(path, options.encoding) as text:
        looks_like_json = _JSON.match(text.read(4096)) is not None
    return "json" if looks_like_json or ending(path) in (".json", ".jsonl", ".ndjson") else "csv"
