"""The chance that a vote of a given size is right, on each type of example."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtr

from bayes_pe.answers.rule import Rule, Settled
from bayes_pe.models.hit_rates import HitRates
from bayes_pe.models.likeliest import at_likeliest
from bayes_pe.models.rivals import RivalShapes
from bayes_pe.models.vote_splitting import SplitRule

#: Up to this many votes, the right ones are summed over; past it, their number is taken as normal.
_SUMMED = 256
#: Where some votes abstain, credit is worked out at these numbers of votes cast, and interpolated.
_CAST = np.unique(np.round([*range(41), *np.geomspace(40, 1e6, 56)])).astype(int)


def wins(
    grid: HitRates,
    group: int,
    rivals: RivalShapes | None,
    abstaining: NDArray[Any],
    size: int,
    rule: Rule,
    cut: float,
) -> NDArray[np.float64]:
    """Expected credit as (hit rate, rate of abstention, shape of rivals).

    The last axis has length 1 when the rivals do not matter.
    """
    if isinstance(rule, Settled):
        return at_likeliest(wins(grid, group, rivals, abstaining, size, Rule(), cut), grid, rivals)
    rivals, rule = None if rule.by_share else rivals, replace(rule, positive=None)
    if rule.by_share and rule.abstain == "wrong":
        tables = [_of_cast(grid, group, None, size, rule, cut, 1 - rate) for rate in abstaining]
        return np.stack(tables, axis=1)
    cast, chances = _votes_cast(size, abstaining)
    tables = [_of_cast(grid, group, rivals, int(votes), rule, cut) for votes in cast]
    return chances @ np.stack(tables, axis=1)


def credit_by_count(rule: Rule, size: int, cut: float) -> NDArray[np.float64]:
    """Credit of 0..size right votes, when all the others go to one wrong answer."""
    right = np.arange(size + 1)
    return rule.credit(right, size - right, 0, size - right, 1, cut)


def _votes_cast(size: int, abstaining: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Some numbers of votes cast, and their weights as (rate of abstention, number)."""
    known = np.append(_CAST[size > _CAST], size)
    if size <= _SUMMED:
        cast = np.arange(size + 1)
        chances = np.diff(bdtr(cast, size, 1 - abstaining[:, None]), prepend=0)
    else:
        cast, chances = size * (1 - abstaining), np.eye(len(abstaining))
    places = np.interp(cast, known, np.arange(len(known)))
    weights = chances @ np.maximum(1 - np.abs(places[:, None] - np.arange(len(known))), 0)
    used = weights.max(axis=0) > 1e-12
    return known[used], weights[:, used]


@lru_cache(maxsize=512)
def _of_cast(
    grid: HitRates,
    group: int,
    rivals: RivalShapes | None,
    size: int,
    rule: Rule,
    cut: float,
    cast: float = 1.0,
) -> NDArray[np.float64]:
    """The credit of `size` votes that all count, as (hit rate, shape of rivals)."""
    if isinstance(rule, SplitRule):
        pooled = _of_cast(grid, group, rivals, size, rule.pooled, cut, cast)
        return np.asarray(pooled - rule.lost(grid, group, rivals, size, cut, cast))
    if rivals is None and rule.ties == "split" and cut == 0.5 and size and size % 2 == 0:
        # A last vote that can only make or break a tie changes nothing.
        size -= 1
    if size <= _SUMMED:
        right = np.arange(size + 1)
        credit = (
            credit_by_count(rule, size, cut)[:, None]
            if rivals is None
            else rivals.credit(right, size - right, rule.ties == "split")
        )
        return np.asarray(grid.pmf(group, size, right[:, None], cast).T @ credit)
    mean, variance = size * grid.rates * cast, grid.variance(group, size, cast)[:, None]
    if rivals is None:
        # The number of counts that lose, with a tie counted in part, is where the bar lies.
        ahead = mean[:, None] + 0.5 - np.sum(1 - credit_by_count(rule, size, cut))
    else:
        leader, own = rivals.leader(size - mean)
        ahead = mean[:, None] + rule.tie_credit - leader
        variance = own + variance * (1 + rivals.shares[0]) ** 2
    return np.asarray(ndtr(ahead / np.sqrt(variance + 1e-12)) * (mean > 0)[:, None])
