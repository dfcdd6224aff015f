"""Each group's mean of the examples' values, with its noise, on a scale where that is normal."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.votes import Metric, Tally, Votes
from bayes_pe.votes.keyed import sum_by

#: Each group gets this much of an example that always scores best, and of one that scores worst.
#: With what the arcsine adds, a share's mean is then that of Jeffreys' posterior.
_PRIOR = 0.25


@dataclass(frozen=True)
class Link:
    """A scale on which a score's noise is about normal, even near the end of its range."""

    name: Literal["arcsine", "log", "identity"]

    @classmethod
    def of(cls, metric: Metric) -> Self:
        return cls({"log_loss": "log", "brier": "identity"}.get(metric.name, "arcsine"))  # type: ignore[arg-type]

    def __call__(self, score: NDArray[Any]) -> NDArray[np.float64]:
        if self.name == "arcsine":
            return np.asarray(np.arcsin(np.sqrt(score)))
        return np.log(score) if self.name == "log" else score

    def slope(self, score: NDArray[Any]) -> NDArray[np.float64]:
        if self.name == "arcsine":
            return np.asarray(0.5 / np.sqrt(score * (1 - score)))
        return 1 / score if self.name == "log" else np.ones_like(score)

    def inverse(self, value: NDArray[Any]) -> NDArray[np.float64]:
        if self.name == "arcsine":
            return np.asarray(np.sin(np.clip(value, 0, np.pi / 2)) ** 2)
        return np.exp(value) if self.name == "log" else np.maximum(value, 0)

    def shifted(self, draws: NDArray[Any], noise: Any) -> NDArray[np.float64]:
        """Draws of a score, with noise added on this scale that leaves their mean as it was."""
        value = self(np.maximum(draws, 1e-300)) + noise
        for _ in range(4):
            nudged = self.inverse(value + 1e-6).mean(axis=0)
            mean = self.inverse(value).mean(axis=0)
            step = 1e-6 * (draws.mean(axis=0) - mean) / np.maximum(nudged - mean, 1e-12)
            value = value + step.clip(-0.2, 0.2)
        return self.inverse(value)


@dataclass(frozen=True, eq=False)
class Examples:
    """How a table's examples fall into groups and clusters.

    Attributes
    ----------
    group, unit : ndarray of int, (example,)
        Units are independent: a cluster, or the example alone.
    within : ndarray, (example,)
        Its share of its group's weight.
    shares : ndarray, (group,)
        Each group's share of all the weight.
    telling : float
        The share of the examples that a score rests on. For AUC that is about the rarer class's.
    """

    group: NDArray[np.intp]
    unit: NDArray[np.intp]
    within: NDArray[np.float64]
    shares: NDArray[np.float64]
    telling: float

    @classmethod
    def of(cls, votes: Votes, tally: Tally, metric: Metric) -> Self:
        whole = votes.tally()
        group = tally.groups_of(whole)[whole.group[whole.patterns.cell[votes.counted.pattern]]]
        weights = np.ones(len(votes)) if votes.weights is None else votes.weights
        unit = np.arange(len(votes))
        if votes.clusters is not None:
            unit = pd.factorize(votes.clusters, use_na_sentinel=False)[0]
        second = np.average(votes.truth == 1, weights=weights)
        telling = second * (1 - second) if metric.name == "auc" else 1.0
        totals = np.bincount(group, weights)
        return cls(group, unit, weights / totals[group], totals / totals.sum(), telling)

    @cached_property
    def effective(self) -> NDArray[np.float64]:
        """How many equal examples each group's weights come to."""
        return np.asarray(1 / np.bincount(self.group, self.within**2))

    def means(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """(group, column) from (example, column)."""
        return sum_by(self.group, values, len(self.effective), self.within)

    def residuals(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(values - self.means(values)[self.group])

    def moves(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """How far each example moves its group's means."""
        return self.residuals(values) * self.within[:, None]

    def independent(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Each group's worth in independent examples, for the least certain of these columns."""
        effective, moves = self.effective.copy(), self.moves(values)
        for code in range(len(effective)) if self.unit.max() + 1 < len(self.unit) else ():
            own = self.group == code
            units, place = np.unique(self.unit[own], return_inverse=True)
            between = np.sum(sum_by(place, moves[own], len(units)) ** 2, axis=0)
            apart = np.sum(moves[own] ** 2, axis=0)
            effect = between / (apart + 1e-300) * len(units) / max(len(units) - 1, 1)
            known = len(units) > 1 and apart.max() > 1e-20
            effective[code] = effective[code] / max(effect.max(), 1) if known else len(units)
        return effective

    def scores(self, values: NDArray[Any], link: Link) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each group's means with the prior's examples, and their covariance on the link."""
        independent, moves = self.independent(values), self.moves(values)
        effective = independent * self.telling
        # The log of a mean that rests on less than a whole example has a wild tail.
        prior = 1.0 if link.name == "log" else _PRIOR
        total = (effective + 2 * prior)[:, None]
        means = self.means(values).clip(0, 1 if link.name == "arcsine" else None)
        means = (means * effective[:, None] + prior) / total
        covariance = np.empty((*means.shape, means.shape[1]))
        for code, mean in enumerate(means):
            own = (
                moves[self.group == code]
                * effective[code]
                * np.sqrt(self.effective / independent)[code]
            )
            spread = own.T @ own + prior * (np.outer(mean, mean) + np.outer(1 - mean, 1 - mean))
            covariance[code] = spread / total[code] ** 2 * np.outer(*[link.slope(mean)] * 2)
        return means, covariance
