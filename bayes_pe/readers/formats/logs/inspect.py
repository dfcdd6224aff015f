"""The logs of Inspect, as JSON or as .eval archives."""

import struct
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.formats.containers import File
from bayes_pe.readers.formats.files import check_unpacked, damaged, open_archive, readable
from bayes_pe.readers.formats.logs.log import Log, Vote, choose_scorer, details
from bayes_pe.readers.formats.records import parse_json
from bayes_pe.votes.labels import MARKS, counted, is_number, normalise

_ZSTANDARD = 93
_GRADES = {"c": 1, "i": 0, "n": 0, "p": 0}


def is_inspect_record(record: Any) -> bool:
    spec = record.get("eval") if isinstance(record, dict) else None
    return isinstance(spec, dict) and "task" in spec and "model" in spec


def read_inspect_archive(file: File) -> Log:
    """The votes in a .eval file, read one sample at a time."""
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
    """The votes of one scorer: a vote for each sample in each epoch."""
    kept = list(_essentials(samples))
    scorers = list(dict.fromkeys(name for sample in kept for name in sample["scores"]))
    if not scorers:
        raise InputError("The log has no scored samples. Run `inspect score` on it.")
    scorer, notes = choose_scorer(scorers, file.options.scorer, "scorers")
    votes, partial = [], 0
    for number, sample in enumerate(kept, 1):
        value, answer = sample["scores"].get(scorer, (None, None))
        mark, in_part = _grade(value, scorer, sample["id"])
        partial += in_part
        answer = None if mark is None else answer
        target, cost = sample["target"], sample["tokens"]
        votes.append(Vote(sample["id"], answer, mark, target, cost, sample["details"], number))
    if partial:
        message = f"{counted(partial, 'vote')} with partial credit read as wrong."
        notes.append(Note("partial_credit", message))
    if header.get("status", "started") != "success":
        notes.append(
            Note("unfinished_log", f"{file.name} is the log of a run that did not finish.")
        )
    return Log(file, votes, str(header["eval"]["task"]), str(header["eval"]["model"]), notes)


def _essentials(samples: Iterable[Any]) -> Iterator[dict[str, Any]]:
    for sample in samples:
        if not isinstance(sample, dict) or "id" not in sample:
            raise InputError("A sample in the log has no id. Write the log again with Inspect.")
        target = sample.get("target")
        models = _objects(sample.get("model_usage")).values()
        usage = [normalise(model.get("total_tokens")) for model in models]
        scores = _objects(sample.get("scores"))
        yield {
            "id": sample["id"],
            "target": ", ".join(map(str, target)) if isinstance(target, list) else target,
            "scores": {name: (s.get("value"), s.get("answer")) for name, s in scores.items()},
            "tokens": sum(map(float, usage)) if usage and all(map(is_number, usage)) else None,
            "details": details("metadata", sample.get("metadata")),
        }


def _objects(value: Any) -> dict[str, dict[str, Any]]:
    items = value.items() if isinstance(value, dict) else ()
    return {name: item for name, item in items if isinstance(item, dict)}


def _grade(value: Any, scorer: str, example: Any) -> tuple[int | None, bool]:
    """A score as a mark, and whether it was partial credit."""
    key = normalise(value)
    if not key:
        return None, False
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
