"""Paths as files: the kind of each, judged by its content before its name, and folders of them."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from bayes_pe.answers.labels import quoted
from bayes_pe.errors import InputError
from bayes_pe.readers.columns.options import Options, refuse
from bayes_pe.readers.columns.table import Batch, Table, constant
from bayes_pe.readers.errors import naming
from bayes_pe.readers.formats.delimited import delimited_table
from bayes_pe.readers.formats.files import (
    COMPRESSED,
    archived_files,
    check_archive,
    damaged,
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
#: The kinds of file that each option is for.
_KINDS = {
    "separator": {"csv"},
    "quotes": {"csv"},
    "header": {"csv", "xlsx"},
    "sheet": {"xlsx"},
    "encoding": {"csv", "json"},
    "container": {"csv", "json"},
    "decimal": {"csv", "json", "xlsx", "parquet", "frame", "records"},
    "rows": {"json", "records"},
    "scorer": {"log"},
}
_ENDINGS = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".xlsx"}
_ENDINGS |= {".eval", ".npy"}
_PART = re.compile(r"(?:part|shard|chunk)[-_.]?\d.*|.*\d+-of-\d+|[0-9a-f]{32}-\d+", re.IGNORECASE)
_NOT_VOTES = {"readme", "license", "notes", "logs", "eval-set", "listing"}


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


def check_format_options(options: Options, kinds: Collection[str]) -> None:
    """Refuse an option that none of these kinds of source has a use for."""
    for name, suited in _KINDS.items():
        for_truth = name in ("encoding", "decimal") and is_path(options.truth)
        for_truth = for_truth and os.path.isfile(options.truth)
        if getattr(options, name) is not None and suited.isdisjoint(kinds) and not for_truth:
            refuse(name, f"the source is not {' or '.join(sorted(suited))}")


def list_folder(folder: Path) -> list[Path]:
    """The files of votes under a folder, in natural order."""
    found = [
        path
        for path in folder.rglob("*")
        if not any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
        if ending(path) in _ENDINGS and bare_name(path).lower() not in _NOT_VOTES and path.is_file()
    ]
    # lm-evaluation-harness writes a summary beside its samples.
    if any(path.name.startswith("samples_") for path in found):
        found = [path for path in found if not re.match(r"results_\d{4}-", path.name)]
    if not found:
        raise InputError(f"{folder}: The folder holds no CSV, JSON, Parquet, xlsx or .eval file.")
    return sorted(found, key=_natural)


def are_parts(paths: Sequence[Path]) -> bool:
    """Whether files are named as the parts of one table."""
    return all(_PART.fullmatch(bare_name(path)) for path in paths)


def member_names(paths: Sequence[Path]) -> list[str]:
    """The shortest of file name, folder and whole path that tells the files apart."""
    for name_of in (bare_name, lambda p: p.parent.name, lambda p: p.name, str):
        found = [os.fsencode(name_of(path)).decode(errors="replace") for path in paths]
        if len({name.casefold() for name in found}) == len(paths):
            return found
    raise InputError(f"A file is given twice among {quoted(paths)}. Give each one once.")


def with_partitions(table: Table, path: Path, folder: Path) -> Table:
    """A file with a column for each folder above it that is named like "site=north"."""
    pairs = [part.partition("=") for part in path.relative_to(folder).parts[:-1]]
    if not (values := {name: unquote(value) for name, sign, value in pairs if name and sign}):
        return table
    values = {k: "" if v == "__HIVE_DEFAULT_PARTITION__" else v for k, v in values.items()}

    def read(wanted: Collection[str] | None) -> Iterator[Batch]:
        for batch in table.read(wanted):
            yield batch.adding({name: constant(text, len(batch)) for name, text in values.items()})

    return replace(table, read=read, partitions=tuple(values))


def parts_table(tables: Sequence[Table], name: str) -> Table:
    """The rows of several tables with the same columns, one after the other."""
    growing = any(table.growing for table in tables)

    def read(wanted: Collection[str] | None) -> Iterator[Batch]:
        expected = None
        for table in tables:
            with naming(table.name):
                # Which columns a part lacks shows only if all of them are asked for.
                for batch in table.read(None):
                    expected = expected or set(batch.columns)
                    if not growing and (odd := expected ^ set(batch.columns)):
                        raise InputError(
                            f"Its columns differ from those of {tables[0].name} in "
                            f"{quoted(sorted(odd))}. Give every part the same columns; or, if each "
                            "file is one member, give --layout members (layout='members')."
                        )
                    yield replace(batch, origin=table.name)
            whole.notes.update(table.notes)

    whole = Table(name, read, growing, partitions=tables[0].partitions)
    return whole


def _natural(path: Path) -> list[Any]:
    parts = re.split(r"([0-9]{1,18})", str(path))
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def load_arrays(file: File) -> dict[str, Any]:
    """The arrays in a file, by name. Pickled objects are refused."""
    with naming(file.name), readable():
        with open(file.path, "rb") as stream:
            single = stream.read(1) == b"\x93"
        if not single:
            check_archive(file.path)
        try:
            if single:
                return {"votes": np.load(file.path, mmap_mode="r")}
            with open(file.path, "rb") as stream, np.load(stream) as stored:
                return {name: np.asarray(stored[name]) for name in stored.files}
        # NumPy evaluates the header as Python, so damage to it can raise almost anything.
        except Exception as error:
            if "pickle" in str(error) or "Python objects" in str(error):
                raise InputError(
                    "The array holds Python objects, which are never unpickled. Save it as numbers "
                    "or text, as in array.astype(str)."
                ) from None
            raise damaged(error) from None
