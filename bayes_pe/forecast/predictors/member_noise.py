"""The uncertainty from which members the pilot, or one new ensemble, happens to get."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from bayes_pe.forecast.posterior import Posterior
from bayes_pe.forecast.predictors.influence import centred, covariance, probit
from bayes_pe.models.soft.curves import matrix_power
from bayes_pe.scoring.copula import RowNoise
from bayes_pe.seeds import stream

_BUCKETS = 1024


def heavy_tails(members: int, draws: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """What turns normal noise into Student's: few members say little about their own spread."""
    freedom = max(members - 1, 2)
    return np.sqrt(freedom / rng.chisquare(freedom, draws))


class MemberNoise:
    """Noise from the infinitesimal jackknife over members.

    With h′ the change in an example's influence per right vote, member j moves the forecast by
    U_j = Σ h′ · (its vote − the example's mean vote). Σ U_j², less the part that independent votes
    would give and that the posterior holds already, is the missing variance. The noise is built
    from the U_j, so sizes and groups move together as they do between real pilots; it is added on
    the probit scale, where a vote of many members responds about linearly.
    """

    def __init__(self, posterior: Posterior) -> None:
        tally = posterior.tally
        assert tally.members is not None
        group, n, k = tally.cells.T
        up, down = np.minimum(k + 1, n), np.maximum(k - 1, 0)
        step = posterior.model.log_prob(posterior.draws, group, n, up)
        step -= posterior.model.log_prob(posterior.draws, group, n, down)
        step *= posterior.model.worth(tally) / tally.weight / np.maximum(up - down, 1)
        step = np.nan_to_num(step, posinf=0, neginf=0) * np.sqrt(n / np.maximum(n - 1, 1))
        self._step = centred(step)
        self._independent = tally.mass[:, 2] * k * (n - k) / np.maximum(n, 1)
        self._residuals, self._seed = tally.members.residuals, posterior.seed
        asked = tally.members.asked
        self._members = asked.sum() ** 2 / (asked @ asked)

        rng, members = posterior.rng("members"), len(tally.members.names)
        self._noise = RowNoise(np.zeros(members, int), 1, len(step), min(members, _BUCKETS), rng)
        self._heavy = heavy_tails(members, len(step), rng)[:, None, None]

    def __call__(self, modelled: NDArray[Any], accuracy: NDArray[Any]) -> NDArray[np.float64]:
        """Add it to `accuracy`, from the model's own draws; both are (draw, group, size)."""
        moves = self._moves(modelled)
        shift = self._heavy * self._noise(moves.reshape(len(moves), -1)).reshape(accuracy.shape)
        return np.asarray(ndtr(probit(accuracy) + shift))

    def of_one(self, modelled: NDArray[Any], accuracy: NDArray[Any], size: int) -> NDArray[Any]:
        """Add the luck of one new ensemble of `size` to draws of the mean over all of them.

        N members put the variance Σ U_j² into the pilot's mean, so to first order n new ones have
        N/n times that. The higher orders add nothing if members differ a little on every example,
        and most if they differ on whole regions of them at once. That most is the ratio of an
        example's whole variance to its first-order part, which over evenly spread hit rates is
        2n/(n + 1). Sums by member cannot tell which holds, so the ratio is drawn between them.
        """
        moves, rng = self._moves(modelled)[..., 0], stream(self._seed, f"one {size}")
        root = matrix_power(moves.T @ moves * self._members / size, 0.5)
        higher = np.sqrt(rng.uniform(1, 2 * size / (size + 1), (len(accuracy), 1)))
        shift = self._heavy * (higher * rng.standard_normal(accuracy.shape[:2]) @ root)[..., None]
        # The mean of Φ(z·√(1 + s²) + s·ε) is Φ(z).
        return np.asarray(ndtr(probit(accuracy) * np.sqrt(1 + shift.var(axis=0)) + shift))

    def _moves(self, modelled: NDArray[Any]) -> NDArray[np.float64]:
        """The U_j as (member, group, size), less what independent votes would give."""
        slope = covariance(self._step, probit(modelled))
        moves = np.tensordot(self._residuals, slope, (0, 0))
        total, held = np.sum(moves**2, axis=0), np.tensordot(self._independent, slope**2, 1)
        return np.asarray(moves * np.sqrt(np.maximum(1 - held / np.maximum(total, 1e-300), 0)))
