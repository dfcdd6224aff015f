"""Answers that come with a grader's marks. The marks decide which votes are right."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT, RIGHT, WRONG
from bayes_pe.answers.coding import Coded, code_type
from bayes_pe.answers.labels import quoted
from bayes_pe.answers.scheme import Reading
from bayes_pe.build.draft import mark_code
from bayes_pe.notes import Note

_UNKNOWN = "(no right answer was given)"


def apply_marks(
    answers: Coded,
    marks: Coded,
    truth: Coded | None,
    also_right: NDArray[np.bool_] | None,
    reading: Reading,
    name: Callable[[Any], str],
) -> tuple[Coded, Coded, NDArray[np.bool_] | None, list[Note]]:
    """Answers that are right exactly where they are marked so, their truth and `also_right`.

    They all become the truth, bar the votes for its other listed answers. An example with no truth
    of its own takes the first answer that is marked right. `name` words the examples at some
    positions, for a message.
    """
    marked = marks.recode([mark_code(text, Reading()) for text in marks.texts], 2)
    texts = [*answers.texts, *(truth.texts if truth else ()), _UNKNOWN]
    position = {"": -1}
    keys = np.array([position.setdefault(reading.key(t), len(position)) for t in texts] + [-1, -1])
    codes, rows = answers.codes.astype(np.int64), np.arange(len(answers.codes))
    right, wrong = (marked == RIGHT) & (codes != ABSENT), (marked == WRONG) & (keys[codes] >= 0)

    stated = right & (keys[codes] >= 0)
    true = np.where(stated.any(axis=1), codes[rows, stated.argmax(axis=1)], len(texts) - 1)
    if truth is not None:
        given = truth.codes.astype(np.int64) + len(answers.texts)
        true = np.where(keys[given] >= 0, given, true)

    pairs = rows[:, None] * (len(position) + 1) + keys[codes]
    clashes = np.unique(np.intersect1d(pairs[stated], pairs[wrong]) // (len(position) + 1))
    overruled = wrong & (keys[codes] == keys[true][:, None])
    if also_right is not None:
        overruled |= wrong & also_right
        right, also_right = right & ~also_right, also_right & ~wrong
    codes = np.where(right, true[:, None], np.where(overruled, codes + len(texts), codes))
    texts += [f"{text} (marked wrong)" for text in answers.texts]
    notes = [_clash_note(name(clashes))] if clashes.size else []
    return _compact(codes, texts, answers.gaps), _compact(true, texts, False), also_right, notes


def _compact(codes: NDArray[Any], texts: list[str], gaps: bool) -> Coded:
    return Coded(codes.astype(code_type(len(texts))), texts, gaps).compact()


def _clash_note(examples: str) -> Note:
    message = (
        f"On {examples}, the same answer is marked both right and wrong. Each vote keeps its own "
        "mark, so they count as two answers. Check the grader."
    )
    return Note("conflicting_marks", message)


def example_names(ids: NDArray[Any] | None, rows: NDArray[Any]) -> Callable[[Any], str]:
    """A function that words examples by id, or else by row."""
    if ids is None:
        return lambda at: f"row {quoted(rows[at])}".replace("'", "")
    return lambda at: f"example {quoted(ids[at])}"
