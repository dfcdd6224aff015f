"""The chains of stages, and their cuts, that are believed to do best for their cost.

A chain is judged by `Stage.believed`, so the labels have a say only through the models' fits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_pe.decisions.cascade.stages import Asks, Stage
from bayes_pe.policy.steps import ANY_ANSWER, NEVER

#: The numbers of a family's votes that a step may bring them to.
LADDER = (1, 2, 3, 5, 8, 16)
_MOST_STEPS, _ROUNDS, _CUTS = 4, 5, 24
#: With more families than this, only those that are best for their price are asked alone.
_MOST_FAMILIES = 10
#: The prices of an error that are tried, and the most chains that the labels judge.
_PRICES, _JUDGED = 16, 40
#: The share of a bill that a further step must save.
_WORTH_A_STEP = 0.015


class Chain(NamedTuple):
    """Stages with their cuts; and by the search's own rows, its cost and believed `Aim.error`."""

    stages: tuple[Asks, ...]
    cuts: tuple[float, ...]
    cost: float = 0.0
    error: float = 0.0


@dataclass(frozen=True)
class Aim:
    """With a `risk`, the last step may hand an example over, at the cost of a `review`."""

    risk: float | None = None
    review: float = 0.0

    def error(self, credit: NDArray[Any]) -> NDArray[Any]:
        """Of an answer. The promise is that its mean is small: under a risk, at most 0."""
        return 1 - credit - (self.risk or 0)


def additions(
    stage: Callable[[Asks], Stage], most: NDArray[Any], prices: NDArray[Any], reference: Asks
) -> list[Asks]:
    """What a step may add, the cheapest first: a family's votes, or those of the best so many."""
    one = np.eye(len(most), dtype=int)
    families, found = np.arange(len(most)), {reference}
    if len(most) > _MOST_FAMILIES:
        alone = (stage(tuple(own.tolist())) for own in one)
        score = np.array([own.believed @ own.trials.shares for own in alone])
        beaten = (score > score[:, None]) & (prices <= prices[:, None])
        ranked = np.lexsort([prices, beaten.sum(axis=1)])
        families = ranked[:_MOST_FAMILIES]
        sizes = 2 ** np.arange(1, int(np.log2(len(most))) + 1) + 1
        found |= {tuple(one[ranked[:size]].sum(axis=0).tolist()) for size in sizes}
    for at in families:
        rungs = {*(size for size in LADDER if size < most[at]), most[at]}
        found |= {tuple((size * one[at]).tolist()) for size in rungs}
    return sorted(found, key=lambda asks: (float(prices @ asks), asks))


def search(
    stage: Callable[[Asks], Stage], adds: list[Asks], prices: NDArray[Any], aim: Aim
) -> list[Chain]:
    """Every chain that was met. At each price of an error, the best is changed a step at a time."""
    costs = np.array(adds) @ prices
    dearest = max(costs.max(), aim.review) or 1.0
    cheapest = max(costs.min(), dearest / 300)
    error_prices = np.geomspace(3 * cheapest, 200 * dearest, _PRICES)
    cutter = _Cutter(stage, error_prices, aim)
    chains: dict[tuple[Asks, ...], list[Chain]] = {}
    bills: dict[tuple[int, ...], NDArray[np.float64]] = {}
    todo: set[tuple[int, ...]] = {(at,) for at in range(len(adds))}
    for _ in range(_ROUNDS):
        for picks in todo:
            so_far = np.maximum.accumulate([adds[at] for at in picks])
            stages = tuple(dict.fromkeys(map(tuple, so_far.tolist())))
            if stages not in chains:
                chains[stages] = cutter.best(stages)
            cost, error = np.transpose([chain[2:] for chain in chains[stages]])
            bills[picks] = cost * (1 + _WORTH_A_STEP * len(picks)) + error_prices * error
        tried = sorted(bills)
        best = {tried[at] for at in np.argmin([bills[picks] for picks in tried], axis=0)}
        todo = {near for picks in best for near in _neighbours(picks, len(adds))} - bills.keys()
    return [chain for stages in sorted(chains) for chain in chains[stages]]


def frontier(chains: list[Chain]) -> list[Chain]:
    """Those that no cheaper chain betters, spread evenly in their log cost, the cheapest first."""
    kept: list[Chain] = []
    for chain in sorted(
        chains, key=lambda own: (own.cost * (1 + _WORTH_A_STEP * len(own.cuts)), own.error)
    ):
        if not kept or chain.error < kept[-1].error - 1e-6:
            kept.append(chain)
    if not kept:
        return kept
    costs = np.array([chain.cost for chain in kept])
    # A chain that is free is taken to cost a little.
    logs = np.log(costs + 1e-3 * costs.max() + 1e-300)
    band = np.floor((logs - logs.min()) / (np.ptp(logs) + 1e-12) * _JUDGED)
    return [chain for chain, last in zip(kept, np.diff(band, append=-1), strict=True) if last]


def _neighbours(picks: tuple[int, ...], choices: int) -> set[tuple[int, ...]]:
    own = set(picks)
    changed = [own ^ {at} for at in range(choices)]
    changed += [own - {at} | {at + move} for at in own for move in (-1, 1)]
    fitting = (sorted(new) for new in changed if 0 < len(new) <= _MOST_STEPS)
    return {tuple(new) for new in fitting if new[0] >= 0 and new[-1] < choices}


class _Cutter:
    """A chain's cuts at every price of an error at once, by backward induction."""

    def __init__(self, stage: Callable[[Asks], Stage], prices: NDArray[Any], aim: Aim) -> None:
        self._stage, self._prices, self._aim = stage, prices[:, None].astype(np.float32), aim
        self._answers = cache(self._answered_at)

    def best(self, stages: tuple[Asks, ...]) -> list[Chain]:
        """One for each price."""
        steps, aim = [self._stage(asks) for asks in stages], self._aim
        shares = steps[0].trials.shares.astype(np.float32)
        ends = [
            (s.cost.astype(np.float32), aim.error(s.believed).astype(np.float32)) for s in steps
        ]
        if aim.risk is not None:
            ends.append((ends[-1][0] + np.float32(aim.review), np.zeros_like(shares)))
        gates = [self._answers(asks) for asks in stages[: len(ends) - 1]]
        bills = [cost + self._prices * error for cost, error in ends]
        reach: list[Any] = [shares] * len(ends)
        picks: list[Any] = [None] * len(gates)
        # The second pass counts only the rows that the first one's cuts let through.
        for _ in range(1 + (len(gates) > 1)):
            onward = bills[-1]
            for at in reversed(range(len(gates))):
                saving = onward - bills[at]
                picks[at] = np.argmax((reach[at] * saving) @ gates[at][1].T, axis=1)
                onward = onward - saving * gates[at][1][picks[at]]
            for at, (_, answers) in enumerate(gates):
                reach[at + 1] = reach[at] * (1 - answers[picks[at]])
        stops = [here - later for here, later in zip(reach, [*reach[1:], 0 * shares], strict=True)]
        totals = sum(stop @ np.column_stack(end) for stop, end in zip(stops, ends, strict=True))
        chains = []
        for price, (cost, error) in enumerate(np.broadcast_to(totals, (len(self._prices), 2))):
            cuts = [float(gate[0][pick[price]]) for gate, pick in zip(gates, picks, strict=True)]
            cuts += [0.0] * (aim.risk is None)
            used = [at for at, cut in enumerate(cuts) if cut < NEVER or at == len(cuts) - 1]
            kept = tuple(stages[at] for at in used), tuple(cuts[at] for at in used)
            chains.append(Chain(*kept, float(cost), float(error)))
        return chains

    def _answered_at(self, asks: Asks) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """Cuts that lie between its chances, and as (cut, row), whether each answers there."""
        chance = self._stage(asks).chance
        levels = np.unique(chance[chance > 0])
        cuts = np.append(ANY_ANSWER, (levels[1:] + levels[:-1]) / 2)
        if len(cuts) > _CUTS:
            cuts = np.unique(
                cuts[np.searchsorted(levels, np.quantile(chance, np.arange(_CUTS) / _CUTS))]
            )
        cuts = np.append(NEVER, cuts[::-1])
        return cuts, (chance >= cuts[:, None]).astype(np.float32)
