"""What a sample's values say about its columns: members, answers, marks or whole responses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.coding import Coded
from bayes_pe.answers.labels import FAILURES, MARKS, is_number, normalise, quoted
from bayes_pe.notes import Note
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import code_table, distinct, is_nested
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.errors import Doubt

#: A yes or no for each column.
Mask = NDArray[np.bool_]

#: Fewer rows than this say nothing about a column.
FEW = 8
#: Fewer examples than this cannot show that votes are no better than chance.
TELLING = 20

_LABELS = 200
_EMPTY, _FAILED = -1, -2
_OPPOSITES = (("0", "1"), ("no", "yes"), ("n", "y"), ("f", "t"))
#: Answers that are mostly longer than this are whole responses.
_RESPONSE = 80


@dataclass(frozen=True, eq=False)
class Evidence:
    """A sample of columns and the truth, as positions in `keys`; negative where there is none."""

    columns: list[str]
    cells: NDArray[np.int32]
    truth: NDArray[np.int32]
    keys: list[str]

    @cached_property
    def filled(self) -> NDArray[Any]:
        return np.asarray((self.cells >= 0).sum(axis=0))

    @cached_property
    def all_failed(self) -> Mask:
        return np.asarray((self.filled == 0) & (self.cells == _FAILED).any(axis=0))

    @cached_property
    def varied(self) -> Mask:
        return np.asarray(np.ptp(self.cells, axis=0) > 0)

    @cached_property
    def true_keys(self) -> set[str]:
        return {self.keys[code] for code in np.unique(self.truth[self.truth >= 0])}

    @cached_property
    def open_ended(self) -> bool:
        return bool(2 * len(self.true_keys) > (self.truth >= 0).sum())

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """The value of each code; NaN for text, and for the negative codes."""
        return np.array([float(key) if is_number(key) else np.nan for key in (*self.keys, "", "")])

    @cached_property
    def fractions(self) -> set[str]:
        return {key for key in self.keys if "." in key and is_number(key)}

    def consensus(self, columns: Mask | slice) -> NDArray[np.int32]:
        """On each row, an answer that two of `columns` agree on; that of a lone column."""
        ordered = np.sort(self.cells[:, columns], axis=1)
        if ordered.shape[1] < 2:
            return np.asarray(ordered.max(axis=1, initial=_EMPTY))
        repeats = np.where(ordered[:, 1:] == ordered[:, :-1], ordered[:, 1:], _EMPTY)
        # The middle one of the repeats is the majority's, if there is one.
        repeats, found = np.sort(repeats, axis=1), (repeats >= 0).sum(axis=1)
        return np.asarray(np.maximum(repeats[np.arange(len(found)), -1 - found // 2], _EMPTY))

    def share_in(self, keys: Any) -> NDArray[np.float64]:
        """The share of each column's values that are among `keys`."""
        inside = np.array([key in keys for key in self.keys] + [False, False])
        return np.asarray(inside.take(self.cells).sum(axis=0) / np.maximum(self.filled, 1))

    def keys_in(self, columns: Mask) -> set[str]:
        used = np.zeros(len(self.keys) + 2, bool)
        used[self.cells[:, columns]] = True
        return {key for key, seen in zip(self.keys, used, strict=False) if seen}

    @cached_property
    def agreement(self) -> NDArray[np.float64]:
        """Standard errors by which each column equals the truth more often than by chance."""
        known = self.truth >= 0
        cells, truth = self.cells[known], self.truth[known]
        share = np.bincount(truth, minlength=len(self.keys) + 2) / max(len(truth), 1)
        chance = share.astype(np.float32)[cells]
        hits = (cells == truth[:, None]).sum(axis=0)
        spread = np.sqrt((chance * (1 - chance)).sum(axis=0) + 0.25)
        return np.asarray((hits - chance.sum(axis=0)) / spread)

    @cached_property
    def separation(self) -> NDArray[np.float64]:
        """Standard errors by which each column's numbers set a class apart, in a rank-sum test."""
        if not 1 < len(self.true_keys) <= 20:
            return np.zeros(len(self.columns))
        known = self.truth >= 0
        ranks = pd.DataFrame(self.numbers[self.cells[known]]).rank()
        centred = (ranks - ranks.mean()).fillna(0).to_numpy()
        classes = np.unique(self.truth[known])[:, None] == self.truth[known]
        variance = np.outer(classes.var(axis=1), (centred**2).sum(axis=0)) + 1
        return np.asarray(np.abs(classes @ centred / np.sqrt(variance)).max(axis=0))

    def answer_like(self, trusted: Mask) -> Mask:
        """Columns whose values are those of the truth, or of `trusted` columns that are."""
        known = self.true_keys.union(*(pair for pair in _OPPOSITES if self.true_keys & {*pair}))
        hits = ((self.cells == self.truth[:, None]) & (self.cells >= 0)).sum(axis=0)
        few = self.filled < 20
        found = (self.agreement > 3) | (few & (4 * hits >= np.maximum(self.filled, 1)))
        found |= self.share_in(known) >= 0.5
        known |= self.keys_in(found & trusted)
        # A weak member must not be lost for being weak, so its vocabulary is enough.
        return np.asarray(found | (self.share_in(known) >= (0.1 if self.open_ended else 0.5)))

    def convincing(self, columns: Mask) -> Mask:
        """Those of `columns` that follow the truth; all of them if the sample cannot tell."""
        best = self.agreement.max(initial=0)
        return columns & (self.agreement > best / 4) if best > 5 else columns

    @cached_property
    def mark_like(self) -> Mask:
        signed = self.share_in({"-1", "1"}) == 1
        return np.asarray((self.share_in(MARKS) >= 0.8) | signed)


def mask(columns: Sequence[str], test: Callable[[str], bool]) -> Mask:
    """Which names pass a test."""
    return np.array(list(map(test, columns)), bool)


def without_inert(plan: Plan, sample: Batch, columns: Sequence[str]) -> list[str]:
    """Less those that are named as details and have too many values for labels, as a time has."""

    def inert(name: str) -> bool:
        suspect = plan.classes or names.hints(name, "probability") or names.hints(name, "failure")
        many = not is_nested(sample[name]) and distinct(sample, [name]) > _LABELS
        return many and not suspect

    return [name for name in columns if not (names.is_metadata(name) and inert(name))]


def gather(
    plan: Plan, sample: Batch, columns: Sequence[str], beside: Evidence | None = None
) -> Evidence:
    """The evidence in those of `columns` that hold single values; coded as that `beside` it."""
    flat = [name for name in columns if plan.options.columns or not is_nested(sample[name])]
    return gather_table(plan, sample, flat, code_table(sample, flat) if flat else None, beside)


def gather_table(
    plan: Plan,
    sample: Batch,
    columns: list[str],
    table: Coded | None,
    beside: Evidence | None = None,
) -> Evidence:
    """The evidence in a table of (row, column)."""
    reading = plan.options.reading
    position = {key: code for code, key in enumerate(beside.keys if beside else ())}
    truth = plan.truths(sample)

    def key_of(text: str) -> str:
        if reading.normalise is True:
            return normalise(text)
        # The user's function is for answers, and may well fail on other columns.
        try:
            return normalise(reading.key(text) or text)
        except ValueError:
            return normalise(text)

    words = set(map(key_of, truth.texts)) if truth else set()
    failures = (FAILURES - words) | set(map(key_of, reading.abstain))

    def code(text: str) -> int:
        if not (key := key_of(text)):
            return _EMPTY
        return _FAILED if key in failures else position.setdefault(key, len(position))

    true = np.full(len(sample), _EMPTY, np.int32)
    if truth is not None:
        true = np.array([code(text) for text in truth.texts], np.int32)[truth.codes]
    cells = np.empty((len(sample), 0), np.int32)
    if table is not None:
        coded = plan.final_cells(table, sample)
        cells = np.array([*map(code, coded.texts), _EMPTY, _EMPTY], np.int32)[coded.codes]
    return Evidence(columns, cells, beside.truth if beside else true, list(position))


def are_marks(coded: Coded) -> bool:
    """Whether a column says right or wrong, and nothing else."""
    keys = coded.key_set() - FAILURES
    return bool(keys) and (keys <= MARKS.keys() or keys == {"-1", "1"})


def marked_right(marks: Coded) -> NDArray[np.bool_]:
    return np.asarray(
        np.array([MARKS.get(normalise(text), False) for text in marks.texts])[marks.codes]
    )


def check_not_marks(answers: Coded, truth: Coded | None, column: str) -> None:
    """Doubt answers that are all 0 or 1 while many truths are something else."""
    if truth is None or len(truth.codes) < 20 or not are_marks(answers):
        return
    other = np.array([normalise(text) not in {"", *MARKS} for text in truth.texts])
    if other[truth.codes].mean() > 0.3:
        reason = f"{column!r} holds only {quoted(answers.texts)}, unlike the truth."
        raise Doubt(reason, {"cells": "marks"}, {"cells": "answers"})


def are_responses(plan: Plan, sample: Batch, answers: Coded, marks: Coded) -> bool:
    """Whether wrong answers are whole responses, of which no two would ever agree.

    The marks merge the right ones, so a plurality of these would be flattered.
    """
    lengths = np.array([*map(len, answers.texts), 0, 0])[answers.codes]
    if callable(plan.options.reading.normalise) or not lengths.any():
        return False
    words = np.array([*(len(text.split()) for text in answers.texts), 0, 0])[answers.codes]
    right = marked_right(marks)
    of_right, of_wrong = (np.median(words[r & (words > 0)].tolist() or 0) for r in (right, ~right))
    truths = plan.true_keys(sample)
    stated = np.array([normalise(text) in truths for text in answers.texts])[answers.codes[right]]
    alike = 2 * of_right > of_wrong and 2 * stated.sum() > len(stated)
    return bool(np.median(lengths[lengths > 0]) > _RESPONSE or (of_wrong >= 4 and not alike))


def responses_note(column: str) -> Note:
    message = (
        f"{column!r} holds whole responses, so only their marks are read. To count a plurality, "
        "give the pattern of the final answer in --extract (extract=)."
    )
    return Note("marks_only", message)
