"""Which files are logs."""

from collections.abc import Sequence
from contextlib import closing

from bayes_pe.errors import InputError
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.columns.table import Table, naming
from bayes_pe.readers.formats.containers import File
from bayes_pe.readers.formats.logs.harness import is_harness_record, read_harness_log
from bayes_pe.readers.formats.logs.inspect import (
    is_inspect_record,
    read_inspect_archive,
    read_inspect_log,
)
from bayes_pe.readers.formats.logs.log import Log, logs_table
from bayes_pe.readers.formats.records import read_records


def _as_log(file: File) -> Log | None:
    with naming(file.name):
        if file.kind == "eval":
            return read_inspect_archive(file)
        if file.kind != "json":
            return None
        with closing(read_records(file.path, file.options)) as batches:
            first = next((records[0] for records, _ in batches if records), None)
        if isinstance(first, dict) and is_inspect_record(first):
            samples = first.get("samples")
            return read_inspect_log(file, first, samples if isinstance(samples, list) else [])
        return read_harness_log(file) if is_harness_record(first) else None


def _require_log(file: File) -> Log:
    if (log := _as_log(file)) is None:
        raise InputError(f"{file.name} is not an evaluation log, unlike the rest. Leave it out.")
    return log


def open_logs(
    files: Sequence[File], name: str, options: Options
) -> tuple[Table, Options, str] | None:
    """A row for each vote, the options that read it and the tool's name; None for other files."""
    if (first := _as_log(files[0])) is None:
        return None
    tool = "Inspect log" if first.model else "lm-evaluation-harness log"
    return *logs_table([first, *map(_require_log, files[1:])], name, options), tool
