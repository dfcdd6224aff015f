"""A stopping rule as JSON values: its policy, and what was promised of it."""

import math
from typing import Any

from bayes_pe.arguments import check_amount, check_choice, check_probability, check_whole
from bayes_pe.decisions.stop.goal import Goal
from bayes_pe.decisions.stop.terms import Figure, Promise, Terms
from bayes_pe.errors import InputError
from bayes_pe.metrics.metric import Metric
from bayes_pe.notes import Note
from bayes_pe.policy.record import from_record
from bayes_pe.storage import policies
from bayes_pe.storage.upgrade.rules import upgraded


def pack(terms: Terms) -> dict[str, Any]:
    promise = terms.promise
    figures = {
        part: {name: figure._asdict() for name, figure in getattr(promise, part).items()}
        for part in ("figures", "fixed")
    }
    notes = [note.to_dict() for note in promise.notes]
    return policies.pack(terms.procedure, policies.RULE) | {
        "metric": terms.metric.spec,
        "forecast": vars(promise) | figures | {"goal": vars(promise.goal), "notes": notes},
    }


def unpack(saved: dict[str, Any]) -> Terms:
    saved = upgraded(saved)
    procedure = from_record(saved)
    if procedure.boundary is None:
        raise InputError("stop_at must be a table")
    promise = _promise(saved["forecast"], procedure.boundary.max_size)
    return Terms(procedure, Metric.parse(saved["metric"]).with_class(procedure.classes), promise)


def _promise(saved: dict[str, Any], size: int) -> Promise:
    goal = Goal(**saved["goal"])
    check_choice(goal.name, "the goal's name", ("within", "budget"))
    check_choice(goal.per, "per", ("vote", "token"))
    check_amount(goal.amount, "amount")
    check_probability(goal.prob, "prob")
    names = ["score", "loss", "votes"]
    names += ["tokens"] * (goal.per == "token" or "tokens" in saved["figures"])
    own, fixed = (
        {name: Figure(*(_number(saved[part][name], f) for f in Figure._fields)) for name in names}
        for part in ("figures", "fixed")
    )
    used = tuple(check_amount(share, "each of used") for share in saved["used"])
    if len(used) != size or abs(sum(used) - 1) > 0.01:
        raise InputError(f"used must have {size} shares that sum to 1")
    return Promise(
        goal=goal,
        members=check_choice(saved["members"], "the forecast's members", ("fresh", "these")),
        met=bool(saved["met"]),
        probability=check_amount(saved["probability"], "probability"),
        ci_prob=check_probability(saved["ci_prob"], "ci_prob"),
        figures=own,
        fixed_size=check_whole(saved["fixed_size"], "fixed_size"),
        fixed=fixed,
        worthwhile=bool(saved["worthwhile"]),
        used=used,
        notes=tuple(Note(**{k: str(v) for k, v in note.items()}) for note in saved["notes"]),
    )


def _number(saved: dict[str, Any], name: str) -> float:
    if not math.isfinite(saved[name]):
        raise InputError(f"{name} must be a finite number")
    return float(saved[name])
