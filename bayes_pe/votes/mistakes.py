"""Which wrong classes the votes go to, for the scores that need a confusion matrix's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.keyed import distinct, sum_by
from bayes_pe.metrics.metric import Metric


@dataclass(frozen=True, eq=False)
class WrongClasses:
    """The classes behind a tally's `Patterns.wrong`, which are only sorted counts.

    Attributes
    ----------
    keys : ndarray of int, (entry, 3)
        A pattern, a class, and the votes that it got as a wrong answer on such an example.
    weight : ndarray, (entry,)
        The weight of those examples.
    """

    keys: NDArray[np.int64]
    weight: NDArray[np.float64]

    @classmethod
    def of(cls, keys: Sequence[NDArray[Any]], weights: Sequence[NDArray[Any]]) -> Self:
        """From parts, whose entries may repeat."""
        entries = np.vstack(keys)
        if not len(entries):
            return cls(entries.astype(np.int64), np.zeros(0))
        entries, place = distinct(entries)
        return cls(entries, np.bincount(place, np.concatenate(weights)))


@dataclass(frozen=True, eq=False)
class Mistakes:
    """Where each true class's errors go. What its pairs leave of 1 is no answer.

    Attributes
    ----------
    true, given : ndarray of int, (pair,)
    share : ndarray, (..., size, pair)
        Of the errors on the `true` class, those that elect the `given` one.
    count : ndarray, (size, pair)
        About how many examples that rests on.
    one_more : ndarray of bool, (draw,), or None
        For a population, whether it has one more class than the pilot knows of.
    """

    true: NDArray[np.intp]
    given: NDArray[np.intp]
    share: NDArray[np.float64]
    count: NDArray[np.float64]
    one_more: NDArray[np.bool_] | None = None

    @classmethod
    def of(
        cls, pairs: NDArray[Any], elected: NDArray[Any], errors: NDArray[Any], unit: float
    ) -> Self:
        """From the weight of (true, given) pairs as (row, size), and of errors as (class, size).

        `unit` is the weight of an independent example.
        """
        if len(pairs):
            pairs, place = distinct(pairs)
            elected = sum_by(place, elected, len(pairs))
        true, given = pairs.T
        return cls(true, given, (elected / np.maximum(errors[true], 1e-300)).T, elected.T / unit)

    def matrix(self, classes: int) -> NDArray[np.float64]:
        """`share` at the only size, as (true class, given class)."""
        matrix = np.zeros((classes, classes))
        matrix[self.true, self.given] = self.share[0]
        return matrix

    def drawn(self, rng: np.random.Generator, draws: int, another_class: float) -> Self:
        """Of the population, with a first axis of draws that keep each class's total.

        Each pair is scaled by a lognormal with the mean and variance of its count's gamma
        posterior. So one normal serves every size, and a gain is not lost in their noise.
        """
        variance = np.log1p(1 / np.maximum(self.count, 0.5))
        one_more = rng.random(draws) < another_class
        normal = rng.standard_normal((draws, 1, len(self.true)))
        share = self.share * np.exp(normal * np.sqrt(variance) - variance / 2)
        same_truth = self.true[:, None] == np.unique(self.true)
        kept = (self.share @ same_truth) / np.maximum(share @ same_truth, 1e-300)
        return replace(self, share=share * (kept @ same_truth.T), one_more=one_more)

    def score(
        self, metric: Metric, classes: Sequence[str], shares: NDArray[Any], recalls: NDArray[Any]
    ) -> NDArray[np.float64]:
        """The metric, from each class's share and recall as (..., size, class)."""
        errors = shares * (1 - recalls)
        pairs = np.moveaxis(errors[..., self.true] * self.share, -1, 0)
        by_class = sum_by(self.given, pairs.reshape(len(pairs), errors[..., 0].size), len(classes))
        mistaken = by_class.T.reshape(errors.shape)
        if self.one_more is None:
            return metric.of(classes, shares, recalls, mistaken)
        # A population has every known class, and perhaps another. One too rare for the pilot has
        # no share to speak of, and is taken to be missed.
        exists = np.ones((len(self.one_more), 1, len(classes) + 1))
        exists[:, 0, -1] = self.one_more
        shares, recalls, mistaken = (
            np.pad(part, [(0, 0), (0, 0), (0, 1)]) for part in (shares, recalls, mistaken)
        )
        return metric.of(classes, shares + 1e-300 * exists, recalls, mistaken)


def chance_of_another_class(examples: NDArray[Any]) -> float:
    """That there is a class too rare to be among those that have these numbers of examples.

    Class sizes are taken to fall by random steps, exponential on the log scale with the mean of
    those seen. At even odds they go one step past the rarest, and that class's count is Poisson.
    """
    sizes = np.log(examples + 0.5)
    steps = -np.log(np.linspace(0.005, 0.995, 100)) * np.ptp(sizes) / (len(sizes) - 1)
    unseen = np.exp(-np.exp(sizes.min() - steps)).mean()
    return float(unseen / (1 + unseen))
