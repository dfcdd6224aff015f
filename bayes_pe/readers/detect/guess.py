"""From a sample of a table to the plan for reading all of it."""

import re
from dataclasses import replace
from itertools import compress

import pandas as pd

from bayes_pe.answers.labels import MARKS, NULLS, is_number, label_order, normalise, quoted
from bayes_pe.build.golds import has_golds
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.policy.procedure import Procedure
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import (
    code_column,
    code_named,
    distinct,
    holds_fractions,
    id_texts,
    is_nested,
)
from bayes_pe.readers.columns.entries import holds_lists
from bayes_pe.readers.columns.options import Options, flag
from bayes_pe.readers.columns.table import Batch, Table
from bayes_pe.readers.detect.lists import DETAILS, answer_columns, list_column, plan_lists
from bayes_pe.readers.detect.long import example_columns, id_columns, plan_long, varies
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.detect.sheet import refuse_as_votes
from bayes_pe.readers.detect.truth import AnswerKey, read_key, truth_column
from bayes_pe.readers.detect.wide import plan_wide, survey
from bayes_pe.readers.errors import Doubt, NoTruthError

_ROLES = ("answer", "mark", "count", "frequency", "groups", "weights", "clusters")


def make_plan(sample: Batch, options: Options, truth: Table | None) -> Plan:
    """Give each column its role. `truth` is the second table, if the truth is not a column."""
    if not (options.policy or options.for_labels) or not options.reading.scored:
        return _planned(sample, options, truth)
    try:
        plan = _planned(sample, options, truth)
    except NoTruthError:
        return _planned(sample, options.unscored(), truth)
    if _are_classes(plan, options.policy.classes if options.policy else ("0", "1")):
        return _planned(sample, options.unscored(), truth)
    return plan


def _are_classes(plan: Plan, classes: tuple[str, ...]) -> bool:
    """Whether cells that pass for marks only by their values, such as 0 and 1, are these."""
    columns = [*plan.members, *filter(None, [plan.answer, plan.mark])]
    named = plan.options.cells or plan.marked or any(map(names.says_mark, columns))
    guessed = plan.graded and not (named or plan.has_truth or plan.count or plan.mark)
    return bool(guessed and classes and set(map(normalise, classes)) <= {*MARKS, "-1"})


def without_ignored(sample: Batch, options: Options) -> Batch:
    unwanted = set(names.find_all(list(sample.columns), options.ignore, flag("ignore")))
    return sample.only([c for c in sample.columns if unwanted.isdisjoint([c, c.partition(".")[0]])])


def _planned(sample: Batch, options: Options, truth: Table | None) -> Plan:
    everything = list(sample.columns)
    sample = without_ignored(sample, options)
    options = _of_objects(sample, _of_policy(sample, options))
    if options.policy is None:
        refuse_as_votes(sample)
    implied = _are_probabilities(sample, options)
    options = replace(options, cells="probabilities") if implied else options
    key = None if truth is None else read_key(truth, list(sample.columns), options.ids)
    if key and key.replaces in sample.columns:
        options = replace(options, ignore=(*options.ignore, str(key.replaces)))
        sample = without_ignored(sample, replace(options, ignore=options.ignore[-1:]))
    plan = _lay_out(_shared_roles(sample, options, key), sample).noting(*(key.notes if key else ()))
    if plan.layout == "long" and key and key.ids is None and isinstance(options.truth, pd.Series):
        # Rows of votes have no order to pair by, so even an index of 0, 1, 2 holds the ids.
        plan = replace(plan, key=replace(key, ids=options.truth.index.astype(str).astype(object)))
    if plan.by_position and key and key.chances is None and (plan.ids or key.ids is not None):
        message = (
            f"The votes and {key.name} share no column of ids, so they are paired by position. If "
            "their orders differ, give both such a column and name it in --id (ids=)."
        )
        plan = plan.noting(Note("paired_by_position", message))
    truths = plan.truths(sample, every=True) if not plan.by_position else None
    plan = replace(plan, aliased=plan.scored and has_golds(truths), implied=implied)
    plan = replace(plan, n_truths=len(truths.key_set()) if truths else 0)
    used = {name.partition(".")[0] for name in plan.columns if name.partition(".")[0] in everything}
    ignored = [c for c in plan.free(everything) if c not in used and not _is_field(sample, c)]
    return replace(plan, ignored=tuple(ignored))


def _is_field(sample: Batch, name: str) -> bool:
    """Whether a column was taken out of another's objects."""
    return "." in name and name.partition(".")[0] in sample.columns


def _of_policy(sample: Batch, options: Options) -> Options:
    """Where each of a policy's members has a column, those are the votes, with no guessing."""
    policy = options.policy or Procedure()
    members = policy.members
    given = options.columns or options.answer or options.mark or options.layout
    if given or not members or policy.counts or policy.newcomer is not None:
        return options
    return replace(options, columns=members) if set(members) <= set(sample.columns) else options


def _of_objects(sample: Batch, options: Options) -> Options:
    """Where each member has an object with the same fields, the options that read those."""
    listed = any(is_nested(sample[name]) for name in names.named(sample.columns, "answer"))
    given = options.columns or options.answer or options.mark or options.layout
    by_field: dict[str, list[str]] = {}
    for name in () if given else sample.columns:
        root, owner = name.partition(".")[0], name.rpartition(".")[0]
        about = root in DETAILS or names.rank(root, "truth") is not None
        if _is_field(sample, name) and not (
            about or is_nested(sample[name]) or (listed and owner == root)
        ):
            by_field.setdefault(name.rpartition(".")[2], []).append(name)
    shared = [field for field, columns in by_field.items() if len(columns) > 1]
    mark = next(filter(names.says_mark, shared), None)
    texts = [field for field in shared if mark and field in ("solution", "text")]
    if answers := names.named(shared, "answer") or texts:
        return replace(options, columns=tuple(by_field[answers[0]]), mark=mark and f"*.{mark}")
    return replace(options, columns=tuple(by_field[mark]), cells="marks") if mark else options


def _are_probabilities(sample: Batch, options: Options) -> bool:
    """Whether all the columns that could be members' are named as probabilities."""
    given = options.columns or options.answer or options.mark or options.layout or options.cells
    named = [name for name in sample.columns if names.hints(name, "probability")]
    if given or options.policy or len(named) < 2 or not options.reading.scored:
        return False
    if not all(holds_fractions(sample[c]) or names.hints(c, "blend") for c in named):
        return False
    flat = [c for c in sample.columns if c not in named and not is_nested(sample[c])]
    truth = names.match(flat, options.truth) if isinstance(options.truth, str) else None
    truth = truth or names.best(flat, "truth")

    def labels(name: str | None) -> set[str]:
        return set(map(normalise, code_named(sample, str(name)).texts)) if name in flat else set()

    rest = sample.columns.keys() - {*named, truth, "column1"}
    unknown = [c for c in rest if names.hints(c, "answer") or not names.is_other(c)]
    inert = all(
        labels(truth) and labels(c) and labels(c).isdisjoint(labels(truth)) for c in unknown
    )
    return inert and (truth is not None or options.truth is not None)


def _shared_roles(sample: Batch, options: Options, key: AnswerKey | None) -> Plan:
    columns = list(sample.columns)
    plan = Plan(options, key=key, out_of=options.out_of)
    if options.columns and options.mark:
        # A path with * is a column of all the marks too, and here each one's own is wanted.
        flat = [name for name in columns if "*" not in name]
        plan = replace(plan, marks=tuple(names.find_all(flat, [options.mark], flag("mark"))))
    for keyword in _ROLES:
        name = None if keyword == "mark" and plan.marks else getattr(options, keyword)
        if name is not None:
            plan = replace(plan, **{keyword: names.find(columns, name, flag(keyword))})  # type: ignore[arg-type]
    ids = tuple(names.find(columns, name, flag("ids")) for name in options.ids)
    member = [names.find(columns, name, flag("member")) for name in options.member]
    plan = replace(plan, ids=ids, member=tuple(member))
    if options.costs is not None:
        plan = replace(plan, costs=(names.find(columns, options.costs, flag("costs")),))
    if options.scores is not None:
        plan = replace(
            plan, scores=tuple(names.find_all(columns, [options.scores], flag("scores")))
        )
    if options.failed_if is not None:
        pattern = options.failed_if.partition("=")[0]
        plan = replace(plan, failed=tuple(names.find_all(columns, [pattern], flag("failed_if"))))
    if isinstance(options.out_of, str):
        plan = replace(plan, out_of=names.find(columns, options.out_of, flag("out_of")))
    listed = set(names.find_all(columns, options.columns, flag("columns")))
    if key is None and options.truth is not None:
        plan = replace(plan, truth=names.find(columns, str(options.truth), flag("truth")))
    elif key is None:
        free = [name for name in columns if name not in (*listed, plan.answer, *plan.scores)]
        if not plan.scored:
            # With no truth to look for, "label" and "answer" are likelier to be votes.
            free = [name for name in free if names.rank(name, "answer") is None]
        plan = replace(plan, truth=truth_column(sample, free))
    if not ids:
        free = [name for name in columns if name not in listed and name != plan.truth]
        shared = key.shared if key else ()
        if key and key.ids is not None and free and all(map(names.UNNAMED.fullmatch, free)):
            # With no headers, equal names mean nothing, and the key's ids show which column it is.
            held = {c: len(key.ids.intersection(id_texts(sample, [c]).to_pylist())) for c in free}
            shared = (max(held, key=held.__getitem__),)
            plan = replace(plan, key=replace(key, shared=shared))
        plan = replace(plan, ids=shared or _id_column(sample, free))
    return _with_classes(plan, sample) if options.cells == "probabilities" else plan


def _with_classes(plan: Plan, sample: Batch) -> Plan:
    truth = plan.truths(sample)
    given = plan.options.reading.classes or sorted(truth.texts if truth else (), key=label_order)
    classes = {key: text for text in given if (key := normalise(text)) not in {"", *NULLS}}
    if len(classes) < 2:
        raise InputError(
            "Probabilities in cells need two classes or more; the truth has "
            f"{quoted(classes) or 'none'}. Name it in --truth (truth=), and the classes in "
            "--classes, in their order."
        )
    return replace(plan, classes=tuple(classes.values()))


def _id_column(sample: Batch, free: list[str]) -> tuple[str, ...]:
    found = id_columns(sample, free)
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
        return _plan_counts(plan, sample)
    if layout == "wide" or (layout is None and options.columns and options.cells != "counts"):
        return plan_wide(plan, sample)
    if layout != "long" and all(holds_lists(sample, name) for name in plan.member):
        column = list_column(plan, sample)
        if column or layout == "lists" or options.cells == "counts" or answer_columns(plan, sample):
            return plan_lists(plan, sample, column)

    return _by_rows(plan, sample)


def _by_rows(plan: Plan, sample: Batch) -> Plan:
    """Tell a row for each vote from a row for each example."""
    options = plan.options
    evidence, found, graded = surveyed = survey(plan, sample)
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
    # An id that spans several truths, with no column named for a vote, names a group of examples.
    if repeated and plan.truth and not (voted or options.ids or plan.answer or plan.mark):
        repeated = not varies(sample, ids, plan.truth)
    named_member = bool(ids and voted and names.named(rest, "member"))
    if (given := plan.answer or plan.mark) is not None and not (repeated or named_member):
        marks = (plan.mark,) if plan.answer and plan.mark else ()
        cells = options.cells or (None if marks else "answers" if plan.answer else "marks")
        options = replace(options, columns=(given,), cells=cells)
        plan = replace(plan, options=options, answer=None, mark=None, marks=marks)
        return plan_wide(plan, sample)
    if given is not None or (repeated and named_member and answered):
        return plan_long(plan, sample, likely)
    if not several and _looks_counted(plan, sample):
        return _plan_counts(plan, sample)
    if repeated or named_member:
        return plan_long(plan, sample, likely)
    return plan_wide(plan, sample, surveyed)


def _looks_counted(plan: Plan, sample: Batch) -> bool:
    """Whether the columns are named for counts, and hold more than one member's marks."""
    numeric = _numeric(plan, sample)
    if not (found := names.named(numeric, "count")):
        return False
    rest = [name for name in numeric if name != found[0]]
    if names.named(rest, "out_of") or names.named(rest, "frequency") or _stated_total(found[0]):
        return True
    keys = code_column(sample[found[0]]).key_set()
    telling = len(found[0]) > 1 or not rest
    return telling and any(is_number(key) and float(key) > 1 for key in keys)


def _plan_counts(plan: Plan, sample: Batch) -> Plan:
    """Choose the columns of the count, the total and, in a histogram, the frequency."""
    layout, given = plan.options.layout, plan.out_of
    numeric = _numeric(plan, sample)
    plain = [c for c in numeric if not names.has_role(c) and not names.is_metadata(c)]
    lone = plain if len(plain) == 1 or (layout == "histogram" and len(plain) == 2) else []
    count = plan.count or next(iter(names.named(numeric, "count") or lone), None)
    if count is None:
        reason = f"It is not clear which of {quoted(sample.columns, 12)} counts the right votes."
        raise Doubt(reason, *({"count": name} for name in plain), about=["votes"])
    rest = [name for name in numeric if name != count]
    frequency = plan.frequency
    if frequency is None and layout != "counts":
        spare = rest if layout == "histogram" and len(rest) == 1 else []
        # One that is empty is refused later, and not taken for a table with no such column.
        empty = [
            c
            for c in plan.free(sample.columns)
            if not is_nested(sample[c]) and not any(code_column(sample[c]).texts)
        ]
        frequency = next(iter(names.named(rest + empty, "frequency") or spare), None)
    totals = names.named([name for name in rest if name != frequency], "out_of")
    out_of = given or next(iter(totals), None) or _stated_total(count)
    if out_of is None:
        reason = f"{count!r} counts right votes. Say out of how many in --out-of (out_of=)."
        raise Doubt(reason, *({"out_of": name} for name in rest))
    unread = [name for name in rest if name != out_of and (name in plain or name in totals)]
    # A histogram has each count once; the examples of any larger table share theirs.
    cell = [count, out_of] if isinstance(out_of, str) else [count]
    once = distinct(sample, cell) == len(sample) > 1
    unread = [name for name in unread if once or (name in totals and distinct(sample, [name]) > 1)]
    if frequency is None and (layout == "histogram" or (unread and layout is None)):
        raise Doubt(
            f"One of {quoted(unread or sample.columns)} may count the examples with each count.",
            *({"frequency": name} for name in unread or rest),
            {"layout": "counts"},
        )
    if plan.costs:
        raise InputError("--cost-column (costs=) needs each vote, not counts. Leave it out.")
    plan = replace(plan, count=count, out_of=out_of, frequency=frequency, graded=True)
    return (
        replace(plan, layout="histogram", ids=()) if frequency else replace(plan, layout="counts")
    )


def _stated_total(name: str) -> int | None:
    """The 100 of "correct (out of 100)"."""
    stated = re.search(r"(?:^|_)of_([1-9][0-9]{0,5})$", names.key(name))
    return int(stated[1]) if stated else None


def _numeric(plan: Plan, sample: Batch) -> list[str]:
    """The free columns that hold mostly numbers."""
    found = []
    for name in plan.free(sample.columns):
        if not is_nested(sample[name]):
            texts = [text for text in code_column(sample[name]).texts[:50] if text]
            if texts and 2 * sum(text[-1].isdigit() for text in texts) >= len(texts):
                found.append(name)
    return found
