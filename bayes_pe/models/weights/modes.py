"""The modes of a `WeightModel`, with the likeness that the evidence favours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.engines.hmc import SmoothDensity
from bayes_pe.models.weights.model import WeightModel
from bayes_pe.votes.design import Design, cluster_effect
from bayes_pe.votes.weighted import WeightedBallots

#: The normal prior of the log likeness. Below the least, a gamma is too skewed for its mode.
LOG_LIKENESS, LOG_LIKENESS_SD, LEAST_LIKENESS = np.log(2.0), 1.5, 0.2
#: How often the curvature is worked out anew, and the slope, in posterior standard deviations,
#: at which a search ends. Leaving out a fold moves a mode some thirty times as far.
_ROUNDS, _TOLERANCE = 3, 0.01


@dataclass(frozen=True, eq=False)
class WeightMode:
    """The mode on all the examples.

    Attributes
    ----------
    model : WeightModel
        With one weighting of the examples.
    point : ndarray
        The model's coordinates, and then the log of the likeness's excess over its least.
    """

    model: WeightModel
    point: NDArray[np.float64]

    @classmethod
    def find(cls, ballots: WeightedBallots, counts: NDArray[Any], clusters: Any) -> "WeightMode":
        """Search from the prior's centre. Related examples count for less."""
        model = WeightModel(ballots, counts[None])
        mode = cls(model, np.array([*np.zeros(ballots.n_members), *model.centre, LOG_LIKENESS]))
        for turn in range(_ROUNDS):
            point = mode.climb(model, _TOLERANCE * (1 if turn == _ROUNDS - 1 else 20))[0]
            if turn == 0 and clusters is not None:
                pulls = model.pulls(model.weights(point[None, :-1])[0])
                effect = _cluster_effect(pulls, Design.of_examples(counts, clusters))
                model = WeightModel(ballots, counts[None] / effect)
            mode = cls(model, point)
        return mode

    @property
    def likeness(self) -> float:
        return float(LEAST_LIKENESS + np.exp(self.point[-1]))

    @cached_property
    def information(self) -> Any:
        return self.model.information(self.model.weights(self.point[None, :-1])[0])

    @cached_property
    def _normal(self) -> tuple[Any, Any]:
        return self.model.normal(self.point[:-1], self.likeness, self.information)

    def climb(self, model: WeightModel, tolerance: float = _TOLERANCE) -> NDArray[np.float64]:
        """The mode for each of a model's weightings of the examples, starting from this one.

        They are searched as one sum, in coordinates that this mode's curvature makes round. The
        evidence is Laplace's: the density at the mode, less ½ Σ log(1 + eigenvalue / likeness).
        """
        from scipy.optimize import minimize

        root, values = self._normal
        settled = np.sum(values / (values + self.likeness))
        last = (settled / 2 + LOG_LIKENESS_SD**-2) ** -0.5

        def place(flat: NDArray[Any]) -> NDArray[np.float64]:
            steps = flat.reshape(len(model.counts), -1)
            return np.asarray(
                self.point + np.hstack([steps[:, :-1] @ root.T, last * steps[:, -1:]])
            )

        def loss(flat: NDArray[Any]) -> tuple[float, NDArray[np.float64]]:
            points = place(flat)
            excess = np.exp(np.minimum(points[:, -1], 30))
            likeness, z = LEAST_LIKENESS + excess, (points[:, -1] - LOG_LIKENESS) / LOG_LIKENESS_SD
            value, gradient = model.log_density(points[:, :-1], likeness)
            ratios = values / likeness[:, None]
            value -= 0.5 * (np.log1p(ratios).sum(axis=1) + z**2)
            slope = (ratios / (1 + ratios)).sum(axis=1) / (2 * likeness)
            slope = excess * (slope - model.departure(points[:, :-1])) - z / LOG_LIKENESS_SD
            return -value.sum(), -np.column_stack([gradient @ root, last * slope]).ravel()

        options = {"gtol": tolerance, "ftol": 0, "maxiter": 500}
        start = np.zeros(len(model.counts) * len(self.point))
        return place(minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)

    def density(self) -> SmoothDensity:
        """The graph's posterior, for HMC."""

        def evaluate(points: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
            value, gradient = self.model.log_density(points.T, self.likeness)
            return value, gradient.T

        return SmoothDensity(
            evaluate,
            self.point[:-1],
            self._normal[0],
            lambda points, _: self.model.variables(points.T),
            dict.fromkeys(("own", "weight"), ("member",)),
        )


def _cluster_effect(pulls: Any, design: Design) -> float:
    """Of the differences between members' pulls, which are (member, example)."""

    def squares(matrix: Any) -> float:
        return float((matrix * matrix).sum() - (matrix.sum(axis=0) ** 2).sum() / matrix.shape[0])

    apart = max(squares(pulls * design.weights), 1e-12)
    clusters = design.n_units(np.ones(len(design.weights)))
    return float(cluster_effect(apart, squares(design.by_unit(pulls)), clusters))
