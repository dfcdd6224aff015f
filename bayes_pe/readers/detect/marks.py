"""Telling marks, answers and whole responses apart."""

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.coding import Coded
from bayes_pe.answers.labels import FAILURES, MARKS, normalise, quoted
from bayes_pe.notes import Note
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.doubt import Doubt
from bayes_pe.readers.detect.plan import Plan

#: Answers that are mostly longer than this are whole responses.
_RESPONSE = 80


def are_marks(coded: Coded) -> bool:
    """Whether a column says right or wrong, and nothing else."""
    keys = set(map(normalise, coded.texts)) - FAILURES - {""}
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
    truths = set(map(normalise, truth.texts)) if (truth := plan.truths(sample)) else set()
    stated = np.array([normalise(text) in truths for text in answers.texts])[answers.codes[right]]
    alike = 2 * of_right > of_wrong and 2 * stated.sum() > len(stated)
    return bool(np.median(lengths[lengths > 0]) > _RESPONSE or (of_wrong >= 4 and not alike))


def responses_note(column: str) -> Note:
    message = (
        f"{column!r} holds whole responses, so only their marks are read. To count a plurality, "
        "give the pattern of the final answer in --extract (extract=)."
    )
    return Note("marks_only", message)
