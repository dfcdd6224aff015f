"""One normal noise for each cluster or example, which ties the draws of many scores together."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.scoring.row_noise import RowNoise
from bayes_pe.seeds import stream

_BUCKETS = 384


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
