"""Running sums of many subsets' probabilities, and what a search for a soft vote maximises."""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.decisions.prune.ballots import Ballots
from bayes_pe.decisions.prune.objectives import MeanAccuracy, Objective, smooth_share, smoothed
from bayes_pe.metrics.probability import Brier

#: Cells that are valued at a time, so that they stay in the processor's cache.
_CACHED_CELLS = 1 << 17


class SoftCount:
    """As `Count`, for a soft vote. `sums` is (class, subset, example)."""

    def __init__(self, ballots: Ballots, subsets: int) -> None:
        assert ballots.soft is not None
        self.soft = ballots.soft
        self.sums = np.zeros((len(self.soft.table), subsets, ballots.n_examples))

    def change(self, members: NDArray[np.intp], step: int) -> None:
        self.sums += step * self.soft.table[:, members]

    def credit(self) -> NDArray[np.float64]:
        """Each example's outcome, which `Scorer.credit` reads."""
        return self.soft.outcome(self.sums)

    def elected(self) -> NDArray[np.float64]:
        return self.soft.elected(self.sums)


class SoftScore(Objective):
    """The score of the subset's soft vote. For AUC it is the Brier score, which adds by example."""

    def __init__(self, ballots: Ballots, weights: NDArray[np.float64]) -> None:
        super().__init__(ballots, weights)
        self.count = SoftCount(ballots, len(weights))
        self.soft, self._table = copy(self.count.soft), self.count.soft.table.astype(np.float32)
        if self.soft.metric.ranks_examples:
            self.soft.metric = Brier()

    def change(self, members: NDArray[np.intp], step: int) -> None:
        super().change(members, step)
        self.count.change(members, step)

    def values(self) -> NDArray[np.float64]:
        sums, result = self.count.sums.astype(np.float32), np.empty(self.held.shape)
        step = max(_CACHED_CELLS // self._table[:, 0].size, 1)
        for subset, weights in enumerate(self.weights):
            for start in range(0, result.shape[1], step):
                after = sums[:, [subset]] + self._table[:, start : start + step]
                result[subset, start : start + step] = self.value_of(after, subset) @ weights
        return result

    def value_of(self, sums: NDArray[Any], subset: int) -> NDArray[Any]:
        outcome = self.soft.outcome(sums)
        return -outcome if self.soft.metric.needs_probabilities else outcome


class SmoothedSoftScore(SoftScore):
    """As `SmoothedVoteScore`, with a step as wide as the members differ. A loss needs none."""

    def __init__(self, ballots: Ballots, weights: NDArray[np.float64]) -> None:
        super().__init__(ballots, weights)
        self._share = smooth_share(self.weights)
        self._spread = np.sqrt(self.soft.lead(self._table).var(axis=0).mean()) + np.float32(1e-6)

    def value_of(self, sums: NDArray[Any], subset: int) -> NDArray[Any]:
        exact = super().value_of(sums, subset)
        if self.soft.metric.needs_probabilities:
            return exact
        lead = self.soft.lead(sums) / self._spread
        return smoothed(exact, lead, self.size + 1, self._share[subset])


class OwnSoftScore(MeanAccuracy):
    """The members' mean score, each by its own probabilities."""

    def own_scores(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        return SoftScore(self.ballots, weights).values()
