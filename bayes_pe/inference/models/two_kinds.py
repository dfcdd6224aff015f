"""The chance that examples are of just two kinds, which a smooth prior all but rules out.

A small pilot shows only the first few moments of the hit rates. A smooth mix and a mix of two hit
rates can share those, and still differ by many points in a large vote.

So the prior is: draw a smooth mix W; then, with chance π, replace it by the two hit rates that have
its mean, variance and skew. Given W, the replacement has the posterior odds π/(1 − π) times the
ratio of the two likelihoods. Drawing that for each of the engine's W is a Gibbs step. W is not
drawn again, which errs towards keeping both kinds of mix.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from bayes_pe.inference.models.mixes import Mixes

_BLOCK = 100


def maybe_two_kinds(mixes: Mixes, rng: np.random.Generator, observed: bool) -> Mixes:
    """Draws of the larger model's posterior, or with the votes not `observed`, of its prior."""
    space, x, smooth = mixes.space, mixes.coordinates, mixes.hit_rates
    paired, log_ratio = two_kinds(space.grid.rates, smooth), np.zeros(x.shape[2])
    for start in range(0, x.shape[2] if observed else 0, _BLOCK):
        part = np.s_[..., start : start + _BLOCK]
        before, after = space.likelihood.at(x[part], smooth[part], paired[part])
        log_ratio[part] = after - before
    chance = expit(logit(space.constants.two_kinds) + log_ratio)
    return mixes.with_hit_rates(np.where(rng.random(len(chance)) < chance, paired, smooth))


def two_kinds(rates: NDArray[Any], w: NDArray[Any]) -> NDArray[np.float64]:
    """Gauss's two-point rule for each mix, with each point shared between the nodes beside it."""
    mean, square, cube = np.moveaxis((rates[:, None] ** [1, 2, 3]).T @ w, 1, 0)
    variance = np.maximum(square - mean**2, 1e-12)
    lean = (cube - 3 * mean * variance - mean**3) / (2 * variance)
    half = np.sqrt(variance + lean**2)
    result, (group, draw) = np.full(w.shape, 1e-30), np.indices(mean.shape)
    for side in (-1, 1):
        place = np.interp(mean + lean + side * half, rates, np.arange(len(rates)))
        below, share = np.minimum(place.astype(int), len(rates) - 2), (1 - side * lean / half) / 2
        result[group, below, draw] += share * (below + 1 - place)
        result[group, below + 1, draw] += share * (place - below)
    return result
