"""The per-sample logs that lm-evaluation-harness writes under --log_samples."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.formats.containers import File, bare_name
from bayes_pe.readers.formats.logs.log import Log, Vote, choose_scorer, details
from bayes_pe.readers.formats.records import read_records

_NAME = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT.*")
_METRICS = ("acc", "exact_match", "acc_norm", "em", "math_verify")


def is_harness_record(record: Any) -> bool:
    return isinstance(record, dict) and {"doc_id", "resps", "filtered_resps"} <= record.keys()


def read_harness_log(file: File) -> Log:
    """The votes under one of a log's filters."""
    by_filter: dict[str, list[dict[str, Any]]] = {}
    seen: Counter[str] = Counter()
    for records, lines in read_records(file.path, file.options):
        for record, line in zip(records, lines, strict=True):
            if not is_harness_record(record) or not _is_list(record["filtered_resps"]):
                raise InputError(
                    f"Line {line} is not a sample of lm-evaluation-harness. Remove it."
                )
            # Logs from before filters were named repeat each document once for each filter.
            seen[str(record["doc_id"])] += 1
            name = str(record.get("filter", seen[str(record["doc_id"])]))
            by_filter.setdefault(name, []).append(_essentials(record, line, file))
    name, notes = choose_scorer(list(by_filter), file.options.scorer, "filters")
    samples = by_filter[name]
    if any(sample["unused"] for sample in samples):
        message = (
            "The log has several responses to each question, but its filter kept one answer. To "
            "count them all, give the pattern of the final answer in --extract (extract=)."
        )
        notes.append(Note("unused_responses", message))
    votes = list(_votes(samples))
    named = _NAME.fullmatch(bare_name(file.path))
    return Log(file, votes, task=named[1] if named else "", notes=notes)


def _is_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value)


def _essentials(record: dict[str, Any], line: int, file: File) -> dict[str, Any]:
    """What scoring needs from a record, without its prompts."""
    filtered, raw = record["filtered_resps"], record["resps"]
    raw = raw[0] if _is_list(raw) and _is_list(raw[0]) else []
    sample = {"id": record["doc_id"], "target": record.get("target"), "line": line}
    sample.update(details=details("doc", record.get("doc")), mark=_mark(record), unused=False)
    scores = [_log_likelihood(response) for response in filtered]
    if None not in scores:
        requests: Any = record.get("arguments")
        requests = list(requests.values()) if isinstance(requests, dict) else requests
        requests = [_request(request) for request in requests] if _is_list(requests) else []
        # Mutual information asks for each choice again, with no context.
        width = len(scores) // (2 if "acc_mutual_info" in record else 1)
        best = max(range(width), key=lambda at: scores[at] or 0.0, default=0)
        sample.update(choices=requests[:width], answers=[best if width > 1 else None])
        sample["mark"] = _as_mark(record.get("acc"))
    elif file.options.extract is not None and raw:
        sample.update(answers=raw, mark=None)
    elif isinstance(filtered[0], list):
        sample.update(answers=filtered[0], mark=sample["mark"] if len(filtered[0]) == 1 else None)
    else:
        sample.update(answers=filtered[:1], unused=len(raw) > 1)
    return sample


def _log_likelihood(response: Any) -> float | None:
    """The score in a [log-likelihood, is greedy] pair, which the harness saves as text."""
    if isinstance(response, list) and len(response) == 2 and str(response[1]) in ("True", "False"):
        try:
            score = float(response[0])
        except (TypeError, ValueError, OverflowError):
            return None
        return -math.inf if math.isnan(score) else score
    return None


def _request(request: Any) -> str:
    """The continuation that a request scores."""
    parts = list(request.values()) if isinstance(request, dict) else request
    return str(parts[1]).strip() if isinstance(parts, list) and len(parts) > 1 else ""


def _as_mark(value: Any) -> int | None:
    return {"0": 0, "0.0": 0, "False": 0, "1": 1, "1.0": 1, "True": 1}.get(str(value))


def _mark(record: dict[str, Any]) -> int | None:
    listed = record["metrics"] if isinstance(record.get("metrics"), list) else []
    names = [name for name in (*_METRICS, *map(str, listed)) if name in record]
    return _as_mark(record[names[0]]) if names else None


def _votes(samples: list[dict[str, Any]]) -> Iterator[Vote]:
    chosen = all("choices" in sample for sample in samples)
    truths = _true_choices(samples) if chosen else [sample["target"] for sample in samples]
    for at, sample in enumerate(samples):
        truth = None if truths is None else truths[at]
        for answer in sample["answers"]:
            yield Vote(
                sample["id"], answer, sample["mark"], truth, None, sample["details"], sample["line"]
            )


def _true_choices(samples: list[dict[str, Any]]) -> list[Any] | None:
    """The position of each right choice. A target is that position or the choice's text."""

    def by_position(sample: dict[str, Any]) -> int | None:
        positions = list(map(str, range(len(sample["choices"]))))
        return int(sample["target"]) if str(sample["target"]) in positions else None

    def by_text(sample: dict[str, Any]) -> int | None:
        target = str(sample["target"]).strip()
        return sample["choices"].index(target) if sample["choices"].count(target) == 1 else None

    for reading in (by_position, by_text):
        truths = [reading(sample) for sample in samples]
        if all(
            truth is not None and sample["mark"] in (None, sample["answers"] == [truth])
            for truth, sample in zip(truths, samples, strict=True)
        ) and any(sample["answers"] != [None] for sample in samples):
            return truths
    return None
