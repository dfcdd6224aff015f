"""Each group's mean of the examples' values: its noise, its link, and what failed votes add."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax, xlogy

from bayes_pe.answers.keyed import sum_by
from bayes_pe.metrics.metric import Metric
from bayes_pe.metrics.probability import LEAST
from bayes_pe.votes.design import Design
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

#: Each group gets this much of an example that always scores best, and of one that scores worst.
#: With what the arcsine adds, a share's mean is then that of Jeffreys' posterior.
_PRIOR = 0.25
#: The chances of failing that an example's members may have, between never and always.
RATES = np.array([0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.88, 0.95])
_STEPS = 200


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
    effective_share : float
        The share of the examples that a score rests on. For AUC that is about the rarer class's.
    """

    group: NDArray[np.intp]
    design: Design
    within: NDArray[np.float64]
    shares: NDArray[np.float64]
    effective_share: float

    @classmethod
    def of(cls, votes: Votes, tally: Tally, metric: Metric) -> Self:
        whole = votes.tally()
        group = tally.groups_of(whole)[whole.group[whole.patterns.cell[votes.counted.pattern]]]
        weights = np.ones(len(votes)) if votes.weights is None else votes.weights
        class_shares = np.bincount(np.asarray(votes.truth), weights / weights.sum())
        effective_share = metric.effective_share(votes.classes, class_shares)
        totals = np.bincount(group, weights)
        return cls(
            group, Design.of(votes), weights / totals[group], totals / totals.sum(), effective_share
        )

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
        """Each group's effective size under clustering, for the least certain of the columns."""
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
        effective = independent * self.effective_share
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


@dataclass(frozen=True, eq=False)
class Failures:
    """On an example whose members fail at the rate r, no vote of n is cast with the chance rⁿ.

    Attributes
    ----------
    effects : ndarray, (group, rate)
        What the examples at each of `RATES` would add to the score, if none had a vote.
    stakes : ndarray, (group, rate)
        The same, with each example's part taken as positive.
    rate : float
        The share of votes that fail, on the examples that have any vote cast.
    """

    effects: NDArray[np.float64]
    stakes: NDArray[np.float64]
    rate: float

    @classmethod
    def of(
        cls, cast: NDArray[Any], asked: NDArray[Any], gaps: NDArray[Any], examples: Examples
    ) -> Self:
        """From each example's numbers of votes, and its value with no vote less that with one.

        That gap is NaN where the pilot does not show both. Examples on which members always fail
        add the same at every size, and need no term.
        """
        some = cast > 0
        rate = float(np.sum((asked - cast)[some]) / max(asked[some].sum(), 1))
        if not rate:
            nothing = np.empty((len(examples.shares), 0))
            return cls(nothing, nothing, 0.0)
        chances = _chances_of_rates(cast, asked - cast)
        shown, gaps = chances * ~np.isnan(gaps[:, None]), np.nan_to_num(gaps[:, None])
        scale = examples.means(chances) / (examples.means(shown) + 1e-300)
        effects, stakes = (examples.means(shown * own) * scale for own in (gaps, np.abs(gaps)))
        return cls(effects, stakes, rate)

    def usually_cast(self, sizes: NDArray[Any]) -> NDArray[np.float64]:
        """The mean number of votes cast at each size, given that any is."""
        return np.asarray(sizes * (1 - self.rate) / (1 - self.rate**sizes))

    def none_cast(self, sizes: NDArray[Any]) -> NDArray[np.float64]:
        """The chance of no vote at each rate, from sizes as (size, 1)."""
        return np.asarray(RATES[: self.effects.shape[1]] ** sizes)


def _chances_of_rates(cast: NDArray[Any], failed: NDArray[Any]) -> NDArray[np.float64]:
    """(example, rate), under the likeliest mix of `RATES`, 0 and 1, which EM finds."""
    cells, place = np.unique(np.column_stack([cast, failed]), axis=0, return_inverse=True)
    rates, times = np.append(RATES, [0, 1]), np.bincount(place.ravel())
    likelihood = softmax(xlogy(cells[:, :1], 1 - rates) + xlogy(cells[:, 1:], rates), axis=1)
    shares = np.ones(len(rates))
    for _ in range(_STEPS):
        chances = likelihood * shares / (likelihood @ shares)[:, None]
        shares = times @ chances
    return np.asarray(chances[place.ravel(), : len(RATES)])
