"""What the other members say about the one that scored best, and about how much members differ.

The highest of many noisy scores is partly luck, and cross-fitting does not show that: a member
that was lucky enough to win is chosen without any one fold too. A posterior does not depend on why
a member was looked at, so long as its prior is that of a member of this panel:

    score seen ~ Normal(true score, noise),  true score ~ G,  G ~ DP(concentration, base)

The base is Student's t about the panel's mean, with the spread that noise does not explain. Given
the other members, the prior of one is Pólya's urn: their true scores, and `_CONCENTRATION` more
from the base. Each is replaced by its own posterior, and that is repeated until it settles. So a
winner is drawn towards the rivals that it is within noise of, and one that stands clear stays.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import poch

from bayes_pe.scoring.estimate import Estimate
from bayes_pe.scoring.scorer import Scorer
from bayes_pe.votes.soft import SoftBallots
from bayes_pe.votes.weighted import dense

_CONCENTRATION, _FREEDOM, _ROUNDS = 10.0, 4.0, 20
#: True scores that are tried, in standard errors from the member's own.
_GRID = np.linspace(-12, 12, 121)
#: The members that the noise is measured on: a winner's nearest rivals, and any of the panel.
_RIVALS, _SAMPLED = 8, 64
#: Standard deviations of the members' true scores, as shares of that of one example's noise; and
#: the median and the standard deviation of their lognormal prior.
SPREADS, _USUAL_SPREAD, _SPREAD_SD = np.geomspace(0.01, 1.5, 24), 0.12, 1.0


class Panel:
    """The members, each voting alone. `right` is (member, example), dense or sparse.

    Attributes
    ----------
    scores : ndarray, (member,)
        Each one's mean credit on the examples at hand, so that more is better under any metric.
    """

    def __init__(self, scorer: Scorer, right: Any, soft: SoftBallots | None) -> None:
        self.scorer, self._credit = scorer, right
        if soft is not None:
            self._credit = scorer.credit(soft.outcome(soft.table))
        elif not scorer.is_linear:
            self._credit = scorer.credit(dense(right).astype(float))
        self.scores = np.asarray(self._credit @ scorer.weights + 1 - scorer.weights.sum())

    def shrunk(self, member: int, alone: Estimate) -> Estimate:
        """A member's posterior as one of this panel, from what its own credit gives `alone`."""
        if len(self.scores) == 1:
            return alone
        # Costly errors can make a rival far noisier than it is.
        noise = min(self._noise_among_rivals(member), 4 * alone.variance)
        shift, variance = self._posterior(member, noise)
        # The luck that all members share stays in the interval, and pooling never narrows it.
        return alone.moved(self.scorer.metric.sign * shift, max(variance - noise, 0))

    @cached_property
    def examples(self) -> float:
        """How many independent examples the scores rest on."""
        return self.scorer.effective(np.asarray(self._credit.mean(axis=0)))

    @cached_property
    def spread(self) -> NDArray[np.float64]:
        """The log posterior of each of `SPREADS`, up to a constant.

        The variance of the scores seen is a scaled χ², with Satterthwaite's degrees of freedom.
        """
        prior = -0.5 * (np.log(SPREADS / _USUAL_SPREAD) / _SPREAD_SD) ** 2
        some = np.unique(np.linspace(0, len(self.scores) - 1, _SAMPLED).astype(int))
        if len(some) == 1:
            return np.asarray(prior)
        centring = np.eye(len(some)) - 1 / len(some)
        noise = centring @ self._covariance(some) @ centring
        freedom = np.trace(noise) ** 2 / np.sum(noise**2)
        expected = np.trace(noise) / (len(some) - 1) * (1 + self.examples * SPREADS**2)
        seen = self.scores.var(ddof=1)
        return np.asarray(prior - 0.5 * freedom * (np.log(expected) + seen / expected))

    def _covariance(self, members: NDArray[np.intp]) -> NDArray[np.float64]:
        return self.scorer.covariance(dense(self._credit[members]).astype(float))

    def _noise_among_rivals(self, member: int) -> float:
        """Half the variance of its lead over the nearest. Luck that they share chose nothing."""
        order = np.argsort(-self.scores, kind="stable")
        rivals = order[order != member][:_RIVALS]
        covariance = self._covariance(np.array([member, *rivals]))
        variances = (covariance[0, 0] + covariance.diagonal() - 2 * covariance[0])[1:]
        distances = (self.scores[member] - self.scores[rivals]) ** 2 / (4 * variances)
        return float(np.average(variances, weights=np.exp((distances.min() - distances) / 2)) / 2)

    def _posterior(self, member: int, noise: float) -> tuple[float, float]:
        """The mean and the variance of its true score less the one seen."""
        own, error, others = self.scores[member], np.sqrt(noise), len(self.scores) - 1
        gaps = (self.scores - own) / error
        # The variance between members is at least what they are too few to tell from none.
        scale = np.sqrt(max(gaps.var(ddof=1) - 1, 0.5 * np.sqrt(2 / others)))
        base = _student((_GRID - gaps.mean()) / scale) * (_GRID[1] - _GRID[0]) / scale
        near = gaps[np.abs(gaps) < _GRID[-1] - 3]
        likelihood = np.exp(-0.5 * (near[:, None] - _GRID) ** 2)
        posteriors = np.zeros_like(likelihood)
        for _ in range(_ROUNDS):
            urn = np.maximum(posteriors.sum(axis=0) - posteriors, 0) + _CONCENTRATION * base
            posteriors = likelihood * urn
            posteriors /= posteriors.sum(axis=1, keepdims=True)
        posterior = posteriors[np.abs(near).argmin()]
        mean = posterior @ _GRID
        return float(error * mean), float(noise * posterior @ (_GRID - mean) ** 2)


def _student(z: NDArray[Any]) -> NDArray[np.float64]:
    """Student's density. scipy.stats would take a second to import."""
    peak = poch(_FREEDOM / 2, 0.5) / np.sqrt(np.pi * _FREEDOM)
    return np.asarray(peak * (1 + z**2 / _FREEDOM) ** (-(_FREEDOM + 1) / 2))
