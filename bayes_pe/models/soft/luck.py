"""How soft ensembles differ with their members, measured on subsets of the pilot."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from bayes_pe.models.soft.curves import Curves, matrix_power

#: A mean of up to 200 subsets shows the members' spread no better than this many members would.
_MOST_FREEDOM = 100
#: The least ratio of T to D that is believed, where fewer members than groups make it 0.
_LEAST_RATIO = 0.05
#: A steeper slope of the zeros on the curve comes from a handful of them.
_MOST_SLOPE = 10


@dataclass(frozen=True, eq=False)
class SoftLuck:
    """Noise on the link's scale and its variance, each as (..., group).

    With S from `Curves.member_root`, the mean of the pilot's N members is off by S/N, and one new
    ensemble of n by S/n. Few members say little about S, so both have Student's tails. The first
    of the standard normals, which may be draws or a graph's tensor, gives their scale.
    """

    curves: Curves

    @property
    def normals(self) -> int:
        return int(1 + self._pulls.shape[2])

    def of_pilot(self, size: float, normal: Any) -> tuple[Any, Any]:
        """Past the last size that is measured, it goes on changing as it had, in 1/n."""
        pulls = np.tensordot(self._near(size), self._pulls, 1)
        if 1 < (last := self.curves.sizes[self.curves.measured - 1]) < size:
            pulls += (pulls - self._pulls[0]) * (1 / last - 1 / size) / (1 - 1 / last)
        variance = self._variance_scale(normal[..., 0])[..., None]
        noise = (normal[..., None, 1:] * pulls).sum(axis=-1)
        return np.sqrt(variance) * noise, variance * np.sum(pulls**2, axis=1)

    def of_one(self, size: int, rank: Any, rng: np.random.Generator) -> tuple[Any, Any]:
        """`rank` is that first normal's, as (draw, 1).

        Where members differ about as much as chance would have them, T − D is often 0 though S is
        not. So along each of their common axes, T is drawn given that it is at least D.
        """
        total, by_chance = np.tensordot(self._near(size), self._covariances, 1)
        unit = np.sqrt(np.diag(by_chance) + 1e-12 * np.diag(total) + 1e-100)
        ratios, axes = np.linalg.eigh(total / np.outer(unit, unit))
        ratios, axes = np.maximum(ratios, _LEAST_RATIO), unit[:, None] * axes
        possible = ndtr((np.cbrt(ratios) - 1 + self._spread) / np.sqrt(self._spread))
        variances = np.maximum(ratios * self._variance_scale(ndtri(rank * possible)) - 1, 0) / size
        noise = np.sqrt(variances) * rng.standard_normal(variances.shape)
        return noise @ axes.T, variances @ axes.T**2

    def on_zeros(self, size: int) -> NDArray[np.float64]:
        """How far the log of each group's share of zeros moves with the log of its curve.

        It is the slope across subsets: the members that cost more also give the truth 0 more often.
        """
        scores, zeros = self.curves.by_subset, self.curves.zeros_by_subset
        scores, zeros = (
            own / (own.mean(axis=1, keepdims=True) + 1e-300) for own in (scores, zeros)
        )
        slopes = np.mean((scores - 1) * zeros, axis=1) / (scores.var(axis=1) + 1e-12)
        return np.asarray(self._near(size) @ slopes[: self.curves.measured].clip(0, _MOST_SLOPE))

    def _variance_scale(self, normal: Any) -> Any:
        """ν/χ², by Wilson and Hilferty's cube of a normal."""
        return (1 - self._spread + np.sqrt(self._spread) * normal).clip(0.1, 10) ** -3

    @property
    def _spread(self) -> float:
        """That normal's variance."""
        return 2 / (9 * min(max(self.curves.members - 1, 2), _MOST_FREEDOM))

    @cached_property
    def _covariances(self) -> NDArray[np.float64]:
        return np.array([self.curves.member_covariance(at) for at in range(self.curves.measured)])

    @cached_property
    def _pulls(self) -> NDArray[np.float64]:
        """(measured size, group, normal). A member keeps its pull at every size."""
        curves, each = self.curves, []
        for at in range(curves.measured):
            held, scores = curves.held[at], curves.by_subset[at]
            pulls = (held - held.mean(axis=0)).T @ (scores - scores.mean(axis=0))
            each.append(pulls @ matrix_power(pulls.T @ pulls, -0.5) @ curves.member_root(at))
        pulls = np.hstack(each).T / np.sqrt(curves.members)
        if len(pulls) < curves.members:
            # Fewer normals give the same covariance.
            pulls = matrix_power(pulls @ pulls.T, 0.5)
        return pulls.reshape(curves.measured, -1, pulls.shape[1])

    def _near(self, size: float) -> NDArray[np.float64]:
        """Each measured size's share in this one."""
        measured = self.curves.sizes[: self.curves.measured]
        return np.array([np.interp(size, measured, unit) for unit in np.eye(len(measured))])
