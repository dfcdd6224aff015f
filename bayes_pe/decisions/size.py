"""How many members are enough."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.arguments import check_amount, check_probability, check_whole
from bayes_pe.errors import InputError
from bayes_pe.inference.checks.members import are_unlike
from bayes_pe.inference.pilot import Pilot
from bayes_pe.inference.predictors.predictor import interval
from bayes_pe.inference.predictors.target import Target
from bayes_pe.inference.study import Study
from bayes_pe.limits import MAX_SIZE
from bayes_pe.notes import Note
from bayes_pe.policy import making
from bayes_pe.policy.procedure import Procedure
from bayes_pe.votes import Rule, Tally
from bayes_pe.votes.rule import AnyRight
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
        tolerance, it is the likeliest to be.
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


def beyond_notes(tally: Tally, size: int) -> list[Note]:
    """Say when a size takes more members than exist. A crowd's cannot simply be made."""
    if tally.members is None or size <= tally.n_members:
        return []
    crowd = 2 * tally.usual_votes < tally.n_members
    message = (
        f"{size:,} votes on an example take {size - tally.n_members:,} more members than the "
        f"{tally.n_members:,} that these votes have, and the new ones must be like them. For those "
        f"that exist, ask for a size of at most {tally.n_members:,}."
    )
    return [Note("beyond_members", message, "decision" if crowd else "info")]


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
    curve, sign = Curve(study, asked, largest), asked.metric.sign
    # One ensemble is set against the best that can be expected, and not against the luckiest.
    steady = Curve(study, asked, largest, own_noise=False) if asked.members == "one" else curve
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
    chances = probability(curve.grid)
    nearest = size or (int(curve.grid[np.argmax(chances)]) if chances.max() > 0.01 else best)
    fall = steady([best])[:, 0] - on_grid[:, -1]
    peak = best if np.mean(fall > 0) >= 0.9 and fall.mean() > 0.001 else None

    notes = [note for note in beyond_notes(study.tally, nearest) if note.kind != "info"]
    if size is None:
        message = (
            f"No size up to {largest:,} meets the goal with probability {prob:.0%}; size "
            f"{nearest:,} comes nearest. Ask for less, or narrow the forecast with more data."
        )
        notes.append(Note("goal_out_of_reach", message, "decision"))
    score = {name: float(v[0]) for name, v in interval(sign * curve([nearest]), 0.9).items()}
    advised = nearest if goal == "within" else size
    deployable = advised is not None and not isinstance(asked.rule, AnyRight)
    return SizeChoice(
        size=advised,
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
    procedure = making.of_size(study.tally, rule, size, unlike, study.recipe.seed)
    return procedure if study.votes is None else making.with_class_axis(procedure, study.votes)


def prob_helps(study: Study, target: Target, size: Any, to: Any, by: Any) -> float:
    """The probability that size `to` scores better than `size`, by more than `by`."""
    draws = study.draws([size, to], target) * target.metric.sign
    return float(np.mean(draws[:, 1] - draws[:, 0] > check_amount(by, "by") + 1e-12))


def prob_reaches(study: Study, target: Target, size: Any, floor: Any) -> float:
    """The probability that the score is above `floor`; for a cost or a loss, below it."""
    lead = study.draws([size], target) - _check_score(floor, "floor", target)
    return float(np.mean(target.metric.sign * lead > 0))


def _check_score(value: Any, name: str, target: Target) -> float:
    value = check_amount(value, name)
    if value > 1 and target.metric.is_share:
        raise InputError(f"{name} is a share, as in {value / 100:g} for {value:g}%; got {value:g}.")
    return float(value)
