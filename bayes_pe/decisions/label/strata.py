"""Strata of examples that would add about the same, and Neyman's share of the labels for each."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

#: The share of the labels that is spread evenly, whatever the votes say.
EVEN = 0.1
#: The fewest labels in a stratum, and how many there are for each stratum, up to the most.
_FEWEST, _FOR_EACH, _MOST = 3, 12, 8
#: A stratum is split if that narrows the interval by this share.
_WORTH_SPLITTING = 0.001


@dataclass(frozen=True, eq=False)
class Spread:
    """What the examples are expected to add to the answer.

    Attributes
    ----------
    weights : ndarray, (example,)
        They sum to 1.
    mean, variance : ndarray, (quantity, example)
        Over an example's possible truths.
    """

    weights: NDArray[np.float64]
    mean: NDArray[np.float64]
    variance: NDArray[np.float64]

    @classmethod
    def of(cls, weights: NDArray[Any], contributions: NDArray[Any], chances: NDArray[Any]) -> Self:
        mean, square = (np.einsum("qes,es->qe", contributions**k, chances) for k in (1, 2))
        return cls(weights / weights.sum(), mean, np.maximum(square - mean**2, 0))

    def within(self, stratum: NDArray[np.intp]) -> NDArray[np.float64]:
        """Each stratum's share squared times its variance, as (quantity, stratum)."""
        mass = np.bincount(stratum, self.weights)
        sums, squares = (
            np.array([np.bincount(stratum, self.weights * own) for own in values])
            for values in (self.mean, self.variance + self.mean**2)
        )
        return np.maximum(mass * squares - sums**2, 0)

    def error(self, stratum: NDArray[np.intp], labels: NDArray[Any], examples: float) -> float:
        """The standard error of the least certain quantity."""
        within, mass = self.within(stratum), np.bincount(stratum, self.weights)
        between = self.within(0 * stratum)[:, 0] - within @ (1 / mass)
        return float(np.sqrt(np.max(within @ (1 / labels) + between / examples)))


def stratify(spread: Spread, labels: int) -> NDArray[np.intp]:
    """Each example's stratum. The one that gains most is split in two, again and again."""
    stratum = np.zeros(len(spread.weights), np.intp)
    features = np.vstack([spread.mean, np.sqrt(spread.variance.sum(axis=0))]).round(9)
    most = min(max(labels // _FOR_EACH, 2), _MOST, labels // _FEWEST)
    for new in range(1, most):
        parts = [np.flatnonzero(stratum == code) for code in range(new)]
        splits = [_best_split(spread, rows, own[rows]) for rows in parts for own in features]
        gain, rows = max(splits, key=lambda split: split[0])
        if gain <= _WORTH_SPLITTING * np.sqrt(spread.within(stratum).sum(axis=0)).sum() + 1e-12:
            break
        stratum[rows] = new
    return stratum


def _best_split(spread: Spread, rows: NDArray[Any], feature: NDArray[Any]) -> tuple[float, Any]:
    """How much it lowers Σ share × standard deviation, and the rows on one side of it."""
    order = np.argsort(feature, kind="stable")
    rows, cuts = rows[order], np.flatnonzero(np.diff(feature[order]) > 0)
    cuts = cuts[(cuts >= 2 * _FEWEST) & (cuts < len(rows) - 2 * _FEWEST)]
    if not cuts.size:
        return 0.0, rows[:0]
    mean = spread.mean[:, rows]
    square = np.sum(spread.variance[:, rows] + mean**2, axis=0)
    below = np.cumsum(spread.weights[rows] * np.vstack([np.ones(len(rows)), square, mean]), axis=1)

    def cost(sums: NDArray[Any]) -> NDArray[np.float64]:
        return np.sqrt(np.maximum(sums[0] * sums[1] - np.sum(sums[2:] ** 2, axis=0), 0))

    gains = cost(below[:, -1:]) - cost(below[:, cuts]) - cost(below[:, -1:] - below[:, cuts])
    return float(gains.max()), rows[: cuts[gains.argmax()] + 1]


def allocate(
    spread: Spread, stratum: NDArray[np.intp], known: NDArray[np.bool_], labels: int
) -> NDArray[np.intp]:
    """The new labels of each stratum, beside those that are `known`."""
    needs = np.sqrt(spread.within(stratum).sum(axis=0))
    mass = np.bincount(stratum, spread.weights)
    shares = (1 - EVEN) * needs / (needs.sum() + 1e-300) + EVEN * mass
    had, sizes = np.bincount(stratum, known).astype(np.intp), np.bincount(stratum)
    have = had.copy()
    for _ in range(labels):
        # The next label goes where it lowers Σ share² / labels most, once each has its fewest.
        gain = np.where(have < _FEWEST, _FEWEST + 1.0 - have, shares**2 / (have**2 + have + 1e-9))
        have[np.argmax(np.where(have < sizes, gain, -1))] += 1
    return have - had
