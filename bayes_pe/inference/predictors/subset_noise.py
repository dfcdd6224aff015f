"""How soft ensembles differ with their members, measured on subsets of the pilot."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from bayes_pe.inference.models.curves import Curves, matrix_power
from bayes_pe.inference.predictors.member_noise import heavy_tails
from bayes_pe.inference.sample import stream


class SubsetNoise:
    """Noise on the link's scale, as (draw, group).

    With S from `Curves.member_root`, the mean of the pilot's N members is off by S/N, and one new
    ensemble of n by S/n. Few members say little about S, so both have Student's tails.
    """

    def __init__(self, curves: Curves, seed: int, draws: int) -> None:
        self._curves, self._seed, rng = curves, seed, stream(seed, "members")
        self._heavy = heavy_tails(curves.members, draws, rng)[:, None]
        self._pulls = rng.standard_normal((draws, curves.members))
        self._root, self._pilot = cache(curves.member_root), cache(self._at_measured)

    def of_pilot(self, size: int) -> NDArray[np.float64]:
        """Past the last size that is measured, it goes on changing as it had, in 1/n."""
        noise = sum(share * self._pilot(at) for at, share in self._near(size))
        if 1 < (last := self._curves.sizes[self._curves.measured - 1]) < size:
            noise = noise + (noise - self._pilot(0)) * (1 / last - 1 / size) / (1 - 1 / last)
        return np.asarray(self._heavy * noise / np.sqrt(self._curves.members))

    def of_one(self, size: int) -> NDArray[np.float64]:
        root = np.sum([share * self._root(at) for at, share in self._near(size)], axis=0)
        normal = stream(self._seed, f"one {size}").standard_normal((len(self._heavy), len(root)))
        return np.asarray(self._heavy * normal @ root / np.sqrt(size))

    def _at_measured(self, at: int) -> NDArray[np.float64]:
        """Each member keeps its pull at every size, so that sizes move together."""
        held, scores = self._curves.held[at], self._curves.by_subset[at]
        pulls = (held - held.mean(axis=0)).T @ (scores - scores.mean(axis=0))
        return np.asarray(
            self._pulls @ pulls @ matrix_power(pulls.T @ pulls, -0.5) @ self._root(at)
        )

    def _near(self, size: int) -> list[tuple[int, float]]:
        """The measured sizes beside this one, and their shares."""
        measured = self._curves.sizes[: self._curves.measured]
        place = np.interp(size, measured, np.arange(len(measured)))
        below, part = int(place), float(place % 1)
        return [(below, 1 - part), (below + 1, part)] if part else [(below, 1.0)]
