"""The results of promptfoo, as JSON or JSON Lines."""

import json
from collections import Counter
from typing import Any

from bayes_pe.answers.labels import counted
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.formats.containers import File
from bayes_pe.readers.formats.logs.log import (
    Log,
    Vote,
    choose_scorer,
    details,
    field_at,
    number_at,
    partial_credit,
    wording,
)
from bayes_pe.readers.formats.records import each_record

#: The `failureReason` of a call that raised an error, as against an assertion that failed.
_ERROR = 2
_ORDER = ("test", "prompt")
_PARTS = ("description", "assert")


def is_promptfoo_record(record: Any) -> bool:
    keys = record.keys() if isinstance(record, dict) else set()
    return {"provider", "success"} <= keys and ("testIdx" in keys or {"vars", "prompt"} <= keys)


def read_promptfoo_logs(file: File) -> list[Log]:
    """A log for each provider and prompt. A test that is repeated is one example."""
    results = []
    for record, row in each_record(file.path, file.options):
        if not is_promptfoo_record(record) or not isinstance(record["success"], bool):
            raise InputError(f"Row {row} is not a result of promptfoo. Remove it.")
        results.append((row, record))
    results.sort(key=lambda result: [number_at(result[1], f"{by}Idx") or 0 for by in _ORDER])
    metrics = dict.fromkeys(name for _, record in results for name in _scores(record))
    scorer = choose_scorer(list(metrics), file.options.scorer or "success", "scores")[0]
    columns: dict[tuple[str, str, str], list[Vote]] = {}
    examples: dict[int, Any] = {}
    repeats: Counter[Any] = Counter()
    partial = 0
    for row, record in results:
        column, question = _column(record), _question(record)
        example = examples.setdefault(question, record.get("testIdx", len(examples)))
        repeats[column, question] += 1
        score = number_at(_scores(record), scorer)
        if score is None or _unscored(record):
            continue
        partial += 0 < score < 1
        vote = _vote(record, example, int(score >= 1), row)
        vote = vote._replace(sample=repeats[column, question], question=question)
        columns.setdefault(column, []).append(vote)
    if not columns:
        raise InputError("Every result is an error or has no assertion. Run the tests with some.")
    notes = partial_credit(partial)
    if lost := len(results) - sum(map(len, columns.values())):
        message = f"Left out {counted(lost, 'result')} of {file.name} with an error or no score."
        notes.append(Note("unscored_samples", message))
    return [
        Log(file, votes, "promptfoo results", "", name, notes, variant=file.name, numbered=True)
        for name, votes in zip(_names(list(columns)), columns.values(), strict=True)
    ]


def _scores(record: dict[str, Any]) -> dict[str, Any]:
    named = record.get("namedScores")
    return {**(named if isinstance(named, dict) else {}), "success": record["success"]}


def _unscored(record: dict[str, Any]) -> bool:
    """Whether the call failed, or the test passed only because it asserts nothing."""
    if "failureReason" in record:
        failed = record["failureReason"] == _ERROR
    else:
        failed = bool(record.get("error")) and not record.get("gradingResult")
    return failed or field_at(record, "gradingResult", "reason") == "No assertions"


def _variables(record: dict[str, Any]) -> dict[str, Any]:
    """A test's own variables, without those that a run adds."""
    given = field_at(record, "testCase", "vars") or record.get("vars")
    items = given.items() if isinstance(given, dict) else ()
    return {name: value for name, value in items if not name.startswith("_")}


def _question(record: dict[str, Any]) -> int:
    """What a test asks. Its `testIdx` will not do, since each repeat has a new one."""
    asked = [_variables(record), *(field_at(record, "testCase", part) for part in _PARTS)]
    return hash(json.dumps(asked if any(asked) else record.get("testIdx"), sort_keys=True))


def _column(record: dict[str, Any]) -> tuple[str, str, str]:
    """The provider, the prompt, and their position in promptfoo's table."""
    provider = field_at(record, "provider", "label") or field_at(record, "provider", "id")
    prompt = field_at(record, "prompt", "label") or field_at(record, "prompt", "display")
    return str(provider or record["provider"]), str(prompt or ""), str(record.get("promptIdx"))


def _names(columns: list[tuple[str, str, str]]) -> list[str]:
    """The provider, the prompt or both: whichever tells the columns apart."""
    providers = [provider for provider, _, _ in columns]
    prompts = [" ".join(prompt.split())[:40] for _, prompt, _ in columns]
    both = [f"{provider}: {prompt}" for provider, prompt in zip(providers, prompts, strict=True)]
    for names in (providers, both):
        if len({name.casefold() for name in names}) == len(columns):
            return names
    return [f"{provider} ({at})" for at, provider in enumerate(providers, 1)]


def _vote(record: dict[str, Any], example: Any, mark: int, row: int) -> Vote:
    output = field_at(record, "response", "output")
    if isinstance(output, dict | list):
        output = json.dumps(output, sort_keys=True)
    tokens = number_at(record, "response", "tokenUsage", "total") or None
    about = details("vars", _variables(record))
    about |= details("metadata", field_at(record, "testCase", "metadata"))
    return Vote(example, output, mark, None, tokens, about, row, wording(output), None)
