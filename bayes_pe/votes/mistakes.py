"""Which wrong classes the votes go to, for the scores that need a confusion matrix's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.keyed import distinct, sum_by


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
    """

    true: NDArray[np.intp]
    given: NDArray[np.intp]
    share: NDArray[np.float64]
    count: NDArray[np.float64]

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

    def drawn(self, rng: np.random.Generator, draws: int) -> Self:
        """With a first axis of draws, which keep each class's total.

        Each pair is scaled by a lognormal with the mean and variance of its count's gamma
        posterior. So one normal serves every size, and a gain is not lost in their noise.
        """
        variance = np.log1p(1 / np.maximum(self.count, 0.5))
        normal = rng.standard_normal((draws, 1, len(self.true)))
        share = self.share * np.exp(normal * np.sqrt(variance) - variance / 2)
        same_truth = self.true[:, None] == np.unique(self.true)
        kept = (self.share @ same_truth) / np.maximum(share @ same_truth, 1e-300)
        return replace(self, share=share * (kept @ same_truth.T))

    def mistaken(self, errors: NDArray[Any]) -> NDArray[np.float64]:
        """The share wrongly given each class, from each one's errors as (..., size, class)."""
        pairs = np.moveaxis(errors[..., self.true] * self.share, -1, 0)
        rows = pairs.reshape(len(pairs), errors[..., 0].size)
        by_class = sum_by(self.given, rows, errors.shape[-1])
        return np.asarray(by_class.T.reshape(errors.shape))
