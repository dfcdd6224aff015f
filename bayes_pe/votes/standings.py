"""How many votes stand after each of their ballots, in the order cast."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_pe.votes.rule import Rule

#: The codes of the right answer, and of a wrong answer that no other vote gives.
TRUTH, STRAY = 0, 1


class Standing(NamedTuple):
    """By example: the votes for the leader and the runner-up, the right ones, and the credit."""

    first: NDArray[np.int16]
    second: NDArray[np.int16]
    right: NDArray[np.int16]
    credit: NDArray[np.float64]


def standings(codes: NDArray[Any], rule: Rule, cut: Any = 0.5) -> Iterator[Standing]:
    """The standing after each row of `codes`, which is (vote, example).

    A negative code is a failed vote, and each wrong answer has a small code above `STRAY`.

    Examples
    --------
    >>> [float(s.credit[0]) for s in standings(np.array([[2], [0], [-1], [3], [0]]), Rule())][1:]
    [0.5, 0.5, 0.3333333333333333, 1.0]
    """
    examples = codes.shape[1]
    counts = np.zeros((max(int(codes.max()), STRAY) + 1) * examples, np.int16)
    first, second, right, cast, rival, tied = np.zeros((6, examples), np.int16)
    each = np.arange(examples)
    for asked, code in enumerate(codes, 1):
        slot = np.maximum(code, STRAY, dtype=np.intp) * examples + each
        counts[slot] = count = (counts[slot] + 1) * (code > STRAY)
        count += code == STRAY
        tied = np.where(count > rival, 1, tied + (count == rival))
        rival, right = np.maximum(rival, count), right + (code == TRUTH)
        count += right * (code == TRUTH)
        second = np.maximum(second, count * (count <= first))
        first, cast = np.maximum(first, count), cast + (code >= 0)
        credit = rule.credit(right, cast - right, asked - cast, rival, tied, cut)
        yield Standing(first, second, right, credit)
