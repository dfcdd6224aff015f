"""From a sample of a table to the plan for reading all of it."""

from dataclasses import replace
from itertools import compress

import pandas as pd

from bayes_pe.notes import Note
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import distinct, is_nested
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.columns.table import Batch, Table
from bayes_pe.readers.detect.counts import looks_counted, plan_counts
from bayes_pe.readers.detect.lists import answer_columns, list_column, plan_lists
from bayes_pe.readers.detect.long import example_columns, plan_long
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.detect.truth import AnswerKey, read_key, truth_column
from bayes_pe.readers.detect.wide import plan_wide, survey

_FLAGS = {
    "answer": "--answer",
    "mark": "--mark",
    "count": "--count",
    "frequency": "--frequency",
    "groups": "--group",
    "weights": "--weight",
    "clusters": "--cluster",
}


def make_plan(sample: Batch, options: Options, truth: Table | None) -> Plan:
    """Give each column its role. `truth` is the second table, if the truth is not a column."""
    everything = list(sample.columns)
    unwanted = set(names.find_all(everything, options.ignore, "--ignore (ignore=)"))
    sample = sample.only([name for name in everything if name not in unwanted])
    key = None if truth is None else read_key(truth, list(sample.columns), options.ids)
    plan = _lay_out(_shared_roles(sample, options, key), sample)
    if plan.layout == "long" and key and key.ids is None and isinstance(options.truth, pd.Series):
        # Rows of votes have no order to pair by, so even an index of 0, 1, 2 holds the ids.
        plan = replace(plan, key=replace(key, ids=options.truth.index.astype(str).astype(object)))
    if plan.by_position and key is not None and (plan.ids or key.ids is not None):
        message = (
            f"The votes and {key.name} share no column of ids, so they are paired by position. If "
            "their orders differ, give both such a column and name it in --id (ids=)."
        )
        plan = plan.noting(Note("paired_by_position", message))
    return replace(plan, ignored=tuple(plan.free(everything)))


def _shared_roles(sample: Batch, options: Options, key: AnswerKey | None) -> Plan:
    columns = list(sample.columns)
    plan = Plan(options, key=key, out_of=options.out_of)
    for keyword, flag in _FLAGS.items():
        if (name := getattr(options, keyword)) is not None:
            plan = replace(plan, **{keyword: names.find(columns, name, f"{flag} ({keyword}=)")})  # type: ignore[arg-type]
    ids = tuple(names.find(columns, name, "--id (ids=)") for name in options.ids)
    member = [names.find(columns, name, "--member-column (member=)") for name in options.member]
    plan = replace(plan, ids=ids, member=tuple(member))
    if options.costs is not None:
        plan = replace(plan, costs=(names.find(columns, options.costs, "--cost-column (costs=)"),))
    if isinstance(options.out_of, str):
        plan = replace(plan, out_of=names.find(columns, options.out_of, "--out-of (out_of=)"))
    listed = set(names.find_all(columns, options.columns, "--columns (columns=)"))
    if key is None and options.truth is not None:
        plan = replace(plan, truth=names.find(columns, str(options.truth), "--truth (truth=)"))
    elif key is None:
        free = [name for name in columns if name not in listed and name != plan.answer]
        plan = replace(plan, truth=truth_column(sample, free))
    if not ids:
        free = [name for name in columns if name not in listed and name != plan.truth]
        plan = replace(plan, ids=(key.shared if key else ()) or _id_column(sample, free))
    return plan


def _id_column(sample: Batch, free: list[str]) -> tuple[str, ...]:
    found = [name for name in names.named(free, "id") if not is_nested(sample[name])]
    # pandas and R write their row names under an empty name.
    if free[:1] == ["column1"] and not all(names.UNNAMED.fullmatch(name) for name in free):
        found.append("column1")
    unique = [name for name in found if distinct(sample, [name]) >= 0.9 * len(sample)]
    return tuple((unique or [name for name in found if names.rank(name, "id") == 0])[:1])


def _lay_out(plan: Plan, sample: Batch) -> Plan:
    options, layout = plan.options, plan.options.layout
    if layout is None and (plan.out_of or plan.count or plan.frequency):
        layout = "counts"
    if layout in ("counts", "histogram"):
        return plan_counts(plan, sample)
    if layout == "wide" or (layout is None and options.columns and options.cells != "counts"):
        return plan_wide(plan, sample)
    if layout != "long" and not plan.member:
        column = list_column(plan, sample)
        if column or layout == "lists" or options.cells == "counts" or answer_columns(plan, sample):
            return plan_lists(plan, sample, column)

    return _by_rows(plan, sample)


def _by_rows(plan: Plan, sample: Batch) -> Plan:
    """Tell a row for each vote from a row for each example."""
    options = plan.options
    evidence, found, graded = survey(plan, sample)
    likely = list(compress(evidence.columns, found if graded else evidence.convincing(found)))
    if options.layout == "long" or plan.member:
        return plan_long(plan, sample, likely)
    roles = [name for name in likely if names.has_role(name) and names.rank(name, "member") is None]
    several = len(likely) - len(roles) > 1 or len(likely) > 3
    ids = () if several and not (plan.answer or plan.mark) else example_columns(plan, sample)
    repeated = bool(ids) and distinct(sample, ids) < 0.9 * len(sample)
    rest = [name for name in sample.columns if name not in likely or name in roles]
    answered = bool(names.named(rest, "answer"))
    voted = answered or bool(names.named(rest, "mark"))
    named_member = bool(ids and voted and names.named(rest, "member"))
    if (given := plan.answer or plan.mark) is not None and not (repeated or named_member):
        cells = options.cells or ("answers" if plan.answer else "marks")
        options = replace(options, columns=(given,), cells=cells)
        return plan_wide(replace(plan, options=options, answer=None, mark=None), sample)
    if given is not None or (repeated and named_member and answered):
        return plan_long(plan, sample, likely)
    if not several and looks_counted(plan, sample):
        return plan_counts(plan, sample)
    return plan_long(plan, sample, likely) if repeated or named_member else plan_wide(plan, sample)
