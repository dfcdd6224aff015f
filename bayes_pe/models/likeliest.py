"""Each type of example again, with its likeliest answer as the truth.

An endless vote gives the likeliest answer. So the stability of a type is the accuracy of another:
itself where the truth leads, and otherwise the one in which the truth and its leading rival have
changed places.

The truth that the model was fitted to is a peer's vote, which is the likeliest answer with that
answer's own chance c. So the types whose truth leads, each counted 1/c times, stand for all. They
are the better witnesses: the model sees how near the truth's rival is more finely than how near two
rivals are to each other, and a draw of members moves the hit rate the way that it moves stability.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from bayes_pe.models.hit_rates import HitRates
from bayes_pe.models.rivals import RivalShapes

#: Runners-up that are level with the leader stand for all those nearer to it than to the next
#: height in `rivals.PACKINGS`. Exactly level, they would never settle.
_NEARLY_LEVEL = 0.93
#: Where no answer has this chance, 1/c would magnify the noise, so every type stands for itself.
_SCATTERED = 0.15


def truth_leads(grid: HitRates, rivals: RivalShapes | None) -> NDArray[np.float64]:
    """The share of each type on which the truth is the likeliest answer: (hit rate, 1, shape)."""
    rates, lead = grid.rates[:, None, None], 1.0 if rivals is None else rivals.shares[0]
    spread = np.sqrt(grid.psi[:, None, None] * rates * (1 - rates)) + 1e-12
    return np.asarray(ndtr((rates - lead / (1 + lead)) / spread))


def stands_for(grid: HitRates, rivals: RivalShapes | None) -> NDArray[np.float64]:
    """How many times each type counts in a mean over examples, as (hit rate, 1, shape)."""
    top = likeliest(grid, rivals)[0][:, None]
    return np.where(top < _SCATTERED, 1, truth_leads(grid, rivals) / np.maximum(top, _SCATTERED))


@lru_cache(maxsize=8)
def likeliest(
    grid: HitRates, rivals: RivalShapes | None
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """That type's hit rate, and the nearest shape to its rivals'; each is (hit rate, shape)."""
    rate = grid.rates[:, None]
    if rivals is None:
        return np.maximum(rate, 1 - rate), np.zeros(rate.shape, np.intp)
    leader, runner, tail = (1 - rate) * (rivals.shares * (rivals.answers > 0))[:, None]
    step = np.maximum(runner - _NEARLY_LEVEL * leader, 0) / (rivals.answers[1] + _NEARLY_LEVEL)
    leader, runner = leader + step * rivals.answers[1], runner - step
    rest = np.maximum(1 - leader, 1e-12)
    lead = np.maximum(np.maximum(rate, runner), tail) / rest
    agreement = (rate**2 + rivals.answers[1] * runner**2 + rivals.answers[2] * tail**2) / rest**2
    # The lead decides the vote, so it is matched first.
    distance = 10 * (np.sqrt(lead)[..., None] - np.sqrt(rivals.shares[0])) ** 2
    distance += (np.sqrt(agreement)[..., None] - np.sqrt(rivals.agreement)) ** 2
    shape = distance.argmin(axis=-1)
    # The hit rate that keeps the margin over the nearest shape's leader as it was.
    margin, nearest = leader - lead * rest, rivals.shares[0, shape]
    swapped = np.clip((margin + nearest) / (1 + nearest), 0, 1)
    own = np.arange(leader.shape[1])
    return np.where(leader > rate, swapped, rate), np.where(leader > rate, shape, own)


def at_likeliest(table: NDArray[Any], grid: HitRates, rivals: RivalShapes | None) -> NDArray[Any]:
    """From a table by (hit rate, abstention, shape), each type's entry for its `likeliest`."""
    rates, shape = likeliest(grid, rivals)
    place = np.interp(rates, grid.rates, np.arange(len(grid.rates)))
    below = np.minimum(place.astype(np.intp), len(grid.rates) - 2)
    part = (place - below)[..., None]
    mixed = (1 - part) * table[below, :, shape] + part * table[below + 1, :, shape]
    return np.asarray(mixed.swapaxes(1, 2))
