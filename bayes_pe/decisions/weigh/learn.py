"""The weights with all the examples and without each fold, and the best single member."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.decisions.weigh.problem import WeighProblem
from bayes_pe.models.weights.agreement import from_agreement, trust
from bayes_pe.models.weights.model import WeightMode, WeightModel
from bayes_pe.scoring import fold_weightings, kept_in
from bayes_pe.scoring.weights import learn_vote
from bayes_pe.votes.weighted import WeightedBallots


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
    agreed : ndarray, (member, class) or (member, 1), or None
        The weights that the unlabelled votes suggest.
    trust : ndarray, (weighting,), or None
        The share of each weighting's weights that follows them.
    """

    fold: NDArray[np.intp]
    counts: NDArray[np.float64]
    points: NDArray[np.float64]
    weights: NDArray[np.float64]
    best: NDArray[np.intp]
    agreed: NDArray[np.float64] | None = None
    trust: NDArray[np.float64] | None = None

    def blended(self, problem: WeighProblem) -> NDArray[np.float64]:
        """`weights`, before any member is dropped."""
        weights = self.model(problem).weights(self.points[:, :-1])
        if self.agreed is None or self.trust is None:
            return weights
        agreed = self._following(problem)[:, None] * self.agreed.mean(axis=1)
        return np.asarray((1 - self.trust[:, None]) * weights + agreed)

    def leaning(self, problem: WeighProblem) -> "Leaning | None":
        """How far each answer's weight is from its member's, if they differ."""
        if self.agreed is None or self.agreed.shape[1] == 1:
            return None
        apart = self.agreed - self.agreed.mean(axis=1, keepdims=True)
        ballots = WeightedBallots(problem.votes, problem.rule, problem.metric, apart)
        return Leaning(apart, self._following(problem), problem.scored(ballots))

    def _following(self, problem: WeighProblem) -> NDArray[np.float64]:
        """`trust` on the model's scale."""
        assert self.trust is not None
        return np.asarray(self.trust * self.model(problem).weights(self.points[:, :-1]).sum(axis=1))

    def model(self, problem: WeighProblem) -> WeightModel:
        """The model on every weighting."""
        return WeightModel(problem.ballots, self.counts * kept_in(self.fold))

    def mode(self, problem: WeighProblem) -> WeightMode:
        return WeightMode(WeightModel(problem.ballots, self.counts[None]), self.points[0])


@dataclass(frozen=True, eq=False)
class Leaning:
    """What is added to a member's weight by the class that it gives: `scale` times `apart`.

    Attributes
    ----------
    apart : ndarray, (member, class)
    scale : ndarray, (weighting,)
    ballots : WeightedBallots
        In which each vote counts for its `apart`.
    """

    apart: NDArray[np.float64]
    scale: NDArray[np.float64]
    ballots: WeightedBallots

    def totals(self, weights: NDArray[Any]) -> NDArray[np.float64]:
        """What that adds to the totals of each weighting's members."""
        return self.ballots.totals(self.scale[: len(weights), None] * (weights > 0))


@dataclass(frozen=True, eq=False)
class Reweighting:
    """A quadratic stand-in for the likelihood, to move a leaving member's weight without a refit.

    Attributes
    ----------
    information : ndarray or sparse array, (member, member)
        If it is only a diagonal, no weight moves.
    slack : ndarray, (weighting, member)
        The likelihood's slope for members that it would give less weight if it could.
    """

    information: Any
    slack: NDArray[np.float64]

    @classmethod
    def of(cls, mode: WeightMode, model: WeightModel, weights: NDArray[Any]) -> "Reweighting":
        return cls(mode.information, np.minimum(model.log_likelihood(weights)[1], 0))

    def substitutes(self, weights: NDArray[Any], leaving: NDArray[np.intp]) -> tuple[Any, Any]:
        """In each weighting, the member that best makes up for the one leaving, and by how much."""
        if sparse.issparse(self.information):
            return leaving, np.zeros(len(leaving))
        each, curvature = np.arange(len(weights)), self.information.diagonal() + 1e-12
        slopes = weights[each, leaving, None] * self.information[leaving] + self.slack
        slopes = np.where(weights > 0, slopes.clip(min=0), 0)
        slopes[each, leaving] = 0
        substitute = (slopes**2 / curvature).argmax(axis=1)
        return substitute, slopes[each, substitute] / curvature[substitute]


def learn(problem: WeighProblem) -> tuple[WeighProblem, Learned]:
    """The problem comes back with what its scores count for."""
    ballots, scorer, votes = problem.ballots, problem.scorer, problem.votes
    even = np.full((1, ballots.n_members), 1 / ballots.n_members)
    matters = scorer.search_weights(ballots.outcome(ballots.totals(even))[0])
    matters, fold = fold_weightings(votes, scorer, matters, problem.seed, "Weighting")
    used = kept_in(fold)
    best = _best_member(problem)
    model = None
    if problem.given is None:
        model, points, scores = learn_vote(votes, ballots, matters[0], used, problem.by_member)
        problem = problem if scores is None else replace(problem, scores=scores)
    if model is None:
        given = np.tile(even if problem.given is None else problem.given, (len(used), 1))
        return problem, Learned(fold, np.zeros(0), np.zeros((0, 0)), given, best)

    weights = model.weights(points[:, :-1])
    learned = Learned(fold, model.counts[0], points, weights, best)
    if votes.unlabelled is not None and not problem.rule.soft:
        learned = _with_agreement(problem, learned, model)
    if problem.prices is None:
        return problem, learned
    reweighting = Reweighting.of(learned.mode(problem), model, weights)
    kept = drop_for_cost(problem, learned.weights, reweighting, used)
    return problem, replace(learned, weights=kept)


def _with_agreement(problem: WeighProblem, learned: Learned, model: WeightModel) -> Learned:
    """Blend in what the unlabelled votes suggest, as far as the labels bear it out."""
    votes, ballots = problem.votes, problem.ballots
    # A threshold is the user's own weight for each class.
    if (agreed := from_agreement(votes, problem.rule.threshold is None)) is None:
        return learned
    by_class = np.broadcast_to(agreed, (len(agreed), len(votes.labels)))
    suggested = problem.scored(WeightedBallots(votes, problem.rule, problem.metric, by_class))
    totals = ballots.totals(learned.weights / learned.weights.sum(axis=1, keepdims=True))
    held_out = totals[learned.fold, :, np.arange(len(votes))].swapaxes(1, 2)
    of_agreement = suggested.totals(np.ones((1, len(agreed))))[0]
    shares = trust(model, held_out, of_agreement, model.counts)
    learned = replace(learned, agreed=agreed, trust=shares)
    return replace(learned, weights=learned.blended(problem))


def _best_member(problem: WeighProblem) -> NDArray[np.intp]:
    """The member that scores best alone, of those that the budget buys."""
    scores = problem.panel.scores.round(12)
    if problem.prices is not None:
        scores[~problem.affords(problem.prices)] = -np.inf
    return np.asarray(scores.argmax(keepdims=True))


def drop_for_cost(
    problem: WeighProblem, weights: NDArray[Any], reweighting: Reweighting, used: NDArray[np.bool_]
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
        (substitute, gain), after = reweighting.substitutes(weights, leaving), weights.copy()
        after[each, substitute] += gain
        after[each, leaving] = 0
        moved = totals + gain[:, None, None] * ballots.votes_of(substitute)
        moved -= weights[each, leaving, None, None] * ballots.votes_of(leaving)
        scores, forced = score(moved, after), ~problem.affords((weights > 0) @ prices)
        goes = (forced | (scores >= best - problem.within - 1e-12)) & after.any(axis=1)
        weights[goes], totals[goes] = after[goes], moved[goes]
        best[goes] = np.where(forced, scores, np.maximum(best, scores))[goes]
    return np.asarray(weights)
