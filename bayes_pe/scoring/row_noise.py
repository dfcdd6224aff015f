"""Normal noise for a sum over rows, at a cost that does not grow with draws × rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.keyed import sum_by


class RowNoise:
    """Draws of Σ ε_i x_i in each group, for standard normal ε that stay the same for every x.

    Rows are added into buckets with random signs, which keeps variances and covariances to within
    about √(2/buckets).
    """

    def __init__(
        self, group: NDArray[Any], groups: int, draws: int, buckets: int, rng: np.random.Generator
    ) -> None:
        self._place = group * buckets + np.arange(len(group)) % buckets
        self._signs = rng.choice([-1.0, 1.0], len(group))
        self._normal = rng.standard_normal((draws, buckets))
        self._groups = groups

    def __call__(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """(draw, group, ...), from (row, ...). Rows that are left off the end count as 0."""
        place, signs = self._place[: len(values)], self._signs[: len(values)]
        sums = sum_by(place, values, self._groups * self._normal.shape[1], signs)
        return np.tensordot(self._normal, sums.reshape(self._groups, -1, *values.shape[1:]), (1, 1))
