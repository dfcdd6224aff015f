"""A column that is not read must be unable to change the figures."""

from itertools import compress

import numpy as np

from bayes_pe.answers.labels import is_number, quoted
from bayes_pe.notes import Note
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import code_named
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.doubt import Doubt, Topic, Way
from bayes_pe.readers.detect.evidence import Evidence, gather
from bayes_pe.readers.detect.failures import as_failure
from bayes_pe.readers.detect.long import varies
from bayes_pe.readers.detect.marks import marked_right
from bayes_pe.readers.detect.plan import Plan


def check_left_out(plan: Plan, sample: Batch, votes: Evidence, others: list[str]) -> Plan:
    """Doubt the plan if any of `others` could have a role; each test gives the ways to read it."""
    rest = gather(plan, sample, others, beside=votes)
    for at, name in compress(enumerate(others), rest.varied):
        for role, ways in (
            ("say which votes failed", as_failure(plan, sample, votes, name)),
            ("be the truth or a vote", _as_rival(plan, sample, votes, rest, at)),
            ("decide which votes are right", _as_mark(plan, sample, votes, name)),
            ("be a member's probability", _as_probability(plan, rest, at)),
        ):
            if ways:
                reason = f"{name!r} is not read, but could {role}."
                about: tuple[Topic, ...] = ("votes",) if plan.tallied else ()
                raise Doubt(reason, *ways, {"ignore": (name,)}, about=about)
    return plan.noting(*_coded_members(plan, rest))


def _as_rival(plan: Plan, sample: Batch, votes: Evidence, rest: Evidence, at: int) -> list[Way]:
    """A column that follows the truth, and is no copy of it or of the votes."""
    name, cells = rest.columns[at], rest.cells[:, at]
    if rest.agreement[at] <= 3 or names.owner(name, plan.members):
        return []
    if names.hints(name, "blend") or names.hints(name, "option"):
        return []
    copies = np.column_stack([rest.truth, votes.cells[:, :1]]) == cells[:, None]
    if copies[cells >= 0].all(axis=0).any() or (names.says_mark(name) and not plan.graded):
        return []
    ways: list[Way] = []
    steady = plan.layout != "long" or not varies(sample, plan.ids, name)
    plainer = plan.truth and (names.rank(plan.truth, "truth") == 0 or names.is_metadata(name))
    settled = plainer and not names.hints(name, "truth")
    if plan.scored and steady and plan.options.truth is None and not settled:
        ways.append({"truth": name})
    if (
        plan.named_votes
        or plan.classes
        or (not plan.scored and names.rank(name, "truth") is not None)
    ):
        return ways
    if plan.layout == "wide":
        ways.append({"columns": (*plan.members, name)})
    if len(votes.columns) == 1 and (plan.layout == "wide" or not steady):
        ways.append({"mark" if plan.graded else "answer": name})
    return ways


def _as_mark(plan: Plan, sample: Batch, votes: Evidence, name: str) -> list[Way]:
    """A member's own marks, where they often differ from comparing its answers with the truth."""
    owner = names.owner(name, plan.members) if names.says_mark(name) else None
    if owner not in votes.columns or plan.graded or not plan.scored or plan.classes:
        return []
    equal = votes.cells[:, votes.columns.index(str(owner))] == votes.truth
    if np.sum(marked_right(code_named(sample, name)) != equal) < max(3, 0.05 * len(sample)):
        return []
    return [{"columns": plan.members, "mark": names.for_each(name, str(owner))}, plan.spelled_out]


def _as_probability(plan: Plan, rest: Evidence, at: int) -> list[Way]:
    """Fractions beside votes that were guessed, that follow the truth or are named to."""
    name, values = rest.columns[at], rest.numbers[rest.cells[:, at]]
    shares = values[(values >= 0) & (values <= 1)]
    if not plan.guessed or 2 * len(shares) < len(values) or len(set(shares)) <= 2:
        return []
    if names.owner(name, plan.members) or names.hints(name, "blend"):
        return []
    if names.hints(name, "probability"):
        unsure = len(values) < 50 or rest.separation[at] > 3.5
    else:
        unsure = not names.is_metadata(name) and rest.separation[at] > 3.5
    if not unsure:
        return []
    if plan.classes:
        return [{"columns": (*plan.members, name)}]
    truths = [] if plan.has_truth else plan.members[:4]
    return [*({"truth": c, "cells": "probabilities"} for c in truths), {"cells": "probabilities"}]


def _coded_members(plan: Plan, rest: Evidence) -> list[Note]:
    """No option reads a member that was saved as the numbers of its classes, so it is named."""
    if plan.layout != "wide" or plan.graded or any(map(is_number, rest.true_keys)):
        return []
    codes = rest.share_in(set(map(str, range(len(rest.true_keys) + 1)))) == 1
    found = [
        c for c in compress(rest.columns, codes) if not (names.is_other(c) or names.says_mark(c))
    ]
    message = (
        f"{quoted(found)} is left out: it holds codes, not labels, as R writes a factor. If it is "
        "a member, save its labels; if not, --ignore it."
    )
    return [Note("coded_column", message)] if found and not rest.open_ended else []
