"""Laplace's approximation: the mode of a posterior, and its curvature there.

`newton_step` is for a prior that partly pools groups. They meet only in the shared coordinates, so
the Hessian is an arrow, and the work grows in proportion to the groups. `fisher_scoring` is for a
few standard normal coordinates, and needs no gradient.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.votes.weighted import dense

#: Coordinates as (group, coordinate, point) -> log-likelihood (point,) and its gradient.
GroupLikelihood = Callable[[NDArray[Any]], tuple[NDArray[Any], NDArray[Any]]]
#: Points as (dimension, point) -> each cell's log-probability, as (cell, point).
LogChances = Callable[[NDArray[Any]], NDArray[Any]]

#: The steps of finite differences, and the lengths that a line search tries.
_NUDGE = 1e-6
_STRIDES = np.append(0.5 ** np.arange(-1, 11), 0)
_SCORING_NUDGE = 1e-3
_SCORING_STRIDES = np.append(0.5 ** np.arange(-2, 9), 0)
_MOST_SCORING_STEPS = 25
#: Past this many dimensions a sparse matrix is the quicker.
_DENSE = 250


@dataclass(frozen=True, eq=False)
class PooledPrior:
    """A group's coordinates are ``mean + shared · z + own · group_z``, all z standard normal.

    A point holds z, then each group's z for the coordinates whose `own` is not 0. Each group's
    first coordinate has its `offsets` added.
    """

    mean: NDArray[np.float64]
    shared: NDArray[np.float64]
    own: NDArray[np.float64]
    groups: int
    offsets: NDArray[np.float64] | float = 0.0

    @cached_property
    def means(self) -> NDArray[np.float64]:
        """As (group, coordinate)."""
        means = np.tile(self.mean, (self.groups, 1))
        means[:, 0] += self.offsets
        return means

    @cached_property
    def varying(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.own)

    @cached_property
    def scales(self) -> NDArray[np.float64]:
        """The standard deviation that each dimension of a point stands for."""
        return np.concatenate([self.shared, np.tile(self.own[self.varying], self.groups)])

    @cached_property
    def _map(self) -> tuple[Any, Any]:
        size = len(self.mean)
        places = np.arange(self.groups * size).reshape(self.groups, size)
        rows = np.append(places, places[:, self.varying])
        columns = np.append(places % size, np.arange(size, len(self.scales)))
        matrix = compact(sparse.coo_array((self.scales[columns], (rows, columns))))
        return matrix, matrix.T

    @property
    def matrix(self) -> NDArray[np.float64]:
        """Times a point, each group's coordinates less their mean."""
        return dense(self._map[0])

    def coordinates(self, points: NDArray[Any]) -> NDArray[np.float64]:
        """(group, coordinate, point) from (dimension, point)."""
        x = (self._map[0] @ points).reshape(self.groups, len(self.mean), -1)
        return np.asarray(x + self.means[..., None])

    def posterior(self, likelihood: GroupLikelihood, points: NDArray[Any]) -> tuple[Any, Any]:
        """The log-density, up to a constant, and its gradient."""
        value, gradient = likelihood(self.coordinates(points))
        gradient = self._map[1] @ gradient.reshape(-1, points.shape[1]) - points
        return value - 0.5 * np.einsum("dp,dp->p", points, points), gradient


def compact(matrix: Any) -> Any:
    return matrix.toarray() if matrix.shape[1] <= _DENSE else sparse.csr_array(matrix)


def newton_step(
    likelihood: GroupLikelihood, prior: PooledPrior, point: NDArray[Any]
) -> tuple[NDArray[Any], Any, float, float]:
    """One damped Newton step.

    Returns the new point, a root of the covariance, the log-density and how much it rose.
    """
    size, varying = len(prior.mean), prior.varying
    x = prior.coordinates(point[:, None]) + _NUDGE * np.eye(size, size + 1)
    slopes = likelihood(x)[1]
    blocks = np.nan_to_num((slopes[..., -1:] - slopes[..., :-1]) / _NUDGE)
    blocks = (blocks + blocks.mT) / 2

    # Eliminate each group's own coordinates, which leaves the shared ones' Schur complement.
    own = blocks[:, varying] * prior.own[varying, None]
    roots = _root(own[..., varying] * prior.own[varying])
    coupling = roots.mT @ (own * prior.shared)
    schur = blocks.sum(axis=0) * np.outer(prior.shared, prior.shared)
    root = _root(schur - np.einsum("gvi,gvj->ij", coupling, coupling))
    if varying.size:
        follows = -(roots @ coupling @ root).reshape(-1, size)
        root = compact(
            sparse.block_array(
                [[root, None], [follows, sparse.block_diag(list(map(sparse.coo_array, roots)))]]
            )
        )

    direction = root @ (root.T @ prior.posterior(likelihood, point[:, None])[1])
    tried = point[:, None] + direction * _STRIDES
    heights = np.nan_to_num(prior.posterior(likelihood, tried)[0], nan=-np.inf)
    best = int(np.argmax(heights))
    return tried[:, best], root, float(heights[best]), float(heights[best] - heights[-1])


def _root(curvature: NDArray[Any]) -> NDArray[np.float64]:
    """A root of (1 + curvature)⁻¹. Where the likelihood curves up, a step must still go uphill."""
    values, vectors = np.linalg.eigh(curvature)
    return np.asarray(vectors / np.sqrt(1 + np.abs(values))[..., None, :])


def fisher_scoring(
    log_chances: LogChances, effective: NDArray[Any], point: NDArray[Any]
) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
    """The mode, a root of the covariance there and the log-evidence, by Fisher scoring."""
    units = np.eye(len(point))
    for _ in range(_MOST_SCORING_STEPS):
        above, below = np.hsplit(
            log_chances(point[:, None] + _SCORING_NUDGE * np.hstack([units, -units])), 2
        )
        scores = (above - below) / (2 * _SCORING_NUDGE)
        values, vectors = np.linalg.eigh(scores.T * effective @ scores)
        root = vectors / np.sqrt(1 + np.abs(values))
        step = root @ root.T @ (effective @ scores - point)
        tried = point[:, None] + step[:, None] * _SCORING_STRIDES / max(np.abs(step).max(), 1)
        heights = log_posterior(log_chances, effective, tried)
        point = tried[:, heights.argmax()]
        if heights.max() - heights[-1] < 0.02:
            break
    return point, root, float(heights.max() + np.linalg.slogdet(root)[1])


def log_posterior(log_chances: LogChances, effective: NDArray[Any], points: NDArray[Any]) -> Any:
    """Under a standard normal prior, with each cell's probability raised to its `effective`."""
    with np.errstate(all="ignore"):
        heights = effective @ log_chances(points) - np.sum(points**2, axis=0) / 2
    return np.nan_to_num(heights, nan=-np.inf)
