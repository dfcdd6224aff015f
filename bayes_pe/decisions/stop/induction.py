"""The best rule at each price of a vote, by backward induction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.decisions.stop.plan import StopPlan


@dataclass(frozen=True, eq=False)
class Step:
    """What one more vote does in each state. A state is a column and a level of the table.

    The levels end with one at which every rule stops, and which holds nothing.

    Attributes
    ----------
    mass, gain, change, cost : ndarray, (state, 1)
        Its chance; and that times the vote's mean gain in score, its mean change to the score
        either way, and its mean cost.
    moves : sparse array, (state, state after the vote)
        The chance of being in the one and then in the other.
    seen : ndarray of int, (column,)
        How many moves went into each column's figures.
    """

    mass: NDArray[np.float64]
    gain: NDArray[np.float64]
    change: NDArray[np.float64]
    cost: NDArray[np.float64]
    moves: Any
    seen: NDArray[np.intp]

    @classmethod
    def of(
        cls, plan: StopPlan, asked: int, before: Any, after: Any, amounts: Sequence[Any]
    ) -> Self:
        """From moves between `Plan.state` codes, and the mass, gain and cost of each."""
        columns, (top, next_top) = plan.layout.columns, plan.highest[asked - 1 : asked + 1]
        column, level = plan.unpack(before)
        seen, kept = np.bincount(column, minlength=columns), np.flatnonzero(level < top)
        before = (column * (top + 1) + level)[kept]
        column, level = plan.unpack(after[kept])
        after = column * (next_top + 1) + np.minimum(level, next_top)
        mass, gain, cost = (amount[kept] for amount in amounts)
        shape = columns * (top + 1), columns * (next_top + 1)
        moves = sparse.csr_array((mass, (before, after)), shape)
        mass, gain, change, cost = (
            np.bincount(before, own, shape[0])[:, None] for own in (mass, gain, abs(gain), cost)
        )
        return cls(mass, gain, change, cost, moves, seen)


def best_rules(
    plan: StopPlan, steps: Sequence[Step], prices: NDArray[Any], caution: float, enough: int
) -> NDArray[np.int64]:
    """For each price, the table with the best score less price × cost: (price, vote, column).

    `steps` are from 1 vote to 2, and so on. A state's value is what going on is worth over
    stopping. Each column stops from one level up, put where the value below it is greatest.

    A pilot shows how often a late vote changes the result far better than whether that helps. So
    `caution` is the share of the plan that takes every such change to be for the better.

    A column that was not seen `enough` takes its level from the one before it. The same lead is
    surer among fewer votes, so that errs towards going on.
    """
    columns, needed = plan.layout.columns, np.tile(plan.fixed(plan.size), (len(prices), 1, 1))
    value = np.zeros((columns * (plan.highest[-1] + 1), len(prices)))
    for row, step in reversed(list(enumerate(steps))):
        gain = (1 - caution) * step.gain + caution * step.change
        going_on = (gain - step.cost * prices + step.moves @ value).reshape(
            columns, -1, len(prices)
        )
        if plan.looks[row]:
            below = np.pad(np.cumsum(going_on[:, :-1], axis=1), ((0, 0), (1, 0), (0, 0)))
            level = below.argmax(axis=1)
            for column in np.flatnonzero(step.seen < enough):
                level[column] = level[column - 1] if column else plan.highest[row]
            needed[:, row] = level.T
            going_on *= np.arange(going_on.shape[1])[:, None] < level[:, None]
        value = going_on.reshape(len(gain), -1) / np.maximum(step.mass, 1e-300)
    return np.minimum(needed, plan.decided)
