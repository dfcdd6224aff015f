"""The uncertainty from which members the pilot happened to get."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from bayes_pe.inference.posterior import Posterior
from bayes_pe.inference.predictors.influence import covariance, probit
from bayes_pe.inference.predictors.row_noise import RowNoise

_BUCKETS = 1024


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
        self._step = np.nan_to_num(step, posinf=0, neginf=0) * np.sqrt(n / np.maximum(n - 1, 1))
        self._independent = tally.mass[:, 2] * k * (n - k) / np.maximum(n, 1)
        self._residuals = tally.members.residuals

        rng, members = posterior.rng("members"), len(tally.members.names)
        self._noise = RowNoise(np.zeros(members, int), 1, len(step), min(members, _BUCKETS), rng)
        # Few members say little about their own spread, so the noise has Student's tails.
        freedom = max(members - 1, 2)
        self._heavy = np.sqrt(freedom / rng.chisquare(freedom, len(step)))[:, None, None]

    def __call__(self, modelled: NDArray[Any], accuracy: NDArray[Any]) -> NDArray[np.float64]:
        """Add it to `accuracy`, from the model's own draws; both are (draw, group, size)."""
        slope = covariance(self._step, probit(modelled))
        moves = np.tensordot(self._residuals, slope, (0, 0))
        total, held = np.sum(moves**2, axis=0), np.tensordot(self._independent, slope**2, 1)
        moves *= np.sqrt(np.maximum(1 - held / np.maximum(total, 1e-300), 0))
        shift = self._heavy * self._noise(moves.reshape(len(moves), -1)).reshape(accuracy.shape)
        return np.asarray(ndtr(probit(accuracy) + shift))
