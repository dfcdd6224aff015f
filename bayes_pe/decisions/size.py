"""How many members are enough."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.rule import AnyRight, Rule
from bayes_pe.arguments import check_amount, check_probability, check_whole
from bayes_pe.errors import InputError
from bayes_pe.forecast.checks.members import are_unlike
from bayes_pe.forecast.pilot import Pilot
from bayes_pe.forecast.predictors.predictor import interval
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.limits import MAX_SIZE
from bayes_pe.notes import Note
from bayes_pe.policy import from_pilot
from bayes_pe.policy.procedure import Procedure
from bayes_pe.votes.tally import Tally
from bayes_pe.votes.units import GIVEN, cost_unit

#: The largest size of fresh members that is considered, unless the pilot is larger.
LARGEST = 1001


@dataclass(frozen=True, eq=False)
class SizeChoice:
    """A recommended size.

    Attributes
    ----------
    size : int or None
        None when no size considered reaches the target. If none is sure enough to be within
        tolerance, it is `likely`.
    likely : int or None
        The size that is probably enough, and at most `size`: the fewest whose expected score is
        within half the tolerance of the best expected. For a target, the fewest that are more
        likely than not to reach it, if any are. With a cost to trade against, it is `size`.
        None in a recommendation that a release without it pickled.
    limited : bool
        Whether `likely` would be more than a crowd has, and is for the best that the crowd can do.
    met : bool
        Whether the goal is met with the probability asked for.
    goal : {"within", "target", "cost", "budget"}
    amount : float
        The tolerance, the target, the cost of a member, or the budget.
    prob : float
        The probability that was asked for.
    nearest : int
        `size`, or else the size that comes nearest to the target.
    probability : float
        At `nearest`: of reaching the target, or else of being within tolerance of the best.
    mean, lower, upper : float
        The score at `nearest`, with its 90% interval.
    peak : int or None
        The best size, if the curve probably falls after it.
    max_size : int
        The largest size considered.
    cost, unit : float or None, str
        What `nearest` members cost on an example, and in what.
    at_hand : int or None
        How many named members the votes have.
    procedure : Procedure or None
        The vote of `size` members, if there is one to deploy.
    """

    size: int | None
    met: bool
    goal: str
    amount: float
    within: float
    prob: float
    nearest: int
    probability: float
    mean: float
    lower: float
    upper: float
    peak: int | None
    max_size: int
    cost: float | None
    target: Target
    notes: tuple[Note, ...]
    unit: str = GIVEN
    at_hand: int | None = None
    procedure: Procedure | None = None
    likely: int | None = None
    limited: bool = False


class Curve:
    """Draws of a score at any size, signed so that more is better, each worked out once."""

    def __init__(self, study: Study, target: Target, max_size: int, own_noise: bool = True) -> None:
        self._study, self._target, self._luck = study, target, own_noise
        self._known: dict[int, NDArray[Any]] = {}
        rule = target.rule
        # With two answers and split ties, an even vote scores the same as one vote fewer.
        even = rule.ties == "split" and not rule.threshold and rule.cut == 0.5 and not rule.soft
        self.step = 2 if study.tally.two_sided and even else 1
        self.grid = np.unique(self.usable(np.geomspace(1, max_size, 10 + 6 * len(f"{max_size}"))))

    def usable(self, sizes: Any) -> NDArray[np.int64]:
        sizes = np.round(sizes).astype(np.int64)
        return np.asarray(sizes - (sizes - 1) % self.step)

    def __call__(self, sizes: Any) -> NDArray[np.float64]:
        new = sorted({int(size) for size in sizes} - self._known.keys())
        if new:
            draws = self._study.draws(new, self._target, self._luck) * self._target.metric.sign
            self._known.update(zip(new, draws.T, strict=True))
        return np.column_stack([self._known[int(size)] for size in sizes])

    def first(self, holds: Callable[[Any], NDArray[np.bool_]]) -> int | None:
        """The smallest size that passes a test: found on the grid, then by halving."""
        passing = np.flatnonzero(holds(self.grid))
        if not passing.size:
            return None
        low, high = self.grid[max(passing[0] - 1, 0)], self.grid[passing[0]]
        while high - low > self.step:
            middle = self.usable((low + high) / 2)
            middle = max(middle, low + self.step)
            low, high = (low, middle) if holds([middle])[0] else (middle, high)
        return int(high)

    def highest(self, cost: float = 0.0) -> int:
        """The size with the highest mean less `cost` a member; the smaller of two that tie."""
        sizes = self.grid
        while True:
            best = int(np.argmax((self(sizes).mean(axis=0) - cost * sizes).round(12)))
            low, high = sizes[max(best - 1, 0)], sizes[min(best + 1, len(sizes) - 1)]
            if high - low <= 2 * self.step:
                return int(sizes[best])
            sizes = np.unique([sizes[best], *self.usable(np.linspace(low, high, 7))])


def vote_cost(pilot: Pilot, cost: Any, price: Any) -> float | None:
    """The cost of one vote: as given, or the mean of those recorded, times their price."""
    if cost is not None and price is not None:
        raise InputError("Give a cost per member or a price per token, not both.")
    if cost is not None:
        return check_amount(cost, "cost")
    recorded = pilot.tally.cost_per_vote
    if price is None:
        return recorded
    if recorded is None:
        raise InputError(
            "A price needs votes that carry tokens. Give the cost of a member instead."
        )
    return check_amount(price, "price") * recorded


def is_crowd(tally: Tally) -> bool:
    """Whether named members each vote on few of the examples, and are not a forest's out of bag."""
    sparse = 2 * tally.usual_votes < tally.n_members
    return tally.members is not None and sparse and not tally.independent


def beyond_notes(tally: Tally, size: int) -> list[Note]:
    """Say when a size takes more members than exist. A crowd's cannot simply be made."""
    if tally.members is None or size <= tally.n_members:
        return []
    message = (
        f"{size:,} votes on an example take {size - tally.n_members:,} more members than the "
        f"{tally.n_members:,} that these votes have, and the new ones must be like them. For those "
        f"that exist, ask for a size of at most {tally.n_members:,}."
    )
    return [Note("beyond_members", message, "decision" if is_crowd(tally) else "info")]


def largest_size(
    study: Study, target: Target, max_size: Any, budget: Any, each: float | None
) -> int:
    """The largest size to consider."""
    at_hand = study.predictor(target).largest
    largest = at_hand or max(LARGEST, study.tally.max_votes)
    if max_size is not None:
        largest = check_whole(max_size, "max_size", most=MAX_SIZE)
    if budget is None:
        return largest
    if each is None:
        raise InputError("A budget needs the cost of a member, or votes that carry their costs.")
    affordable = min(check_amount(budget, "budget") / max(each, 1e-300) * (1 + 1e-12), MAX_SIZE)
    if affordable < 1:
        raise InputError(f"A budget of {budget:,.10g} buys no member at {each:.4g} each. Raise it.")
    unlimited = max_size is None and at_hand is None and each > 0
    return int(affordable if unlimited else min(affordable, largest))


def _curves(study: Study, target: Target, largest: int) -> tuple[Curve, Curve]:
    """The curve, and the same without the luck of one ensemble."""
    curve = Curve(study, target, largest)
    lucky = target.members == "one"
    return curve, Curve(study, target, largest, own_noise=False) if lucky else curve


def likely_size(curve: Curve, steady: Curve, best: int, within: float) -> int:
    """The fewest whose expected score is within half the tolerance of that at `best`.

    The other half is left for the forecast's error. `steady` is `curve` without the luck of one
    ensemble, which is charged for its bad luck and gets nothing for its good luck. If that leaves
    every size short, this is the one least so.
    """

    def expected(sizes: Any) -> NDArray[np.float64]:
        return np.asarray(np.minimum(curve(sizes), steady(sizes)).mean(axis=0))

    bar = min(steady([best]).mean() - within / 2, expected([best, *curve.grid]).max())
    return curve.first(lambda sizes: expected(sizes) >= bar - 1e-12) or best


def recommend_size(
    study: Study,
    asked: Target,
    within: Any = None,
    prob: Any = 0.9,
    target: Any = None,
    cost: Any = None,
    price: Any = None,
    budget: Any = None,
    max_size: Any = None,
) -> SizeChoice:
    """See `Fit.recommend_size`."""
    prob, each = check_probability(prob, "prob"), vote_cost(study, cost, price)
    # A test set's luck is no reason to prefer one size to another.
    asked = replace(asked, test_size=None) if target is None else asked
    priced = cost is not None or price is not None
    given = {
        "target": target,
        "within": within,
        "cost": each if priced and budget is None else None,
    }
    goals = [name for name, value in given.items() if value is not None]
    if len(goals) > 1:
        raise InputError(f"Give one goal, not both {goals[0]} and {goals[1]}.")
    goal = goals[0] if goals else "within" if budget is None else "budget"
    within = 0.005 if within is None else _check_score(within, "within", asked)
    amount = {**given, "within": within, "budget": budget}[goal]

    largest = largest_size(study, asked, max_size, budget, each)
    curve, steady = _curves(study, asked, largest)
    sign = asked.metric.sign
    # One ensemble is set against the best that can be expected, and not against the luckiest.
    on_grid = steady(curve.grid)
    bar = (
        sign * _check_score(target, "target", asked)
        if goal == "target"
        else on_grid.max(1) - within
    )

    def probability(sizes: Any) -> NDArray[np.float64]:
        return np.asarray(np.mean(bar - 1e-12 <= curve(sizes).T, axis=1))

    best = int(curve.grid[np.argmax(on_grid.mean(axis=0))])
    # Finding the exact top takes many more sizes, so it is done only where it can be the answer.
    if goal == "budget" or np.mean(steady([best])[:, 0] > on_grid[:, -1]) >= 0.5:
        best = steady.highest()
    if goal in ("within", "target"):
        size = curve.first(lambda sizes: probability(sizes) >= prob)
    else:
        size = steady.highest(amount) if goal == "cost" else best

    limited = False
    if goal == "target":
        likely = curve.first(lambda sizes: probability(sizes) >= min(prob, 0.5))
    elif goal == "cost":
        likely = size
    else:
        likely = min(likely_size(curve, steady, best, within), size or largest)
        limited = is_crowd(study.tally) and likely > study.tally.n_members
        if limited:
            crowd, steady_crowd = _curves(study, asked, study.tally.n_members)
            likely = likely_size(crowd, steady_crowd, steady_crowd.highest(), within)
    advised = size or (likely if goal == "within" else None)
    chances = probability(curve.grid)
    nearest = advised or (int(curve.grid[np.argmax(chances)]) if chances.max() > 0.01 else best)
    fall = steady([best])[:, 0] - on_grid[:, -1]
    peak = best if np.mean(fall > 0) >= 0.9 and fall.mean() > 0.001 else None

    notes = [note for note in beyond_notes(study.tally, nearest) if note.kind != "info"]
    if size is None:
        instead = "comes nearest" if advised is None else "is the best guess"
        message = (
            f"No size up to {largest:,} meets the goal with probability {prob:.0%}; size "
            f"{nearest:,} {instead}. Ask for less, or narrow the forecast with more data."
        )
        notes.append(Note("goal_out_of_reach", message, "decision"))
    score = {name: float(v[0]) for name, v in interval(sign * curve([nearest]), 0.9).items()}
    deployable = advised is not None and not isinstance(asked.rule, AnyRight)
    return SizeChoice(
        size=advised,
        likely=likely,
        limited=limited,
        procedure=procedure_of(study, asked.rule, nearest) if deployable else None,
        met=size is not None,
        goal=goal,
        amount=float(amount),
        within=within,
        prob=prob,
        nearest=nearest,
        probability=float(probability([nearest])[0]),
        peak=peak,
        max_size=largest,
        cost=None if each is None else each * nearest,
        target=asked,
        notes=tuple(notes),
        unit=cost_unit(study.tally.source, cost, price),
        at_hand=None if study.tally.members is None else study.tally.n_members,
        **score,
    )


def procedure_of(study: Study, rule: Rule, size: int) -> Procedure:
    """The vote of so many members like the pilot's."""
    unlike = are_unlike(study.tally, study.notes)
    procedure = from_pilot.of_size(study.tally, rule, size, unlike, study.recipe.seed)
    return procedure if study.votes is None else from_pilot.with_class_axis(procedure, study.votes)


def prob_helps(study: Study, target: Target, size: Any, to: Any, by: Any) -> float:
    """The probability that size `to` scores better than `size`, by more than `by`."""
    draws = study.draws([size, to], target) * target.metric.sign
    return float(np.mean(draws[:, 1] - draws[:, 0] > check_amount(by, "by") + 1e-12))


def prob_reaches(study: Study, target: Target, size: Any, floor: Any) -> float:
    """The probability that the score is above `floor`; for a cost or a loss, below it."""
    return float(np.mean(lead_over(study, target, [size], floor) > 0))


def lead_over(study: Study, target: Target, sizes: Any, floor: Any) -> NDArray[np.float64]:
    """By how much the score is better than `floor`, as (draw, size)."""
    return target.metric.sign * (study.draws(sizes, target) - _check_score(floor, "floor", target))


def _check_score(value: Any, name: str, target: Target) -> float:
    value = check_amount(value, name)
    if value > 1 and target.metric.is_share:
        raise InputError(f"{name} is a share, as in {value / 100:g} for {value:g}%; got {value:g}.")
    return float(value)
