"""How many members are enough."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import GIVEN
from bayes_pe.arguments import check_amount, check_probability
from bayes_pe.errors import InputError
from bayes_pe.forecast.predictors.predictor import interval
from bayes_pe.forecast.sizes import ScoreBySize, beyond_notes, is_crowd, largest_size, procedure_of
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.notes import Note
from bayes_pe.pickling import former_names
from bayes_pe.policy.procedure import Procedure
from bayes_pe.votes.costs import cost_unit, vote_cost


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
    _procedure : Procedure or None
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
    _procedure: Procedure | None = None
    likely: int | None = None
    limited: bool = False


def _curves(study: Study, target: Target, largest: int) -> tuple[ScoreBySize, ScoreBySize]:
    """The curve, and the same without the luck of one ensemble."""
    curve = ScoreBySize(study, target, largest)
    lucky = target.members == "one"
    return curve, ScoreBySize(study, target, largest, own_noise=False) if lucky else curve


def likely_size(curve: ScoreBySize, steady: ScoreBySize, best: int, within: float) -> int:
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
    prob, each = check_probability(prob, "prob"), vote_cost(study.tally, cost, price)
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
        raise InputError(f"Give one goal, not both {goals[0]}= and {goals[1]}=.")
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
    deployable = advised is not None and asked.rule.elects
    return SizeChoice(
        size=advised,
        likely=likely,
        limited=limited,
        _procedure=procedure_of(study, asked.rule, nearest) if deployable else None,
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
        unit=cost_unit(study.tally, cost, price),
        at_hand=None if study.tally.members is None else study.tally.n_members,
        **score,
    )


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
        raise InputError.of(
            name, f"is a share, as in {value / 100:g} for {value:g}%; got {value:g}."
        )
    return float(value)


__getattr__ = former_names(__name__)
