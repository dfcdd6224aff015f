"""Choosing a stopping rule for a fit, by a search among the planned rules and the fixed sizes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.arguments import check_amount, check_choice, check_probability, check_whole
from bayes_pe.compat import one_thread
from bayes_pe.decisions.stop.evaluation import Evaluator, Exact, Simulated
from bayes_pe.decisions.stop.forecast import RuleForecaster
from bayes_pe.decisions.stop.induction import best_rules
from bayes_pe.decisions.stop.plan import StopPlan
from bayes_pe.decisions.stop.rule import Figure, Goal, PlannedRule, RuleDraws, RuleForecast
from bayes_pe.errors import InputError
from bayes_pe.forecast.checks.members import are_unlike
from bayes_pe.forecast.predictors.sequences import (
    AnswerTypes,
    CountTypes,
    Reordered,
    ReorderedAnswers,
    ReorderedCounts,
)
from bayes_pe.forecast.sizes import beyond_notes, procedure_of
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Asked, Target
from bayes_pe.notes import Note
from bayes_pe.policy.boundary import MAX_STOP_SIZE, Boundary, BoundaryLayout
from bayes_pe.progress import shown

WITHIN = 0.005
_LINEAR = "accuracy or balanced_accuracy or recall or cost or stability"
#: Prices of a vote, in errors, from one that buys every vote to one that buys none.
_PRICES = np.geomspace(1e-6, 0.5, 160)
#: From planning on the posterior mean to planning only to agree with the full vote.
_CAUTIONS = (0, 0.02, 0.06, 0.2, 1)
#: Columns of the table, where votes can go to neither of the two leading answers.
_COLUMNS = 6
#: Stopping is worth it if it saves this share of a fixed size's cost, or this many errors.
_SAVING, _GAIN = 0.1, 0.001
#: With many answers, the promise has been seen to fail past this many times the pilot's votes.
_FAR = 16


@dataclass(frozen=True, eq=False)
class StopChoice:
    """A rule, and the fit behind it. The `draws` are of that rule, then of the fixed size."""

    study: Study
    target: Target
    plan: StopPlan
    rule: PlannedRule
    draws: RuleDraws

    def figures(self, draws: RuleDraws) -> dict[str, NDArray[np.float64]]:
        """Each figure as (draw, rule)."""
        return _figure_draws(self.study, self.target, self.plan, draws)

    def at(self, ci_prob: float) -> PlannedRule:
        """The rule with intervals of another level."""
        figures, fixed = _figures(self.figures(self.draws), ci_prob)
        forecast = replace(self.rule.forecast, ci_prob=ci_prob, figures=figures, fixed=fixed)
        return replace(self.rule, forecast=forecast)

    @cached_property
    def curves(self) -> dict[str, RuleDraws]:
        """``planned`` and ``beta`` rules and ``fixed`` sizes, across the range of costs."""
        with one_thread():
            plan = self.plan
            forecaster = _forecaster(self.study, self.target, plan)
            evaluator = forecaster.evaluator
            families = _planned_rules(forecaster, self.rule.forecast.goal.per)
            planned = families[len(families) // 2]
            planned = np.vstack([[plan.decided], planned[_spread(len(planned), 20)]])
            followed = {
                "planned": evaluator.follow(planned),
                "beta": evaluator.follow_beta(1 - np.geomspace(1e-4, 0.26, 20)),
                "fixed": evaluator.follow(plan.fixed_sizes(14)),
            }
            return {name: forecaster.forecast(*results) for name, results in followed.items()}


def is_panel(study: Study, max_size: Any) -> bool:
    """Whether a rule would ask the pilot's own members, which no fresh ones can stand for."""
    filled = check_whole(max_size, "max_size", most=MAX_STOP_SIZE) <= study.tally.n.min()
    return bool(filled) and are_unlike(study.tally, study.notes)


def choose(
    study: Study,
    asked: Asked,
    max_size: Any,
    within: Any,
    prob: Any,
    budget: Any,
    per: Any,
    batch: Any,
) -> StopChoice:
    """See `Fit.stopping_rule`."""
    if not asked.get("members") and study.target.members == "fresh" and is_panel(study, max_size):
        asked = asked | {"members": "these"}
    target = study.ask(**asked)
    goal = _goal(study, within, prob, budget, per)
    plan = _plan(study, target, goal, max_size, batch)
    with one_thread():
        forecaster = _forecaster(study, target, plan)
        sizes, of_sizes = _search(forecaster, goal, [plan.fixed_sizes(200)])
        families = [*_planned_rules(forecaster, goal.per), plan.decided[None]]
        tables, draws = _search(forecaster, goal, families)
        tables, draws = np.vstack([tables, sizes]), draws + of_sizes
        best, fixed = goal.best(draws), goal.best(of_sizes)
        used = forecaster.evaluator.used(tables[best], forecaster.mass)
    draws = draws.take([best]) + of_sizes.take([fixed])
    (cost, fixed_cost), (loss, fixed_loss) = draws.cost(goal.per).mean(0), draws.loss.mean(0)
    met, size = bool(goal.met(draws)[0]), int(np.argmax(sizes[fixed, :, 0] == 0)) + 1
    if not met and cost > goal.amount:
        raise InputError.of(
            "budget",
            f"of {goal.amount:,.10g} {goal.per}s does not buy an example's first "
            f"{'vote' if plan.batch == 1 else 'batch'}, which costs {cost:,.4g}. Raise it"
            + (", or give per='vote' if it counts votes." if goal.per == "token" else "."),
        )
    better = goal.name == "budget" and fixed_loss - loss >= _GAIN * forecaster.scale
    worthwhile = bool(better or cost <= (1 - _SAVING) * fixed_cost)
    figures, fixed_figures = _figures(_figure_draws(study, target, plan, draws), 0.9)
    forecast = RuleForecast(
        goal=goal,
        members=target.members,
        met=met,
        probability=float(goal.chance(draws)[0]),
        ci_prob=0.9,
        figures=figures,
        fixed_size=size,
        fixed=fixed_figures,
        worthwhile=worthwhile,
        used=tuple(used.round(6).tolist()),
        notes=_notes(study, target, plan, goal, met, None if worthwhile else size),
    )
    procedure = procedure_of(study, plan.rule, plan.size)
    procedure = replace(procedure, boundary=Boundary(tables[best], plan.layout), batch=plan.batch)
    rule = PlannedRule(procedure, target.metric, forecast)
    return StopChoice(study, target, plan, rule, draws)


def _goal(study: Study, within: Any, prob: Any, budget: Any, per: Any) -> Goal:
    if within is not None and budget is not None:
        raise InputError("Give one goal: a tolerance (within=) or a mean cost (budget=), not both.")
    priced = bool(study.tally.cost_per_vote)
    unit: Any = ("token" if priced else "vote") if per is None else per
    if check_choice(unit, "per", ("vote", "token")) == "token" and not priced:
        raise InputError("per='token' needs votes that carry their tokens. Use per='vote'.")
    prob = check_probability(prob, "prob")
    if budget is not None:
        return Goal("budget", check_amount(budget, "budget"), prob, unit)
    return Goal("within", check_amount(WITHIN if within is None else within, "within"), prob, unit)


def _plan(study: Study, target: Target, goal: Goal, max_size: Any, batch: Any) -> StopPlan:
    """Refuse what cannot be planned for, and lay out the table."""
    rule, tally = target.rule, study.tally
    for supported, what, way_out in (
        (rule.vote in ("plurality", "majority"), f"rule={rule.vote!r}", "a vote of hard answers"),
        (target.members != "one", "members='one'", "members='fresh' or 'these'"),
        (target.test_size is None, "test_size", "the whole population"),
        (target.metric.is_linear and rule.elects, f"metric={target.metric.name!r}", _LINEAR),
        (rule.threshold is None or tally.two_sided, "a threshold with failed votes", "a plurality"),
    ):
        if not supported:
            raise InputError(f"A stopping rule cannot be planned for {what}. Ask for {way_out}.")
    if goal.name == "within" and goal.amount >= 1 and target.metric.is_share:
        raise InputError.of(
            "within", f"is a share, as in 0.005 for half a point; got {goal.amount:g}."
        )
    size = check_whole(max_size, "max_size", most=MAX_STOP_SIZE)
    if target.members == "these" and size > (fewest := tally.n.min()):
        raise InputError(
            f"These members cast only {fewest:,} votes on some examples, and max_size is {size:,}. "
            f"Give max_size={fewest}, or members='fresh'."
        )
    if check_whole(batch, "batch") > size:
        raise InputError.of("batch", f"can be at most max_size, which is {size:,}; got {batch!r}.")
    layout = BoundaryLayout(1 if tally.two_sided else _COLUMNS)
    if tally.two_sided and target.needs_classes and len(tally.classes) == 2:
        layout = BoundaryLayout(2, float(rule.cuts(tally.classes)[1]))
    return StopPlan(size, int(batch), rule, layout, tally.two_sided or not rule.by_share)


def _forecaster(study: Study, target: Target, plan: StopPlan) -> RuleForecaster:
    predictor, these = study.predictor(target), target.members == "these"
    settled = not target.metric.needs_truth
    evaluator: Evaluator
    if study.tally.two_sided:
        types = (ReorderedCounts if these else CountTypes).of(predictor, plan.size, settled)
        evaluator = Exact(plan, types)
    elif these:
        evaluator = Simulated(plan, ReorderedAnswers.of(predictor, plan.size, settled))
    else:
        evaluator = Simulated(plan, AnswerTypes.of(predictor, settled))
    return RuleForecaster(study, target.metric, evaluator)


def _figure_draws(
    study: Study, target: Target, plan: StopPlan, draws: RuleDraws
) -> dict[str, NDArray[Any]]:
    score = study.draws([plan.size], target) - target.metric.sign * draws.loss
    score = np.clip(score, 0, target.metric.highest)
    figures = {"score": score, "loss": draws.loss, "votes": draws.votes}
    return figures | ({"tokens": draws.tokens} if study.tally.cost_per_vote else {})


def _figures(draws: dict[str, NDArray[Any]], ci_prob: float) -> list[dict[str, Figure]]:
    return [{n: Figure.of(values[:, at], ci_prob) for n, values in draws.items()} for at in (0, 1)]


def _notes(
    study: Study, target: Target, plan: StopPlan, goal: Goal, met: bool, fixed: int | None
) -> tuple[Note, ...]:
    """The fit's own warnings, and those about the rule."""
    of_model = () if target.members == "these" else ("misfit", "convergence", "member")
    notes = [note for note in study.notes if note.kind in of_model]
    notes += [note for note in study.notes if note.code == "rare_class" and target.needs_classes]
    notes += beyond_notes(study.tally, plan.size)
    if not met:
        message = f"Even the cheapest rule is not {goal.prob:.0%} sure to keep to the budget."
        notes.append(Note("budget_unsure", f"{message} Raise it.", "decision"))
    if fixed is not None:
        message = f"Stopping early is not worth it here: a fixed size of {fixed:,} does as well."
        notes.append(Note("stopping_not_worth_it", message, "decision"))
    kind, classes = study.tally.kind, len(study.tally.classes)
    many = kind == "open" or (kind == "classes" and classes > 2)
    if many and plan.size > (most := _FAR * study.tally.usual_votes):
        message = (
            f"max_size is over {_FAR} times the pilot's votes. With many answers, late votes can "
            "help more than so few show, and the loss can be several times the forecast. Use a "
            f"max_size of up to {most:,}, or a pilot with more votes."
        )
        notes.append(Note("far_past_pilot", message, "decision"))
    if kind == "graded" and classes != 2:
        message = (
            "These votes say only right or wrong, so the rule is planned as if there were one "
            "wrong answer. If there can be more, its promise does not hold: fit the answers."
        )
        notes.append(Note("one_wrong_answer", message, "decision"))
    if study.tally.cost_per_vote and study.votes is None:
        message = (
            "A streamed or loaded fit has only the mean cost of a vote. Hard examples tend to cost "
            "more, so the tokens here are probably too low. Fit the rows to allow for that."
        )
        notes.append(Note("flat_tokens", message, "decision"))
    if target.metric.ignores_other_classes:
        message = "The rule protects one class's recall, and may trade the other classes' for it."
        notes.append(Note("one_class_only", message, "decision"))
    return tuple(notes)


def _planned_rules(forecaster: RuleForecaster, per: str) -> list[NDArray[np.int64]]:
    """For each degree of caution, the distinct best rules from the dearest to the cheapest.

    Rules that are scored on the pilot's own votes are planned without regard to which answer was
    right there, or they would seem to lose less than they do.
    """
    evaluator, steps = forecaster.evaluator, forecaster.steps(per)
    prices = forecaster.scale * _PRICES
    families = []
    cautions = _CAUTIONS[-1:] if isinstance(evaluator.types, Reordered) else _CAUTIONS
    for caution in shown(cautions, "Planning"):
        tables = best_rules(evaluator.plan, steps, prices, caution, evaluator.enough)
        families.append(tables[np.append(True, np.diff(tables, axis=0).any(axis=(1, 2)))])
    return families


def _search(
    forecaster: RuleForecaster, goal: Goal, families: list[Any]
) -> tuple[NDArray[np.int64], RuleDraws]:
    """The tables that were tried on the way to where each family stops meeting the goal.

    Each of the `families` is in order from the dearest rule to the cheapest.
    """
    evaluator, tables, draws = forecaster.evaluator, [], []
    families = [family if goal.name == "within" else family[::-1] for family in families]
    while families := [family for family in families if len(family)]:
        picks = [_spread(len(family), evaluator.at_once) for family in families]
        picked = [family[tried] for family, tried in zip(families, picks, strict=True)]
        tables.append(np.vstack(picked))
        draws.append(forecaster.forecast(*evaluator.follow(tables[-1])))
        met = np.split(goal.met(draws[-1]), np.cumsum([len(tried) for tried in picks]))
        for at, tried in enumerate(picks):
            low = tried[met[at]].max(initial=-1)
            families[at] = families[at][low + 1 : tried[tried > low].min(initial=len(families[at]))]
    return np.vstack(tables), sum(draws[1:], draws[0])


def _spread(length: int, number: int) -> NDArray[np.intp]:
    """Positions that cut a range into equal parts."""
    return np.unique(np.arange(1, number + 1) * length // (number + 1))
