"""Large tables: sampling with a capped likelihood, and making up for the cap."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.engines.sample import by_chain
from bayes_pe.forecast.posterior import Posterior

#: Along an axis with less variance than this, the prior decides and the update is not linear.
_DECIDED = 0.1


def untempered(posterior: Posterior) -> Posterior:
    """With the model's summaries updated as its forecasts will be."""
    model, tally, sample = posterior.model, posterior.tally, posterior.sample
    if np.array_equal(model.worth(tally), model.full_worth(tally)):
        return posterior
    summaries = model.summaries(posterior.graph_draws, Untempering(posterior))
    variables = {**sample.variables, **by_chain(summaries, sample.shape[0])}
    return replace(posterior, sample=replace(sample, variables=variables))


class Untempering:
    """Gives back the precision that a model gave up by capping the worth of its examples.

    A likelihood raised to the power β leaves out λ = 1/β − 1 times its own information. Taking the
    posterior as normal, that is a Kalman update. Along an axis of the cells' probabilities whose
    variance is v times the capped sampling variance, deviations shrink by 1/√(1 + vλ), and the mean
    moves vλ/(1 + vλ) of the way to the counts. Where the prior decides, the doubt stays.
    """

    def __init__(self, posterior: Posterior) -> None:
        tally, effective = posterior.tally, posterior.model.worth(posterior.tally)
        totals, used = tally.by_group(posterior.model.full_worth(tally)), tally.by_group(effective)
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
