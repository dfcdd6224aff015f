"""A step of a policy: whom to ask, how sure its answer is, and whether that is sure enough."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

#: The margins at which the log-odds may bend, and the one that they are measured from.
BENDS, MIDDLE = (0.25, 0.5, 0.7, 0.85), 0.6
#: What the log-odds of being right are linear in; see `chance.evidence_of`.
TERMS = (
    "intercept",
    "margin",
    *(f"margin over {bend}" for bend in BENDS),
    "scattered",
    "margin of two",
    "unanimous",
    "outweighed",
    "few votes",
    "certainty",
    "score",
    "score squared",
    "score by margin",
    "rivals' score",
)
#: No chance reaches the first of these cuts, and every answer that the rule gives the second.
NEVER, ANY_ANSWER = 1.0, 1e-12
_SUREST = 20.0


class Evidence(NamedTuple):
    """What the votes show of each example's leading answer.

    Attributes
    ----------
    terms : ndarray, (example, term)
    leader : ndarray of int, (example,)
        Its code, or −1.
    decided : ndarray of bool, (example,)
        Whether the rule makes it the answer.
    """

    terms: NDArray[np.float64]
    leader: NDArray[np.intp]
    decided: NDArray[np.bool_]

    def take(self, rows: Any) -> "Evidence":
        return Evidence(*(values[rows] for values in self))

    def design(self, classes: int) -> NDArray[np.float64]:
        """The `terms`; then, for each of so many classes, 1 and the margin where it leads."""
        leads = self.leader[:, None] == np.arange(classes)
        return np.hstack([self.terms, leads, leads * self.terms[:, [TERMS.index("margin")]]])


@dataclass(frozen=True)
class Step:
    """An example is answered here if its chance reaches the `cut`, and otherwise passed on.

    Attributes
    ----------
    coefficients : tuple of float
        Of the log-odds of being right, for the columns of `Evidence.design`.
    asks : tuple of int
        How many votes of each of the procedure's members it has had by now. Empty for all.
    """

    coefficients: tuple[float, ...]
    cut: float = 0.0
    asks: tuple[int, ...] = ()

    @property
    def classes(self) -> int:
        return (len(self.coefficients) - len(TERMS)) // 2

    def chance(self, evidence: Evidence) -> NDArray[np.float64]:
        """That the answer is right; 0 where there is none."""
        return chance_of(evidence.design(self.classes) @ self.coefficients) * evidence.decided


def chance_of(log_odds: NDArray[Any]) -> NDArray[np.float64]:
    """Rounded, so that like votes get the very same chance in any batch."""
    return np.asarray(1 / (1 + np.exp(-log_odds.clip(-_SUREST, _SUREST).round(7))))
