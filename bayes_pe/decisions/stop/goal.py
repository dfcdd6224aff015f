"""What a stopping rule is asked to do, and which of several does it best."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from bayes_pe.decisions.stop.outlook import Forecasts

_ROUNDING = 1e-9
#: The mean overshoot of a missed tolerance may be this share of the tolerance.
_OVERSHOOT = 0.5


@dataclass(frozen=True)
class Goal:
    """With probability `prob`, a loss `within` the amount, or a cost inside that `budget`."""

    name: Literal["within", "budget"]
    amount: float
    prob: float
    per: Literal["vote", "token"]

    def chance(self, found: "Forecasts") -> NDArray[np.float64]:
        """Of each rule's keeping to the amount."""
        if self.name == "within":
            return np.asarray(np.mean(found.loss <= self.amount + _ROUNDING, axis=0))
        return np.asarray(np.mean(found.cost(self.per) <= self.amount * (1 + _ROUNDING), axis=0))

    def met(self, found: "Forecasts") -> NDArray[np.bool_]:
        """Whether each rule is sure enough.

        A chance alone would pass a gamble: a very early stop that probably gains, because more
        votes may do harm, and otherwise loses many points. So its expected excess is bounded too.
        """
        sure = self.chance(found) >= self.prob
        if self.name == "budget":
            return sure
        excess = np.maximum(found.loss - self.amount, 0).mean(axis=0)
        return np.asarray(sure & (excess <= _OVERSHOOT * (1 - self.prob) * self.amount + _ROUNDING))

    def best(self, found: "Forecasts") -> int:
        """The cheapest or the best of the rules that meet it; if none does, the cheapest."""
        cost, loss = found.cost(self.per).mean(axis=0), found.loss.mean(axis=0).round(9)
        aims, met = (loss, cost) if self.name == "within" else (cost, loss), self.met(found)
        return int(np.lexsort([*aims, ~met])[0] if met.any() else cost.argmin())
