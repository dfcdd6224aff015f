"""A column that is not read must be unable to change the figures."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.labels import is_number, normalise, quoted
from bayes_pe.notes import Note
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import code_named, distinct, failed_cells, is_nested
from bayes_pe.readers.columns.entries import unpack_cells
from bayes_pe.readers.columns.paths import as_objects
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.evidence import FEW, Evidence, are_marks, gather, marked_right
from bayes_pe.readers.detect.long import varies
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.errors import Doubt, Fix, Topic

_FAILED = {"error", "errored", "failed", "timeout", "invalid", "rejected", "cancelled", "skipped"}
#: An id that repeats has at most this many values for each row.
_REPEATING = 2 / 3
#: A data set, a prompt or another setting of the run has at most this many.
_SETTINGS = 20


def check_unread(plan: Plan, sample: Batch, votes: Evidence, others: list[str]) -> Plan:
    """Doubt the plan if any of `others` could have a role; each test gives its own fixes."""
    rest = gather(plan, sample, others, beside=votes)
    for at, name in compress(enumerate(others), rest.varied):
        for role, fixes in (
            ("say which votes failed", _as_failure(plan, sample, votes, name)),
            ("be the truth or a vote", _as_rival(plan, sample, votes, rest, at)),
            ("decide which votes are right", _as_mark(plan, sample, votes, name)),
            ("be a member's probability", _as_probability(plan, rest, at)),
        ):
            if fixes:
                reason = f"{name!r} is not read, but could {role}."
                about: tuple[Topic, ...] = ("votes",) if plan.tallied else ()
                raise Doubt(reason, *fixes, {"ignore": (name,)}, about=about)
    return plan.noting(*_coded_members(plan, rest))


def _as_rival(plan: Plan, sample: Batch, votes: Evidence, rest: Evidence, at: int) -> list[Fix]:
    """A column that follows the truth, and is no copy of it or of the votes."""
    name, cells = rest.columns[at], rest.cells[:, at]
    if rest.agreement[at] <= 3 or names.owner(name, plan.members):
        return []
    if names.hints(name, "blend") or names.hints(name, "option"):
        return []
    copies = np.column_stack([rest.truth, votes.cells[:, :1]]) == cells[:, None]
    if copies[cells >= 0].all(axis=0).any() or (names.says_mark(name) and not plan.graded):
        return []
    fixes: list[Fix] = []
    steady = plan.layout != "long" or not varies(sample, plan.ids, name)
    plainer = plan.truth and (names.rank(plan.truth, "truth") == 0 or names.is_metadata(name))
    settled = plainer and not names.hints(name, "truth")
    if plan.scored and steady and plan.options.truth is None and not settled:
        fixes.append({"truth": name})
    if (
        plan.named_votes
        or plan.classes
        or (not plan.scored and names.rank(name, "truth") is not None)
    ):
        return fixes
    if plan.layout == "wide":
        fixes.append({"columns": (*plan.members, name)})
    if len(votes.columns) == 1 and (plan.layout == "wide" or not steady):
        fixes.append({"mark" if plan.graded else "answer": name})
    return fixes


def _as_mark(plan: Plan, sample: Batch, votes: Evidence, name: str) -> list[Fix]:
    """A member's own marks, where they often differ from comparing its answers with the truth."""
    owner = names.owner(name, plan.members) if names.says_mark(name) else None
    if owner not in votes.columns or plan.graded or not plan.scored or plan.classes:
        return []
    equal = votes.cells[:, votes.columns.index(str(owner))] == votes.truth
    if np.sum(marked_right(code_named(sample, name)) != equal) < max(3, 0.05 * len(sample)):
        return []
    return [{"columns": plan.members, "mark": names.for_each(name, str(owner))}, plan.spelled_out]


def _as_probability(plan: Plan, rest: Evidence, at: int) -> list[Fix]:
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


def _as_failure(plan: Plan, sample: Batch, votes: Evidence, name: str) -> list[Fix]:
    """A column named like a flag of failure, or one that singles out votes which look failed."""
    if plan.graded or plan.options.failed_if:
        return []
    coded = code_named(sample, name)
    keys = sorted(set(map(normalise, coded.texts)))
    conditions = [f"{name}={key}" for key in keys if len(keys) <= 5 and key in _FAILED]
    named = names.hints(name, "failure") or names.hints(name, "valid")
    if names.hints(name, "failure"):
        conditions = [name]
    elif named and "0" in keys:
        conditions = [f"{name}=false"]
    elif len(keys) == 2 and len(votes.columns) == 1 and plan.scored and not conditions:
        conditions = [f"{name}={key}" for key in keys]
        conditions = [c for c in conditions if _look_failed(votes, failed_cells(sample[name], c))]
    owner = names.owner(name, plan.members)
    cells = votes.cells[:, [votes.columns.index(owner)]] if owner in votes.columns else votes.cells
    cast = (cells >= 0).any(axis=1) if votes.columns else True
    conditions = [c for c in conditions if (failed_cells(sample[name], c) & cast).any()]
    conditions = [names.for_each(c, owner) if owner else c for c in conditions]
    fixes: list[Fix] = [{"failed_if": condition} for condition in conditions]
    graders = fixes and len(votes.columns) == 1 and are_marks(coded) and not named
    return [*fixes, {"mark": name, "answer": votes.columns[0]}] if graders else fixes


def check_listed_failures(plan: Plan, sample: Batch) -> None:
    """Flags for the votes of a list are in a list beside it, or in each vote's own object."""
    root = str(plan.answer).partition(".*")[0]
    firsts = [cell[0] for cell in as_objects(sample[root]) if isinstance(cell, list) and cell]
    fields = {field for entry in firsts if isinstance(entry, dict) for field in entry}
    paths = [f"{root}.*.{field}" for field in fields]
    for name in sorted([*plan.ignored, *paths]):
        if names.hints(name.rpartition(".")[2], "failure") and is_nested(sample[name]):
            flags = unpack_cells(sample, name).values
            if not is_nested(flags) and failed_cells(flags, name).any():
                reason = f"{name!r} is not read, but could say which votes failed."
                raise Doubt(reason, {"failed_if": name}, plan.spelled_out)


def _look_failed(votes: Evidence, rows: NDArray[np.bool_]) -> bool:
    """Whether these votes are all wrong or all one answer, with a chance under 1 in 1,000."""
    cast = (votes.cells[:, 0] >= 0) & (votes.truth >= 0)
    answers, truth, rows = votes.cells[cast, 0], votes.truth[cast], rows[cast]
    if not rows.any():
        return False
    right, same = answers == truth, answers == answers[rows][0]
    # A column that only repeats which votes are wrong changes nothing.
    wrong = not right[rows].any() and not right[~rows].all()
    stuck = same[rows].all() and not right[rows].all() and len(set(truth[rows])) > 1
    return bool(min(1 - wrong * right.mean(), same.mean() if stuck else 1) ** rows.sum() < 0.001)


def check_ids(plan: Plan, sample: Batch, others: list[str], alone: bool) -> None:
    """`others` are the columns that are not read. A file that is not `alone` is one member's."""
    if plan.options.ids or plan.options.clusters or plan.frequency or len(sample) < FEW:
        return
    examples = distinct(sample, plan.ids) if plan.ids else len(sample)
    if plan.layout == "long" and examples < len(sample):
        _check_not_merged(plan, sample, others, examples)
    elif plan.layout == "long" or (plan.layout == "wide" and len(plan.members) == 1):
        unknown = [c for c in others if names.hints(c, "id") or not names.is_metadata(c)]
        # Answers with no truth beside them cannot show that an unknown name is an id's.
        testable = plan.truth or (plan.graded and plan.key is None)
        rivals = names.named(others, "id") + (
            unknown if testable and (alone or not plan.ids) else []
        )
        if name := _repeating(plan, sample, rivals):
            raise Doubt(_repeats(name), {"ids": (name,)}, {"ignore": (name,)}, about=["ids"])
    else:
        # Rows with several votes each can only be clustered, so the name must be an id's.
        named = [c for c in others if plan.truth and names.rank(c, "id") in (0, 1, 2)]
        named = list(plan.ids) or named
        # Unless another column says who voted, and each member has one row for each of its values.
        for member in names.named(others, "member")[:1] if plan.truth else ():
            named += [c for c in others if distinct(sample, [c, member]) == len(sample)]
        if name := _repeating(plan, sample, named):
            sets: list[Fix] = [{"cells": "sets"}] if plan.aliased else []
            # Columns that are the same on all of an example's rows describe it, and are no votes.
            varying = [c for c in plan.members if varies(sample, [name], c)]
            long: list[Fix] = [{"answer": varying[0]}] if len(varying) == 1 else []
            raise Doubt(_repeats(name), *sets, *long, {"clusters": name}, about=["votes"])


def _repeats(name: str) -> str:
    return f"Each row is read as an example, but {name!r} repeats, and could name the example."


def _repeating(plan: Plan, sample: Batch, columns: Sequence[str]) -> str | None:
    """A column that repeats, each time with the same truth, and is not just that in other words."""
    for name in columns:
        values = distinct(sample, [name])
        recoded = values <= 2 or (values <= plan.n_truths and not names.hints(name, "id"))
        few = values <= _REPEATING * len(sample) and not recoded
        if few and not (plan.truth and varies(sample, [name], plan.truth)):
            return name
    return None


def _check_not_merged(plan: Plan, sample: Batch, others: list[str], examples: int) -> None:
    """Unless an example's votes are each a member's or numbered, they may be several examples'."""
    rows = len(sample)
    numbered = [*plan.ids, *plan.member, *names.named(others, "repeat")]
    if (plan.key and plan.key.shared) or distinct(sample, numbered) == rows:
        return
    # An id for each vote is no rival to one that fixes the truth.
    most = rows - 1 if plan.truth and plan.n_truths > 1 else rows
    repeated = len(numbered) > len(plan.ids) and distinct(sample, numbered) <= _REPEATING * rows
    for name in (name for name in others if name not in numbered):
        values, split = distinct(sample, [name]), distinct(sample, [*plan.ids, name])
        if repeated and values <= _SETTINGS and distinct(sample, [*numbered, name]) == rows:
            raise Doubt(
                f"Each vote on an example is there several times, which {name!r} tells apart.",
                {"ids": (*plan.ids, name)},
                {"member": (*plan.member, name)} if plan.member else {"ids": plan.ids},
                about=["ids"],
            )
        within_examples = values == split and not names.has_role(name)
        each_member_once = plan.member and distinct(sample, [name, *plan.member]) == rows
        by_values = (within_examples or each_member_once) and values <= _REPEATING * rows
        if (by_values or names.named([name], "id")) and examples < split <= most:
            raise Doubt(
                f"{quoted(plan.ids)} is read as the example, but {name!r} tells its rows apart.",
                *({"ids": ids} for ids in ((name,), (*plan.ids, name), plan.ids)),
                about=["ids"],
            )
