"""The variance from the draw of members: every example shares them, so it does not average out.

Member j pulls the mean of any score h of the counts by U_j = Σ h′ · (its vote − the example's mean
vote), where h′ is the change in h for one more right vote. Σ U_j², less what independent votes
would give, is the variance that the draw of members adds: the infinitesimal jackknife.

That draw does two things. It roughens the histogram, so the counts say less about its shape than
independent ones would: `design_effect`. And it moves all the hit rates of a group together, so
fresh members' differ from the pilot's by a shift of their logits: `shift_arrays` and `logit_shift`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.models.flexible.constants import Constants
from bayes_pe.votes.tally import Tally

#: The moments of the counts that stand for the histogram's shape.
_MOMENTS = 4
#: The largest shift of a logit, which only the prior's draws reach.
_FURTHEST = 6.0


def design_effect(tally: Tally) -> float:
    """How many times the variance of the histogram's shape exceeds that of independent votes.

    It is the least over the first few moments, which is the part that all of them share.
    """
    # What the examples of a cluster share has been allowed for already.
    clustering = tally.weight.sum() ** 2 / tally.mass[:, 2].sum() / tally.effective.sum()
    ratios = []
    for group in range(tally.n_groups):
        cells = (tally.group == group) & (tally.n > 1)
        slopes = np.zeros((len(cells), _MOMENTS))
        if not cells.any() or (of_cells := _moment_slopes(tally, cells)) is None:
            continue
        slopes[cells] = of_cells
        pulls, independent = _pulls(tally, slopes)
        excess = np.sum(pulls**2, axis=0) - max(clustering, 1) * independent
        ratios.append(1 + excess * tally.effective[cells].sum())
    return max(float(np.mean(ratios, axis=0).min()), 1.0) if ratios else 1.0


def shift_arrays(tally: Tally, effect: float, known: Constants, lean: bool) -> dict[str, Any]:
    """What `logit_shift` takes from the votes, when the likelihood has this design `effect`."""
    assert tally.members is not None
    totals, votes = tally.by_group(tally.weight), np.maximum(tally.n, 1)
    of_group = np.eye(tally.n_groups)[tally.group]
    pulls, independent = _pulls(tally, of_group / votes[:, None])
    share = tally.k / votes
    p = tally.by_group(tally.weight * share) / totals
    spread = tally.by_group(tally.weight * (share - p[tally.group]) ** 2) / totals
    held = independent + (effect - 1) * spread / tally.by_group(tally.effective)
    pulls *= np.sqrt(np.maximum(1 - held / (np.sum(pulls**2, axis=0) + 1e-300), 0))

    # A hit rate is of the votes cast.
    patterns = tally.patterns
    failed = patterns.weight * patterns.abstained / votes[patterns.cell]
    cast = np.maximum(1 - failed @ of_group[patterns.cell] / totals, 0.05)
    covariance = (pulls / cast).T @ (pulls / cast)
    values, vectors = np.linalg.eigh(covariance)

    contrast, usual = _lean(tally, known) if lean else (np.zeros(tally.n_groups), 0.0)
    along = covariance @ contrast
    scale = _lean_scale(float(contrast @ (p / cast)) - usual, float(contrast @ along), known)
    asked = tally.members.asked
    freedom = max(float(asked.sum() ** 2 / (asked @ asked)) - 1, 2)
    return {
        "shift_root": (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T,
        "shift_lean": np.array([contrast, along]),
        "shift_constants": np.array([2 / (9 * freedom), usual, scale, contrast @ along]),
    }


def logit_shift(rank: Any, w: Any, rates: Any, data: Mapping[str, Any]) -> Any:
    """From the pilot's hit rates to fresh members', by group; arrays or tensors alike.

    `w` is (..., group, node), and `rank` is (..., 2 + group) and uniform. The change in each
    group's mean is Student's, since few members say little about their own spread. It is then
    conditioned on the prior for fresh members' lean to a class, by Matheron's rule.
    """
    ninth, usual, scale, of_lean = (data["shift_constants"][at] for at in range(4))
    contrast, along = data["shift_lean"][0], data["shift_lean"][1]
    # Tukey's quantile function for the normal, and Wilson and Hilferty's for χ² over its freedom.
    normal = 4.91 * (rank**0.14 - (1 - rank) ** 0.14)
    variance = (1 - ninth + ninth**0.5 * normal[..., 0, None]).clip(0.1, 10) ** -3
    change = variance**0.5 * normal[..., 2:].dot(data["shift_root"])

    p = (w * rates).sum(axis=-1)
    lean = ((p + change) * contrast).sum(axis=-1, keepdims=True)
    wanted = usual + scale * normal[..., 1, None]
    change = change + variance * along * (wanted - lean) / (variance * of_lean + scale**2)
    slope = (w * rates * (1 - rates)).sum(axis=-1)
    return (change / (slope + 1e-12)).clip(-_FURTHEST, _FURTHEST)


def shifted_rates(rates: Any, shift: Any) -> Any:
    """Hit rates with `shift` added to their logits."""
    raised = rates * np.exp(shift)
    return raised / (raised + 1 - rates)


def _pulls(tally: Tally, slopes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The U_j on groups' means as (member, score), and Σ U_j² for independent votes.

    `slopes` are h′ as (cell, score).
    """
    assert tally.members is not None
    n, k, total = np.maximum(tally.n, 1), tally.k, tally.by_group(tally.weight)[tally.group]
    slopes = slopes * np.sqrt(n / np.maximum(n - 1, 1))[:, None]
    independent = tally.mass[:, 2] / total / total * k * (n - k) / n
    return tally.members.residuals.T / total @ slopes, independent @ slopes**2


def _moment_slopes(tally: Tally, cells: NDArray[Any]) -> NDArray[np.float64] | None:
    """h′ for the mean of each orthonormal polynomial of k/n; None if too few counts differ."""
    n, weight = tally.n[cells], tally.weight[cells]
    share = tally.k[cells] / n
    if len(np.unique(share)) <= _MOMENTS:
        return None
    centre = np.average(share, weights=weight)

    def powers(values: NDArray[Any]) -> NDArray[Any]:
        return np.vander(values - centre, _MOMENTS + 1, increasing=True)

    basis = np.linalg.qr(np.sqrt(weight / weight.sum())[:, None] * powers(share), "r")
    above, below = np.minimum(share + 0.5 / n, 1), np.maximum(share - 0.5 / n, 0)
    steps = (powers(above) - powers(below)) / (n * (above - below))[:, None]
    return np.asarray((steps @ np.linalg.inv(basis))[:, 1:])


def _lean(tally: Tally, known: Constants) -> tuple[NDArray[np.float64], float]:
    """The groups' weights in one class's accuracy less the other's, and that lean's usual value.

    Members lean to the class that they saw more of.
    """
    if not tally.split_by[1] or len(tally.classes) != 2:
        return np.zeros(tally.n_groups), 0.0
    classes, of_class = tally.class_of_groups(), tally.by_class(tally.weight)
    if not of_class.all():
        return np.zeros(tally.n_groups), 0.0
    contrast = (1 - 2 * classes) * tally.by_group(tally.weight) / of_class[classes]
    return contrast, float(known.lean_slope * (of_class[0] - of_class[1]) / of_class.sum())


def _lean_scale(seen: float, variance: float, known: Constants) -> float:
    """The lean's prior is Student's: this is its normal's scale, by EM, given the lean `seen`.

    So a lean that the members' luck cannot explain is left almost alone.
    """
    freedom, square = known.lean_freedom, known.lean_scale**2
    for _ in range(20):
        kept = square / (square + variance)
        expected = (kept * seen) ** 2 + kept * variance
        square = (freedom * known.lean_scale**2 + expected) / (freedom + 1)
    return float(np.sqrt(square))
