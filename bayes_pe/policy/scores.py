"""How a vote's score changes what it counts for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: The slope at which the vote with the highest score decides alone.
DECISIVE = 100.0
#: A log-probability of minus infinity is only the lowest score.
FINITE = 1e300


@dataclass(frozen=True)
class ScoreScale:
    """A vote's weight is multiplied by exp(slope · rank), whatever the score's own scale.

    A *rank* is the score's place among the pilot's, with a mean of 0 and a variance of 1.

    Attributes
    ----------
    quantiles : tuple of tuple
        The pilot's, at even steps from its least score to its greatest. There is one row for all
        the members, or one for each.
    """

    quantiles: tuple[tuple[float, ...], ...]
    slope: float = 0.0

    def of_members(self, kept: NDArray[np.intp]) -> "ScoreScale":
        """For a vote of only some of them."""
        if len(self.quantiles) <= 1:
            return self
        return ScoreScale(tuple(self.quantiles[member] for member in kept), self.slope)

    def ranks(self, scores: NDArray[Any], members: NDArray[np.intp]) -> NDArray[np.float64]:
        """Of votes cast by these members. A vote with no score has the middle rank."""
        scores = scores.clip(-FINITE, FINITE)
        row = np.broadcast_to(members * (len(self.quantiles) > 1), scores.shape)
        ranks = np.zeros(scores.shape)
        for at, own in enumerate(np.array(self.quantiles)):
            mine, levels = row == at, np.linspace(-(3**0.5), 3**0.5, len(own))
            # Equal quantiles give the top of their run from one side, and its foot from the other.
            from_below = np.interp(scores[mine], own, levels)
            ranks[mine] = (from_below - np.interp(-scores[mine], -own[::-1], levels)) / 2
        return np.nan_to_num(ranks)

    def factors(self, ranks: NDArray[Any], cast: NDArray[np.bool_]) -> NDArray[np.float64]:
        """What multiplies each vote's weight. Those that are `cast` on an example average 1."""
        factors = np.exp(self.slope * ranks) * cast
        total = factors.sum(axis=1, keepdims=True)
        mean = np.maximum(total, 1e-300) / np.maximum(cast.sum(axis=1, keepdims=True), 1)
        return np.where(cast, factors / mean, 1.0)
