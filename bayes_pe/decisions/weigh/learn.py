"""The weights with all the examples and without each fold, and the best single member."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bayes_pe.decisions.weigh.problem import WeighProblem
from bayes_pe.decisions.weigh.thrift import Handover, thrifty
from bayes_pe.models.weights.model import WeightMode, WeightModel
from bayes_pe.scoring import fold_weightings, kept_in


@dataclass(frozen=True, eq=False)
class Learned:
    """What was learned on each weighting of the examples: all of them, then all but each fold.

    Attributes
    ----------
    fold : ndarray, (repeat, example)
        The weighting that each example had no part in.
    counts : ndarray, (example,)
        The power of each example in the likelihood.
    points : ndarray, (weighting, coordinate)
        The model's modes.
    weights : ndarray, (weighting, member)
        On the model's scale, and 0 for a member that was dropped.
    best : ndarray, (1,)
        The best single member. Earlier releases stored one for each weighting.
    """

    fold: NDArray[np.intp]
    counts: NDArray[np.float64]
    points: NDArray[np.float64]
    weights: NDArray[np.float64]
    best: NDArray[np.intp]

    def model(self, problem: WeighProblem) -> WeightModel:
        """The model on every weighting."""
        return WeightModel(problem.ballots, self.counts * kept_in(self.fold))

    def mode(self, problem: WeighProblem) -> WeightMode:
        return WeightMode(WeightModel(problem.ballots, self.counts[None]), self.points[0])


def learn(problem: WeighProblem) -> Learned:
    ballots, scorer = problem.ballots, problem.scorer
    equal = ballots.outcome(ballots.totals(np.full((1, ballots.n_members), 1 / ballots.n_members)))
    matters = scorer.search_weights(equal[0])
    matters, fold = fold_weightings(problem.votes, scorer, matters, problem.seed, "Weighting")
    used = kept_in(fold)
    best = _best_member(problem)
    if problem.given is not None:
        given = np.tile(problem.given, (len(used), 1))
        return Learned(fold, np.zeros(0), np.zeros((0, 0)), given, best)

    # Unequal examples are worth Kish's number of equal ones.
    counts = matters[0] * matters[0].sum() / (matters[0] ** 2).sum()
    mode = WeightMode.find(ballots, counts, problem.votes.clusters)
    model = WeightModel(ballots, mode.model.counts * used)
    points = mode.climb(model)
    weights = model.weights(points[:, :-1])
    if problem.prices is not None:
        weights = thrifty(problem, weights, Handover.of(mode, model, weights), used)
    return Learned(fold, mode.model.counts[0], points, weights, best)


def _best_member(problem: WeighProblem) -> NDArray[np.intp]:
    """The member that scores best alone, of those that the budget buys."""
    scores = problem.panel.scores.round(12)
    if problem.prices is not None:
        scores[~problem.affords(problem.prices)] = -np.inf
    return np.asarray(scores.argmax(keepdims=True))
