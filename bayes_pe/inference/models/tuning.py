"""The flexible model's highest mode, and the scales that its votes support."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from bayes_pe.inference.models.laplace import Prior, newton_step
from bayes_pe.inference.models.space import Space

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
    scales = given or _guesses(space)
    with np.errstate(all="ignore"):
        starts = _starts(space, space.prior(scales))
        if len(starts) > 1:
            modes = [_climb(space, scales, start, False, 0.3) for start in starts]
            starts = [max(modes, key=lambda mode: mode.height).point]
        return _climb(space, scales, starts[0], given is None, 0.02)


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
    space: Space, scales: Mapping[str, float], point: NDArray[Any], tune: bool, tolerance: float
) -> Mode:
    prior = space.prior(scales)
    for turn in range(_MOST_STEPS):
        point, root, height, gain = newton_step(space.likelihood, prior, point)
        mode, moved = Mode(point, height, root, dict(scales)), 0.0
        if tune and turn:
            scales = _rescaled(space, mode, space.scale_names(prior))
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
