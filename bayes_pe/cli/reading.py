"""`bayes-pe read`: how a file was understood, and the flags that read it so again."""

import os
import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from bayes_pe.answers.codes import ABSENT, ABSTAINED
from bayes_pe.answers.labels import quoted
from bayes_pe.cli.input import as_flags
from bayes_pe.display.page import Page, TextTable, percent, short
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.votes.table import Votes

_EXAMPLES, _VOTES = 5, 6
#: The fields of a plan that name columns: each one's role, and its option.
_ROLES = {
    "ids": ("example", "ids"),
    "truth": ("truth", "truth"),
    "member": ("who voted", "member"),
    "members": ("votes", "columns"),
    "answer": ("votes", "answer"),
    "mark": ("right or wrong", "mark"),
    "marks": ("right or wrong", None),
    "count": ("right votes", "count"),
    "out_of": ("all votes", "out_of"),
    "frequency": ("examples", "frequency"),
    "failed": ("failed votes", None),
    "costs": ("cost", None),
    "scores": ("score", None),
    "groups": ("group", "groups"),
    "weights": ("weight", "weights"),
    "clusters": ("cluster", "clusters"),
    "ignored": ("ignored", None),
}
_short = partial(short, width=10)


def reading_record(
    votes: Votes, plan: Plan | None, files: Sequence[str], given: Mapping[str, Any]
) -> dict[str, Any]:
    """`plan` is None for arrays and logs, whose format fixes the roles."""
    roles: dict[str, str] = {}
    settings = {} if plan is None else _settings(plan, given)
    if len(files) > 1 or os.path.isdir(files[0]):
        # These roles are the first file's, and the others may name their columns otherwise.
        settings = {}
    for field, (role, _) in _ROLES.items() if plan else ():
        value = getattr(plan, field)
        roles |= dict.fromkeys(
            value if isinstance(value, tuple) else [value] * isinstance(value, str), role
        )
    return {
        "source": votes.source,
        "examples": len(votes),
        "members": votes.n_members,
        "classes": list(votes.classes),
        "observed_accuracy": votes.accuracy() if votes.has_truth else None,
        "unlabelled": len(votes.unlabelled or ()),
        "columns": roles,
        "first_examples": [_example(votes, at) for at in range(min(len(votes), _EXAMPLES))],
        "flags": as_flags({**settings, **given}),
        "warnings": [note.to_dict() for note in votes.notes],
    }


def reading_page(votes: Votes, record: Mapping[str, Any]) -> Page:
    by_role: dict[str, list[str]] = {}
    for column, role in record["columns"].items():
        by_role.setdefault(role, []).append(column)
    parts: list[str | TextTable] = [
        f"{role.capitalize()}: {quoted(c, 12)}" for role, c in by_role.items()
    ]
    if len(votes.classes) == 2:
        parts.append(f"Classes: {quoted(votes.classes)}; the positive one is {votes.classes[1]!r}")
    rows = [
        [_short(e["example"]), _short(e["truth"] or "–"), *map(_short, e["votes"][:_VOTES])]
        for e in record["first_examples"]
    ]
    width = max(map(len, rows)) - 2
    who = votes.members if votes.members and votes.voters is None else ["vote"] * width
    header = ["example", "truth", *map(_short, who[:width])]
    padded = [row + [""] * (width + 2 - len(row)) for row in rows]
    parts.append(TextTable(header, padded, "The first examples:"))
    answer = f"{votes.source}."
    if votes.has_truth:
        answer += f" The vote as cast has accuracy {percent(record['observed_accuracy'])}."
    return Page("", parts, votes.notes, answer)


def command(record: Mapping[str, Any], files: Sequence[str]) -> str:
    return shlex.join(["bayes-pe", "read", *files, *record["flags"]])


def _settings(plan: Plan, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that give each column its role."""
    options = {option: getattr(plan, field) for field, (_, option) in _ROLES.items() if option}
    options["layout"] = plan.layout
    if plan.marks or "mark" in given:
        options["mark"] = plan.options.mark or plan.marks[0]
    if plan.layout == "wide" and (
        given.keys() & {"answer"} or ("mark" in given and not plan.marks)
    ):
        return {name: options[name] for name in ("ids", "truth") if options[name]}
    if len(plan.costs) == 1:
        options["costs"] = plan.costs[0]
    if plan.layout not in ("counts", "histogram") and not plan.marked:
        options["cells"] = "counts" if plan.tallied else "marks" if plan.graded else "answers"
        options["cells"] = "probabilities" if plan.classes else options["cells"]
    options["columns"] = plan.member_patterns
    return {name: value for name, value in options.items() if value}


def _example(votes: Votes, at: int) -> dict[str, Any]:
    if votes.answers is None:
        assert votes.counts is not None
        cast = ["{} of {}".format(*votes.counts[at])]
    else:
        words = ("wrong", "right") if votes.kind == "graded" else votes.labels
        special = {ABSENT: "", ABSTAINED: "(failed)"}
        cast = [special[c] if c < 0 else words[c] for c in votes.answers[at].tolist()]
    return {
        "example": str(at + 1 if votes.ids is None else votes.ids[at]),
        "truth": None if votes.truth is None else votes.labels[votes.truth[at]],
        "votes": cast,
    }
