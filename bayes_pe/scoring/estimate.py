"""A score, and its posterior as a beta distribution with two given moments."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from numpy.typing import NDArray
from scipy.special import betaincinv, expit, logit, ndtr, ndtri, stdtrit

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
        The estimate, with no pull from the prior.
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
