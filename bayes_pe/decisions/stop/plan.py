"""What every candidate rule shares, and the rules that need no model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from bayes_pe.answers.rule import Rule
from bayes_pe.policy.boundary import BoundaryLayout


@dataclass(frozen=True, eq=False)
class StopPlan:
    """At most `size` votes, drawn `batch` at a time and counted by `rule`.

    Attributes
    ----------
    plurality : bool
        Whether the answer with the most votes always wins.
    """

    size: int
    batch: int
    rule: Rule
    layout: BoundaryLayout
    plurality: bool

    @cached_property
    def looks(self) -> NDArray[np.bool_]:
        """Whether a rule may stop after 1, 2, … votes."""
        asked = np.arange(1, self.size + 1)
        return np.asarray((asked % self.batch == 0) | (asked == self.size))

    @cached_property
    def decided(self) -> NDArray[np.int64]:
        """The table that stops only once the rest of the votes cannot change the result."""
        asked, cut = np.arange(1, self.size + 1)[:, None], self.layout.cut
        if cut is not None:
            return self.table(np.round(np.array([1 - cut, cut]) * self.size, 9).astype(int) + 1)
        # A lead of over half of all the votes is a majority, however the others are counted.
        return self.table(self.size - asked + 1 if self.plurality else self.size // 2 + 1)

    @cached_property
    def highest(self) -> NDArray[np.int64]:
        """After each vote, a level at which every planned rule stops.

        Given a full vote that ties, the lead is a random walk tied down at both ends, and it is
        not worth planning for one over 4.5 of that walk's standard deviations.
        """
        asked, highest = np.arange(1, self.size + 1), self.decided.max(axis=1)
        if self.plurality and self.layout.cut is None:
            far = np.ceil(4.5 * np.sqrt(asked * (1 - asked / self.size))).astype(int) + 2
            highest = np.where(self.looks, np.minimum(highest, far), highest)
        return np.asarray(highest)

    def state(self, asked: int, first: Any, second: Any) -> Any:
        """`Layout.place` as one small number."""
        column, level = self.layout.place(asked, first, second)
        return column * (self.size + 1) + level

    def unpack(self, state: Any) -> tuple[Any, Any]:
        """The column and the level."""
        return np.divmod(state, self.size + 1)

    def fixed_sizes(self, number: int) -> NDArray[np.int64]:
        """Up to `number` tables of fixed sizes, from the largest down."""
        sizes = np.flatnonzero(self.looks) + 1
        if len(sizes) > number:
            sizes = sizes[np.unique(np.geomspace(1, len(sizes), number).round().astype(int)) - 1]
        return np.array([self.fixed(size) for size in sizes[::-1]])

    def fixed(self, size: int) -> NDArray[np.int64]:
        """The table that always takes `size` votes."""
        return self.table(np.where(np.arange(1, self.size + 1) < size, self.size, 0)[:, None])

    def table(self, levels: Any) -> NDArray[np.int64]:
        """Levels that broadcast to (vote, column), obeying the batches and the last vote."""
        never = np.arange(2, self.size + 2)[:, None] + np.zeros(self.layout.columns, int)
        needed = np.where(self.looks[:, None], np.minimum(levels, never), never)
        needed[-1] = 0
        return needed

    def beta_leads(self, confidence: float) -> NDArray[np.int64]:
        """The lead at which the beta rule stops, by the runner-up's votes.

        That is Adaptive-Consistency's rule (Aggarwal et al. 2023): with a and b votes for the two
        leading answers, stop once P(Beta(a + 1, b + 1) > ½) reaches the confidence.
        """
        second = np.arange(self.size + 1)
        low, high = 0 * second, 0 * second + self.size + 1
        while (high - low > 1).any():
            lead = (low + high) // 2
            sure = betainc(second + 1, second + lead + 1, 0.5) >= confidence
            low, high = np.where(sure, low, lead), np.where(sure, lead, high)
        return np.asarray(high)
