"""Searches for subsets, run for many weightings of the examples in step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bayes_pe.decisions.prune import objectives
from bayes_pe.decisions.prune.ballots import Ballots
from bayes_pe.scoring.choosing import affordable

#: Values closer than this differ by single-precision rounding only.
_TIE = 5e-7
_SWAP_PASSES = 5
#: Under a budget, the multiples of an even share of what is left that one member may cost.
_PACES = (1.0, 2.0, np.inf)


@dataclass(frozen=True)
class Method:
    """Forward selection on an objective, with or without swaps afterwards."""

    description: str
    objective: type[objectives.Objective]
    for_soft_votes: type[objectives.Objective]
    swaps: bool = False


_OWN = objectives.VoteScore, objectives.SoftScore
METHODS = {
    "smooth": Method(
        "forward selection on a smoothed vote",
        objectives.SmoothedVoteScore,
        objectives.SmoothedSoftScore,
    ),
    "greedy": Method("greedy forward selection", *_OWN),
    "swap": Method("greedy forward selection and swaps", *_OWN, swaps=True),
    "pe": Method(
        "forward selection on the urn's accuracy", objectives.UrnAccuracy, objectives.UrnAccuracy
    ),
    "best": Method("each member's own score", objectives.MeanAccuracy, objectives.OwnSoftScore),
}


@dataclass(frozen=True, eq=False)
class Search:
    """One method applied to each row of `weights`, which is (subset, example).

    Attributes
    ----------
    prices : ndarray, (member,)
        Of members that are equally good, the cheapest is taken, and then the first.
    """

    method: Method
    ballots: Ballots
    weights: NDArray[np.float64]
    prices: NDArray[np.float64]
    budget: float = np.inf

    def run(
        self, sizes: Sequence[int], tick: Callable[[], object] = lambda: None
    ) -> list[NDArray[np.intp]]:
        """The members chosen at each of the ascending sizes, as (subset, size)."""
        objective, order, found = self._start(), [], []
        for size in sizes:
            while objective.size < size:
                order.append(self._best(objective.values(), ~objective.held)[0])
                objective.change(order[-1], 1)
            members = np.column_stack(order)
            over = ~affordable(self.prices[members].sum(axis=1), self.budget)
            if over.any():
                members[over] = self._within_budget(size)[over]
            if self.method.swaps:
                self._swap(self._start(members), members, _SWAP_PASSES)
            found.append(members)
            tick()
        return found

    def _start(self, members: NDArray[np.intp] | None = None) -> objectives.Objective:
        weights = self.weights / self.weights.sum(axis=1, keepdims=True)
        kind = self.method.objective if self.ballots.soft is None else self.method.for_soft_votes
        objective = kind(self.ballots, weights)
        for column in () if members is None else members.T:
            objective.change(column, 1)
        return objective

    def _best(
        self, values: NDArray[np.float64], allowed: NDArray[np.bool_]
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        values = np.where(allowed, values, -np.inf)
        top = values.max(axis=1)
        return np.where(values >= top[:, None] - _TIE, self.prices, np.inf).argmin(axis=1), top

    def _swap(
        self, objective: objectives.Objective, members: NDArray[np.intp], passes: int
    ) -> NDArray[np.float64]:
        """Offer each place in turn to a better member, in place; return the subsets' values."""
        subsets, size = np.arange(len(members)), members.shape[1]
        settled = 0
        for turn in range(passes * size):
            seated = members[:, turn % size]
            objective.change(seated, -1)
            values, spent = objective.values(), (objective.held @ self.prices)[:, None]
            allowed = ~objective.held & affordable(spent + self.prices, self.budget)
            best, top = self._best(values, allowed)
            better = top > values[subsets, seated] + 2 * _TIE
            seated[better] = best[better]
            objective.change(seated, 1)
            settled = 1 if better.any() else settled + 1
            if settled == size:
                break
        return top

    def _within_budget(self, size: int) -> NDArray[np.intp]:
        """The best of several paces of spending: one dear member early can starve the rest."""
        tries, values = [], []
        for pace in _PACES if np.ptp(self.prices) else _PACES[:1]:
            objective, order = self._start(), []
            for places in range(size, 0, -1):
                allowed = self._leaves_enough(objective.held, places, pace)
                order.append(self._best(objective.values(), allowed)[0])
                objective.change(order[-1], 1)
            tries.append(np.column_stack(order))
            values.append(self._swap(objective, tries[-1], 1))
        return np.array(tries)[np.argmax(values, axis=0), np.arange(len(self.weights))]

    def _leaves_enough(
        self, held: NDArray[np.bool_], places: int, pace: float
    ) -> NDArray[np.bool_]:
        """Members that keep to the pace and let the cheapest others fill the places left."""
        spent = (held @ self.prices)[:, None]
        cheapest = np.sort(np.where(held, np.inf, self.prices), axis=1)[:, :places]
        reserved = spent + cheapest[:, :-1].sum(axis=1, keepdims=True)
        allowed = affordable(reserved + self.prices, self.budget)
        if np.isfinite(pace):
            allowed &= self.prices <= pace * (self.budget - spent) / places
        return np.asarray(~held & (allowed | (self.prices <= cheapest[:, -1:])))
