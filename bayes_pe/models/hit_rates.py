"""The grid of hit rates that the flexible model mixes over, and the counts that each one gives.

A node stands for a narrow beta distribution across its bin, so the mix has no gaps however many
votes an example has. The first and last nodes are examples that are never and always right.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, gammaln, ndtr

#: The share of the nodes that is spread evenly; the rest go where the examples are.
_EVEN = 0.65


@dataclass(frozen=True)
class Moments:
    """Each group's moment estimates of p and ψ, and their standard errors when ψ is 0."""

    p: NDArray[np.float64]
    psi: NDArray[np.float64]
    p_error: NDArray[np.float64]
    psi_error: NDArray[np.float64]

    @classmethod
    def of(
        cls, group: NDArray[Any], n: NDArray[Any], k: NDArray[Any], effective: NDArray[Any]
    ) -> Self:
        votes = np.bincount(group, effective * n) + 1
        pairs = np.bincount(group, effective * n * (n - 1)) + 1e-9
        p = (np.bincount(group, effective * k) + 0.5) / votes
        # Pairs weigh long rows more than votes do, so ψ needs a p of its own.
        paired = (np.bincount(group, effective * k * (n - 1)) + 0.5) / (pairs + 1)
        spread = paired * (1 - paired)
        disagree = (np.bincount(group, effective * k * (n - k)) + spread) / (pairs + 1)
        return cls(p, spread / disagree - 1, np.sqrt(p * (1 - p) / votes), np.sqrt(2 / pairs))


@dataclass(frozen=True)
class HitRates:
    """A grid for one tally.

    Attributes
    ----------
    edges : tuple of float
        The bins' edges as angles: a hit rate is sin² of its angle.
    runs : tuple of int
        For each group, 0 if votes are independent given the hit rate. Otherwise they are drawn
        without replacement from a run of this many, which makes ψ negative: −1/run.
    pilot : int
        The most votes on an example.
    """

    edges: tuple[float, ...]
    runs: tuple[int, ...]
    pilot: int

    @classmethod
    def around(cls, moments: Moments, pilot: int, nodes: int, negative_at: float) -> Self:
        """A grid that is finest where the counts put the examples."""
        centre = np.arcsin(np.sqrt(moments.p))[:, None]
        width = np.sqrt(np.minimum(np.maximum(moments.psi, 0) + 3 * moments.psi_error, 1))[:, None]
        angle = np.linspace(0, np.pi / 2, 4001)
        below = ndtr((angle - centre) / (0.5 * width))
        below = np.mean((below - below[:, :1]) / np.ptp(below, axis=1, keepdims=True), axis=0)
        below = _EVEN * angle / angle[-1] + (1 - _EVEN) * below
        edges = np.interp(np.linspace(0, 1, nodes + 1), below, angle)

        # No mix of hit rates is less spread than the binomial. The non-negative garrote takes ψ
        # from 0 towards its estimate with no jump, so one vote more cannot change the forecast.
        score = np.minimum(moments.psi / moments.psi_error / negative_at, -1)
        negative = np.minimum(moments.psi * (1 - score**-2), -1e-12)
        runs = np.where(negative < -1e-7, np.maximum(np.floor(-1 / negative), max(pilot, 2)), 0)
        return cls(tuple(edges.tolist()), tuple(runs.astype(int).tolist()), pilot)

    @cached_property
    def angles(self) -> NDArray[np.float64]:
        return np.convolve(self.edges, [0.5, 0.5], "valid")

    @cached_property
    def rates(self) -> NDArray[np.float64]:
        return np.concatenate([[0], np.sin(self.angles[1:-1]) ** 2, [1]])

    @cached_property
    def psi(self) -> NDArray[np.float64]:
        """The ψ of each node's own beta, whose standard deviation is half of its bin."""
        return np.maximum(np.diff(self.edges) ** 2, 1e-8)

    @cached_property
    def beta_terms(self) -> NDArray[np.float64]:
        """Three columns that, times (α, β, 1), give a beta's log-mass in each bin.

        The end bins are integrated, since the density may be infinite there, and so also take a
        term of −log α or −log β.
        """
        angles, log_width = self.angles.copy(), np.log(4 * np.diff(self.edges))
        log_width -= np.log(np.sin(2 * angles))
        angles[[0, -1]], log_width[[0, -1]] = (self.edges[1], self.edges[-2]), 0
        return np.column_stack([*2 * np.log([np.sin(angles), np.cos(angles)]), log_width])

    def weights_at(self, rates: NDArray[Any], mass: Any) -> NDArray[np.float64]:
        """The weights (group, node, draw) of any `rates` (group, rate, draw) with this `mass`.

        Each is shared between the nodes beside it, which keeps the mean.
        """
        (groups, _, draws), nodes = rates.shape, len(self.rates)
        place = np.nan_to_num(np.interp(rates, self.rates, np.arange(nodes)))
        below = np.minimum(place.astype(np.intp), nodes - 2)
        flat = (
            (below + nodes * np.arange(groups)[:, None, None]) * draws + np.arange(draws)
        ).ravel()
        above, size = mass * (place - below), groups * nodes * draws
        weights = np.bincount(flat, (mass - above).ravel(), size)
        weights += np.bincount(flat + draws, above.ravel(), size)
        return weights.reshape(groups, nodes, draws)

    def run_at(self, group: int, size: Any) -> Any:
        """The group's run, lengthened past the pilot until ψ is within its bound at `size`."""
        run = self.runs[group]
        if not run:
            return np.zeros_like(size)
        return np.where(size > self.pilot, np.maximum(run, 2 * size), run)

    def pmf(self, group: int, n: Any, k: Any, cast: Any = 1.0) -> NDArray[np.float64]:
        """P(k right of n) with nodes on the last axis; a vote is cast with chance `cast`."""
        rates, run = np.clip(self.rates * cast, 1e-14, 1 - 1e-14), self.run_at(group, n)
        if not self.runs[group]:
            a, b = rates / self.psi, (1 - rates) / self.psi
            return np.exp(_log_choose(n, k) + betaln(k + a, n - k + b) - betaln(a, b))
        right, part = np.divmod(rates * run, 1)
        ways = [_log_choose(t, k) + _log_choose(run - t, n - k) for t in (right, right + 1)]
        below, above = np.exp(ways - _log_choose(run, n))
        return np.asarray((1 - part) * below + part * above)

    def draw(
        self, rng: np.random.Generator, group: int, n: Any, nodes: Any, cast: Any
    ) -> NDArray[np.int64]:
        """A count from `pmf` at each of `nodes`."""
        rates, run = np.clip(self.rates[nodes] * cast, 1e-14, 1 - 1e-14), self.run_at(group, n)
        if not self.runs[group]:
            return rng.binomial(n, rng.beta(rates / self.psi[nodes], (1 - rates) / self.psi[nodes]))
        right = np.floor(rates * run + rng.random(len(n))).astype(int)
        return rng.hypergeometric(right, run - right, n)

    def variance(self, group: int, n: int, cast: Any = 1.0) -> NDArray[np.float64]:
        """The variance of the right votes among n, with nodes on the last axis."""
        rates, run = self.rates * cast, self.run_at(group, n)
        psi = -1 / run if run else self.psi
        return np.asarray(n * rates * (1 - rates) * (1 + n * psi) / (1 + psi))


def hats(points: Any, knots: NDArray[Any]) -> NDArray[np.float64]:
    """The weights that interpolate linearly between the knots, as (..., knot)."""
    return np.stack([np.interp(points, knots, unit) for unit in np.eye(len(knots))], axis=-1)


def _log_choose(n: Any, k: Any) -> Any:
    """log C(n, k), −∞ where k exceeds n."""
    n, k = np.maximum(n, 0), np.asarray(k)
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(np.maximum(n - k, -1) + 1)
