"""No column that is left out may tell examples apart better than the reading does."""

from collections.abc import Sequence

from bayes_pe.answers.labels import quoted
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import distinct
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.doubt import Doubt, Way
from bayes_pe.readers.detect.evidence import FEW
from bayes_pe.readers.detect.long import varies
from bayes_pe.readers.detect.plan import Plan

#: An id that repeats has at most this many values for each row.
_REPEATING = 2 / 3
#: A data set, a prompt or another setting of the run has at most this many.
_SETTINGS = 20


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
        if name := _repeating(plan, sample, plan.ids or named):
            sets: list[Way] = [{"cells": "sets"}] if plan.aliased else []
            # Columns that are the same on all of an example's rows describe it, and are no votes.
            varying = [c for c in plan.members if varies(sample, [name], c)]
            long: list[Way] = [{"answer": varying[0]}] if len(varying) == 1 else []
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
