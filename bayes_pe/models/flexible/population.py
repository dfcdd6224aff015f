"""A population of examples, as a mix of types, from the flexible model's coordinates.

A type is a hit rate, a rate of abstention and a shape of rivals. Hit rates follow a beta
distribution times a smooth tilt. The other traits each lie on a ladder of levels, with a bell
whose centre moves with the hit rate, times a tilt.

Arrays have groups first and points (chains or draws) last. `pull_back` takes the gradient by the
log-weights to the gradient by the coordinates.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit


@dataclass(frozen=True, eq=False)
class TiltedBeta:
    """Weights of the hit rates. The coordinates are logit p, log(ψ − floor), then the tilt's.

    Attributes
    ----------
    terms : ndarray, (group, node, 2 + coefficient)
        Times (α, β, the tilt's coefficients), and plus `log_widths`, these are the log-weights.
        Groups may all share one.
    floor : ndarray, (group, 1)
        The least ψ that the grid can resolve.
    """

    terms: NDArray[np.float64]
    log_widths: NDArray[np.float64]
    floor: NDArray[np.float64]

    def weights(self, x: NDArray[Any]) -> tuple[NDArray[np.float64], Any]:
        """(group, node, point), and what `pull_back` needs."""
        p, excess = expit(x[:, 0]), np.exp(x[:, 1])
        psi, natural = self.floor + excess, x.copy("K")
        natural[:, 0], natural[:, 1] = p / psi, (1 - p) / psi
        log_w = by_level(self.terms, natural)
        log_w += self.log_widths
        log_w[:, :: log_w.shape[1] - 1] -= np.log(natural[:, :2])
        return _softmax(log_w, 1), (natural[:, :2], p, excess / psi)

    def pull_back(self, surplus: NDArray[Any], kept: Any) -> NDArray[np.float64]:
        shapes, p, share = kept
        gradient = by_level(self.terms.mT, surplus)
        by_log = gradient[:, :2] * shapes - surplus[:, :: surplus.shape[1] - 1]
        both = by_log[:, 0] + by_log[:, 1]
        gradient[:, 0], gradient[:, 1] = by_log[:, 0] - p * both, -share * both
        return np.asarray(gradient)


@dataclass(frozen=True, eq=False)
class Ladder:
    """Weights of ordered levels at each knot of the hit rate. Their logs are linear.

    Attributes
    ----------
    terms : ndarray, (level × knot, coordinate)
    """

    terms: NDArray[np.float64]
    levels: int

    @property
    def width(self) -> int:
        """How many coordinates it has."""
        return int(self.terms.shape[1])

    def weights(self, x: NDArray[Any]) -> NDArray[np.float64]:
        """(group, level, knot × point)."""
        return _softmax((self.terms @ x).reshape(len(x), self.levels, -1), 1)

    def pull_back(self, surplus: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(self.terms.T @ surplus.reshape(len(surplus), len(self.terms), -1))


def by_level(matrices: NDArray[Any], values: NDArray[Any]) -> NDArray[np.float64]:
    """Their product as (group, level, point), laid out so that sums over levels are quick."""
    if len(matrices) == 1 < len(values):
        flat = matrices[0] @ values.swapaxes(0, 1).reshape(values.shape[1], -1)
        return flat.reshape(len(flat), len(values), -1).swapaxes(0, 1)
    return np.ascontiguousarray((matrices @ values).swapaxes(0, 1)).swapaxes(0, 1)


def cosines(x: NDArray[Any], waves: int, length: float) -> NDArray[np.float64]:
    """A basis on 0..1 with unit variance and a Matérn-3/2 spectrum, and a spike at each end."""
    order = np.arange(1, waves + 1)
    height = 1 / (1 + (np.pi * length * order) ** 2 / 3)
    smooth = np.cos(np.pi * x[:, None] * order) * height * np.sqrt(2 / np.sum(height**2))
    return np.column_stack([smooth, np.eye(len(x))[:, [0, -1]]])


def relative(log_w: NDArray[Any], axis: int) -> NDArray[np.float64]:
    """Weights over the largest, in place. The floor keeps their products from being subnormal."""
    log_w -= np.maximum.reduce(log_w, axis, keepdims=True)
    return np.asarray(np.exp(np.maximum(log_w, -100.0, out=log_w), out=log_w))


def _softmax(log_w: NDArray[Any], axis: int) -> NDArray[np.float64]:
    w = relative(log_w, axis)
    w /= np.add.reduce(w, axis, keepdims=True)
    return w
