"""A pruning question, checked once."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.rule import Rule
from bayes_pe.arguments import (
    check_amount,
    check_choice,
    check_probability,
    check_seed,
    check_sizes,
)
from bayes_pe.decisions.prune.search import METHODS
from bayes_pe.errors import InputError
from bayes_pe.metrics.metric import Metric
from bayes_pe.notes import Note
from bayes_pe.scoring.choosing import affordable, check_named, check_needs_truth, member_prices
from bayes_pe.seeds import salted
from bayes_pe.votes.observed import agreed, make_rule
from bayes_pe.votes.table import Votes

DEFAULT_SIZES = (1, 3, 5, 7, 9, 11, 15, 21, 31, 51, 101)
#: The name of the candidate that keeps every member.
FULL = "all"


@dataclass(frozen=True, eq=False)
class Problem:
    """The checked arguments of `bayes_pe.prune`. Build one with `pose`.

    Attributes
    ----------
    sizes : tuple of int
        Ascending, and each within reach of the budget.
    subsets : dict
        Each named subset's column positions.
    prices : ndarray, (member,), or None
        The cost of one vote by each member.
    pooled : bool
        Whether what the examples chose is shrunk, and the seed salted. It is False in what earlier
        releases stored, so that those results keep their figures and their advice.
    """

    votes: Votes
    sizes: tuple[int, ...]
    method: str
    subsets: dict[str, tuple[int, ...]]
    metric: Metric
    rule: Rule
    prices: NDArray[np.float64] | None
    budget: float | None
    within: float
    prob: float
    seed: int
    notes: tuple[Note, ...]
    pooled: bool = False

    @cached_property
    def draws_seed(self) -> int:
        return salted(self.seed, self.votes.tally()) if self.pooled else self.seed

    def cost(self, members: Any) -> float | None:
        """What these members cost on one example."""
        return None if self.prices is None else float(self.prices[list(members)].sum())

    def affords(self, cost: float | None) -> bool:
        return self.budget is None or cost is None or bool(affordable(cost, self.budget))


def pose(
    votes: Any,
    sizes: Any,
    *,
    method: Any,
    subsets: Any,
    metric: Any,
    costs: Any,
    budget: Any,
    within: Any,
    prob: Any,
    seed: Any,
    **rule: Any,
) -> Problem:
    """Check the arguments of `bayes_pe.prune`."""
    check_named(votes, "Pruning")
    if votes.voters is not None:
        votes = votes.select(range(votes.n_members))
    budget = None if budget is None else check_amount(budget, "budget")
    prices, price_notes = member_prices(votes, costs, needed=budget is not None)
    reachable, size_notes = _sizes(sizes, votes.n_members, prices, budget)
    check_needs_truth(Metric.parse(metric), "Pruning")
    scored = make_rule(votes.kind, **rule)
    metric, scored = agreed(Metric.parse(metric), scored, rule.get("rule"), votes.classes)
    return Problem(
        votes,
        reachable,
        check_choice(method, "method", METHODS),
        _subsets(votes, subsets),
        metric,
        scored,
        prices,
        budget,
        check_amount(within, "within"),
        check_probability(prob, "prob"),
        check_seed(seed),
        (*price_notes, *size_notes),
        pooled=True,
    )


def _sizes(
    sizes: Any, members: int, prices: Any, budget: float | None
) -> tuple[tuple[int, ...], list[Note]]:
    most = members
    if budget is not None:
        least_cost = np.cumsum(np.sort(prices))
        most = int(affordable(least_cost, budget).sum())
    if sizes is None:
        wanted = {size for size in DEFAULT_SIZES if size < members and size <= most}
        wanted = {*wanted, most} if 0 < most < members else wanted or {1}
    else:
        wanted = set(check_sizes(sizes).tolist())
    if max(wanted) > members:
        raise InputError.of(
            "sizes",
            f"can be at most {members:,}, the number of members; got {max(wanted):,}. To "
            "learn what more members would score, use a forecast.",
        )
    if min(wanted) > most:
        raise InputError.of(
            "budget",
            f"is {budget:,.10g}, but the cheapest subset of size {min(wanted)} costs "
            f"{least_cost[min(wanted) - 1]:,.10g}. Raise the budget"
            f"{' or lower sizes=' if most else ''}.",
        )
    notes = []
    if dropped := sorted(size for size in wanted if size > most):
        message = (
            f"The budget buys at most {most:,} members, so these sizes are left out: "
            f"{', '.join(map(str, dropped))}."
        )
        notes.append(Note("sizes_over_budget", message, "decision"))
    return tuple(sorted(wanted - set(dropped))), notes


def _subsets(votes: Votes, subsets: Any) -> dict[str, tuple[int, ...]]:
    if subsets is None:
        return {}
    shape = "subsets must map each name to a list of members, as in {'fast': ['a', 'b', 'c']}"
    if not isinstance(subsets, Mapping):
        raise InputError(f"{shape}; got {type(subsets).__name__}.")
    named: dict[str, tuple[int, ...]] = {}
    for key, members in subsets.items():
        name = str(key)
        if name in (FULL, *METHODS, *named):
            raise InputError.of(
                "subsets", f"cannot use the name {name!r}, which is taken. Rename it."
            )
        if isinstance(members, str | Mapping) or not np.iterable(members):
            raise InputError(f"{shape}; {name!r} is {members!r}.")
        try:
            positions = votes.positions(list(members))
        except (InputError, TypeError) as error:
            raise InputError(f"subsets[{name!r}]: {error}") from None
        if len(set(positions)) < len(positions):
            raise InputError(f"subsets[{name!r}] lists a member twice. Each member has one vote.")
        named[name] = tuple(sorted(positions))
    return named
