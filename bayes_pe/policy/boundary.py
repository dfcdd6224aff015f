"""A stopping rule as a table: how far ahead the leading answer must be, after each vote."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: The most votes that a rule may allow an example.
MAX_STOP_SIZE = 2000


@dataclass(frozen=True)
class BoundaryLayout:
    """Where the votes so far stand in a rule's table: a column, and a level to compare with it.

    The level is the leader's votes less the runner-up's. The column grows with the share of the
    votes that went to neither, failures included.

    With a `cut` there are two known classes, and a column for each. The second is ahead once it
    has that share of the votes cast, and the level is the votes for the class that is ahead.

    Examples
    --------
    >>> BoundaryLayout(columns=4).place(10, 5, 2)
    (1, 3)
    >>> [int(part) for part in BoundaryLayout(columns=2, cut=0.25).place(10, 7, 3)]
    [1, 3]
    """

    columns: int = 1
    cut: float | None = None

    def place(self, asked: Any, first: Any, second: Any) -> tuple[Any, Any]:
        """From the votes for the leader and the runner-up, or with a `cut`, for the two classes."""
        if self.cut is None and self.columns == 1:
            return 0, first - second
        if self.cut is None:
            # One vote is always the leader's, unless all failed.
            elsewhere = asked - first - second - (first == 0)
            return self.columns * elsewhere // asked, first - second
        ahead = second >= np.round(self.cut * (first + second), 9)
        return ahead * 1, np.where(ahead, second, first)


@dataclass(frozen=True, eq=False)
class Boundary:
    """The table of one rule.

    Attributes
    ----------
    needed : ndarray of int, (max_size, column)
        Row n − 1 holds the level at which to stop after n votes; n + 1 is out of reach. The last
        row is all zeros.
    """

    needed: NDArray[np.int64]
    layout: BoundaryLayout

    def __post_init__(self) -> None:
        needed = np.array(self.needed, np.int64)
        needed.flags.writeable = False
        object.__setattr__(self, "needed", needed)

    def __eq__(self, other: object) -> bool:
        alike = isinstance(other, Boundary) and self.layout == other.layout
        return alike and np.array_equal(self.needed, vars(other)["needed"])

    def __hash__(self) -> int:
        return hash((self.needed.tobytes(), self.layout))

    @property
    def max_size(self) -> int:
        return len(self.needed)

    def reached(self, asked: Any, first: Any, second: Any) -> Any:
        """Whether to stop after `asked` votes, from counts as `BoundaryLayout.place` takes them."""
        column, level = self.layout.place(asked, first, second)
        row = np.minimum(asked, self.max_size).astype(np.intp) - 1
        return level >= self.needed.take(row * self.layout.columns + column)

    def stops_at(self, asked: Any, counts: NDArray[Any]) -> Any:
        """`reached`, from each answer's votes as (answer, ...)."""
        if self.layout.cut is not None:
            return self.reached(asked, counts[0], counts[1])
        first = second = np.zeros_like(counts[0])
        for own in counts:
            first, second = np.maximum(first, own), np.maximum(second, np.minimum(first, own))
        return self.reached(asked, first, second)
