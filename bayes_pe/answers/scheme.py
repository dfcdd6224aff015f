"""What a table's texts mean: which are classes, which are failures, and what looks wrong.

The decisions depend only on a `Census`, and censuses add, so a table that is read in parts gets
the same `Scheme` as one that is read whole.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from bayes_pe.answers.codes import ABSENT, ABSTAINED, Kind
from bayes_pe.answers.labels import (
    FAILURES,
    NULLS,
    is_number,
    label_order,
    normalise,
    quoted,
    spell,
)
from bayes_pe.arguments import check_choice
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_CLASSES
from bayes_pe.notes import Note

#: Whether an empty cell is a failed vote, or a member that was not asked.
Missing = Literal["abstain", "absent"]

#: How data sets write that an example has no label; the numbers only where classes count from 0.
UNLABELLED = {"-1", "-100", "-999", "-", "--", "–", "—", "?"}
_NOTATION = re.compile(r"\\(?:[dt]?frac|sqrt|boxed|pi\b|text)|^\\?\$\d|^-?\d*[./]\d+$")
_DRESSED = re.compile(r"(?:\\?\$|\\boxed\{)-?\d")


@dataclass(frozen=True)
class Reading:
    """The user's choices on how answers are read. See `Votes.from_predictions`.

    Attributes
    ----------
    scored : bool
        False reads the votes alone: no truth is needed or kept, and no example is left out.
    words : tuple of str
        Answers that look like failures, and are not.
    """

    open_ended: bool | None = None
    abstain: Any = ()
    normalise: Callable[[str], Any] | bool | Literal["math"] = True
    classes: Any = None
    missing: Missing | None = None
    scored: bool = True
    words: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.normalise is None:
            object.__setattr__(self, "normalise", True)
        if not (callable(self.normalise) or self.normalise in (True, False, "math")):
            raise InputError(
                f"normalise must be True, False, 'math' or a function; got {self.normalise!r}."
            )
        if self.missing is not None:
            check_choice(self.missing, "missing", get_args(Missing))
        object.__setattr__(self, "abstain", _texts(self.abstain))
        if self.classes is not None:
            texts = _texts(self.classes)
            if isinstance(self.classes, set | frozenset):
                texts = tuple(sorted(texts, key=self.order))
            object.__setattr__(self, "classes", texts)
            keys = [self.key(text) for text in self.classes]
            if self.open_ended or not all(keys) or not 0 < len(set(keys)) == len(keys):
                raise InputError(
                    "classes must be distinct answers, and cannot go with open_ended; got "
                    f"{quoted(self.classes)}. If case or spacing tells them apart, add --exact "
                    "(normalise=False)."
                )

    def key(self, text: str) -> str:
        """The text by which an answer is compared."""
        if not callable(self.normalise) or not text:
            return normalise(text) if self.normalise else text
        try:
            return spell(self.normalise(text))
        except Exception as error:
            if normalise(text) in FAILURES:
                return ""
            raise InputError(
                f"normalise failed on the answer {quoted([text])} ({error!r}). It is given each "
                "answer as text, and should return None for one that it cannot read."
            ) from error

    def refused(self) -> set[str]:
        """The keys that are no answer, whatever the truth says."""
        return {"", *map(self.key, self.abstain)}

    def order(self, text: str) -> tuple[Any, ...]:
        """Sort key for classes whose order `classes` does not give."""
        return (*label_order(self.key(text)), text)


@dataclass(frozen=True)
class Census:
    """The distinct texts of a table, and its size.

    `crowded` says that texts were dropped to bound the memory, which only open-ended answers need.
    """

    truths: frozenset[str]
    answers: frozenset[str]
    rows: int
    votes: int
    blanks: int
    crowded: bool = False

    def __add__(self, other: "Census") -> "Census":
        truths, answers = self.truths | other.truths, self.answers | other.answers
        crowded = self.crowded or other.crowded or len(truths | answers) > 10 * MAX_CLASSES
        if crowded:
            shared = set(sorted(truths & answers)[:10])
            truths, answers = (
                frozenset(t for t in texts if t in shared or t.casefold() in FAILURES)
                for texts in (truths, answers)
            )
        sizes = self.rows + other.rows, self.votes + other.votes, self.blanks + other.blanks
        return Census(truths, answers, *sizes, crowded)


@dataclass(frozen=True)
class Scheme:
    """How the texts of a table become codes.

    Attributes
    ----------
    kind : str
        As `Votes.kind`.
    labels : tuple of str
        The classes, in order and as they are shown; empty when there are none.
    words : frozenset of str
        Keys that look like failures but are answers, because the truth uses them.
    blank : int
        The code of an empty cell.
    """

    kind: Kind
    labels: tuple[str, ...]
    words: frozenset[str]
    blank: int


def choose_scheme(
    census: Census, reading: Reading, *, graded: bool, listed: bool
) -> tuple[Scheme, list[Note]]:
    """The scheme for a table, and what the user should know about it.

    `listed` says that the votes came as lists of answers, which seldom have fixed classes.
    """
    refused = reading.refused()
    truths = _spellings(census.truths, reading, refused)
    answers = {} if graded else _spellings(census.answers, reading, refused)
    given = _spellings(reading.classes or (), reading, refused)
    # R and spreadsheets write an unknown truth as NA; it is a class only if some vote gives it.
    for key in [k for k in truths if normalise(k) in NULLS and k not in answers and k not in given]:
        del truths[key]
    words = frozenset(key for key in truths | given if normalise(key) in FAILURES).union(
        reading.words
    )
    answers = {k: v for k, v in answers.items() if k in words or normalise(k) not in FAILURES}

    if given and (outside := [truths[key][0] for key in truths if key not in given]):
        raise InputError(
            f"The truth holds {quoted(outside)}, but classes lists only {quoted(reading.classes)}."
            " Add it to --classes (classes=)."
        )
    evident = census.crowded or _looks_open(truths, answers, census.rows)
    loose = listed and (bool(answers.keys() - truths.keys()) or 2 * len(truths) > census.rows)
    is_open = not given and (evident or loose if reading.open_ended is None else reading.open_ended)
    shown = {} if is_open else given or answers | truths
    if not (is_open or given) and (census.crowded or len(shown) > 10 * MAX_CLASSES):
        raise InputError(
            f"There are more than {10 * MAX_CLASSES:,} classes, which is the limit. Read the "
            "answers with --open-ended (open_ended=True)."
        )
    labels = tuple(text for text in reading.classes or () if reading.key(text) in given)
    labels = labels or tuple(sorted((texts[0] for texts in shown.values()), key=reading.order))

    notes = [] if graded or census.crowded else _mismatches(truths, answers, reading, is_open)
    if reading.normalise is True and not census.crowded:
        notes += _notation(truths, answers)
    if not (graded or given or census.crowded):
        notes += _unvoted(truths, answers, is_open)
    if not (reading.scored or graded):
        notes += _never_agree(answers, census.votes)
    if census.answers == {""}:
        message = "Every answer is empty. Check that they were saved, and the right column read."
        notes.append(Note("no_answers", message))
    if not is_open:
        notes += _doubts(truths, words, reading)
    sparse = not listed and census.rows >= 20 and 2 * census.blanks > census.votes
    if sparse and reading.missing is None:
        message = (
            "Most cells are empty, so an empty cell is read as a member that was not asked. If "
            "they are failed votes, use --missing abstain (missing='abstain')."
        )
        notes.append(Note("sparse_table", message))
    absent = sparse if reading.missing is None else reading.missing == "absent"
    kind: Kind = "graded" if graded else "open" if is_open else "classes"
    return Scheme(kind, labels, words, ABSENT if absent else ABSTAINED), notes


def _texts(values: Any) -> tuple[str, ...]:
    if isinstance(values, str | bytes) or not np.iterable(values):
        values = () if values is None else (values,)
    return tuple(spell(value) for value in values)


def _spellings(texts: Iterable[str], reading: Reading, refused: set[str]) -> dict[str, list[str]]:
    """The spellings of each answer, the one to show first."""
    found: dict[str, list[str]] = {}
    for text in sorted(texts, key=lambda text: (len(text), text)):
        if (key := reading.key(text)) not in refused:
            found.setdefault(key, []).append(text)
    return found


def _looks_open(truths: dict[str, Any], answers: dict[str, Any], rows: int) -> bool:
    strays, distinct = answers.keys() - truths.keys(), len(truths | answers)
    if distinct > MAX_CLASSES or (distinct > 20 and 2 * len(truths or answers) > rows):
        return True
    if not truths:
        return False
    # A few numbered classes are often missing from a small truth; stray text seldom is a class.
    allowed = 20 if all(map(is_number, truths | answers)) else 2 if rows >= 20 else 4
    return len(strays) > max(allowed, len(truths) / 2)


def _mismatches(
    truths: dict[str, list[str]], answers: dict[str, list[str]], reading: Reading, is_open: bool
) -> list[Note]:
    """Check that the votes and the truth are written in the same terms."""
    strays = [texts[0] for key, texts in answers.items() if key not in truths]
    unvoted = [texts[0] for key, texts in truths.items() if key not in answers]
    if not strays or (reading.scored and not truths):
        return []
    shares = [key for key in answers if is_number(key) and 0 <= float(key) <= 1]
    fractions = [key for key in shares if key not in ("0", "1")]
    # A few damaged cells do not make the rest answers.
    mostly = len(shares) >= 0.9 * len(answers)
    if mostly and fractions and not truths.keys() & fractions and reading.open_ended is None:
        raise InputError(
            f"The votes look like probabilities ({quoted(fractions)}), not answers. Give each "
            "member's predicted class, or an array of (example, member, class) probabilities. For "
            "columns of the second class's, give --cells probabilities. If they are answers, use "
            "--open-ended (open_ended=True)."
        )
    if not truths:
        return []
    advice = (
        "Write both the same way, pick the answer out of each response with --extract (extract=), "
        "or map one to the other with normalise=."
    )
    words = [np.median([len(key.split()) for key in keys]) for keys in (answers, truths)]
    if len(strays) > 0.95 * len(answers) and words[0] >= 3 * words[1] + 1:
        message = (
            f"The votes are whole responses, such as {quoted(strays, 1)}, and the truth is not. "
            "Give the pattern of the final answer in --extract (extract=), or a normalise=."
        )
        return [Note("whole_responses", message)]
    if len(strays) == len(answers):
        message = (
            f"The votes never match the truth's labels: they say {quoted(strays)} and the truth "
            f"says {quoted(unvoted)}. {advice}"
        )
        if min(len(strays), len(unvoted)) > 1 and not is_open and reading.classes is None:
            raise InputError(message)
        return [Note("labels_never_match", message)]
    if is_open or reading.classes is not None:
        return []
    if unvoted:
        message = (
            f"The votes say {quoted(strays)}, which is never the truth, and never say "
            f"{quoted(unvoted)}, which is. The labels may not match. {advice}"
        )
        return [Note("labels_differ", message)]
    message = (
        f"The votes say {quoted(strays)}, which is never the truth, and is counted as a class. If "
        "it marks a failed vote, name it in --failure (abstain=); if not, list all the --classes."
    )
    return [Note("stray_answers", message, "input" if strays == ["-1"] else "info")]


def _never_agree(answers: dict[str, list[str]], votes: int) -> list[Note]:
    """With no truth to set them against, whole responses show by being long and all different."""
    if len(answers) <= max(0.8 * votes, 1) or np.median([len(key.split()) for key in answers]) < 4:
        return []
    message = (
        f"The votes are whole responses, such as {quoted(next(iter(answers.values())), 1)}, and "
        "seldom agree. Give the pattern of the final answer in --extract (extract=), or a "
        "normalise=."
    )
    return [Note("whole_responses", message)]


def _notation(truths: dict[str, list[str]], answers: dict[str, list[str]]) -> list[Note]:
    """Report mathematics, in which one value has many spellings."""
    written = [key for key in truths if _NOTATION.search(key) and not is_number(key)]
    written += [key for key in answers if _DRESSED.match(key)]
    if not written:
        return []
    message = (
        f"Answers such as {quoted(written, 3)} are compared as text, so equal values that are "
        "written differently split their votes. To compare values, give --normalise math "
        "(normalise='math')."
    )
    return [Note("notation_differs", message)]


def _unvoted(truths: dict[str, Any], answers: dict[str, Any], is_open: bool) -> list[Note]:
    """Report a truth that no member gives, and that data sets write for "no label"."""
    odd = [key for key in truths if key in UNLABELLED and key not in answers]
    signed = is_open or any(key.startswith("-") for key in truths if key not in odd)
    odd = [key for key in odd if not (signed and is_number(key))]
    if not odd or len(truths) == len(odd):
        return []
    message = (
        f"The truth is sometimes {quoted(odd)}, which no member ever says, and counts as a class. "
        f"If it means no label, give --failure={odd[0]} (abstain=); if not, list all the --classes."
    )
    return [Note("unvoted_truth", message)]


def _doubts(truths: dict[str, list[str]], words: frozenset[str], reading: Reading) -> list[Note]:
    """Report true classes that the user may have meant otherwise."""
    notes = []
    merged = [texts for key, texts in truths.items() if len(texts) > 1 and not is_number(key)]
    if merged and reading.normalise is True:
        message = (
            f"The truth's labels {quoted(merged[0])} are read as one class. If they differ, use "
            "--exact (normalise=False)."
        )
        notes.append(Note("merged_labels", message))
    nulls = [truths[key][0] for key in truths if key in words and normalise(key) in NULLS]
    if nulls and reading.classes is None and all(k in words or is_number(k) for k in truths):
        message = (
            f"{quoted(nulls)} is read as a class, because the truth uses it. If it marks a missing "
            "value, name it in --failure (abstain=)."
        )
        notes.append(Note("missing_as_class", message))
    return notes
