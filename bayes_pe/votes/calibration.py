"""What is known of all the examples, labelled or not, and the variance that this takes away.

Labels are a second phase of sampling (Särndal, Swensson and Wretman, 1992, chapter 9). A weighted
sum of residuals then has two independent sources of noise: which examples were labelled, which
moves only the part that the votes do not explain; and which examples there are at all, which moves
the part that they do. Both are linear in the residuals, so they hold for every score alike, and
nothing rests on the votes explaining anything.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

#: Weights are tilted by at most this much for a standard deviation of the lead.
_MOST_TILT = 1.5


class Chosen(NamedTuple):
    """Labelled examples that a plan drew: each one's row, weight, and chance of being drawn.

    Those with the same chance are a stratum, within which they were drawn at random.
    """

    row: NDArray[np.intp]
    weight: NDArray[np.float64]
    chance: NDArray[np.float64]

    @classmethod
    def joined(cls, parts: Sequence[Self], rows: Sequence[NDArray[np.intp]]) -> Self:
        """`rows` says where each part's rows stand among the merged ones."""
        moved = [part._replace(row=at[part.row]) for part, at in zip(parts, rows, strict=True)]
        return cls(*map(np.concatenate, zip(*moved, strict=True)))


@dataclass(frozen=True, eq=False)
class Calibration:
    """A linear map from the rows' residuals to independent moves of their weighted sum.

    Attributes
    ----------
    units : sparse array, (row, unit)
        The moves if nothing were known.
    regression : ndarray, (row, term)
        Gives the coefficients of what is known.
    explained, population : ndarray, (term, unit)
        What each coefficient takes from a unit's move, and how the unit's share of all the
        examples moves it.
    """

    units: sparse.csr_array
    regression: NDArray[np.float64]
    explained: NDArray[np.float64]
    population: NDArray[np.float64]

    @classmethod
    def of_strata(cls, chosen: Chosen, rows: int) -> Self:
        """The variance of a stratified sample. A lone example's is taken about the overall mean."""
        _, stratum, sizes = np.unique(chosen.chance, return_inverse=True, return_counts=True)
        inside = (stratum == np.flatnonzero(sizes > 1)[:, None]) * 1.0
        size, each = sizes[stratum], np.arange(len(stratum))
        weights = sparse.csr_array((chosen.weight, (chosen.row, each)), (rows, len(each)))
        unbiased = np.sqrt(size / np.maximum(size - 1, 1))
        return cls(
            sparse.csr_array(weights * unbiased),
            weights @ (inside / size).T,
            inside * unbiased,
            inside * np.sqrt(chosen.chance),
        )

    @classmethod
    def of_regression(
        cls, weights: NDArray[Any], squares: NDArray[Any], centred: NDArray[Any], examples: float
    ) -> Self:
        """Of a regression on one value, whose mean is known from so many `examples`."""
        slope = weights * centred / (weights @ centred**2)
        return cls(
            sparse.diags_array(np.sqrt(squares), format="csr"),
            slope[:, None],
            (np.sqrt(squares) * centred)[None],
            (np.sqrt(weights * weights.sum() / examples) * centred)[None],
        )

    def moves(self, residuals: NDArray[Any]) -> NDArray[np.float64]:
        """From (..., row) to (..., 2 × unit): by the labels, and then by the examples."""
        coefficients = residuals @ self.regression
        left = residuals @ self.units - coefficients @ self.explained
        return np.concatenate([left, coefficients @ self.population], axis=-1)

    def variance(self, residuals: Any) -> NDArray[np.float64]:
        """The sum of the squared `moves` of each (mean, row), which stay sparse if they are."""
        coefficients, whole = residuals @ self.regression, residuals @ self.units
        gram = self.explained @ self.explained.T + self.population @ self.population.T
        change = coefficients * (coefficients @ gram - 2 * (whole @ self.explained.T))
        return np.asarray(np.maximum((whole * whole).sum(axis=-1) + change.sum(axis=-1), 0))


def tilted(weights: NDArray[Any], values: NDArray[Any], mean: float) -> NDArray[np.float64]:
    """The nearest weights, in relative entropy, under which the values have this mean."""
    scale = np.sqrt(np.cov(values, aweights=weights, ddof=0))
    z, tilt = (values - mean) / scale, 0.0
    for _ in range(20):
        shares = weights * np.exp(tilt * z - np.max(tilt * z))
        shares /= shares.sum()
        step = shares @ z / max(shares @ z**2, 1e-12)
        tilt = float(np.clip(tilt - step, -_MOST_TILT, _MOST_TILT))
    return np.asarray(shares * weights.sum())
