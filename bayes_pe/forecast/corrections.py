"""Corrections to a model's draws: for a capped likelihood, and for the draw of members.

The influence of one example on a posterior mean is the posterior covariance of the quantity with
that example's log-likelihood. So any model with cells' log-probabilities can be corrected.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from bayes_pe.engines.sample import by_chain
from bayes_pe.forecast.posterior import CountPosterior
from bayes_pe.models.soft.curves import matrix_power
from bayes_pe.scoring.copula import RowNoise
from bayes_pe.seeds import stream

#: Along an axis with less variance than this, the prior decides and the update is not linear.
_DECIDED = 0.1
_EDGE = 1e-12
_BUCKETS = 1024


def untempered(posterior: CountPosterior) -> CountPosterior:
    """With the model's summaries updated as its forecasts will be."""
    sample = posterior.sample
    if np.array_equal(posterior.capped, posterior.internal.effective(posterior.tally)):
        return posterior
    summaries = posterior.predictive.summaries(Untempering(posterior))
    variables = {**sample.variables, **by_chain(summaries, sample.shape[0])}
    return replace(posterior, sample=replace(sample, variables=variables))


class Untempering:
    """Gives back the precision that a model gave up by capping its effective sample size.

    A likelihood raised to the power β leaves out λ = 1/β − 1 times its own information. Taking the
    posterior as normal, that is a Kalman update. Along an axis of the cells' probabilities whose
    variance is v times the capped sampling variance, deviations shrink by 1/√(1 + vλ), and the mean
    moves vλ/(1 + vλ) of the way to the counts. Where the prior decides, the doubt stays.
    """

    def __init__(self, posterior: CountPosterior) -> None:
        tally, effective = posterior.tally, posterior.capped
        totals = tally.by_group(posterior.internal.effective(tally))
        used = tally.by_group(effective)
        self._updates = []
        for group in np.flatnonzero(used < totals * (1 - 1e-9)):
            cells = tally.group == group
            asked = np.bincount(tally.n[cells], effective[cells])[tally.n[cells]]
            # On this scale a cell's sampling variance is 1.
            expected = 2 * np.sqrt(asked * np.exp(posterior.cell_log_prob[:, cells]))
            mean, root = expected.mean(axis=0), np.sqrt(len(expected))
            draws, spread, axes = _main_axes((expected - mean) / root)
            left = 1 / (1 + spread**2 * (totals[group] / used[group] - 1))
            surplus = (effective[cells] - mean**2 / 4) / (mean / 2)
            moved = (1 - left) * (axes @ surplus) / spread / root
            self._updates.append((group, draws, moved + draws * (np.sqrt(left) - 1)))

    def __call__(self, accuracy: NDArray[Any]) -> NDArray[np.float64]:
        """Update the model's own draws, which are (draw, group, ...)."""
        accuracy = accuracy.copy()
        for group, draws, change in self._updates:
            accuracy[:, group] += change @ (draws.T @ accuracy[:, group])
        return np.clip(accuracy, 0, 1)


def _main_axes(table: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The SVD's parts that the counts decide. For those, the smaller Gram matrix is accurate."""
    if len(table) < table.shape[1]:
        right, spread, left = _main_axes(table.T)
        return left.T, spread, right.T
    values, vectors = np.linalg.eigh(table.T @ table)
    spread, axes = np.sqrt(values[values > _DECIDED]), vectors[:, values > _DECIDED]
    return table @ axes / spread, spread, axes.T


def centred(draws: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(draws - draws.mean(axis=0))


def covariance(per_cell: NDArray[Any], values: NDArray[Any]) -> NDArray[np.float64]:
    """Covariance over draws of a `centred` (draw, cell) with (draw, ...), as (cell, ...)."""
    return np.tensordot(per_cell, centred(values), (0, 0)) / len(values)


def probit(accuracy: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(ndtri(np.clip(accuracy, _EDGE, 1 - _EDGE)))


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

    def __init__(self, posterior: CountPosterior) -> None:
        tally = posterior.tally
        assert tally.members is not None
        group, n, k = tally.cells.T
        up, down = np.minimum(k + 1, n), np.maximum(k - 1, 0)
        step = posterior.predictive.log_prob(group, n, up)
        step -= posterior.predictive.log_prob(group, n, down)
        step *= posterior.capped / tally.weight / np.maximum(up - down, 1)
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
