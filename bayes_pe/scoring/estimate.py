"""A score, and its posterior as a beta distribution with two given moments."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from numpy.typing import NDArray
from scipy.special import betaincinv, expit, logit, ndtr, ndtri, stdtrit

from bayes_pe.votes.design import Means

CHAINS, DRAWS = 4, 2000
#: The draws stand at these normal scores, so that their quantiles have no sampling error.
_SCORES = ndtri(np.linspace(0, 1, DRAWS).clip(0.25 / DRAWS, 1 - 0.25 / DRAWS))
#: The beta's quantile function is slow, so it is interpolated from a few Chebyshev nodes.
_NODES = chebpts1(18)
_FROM_NODES = chebvander(_SCORES / _SCORES[-1], 17) @ np.linalg.inv(chebvander(_NODES, 17))


@dataclass(frozen=True)
class Estimate:
    """A score, and a beta distribution for what it will be on new examples.

    Attributes
    ----------
    mean : float
        The estimate, with no pull from the prior's one example.
    centre, variance : float
        The posterior's moments, for the score as a share of the way from `bottom` to `top`.
    top, bottom : float
        The highest and lowest scores possible.
    freedom : float
        Degrees of freedom of `variance`; finite when it rests on clusters.
    """

    mean: float
    centre: float
    variance: float
    top: float = 1.0
    freedom: float = np.inf
    bottom: float = 0.0

    @cached_property
    def quantiles(self) -> NDArray[np.float64]:
        """The score's draws, ascending."""
        z = _NODES * _SCORES[-1]
        # Korn and Graubard's allowance for a variance that is estimated from few clusters.
        widen = 1 if np.isinf(self.freedom) else (stdtrit(self.freedom, ndtr(z)) / z) ** 2
        mass = np.maximum(self.centre * (1 - self.centre) / (self.variance * widen) - 1, 0.5)
        at_nodes = betaincinv(mass * self.centre, mass * (1 - self.centre), ndtr(z))
        shares = np.sort(expit(_FROM_NODES @ logit(at_nodes.clip(1e-15, 1 - 1e-15))))
        return self.bottom + (self.top - self.bottom) * shares

    def interval(self, ci_prob: float) -> tuple[float, float]:
        """Equal-tailed limits, stretched to `mean` when that is at the edge, as Jeffreys's are."""
        at = (DRAWS - 1) * (1 + np.array([-ci_prob, ci_prob])) / 2
        lower, upper = np.interp(at, np.arange(DRAWS), self.quantiles)
        return min(float(lower), self.mean), max(float(upper), self.mean)

    def moved(self, step: float, variance: float = 0.0) -> Self:
        """As concentrated, but `step` higher and with more `variance`, in shares of the range."""
        centre = float(np.clip(self.centre + step, self.centre / 10, 1 - (1 - self.centre) / 10))
        scale = centre * (1 - centre) / (self.centre * (1 - self.centre))
        mean = float(np.clip(self.mean + step * (self.top - self.bottom), self.bottom, self.top))
        return replace(self, mean=mean, centre=centre, variance=scale * self.variance + variance)

    def ranked_as(self, noise: NDArray[np.float64]) -> NDArray[np.float64]:
        """Draws of the score, one for each of `noise` and in the same order of size."""
        quantiles = self.quantiles
        if len(noise) != DRAWS:
            at = np.linspace(0, 1, len(noise)).clip(0.25 / len(noise), 1 - 0.25 / len(noise))
            quantiles = np.interp(at, np.linspace(0, 1, DRAWS), quantiles)
        draws = np.empty(len(noise))
        draws[np.argsort(noise)] = quantiles
        return draws


def with_prior(
    mean: Any, examples: Any, prior: Any, prior_variance: Any
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """A mean's posterior under a Dirichlet process whose base is worth one of the `examples`.

    Returns the posterior mean, the share of the sampling variance that is in the posterior's, and
    what the prior adds to that.
    """
    pull = 1 / (examples + 1)
    kept = examples**2 * pull / (examples + 2)
    added = pull * (prior_variance + (1 - pull) * (mean - prior) ** 2) / (examples + 2)
    return mean + pull * (prior - mean), kept, added


def of_shares(means: Means) -> list[Estimate]:
    """Each mean of credits between 0 and 1. With credits of only 0 and 1 it is Jeffreys's."""
    centre, kept, added = with_prior(means.mean, means.effective, 0.5, 0.25)
    moments = zip(means.mean, centre, kept * means.variance + added, means.freedom, strict=True)
    return [Estimate(float(m), float(c), float(v), freedom=float(f)) for m, c, v, f in moments]
