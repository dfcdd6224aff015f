"""A policy or a stopping rule, as a JSON file and in a pickle. This needs only NumPy."""

import json
import math
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from bayes_pe.answers.matching import CUSTOM, Matching
from bayes_pe.arguments import check_amount, check_choice, check_probability, check_whole
from bayes_pe.decisions.stop.rule import Figure, Goal, PlannedRule, RuleForecast
from bayes_pe.errors import InputError
from bayes_pe.metrics.metric import Metric
from bayes_pe.notes import UNLIKE_MEMBERS, Note
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.record import from_record, to_record, with_lists
from bayes_pe.storage.files import check_output, write_whole

POLICY, STOPPING_RULE = "bayes-pe policy", "bayes-pe stopping rule"
VERSIONS = {POLICY: 2, STOPPING_RULE: 2}
#: No such file is larger, so nothing larger is read to find out.
_MOST_BYTES = 2**24
Read = TypeVar("Read")


def pack(procedure: Procedure, form: str = POLICY) -> dict[str, Any]:
    return {"format": form, "version": VERSIONS[form], **to_record(procedure)}


def format_of(path: Any) -> str | None:
    """Which of `VERSIONS` a file is meant as, however damaged; None if neither."""
    try:
        file = Path(path).expanduser()
        if not file.is_file() or file.stat().st_size > _MOST_BYTES:
            return None
        pattern = rf'"format"\s*:\s*"({POLICY}|{STOPPING_RULE})"'
        match = re.search(pattern.encode(), file.read_bytes())
    except (OSError, TypeError, ValueError):
        return None
    return None if match is None else match[1].decode()


def check_destination(path: Any) -> None:
    """Such a file replaces only another: logs of votes are JSON too."""
    target = check_output(path)
    if target.is_file() and target.stat().st_size and format_of(target) is None:
        raise InputError(
            f"{path} is not a saved policy or rule, and would be overwritten. Name another file."
        )


def write(record: dict[str, Any], path: Any) -> None:
    check_destination(path)
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]
    write_whole(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def read(path: Any, unpack: Callable[[dict[str, Any]], Read], normalise: Any) -> Read:
    """`unpack` of a file that has a `format_of`, with the user's function if it needs one."""
    try:
        saved = json.loads(Path(path).expanduser().read_bytes())
        version, latest = check_whole(saved["version"], "version"), VERSIONS[saved["format"]]
        custom = version <= latest and saved["answers"]["normalise"] == CUSTOM
        if custom and callable(normalise):
            saved["answers"]["normalise"] = normalise
        loaded = unpack(saved) if version <= latest else None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, re.error) as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path} is damaged: {why}. Save it again.") from None
    except RecursionError:
        raise InputError(f"{path} is damaged: it nests too deep. Save it again.") from None
    if loaded is None:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {latest}. "
            "Upgrade bayes-pe."
        )
    if custom and not callable(normalise):
        raise InputError(
            f"{path} compares answers with a function of your own, which is not saved. "
            "Open it in Python with bayes_pe.load(path, normalise=function)."
        )
    if normalise is not None and not custom:
        raise InputError(f"{path} says how it compares answers. Leave out normalise.")
    return loaded


def pack_rule(rule: PlannedRule) -> dict[str, Any]:
    """Its policy, and what was forecast of it."""
    forecast = rule.forecast
    figures = {
        part: {name: figure._asdict() for name, figure in getattr(forecast, part).items()}
        for part in ("figures", "fixed")
    }
    notes = [note.to_dict() for note in forecast.notes]
    return pack(rule.procedure, STOPPING_RULE) | {
        "metric": rule.metric.spec,
        "forecast": vars(forecast) | figures | {"goal": vars(forecast.goal), "notes": notes},
    }


def unpack_rule(saved: dict[str, Any]) -> PlannedRule:
    saved = _upgraded_rule(saved)
    procedure = from_record(saved)
    if procedure.boundary is None:
        raise InputError("stop_at must be a table")
    forecast = _forecast(saved["forecast"], procedure.boundary.max_size)
    metric = Metric.parse(saved["metric"]).with_class(procedure.classes)
    return PlannedRule(procedure, metric, forecast)


def _forecast(saved: dict[str, Any], size: int) -> RuleForecast:
    goal = Goal(**saved["goal"])
    check_choice(goal.name, "the goal's name", ("within", "budget"))
    check_choice(goal.per, "per", ("vote", "token"))
    check_amount(goal.amount, "amount")
    check_probability(goal.prob, "prob")
    names = ["score", "loss", "votes"]
    names += ["tokens"] * (goal.per == "token" or "tokens" in saved["figures"])
    figures, fixed = (
        {name: Figure(*(_number(saved[part][name], f) for f in Figure._fields)) for name in names}
        for part in ("figures", "fixed")
    )
    used = tuple(check_amount(share, "each of used") for share in saved["used"])
    if len(used) != size or abs(sum(used) - 1) > 0.01:
        raise InputError(f"used must have {size} shares that sum to 1")
    return RuleForecast(
        goal=goal,
        members=check_choice(saved["members"], "the forecast's members", ("fresh", "these")),
        met=bool(saved["met"]),
        probability=check_amount(saved["probability"], "probability"),
        ci_prob=check_probability(saved["ci_prob"], "ci_prob"),
        figures=figures,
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


def pickled_matching(matching: Matching | None) -> dict[str, Any] | None:
    """With the user's function, unless it cannot be pickled: a lambda is asked for again."""
    if matching is None:
        return None
    saved = with_lists(matching.to_dict())
    try:
        pickle.dumps(matching.normalise)
    except (pickle.PicklingError, AttributeError, TypeError):
        return saved
    return saved | {"normalise": matching.normalise}


def pickled_policy(procedure: Procedure) -> dict[str, Any]:
    return to_record(procedure) | {"answers": pickled_matching(procedure.matching)}


def pickled_rule(rule: PlannedRule) -> dict[str, Any]:
    return pack_rule(rule) | {"answers": pickled_matching(rule.procedure.matching)}


def _upgraded_rule(saved: dict[str, Any]) -> dict[str, Any]:
    """Version 1 named no members, and only its warnings say what kind of pilot it had."""
    if saved["version"] > 1:
        return saved
    warned = {note["code"] for note in saved["forecast"]["notes"]}
    unlike, rule = not warned.isdisjoint(UNLIKE_MEMBERS), saved["rule"]
    if "one_wrong_answer" in warned and rule["abstain"] == "skip":
        rule = rule | {"vote": "plurality"}
    return saved | {
        **dict.fromkeys(("members", "weights", "counts", "costs", "newcomer")),
        "pilot": [],
        "order": "random" if unlike else "given",
        "unlike": unlike,
        "seed": 0,
        "answers": saved["answers"] | {"missing": "abstain"},
        "rule": rule,
        "forecast": saved["forecast"] | {"members": "fresh"},
    }
