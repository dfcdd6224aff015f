"""What an equal vote of more or fewer fresh members could answer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.decisions.escalate.choose import EscalationChoice
from bayes_pe.errors import InputError
from bayes_pe.forecast.predictors.predictor import Predictor
from bayes_pe.forecast.predictors.sequences import AnswerTypes, CountTypes
from bayes_pe.forecast.recipe import Recipe
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.seeds import stream
from bayes_pe.votes.standings import standings

#: The levels of the margin that are told apart, and the votes that are simulated on each type.
_LEVELS, _REPEATS = 40, 4


def study_of(choice: EscalationChoice) -> Study:
    procedure = choice.procedure
    if procedure.weights is not None or procedure.rule.soft:
        raise InputError(
            "Only an equal vote of hard answers can be forecast at other sizes. If the members are "
            "made alike, escalate with weights='equal'."
        )
    return Study.run(choice.votes, Recipe(seed=choice.seed), rule=procedure.rule)


def at_size(choice: EscalationChoice, study: Study, size: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Draws of the share answered and of its error, with each draw's cut just at the goal."""
    target = study.ask(members="fresh")
    cells = _two_answers if study.tally.two_sided else _many_answers
    mass, wrong = cells(study.predictor(target), target, size)
    order = np.argsort(wrong.mean(axis=0) / np.maximum(mass.mean(axis=0), 1e-300))
    mass, wrong = (np.pad(own[:, order], ((0, 0), (1, 0))).cumsum(axis=1) for own in (mass, wrong))
    # A cut between two cells answers a part of the second, so that sizes compare smoothly.
    shares = np.linspace(0, 1, 401)[1:]
    errors = np.array([np.interp(shares, *own) for own in zip(mass, wrong, strict=True)]) / shares
    if choice.risk is None:
        at = min(int(np.searchsorted(shares, 1 - (choice.budget or 0))), len(shares) - 1)
        return np.full(len(errors), shares[at]), errors[:, at]
    last = np.max(np.where(errors <= choice.risk, np.arange(len(shares)), -1), axis=1)
    error = errors[np.arange(len(errors)), last]
    return np.where(last < 0, 0, shares[last]), np.where(last < 0, np.nan, error)


def _two_answers(predictor: Predictor, target: Target, size: int) -> tuple[Any, Any]:
    """Each (draw, cell)'s share of the examples, and of the errors. A cell is what a vote shows."""
    types, tally = CountTypes.of(predictor, size, settled=False), predictor.tally
    right = np.arange(len(types.group)) % (size + 1)
    cut: Any = 0.5
    shown = np.maximum(right, size - right)
    if tally.split_by[1]:
        truth = tally.class_of_groups()[types.group]
        cut, shown = target.rule.cuts(tally.classes)[truth], np.where(truth, right, size - right)
    credit = target.rule.credit(right, size - right, 0, size - right, 1, cut)
    return _by_cell(types.weights * predictor.shares[:, types.group], shown, credit, size + 1)


def _many_answers(predictor: Predictor, target: Target, size: int) -> tuple[Any, Any]:
    types = AnswerTypes.of(predictor, settled=False)
    weights, rng = types.weights * predictor.shares[:, types.group], stream(0, "margins")
    parts = []
    for _ in range(_REPEATS):
        *_, last = standings(types.draw(size, rng), target.rule)
        level = np.ceil((last.first - last.second) / size * _LEVELS).astype(int)
        parts.append(_by_cell(weights / _REPEATS, level, last.credit, _LEVELS + 1))
    return tuple(np.sum(parts, axis=0))


def _by_cell(weights: Any, cell: Any, credit: Any, cells: int) -> tuple[Any, Any]:
    inside = 1.0 * (cell[:, None] == np.arange(cells))
    return weights @ inside, weights @ (inside * (1 - credit)[:, None])
