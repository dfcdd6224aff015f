"""Draws of what any rule loses and costs."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.decisions.stop.courses import Course
from bayes_pe.decisions.stop.induction import Step
from bayes_pe.decisions.stop.tokens import Tokens
from bayes_pe.forecast.study import Study
from bayes_pe.metrics.metric import Metric
from bayes_pe.votes.tally import Tally


@dataclass(frozen=True, eq=False)
class Forecasts:
    """Each is (draw, rule): the score lost against the full vote, and an example's mean votes and
    tokens. `tokens` is NaN where votes carry none."""

    loss: NDArray[np.float64]
    votes: NDArray[np.float64]
    tokens: NDArray[np.float64]

    def __add__(self, other: Self) -> Self:
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return type(self)(*map(np.hstack, pairs))

    def take(self, rules: Any) -> Self:
        return type(self)(*(getattr(self, f.name)[:, rules] for f in fields(self)))

    def cost(self, per: str) -> NDArray[np.float64]:
        return self.tokens if per == "token" else self.votes


class Outlook:
    """A course, weighed by the posterior and the metric.

    Attributes
    ----------
    mass : ndarray, (type,)
        Each type's posterior mean share of the examples.
    scale : float
        What errors on every example would cost in the metric.
    """

    def __init__(self, study: Study, metric: Metric, course: Course) -> None:
        self.course, self._types = course, course.types
        predictor = course.types.predictor
        self._shares = predictor.shares
        self._weights = _weights(predictor.tally, metric, predictor.shares)
        self.mass = self._of_types(self._shares)
        self.scale = float(self._weights.sum(axis=1).mean())
        self._tokens = None
        if study.tally.cost_per_vote:
            self._tokens = Tokens.of(study, self.mass, course.types.disagreement)

    def steps(self, per: str) -> list[Step]:
        """For planning on the posterior mean. The mean vote costs 1."""
        cost, differ = self.mass, self._types.disagreement
        if per == "token" and (tokens := self._tokens) is not None:
            slope = tokens.slope.mean() / tokens.mean.mean()
            cost = cost * (1 + slope * (differ - self.mass @ differ))
        return self.course.steps(self.mass, self._of_types(self._weights), cost)

    def forecast(self, lost: NDArray[Any], votes: NDArray[Any]) -> Forecasts:
        """From a course's results by type."""
        types, size = self._types, self.course.plan.size
        # A loss lies between −1 and 1, and so near 0 that the probit scale is straight there.
        loss = _summed(self._weights, 2 * types.forecast(0.5 + lost / 2) - 1)
        used = _summed(self._shares, size * types.forecast(votes / size))
        if (tokens := self._tokens) is None:
            return Forecasts(loss, used, used * np.nan)
        differ = types.disagreement[:, None]
        both, each, mean = (
            _summed(self._shares, types.means(values)) for values in (votes * differ, votes, differ)
        )
        spent = tokens.mean[:, None] * used + tokens.slope[:, None] * (both - each * mean)
        return Forecasts(loss, used, spent)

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
