"""Which files are logs."""

from collections.abc import Sequence
from contextlib import closing

from bayes_pe.errors import InputError
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.columns.table import Table, naming
from bayes_pe.readers.formats.containers import File
from bayes_pe.readers.formats.logs.evalplus import is_evalplus_record, read_evalplus_log
from bayes_pe.readers.formats.logs.harness import is_harness_record, read_harness_log
from bayes_pe.readers.formats.logs.inspect import (
    is_inspect_record,
    read_inspect_archive,
    read_inspect_log,
)
from bayes_pe.readers.formats.logs.log import Log
from bayes_pe.readers.formats.logs.promptfoo import is_promptfoo_record, read_promptfoo_logs
from bayes_pe.readers.formats.logs.table import logs_table
from bayes_pe.readers.formats.records import read_records

#: With any of these, results that are a plain table of records are read as one.
_OWN_ROLES = ("layout", "ids", "member", "columns", "answer", "count", "failed_if")


def _logs_in(file: File) -> list[Log]:
    with naming(file.name):
        if file.kind == "eval":
            return [read_inspect_archive(file)]
        if file.kind != "json":
            return []
        with closing(read_records(file.path, file.options)) as batches:
            first = next((records[0] for records, _ in batches if records), None)
        if isinstance(first, dict) and is_inspect_record(first):
            samples = first.get("samples")
            return [read_inspect_log(file, first, samples if isinstance(samples, list) else [])]
        if is_harness_record(first):
            return [read_harness_log(file)]
        if any(getattr(file.options, role) for role in _OWN_ROLES):
            return []
        if is_promptfoo_record(first) and file.options.mark in (None, "success"):
            return read_promptfoo_logs(file)
        return [read_evalplus_log(file)] if is_evalplus_record(first) else []


def open_logs(
    files: Sequence[File], name: str, options: Options
) -> tuple[Table, Options, str] | None:
    """A row for each vote, the options that read it and the tool's name; None for other files."""
    if not (logs := _logs_in(files[0])):
        return None
    for file in files[1:]:
        if not (more := _logs_in(file)):
            raise InputError(
                f"{file.name} is not an evaluation log, unlike the rest. Leave it out."
            )
        logs += more
    return *logs_table(logs, name, options), " and ".join(dict.fromkeys(log.tool for log in logs))
