"""Taking members out of a weighted vote: who takes over their weight, and who is worth keeping."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.decisions.weigh.problem import WeighProblem
from bayes_pe.models.weights.model import WeightMode, WeightModel


@dataclass(frozen=True, eq=False)
class Handover:
    """A quadratic stand-in for the likelihood, to move a leaving member's weight without a refit.

    Attributes
    ----------
    information : ndarray or sparse array, (member, member)
        If it is only a diagonal, no weight moves.
    drag : ndarray, (weighting, member)
        The likelihood's slope for members that it would give less weight if it could.
    """

    information: Any
    drag: NDArray[np.float64]

    @classmethod
    def of(cls, mode: WeightMode, model: WeightModel, weights: NDArray[Any]) -> "Handover":
        return cls(mode.information, np.minimum(model.log_likelihood(weights)[1], 0))

    def heirs(self, weights: NDArray[Any], leaving: NDArray[np.intp]) -> tuple[Any, Any]:
        """In each weighting, the member that best makes up for the one leaving, and by how much."""
        if sparse.issparse(self.information):
            return leaving, np.zeros(len(leaving))
        each, curvature = np.arange(len(weights)), self.information.diagonal() + 1e-12
        slopes = weights[each, leaving, None] * self.information[leaving] + self.drag
        slopes = np.where(weights > 0, slopes.clip(min=0), 0)
        slopes[each, leaving] = 0
        heir = (slopes**2 / curvature).argmax(axis=1)
        return heir, slopes[each, heir] / curvature[heir]


def thrifty(
    problem: WeighProblem, weights: NDArray[Any], handover: Handover, used: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Each weighting's weights, less the members that its own examples can do without.

    Members are tried in turn, the least squared weight for the cost first, since the likelihood
    lost is quadratic in the weight. One goes if the budget demands it, or if the score stays within
    the tolerance of the best so far that the budget allows.
    """
    ballots, scorer, prices = problem.ballots, problem.scorer, problem.prices
    assert prices is not None
    each, shares = np.arange(len(weights)), used * scorer.weights
    shares *= scorer.weights.sum() / shares.sum(axis=1, keepdims=True)

    def score(totals: NDArray[Any], weights: NDArray[Any]) -> NDArray[np.float64]:
        outcome = ballots.outcome(totals / (weights.sum(axis=1)[:, None, None] + 1e-100))
        return np.asarray((scorer.top - scorer.bottom) * (shares * scorer.credit(outcome)).sum(1))

    weights, totals = weights.copy(), ballots.totals(weights)
    untried, best = np.tile(prices > 0, (len(weights), 1)), score(totals, weights)
    for _ in range(np.count_nonzero(prices)):
        merit = np.where(problem.affords(prices), weights**2 / np.maximum(prices, 1e-300), -1)
        leaving = np.where(untried, merit, np.inf).argmin(axis=1)
        untried[each, leaving] = False
        (heir, gain), after = handover.heirs(weights, leaving), weights.copy()
        after[each, heir] += gain
        after[each, leaving] = 0
        moved = totals + gain[:, None, None] * ballots.votes_of(heir)
        moved -= weights[each, leaving, None, None] * ballots.votes_of(leaving)
        scores, forced = score(moved, after), ~problem.affords((weights > 0) @ prices)
        goes = (forced | (scores >= best - problem.within - 1e-12)) & after.any(axis=1)
        weights[goes], totals[goes] = after[goes], moved[goes]
        best[goes] = np.where(forced, scores, np.maximum(best, scores))[goes]
    return np.asarray(weights)
