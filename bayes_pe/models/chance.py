"""A logistic model of whether an answer is right, given what its votes show.

    logit P(right) = terms · coefficients + level[class] + tilt[class] · margin

The terms are those of `policy.steps`. The margin's effect is a line that may bend, and each class
that can lead has a level and a tilt of its own, whose common scale maximises the evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.compat import heavy
from bayes_pe.engines.hmc import SmoothDensity
from bayes_pe.policy.steps import BENDS, TERMS

if TYPE_CHECKING:
    import pymc as pm

#: The mean and standard deviation of each term's normal prior.
PRIORS = {
    "intercept": (1.0, 1.0),
    "margin": (2.5, 1.5),
    **{f"margin over {bend}": (0.0, 1.5) for bend in BENDS},
    "scattered": (-1.5, 1.5),
    "margin of two": (2.5, 3.0),
    "unanimous": (0.0, 0.5),
    "outweighed": (0.0, 2.0),
    "few votes": (0.0, 0.7),
    "certainty": (0.2, 0.4),
    "score": (0.0, 0.7),
    "score squared": (0.0, 0.3),
    "score by margin": (0.0, 0.5),
    "rivals' score": (0.0, 0.7),
}
#: Where nearly every answer is right, the intercept's mean is this far below their log-odds.
_BELOW_OVERALL = 1.75
#: The scales that the classes' differences may have, the likeliest first, and their log-priors.
CLASS_SCALES = {0.4: 0.0, 0.15: -0.5, 0.9: -0.3}
#: No step of the search moves a log-odds further than this.
_STRIDE, _STEPS, _SETTLED = 3.0, 50, 1e-3


@dataclass(frozen=True, eq=False)
class ChanceModel:
    """Examples that look alike may share a row.

    Attributes
    ----------
    design : ndarray, (row, column)
        The `columns` of `Evidence.design` that are in use.
    right, wrong : ndarray, (row,)
        The effective numbers of examples.
    """

    design: NDArray[np.float64]
    columns: NDArray[np.intp]
    right: NDArray[np.float64]
    wrong: NDArray[np.float64]
    class_scale: float

    @cached_property
    def prior(self) -> NDArray[np.float64]:
        """The means, and the standard deviations."""
        of_class = 0.0, self.class_scale
        each = [PRIORS[TERMS[at]] if at < len(TERMS) else of_class for at in self.columns]
        prior = np.transpose(each)
        overall = np.log((self.right.sum() + 1) / (self.wrong.sum() + 1))
        prior[0, 0] = max(prior[0, 0], overall - _BELOW_OVERALL)
        return prior

    def log_density(self, points: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """At points given as (column, point), with its gradient."""
        mean, deviation = self.prior[..., None]
        log_odds, z = self.design @ points, (points - mean) / deviation
        examples, chance = self.right + self.wrong, _expit(log_odds)
        value = examples @ np.log(chance) - self.wrong @ log_odds - 0.5 * (z**2).sum(axis=0)
        surplus = self.right[:, None] - examples[:, None] * chance
        return value, self.design.T @ surplus - z / deviation

    def curvature(self, point: NDArray[Any]) -> NDArray[np.float64]:
        chance = _expit(self.design @ point)
        spread = (self.right + self.wrong) * chance * (1 - chance)
        return np.asarray((self.design.T * spread) @ self.design + np.diag(self.prior[1] ** -2))

    @cached_property
    def mode(self) -> NDArray[np.float64]:
        """By Newton's method."""
        point = self.prior[0].copy()
        for _ in range(_STEPS):
            gradient = self.log_density(point[:, None])[1][:, 0]
            step = np.linalg.solve(self.curvature(point), gradient)
            point += step / max(np.abs(self.design @ step).max(initial=0) / _STRIDE, 1)
            if gradient @ step < _SETTLED:
                break
        return np.asarray(point)

    @cached_property
    def log_evidence(self) -> float:
        """Laplace's, with the prior of the classes' scale."""
        peak = self.log_density(self.mode[:, None])[0][0] - np.log(self.prior[1]).sum()
        volume = -0.5 * np.linalg.slogdet(self.curvature(self.mode))[1]
        return float(peak + volume + CLASS_SCALES[self.class_scale])

    def coefficients(self, width: int) -> tuple[float, ...]:
        """The mode, as a step has it: with 0 for each of `width` columns that is not in use."""
        values = np.zeros(width)
        values[self.columns] = self.mode
        return tuple(values.tolist())

    def names(self, classes: Sequence[str]) -> list[str]:
        of_classes = [f"{kind} of {name}" for kind in ("level", "tilt") for name in classes]
        return [[*TERMS, *of_classes][at] for at in self.columns]

    def density(self) -> SmoothDensity:
        """The graph's posterior, for HMC."""
        root = np.linalg.inv(np.linalg.cholesky(self.curvature(self.mode))).T
        return SmoothDensity(
            self.log_density,
            self.mode,
            root,
            lambda points, _: {"coefficient": points.T},
            {"coefficient": ("term",)},
        )

    def build(self, classes: Sequence[str]) -> "pm.Model":
        """The PyMC graph. The numbers of examples need not be whole, so it has a potential."""
        pm, pt = heavy("pymc"), heavy("pytensor.tensor")
        with pm.Model(coords={"term": self.names(classes)}) as graph:
            coefficients = pm.Normal("coefficient", *self.prior, dims="term")
            log_odds = pt.dot(self.design, coefficients)
            logs = self.right * pt.softplus(-log_odds) + self.wrong * pt.softplus(log_odds)
            pm.Potential("right", -logs.sum())
        return graph


def _expit(log_odds: NDArray[Any]) -> NDArray[np.float64]:
    """SciPy's is several times slower, and this is most of a fit's time."""
    return np.asarray(1 / (1 + np.exp(np.minimum(-log_odds, 700))))
