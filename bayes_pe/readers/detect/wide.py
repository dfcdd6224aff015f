"""Tables with a row for each example and a column for each member."""

import re
from collections import Counter
from dataclasses import replace
from itertools import compress

import numpy as np

from bayes_pe.answers.coding import check_shape
from bayes_pe.answers.labels import MARKS, is_number, quoted
from bayes_pe.errors import InputError
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import code_named, code_table, is_nested
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.evidence import (
    FEW,
    Evidence,
    Mask,
    are_marks,
    are_responses,
    gather,
    mask,
    responses_note,
    without_inert,
)
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.errors import ANYTHING, Doubt, NoTruthError

#: These number the runs of an experiment, even where there are only 0 and 1.
_RUN = re.compile(r"seed|run", re.IGNORECASE)

Survey = tuple[Evidence, Mask, bool]


def survey(plan: Plan, sample: Batch) -> Survey:
    """The evidence, the columns that pass for members, and whether they hold marks."""
    given = names.find_all(list(sample.columns), plan.options.columns, "--columns (columns=)")
    for name in given:
        if is_nested(sample[name]):
            code_named(sample, name)
    evidence = gather(
        plan, sample, plan.free(given or without_inert(plan, sample, list(sample.columns)))
    )
    columns = evidence.columns
    if not plan.scored:
        agreed = evidence.consensus(~mask(columns, names.is_other) | bool(given))
        evidence = replace(evidence, truth=np.where(evidence.truth < 0, agreed, evidence.truth))
    eligible = _eligible(evidence, sample) | bool(given)
    says_mark = mask(columns, names.says_mark)
    answers = evidence.answer_like(eligible) | mask(columns, lambda c: names.rank(c, "answer") == 0)
    # A member's own file may call its answers "label" or "answer".
    spare = mask(columns, lambda name: names.rank(name, "answer") is not None)
    cells = plan.options.cells

    if cells == "probabilities" and not given:
        shares = {key for key in evidence.keys if "." in key and re.match(r"0?\.|\d\.?\d*e-", key)}
        # Fractions cannot say who voted, so under "tree" or "judge" they are a member's.
        eligible |= mask(
            columns, lambda c: names.hints(c, "probability") or c in names.named([c], "member")
        )
        return evidence, eligible & (evidence.share_in(shares) > 0), False
    found, graded = answers & eligible & ~says_mark, False
    if not found.any() and not (evidence.mark_like & eligible & ~says_mark).any():
        found = answers & spare
    if not (plan.scored or found.any()):
        filled = (evidence.filled > 0) & ~says_mark
        found = filled & (spare if (filled & spare).any() else eligible)
    if cells == "marks" or (cells is None and not (plan.takes_answers and found.any())):
        marks = evidence.mark_like & eligible & (evidence.varied | _named_as_member(evidence))
        if not marks.any() and not plan.has_truth:
            marks = evidence.mark_like & mask(columns, lambda c: names.rank(c, "mark") is not None)
        rivals = (marks & ~says_mark & _named_as_member(evidence)).any()
        marks = marks & says_mark if (marks & says_mark).sum() > rivals else marks
        if marks.any() or cells == "marks":
            found, graded = marks, True
    if given:
        return evidence, eligible, graded
    stems = [names.stem(name) for name in columns]
    series = {stem for stem in compress(stems, found) if "#" in stem} - {"column#"}
    related = np.array([stem in series for stem in stems], bool)
    failed = evidence.all_failed & found.any() & _named_as_member(evidence)
    return evidence, found | (eligible & (related | failed)), graded


def _named_as_member(evidence: Evidence) -> Mask:
    """Only its name can show that a constant is a member, unless there are too few rows to say."""
    sizes = Counter(map(names.family, evidence.columns))

    def named(name: str) -> bool:
        return sizes[names.family(name)] > 1 or names.hints(name, "model") or names.says_mark(name)

    return mask(evidence.columns, named) | (len(evidence.cells) < FEW)


def _without_details(plan: Plan, evidence: Evidence, found: Mask) -> Mask:
    """Less "svm_label" beside "svm_pred", and less a blend that is named and votes as one."""
    columns = evidence.columns
    predictors = [name for name in compress(columns, found) if names.predictor(name)]
    if len(predictors) > 1 and not plan.classes:
        found = found & mask(columns, lambda c: c in predictors or not names.owner(c, predictors))
    blends = found & mask(columns, lambda name: names.hints(name, "blend"))
    if not blends.any() or (found & ~blends).sum() < 2:
        return found
    cells = evidence.numbers[evidence.cells] > 0.5 if plan.classes else evidence.cells
    others = cells[:, found & ~blends]
    unanimous = (others == others[:, :1]).all(axis=1)
    along = (cells[unanimous] == others[unanimous, :1]).all(axis=0) & (unanimous.sum() >= FEW)
    return np.asarray(found & ~(blends & along))


def plan_wide(plan: Plan, sample: Batch, surveyed: Survey | None = None) -> Plan:
    """Choose the members' columns, and whether they hold answers or marks."""
    evidence, found, graded = surveyed or survey(plan, sample)
    columns = list(sample.columns)
    if plan.marks and plan.options.cells != "answers" and plan.scored:
        return _with_marks(
            replace(plan, layout="wide"), tuple(compress(evidence.columns, found)), sample
        )
    if not (graded or plan.takes_answers):
        raise NoTruthError(
            f"None of the columns {quoted(columns, 12)} is named like the truth, and the cells are "
            "not right/wrong marks.",
            about=["truth", "votes"],
        )
    if not found.any():
        found = _last_resort(evidence, sample)
    elif plan.options.cells is None and plan.scored:
        graded = graded or _unlike_truth(evidence, found)
    found = found if plan.options.columns else _without_details(plan, evidence, found)
    members = tuple(compress(evidence.columns, found))
    check_shape(0, len(members))
    plan = replace(plan, layout="wide", members=members, graded=graded)
    plan = replace(plan, marks=(), costs=plan.costs or _cost_columns(members, plan.free(columns)))
    # One member's file often has a grader's marks beside its answers.
    marks = [c for c in plan.free(columns) if names.says_mark(c) and not is_nested(sample[c])]
    lone = len(members) == len(marks) == 1 and not graded and plan.options.cells is None
    if lone and plan.scored and are_marks(code_named(sample, marks[0])):
        return _with_marks(replace(plan, marks=(marks[0],)), members, sample)
    return plan


def _unlike_truth(evidence: Evidence, found: Mask) -> bool:
    """Whether the cells say only 0 or 1, while the truth often says something else."""
    truths = [evidence.keys[code] in MARKS for code in evidence.truth[evidence.truth >= 0]]
    return (
        evidence.keys_in(found) == {"0", "1"}
        and len(truths) >= 20
        and sum(truths) < 0.7 * len(truths)
    )


def _with_marks(plan: Plan, members: tuple[str, ...], sample: Batch) -> Plan:
    if len(members) != len(plan.marks):
        raise InputError(
            f"There are {len(members)} members' columns, and {len(plan.marks)} of marks. Give "
            "--mark (mark=) a pattern with one for each, such as '*_correct'."
        )
    answers = plan.answers(code_table(sample, members), sample)
    if plan.options.cells != "marks":
        if not are_responses(plan, sample, answers, code_table(sample, plan.marks)):
            return replace(plan, members=members, marked=True)
        plan = plan.noting(responses_note(members[0]))
    return replace(plan, members=plan.marks, marks=(), graded=True)


def _eligible(evidence: Evidence, sample: Batch) -> Mask:
    """The columns whose names do not rule them out as members."""
    columns = evidence.columns
    # "judge" or "tree" says who voted in a long table, but may be one member's name in a wide one.
    named = mask(columns, lambda name: names.rank(name, "member") is not None)
    in_words = {key for key in evidence.true_keys if not is_number(key)}
    voting = (evidence.agreement > 3) | (evidence.share_in(in_words) >= 0.5)
    eligible = ~mask(columns, names.is_other)
    # A weak member is known by its values, if other members beside it have the same.
    alike = evidence.share_in(evidence.true_keys) == 1 if evidence.true_keys else evidence.mark_like
    if np.sum(eligible & alike) > 1:
        voting |= alike & evidence.varied & mask(columns, lambda name: not _RUN.match(name))
    eligible |= named & voting
    if not all(map(names.UNNAMED.fullmatch, sample.columns)):
        eligible &= mask(columns, lambda name: name != "column1")
    return np.asarray(eligible)


def _last_resort(evidence: Evidence, sample: Batch) -> Mask:
    """Columns that can only be members. The check of their labels then says what is amiss."""
    sizes = Counter(map(names.stem, evidence.columns))
    numbered = mask(evidence.columns, lambda name: sizes[names.stem(name)] > 1)
    eligible, following = _eligible(evidence, sample), evidence.agreement > 3
    several = following & (following.sum() > 1)
    for found in (several, eligible & numbered, eligible & (evidence.filled > 0)):
        if found.any():
            return np.asarray(found)
    raise Doubt(f"None of the columns {quoted(sample.columns, 12)} holds votes.", about=ANYTHING)


def _cost_columns(members: tuple[str, ...], free: list[str]) -> tuple[str, ...]:
    """Columns such as "gpt_tokens", if every member has one."""
    by_key = {names.key(name): name for name in free}
    for form in ("{}_tokens", "tokens_{}", "{}_cost", "cost_{}") if free else ():
        keys = [form.format(names.key(member)) for member in members]
        if all(key in by_key for key in keys):
            return tuple(by_key[key] for key in keys)
    return ()
