"""Several files: the parts of one table, or one file for each member."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from bayes_pe.answers.labels import quoted
from bayes_pe.errors import InputError
from bayes_pe.readers.columns.table import Batch, Table, constant, naming
from bayes_pe.readers.formats.containers import bare_name, ending

_ENDINGS = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".xlsx"}
_ENDINGS |= {".eval", ".npy"}
_PART = re.compile(r"(?:part|shard|chunk)[-_.]?\d.*|.*\d+-of-\d+|[0-9a-f]{32}-\d+", re.IGNORECASE)
_NOT_VOTES = {"readme", "license", "notes", "logs", "eval-set", "listing"}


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
