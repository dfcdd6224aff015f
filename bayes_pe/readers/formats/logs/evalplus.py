"""The `eval_results.json` of EvalPlus."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from bayes_pe.answers.labels import quoted
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.formats.containers import File, bare_name
from bayes_pe.readers.formats.logs.log import Log, Vote, choose_scorer, field_at
from bayes_pe.readers.formats.records import each_record

_PASSED = ("pass", "success")
#: What is left of a file's name after these, if anything, is its model.
_STOCK_WORDS = re.compile(r"^samples(?![^-_.])|[-_.]sanitized|[-_.]?eval_results$")


def is_evalplus_record(record: Any) -> bool:
    keys = record.keys() if isinstance(record, dict) else set()
    return {"task_id", "base_status"} <= keys or {"id", "nfiles", "base", "plus"} <= keys


def read_evalplus_log(file: File) -> Log:
    """A mark for each solution. To pass the plus tests, it must pass the base ones too."""
    solutions = list(_solutions(file))
    extended = all(plus is not None for _, _, _, plus in solutions)
    suites = ["plus", "base"] if extended else ["base"]
    wanted, field = file.options.scorer, file.options.mark
    if field is not None:
        if wanted is not None or field not in [f"{suite}_status" for suite in suites]:
            raise InputError(
                "EvalPlus's tests give the marks. Leave out --mark, and name one of "
                f"{quoted(suites)} in --scorer (scorer=)."
            )
        wanted = field.removesuffix("_status")
    suite = choose_scorer(suites, wanted or suites[0], "sets of tests")[0]
    notes = []
    if not extended and wanted is None:
        message = (
            f"{file.name} has results of the base tests only. To read those from every file, give "
            "--scorer base (scorer='base')."
        )
        notes.append(Note("base_tests_only", message))
    seen: Counter[str] = Counter()
    votes = []
    for row, task, base, plus in solutions:
        seen[task] += 1
        mark = int(base in _PASSED and (suite == "base" or plus in _PASSED))
        votes.append(Vote(task, None, mark, None, None, {}, row, 0, seen[task]))
    benchmark = next(iter(seen), "").rpartition("/")[0]
    model = _STOCK_WORDS.sub("", bare_name(file.path)).strip("-_.") or file.path.parent.name
    return Log(file, votes, f"EvalPlus results, {suite} tests", benchmark, model, notes)


def _solutions(file: File) -> Iterator[tuple[int, str, Any, Any]]:
    """Each solution's row, task, and status under the base and the plus tests."""
    for record, row in each_record(file.path, file.options):
        if not is_evalplus_record(record):
            raise InputError(f"Row {row} is not a result of EvalPlus. Remove it.")
        if "base_status" in record:
            yield row, str(record["task_id"]), record["base_status"], record.get("plus_status")
            continue
        # Early releases have a row for each task, with lists of [status, each test's result].
        for at in range(len(record["base"]) if isinstance(record["base"], list) else 0):
            base, plus = (field_at(record, suite, at, 0) for suite in ("base", "plus"))
            yield row, str(record["id"]), base, plus
