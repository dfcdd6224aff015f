"""How soft ensembles differ with their members, measured on subsets of the pilot."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.inference.models.curves import Curves
from bayes_pe.inference.sample import stream


class SubsetNoise:
    """Noise on the link's scale, as (draw, group).

    Subsets of m of N members have the covariance S·(1/m − 1/N), once the part that independent
    examples would give is taken off. S is measured at each m up to N/2, and holds from there on.
    The pilot's mean is then off by S/N, and one new ensemble of n by S/n. Few members say little
    about S, so both have Student's tails.
    """

    def __init__(self, curves: Curves, seed: int, draws: int) -> None:
        self._curves, self._seed = curves, seed
        self._members, rng = curves.held.shape[2], stream(seed, "members")
        self._spans = curves.held[:, 0].sum(axis=1)
        self._measured = max(int(np.sum(2 * curves.sizes <= curves.sizes[-1])), 1)
        freedom = max(self._members - 1, 2)
        self._heavy = np.sqrt(freedom / rng.chisquare(freedom, (draws, 1)))
        self._pulls = rng.standard_normal((draws, self._members))

    def of_pilot(self, size: int) -> NDArray[np.float64]:
        """Each member keeps its pull at every size, so that sizes move together."""
        curves, noise = self._curves, np.zeros(1)
        for at, share in self._near(size):
            held, scores = curves.held[at], curves.by_subset[at]
            pulls = (held - held.mean(axis=0)).T @ (scores - scores.mean(axis=0))
            whitened = pulls @ _power(pulls.T @ pulls, -0.5)
            noise = noise + share * self._pulls @ whitened @ self._root(at)
        return np.asarray(self._heavy * noise / np.sqrt(self._members))

    def of_one(self, size: int) -> NDArray[np.float64]:
        root = sum(share * self._root(at) for at, share in self._near(size))
        normal = stream(self._seed, f"one {size}").standard_normal((len(self._heavy), len(root)))  # type: ignore[arg-type]
        return np.asarray(self._heavy * normal @ root / np.sqrt(size))

    def _near(self, size: int) -> list[tuple[int, float]]:
        """The measured sizes beside this one, and their shares."""
        place = np.interp(size, self._curves.sizes[: self._measured], np.arange(self._measured))
        below, part = int(place), float(place % 1)
        return [(below, 1 - part), (below + 1, part)] if part else [(below, 1.0)]

    def _root(self, at: int) -> NDArray[np.float64]:
        """Of S."""
        curves, varies = self._curves, 1 / self._spans[at] - 1 / self._members
        found = np.atleast_2d(np.cov(curves.by_subset[at].T, bias=True))
        slope = curves.link.slope(curves.means[:, at])
        shared = (found - np.diag(curves.by_chance[at])) * np.outer(slope, slope)
        return _power(shared / varies if varies > 0 else 0 * shared, 0.5)


def _power(matrix: NDArray[Any], power: float) -> NDArray[np.float64]:
    """Of a symmetric matrix's positive part."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-10 * max(values.max(), 1e-200)
    return np.asarray(vectors[:, kept] * values[kept] ** power @ vectors[:, kept].T)
