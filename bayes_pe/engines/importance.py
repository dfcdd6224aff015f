"""Adaptive importance sampling of a few coordinates, with no gradient.

`run_importance` is an engine. `weighted_sample` gives the posterior and the evidence of one part of
a larger model.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, logsumexp, softmax

from bayes_pe.engines.laplace import LogChances, log_posterior
from bayes_pe.engines.sample import Draws, Sample, by_chain

#: `run_importance` searches for the posterior in at most so many rounds of so many points, and
#: then weighs this many.
_MOST_SEARCHES, _SEARCHED, _WEIGHED = 12, 200, 1200
#: The points of each round of `weighted_sample`, and the freedom of its Student's proposal.
_ROUNDS, _FREEDOM = (500, 500, 2000), 6
#: Metropolis moves that part the copies that resampling makes, if the effective size is this low.
_MOVES, _FEW = 20, 200


@dataclass(frozen=True, eq=False)
class MarginalDensity:
    """A few coordinates with normal priors, given which all other variables can be drawn exactly.

    Attributes
    ----------
    mean, sd : ndarray, (dimension,)
        Of the coordinates' prior.
    evaluate : callable
        Points as (point, dimension) -> their log-likelihood with the other variables integrated
        out, and whatever `variables` needs to know of each.
    independent : callable
        A number of draws and a random generator -> the variables that depend on no others.
    variables : callable
        What those two gave, for each draw, and a random generator -> the model's variables.
    """

    mean: NDArray[np.float64]
    sd: NDArray[np.float64]
    evaluate: Callable[[NDArray[Any]], tuple[NDArray[Any], Draws]]
    independent: Callable[[int, np.random.Generator], Draws]
    variables: Callable[[Draws, np.random.Generator], Draws]
    dims: Mapping[str, Sequence[str]]


def run_importance(
    density: MarginalDensity, chains: int, draws: int, rng: np.random.Generator
) -> Sample:
    """Resample weighted points. To a user this is ``"quadrature"``, on random nodes."""
    # These come first, so that they are the same however long the search takes.
    independent = density.independent(chains * draws, rng)
    centre, spread = density.mean, density.sd

    def weighed(count: int) -> tuple[NDArray[Any], NDArray[Any], Draws]:
        normal = rng.standard_normal((count, len(centre)))
        points = centre + spread * normal
        log_w, facts = density.evaluate(points)
        log_w += np.sum(normal**2 - ((points - density.mean) / density.sd) ** 2, axis=1) / 2
        return softmax(log_w), points, facts

    for turn in range(_MOST_SEARCHES):
        weights, points, _ = weighed(_SEARCHED)
        ess = 1 / (weights @ weights)
        # The next round is drawn around this one's posterior, and wider.
        centre = weights @ points
        spread = np.sqrt(1.5 * weights @ (points - centre) ** 2 + spread**2 / ess / 2)
        if turn and ess > _SEARCHED / 5:
            break
    weights, _, facts = weighed(_WEIGHED)
    picked = rng.choice(_WEIGHED, chains * draws, p=weights)
    drawn = {**independent, **{name: values[picked] for name, values in facts.items()}}
    report = {
        # All else is drawn afresh each time, so only the coordinates' own draws repeat.
        "ess": float(chains * draws),
        "scales_ess": float(1 / (weights @ weights)),
        "heaviest_cell": float(weights.max()),
    }
    variables = by_chain(density.variables(drawn, rng), chains)
    return Sample("quadrature", variables, report, {}, density.dims)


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


def weighted_sample(
    log_chances: LogChances, effective: NDArray[Any], mean: NDArray[Any], root: NDArray[Any]
) -> WeightedSample:
    """Importance sampling, from a proposal that adapts to each round's points.

    Its seed is fixed, because the evidence is a constant of the model's graph.
    """
    rng, size = np.random.default_rng(0), len(mean)
    log_density = partial(log_posterior, log_chances, effective)
    constant = (
        gammaln((_FREEDOM + size) / 2) - gammaln(_FREEDOM / 2) - size / 2 * np.log(_FREEDOM / 2)
    )
    for count in _ROUNDS:
        t = rng.standard_normal((size, count)) * np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, count))
        points = mean[:, None] + root @ t
        proposed = constant - (_FREEDOM + size) / 2 * np.log1p(np.sum(t**2, axis=0) / _FREEDOM)
        log_w = log_density(points) - proposed + np.linalg.slogdet(root)[1]
        weights = softmax(log_w)
        trust = 1 / (1 + 2 * size * np.sum(weights**2))
        deviations = points - (points @ weights)[:, None]
        covariance = trust * (deviations * weights) @ deviations.T + (1 - trust) * root @ root.T
        mean = trust * points @ weights + (1 - trust) * mean
        root = np.linalg.cholesky(covariance)

    log_evidence = float(logsumexp(log_w) - np.log(count))
    return WeightedSample(log_density, points, weights, log_evidence, mean, root)
