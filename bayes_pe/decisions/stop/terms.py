"""All that a stopping rule is, and what was promised of it. This is what a file holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.decisions.stop.goal import Goal
from bayes_pe.metrics.metric import Metric
from bayes_pe.notes import Note
from bayes_pe.policy.boundary import Boundary
from bayes_pe.policy.procedure import Procedure


class Figure(NamedTuple):
    """An estimate, with its standard deviation and an interval."""

    mean: float
    sd: float
    lower: float
    upper: float

    @classmethod
    def of(cls, draws: NDArray[Any], ci_prob: float) -> Self:
        ends = np.quantile(draws, [(1 - ci_prob) / 2, (1 + ci_prob) / 2])
        # Rounding hides the error of sums whose exact result is 0, or a whole number of votes.
        return cls(*(round(float(v), 9) + 0.0 for v in (draws.mean(), draws.std(), *ends)))


@dataclass(frozen=True)
class Promise:
    """A rule's forecast.

    Attributes
    ----------
    members : {"fresh", "these"}
        Whom it is for.
    probability : float
        Of keeping to the goal's amount.
    figures, fixed : mapping of Figure
        The ``score``, its ``loss`` against the full vote, and the mean ``votes`` and ``tokens`` of
        an example: for the rule, and for `fixed_size`, the best fixed size for the same goal.
    used : tuple of float
        The share of examples that stop after 1, 2, … votes.
    """

    goal: Goal
    members: str
    met: bool
    probability: float
    ci_prob: float
    figures: Mapping[str, Figure]
    fixed_size: int
    fixed: Mapping[str, Figure]
    worthwhile: bool
    used: tuple[float, ...]
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class Terms:
    """The procedure, which has a boundary, and what was promised of it by the metric."""

    procedure: Procedure
    metric: Metric
    promise: Promise

    @property
    def boundary(self) -> Boundary:
        assert self.procedure.boundary is not None
        return self.procedure.boundary
