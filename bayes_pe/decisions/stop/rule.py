"""A stopping rule, its goal and its forecast. A file holds these, so they need only NumPy."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.metrics.metric import Metric
from bayes_pe.notes import Note
from bayes_pe.policy.boundary import Boundary
from bayes_pe.policy.procedure import Procedure

#: The figures of a policy with steps that are shares.
SHARES = ("answered", "chance", "error")
_ROUNDING = 1e-9
#: The mean overshoot of a missed tolerance may be this share of the tolerance.
_OVERSHOOT = 0.5


@dataclass(frozen=True, eq=False)
class RuleDraws:
    """Each is (draw, rule): the score lost against the full vote, and an example's mean votes and
    tokens. `tokens` is NaN where votes carry none."""

    loss: NDArray[np.float64]
    votes: NDArray[np.float64]
    tokens: NDArray[np.float64]

    def __add__(self, other: Self) -> Self:
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return type(self)(*map(np.hstack, pairs))

    def take(self, rules: Any) -> Self:
        return type(self)(*(getattr(self, f.name)[:, rules] for f in fields(self)))

    def cost(self, per: str) -> NDArray[np.float64]:
        return self.tokens if per == "token" else self.votes


@dataclass(frozen=True)
class Goal:
    """With probability `prob`, a loss `within` the amount, or a cost inside that `budget`."""

    name: Literal["within", "budget"]
    amount: float
    prob: float
    per: Literal["vote", "token"]

    def chance(self, draws: RuleDraws) -> NDArray[np.float64]:
        """Of each rule's keeping to the amount."""
        if self.name == "within":
            return np.asarray(np.mean(draws.loss <= self.amount + _ROUNDING, axis=0))
        return np.asarray(np.mean(draws.cost(self.per) <= self.amount * (1 + _ROUNDING), axis=0))

    def met(self, draws: RuleDraws) -> NDArray[np.bool_]:
        """Whether each rule is sure enough.

        A chance alone would pass a gamble: a very early stop that probably gains, because more
        votes may do harm, and otherwise loses many points. So its expected excess is bounded too.
        """
        sure = self.chance(draws) >= self.prob
        if self.name == "budget":
            return sure
        excess = np.maximum(draws.loss - self.amount, 0).mean(axis=0)
        return np.asarray(sure & (excess <= _OVERSHOOT * (1 - self.prob) * self.amount + _ROUNDING))

    def best(self, draws: RuleDraws) -> int:
        """The cheapest or the best of the rules that meet it; if none does, the cheapest."""
        cost, loss = draws.cost(self.per).mean(axis=0), draws.loss.mean(axis=0).round(9)
        aims, met = (loss, cost) if self.name == "within" else (cost, loss), self.met(draws)
        return int(np.lexsort([*aims, ~met])[0] if met.any() else cost.argmin())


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
class RuleForecast:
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
class PlannedRule:
    """The procedure, which has a boundary, and its forecast by the metric."""

    procedure: Procedure
    metric: Metric
    forecast: RuleForecast

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.forecast.notes

    @property
    def boundary(self) -> Boundary:
        assert self.procedure.boundary is not None
        return self.procedure.boundary
