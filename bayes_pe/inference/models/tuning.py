"""The flexible model's highest mode, and the scales that its votes support."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from bayes_pe.inference.models.laplace import GroupLikelihood, Prior, newton_step
from bayes_pe.inference.models.space import FEW_GROUPS, Space

_TRIED, _CLIMBED, _MOST_STEPS = 48, 3, 60


@dataclass(frozen=True, eq=False)
class Mode:
    """A mode of the posterior, its log-density, a root of the covariance there, and the scales."""

    point: NDArray[np.float64]
    height: float
    root: Any
    scales: dict[str, float]


def find_mode(space: Space, given: Mapping[str, float] | None) -> Mode:
    """Climb from several starts, and carry on from the highest, with the scales unless `given`."""
    scales = dict(given or _guesses(space))
    tuned, climb = set() if given else set(scales), partial(_climb, space, space.likelihood)
    with np.errstate(all="ignore"):
        if space.groups > FEW_GROUPS:
            return _of_many_groups(space, scales, tuned)
        starts = _starts(space, space.prior(scales))
        if len(starts) > 1:
            modes = [climb(scales, start, set(), 0.3) for start in starts]
            starts = [max(modes, key=lambda mode: mode.height).point]
        return climb(scales, starts[0], tuned)


def _of_many_groups(space: Space, scales: dict[str, float], tuned: set[str]) -> Mode:
    """The tilt comes from the groups pooled, and is held while they move apart.

    Their joint mode is far from the posterior's bulk: it has a narrow urn under a steep tilt, which
    magnifies each group's small freedom until that fits its noise.
    """
    start = _starts(space, space.prior(scales))[0]
    start[len(space.prior(scales).mean) :] = 0
    pooled = _climb(space, space.likelihood, scales | {"group": 1e-3}, start, tuned - {"group"})
    tilt = slice(2, space.hit_rates.terms.shape[2])
    held = space.prior(pooled.scales).coordinates(pooled.point[:, None])[:, tilt]

    def likelihood(x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        x = x.copy()
        x[:, tilt] = held
        value, gradient = space.likelihood(x)
        gradient[:, tilt] = 0
        return value, gradient

    scales = pooled.scales | {"group": scales["group"]}
    apart = _climb(space, likelihood, scales, pooled.point, tuned - {"tilt"})
    prior = space.prior(apart.scales)
    point = np.where(space.scale_names(prior) == "tilt", pooled.point, apart.point)
    return replace(apart, point=point, root=newton_step(space.likelihood, prior, point)[1])


def _guesses(space: Space) -> dict[str, float]:
    known = space.constants
    scales = {"tilt": known.tilt_scale, "ladder": known.ladder_scale, "group": known.group_scale}
    return scales | dict.fromkeys(space.ladders, known.bell_scale)


def _starts(space: Space, prior: Prior) -> list[NDArray[np.float64]]:
    """The hit rates start at their moments; the ladders, at the best of some draws of the prior."""
    found, size = space.moments, len(prior.mean)
    base = np.column_stack([logit(found.p), np.log(np.clip(found.psi, 0.002, 20))]) - prior.mean[:2]
    point = np.zeros(len(prior.scales))
    point[:2] = base.mean(axis=0) / prior.shared[:2]
    if prior.varying.size:
        point[size:].reshape(prior.groups, -1)[:, :2] = (base - base.mean(axis=0)) / prior.own[:2]
    if not space.ladders:
        return [point]
    tried, first = np.tile(point[:, None], _TRIED), space.hit_rates.terms.shape[2]
    tried[first:size] = 0.7 * np.random.default_rng(0).standard_normal((size - first, _TRIED))
    order = np.argsort(-prior.posterior(space.likelihood, tried)[0])
    return [point, *tried[:, order[: _CLIMBED - 1]].T]


def _climb(
    space: Space,
    likelihood: GroupLikelihood,
    scales: Mapping[str, float],
    point: NDArray[Any],
    tuned: set[str],
    tolerance: float = 0.02,
) -> Mode:
    prior = space.prior(scales)
    for turn in range(_MOST_STEPS):
        point, root, height, gain = newton_step(likelihood, prior, point)
        mode, moved = Mode(point, height, root, dict(scales)), 0.0
        if tuned and turn:
            found = _rescaled(space, mode, space.scale_names(prior))
            scales = mode.scales | {name: found[name] for name in tuned}
            before, prior = prior, space.prior(scales)
            ratio = before.scales / prior.scales
            point, moved = point * ratio, np.abs(np.log(ratio)).max()
        if turn and gain < tolerance and moved < 0.03:
            break
    return mode


def _rescaled(space: Space, mode: Mode, names: NDArray[Any]) -> dict[str, float]:
    """MacKay's update: a scale² is a sum of squares over the coordinates that are pinned down."""
    known, variances, scales = space.constants, (mode.root**2).sum(axis=1), {}
    guesses = _guesses(space)
    for name, scale in mode.scales.items():
        pinned = max(np.sum(1 - variances[names == name]), 0)
        squares = np.sum((scale * mode.point[names == name]) ** 2)
        weight, most = known.scale_weight, known.max_scale
        if name in space.ladders:
            # A bell much narrower than one level is no different.
            weight, most = known.bell_weight, (space.ladders[name].levels - 1) ** 2 / 2
            squares *= known.bell_margin**2
        squares += weight * guesses[name] ** 2
        scales[name] = min(float(np.sqrt(squares / (pinned + weight))), most)
    return scales
