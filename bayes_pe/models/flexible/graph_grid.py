"""The graph's steps that put hit rates on the grid, as loops; see `graph_ops`.

A rate is shared between the two nodes beside it, as in `HitRates.weights_at`.
"""

from typing import Any

import numpy as np

from bayes_pe.models.flexible.graph_ops import HitRateSlopes, HitRateWeights, Loop, compiled

_urn_weights, _urn_slopes = HitRateWeights.function, HitRateSlopes.function


@compiled
def _between(nodes: Any, rate: float) -> tuple[int, float, float]:
    """The node below a rate, how far on to the next it lies, and that share's slope by the rate."""
    below = 0
    while below < len(nodes) - 2 and nodes[below + 1] <= rate:
        below += 1
    gap = nodes[below + 1] - nodes[below]
    part = (rate - nodes[below]) / gap
    return below, min(max(part, 0.0), 1.0), (0 <= part <= 1) / gap


@compiled
def _put(w: Any, nodes: Any, rate: float, mass: float) -> None:
    below, part, _ = _between(nodes, rate)
    w[below] += mass * (1 - part)
    w[below + 1] += mass * part


@compiled
def _slopes_of_put(by_w: Any, nodes: Any, rate: float, mass: float) -> tuple[float, float]:
    """By the rate, and by the mass."""
    below, part, slope = _between(nodes, rate)
    rise = by_w[below + 1] - by_w[below]
    return mass * rise * slope, by_w[below] + part * rise


@compiled
def _expit(x: float) -> float:
    return float(1 / (1 + np.exp(-x)))


@compiled
def _untilted(x: Any, terms: Any) -> Any:
    """The tilted urn's coordinates that give the urn itself."""
    groups, _, width = terms.shape
    urn = np.zeros(groups * width)
    for g in range(groups):
        urn[g * width], urn[g * width + 1] = x[groups + g], x[2 * groups + g]
    return urn


@compiled
def _two_kinds(x: Any, groups: int, g: int) -> tuple[float, float, float, float, float]:
    """p, ρ and the skew's share, then how far below and above p the two hit rates lie."""
    p, rho, part = _expit(x[3 * groups + g]), _expit(x[4 * groups + g]), _expit(x[5 * groups + g])
    return p, rho, part, p * rho**part, (1 - p) * rho ** (1 - part)


class _CaseSlopes(Loop):
    @staticmethod
    @compiled
    def function(
        x: Any, terms: Any, log_widths: Any, floor: Any, nodes: Any, w: Any, by_w: Any
    ) -> Any:
        groups, count, width = terms.shape
        urn, by_urn = np.zeros(groups * count), np.zeros(groups * count)
        for g in range(groups):
            for node in range(count):
                urn[g * count + node], by_urn[g * count + node] = w[g, 1, node], by_w[g, 1, node]
        of_urn = _urn_slopes(_untilted(x, terms), terms, log_widths, floor, urn, by_urn)
        result = np.zeros(len(x))
        for g in range(groups):
            p = _expit(x[g])
            result[g] = _slopes_of_put(by_w[g, 0], nodes, p, 1.0)[0] * p * (1 - p)
            result[groups + g], result[2 * groups + g] = of_urn[g * width], of_urn[g * width + 1]

            p, rho, part, below, above = _two_kinds(x, groups, g)
            share = below / (below + above)
            by_low, of_low = _slopes_of_put(by_w[g, 2], nodes, p - below, 1 - share)
            by_high, of_high = _slopes_of_put(by_w[g, 2], nodes, p + above, share)
            # By the logs of the share's odds, of `below` and of `above`.
            by_odds = (of_high - of_low) * share * (1 - share)
            down, up = by_odds - by_low * below, by_high * above - by_odds
            result[3 * groups + g] = (by_low + by_high) * p * (1 - p) + down * (1 - p) - up * p
            result[4 * groups + g] = (down * part + up * (1 - part)) * (1 - rho)
            result[5 * groups + g] = (down - up) * np.log(rho) * part * (1 - part)
        return result


class CaseWeights(Loop):
    """The simple cases' weights as (group, case, node), from coordinates by (`PLACES` × group)."""

    shape = (None, None, None)
    slopes = _CaseSlopes()

    @staticmethod
    @compiled
    def function(x: Any, terms: Any, log_widths: Any, floor: Any, nodes: Any) -> Any:
        groups, count, _ = terms.shape
        urn = _urn_weights(_untilted(x, terms), terms, log_widths, floor)
        w = np.zeros((groups, 3, count))
        for g in range(groups):
            _put(w[g, 0], nodes, _expit(x[g]), 1.0)
            for node in range(count):
                w[g, 1, node] = urn[g * count + node]
            p, _, _, below, above = _two_kinds(x, groups, g)
            _put(w[g, 2], nodes, p - below, above / (below + above))
            _put(w[g, 2], nodes, p + above, below / (below + above))
        return w


@compiled
def _shifted(rate: float, shift: float) -> float:
    raised = rate * np.exp(shift)
    return float(raised / (raised + 1 - rate))


class _ShiftSlopes(Loop):
    shape = (None, None)

    @staticmethod
    @compiled
    def function(given: Any, nodes: Any, moved: Any, by_moved: Any) -> Any:
        result = np.zeros(given.shape)
        for g in range(len(given)):
            for node in range(len(nodes)):
                rate = _shifted(nodes[node], given[g, -1])
                by_rate, result[g, node] = _slopes_of_put(by_moved[g], nodes, rate, given[g, node])
                result[g, -1] += by_rate * rate * (1 - rate)
        return result


class ShiftedWeights(Loop):
    """`Mixture.shifted` as (group, node), from each group's weights and then its shift."""

    shape = (None, None)
    slopes = _ShiftSlopes()

    @staticmethod
    @compiled
    def function(given: Any, nodes: Any) -> Any:
        moved = np.zeros((len(given), len(nodes)))
        for g in range(len(given)):
            for node in range(len(nodes)):
                _put(moved[g], nodes, _shifted(nodes[node], given[g, -1]), given[g, node])
        return moved
