"""The per-sample logs that lm-evaluation-harness writes under --log_samples."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from bayes_pe.answers.labels import is_number, normalise, quoted
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.columns.paths import from_text
from bayes_pe.readers.formats.containers import File, bare_name
from bayes_pe.readers.formats.logs.log import Log, Vote, choose_scorer, details, wording
from bayes_pe.readers.formats.records import each_record

_NAME = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT.*")
#: Metrics that are the share of a question's responses that are right.
_SHARES = ("pass@1", "pass_at_1")
_METRICS = ("acc", "exact_match", "acc_norm", "em", "math_verify", *_SHARES)


def is_harness_record(record: Any) -> bool:
    return isinstance(record, dict) and {"doc_id", "resps", "filtered_resps"} <= record.keys()


def read_harness_log(file: File) -> Log:
    """The votes under one of a log's filters."""
    by_filter: dict[str, list[dict[str, Any]]] = {}
    seen: Counter[str] = Counter()
    for record, line in each_record(file.path, file.options):
        if not is_harness_record(record) or not _is_list(record["filtered_resps"]):
            raise InputError(f"Line {line} is not a sample of lm-evaluation-harness. Remove it.")
        # Logs from before filters were named repeat each document once for each filter.
        seen[str(record["doc_id"])] += 1
        name = str(record.get("filter", seen[str(record["doc_id"])]))
        by_filter.setdefault(name, []).append(_essentials(record, line, file))
    name, notes = choose_scorer(list(by_filter), file.options.scorer, "filters")
    samples = by_filter[name]
    metric = _metric(samples, file)
    if any(sample["unused"] for sample in samples):
        message = (
            "The log has several responses to each question, but its filter kept one answer. To "
            "count them all, give the pattern of the final answer in --extract (extract=)."
        )
        notes.append(Note("unused_responses", message))
    if file.options.extract and (metric in _SHARES or "choices" in samples[0]):
        raise InputError("The task's answers are not text. Leave out --extract (extract=).")
    _unpack_targets(samples)
    votes = list(_votes(samples, metric))
    named = _NAME.fullmatch(bare_name(file.path))
    return Log(
        file, votes, "lm-evaluation-harness log", task=named[1] if named else "", notes=notes
    )


def _is_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value)


def _essentials(record: dict[str, Any], line: int, file: File) -> dict[str, Any]:
    """What scoring needs from a record, without its prompts."""
    filtered, raw = record["filtered_resps"], record["resps"]
    raw = raw[0] if _is_list(raw) and _is_list(raw[0]) else []
    listed = record["metrics"] if _is_list(record.get("metrics")) else []
    metrics = {name: record[name] for name in (*_METRICS, *map(str, listed)) if name in record}
    sample = {"id": record["doc_id"], "target": record.get("target"), "line": line}
    sample.update(details=details("doc", record.get("doc")), metrics=metrics, unused=False)
    document = record.get("doc")
    sample["target_is_text"] = isinstance(document, dict) and sample["target"] in document.values()
    sample["wording"] = wording(raw[0] if raw else None)
    scores = [_log_likelihood(response) for response in filtered]
    if None not in scores:
        requests: Any = record.get("arguments")
        requests = list(requests.values()) if isinstance(requests, dict) else requests
        requests = [_request(request) for request in requests] if _is_list(requests) else []
        # Mutual information asks for each choice again, with no context.
        width = len(scores) // (2 if "acc_mutual_info" in record else 1)
        sample.update(choices=(requests + [""] * width)[:width], scores=scores)
    elif file.options.extract is not None and raw:
        sample.update(answers=raw)
    elif isinstance(filtered[0], list):
        sample.update(answers=filtered[0])
    else:
        sample.update(answers=filtered[:1], unused=len(raw) > 1)
    return sample


def _unpack_targets(samples: list[dict[str, Any]]) -> None:
    """Undo the printing of a list of right answers, unless the task is to write such a list."""
    written = [sample for sample in samples if "answers" in sample]
    listed = [sample for sample in written if _printed_list(sample["target"])]
    if any(
        normalise(sample["target"]).replace(" ", "") in normalise(answer).replace(" ", "")
        for sample in listed
        for answer in sample["answers"]
    ):
        return
    for sample in listed:
        if not sample["target_is_text"]:
            sample["target"] = _printed_list(sample["target"])


def _printed_list(target: Any) -> list[Any] | None:
    found = from_text(target)
    flat = _is_list(found) and all(isinstance(each, str | int | float) for each in found)
    return found if flat else None


def _metric(samples: list[dict[str, Any]], file: File) -> str | None:
    """The metric that marks the votes; None if they are to be compared with the target."""
    wanted, text = file.options.mark, "answers" in samples[0]
    found = [name for name, value in samples[0]["metrics"].items() if is_number(normalise(value))]
    marks = [name for name in found if all(_marks(sample, name) for sample in samples)]
    if wanted in marks:
        return wanted
    if wanted not in (None, "mark"):
        raise InputError(
            f"--mark (mark=) is {wanted!r}, but the metrics that mark each response right or wrong "
            f"are: {quoted(marks) or 'none'}. Name one of them, or leave it out."
        )
    # The target of a program is its tests, which no answer is to be compared with.
    compared = text and not any(name.startswith(("pass@", "pass_at")) for name in found)
    several = text and len(samples[0]["answers"]) > 1
    if compared and (several or file.options.extract or file.options.cells == "answers"):
        return None
    if found and not marks:
        raise InputError(
            f"None of the task's metrics ({quoted(found)}) marks a response right or wrong. Use a "
            f"task that scores each one 0 or 1{', or give --cells answers' * compared}."
        )
    return marks[0] if marks else None


def _marks(sample: dict[str, Any], metric: str | None) -> list[Any]:
    """A mark for each of a sample's responses, if the metric tells how many are right."""
    value, votes = normalise(sample["metrics"].get(metric)), len(sample.get("answers", [0]))
    right = float(value) * votes if is_number(value) and (votes == 1 or metric in _SHARES) else -1
    whole = 0 <= right <= votes and abs(right - round(right)) < 1e-9
    return [int(at < round(right)) for at in range(votes)] if whole else []


def _choice(sample: dict[str, Any], metric: str | None) -> int | None:
    """The position of the choice that a metric picks."""
    choices, scores = sample["choices"], sample["scores"]

    def score(at: int) -> Any:
        if metric in ("acc_norm", "acc_bytes"):
            units = choices[at] if metric == "acc_norm" else choices[at].encode(errors="replace")
            return scores[at] / len(units) if units else -math.inf
        return scores[at] - (scores[at - len(choices)] if metric == "acc_mutual_info" else 0)

    return max(range(len(choices)), key=score) if len(choices) > 1 else None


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


def _votes(samples: list[dict[str, Any]], metric: str | None) -> Iterator[Vote]:
    for sample in samples:
        answers = [_choice(sample, metric)] if "choices" in sample else sample["answers"]
        sample["marks"] = _marks(sample, metric) or [None] * len(answers)
        sample["answers"] = [None] * len(answers) if metric in _SHARES else answers
    chosen = all("choices" in sample for sample in samples)
    truths = _true_choices(samples) if chosen else [sample["target"] for sample in samples]
    for at, sample in enumerate(samples):
        truth = None if truths is None or metric in _SHARES else truths[at]
        about = truth, None, sample["details"], sample["line"], sample["wording"]
        unordered = metric in _SHARES and len(sample["marks"]) > 1
        for place, mark in enumerate(sample["marks"]):
            # Unless the targets bear it out, the choice that another metric made is not known.
            unknown = truths is None and metric != "acc" and mark == 0
            answer = None if unknown else sample["answers"][place]
            yield Vote(sample["id"], answer, mark, *about, None if unordered else place + 1)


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
            truth is not None and sample["marks"][0] in (None, sample["answers"] == [truth])
            for truth, sample in zip(truths, samples, strict=True)
        ) and any(sample["answers"] != [None] for sample in samples):
            return truths
    return None
