"""The curves that a soft vote's score is a sum of, and the normal prior of their weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from bayes_pe.models.soft.curves import ObservedCurves

MARGINS = np.geomspace(0.02, 2.5, 13)


@dataclass(frozen=True)
class SoftConstants:
    """A pair is the median and the deviation of the log of a log-normal prior."""

    #: Beside how far examples' values move: the deviation of the hump that all masses share, and
    #: the size of the rest.
    trend: float = 3.0
    amplitude: tuple[float, float] = (0.25, 0.6)
    #: As a share of the margins' spread, the δ at which the hump peaks. Below it the masses thin
    #: out as δ², as those of a smooth density do.
    reach: tuple[float, float] = (1.0, 0.45)
    #: As a share of that δ, where the rest of the masses thin out.
    rest: float = 0.45
    #: How far the smallest sizes depart from the mix, as ties and skewed members make them.
    roughness: tuple[float, float] = (0.1, 1.2)
    #: The length over which masses are alike in log δ, and the deviation of each one's own part.
    length: float = 0.8
    lumps: float = 0.1
    #: The deviation of a rate of failure's weight, beside the weight of it and all higher rates.
    failing: float = 0.3
    #: The deviation of the prior of the curve's limit, on the link's scale.
    level: float = 3.0


@dataclass(frozen=True, eq=False)
class Terms:
    """On the link's scale, a group's score at size n is its level plus ``weights @ at(n)``.

    Every term is 0 for an endless vote. In order, they are each margin's curve, the zigzag of
    ties, each observed size's own departure, 1/n, and the chance of no vote at each rate of
    failure. The weights are `mean` plus a linear map of standard normals, one more than the terms.

    The methods that take `scales` work on draws of them, and on a graph's tensors.

    Attributes
    ----------
    quadratic : bool
        Whether the score is exactly a + b/n in the votes cast, as the Brier score is.
    """

    curves: ObservedCurves
    constants: SoftConstants
    quadratic: bool

    def at(self, sizes: NDArray[Any]) -> NDArray[np.float64]:
        """(size, term)."""
        n = sizes[:, None].astype(float)
        cast, none = self.curves.failures.usually_cast(n), self.curves.failures.none_cast(n)
        rough = np.hstack([(-1) ** n / n, (n == self.curves.sizes) / np.sqrt(n)]) / n
        return np.hstack([2 * ndtr(-np.sqrt(cast) * MARGINS), rough, 1 / cast, none])

    @property
    def normals(self) -> int:
        return int(self.mean.shape[1] + 1)

    @cached_property
    def mean(self) -> NDArray[np.float64]:
        """The weights' prior mean, as (group, term)."""
        curves = self.curves
        return self._by_term(curves.zeros, 0.0, curves.slope[:, None] * curves.failures.effects)

    def weights(self, scales: Mapping[str, Any], normal: Any) -> Any:
        """(..., group, term), from standard normals as (..., group, normal)."""
        scaled = self._movement[:, None] * (normal @ self._loadings(scales).mT)
        return self.mean + scaled + self._deviations * normal[..., :-1]

    def design(self, scales: Mapping[str, Any], sizes: NDArray[Any]) -> Any:
        """How each of those normals moves the score, as (..., group, size, normal)."""
        terms = self.at(sizes)
        fixed = np.pad(self._deviations[:, None] * terms, [(0, 0), (0, 0), (0, 1)])
        scaled = (terms @ self._loadings(scales))[..., None, :, :]
        return self._movement[:, None, None] * scaled + fixed

    def _loadings(self, scales: Mapping[str, Any]) -> Any:
        """The part of the map that depends on the scales, as (..., term, normal)."""
        known, (shared, smooth, own) = self.constants, self._patterns
        amplitude, reach, roughness = (
            scales[name][..., None, None] for name in ("amplitude", "reach", "roughness")
        )
        margins = np.pad(MARGINS, (0, len(shared) - len(MARGINS)))[:, None]
        square = (margins / (reach * self.curves.spread)) ** 2
        hump = square / (1 + square) ** 2
        rest = square / (known.rest**2 + square)
        return known.trend * hump * shared + amplitude * rest * smooth + roughness * own

    @cached_property
    def _patterns(self) -> NDArray[np.float64]:
        """Of the masses that all margins share, of the rest of them, and of the rough terms."""
        count = len(MARGINS)
        apart = np.log(MARGINS[:, None] / MARGINS) / self.constants.length
        alike = np.exp(-(apart**2) / 2) + self.constants.lumps**2 * np.eye(count)
        rough = count + np.arange(1 + len(self.curves.sizes))
        patterns = np.zeros((3, self.normals - 1, self.normals))
        patterns[0, :count, -1] = 1
        patterns[1, :count, :count] = np.linalg.cholesky(alike)
        patterns[2, rough, rough] = 1
        return patterns

    @cached_property
    def _movement(self) -> NDArray[np.float64]:
        """A quadratic score leaves 1/n only as far as the number of votes cast varies."""
        return self.curves.movement * (self.curves.failures.rate if self.quadratic else 1)

    @cached_property
    def _deviations(self) -> NDArray[np.float64]:
        """The weights' deviations that do not depend on the scales, as (group, term)."""
        curves, known = self.curves, self.constants
        # What the zeros add to one member's log loss is at most as noisy as all of it.
        zeros = 3 * np.sqrt(curves.noise[:, 0, 0]) * (curves.zeros != 0)
        # A smooth loss falls as b/n, where b is at most how far the examples move.
        slope = known.trend * curves.movement * (curves.link.name != "arcsine")
        # Any lower rate's term may be needed as well, for the link bends each one.
        higher = curves.slope[:, None] * curves.failures.stakes[:, ::-1].cumsum(axis=1)[:, ::-1]
        return self._by_term(zeros, slope, known.failing * higher)

    def _by_term(self, one_member: Any, slope: Any, rates: NDArray[Any]) -> NDArray[np.float64]:
        """(group, term), from each group's value for size 1's own term, for 1/n and by rate."""
        others = np.zeros((len(rates), len(MARGINS) + len(self.curves.sizes) + 2))
        others[:, len(MARGINS) + 1] = one_member
        others[:, -1] = slope
        return np.hstack([others, rates])
