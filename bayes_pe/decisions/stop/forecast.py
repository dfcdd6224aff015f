"""Draws of what any rule loses and costs. Tokens tend to be more where the votes disagree."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT
from bayes_pe.answers.keyed import sum_by
from bayes_pe.decisions.stop.evaluation import Evaluator
from bayes_pe.decisions.stop.induction import Step
from bayes_pe.decisions.stop.rule import RuleDraws
from bayes_pe.forecast.study import Study
from bayes_pe.metrics.metric import Metric
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

#: No type's votes cost less than this share of the mean.
_CHEAPEST = 0.05
#: The least share of the variance in the pilot's disagreement that is taken to be real.
_RELIABLE = 0.2


@dataclass(frozen=True, eq=False)
class TokenCosts:
    """Draws of a line: a vote costs `mean` + `slope` × (its type's disagreement less the mean's).

    The share of an example's pairs of votes that differ is its disagreement plus noise, so its
    covariance with the cost is the real one. The slope is that over the variance among the model's
    types; a regression on the share itself would be flattened by the noise.
    """

    mean: NDArray[np.float64]
    slope: NDArray[np.float64]

    @classmethod
    def of(cls, study: Study, mass: NDArray[Any], disagreement: NDArray[Any]) -> Self:
        """Given the chance of each type. Without each vote's own cost, the line is flat."""
        votes, draws = study.votes, study.posterior.n_draws
        if votes is None or votes.costs is None or votes.costs.ndim == 1:
            return cls(np.full(draws, study.tally.cost_per_vote), np.zeros(draws))
        cost, differ, weight, unit = _by_example(votes)
        differ -= weight @ differ
        values = np.column_stack([cost, differ * (cost - weight @ cost)])
        errors = sum_by(unit, values - weight @ values, unit.max() + 1, weight)
        rng = study.posterior.rng("tokens")
        mean, covariance = rng.multivariate_normal(
            weight @ values, errors.T @ errors, draws, check_valid="ignore"
        ).T
        mean, centre = np.maximum(mean, _CHEAPEST * (weight @ cost)), mass @ disagreement
        variance = max(mass @ (disagreement - centre) ** 2, _RELIABLE * weight @ differ**2, 1e-12)
        room = (1 - _CHEAPEST) * mean
        limits = -room / max(disagreement.max() - centre, 1e-9), room / max(centre, 1e-9)
        return cls(mean, np.clip(covariance / variance, *limits))


def _by_example(votes: Votes) -> tuple[NDArray[Any], ...]:
    """For examples with a known cost: that of a vote, the disagreement, a weight and a cluster."""
    assert votes.costs is not None
    assert votes.answers is not None
    known = (votes.answers != ABSENT) & ~np.isnan(votes.costs)
    rows = np.flatnonzero(known.any(axis=1))
    cost = votes.costs.sum(axis=1, where=known)[rows] / known.sum(axis=1)[rows]
    tally, pattern = votes.tally(), votes.counted.pattern[rows]
    n, given = tally.n[tally.patterns.cell], np.hstack([tally.right_votes, tally.patterns.wrong])
    alike = np.sum(given * (given - 1), axis=1) / np.maximum(n * (n - 1), 1)
    differ, paired = 1 - alike[pattern], n[pattern] > 1
    differ[~paired] = differ[paired].mean() if paired.any() else 0
    weight = np.ones(len(rows)) if votes.weights is None else votes.weights[rows]
    unit = rows if votes.clusters is None else votes.clusters[rows].astype(str)
    return cost, differ, weight / weight.sum(), np.unique(unit, return_inverse=True)[1]


class RuleForecaster:
    """An evaluator's results, weighed by the posterior and the metric.

    Attributes
    ----------
    mass : ndarray, (type,)
        Each type's posterior mean share of the examples.
    scale : float
        What errors on every example would cost in the metric.
    """

    def __init__(self, study: Study, metric: Metric, evaluator: Evaluator) -> None:
        self.evaluator, self._types = evaluator, evaluator.types
        predictor = evaluator.types.predictor
        self._shares = predictor.shares
        self._weights = _weights(predictor.tally, metric, predictor.shares)
        self.mass = self._of_types(self._shares)
        self.scale = float(self._weights.sum(axis=1).mean())
        self._tokens = None
        if study.tally.cost_per_vote:
            self._tokens = TokenCosts.of(study, self.mass, evaluator.types.disagreement)

    def steps(self, per: str) -> list[Step]:
        """For planning on the posterior mean. The mean vote costs 1."""
        cost, differ = self.mass, self._types.disagreement
        if per == "token" and (tokens := self._tokens) is not None:
            slope = tokens.slope.mean() / tokens.mean.mean()
            cost = cost * (1 + slope * (differ - self.mass @ differ))
        return self.evaluator.steps(self.mass, self._of_types(self._weights), cost)

    def forecast(self, lost: NDArray[Any], votes: NDArray[Any]) -> RuleDraws:
        """From an evaluator's results by type."""
        types, size = self._types, self.evaluator.plan.size
        # A loss lies between −1 and 1, and so near 0 that the probit scale is straight there.
        loss = _summed(self._weights, 2 * types.forecast(0.5 + lost / 2) - 1)
        used = _summed(self._shares, size * types.forecast(votes / size))
        if (tokens := self._tokens) is None:
            return RuleDraws(loss, used, used * np.nan)
        differ = types.disagreement[:, None]
        both, each, mean = (
            _summed(self._shares, types.means(values)) for values in (votes * differ, votes, differ)
        )
        spent = tokens.mean[:, None] * used + tokens.slope[:, None] * (both - each * mean)
        return RuleDraws(loss, used, spent)

    def _of_types(self, by_group: NDArray[Any]) -> NDArray[np.float64]:
        types = self._types
        return np.asarray(np.mean(types.weights * by_group[:, types.group], axis=0))


def _weights(tally: Tally, metric: Metric, shares: NDArray[Any]) -> NDArray[np.float64]:
    """What an error on all of a group would cost in the metric, as (draw, group)."""
    if not metric.needs_classes:
        return shares
    of_group = tally.class_of_groups()
    by_class = shares @ np.eye(len(tally.classes))[of_group]
    each = metric.weights(tally.classes, by_class) / np.maximum(by_class, 1e-300)
    return np.asarray(each[:, of_group] * shares)


def _summed(weights: NDArray[Any], by_group: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(np.einsum("dg,dgr->dr", weights, by_group))
