"""The logs of Inspect, as JSON or as .eval archives."""

import json
import struct
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from bayes_pe.answers.labels import MARKS, counted, normalise, quoted
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.formats.containers import File
from bayes_pe.readers.formats.files import check_unpacked, damaged, open_archive, readable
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
from bayes_pe.readers.formats.records import parse_json

_ZSTANDARD = 93
_GRADES = {"c": 1, "i": 0, "n": 0, "p": 0}


def is_inspect_record(record: Any) -> bool:
    spec = record.get("eval") if isinstance(record, dict) else None
    return isinstance(spec, dict) and "task" in spec and "model" in spec


def read_inspect_archive(file: File) -> Log:
    """The votes in a .eval file, read one sample at a time."""
    if file.options.container or file.options.encoding or file.options.rows:
        raise InputError(
            "A .eval file has one format. Leave out --container, --encoding and --rows."
        )
    with readable(), open_archive(file.path) as archive:
        # A name that was written again stands for its last entry.
        entries = {entry.filename: entry for entry in archive.infolist()}
        header = _entry(file, archive, entries.get("header.json") or entries["_journal/start.json"])
        if not is_inspect_record(header):
            raise InputError("This archive is not a log of Inspect. Unpack it, and give the votes.")
        kept = [entry for name, entry in entries.items() if name.startswith("samples/")]
        samples = (_entry(file, archive, entry) for entry in kept if not entry.is_dir())
        return read_inspect_log(file, header, samples)


def read_inspect_log(file: File, header: dict[str, Any], samples: Iterable[Any]) -> Log:
    """The votes of one scorer: a vote for each sample that it scored in each epoch."""
    if file.options.mark not in (None, "mark"):
        raise InputError("Inspect's scorers give the marks. Use --scorer (scorer=), not --mark.")
    every = list(_essentials(samples, header, whole=file.options.extract is not None))
    kept = [(vote, scores) for vote, scores in every if scores is not None]
    if every and not kept:
        raise InputError("Every sample has been invalidated. Run the task again, or leave it out.")
    found = list(dict.fromkeys(name for _, scores in kept for name in scores))
    scorer, notes = _choose(found, file.options.scorer) if found else (("", ""), [])
    votes, partial = [], 0
    for vote, scores in kept:
        if scorer in scores:
            value, answer = scores[scorer]
            mark, in_part = _grade(value, _dotted(scorer), vote.example)
            partial += in_part
            truth = _truth(vote, scorer[0])
            votes.append(vote._replace(answer=answer, mark=mark, truth=truth))
    if invalid := len(every) - len(kept):
        message = f"Left out {counted(invalid, 'invalidated sample')} of {file.name}."
        notes.append(Note("invalidated_samples", message))
    if lost := len(kept) - len(votes):
        message = f"Left out {counted(lost, 'sample')} of {file.name} that failed or had no score."
        notes.append(Note("unscored_samples", message))
    notes += partial_credit(partial)
    if header.get("status", "started") != "success":
        notes.append(
            Note("unfinished_log", f"{file.name} is the log of a run that did not finish.")
        )
    task, model, run = (str(header["eval"].get(key, "")) for key in ("task", "model", "task_id"))
    votes.sort(key=lambda vote: vote.sample)
    given = header["eval"].get("task_args")
    arguments = sorted(given.items()) if isinstance(given, dict) else []
    variant = ", ".join(f"{name}={value}" for name, value in arguments)
    shuffled = bool(field_at(header, "eval", "dataset", "shuffled"))
    run = run and f"{run} {task} {model}"
    return Log(file, votes, "Inspect log", task, model, notes, run, variant, shuffled)


def _truth(vote: Vote, scorer: str) -> Any:
    """Any one of several targets is right, but for `choice`, which wants all their letters."""
    if isinstance(vote.truth, list) and (scorer.startswith("choice") or len(vote.truth) < 2):
        return ", ".join(sorted(map(str, vote.truth)))
    return vote.truth


def _dotted(score: tuple[str, str]) -> str:
    return ".".join(filter(None, score))


def _choose(found: list[tuple[str, str]], wanted: str | None) -> tuple[tuple[str, str], list[Note]]:
    """One (scorer, key). The key is empty unless the scorer's value is a mapping."""
    named = [score for score in found if wanted == _dotted(score)]
    named = named or [score for score in found if (wanted or found[0][0]) in score]
    if len(named) > 1:
        keys = quoted(map(_dotted, named), 12)
        raise InputError(f"The scores are {keys}. Name the one that marks in --scorer (scorer=).")
    names = list(map(_dotted, found))
    notes = choose_scorer(names, _dotted(named[0]) if wanted and named else wanted, "scorers")[1]
    return named[0], notes


def _essentials(
    samples: Iterable[Any], header: dict[str, Any], whole: bool
) -> Iterator[tuple[Vote, dict[Any, Any] | None]]:
    """Each sample as a vote with no mark yet, and its (value, answer) by (scorer, key).

    A sample that was invalidated has None for those.
    """
    seen: Counter[str] = Counter()
    for row, sample in enumerate(samples, 1):
        if not isinstance(sample, dict) or "id" not in sample:
            raise InputError("A sample in the log has no id. Write the log again with Inspect.")
        target, text = sample.get("target"), _objects(sample).get("output", {}).get("completion")
        tokens = _tokens(sample, str(header["eval"]["model"]))
        scores: dict[tuple[str, str], Any] = {}
        said = text
        for name, score in _objects(sample.get("scores")).items():
            value, answer = score.get("value"), text if whole and text else score.get("answer")
            # Older logs have no completion, but scorers that match text give it as explanation.
            said = said or score.get("explanation")
            # These say that the model gave no answer, rather than that the log kept none.
            if answer is None and (value == "N" or score.get("reason")):
                answer = ""
            values = value if isinstance(value, dict) else {"": value}
            scores |= {(name, key): (v, answer) for key, v in values.items() if normalise(v)}
        seen[str(sample["id"])] += 1
        epoch = sample["epoch"] if type(sample.get("epoch")) is int else seen[str(sample["id"])]
        about = details("metadata", sample.get("metadata"))
        vote = Vote(sample["id"], None, None, target, tokens, about, row, wording(said), epoch)
        choices = tuple(map(str, _listed(sample.get("choices"))))
        vote = vote._replace(question=_question(sample.get("input"), choices), choices=choices)
        yield vote, None if sample.get("invalidation") else scores


def _question(given: Any, choices: tuple[str, ...]) -> int | None:
    """A stand-in for a sample's input, without the ids that each run gives its messages."""
    if isinstance(given, list):
        given = [[field_at(message, part) for part in ("role", "content")] for message in given]
    return None if given is None else hash(json.dumps([given, sorted(choices)], sort_keys=True))


def _tokens(sample: dict[str, Any], model: str) -> float | None:
    """What the answer took, without what a model took to grade it."""
    usage = _objects(sample.get("model_usage"))
    events = [event for event in _listed(sample.get("events")) if isinstance(event, dict)]
    solving, grading = _calls(events)
    if grading:
        spent = [field_at(call, "output", "usage") for call in solving]
        spent = [each for each in spent if each is not None]
    else:
        # With no record of the calls, another model can only be taken for a grader.
        spent = list(usage.values()) if solving or model not in usage else [usage[model]]
    totals = [number_at(each, "total_tokens") for each in spent]
    return None if not totals or None in totals else sum(filter(None, totals))


def _calls(events: list[dict[str, Any]]) -> tuple[list[Any], list[Any]]:
    """The calls to models outside the scorers, and inside them."""
    solving: list[Any] = []
    grading: list[Any] = []
    spans: set[str] = set()
    in_step = False
    for event in events:
        kind, scores = event.get("event"), event.get("type") in ("scorer", "scorers")
        if kind == "span_begin" and (scores or str(event.get("parent_id")) in spans):
            spans.add(str(event.get("id")))
        elif kind == "step" and scores:
            # Logs from before there were spans mark a step's beginning and its end.
            in_step = event.get("action") == "begin"
        elif kind == "model":
            (grading if in_step or str(event.get("span_id")) in spans else solving).append(event)
    return solving, grading


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _objects(value: Any) -> dict[str, dict[str, Any]]:
    items = value.items() if isinstance(value, dict) else ()
    return {name: item for name, item in items if isinstance(item, dict)}


def _grade(value: Any, scorer: str, example: Any) -> tuple[int, bool]:
    """A score as a mark, and whether it was partial credit."""
    key = normalise(value)
    if key in _GRADES or key in MARKS:
        return int(_GRADES.get(key, MARKS.get(key, 0))), key == "p"
    if key.startswith("0.") and key[2:].isdecimal():
        return 0, True
    raise InputError(
        f"Scorer {scorer!r} gives sample {example!r} the value {key[:60]!r}, which is neither "
        "right nor wrong. Name another in --scorer (scorer=)."
    )


def _entry(file: File, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Any:
    check_unpacked(entry.file_size)
    try:
        data = _zstandard(file, entry) if entry.compress_type == _ZSTANDARD else archive.read(entry)
    except (RuntimeError, ValueError, struct.error) as error:
        raise damaged(error) from None
    return next(iter(parse_json(data.decode(errors="replace"))[0]), None)


def _zstandard(file: File, entry: zipfile.ZipInfo) -> bytes:
    """An entry that `zipfile` cannot unpack before Python 3.14."""
    with open(file.path, "rb") as stream:
        # The local header is 30 bytes, and ends with the lengths of the two fields that follow it.
        stream.seek(entry.header_offset + 26)
        stream.seek(sum(struct.unpack("<HH", stream.read(4))), 1)
        check_unpacked(entry.compress_size)
        packed = stream.read(entry.compress_size)
    with pa.CompressedInputStream(pa.BufferReader(packed), "zstd") as unpacked:
        return bytes(unpacked.read(entry.file_size))
