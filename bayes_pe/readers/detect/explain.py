"""A reading must explain the file: what it leaves out must be unable to change the figures."""

from dataclasses import replace
from itertools import compress

import numpy as np

from bayes_pe.answers.labels import normalise, quoted
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import as_set, code_named, code_table, is_nested, is_prose
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.believe import not_class_counts
from bayes_pe.readers.detect.doubt import Doubt
from bayes_pe.readers.detect.earn import check_members
from bayes_pe.readers.detect.evidence import FEW, Evidence, gather, gather_table, without_inert
from bayes_pe.readers.detect.failures import check_listed_failures
from bayes_pe.readers.detect.ids import check_ids
from bayes_pe.readers.detect.left_out import check_left_out
from bayes_pe.readers.detect.lists import first_votes
from bayes_pe.readers.detect.marks import are_marks, marked_right
from bayes_pe.readers.detect.plan import Plan


def explain(plan: Plan, sample: Batch, alone: bool = True) -> Plan:
    """Raise a `Doubt` unless the plan accounts for the sample. `alone`: it is the only file."""
    flat = [name for name in plan.free(sample.columns) if not is_nested(sample[name])]
    if plan.count is not None:
        check_ids(plan, sample, flat, alone)
        return plan
    if len(sample) == 1 and plan.guessed and any(map(is_nested, sample.columns.values())):
        reason = f"It is read as one example, whose votes are in {quoted(plan.vote_columns)}."
        raise Doubt(reason, plan.spelled_out, about=["votes"])
    others = [] if plan.stated else without_inert(plan, sample, flat)
    others = [name for name in others if not is_prose(sample[name])]
    evidence = _votes(plan, sample, others)
    _check_not_fractions(plan, evidence)
    if plan.graded or not plan.scored:
        _check_truth_unused(plan, sample, evidence)
        evidence = replace(evidence, truth=evidence.consensus(slice(None)))
    elif plan.layout != "lists" and not plan.classes:
        _check_answers(plan, sample, evidence)
    if plan.layout == "wide" and not plan.options.columns:
        check_members(plan, evidence, alone)
    check_ids(plan, sample, flat, alone)
    if plan.layout == "lists" and not (plan.stated or plan.graded or plan.options.failed_if):
        check_listed_failures(plan, sample)
    return check_left_out(plan, sample, evidence, others) if others else plan


def _votes(plan: Plan, sample: Batch, others: list[str]) -> Evidence:
    if plan.layout in ("wide", "long"):
        return gather(plan, sample, plan.vote_columns)
    # Lists are slow to take apart, and only marks are judged by their values.
    if not (plan.layout == "lists" and plan.graded and not plan.marked and others):
        return gather(plan, sample, [])
    table = first_votes(plan, sample)
    return gather_table(plan, sample, [str(plan.answer)] * table.codes.shape[1], table)


def _check_not_fractions(plan: Plan, evidence: Evidence) -> None:
    fractions = evidence.fractions - evidence.true_keys
    said = plan.options.cells or plan.marked or plan.options.reading.open_ended is not None
    if said or len(fractions) < FEW or len(evidence.true_keys) > 20:
        return
    if 2 * (numeric := evidence.share_in(fractions) > 0.3).sum() > len(numeric):
        columns = quoted(compress(evidence.columns, numeric))
        reason = f"The values in {columns} look like probabilities or features, not answers."
        raise Doubt(reason, {"cells": "probabilities"}, plan.spelled_out | {"open_ended": True})


def _check_truth_unused(plan: Plan, sample: Batch, evidence: Evidence) -> None:
    """Beside a truth, what passes for marks may be answers."""
    truth = plan.truths(sample)
    if not plan.graded or truth is None or plan.options.cells or plan.options.mark:
        return
    truths = set(map(normalise, truth.texts)) - {""}
    if plan.guessed_marks:
        digits = plan.layout == "wide" and "1" in code_table(sample, plan.members[:9]).texts
        unsure = len(truths) <= 2 or (bool(truths & {"0", "1"}) and digits)
    else:
        sure = all(names.hints(name, "correct") for name in plan.vote_columns)
        unsure = are_marks(truth) and (not sure or bool((evidence.agreement > 3).any()))
    if unsure:
        column = plan.mark or plan.vote_columns[0]
        answers = {"columns": plan.members} if plan.layout == "wide" else {"answer": column}
        raise Doubt(
            f"{quoted(plan.vote_columns)} may hold answers or right/wrong marks. As marks, they "
            f"would make no use of the truth, which holds {quoted(sorted(truth.texts))}.",
            answers | {"cells": "answers"},
            {"cells": "marks"},
        )


def _check_answers(plan: Plan, sample: Batch, evidence: Evidence) -> None:
    """The votes must be written as the truth is, and any marks must agree with it."""
    options, columns = plan.options, evidence.columns
    if plan.layout == "wide" and options.cells is None and not options.columns:
        not_class_counts(code_table(sample, columns), columns, plan.truths(sample))
    listed = [key for key in evidence.keys if key[0].isalpha() and len(key) < 200]
    if options.cells is None and len(set(map(as_set, listed))) < len(listed):
        reason = "Some answers list the same labels in different orders, so they may be sets."
        raise Doubt(reason, {"cells": "sets"}, {"cells": "answers"})
    mark = plan.mark or next(iter(plan.marks), None)
    if not (mark and plan.marked and plan.has_truth) or options.mark:
        return
    marks = marked_right(code_named(sample, mark))
    answers = evidence.cells[:, 0]
    cast = (answers >= 0) & (evidence.truth >= 0)
    clashes = cast & (marks != (answers == evidence.truth))
    unequal = marks[cast & (answers != evidence.truth)]
    if names.hints(mark, "correct") or unequal.sum() < 0.9 * len(unequal):
        # A grader may accept another spelling of the truth, but not another class.
        clashes &= ~marks | (np.isin(answers, evidence.truth) & (not evidence.open_ended))
    if clashes.sum() >= max(3, 0.05 * len(sample)):
        reason = f"{mark!r} is named like a grader's marks, but often contradicts the truth."
        raise Doubt(reason, {"ignore": (mark,)}, {"mark": mark, "answer": columns[0]})
