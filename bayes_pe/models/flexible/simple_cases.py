"""The simple cases in the flexible model's prior: the binomial, the urn, and two kinds of example.

A smooth tilt all but rules each of them out, yet a small pilot cannot, and they differ by many
points in a large vote. So the prior is a mixture of these three and the tilted urn.

Each component has coordinates of its own. While it is not the one chosen they follow its own
posterior, which changes no result (Carlin and Chib, 1995) and makes the components independent:
each is sampled apart, and is chosen with its prior share times its evidence.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit, softmax

from bayes_pe.engines.importance import WeightedSample, weighted_sample
from bayes_pe.engines.laplace import fisher_scoring
from bayes_pe.models.flexible.mode import Mode, find_mode
from bayes_pe.models.flexible.support import Support

#: Each case's place among a group's coordinates, which are logit p; logit p and log ψ; and those
#: two with the skew. The tilted urn is the last component.
PLACES = {"binomial": slice(0, 1), "urn": slice(1, 3), "two kinds": slice(3, 6)}
WIDTH = 6
#: A case whose log-evidence is this far below the tilted urn's is never chosen, and is not sampled.
_RULED_OUT = 10.0


def two_kinds(logit_p: Any, log_psi: Any, skew: Any) -> tuple[Any, Any, Any]:
    """The two hit rates with this p and ψ, and the higher one's share."""
    p, rho, part = (1 / (1 + np.exp(-x)) for x in (logit_p, log_psi, skew))
    below, above = p * rho**part, (1 - p) * rho ** (1 - part)
    return p - below, p + above, below / (below + above)


def chosen(rank: Any, shares: Any) -> Any:
    """For each component, whether a uniform `rank` falls in its share; arrays or tensors alike."""
    ends = shares.cumsum()
    return 1.0 * (rank >= ends - shares) - 1.0 * (rank >= ends)


def rank_between(rank: Any, given: Any, wanted: Any) -> Any:
    """The rank at the same place in the same component, where the shares are not those `given`."""
    passed = (rank - (given.cumsum() - given)) / given
    return (passed.clip(0, 1) * wanted).sum(axis=-1)


@dataclass(frozen=True, eq=False)
class SimpleCases:
    """Their points are standard normal under the prior, by (coordinate × group)."""

    support: Support
    scales: Mapping[str, float]

    @cached_property
    def prior_shares(self) -> NDArray[np.float64]:
        shares = self.support.constants.simple_shares
        return np.maximum([*shares, 1 - sum(shares)], 1e-12)

    @cached_property
    def linear(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The coordinates' mean and matrix. Groups are partly pooled, as in the tilted urn."""
        known, groups = self.support.constants, self.support.groups
        p, psi = known.logit_p, known.log_psi
        means, deviations = np.transpose([p, p, psi, p, psi, known.skew])
        own = (groups > 1) * self.scales["group"] ** 2 * np.eye(groups)
        covariance = np.kron(np.diag(deviations**2), np.ones((groups, groups)))
        means = np.outer(means, np.ones(groups))
        means[[place.start for place in PLACES.values()]] += self.support.offsets
        return means.ravel(), np.linalg.cholesky(covariance + np.kron(np.eye(WIDTH), own))

    def hit_rates(self, name: str, points: NDArray[Any]) -> NDArray[np.float64]:
        """One case's weights as (group, node, point), from its own part of the points."""
        support, (mean, matrix), part = self.support, self.linear, self.part(name)
        x = mean[part, None] + matrix[part, part] @ points
        x = x.reshape(-1, support.groups, points.shape[1])
        if name == "urn":
            urn = replace(support.hit_rates, terms=support.hit_rates.terms[..., :2])
            return urn.weights(x.swapaxes(0, 1))[0]
        if name == "binomial":
            return support.grid.weights_at(1 / (1 + np.exp(-x[0, :, None])), 1.0)
        low, high, share = two_kinds(*x)
        return support.grid.weights_at(np.stack([low, high], 1), np.stack([1 - share, share], 1))

    def mixed(self, tilted: NDArray[Any], points: NDArray[Any], rank: NDArray[Any]) -> Any:
        """The weights of each draw's chosen component, given the `tilted` urn's."""
        result, picks = tilted.copy(), chosen(rank[:, None], self.prior_shares) > 0
        for name, draws in zip(PLACES, picks.T, strict=False):
            if draws.any():
                result[..., draws] = self.hit_rates(name, points[self.part(name), draws])
        return result

    def part(self, name: str) -> slice:
        place, groups = PLACES[name], self.support.groups
        return slice(place.start * groups, place.stop * groups)

    def posterior(self, mode: Mode) -> "SimplePosterior":
        """`mode` is the tilted urn's. Only the counts of right votes weigh the components."""
        support = self.support
        if support.traits:
            mode = find_mode(support.of_counts(), self.scales)
        least, samples = mode.log_evidence - _RULED_OUT, {}
        for name, share in zip(PLACES, support.constants.simple_shares, strict=True):
            log_chances = partial(self._log_chances, name)
            effective = support.likelihood.cell_effective.ravel()
            point, root, log_evidence = fisher_scoring(
                log_chances, effective, self._start[self.part(name)]
            )
            if share and log_evidence > least:
                samples[name] = weighted_sample(log_chances, effective, point, root)
        evidence = [samples[name].log_evidence if name in samples else -np.inf for name in PLACES]
        shares = softmax(np.log(self.prior_shares) + np.append(evidence, mode.log_evidence))
        return SimplePosterior(self, samples, np.maximum(shares, 1e-12))

    def _log_chances(self, name: str, points: NDArray[Any]) -> NDArray[np.float64]:
        chances = self.support.likelihood.counts.table @ self.hit_rates(name, points)
        return np.asarray(np.log(chances).reshape(-1, points.shape[1]))

    @cached_property
    def _start(self) -> NDArray[np.float64]:
        """The point at the counts' moments."""
        moments, (mean, matrix) = self.support.moments, self.linear
        p, psi = logit(moments.p), np.log(np.clip(moments.psi, 0.002, 20))
        return np.linalg.solve(matrix, np.concatenate([p, p, psi, p, psi, np.zeros_like(p)]) - mean)


@dataclass(frozen=True, eq=False)
class SimplePosterior:
    """A weighted sample of each case that the counts leave possible, and all components' shares."""

    cases: SimpleCases
    samples: Mapping[str, WeightedSample]
    shares: NDArray[np.float64]

    def draw(self, draws: int, rng: np.random.Generator) -> tuple[NDArray[Any], NDArray[Any]]:
        """Points as (dimension, draw), and each draw's rank among the prior's shares."""
        points = rng.standard_normal((WIDTH * self.cases.support.groups, draws))
        for name, sample in self.samples.items():
            points[self.cases.part(name)] = sample.draw(draws, rng)
        return points, rank_between(rng.random((draws, 1)), self.shares, self.cases.prior_shares)

    def normal(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The points' mean, and a root of their covariance."""
        size = WIDTH * self.cases.support.groups
        mean, root = np.zeros(size), np.eye(size)
        for name, sample in self.samples.items():
            part = self.cases.part(name)
            mean[part], root[part, part] = sample.mean, sample.root
        return mean, root
