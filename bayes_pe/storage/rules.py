"""A stopping rule as JSON. Nothing here needs pandas, SciPy or PyMC."""

import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from bayes_pe.arguments import check_amount, check_choice, check_probability, check_whole
from bayes_pe.decisions.stop.goal import Goal
from bayes_pe.decisions.stop.terms import MAX_STOP_SIZE, Figure, Promise, Terms
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.storage.files import check_output, write_whole
from bayes_pe.votes import Metric, Rule
from bayes_pe.votes.boundary import Boundary, BoundaryLayout
from bayes_pe.votes.matching import CUSTOM, Matching

NAME, VERSION = "bayes-pe stopping rule", 1
#: No rule's file is larger, so nothing larger is read to find out.
_MOST_BYTES = 2**22
_VOTE = ("vote", "ties", "abstain", "threshold", "positive")


def pack(terms: Terms) -> dict[str, Any]:
    promise, rule = terms.promise, terms.rule.to_dict()
    figures = {
        part: {name: figure._asdict() for name, figure in getattr(promise, part).items()}
        for part in ("figures", "fixed")
    }
    notes = [note.to_dict() for note in promise.notes]
    return {
        "format": NAME,
        "version": VERSION,
        "max_size": terms.boundary.max_size,
        "batch": terms.batch,
        "classes": terms.classes,
        "cut": terms.boundary.layout.cut,
        "stop_at": terms.boundary.needed.tolist(),
        "answers": terms.matching.to_dict(),
        "rule": {name: rule[name] for name in _VOTE},
        "metric": terms.metric.spec,
        "forecast": vars(promise) | figures | {"goal": vars(promise.goal), "notes": notes},
    }


def check_destination(path: Any) -> None:
    """A rule replaces only another rule: logs of votes are JSON too."""
    target = check_output(path)
    if target.is_file() and target.stat().st_size and not is_saved_rule(target):
        raise InputError(
            f"{path} is not a saved rule, and would be overwritten. Name another file."
        )


def save(terms: Terms, path: Any) -> None:
    check_destination(path)
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in pack(terms).items()]
    write_whole(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def is_saved_rule(path: Any) -> bool:
    """Whether a file is meant as one, however damaged."""
    try:
        file = Path(path).expanduser()
        small = file.is_file() and file.stat().st_size <= _MOST_BYTES
        return (
            small and re.search(rf'"format"\s*:\s*"{NAME}"'.encode(), file.read_bytes()) is not None
        )
    except (OSError, TypeError, ValueError):
        return False


def load(path: Any) -> Terms:
    if not is_saved_rule(path):
        raise InputError(
            f"{path} is missing, or is not a saved stopping rule. Make one with "
            "bayes-pe stop FILE --save RULE.json, or rule.save."
        )
    try:
        saved = json.loads(Path(path).expanduser().read_bytes())
        version = check_whole(saved["version"], "version")
        if version <= VERSION:
            return _unpack(saved)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, re.error) as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path} is damaged: {why}. Save the rule again.") from None
    except RecursionError:
        raise InputError(f"{path} is damaged: it nests too deep. Save the rule again.") from None
    raise InputError(
        f"{path} is a rule of format version {version}, and this release reads up to {VERSION}. "
        "Upgrade bayes-pe."
    )


def _unpack(saved: dict[str, Any]) -> Terms:
    size = check_whole(saved["max_size"], "max_size", most=MAX_STOP_SIZE)
    batch, classes = check_whole(saved["batch"], "batch", most=size), _texts(saved, "classes")
    rows = saved["stop_at"]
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
    rule, cut = Rule(**{name: saved["rule"][name] for name in _VOTE}), saved["cut"]
    check_choice(rule.vote, "vote", ("plurality", "majority"))
    if (cut is not None or rule.threshold is not None) and not (
        len(classes) == len(rows[0]) == 2 and cut == rule.cuts(classes)[1]
    ):
        raise InputError("cut must be the second class's threshold, with a column for each class")
    boundary, metric = (
        Boundary(needed, BoundaryLayout(len(rows[0]), cut)),
        Metric.parse(saved["metric"]),
    )
    matching, promise = _matching(saved["answers"]), _promise(saved["forecast"], size)
    return Terms(boundary, batch, classes, matching, rule, metric, promise)


def _matching(saved: dict[str, Any]) -> Matching:
    if not isinstance(saved["normalise"], bool):
        check_choice(saved["normalise"], "normalise, if not true or false,", ("math", CUSTOM))
    if saved["extract"] is not None:
        re.compile(saved["extract"])
    classes = None if saved["classes"] is None else _texts(saved, "classes")
    abstain, words = _texts(saved, "abstain"), _texts(saved, "words")
    return Matching(saved["normalise"], abstain, classes, words, saved["extract"])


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


def _texts(saved: dict[str, Any], name: str) -> tuple[str, ...]:
    if not isinstance(saved[name], list) or not all(isinstance(t, str) for t in saved[name]):
        raise InputError(f"{name} must be a list of texts")
    return tuple(saved[name])


def _number(saved: dict[str, Any], name: str) -> float:
    if not math.isfinite(saved[name]):
        raise InputError(f"{name} must be a finite number")
    return float(saved[name])
