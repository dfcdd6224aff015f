"""The logs of Inspect, as JSON or as .eval archives."""

import struct
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.formats.containers import File
from bayes_pe.readers.formats.files import check_unpacked, damaged, open_archive, readable
from bayes_pe.readers.formats.logs.log import Log, Vote, choose_scorer, details, wording
from bayes_pe.readers.formats.records import parse_json
from bayes_pe.votes.labels import MARKS, counted, is_number, normalise, quoted

_ZSTANDARD = 93
_GRADES = {"c": 1, "i": 0, "n": 0, "p": 0}


def is_inspect_record(record: Any) -> bool:
    spec = record.get("eval") if isinstance(record, dict) else None
    return isinstance(spec, dict) and "task" in spec and "model" in spec


def read_inspect_archive(file: File) -> Log:
    """The votes in a .eval file, read one sample at a time."""
    if file.options.container or file.options.encoding:
        raise InputError("A .eval file has one format. Leave out --container and --encoding.")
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
    kept = list(_essentials(samples, whole=file.options.extract is not None))
    found = list(dict.fromkeys(name for _, scores in kept for name in scores))
    scorer, notes = _choose(found, file.options.scorer) if found else (("", ""), [])
    votes, partial = [], 0
    for vote, scores in kept:
        if scorer in scores:
            value, answer = scores[scorer]
            mark, in_part = _grade(value, _dotted(scorer), vote.example)
            partial += in_part
            votes.append(vote._replace(answer=answer, mark=mark))
    if lost := len(kept) - len(votes):
        message = f"Left out {counted(lost, 'sample')} of {file.name} that failed or had no score."
        notes.append(Note("unscored_samples", message))
    if partial:
        message = f"{counted(partial, 'vote')} with partial credit read as wrong."
        notes.append(Note("partial_credit", message))
    if header.get("status", "started") != "success":
        notes.append(
            Note("unfinished_log", f"{file.name} is the log of a run that did not finish.")
        )
    task, model, run = (str(header["eval"].get(key, "")) for key in ("task", "model", "task_id"))
    votes.sort(key=lambda vote: vote.sample)
    return Log(file, votes, task, model, notes, run and f"{run} {task} {model}")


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


def _essentials(samples: Iterable[Any], whole: bool) -> Iterator[tuple[Vote, dict[Any, Any]]]:
    """Each sample as a vote with no mark yet, and its (value, answer) by (scorer, key)."""
    seen: Counter[str] = Counter()
    for row, sample in enumerate(samples, 1):
        if not isinstance(sample, dict) or "id" not in sample:
            raise InputError("A sample in the log has no id. Write the log again with Inspect.")
        target, text = sample.get("target"), _objects(sample).get("output", {}).get("completion")
        target = ", ".join(map(str, target)) if isinstance(target, list) else target
        models = _objects(sample.get("model_usage")).values()
        usage = [normalise(model.get("total_tokens")) for model in models]
        tokens = sum(map(float, usage)) if usage and all(map(is_number, usage)) else None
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
        yield vote, scores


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
