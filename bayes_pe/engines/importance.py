"""The posterior and evidence of a few standard normal coordinates, found with no gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, logsumexp, softmax

#: Points as (dimension, point) -> each cell's log-probability, as (cell, point).
LogChances = Callable[[NDArray[Any]], NDArray[Any]]

_NUDGE, _MOST_STEPS = 1e-3, 25
_STRIDES = np.append(0.5 ** np.arange(-2, 9), 0)
#: The points of each round of importance sampling, and the freedom of Student's proposal.
_ROUNDS, _FREEDOM = (500, 500, 2000), 6
#: Metropolis moves that part the copies that resampling makes, if the sample is worth this few.
_MOVES, _FEW = 20, 200


@dataclass(frozen=True, eq=False)
class WeightedSample:
    """Points as (dimension, point), and the mean and root of the proposal that gave them."""

    log_density: Callable[[NDArray[Any]], NDArray[Any]]
    points: NDArray[np.float64]
    weights: NDArray[np.float64]
    log_evidence: float
    mean: NDArray[np.float64]
    root: NDArray[np.float64]

    def draw(self, draws: int, rng: np.random.Generator) -> NDArray[np.float64]:
        points = self.points[:, rng.choice(len(self.weights), draws, p=self.weights)]
        if 1 / np.sum(self.weights**2) > _FEW:
            return points
        height, step = self.log_density(points), 1.5 * self.root / np.sqrt(len(points))
        for _ in range(_MOVES):
            tried = points + step @ rng.standard_normal(points.shape)
            reached = self.log_density(tried)
            moved = np.log(rng.random(draws)) < reached - height
            points[:, moved], height[moved] = tried[:, moved], reached[moved]
        return points


def laplace(
    log_chances: LogChances, worth: NDArray[Any], point: NDArray[Any]
) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
    """The mode, a root of the covariance there and the log-evidence, by Fisher scoring."""
    units = np.eye(len(point))
    for _ in range(_MOST_STEPS):
        above, below = np.hsplit(
            log_chances(point[:, None] + _NUDGE * np.hstack([units, -units])), 2
        )
        scores = (above - below) / (2 * _NUDGE)
        values, vectors = np.linalg.eigh(scores.T * worth @ scores)
        root = vectors / np.sqrt(1 + np.abs(values))
        step = root @ root.T @ (worth @ scores - point)
        tried = point[:, None] + step[:, None] * _STRIDES / max(np.abs(step).max(), 1)
        heights = _log_density(log_chances, worth, tried)
        point = tried[:, heights.argmax()]
        if heights.max() - heights[-1] < 0.02:
            break
    return point, root, float(heights.max() + np.linalg.slogdet(root)[1])


def weighted_sample(
    log_chances: LogChances, worth: NDArray[Any], mean: NDArray[Any], root: NDArray[Any]
) -> WeightedSample:
    """Importance sampling, from a proposal that adapts to each round's points.

    Its seed is fixed, because the evidence is a constant of the model's graph.
    """
    rng, size = np.random.default_rng(0), len(mean)
    constant = (
        gammaln((_FREEDOM + size) / 2) - gammaln(_FREEDOM / 2) - size / 2 * np.log(_FREEDOM / 2)
    )
    for count in _ROUNDS:
        t = rng.standard_normal((size, count)) * np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, count))
        points = mean[:, None] + root @ t
        proposed = constant - (_FREEDOM + size) / 2 * np.log1p(np.sum(t**2, axis=0) / _FREEDOM)
        log_w = _log_density(log_chances, worth, points) - proposed + np.linalg.slogdet(root)[1]
        weights = softmax(log_w)
        trust = 1 / (1 + 2 * size * np.sum(weights**2))
        deviations = points - (points @ weights)[:, None]
        covariance = trust * (deviations * weights) @ deviations.T + (1 - trust) * root @ root.T
        mean = trust * points @ weights + (1 - trust) * mean
        root = np.linalg.cholesky(covariance)

    def log_density(points: NDArray[Any]) -> NDArray[Any]:
        return _log_density(log_chances, worth, points)

    log_evidence = float(logsumexp(log_w) - np.log(count))
    return WeightedSample(log_density, points, weights, log_evidence, mean, root)


def _log_density(log_chances: LogChances, worth: NDArray[Any], points: NDArray[Any]) -> Any:
    with np.errstate(all="ignore"):
        heights = worth @ log_chances(points) - np.sum(points**2, axis=0) / 2
    return np.nan_to_num(heights, nan=-np.inf)
