"""Several families' votes on the same examples, as a mixture over types of example.

An example's answers sit in slots: the right one, some rivals, strays that no second vote gives, and
failures. Which wrong answer is in which slot is unknown, and is the same for every family. With k
the type of example i, f a family, and vectors over the slots:

    base_k ~ Dirichlet(prior)
    mean_kf ~ Dirichlet(pooling_k · base_k)
    chances_if ~ Dirichlet(precision_kf · mean_kf)
    counts_if ~ Multinomial(chances_if)
    the types' shares ~ Dirichlet(concentration)

So each family's votes follow Pólya's urn within a type, and the types carry what the families have
in common: hard examples and favourite wrong answers, or the opposite. `engines.gibbs` samples it.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.rule import Rule


@dataclass(frozen=True, eq=False)
class AnswerCounts:
    """Votes counted by example, family and slot, with the constants of their prior.

    Attributes
    ----------
    counts : ndarray of int, (example, family, slot)
        The right answer, then the `rivals`, then any strays, further right answers and failures.
    """

    counts: NDArray[Any]
    rivals: int
    strays: bool
    failures: bool
    also_right: int = 0

    #: The types of example, and the concentration of their shares.
    types: ClassVar[int] = 16
    concentration: ClassVar[float] = 0.3
    #: Bands of a precision's log, and the values of a pooling. How common each is, is learned,
    #: under a Dirichlet prior of this concentration.
    log_precisions: ClassVar[NDArray[np.float64]] = np.log([0.15, 0.55, 1.7, 5, 13, 35, 250, 4000])
    poolings: ClassVar[NDArray[np.int64]] = np.array([1, 3, 10, 40, 400])
    grid_concentration: ClassVar[float] = 0.5

    @property
    def right(self) -> list[int]:
        """The slots of the right answers."""
        first = 1 + self.rivals + self.strays
        return [0, *range(first, first + self.also_right)]

    @property
    def prior(self) -> NDArray[np.float64]:
        """Rivals fall off with their rank, so that a slot means much the same in every type."""
        rivals = 1 / np.arange(1, self.rivals + 1)
        return np.r_[
            1, rivals / rivals.sum(), [0.1] * (self.strays + self.also_right + self.failures)
        ]

    def credit(self, counts: NDArray[Any], rule: Rule, cut: Any) -> NDArray[np.float64]:
        """What a vote earns, from its counts as (slot, ...)."""
        rivals, none = counts[1 : 1 + self.rivals], np.zeros_like(counts[0])
        strays = counts[1 + self.rivals] if self.strays else none
        failed = counts[-1] if self.failures else none
        leader = np.maximum(rivals.max(axis=0), strays > 0)
        tied = (rivals == leader).sum(axis=0, dtype=counts.dtype) + strays * (leader == 1)
        wrong = rivals.sum(axis=0, dtype=counts.dtype) + strays
        if not self.also_right:
            return rule.credit(counts[0], wrong, failed, leader, tied, cut)
        right = counts[self.right]
        first = right.max(axis=0)
        sharing = (right == first).sum(axis=0)
        return rule.credit(
            first, wrong + right.sum(axis=0) - first, failed, leader, tied, cut, sharing
        )
