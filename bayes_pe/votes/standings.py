"""How many votes stand after each of their ballots, in the order cast."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.rule import Rule

#: The codes of the right answer, and of a wrong answer that no other vote gives.
TRUTH, STRAY = 0, 1
#: Where several answers are right, the codes of the others start here.
ALSO_RIGHT = 64


class Standing(NamedTuple):
    """By example: the votes for the leader, the runner-up and the best right answer; the credit."""

    first: NDArray[np.int16]
    second: NDArray[np.int16]
    right: NDArray[np.int16]
    credit: NDArray[np.float64]


def right_codes(answers: int) -> NDArray[np.int8]:
    """The codes of this many right answers, the likeliest first. The rarest may share one."""
    others = np.minimum(ALSO_RIGHT + np.arange(answers - 1), np.iinfo(np.int8).max)
    return np.append(TRUTH, others).astype(np.int8)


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
    each, several = np.arange(examples), codes.max() >= ALSO_RIGHT
    sharing: Any = 1
    for asked, code in enumerate(codes, 1):
        slot = np.maximum(code, STRAY, dtype=np.intp) * examples + each
        slot = np.where(code == TRUTH, each, slot)
        is_right = (code == TRUTH) | (code >= ALSO_RIGHT)
        counts[slot] = count = (counts[slot] + 1) * (is_right | (code > STRAY))
        count += code == STRAY
        hit = count * is_right
        miss = count - hit
        tied = np.where(miss > rival, 1, tied + (miss == rival))
        if several:
            sharing = np.where(hit > right, 1, sharing + (hit == right))
        rival, right = np.maximum(rival, miss), np.maximum(right, hit)
        second = np.maximum(second, count * (count <= first))
        first, cast = np.maximum(first, count), cast + (code >= 0)
        credit = rule.credit(right, cast - right, asked - cast, rival, tied, cut, sharing)
        yield Standing(first, second, right, credit)
