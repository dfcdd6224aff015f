"""Each group's mean of the examples' values, with its noise, on a scale where that is normal."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.keyed import sum_by
from bayes_pe.metrics.metric import Metric
from bayes_pe.metrics.probability import LEAST
from bayes_pe.votes.design import Design
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

#: Each group gets this much of an example that always scores best, and of one that scores worst.
#: With what the arcsine adds, a share's mean is then that of Jeffreys' posterior.
_PRIOR = 0.25


@dataclass(frozen=True)
class Link:
    """A scale on which a score's noise is about normal, even near the end of its range."""

    name: Literal["arcsine", "log", "identity"]

    @classmethod
    def of(cls, metric: Metric) -> Self:
        return cls(metric.link)

    def __call__(self, score: NDArray[Any]) -> NDArray[np.float64]:
        if self.name == "arcsine":
            return np.asarray(np.arcsin(np.sqrt(score)))
        return np.log(score) if self.name == "log" else score

    def slope(self, score: NDArray[Any]) -> NDArray[np.float64]:
        if self.name == "arcsine":
            return np.asarray(0.5 / np.sqrt(score * (1 - score)))
        return 1 / score if self.name == "log" else np.ones_like(score)

    def inverse(self, value: Any) -> Any:
        """The score, kept within its range; arrays or tensors alike."""
        if self.name == "arcsine":
            return np.sin(value.clip(0, np.pi / 2)) ** 2
        if self.name == "log":
            return np.exp(value.clip(np.log(LEAST), np.log(-np.log(LEAST))))
        return value.clip(0, 2)

    def with_noise(self, value: Any, noise: Any, variance: Any) -> Any:
        """`inverse`, after normal noise of this variance that leaves the score's mean as it was.

        For noise ε of variance v, E exp(x + ε) = exp(x + v/2) and E cos 2(x + ε) = exp(−2v) cos 2x.
        """
        if self.name != "arcsine":
            return self.inverse(value + noise - (variance / 2 if self.name == "log" else 0))
        cosine = (1 - 2 * self.inverse(value)) / (np.exp(-2 * variance) + 1e-300)
        return np.sin(np.arccos(cosine.clip(-1, 1)) / 2 + noise) ** 2


@dataclass(frozen=True, eq=False)
class Examples:
    """How a table's examples fall into groups and clusters.

    Attributes
    ----------
    group : ndarray of int, (example,)
    within : ndarray, (example,)
        Its share of its group's weight.
    shares : ndarray, (group,)
        Each group's share of all the weight.
    telling : float
        The share of the examples that a score rests on. For AUC that is about the rarer class's.
    """

    group: NDArray[np.intp]
    design: Design
    within: NDArray[np.float64]
    shares: NDArray[np.float64]
    telling: float

    @classmethod
    def of(cls, votes: Votes, tally: Tally, metric: Metric) -> Self:
        whole = votes.tally()
        group = tally.groups_of(whole)[whole.group[whole.patterns.cell[votes.counted.pattern]]]
        weights = np.ones(len(votes)) if votes.weights is None else votes.weights
        class_shares = np.bincount(np.asarray(votes.truth), weights / weights.sum())
        telling = metric.effective_share(votes.classes, class_shares)
        totals = np.bincount(group, weights)
        return cls(group, Design.of(votes), weights / totals[group], totals / totals.sum(), telling)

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
        if self.design.clusters is None:
            return self.effective
        groups = 1.0 * (self.group == np.arange(len(self.shares))[:, None])
        varying = values.T[np.ptp(values, axis=0) > 0]
        columns = varying if len(varying) else values.T[:1]
        each = [self.design.means(column, groups).effective for column in columns]
        return np.asarray(np.min(each, axis=0) / self.design.correction(groups))

    def scores(self, values: NDArray[Any], link: Link) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each group's means with the prior's examples, and their covariance on the link."""
        independent, moves = self.independent(values), self.moves(values)
        effective = independent * self.telling
        means = self.means(values).clip(0, 1 if link.name == "arcsine" else None)
        covariance = np.empty((*means.shape, means.shape[1]))
        for code, count in enumerate(effective):
            own = moves[self.group == code] * count * np.sqrt(self.effective / independent)[code]
            squares = own.T @ own
            prior = _prior_examples(link, means[code, -1], squares[-1, -1], count)
            mean = means[code] = (means[code] * count + prior) / (count + 2 * prior)
            squares += prior * (np.outer(mean, mean) + np.outer(1 - mean, 1 - mean))
            slopes = link.slope(mean) / (count + 2 * prior)
            covariance[code] = squares * np.outer(slopes, slopes)
        return means, covariance


def _prior_examples(link: Link, mean: float, squares: float, count: float) -> float:
    """How much of an example with the value 0, and of one with 1, is added to `count` others.

    Values inside [0, 1], such as AUC's, vary φ times as much as right and wrong do. Their mean is
    then as sure as a share of count/φ examples, and Jeffreys' prior weighs φ times as much in it.
    """
    if link.name == "log":
        # The log of a mean that rests on less than a whole example has a wild tail.
        return 1.0
    if link.name == "identity":
        return _PRIOR
    return _PRIOR * min((squares + _PRIOR) / (count * mean * (1 - mean) + _PRIOR), 1)
