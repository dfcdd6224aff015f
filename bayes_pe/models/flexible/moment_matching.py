"""Giving a mix of hit rates exactly the p and ψ that were drawn from the user's priors.

Otherwise a prior on the urn under the tilt would bind nothing: the tilt and the groups' offsets
could undo it. Of all the mixes with that p and ψ, the nearest in relative entropy multiplies each
weight by exp(λ · t), where t holds the node's chance of one right vote and of two split votes. λ
minimises the convex function Σ share · log Σ w · exp(λ · t) − λ · target.

Only the hit rates move. A draw whose rate of abstention puts p out of reach gets the nearest mix;
the votes rule such draws out, so they are seen in the prior alone.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

#: A ψ below the least that the grid can show has no λ. This penalty stops at the narrowest mix.
RIDGE = 1e-8
_MOST_STEPS, _SETTLED = 200, 1e-13


def target_moments(p: Any, psi: Any) -> list[Any]:
    """The mean of t; arrays or tensors alike."""
    return [p, 2 * p * (1 - p) / (1 + psi)]


def match_moments(
    log_w: NDArray[Any], t: NDArray[Any], share: NDArray[Any], target: NDArray[Any]
) -> NDArray[np.float64]:
    """λ, and below it the inverse Hessian, by Newton's method with halving.

    `log_w` is (group, node) and `t` is (2, group, node). Numba compiles this as it stands.
    """
    solution, best, step = np.zeros((3, 2)), np.inf, np.zeros(2)
    for _ in range(_MOST_STEPS):
        at = solution[0] - step
        value = RIDGE * (at * at).sum() / 2 - (at * target).sum()
        slope, (aa, ab, bb) = RIDGE * at - target, (RIDGE, 0.0, RIDGE)
        for g in range(len(share)):
            tilted = log_w[g] + at[0] * t[0, g] + at[1] * t[1, g]
            w = np.exp(tilted - tilted.max())
            value += share[g] * (tilted.max() + np.log(w.sum()))
            w *= share[g] / w.sum()
            first, second = (w * t[0, g]).sum(), (w * t[1, g]).sum()
            slope[0], slope[1] = slope[0] + first, slope[1] + second
            a, b = t[0, g] - first / share[g], t[1, g] - second / share[g]
            aa, ab, bb = aa + (w * a * a).sum(), ab + (w * a * b).sum(), bb + (w * b * b).sum()
        if not value <= best + _SETTLED:
            step /= 4
            continue
        solution[0], best = at, value
        solution[1:] = np.array([[bb, -ab], [-ab, aa]]) / (aa * bb - ab * ab)
        step = (solution[1:] * slope).sum(axis=1)
        if (step * slope).sum() < _SETTLED:
            break
    return solution
