"""The share of examples that is answered, and the error among those, at each cut of the chance."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from bayes_pe.policy.steps import ANY_ANSWER, Evidence, Step
from bayes_pe.votes.design import Design

#: The cuts that are tried, and the draws that are worked out at a time.
_CUTS, _DRAWS = 200, 250


@dataclass(frozen=True, eq=False)
class RiskCoverage:
    """The cuts fall, so each answers more than the last.

    Attributes
    ----------
    answered, error : ndarray, (draw, cut)
    """

    cuts: NDArray[np.float64]
    answered: NDArray[np.float32]
    error: NDArray[np.float32]

    @classmethod
    def of(
        cls,
        step: Step,
        evidence: Evidence,
        design: Design,
        coefficients: NDArray[Any],
        rng: np.random.Generator,
    ) -> Self:
        """The model gives each example's error, and the Bayesian bootstrap its share.

        Neither needs the example's truth. `coefficients` are draws of the step's.
        """
        chance = step.chance(evidence)
        order = np.argsort(-chance, kind="stable")
        ranked = np.append(chance[order], 0)
        ends = np.flatnonzero(np.diff(ranked) < 0) + 1
        ends = np.unique(ends[np.linspace(0, len(ends) - 1, _CUTS).round().astype(int)])
        cuts = np.append((ranked[ends[:-1] - 1] + ranked[ends[:-1]]) / 2, ANY_ANSWER)
        terms = evidence.take(order[: ends[-1]]).design(step.classes).astype(np.float32)
        unit, starts = design.unit[order], np.append(0, ends[:-1])
        weights = (design.weights[order] / design.weights.mean()).astype(np.float32)
        answered, error = [], []
        for part in np.array_split(
            coefficients.astype(np.float32), -(-len(coefficients) // _DRAWS)
        ):
            shares = rng.standard_exponential((len(part), unit.max() + 1), np.float32)[:, unit]
            shares *= weights
            wrong = shares[:, : ends[-1]] * expit(-part @ terms.T)
            mass = np.add.reduceat(shares[:, : ends[-1]], starts, axis=1).cumsum(axis=1)
            error.append(np.add.reduceat(wrong, starts, axis=1).cumsum(axis=1) / (mass + 1e-30))
            # As in Jeffreys's prior, half an example lies on each side of any cut.
            above, below = rng.standard_gamma(0.5, (2, len(part), 1), np.float32)
            below = below * ((ends < len(order)) | (cuts > ANY_ANSWER))
            whole = shares.sum(axis=1, keepdims=True)
            answered.append(np.minimum((mass + above) / (whole + above + below), 1))
        return cls(cuts, np.vstack(answered), np.vstack(error))

    def take(self, cuts: Any) -> Self:
        return type(self)(self.cuts[cuts], self.answered[:, cuts], self.error[:, cuts])

    def least_risk(self, prob: float) -> float:
        """The least that any cut can promise."""
        return float(np.quantile(self.error, prob, axis=0).min())
