"""The integer codes of a vote table. Answers take the codes from 0 up."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

#: A fixed set of classes, open-ended answers, or only right and wrong.
Kind = Literal["classes", "open", "graded"]

#: The member was asked and gave no usable answer.
ABSTAINED = -1
#: The member was not asked about this example.
ABSENT = -2
#: The two answers of a table that says only right or wrong.
WRONG, RIGHT = 0, 1

#: What a vote's cost is counted in: a log's tokens, or whatever the user's own costs are in.
TOKENS = "tokens"
GIVEN = "the units of the members' costs"

_BLOCK_CELLS = 1 << 21


def blocks(rows: int, columns: int, cells: int | None = None) -> Iterator[slice]:
    """Slice a table's rows into blocks whose temporary arrays stay small, or to these `cells`."""
    step = max(1, (cells or _BLOCK_CELLS) // max(columns, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


def places(answers: NDArray[Any]) -> NDArray[np.int32]:
    """Each vote's answer, numbered from 1 within its own example; 0 where none was cast.

    Examples
    --------
    >>> places(np.array([[70, -1, 5, 70]])).tolist()
    [[2, 0, 1, 2]]
    """
    result = np.empty(answers.shape, np.int32)
    for rows in blocks(*answers.shape):
        order = np.argsort(answers[rows], axis=1, kind="stable")
        ordered = np.take_along_axis(answers[rows], order, axis=1)
        new = ordered >= 0
        new[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
        np.put_along_axis(result[rows], order, new.cumsum(axis=1, dtype=np.int32), axis=1)
    return result
