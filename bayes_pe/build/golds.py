"""Examples that have several right answers. Any is right if it wins, and they do not pool."""

from collections.abc import Set
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.coding import Coded, code_array, objects
from bayes_pe.answers.labels import FAILURES, NULLS, normalise, spell
from bayes_pe.answers.maths import accepts, spellings
from bayes_pe.answers.scheme import Reading
from bayes_pe.errors import InputError

#: Stands between the right answers of an example that has several.
OR = "\x1f"
_SEVERAL = (list, tuple, Set, np.ndarray)


def joined(cells: Any) -> NDArray[np.object_]:
    """Each example's right answer, or its collection of them, as one text."""

    def texts(cell: Any) -> Any:
        if isinstance(cell, Set):
            return sorted(map(spell, cell))
        return map(spell, cell) if isinstance(cell, _SEVERAL) else [spell(cell)]

    return objects([OR.join(filter(None, texts(cell))) for cell in cells])


def lists_golds(truth: Any) -> bool:
    """Whether a truth given in Python has collections of answers.

    A table of numbers has not: it is more likely to be one-hot classes, or probabilities.
    """
    listed = isinstance(truth, list | tuple) or getattr(truth, "dtype", None) == np.object_
    if not listed or getattr(truth, "ndim", 1) != 1:
        return False
    cells = [cell for cell in truth if isinstance(cell, _SEVERAL)]
    ragged = len(cells) < len(truth) or len(set(map(len, cells))) > 1
    return any(
        ragged or isinstance(cell, Set) or any(isinstance(answer, str) for answer in cell)
        for cell in cells
    )


def has_golds(truth: Coded | None) -> bool:
    return truth is not None and any(OR in text for text in truth.texts)


def require_one_truth(truth: Coded | None) -> None:
    if has_golds(truth):
        raise InputError(
            "Some examples have several right answers, and probabilities are scored against one "
            "class. Give one truth for each example, or each member's answer in place of its "
            "probabilities."
        )


def matched(
    answers: Coded, truth: Coded | None, reading: Reading
) -> tuple[Coded, Coded | None, NDArray[np.bool_] | None]:
    """The answers, each example's one truth, and the votes for its other right answers, if any."""
    by_maths = reading.normalise == "math"
    if truth is None or not has_golds(truth):
        return _merge_equal(answers, truth) if by_maths else answers, truth, None
    golds = [sorted(text.split(OR), key=_precedence) for text in truth.values()]
    truth = code_array(objects([own[0] for own in golds]))
    answers = _merge_equal(answers, truth) if by_maths else answers
    keys = [reading.key(text) for text in answers.texts]
    also_right = np.zeros(answers.codes.shape, bool)
    for at, (_, *others) in enumerate(golds):
        codes, wanted = answers.codes[at], set(map(reading.key, others))
        for code in np.unique(codes[codes >= 0]) if others else ():
            text = answers.texts[code]
            if keys[code] in wanted or (by_maths and any(accepts(gold, text) for gold in others)):
                also_right[at, codes == code] = True
    return answers, truth, also_right


def _precedence(gold: str) -> int:
    """The truth is the first listed, so that every file agrees on it, whatever its votes.

    But a word such as "none" is an answer only if it is some example's truth, and a null never is.
    """
    key = normalise(gold)
    return 2 if key in NULLS else 0 if key in FAILURES else 1


def _merge_equal(answers: Coded, truth: Coded | None) -> Coded:
    """Each answer as its example's truth if they are equal, or else as the first that equals it.

    Equality is judged between two answers and gives no key, so each example is done apart.
    """
    texts, codes = [*answers.texts, *(truth.texts if truth else ())], answers.codes.astype(int)
    usable = [normalise(text) not in {"", *FAILURES} for text in texts]
    code_of = {text: code for code, text in enumerate(texts)}
    for at, row in enumerate(codes):
        true = [] if truth is None else [len(answers.texts) + int(truth.codes[at])]
        said = [code for code in dict.fromkeys(row[row >= 0].tolist()) if usable[code]]
        same = spellings([texts[code] for code in said], [texts[k] for k in true if usable[k]])
        before = row.copy()
        for code in said:
            row[before == code] = code_of[same[texts[code]]]
    return replace(answers, codes=codes, texts=texts).compact()
