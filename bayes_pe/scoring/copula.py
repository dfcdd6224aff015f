"""One normal noise for each cluster or example, which ties the draws of many scores together."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.keyed import sum_by
from bayes_pe.seeds import stream

_BUCKETS = 384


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


class Copula:
    """Normal draws whose covariances are those of the scores that the same `rows` move."""

    def __init__(self, rows: int, draws: int, seed: int) -> None:
        self.rows, self.draws, self.seed = rows, draws, seed

    def shared(self, moves: NDArray[Any]) -> NDArray[np.float64]:
        """From how far each row moves each score, as (row, ...), to (draw, ...)."""
        half = self._noise(moves)[:, 0]
        # Each draw is used twice, the second time mirrored, to save time.
        return np.concatenate([half, -half])[: self.draws]

    def own(self, name: str) -> NDArray[np.float64]:
        """Standard normal draws that only scores of the same name share."""
        return stream(self.seed, name).standard_normal(self.draws)

    @cached_property
    def _noise(self) -> RowNoise:
        rng = stream(self.seed, "examples")
        return RowNoise(np.zeros(self.rows, int), 1, (self.draws + 1) // 2, _BUCKETS, rng)
