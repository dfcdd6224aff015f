"""The search among rules for those that come nearest to a goal."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.decisions.stop.goal import Goal
from bayes_pe.decisions.stop.induction import best_rules
from bayes_pe.decisions.stop.outlook import Forecasts, Outlook
from bayes_pe.forecast.predictors.sequences import Reordered

#: Prices of a vote, in errors, from one that buys every vote to one that buys none.
_PRICES = np.geomspace(1e-6, 0.5, 160)
#: From planning on the posterior mean to planning only to agree with the full vote.
_CAUTIONS = (0, 0.02, 0.06, 0.2, 1)


def families(outlook: Outlook, per: str) -> list[NDArray[np.int64]]:
    """For each degree of caution, the distinct best rules from the dearest to the cheapest.

    Rules that are scored on the pilot's own votes are planned without regard to which answer was
    right there, or they would seem to lose less than they do.
    """
    course, steps, found = outlook.course, outlook.steps(per), []
    for caution in _CAUTIONS[-1:] if isinstance(course.types, Reordered) else _CAUTIONS:
        tables = best_rules(course.plan, steps, outlook.scale * _PRICES, caution, course.enough)
        found.append(tables[np.append(True, np.diff(tables, axis=0).any(axis=(1, 2)))])
    return found


def search(outlook: Outlook, goal: Goal, left: list[Any]) -> tuple[NDArray[np.int64], Forecasts]:
    """The tables that were tried on the way to where each family stops meeting the goal.

    Each family is `left` in order from the dearest rule to the cheapest.
    """
    course, tables, found = outlook.course, [], []
    left = [family if goal.name == "within" else family[::-1] for family in left]
    while left := [family for family in left if len(family)]:
        picks = [spread(len(family), course.at_once) for family in left]
        tables.append(np.vstack([family[own] for family, own in zip(left, picks, strict=True)]))
        found.append(outlook.forecast(*course.follow(tables[-1])))
        met = np.split(goal.met(found[-1]), np.cumsum([len(own) for own in picks]))
        for at, own in enumerate(picks):
            low = own[met[at]].max(initial=-1)
            left[at] = left[at][low + 1 : own[own > low].min(initial=len(left[at]))]
    return np.vstack(tables), sum(found[1:], found[0])


def spread(length: int, number: int) -> NDArray[np.intp]:
    """Positions that cut a range into equal parts."""
    return np.unique(np.arange(1, number + 1) * length // (number + 1))
