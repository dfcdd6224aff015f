"""A procedure as JSON values, and back from values that may be damaged."""

import re
from dataclasses import asdict
from typing import Any, get_args

import numpy as np

from bayes_pe.answers.matching import CUSTOM, Matching
from bayes_pe.answers.rule import Rule
from bayes_pe.arguments import check_amount, check_choice, check_whole
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_SIZE
from bayes_pe.policy.boundary import MAX_STOP_SIZE, Boundary, BoundaryLayout
from bayes_pe.policy.procedure import Order, Procedure
from bayes_pe.policy.scores import DECISIVE, ScoreScale
from bayes_pe.policy.steps import TERMS, Step

_VOTE = ("vote", "ties", "abstain", "threshold", "positive")
_AS_THEY_ARE = ("order", "unlike", "newcomer", "max_size", "batch", "seed")
_LISTS = ("members", "weights", "counts", "costs", "pilot", "classes")


def to_record(procedure: Procedure) -> dict[str, Any]:
    """The keys are in docs/deploying.md."""
    boundary, answers = procedure.boundary, procedure.matching.to_dict()
    return {
        **with_lists({name: getattr(procedure, name) for name in (*_LISTS, *_AS_THEY_ARE)}),
        **({"class_weights": list(map(list, own))} if (own := procedure.class_weights) else {}),
        "cut": boundary and boundary.layout.cut,
        "stop_at": boundary and boundary.needed.tolist(),
        "answers": with_lists(answers),
        "rule": procedure.rule.to_dict(),
        **({"scores": _as_json(procedure.scale)} if procedure.scale else {}),
        **({"steps": list(map(_as_json, procedure.steps))} if procedure.steps else {}),
        **({"metered": True} if procedure.metered else {}),
        **({"expected": {n: own for n, *own in procedure.expected}} if procedure.expected else {}),
    }


def from_record(saved: dict[str, Any]) -> Procedure:
    """Anything wrong raises `InputError`, or whatever looking it up does."""
    rule = Rule(**{name: saved["rule"][name] for name in _VOTE})
    classes, size = _texts(saved, "classes"), saved["max_size"]
    members = None if saved["members"] is None else _texts(saved, "members")
    if members is not None and not 0 < len(set(members)) == len(members):
        raise InputError("members must be distinct names")
    weights, costs, counts = (
        _each(saved, name, members) for name in ("weights", "costs", "counts")
    )
    if weights is not None and not min(weights) > 0:
        raise InputError("weights must be above 0")
    if not isinstance(saved["unlike"], bool):
        raise InputError("unlike must be true or false")
    order: Any = check_choice(saved["order"], "order", get_args(Order))
    size = None if size is None else check_whole(size, "max_size", most=MAX_SIZE)
    return Procedure(
        rule=rule,
        matching=_matching(saved["answers"]),
        classes=classes,
        members=members,
        weights=weights,
        costs=costs,
        counts=None
        if counts is None
        else tuple(check_whole(n, "each of counts", most=MAX_SIZE) for n in counts),
        pilot=_texts(saved, "pilot"),
        newcomer=None if saved["newcomer"] is None else check_amount(saved["newcomer"], "newcomer"),
        max_size=size,
        order=order,
        unlike=saved["unlike"],
        boundary=None if saved["stop_at"] is None else _boundary(saved, rule, classes),
        batch=check_whole(saved["batch"], "batch", most=size or 1),
        seed=check_whole(saved["seed"], "seed", least=0),
        class_weights=_class_weights(saved, weights, classes),
        scale=_scale(saved["scores"], members) if "scores" in saved else None,
        steps=_steps(saved.get("steps", []), members, counts),
        metered=saved.get("metered") is True,
        expected=tuple(_expected(name, own) for name, own in saved.get("expected", {}).items()),
    )


def _expected(name: str, saved: Any) -> tuple[str, float, float]:
    mean, deviation = _finite(saved, "each of expected", 2)
    return str(name), mean, deviation


def _as_json(part: Any) -> dict[str, Any]:
    return {name: np.array(value).tolist() for name, value in asdict(part).items()}


def _finite(values: Any, name: str, length: int | None = None) -> Any:
    numbers = np.array(values, float)
    if numbers.ndim != 1 or not np.isfinite(numbers).all() or length not in (None, len(numbers)):
        raise InputError(f"{name} must be a list of {length or 'some'} finite numbers")
    return tuple(numbers.tolist())


def _scale(saved: dict[str, Any], members: Any) -> ScoreScale:
    rows = tuple(_finite(row, "each of quantiles") for row in saved["quantiles"])
    if len(rows) not in (0, 1, len(members or ())) or np.any(np.diff(np.array(rows, ndmin=2)) < 0):
        raise InputError("quantiles must have a rising row for all of members, or for each")
    if not abs(slope := float(saved["slope"])) <= DECISIVE * bool(rows):
        raise InputError(f"slope must be at most {DECISIVE:g}, and 0 without quantiles")
    return ScoreScale(rows, slope)


def _steps(saved: list[dict[str, Any]], members: Any, counts: Any) -> tuple[Step, ...]:
    steps = tuple(
        Step(
            _finite(step["coefficients"], "coefficients"),
            check_amount(step["cut"], "cut"),
            tuple(check_whole(votes, "each of asks", least=0) for votes in step["asks"]),
        )
        for step in saved
    )
    if any(len(step.coefficients) != len(TERMS) + 2 * max(step.classes, 0) for step in steps):
        raise InputError(f"a step must have {len(TERMS)} coefficients, and two more for each class")
    if len(steps) > 1 or any(step.asks for step in steps):
        most = list(counts or [1] * len(members))
        more = np.diff([[0] * len(most), *(step.asks for step in steps)], axis=0)
        if more.min() < 0 or not more.any(axis=1).all() or list(steps[-1].asks) != most:
            raise InputError("each step's asks must add to the last's, and end with every vote")
    return steps


def _class_weights(saved: dict[str, Any], weights: Any, classes: tuple[str, ...]) -> Any:
    if (rows := saved.get("class_weights")) is None:
        return None
    if [len(row) for row in rows] != [len(classes)] * len(weights or ()) or not weights:
        raise InputError("class_weights must have a row for each of weights, by class")
    return tuple(tuple(check_amount(v, "each of class_weights") for v in row) for row in rows)


def _boundary(saved: dict[str, Any], rule: Rule, classes: tuple[str, ...]) -> Boundary:
    size = check_whole(saved["max_size"], "max_size", most=MAX_STOP_SIZE)
    rows, cut = saved["stop_at"], saved["cut"]
    if len(rows) != size or len({len(row) for row in rows}) != 1 or not 0 < len(rows[0]) <= 16:
        raise InputError(f"stop_at must have {size} rows of one length")
    needed = np.array(
        [
            [check_whole(level, f"row {asked} of stop_at", 0, asked + 1) for level in row]
            for asked, row in enumerate(rows, 1)
        ]
    )
    if needed[-1].any():
        raise InputError("the last row of stop_at must be zeros")
    check_choice(rule.vote, "vote", ("plurality", "majority"))
    if (cut is not None or rule.threshold is not None) and not (
        len(classes) == len(rows[0]) == 2 and cut == rule.cuts(classes)[1]
    ):
        raise InputError("cut must be the second class's threshold, with a column for each class")
    return Boundary(needed, BoundaryLayout(len(rows[0]), cut))


def _matching(saved: dict[str, Any]) -> Matching:
    if not (isinstance(saved["normalise"], bool) or callable(saved["normalise"])):
        check_choice(saved["normalise"], "normalise, if not true or false,", ("math", CUSTOM))
    if saved["extract"] is not None:
        re.compile(saved["extract"])
    return Matching(
        normalise=saved["normalise"],
        abstain=_texts(saved, "abstain"),
        classes=None if saved["classes"] is None else _texts(saved, "classes"),
        words=_texts(saved, "words"),
        extract=saved["extract"],
        missing=check_choice(saved["missing"], "missing", ("abstain", "absent")),
        sets=saved.get("sets") is True,
    )


def _each(saved: dict[str, Any], name: str, members: Any) -> tuple[float, ...] | None:
    if saved[name] is None:
        return None
    if not isinstance(saved[name], list) or len(saved[name]) != len(members or ()) or not members:
        raise InputError(f"{name} must be a list with a number for each of members")
    return tuple(check_amount(value, f"each of {name}") for value in saved[name])


def _texts(saved: dict[str, Any], name: str) -> tuple[str, ...]:
    if not isinstance(saved[name], list) or not all(isinstance(t, str) for t in saved[name]):
        raise InputError(f"{name} must be a list of texts")
    return tuple(saved[name])


def with_lists(values: dict[str, Any]) -> dict[str, Any]:
    """Tuples as the lists that `from_record` expects."""
    return {name: list(own) if isinstance(own, tuple) else own for name, own in values.items()}
