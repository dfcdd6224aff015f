"""What a member's vote costs, and what that is counted in, as far as either is known."""

from collections.abc import Mapping
from typing import Any

from bayes_pe.answers.codes import GIVEN
from bayes_pe.arguments import check_amount
from bayes_pe.errors import InputError
from bayes_pe.votes.tally import Tally


def cost_unit(tally: Tally, cost: object, price: object) -> str:
    """What `vote_cost` is in."""
    if price is not None:
        return "the price's currency"
    return tally.cost_unit if cost is None else GIVEN


def vote_cost(tally: Tally, cost: Any, price: Any) -> float | None:
    """The cost of one vote: as given, or the mean of those recorded, times their price."""
    if cost is not None and price is not None:
        raise InputError("Give cost= per member or price= per token, not both.")
    if cost is not None:
        return check_amount(cost, "cost")
    recorded = tally.cost_per_vote
    if price is None:
        return recorded
    if recorded is None:
        raise InputError.of(
            "price", "needs votes that carry tokens. Give the cost of a member instead."
        )
    return check_amount(price, "price") * recorded


def member_costs(tallies: Mapping[str, Tally], costs: Any, prices: Any) -> list[float | None]:
    """What one vote costs in each pilot; None where that is unknown."""
    names = list(tallies)
    given = for_each(costs, names, "costs"), for_each(prices, names, "prices")
    return [vote_cost(*case) for case in zip(tallies.values(), *given, strict=True)]


def shared_unit(tallies: Mapping[str, Tally], costs: Any, prices: Any) -> str:
    """What `member_costs` are in."""
    units = {cost_unit(tally, costs, prices) for tally in tallies.values()}
    return units.pop() if len(units) == 1 else GIVEN


def for_each(values: Any, names: list[str], argument: str) -> list[Any]:
    """A value for each ensemble, from one for all or a mapping by name."""
    if not isinstance(values, Mapping):
        return [values] * len(names)
    by_name = {str(name): value for name, value in values.items()}
    if set(by_name) != set(names):
        raise InputError.of(argument, f"must name each of {names} once; got {list(by_name)}.")
    return [by_name[name] for name in names]
