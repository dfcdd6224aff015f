"""A vote table as it was given, and the one path from there to the fields of `Votes`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT, ABSTAINED, blocks
from bayes_pe.answers.coding import Coded, check_shape, join
from bayes_pe.answers.labels import FAILURES, MARKS, NULLS, counted, normalise, quoted
from bayes_pe.answers.matching import Matching
from bayes_pe.answers.scheme import Census, Reading, Scheme, choose_scheme
from bayes_pe.build.extras import check_groups
from bayes_pe.errors import InputError
from bayes_pe.notes import Note

_LEFT_OUT = {
    "no_truth": "no truth",
    "no_votes": "no vote",
    "no_weight": "a weight of zero",
}
_OF_LABELS = ("truth", "also_right", "chances")
_PER_VOTE = {"costs": np.nan, "scores": np.nan, "also_right": False}


@dataclass(frozen=True, eq=False)
class RawVotes:
    """Votes of the right shape whose texts have not been interpreted yet.

    Attributes
    ----------
    answers, counts
        One of the two: a coded (example, member) table, or right votes and all votes.
    graded : bool
        The cells mark votes as right or wrong.
    listed : bool
        The votes came as a list of answers per example.
    extras : mapping
        Checked `ids`, `groups`, `weights`, `clusters` and `costs`, where given; and for a
        histogram, the `times` that each row stands for an example. `voters`, `also_right`,
        `scores`, `soft_votes`, `places` and `chances` are as in `Votes`.
    """

    answers: Coded | None = None
    counts: NDArray[Any] | None = None
    truth: Coded | None = None
    members: tuple[str, ...] | None = None
    graded: bool = False
    listed: bool = False
    extras: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    #: The pattern that took these answers out of whole responses.
    extract: re.Pattern[str] | None = None
    #: Each answer is a set of labels, which have been put in order.
    sets: bool = False

    def __len__(self) -> int:
        table = self.counts if self.answers is None else self.answers.codes
        assert table is not None
        return len(table)

    @property
    def examples(self) -> int:
        return int(self.extras["times"].sum()) if "times" in self.extras else len(self)

    def census(self) -> Census:
        truths = frozenset(self.truth.texts if self.truth else ())
        if self.answers is None:
            return Census(truths, frozenset(), self.examples, 0, 0)
        table = self.answers
        blanks = table.count([code for code, text in enumerate(table.texts) if not text])
        votes = table.codes.size - table.count([ABSENT] if table.gaps else [])
        return Census(truths, frozenset(table.texts), len(self), votes, blanks)


def votes_fields(raw: RawVotes, reading: Reading) -> dict[str, Any]:
    """The fields of `Votes` for a whole table."""
    if not (reading.scored or raw.graded) and raw.truth is not None:
        # All that a truth can tell is that a word such as "none" is an answer.
        words = {reading.key(t) for t in raw.truth.texts if normalise(t) in FAILURES - NULLS}
        raw = replace(raw, truth=None)
        reading = replace(reading, words=(*reading.words, *words))
    scheme, notes = choose_scheme(raw.census(), reading, graded=raw.graded, listed=raw.listed)
    fields, losses = encode(raw, scheme, reading)
    notes += loss_notes(losses, raw.examples)
    notes += repeated_ids(fields.get("ids"), fields["truth"], "clusters" in fields)
    if "chances" in fields and scheme.kind == "classes" and reading.classes is None:
        notes += _unvoted_labels(raw.census(), reading)
    return {**fields, "notes": (*raw.notes, *notes)}


def _unvoted_labels(census: Census, reading: Reading) -> list[Note]:
    """Labels that a person typed, of which a slip would count against every member."""
    voted = {"", *map(reading.key, census.answers)}
    if not (odd := sorted(text for text in census.truths if reading.key(text) not in voted)):
        return []
    message = (
        f"No member ever says the label {quoted(odd)}, so every vote on it is wrong. Correct it if "
        "it is misspelt; if not, list all the --classes (classes=)."
    )
    return [Note("unvoted_label", message)]


def encode(raw: RawVotes, scheme: Scheme, reading: Reading) -> tuple[dict[str, Any], Counter[str]]:
    """The fields of `Votes`, and counts of the abstentions and of the examples left out."""
    position = {reading.key(label): code for code, label in enumerate(scheme.labels)}
    labels = list(scheme.labels)
    refused = reading.refused()

    def code(text: str) -> int:
        key = reading.key(text)
        if key in refused or (key not in scheme.words and normalise(key) in FAILURES):
            return ABSTAINED
        if key not in position and not scheme.labels:
            position[key] = len(labels)
            labels.append(text)
        return position.get(key, ABSTAINED)

    losses: Counter[str] = Counter()
    unusable: dict[str, NDArray[np.bool_]] = {}
    truth = answers = None
    if raw.truth is not None and (reading.scored or raw.graded):
        truth = raw.truth.recode([code(text) for text in raw.truth.texts], len(labels))
        # Marks need no label, so there a missing truth is only a class that is not known.
        unusable["no_truth" if raw.graded else "unlabelled"] = truth < 0
    if raw.graded and not scheme.labels:
        truth, labels = None, []
    if raw.answers is None:
        assert raw.counts is not None
        unusable["no_votes"] = raw.counts[:, 1] == 0
    else:
        lookup = [
            (mark_code(text, reading) if raw.graded else code(text)) if text else scheme.blank
            for text in raw.answers.texts
        ]
        answers = raw.answers.recode(lookup, 2 if raw.graded else len(labels))
        if raw.answers.gaps or ABSENT in lookup:
            unusable["no_votes"] = answers.max(axis=1, initial=ABSENT) == ABSENT
    if "weights" in raw.extras:
        unusable["no_weight"] = raw.extras["weights"] == 0

    fields = {"answers": answers, "truth": truth, "counts": raw.counts, **raw.extras}
    dropped = np.zeros(len(raw), bool)
    for cause in (*_LEFT_OUT, "unlabelled") if reading.scored else ():
        rows = unusable.get(cause, False) & ~dropped
        losses[cause] = int(np.sum(rows * raw.extras.get("times", True)))
        dropped |= rows
    if dropped.any():
        if not raw.graded:
            fields.setdefault("places", np.arange(len(raw)))
        by_row = [n for n, v in fields.items() if v is not None and (n != "costs" or v.ndim == 2)]
        unlabelled = {name: fields[name][rows] for name in by_row if name not in _OF_LABELS}
        fields |= {name: fields[name][~dropped] for name in by_row}
        fields["without_truth"] = unlabelled if rows.any() else None
    if "chances" in fields:
        fields["weights"] = fields.get("weights", 1) / fields["chances"]
    if (others := fields.get("also_right")) is not None:
        cast = fields["answers"]
        others = others & (cast >= 0) & (cast != fields["truth"][:, None])
        fields["also_right"] = others if others.any() else None
    if (answers := fields["answers"]) is not None and ABSTAINED in lookup:
        for part in blocks(*answers.shape):
            losses["abstentions"] += int(np.count_nonzero(answers[part] == ABSTAINED))
            losses["unanswered"] += int(np.count_nonzero(answers[part].max(axis=1) < 0))
    return {
        **fields,
        "kind": scheme.kind,
        "labels": tuple(labels),
        "all_classes": reading.classes is not None,
        "members": raw.members,
        "matching": Matching.of(reading, scheme.words, raw.extract, scheme.blank, raw.sets),
    }, losses


def loss_notes(losses: Counter[str], rows: int) -> list[Note]:
    """Say what was left out of `rows` examples, and refuse a table with nothing left."""
    causes = [cause for cause in _LEFT_OUT if losses[cause]]
    if sum(losses[cause] for cause in causes) + losses["unlabelled"] == rows:
        lacking = losses + Counter(no_truth=losses["unlabelled"])
        why = ", ".join(
            f"{lacking[c]:,} with {words}" for c, words in _LEFT_OUT.items() if lacking[c]
        )
        way_out = ", or read the votes alone with --no-truth (truth=False)" * bool(
            losses["unlabelled"]
        )
        raise InputError(
            f"There are no examples to score{f' ({why})' if why else ''}. Give at least one "
            f"example that has a vote and its truth{way_out}."
        )
    notes = [
        Note(cause, f"Left out {losses[cause]:,} of {rows:,} examples with {_LEFT_OUT[cause]}.")
        for cause in causes
    ]
    if losses["unlabelled"]:
        message = (
            f"{losses['unlabelled']:,} of {rows:,} examples have no truth. Scores are from the "
            "labelled ones, helped by the votes on the rest."
        )
        notes.append(Note("no_truth", message, "info"))
    if losses["abstentions"]:
        failed = counted(losses["abstentions"], "empty or failed vote")
        notes.append(Note("abstentions", f"{failed} read as abstentions.", "info"))
    if 2 * losses["unanswered"] > rows:
        message = (
            f"Every vote is empty or failed on {losses['unanswered']:,} of {rows:,} examples, "
            "which count as wrong. Check that the answers were saved, and the right column read."
        )
        notes.append(Note("mostly_unanswered", message))
    return notes


def repeated_ids(
    ids: NDArray[Any] | None, truth: NDArray[Any] | None, clustered: bool
) -> list[Note]:
    """Report ids that name several examples, above all when their truths differ."""
    if ids is None:
        return []
    repeats = pd.Series(ids, dtype=ids.dtype).duplicated().to_numpy()
    if ids.dtype == object:
        repeats = repeats & (ids != "")
    if not repeats.any():
        return []
    message = (
        f"Duplicate ids: {quoted(dict.fromkeys(ids[repeats]))}. Each row counts as its own example."
        " Remove the repeats, or name the ids in --cluster (clusters=) so that they count once."
    )
    notes = [] if clustered else [Note("duplicate_ids", message)]
    if truth is not None:
        pairs = pd.DataFrame({"id": pd.factorize(ids)[0], "truth": truth})
        if (differs := repeats & ~pairs.duplicated().to_numpy()).any():
            message = (
                f"Example {quoted(pd.unique(ids[differs]))} has more than one truth, so the same "
                "answer is marked both right and wrong. Correct the truth or the ids."
            )
            notes.append(Note("conflicting_truth", message))
    return notes


def unsigned(marks: Coded, reading: Reading) -> Coded:
    """Marks of 1 and −1 as 1 and 0. Beside a 0, a −1 could as well be a failed vote."""
    if "0" in marks.key_set() or "-1" in map(normalise, reading.abstain):
        return marks
    return marks.map(lambda text: "0" if normalise(text) == "-1" else text)


def mark_code(text: str, reading: Reading) -> int:
    """`RIGHT`, `WRONG` or `ABSTAINED`, for a cell that marks a vote."""
    key = normalise(reading.key(text))
    if not key or text in reading.abstain or key in map(normalise, reading.abstain):
        return ABSTAINED
    if key in MARKS:
        return int(MARKS[key])
    if key in FAILURES:
        return ABSTAINED
    raise InputError(
        f"A right/wrong table holds 0/1, True/False or yes/no, but this one holds {quoted([text])}."
        " If the cells are answers, give the truth with them (--truth, or Votes.from_predictions); "
        "if it marks a failed vote, name it in --failure (abstain=)."
    )


def join_raw_votes(parts: Sequence[RawVotes]) -> RawVotes:
    """One table of all the examples. Members are matched by name."""
    if len(parts) == 1:
        return parts[0]
    first, members = parts[0], None
    tables = [raw.answers for raw in parts if raw.answers is not None]
    places: list[Any] = [slice(table.codes.shape[1]) for table in tables]
    width = max((table.codes.shape[1] for table in tables), default=0)
    if all(raw.members is not None for raw in parts):
        members = tuple(dict.fromkeys(name for raw in parts for name in raw.members or ()))
        position, width = {name: at for at, name in enumerate(members)}, len(members)
        places = [[position[name] for name in raw.members or ()] for raw in parts]
    check_shape(sum(map(len, parts)), width)

    def widened(table: NDArray[Any], at: int, fill: Any) -> NDArray[Any]:
        if table.shape[1] == width and parts[at].members == members:
            return table
        wide = np.full((len(table), width), fill, table.dtype)
        wide[:, places[at]] = table
        return wide

    tables = [
        Coded(widened(table.codes, at, ABSENT), table.texts, table.gaps)
        for at, table in enumerate(tables)
    ]
    extras = {
        name: _joined([raw.extras[name] for raw in parts])
        for name in first.extras.keys() - _PER_VOTE.keys()
    }
    for name, fill in _PER_VOTE.items():
        if any(name in raw.extras for raw in parts):
            extras[name] = np.vstack(
                [
                    widened(raw.extras[name], at, fill)
                    if name in raw.extras
                    else np.full((len(raw), width), fill)
                    for at, raw in enumerate(parts)
                ]
            )
    if "groups" in extras:
        check_groups(len(set(extras["groups"].tolist())))
    counts = [raw.counts for raw in parts if raw.counts is not None]
    notes = {note.code: note for raw in reversed(parts) for note in raw.notes}
    return replace(
        first,
        answers=join(tables, axis=0) if tables else None,
        counts=np.vstack(counts) if counts else None,
        truth=first.truth and join([raw.truth for raw in parts if raw.truth], axis=0),
        members=members,
        extras=extras,
        notes=tuple(notes.values()),
    )


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """Labels are whole numbers only if those of every part are."""
    if len({part.dtype for part in parts}) > 1:
        parts = [
            part if part.dtype == object else part.astype(str).astype(object) for part in parts
        ]
    return np.concatenate(parts)
