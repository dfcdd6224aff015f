"""How often the members of a soft vote fail, which decides how many of n cast a vote."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax, xlogy

from bayes_pe.models.soft.means import Examples

#: The chances of failing that an example's members may have, between never and always.
RATES = np.array([0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.88, 0.95])
_STEPS = 200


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
