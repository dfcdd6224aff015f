"""The flexible model's highest mode, and the scales that its votes support."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from bayes_pe.engines.laplace import GroupLikelihood, PooledPrior, newton_step
from bayes_pe.models.flexible.support import FEW_GROUPS, Support
from bayes_pe.votes.weighted import dense

_MOST_STEPS = 60


@dataclass(frozen=True, eq=False)
class Mode:
    """A mode of the posterior, its log-density, a root of the covariance there, and the scales."""

    point: NDArray[np.float64]
    height: float
    root: Any
    scales: dict[str, float]

    @property
    def log_evidence(self) -> float:
        """Laplace's approximation, up to a constant."""
        return self.height + float(np.linalg.slogdet(dense(self.root))[1])


def find_mode(support: Support, given: Mapping[str, float] | None) -> Mode:
    """The mode, with the scales that have the most evidence unless they are `given`.

    It climbs from examples that differ in every way, and from examples whose rivals are all of the
    one shape that fits best, which a climb from the first can miss.
    """
    scales = dict(given or _guesses(support))
    tuned, climb = set() if given else set(scales), partial(_climb, support, support.likelihood)
    start = _start(support, support.prior(scales))
    with np.errstate(all="ignore"):
        if support.groups > FEW_GROUPS:
            return _of_many_groups(support, scales, start, tuned)
        modes = [climb(scales, start, tuned)]
        if support.rivals is not None:
            modes.append(climb(*_all_alike(support, scales, start, tuned), tuned))
    return max(modes, key=lambda mode: mode.log_evidence)


def _of_many_groups(
    support: Support, scales: dict[str, float], start: NDArray[Any], tuned: set[str]
) -> Mode:
    """The tilt comes from the groups pooled, and is held while they move apart.

    Their joint mode is far from the posterior's bulk: it has a narrow urn under a steep tilt, which
    magnifies each group's small freedom until that fits its noise.
    """
    pooled = _climb(support, support.likelihood, scales | {"group": 1e-3}, start, tuned - {"group"})
    tilt = slice(2, support.hit_rates.terms.shape[2])
    held = support.prior(pooled.scales).coordinates(pooled.point[:, None])[:, tilt]

    def likelihood(x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        x = x.copy()
        x[:, tilt] = held
        value, gradient = support.likelihood(x)
        gradient[:, tilt] = 0
        return value, gradient

    scales = pooled.scales | {"group": scales["group"]}
    apart = _climb(support, likelihood, scales, pooled.point, tuned - {"tilt"})
    prior = support.prior(apart.scales)
    point = np.where(support.scale_names(prior) == "tilt", pooled.point, apart.point)
    return replace(apart, point=point, root=newton_step(support.likelihood, prior, point)[1])


def _guesses(support: Support) -> dict[str, float]:
    known = support.constants
    scales = {"tilt": known.tilt_scale, "ladder": known.ladder_scale, "group": known.group_scale}
    return scales | dict.fromkeys(support.ordinals, known.bell_scale)


def _start(support: Support, prior: PooledPrior) -> NDArray[np.float64]:
    """The prior's mean, with the hit rates at their moments."""
    moments, size = support.moments, len(prior.mean)
    base = (
        np.column_stack([logit(moments.p), np.log(np.clip(moments.psi, 0.002, 20))])
        - prior.means[:, :2]
    )
    point = np.zeros(len(prior.scales))
    point[:2] = base.mean(axis=0) / prior.shared[:2]
    if 1 < support.groups <= FEW_GROUPS:
        point[size:].reshape(prior.groups, -1)[:, :2] = (base - base.mean(axis=0)) / prior.own[:2]
    return point


def _all_alike(
    support: Support, scales: Mapping[str, float], start: NDArray[Any], tuned: set[str]
) -> tuple[dict[str, float], NDArray[np.float64]]:
    """Scales and a point whose bells are narrow, at the likeliest single shape of rivals."""
    assert support.rivals is not None
    rivals, scales, point = support.likelihood.traits[-1][0], dict(scales), start.copy()
    log_chances = np.log(rivals.table).reshape(-1, rivals.table.shape[2])[rivals.index]
    best = np.unravel_index(
        np.argmax(support.observed.effective @ log_chances), support.rivals.shape
    )
    for name, level, levels in zip(("lead", "packing"), best, support.rivals.shape, strict=True):
        if name in support.ordinals:
            scales[name] = _narrowest(levels) if name in tuned else scales[name]
            first = np.argmax(support.scale_names(support.prior(scales)) == name)
            point[first : first + 2] = 2 * np.linspace(-1, 1, levels)[level], 1
    return scales, point


def _narrowest(levels: int) -> float:
    """The scale of a bell about half a level wide; a narrower one is no different."""
    return (levels - 1) ** 2 / 2


def _climb(
    support: Support,
    likelihood: GroupLikelihood,
    scales: Mapping[str, float],
    point: NDArray[Any],
    tuned: set[str],
) -> Mode:
    prior = support.prior(scales)
    for turn in range(_MOST_STEPS):
        point, root, height, gain = newton_step(likelihood, prior, point)
        mode, moved = Mode(point, height, root, dict(scales)), 0.0
        if tuned and turn:
            rescaled = _rescaled(support, mode, support.scale_names(prior))
            scales = mode.scales | {name: rescaled[name] for name in tuned}
            before, prior = prior, support.prior(scales)
            ratio = before.scales / prior.scales
            point, moved = point * ratio, np.abs(np.log(ratio)).max()
        if turn and gain < 0.02 and moved < 0.03:
            break
    return mode


def _rescaled(support: Support, mode: Mode, names: NDArray[Any]) -> dict[str, float]:
    """MacKay's update: a scale² is a sum of squares over the coordinates that are pinned down."""
    known, variances, scales = support.constants, (mode.root**2).sum(axis=1), {}
    guesses = _guesses(support)
    for name, scale in mode.scales.items():
        determined = max(np.sum(1 - variances[names == name]), 0)
        squares = np.sum((scale * mode.point[names == name]) ** 2)
        weight, most = known.scale_weight, known.max_scale
        if name in support.ordinals:
            weight, most = known.bell_weight, _narrowest(support.ordinals[name].levels)
            squares *= known.bell_margin**2
        squares += weight * guesses[name] ** 2
        scales[name] = min(float(np.sqrt(squares / (determined + weight))), most)
    return scales
