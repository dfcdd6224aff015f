"""A plan must obey the options, account for the sample, and give believable figures."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from bayes_pe.answers.coding import Coded
from bayes_pe.answers.labels import as_set, normalise, quoted
from bayes_pe.notes import Note
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import code_named, code_table, is_nested, is_prose
from bayes_pe.readers.columns.options import Options, flag, refuse
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.check_members import check_members
from bayes_pe.readers.detect.check_unread import check_ids, check_listed_failures, check_unread
from bayes_pe.readers.detect.evidence import (
    FEW,
    TELLING,
    Evidence,
    are_marks,
    gather,
    gather_table,
    marked_right,
    without_inert,
)
from bayes_pe.readers.detect.lists import first_votes
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.errors import ANYTHING, Doubt
from bayes_pe.votes.tally import Tally

AT_CHANCE = "The members are right no more often than by chance."
_COLUMNS = ("answer", "mark", "count", "frequency", "costs", "member", "columns")


def check_plan(plan: Plan, sample: Batch, alone: bool = True) -> Plan:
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
    if plan.truth and plan.guessed and len(plan.members) == 1:
        # One column of votes beside an id that repeats is a long table, before anything else.
        check_ids(plan, sample, flat, alone)
    if plan.layout == "wide" and not plan.options.columns:
        check_members(plan, evidence, alone)
    check_ids(plan, sample, flat, alone)
    if plan.layout == "lists" and not (plan.stated or plan.graded or plan.options.failed_if):
        check_listed_failures(plan, sample)
    return check_unread(plan, sample, evidence, others) if others else plan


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
    truths = truth.key_set()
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
        check_not_class_counts(code_table(sample, columns), columns, plan.truths(sample))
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


def check_figures(tally: Tally, plan: Plan | None = None, scored: bool = True) -> list[Note]:
    """Test the reading against all the votes, and return what is left to warn of."""
    found = {note.code: note.message for note in tally.notes if note.kind == "input"}
    for code in ("no_answers", "unvoted_truth", "stray_answers"):
        if code in found:
            raise Doubt(found[code], about=["labels"])
    if "whole_responses" in found:
        raise Doubt("The votes are whole responses, which seldom agree.", about=["text", "votes"])
    if tally.kind == "graded" or not scored:
        return []
    unstated = plan is not None and not plan.stated and (plan.implied or not plan.classes)
    if plan and unstated and "labels_never_match" in found and tally.n_examples >= 8:
        raise Doubt("The votes never match the truth.", plan.spelled_out, about=ANYTHING)
    if tally.n_examples < TELLING or _beats_chance(tally, plan):
        return []
    if plan and unstated:
        rivals = names.named(plan.ignored, "truth") + names.named(plan.ignored, "answer")
        if plan.guessed or rivals or "labels_differ" in found:
            raise Doubt(AT_CHANCE, plan.spelled_out, about=ANYTHING)
    advice = "Check that the columns are votes, and that they line up with the truth's labels."
    return [Note("chance_level", f"{AT_CHANCE} {advice}")]


def _beats_chance(tally: Tally, plan: Plan | None) -> bool:
    """However members guess, their mean recall is at most one over the number of truths."""
    right, asked = (tally.weight * votes for votes in (tally.k, tally.n))
    recall = right.sum() / asked.sum()
    truths = plan.n_truths if plan and plan.n_truths and not plan.aliased else np.inf
    if tally.classes:
        right, asked = tally.by_class(right), tally.by_class(asked)
        recall = np.mean(right[asked > 0] / asked[asked > 0])
        truths = int(np.count_nonzero(asked))
    abstained = tally.patterns.abstained @ tally.patterns.mass[:, 0] / (tally.n @ tally.mass[:, 0])
    chance = (1 - abstained) / truths
    # A guess must beat chance by more than independent votes would, one time in twenty.
    margin = 1.645 * np.sqrt(chance * (1 - chance) / (tally.n @ tally.mass[:, 0]))
    unnamed = plan and plan.guessed and not all(names.hints(c, "model") for c in plan.vote_columns)
    return bool(truths < 2 or recall > chance + max(margin if unnamed else 0, 0.015))


def check_not_class_counts(table: Coded, columns: Sequence[str], truth: Coded | None) -> None:
    """Doubt whole numbers that have one total, or whose largest points to the truth."""
    keys = [normalise(text) or "0" for text in table.texts]
    if truth is None or table.gaps or not all(key.isdecimal() and len(key) < 7 for key in keys):
        return
    values = np.array(keys, int)[table.codes]
    true = truth.keys()[: len(values)]
    if not 8 <= len(values) == len(true) or len(columns) < len(set(true)) or values.max() < 2:
        return
    even = np.ptp(values.sum(axis=1)) == 0 and np.ptp(values, axis=0).any()
    largest = np.array([normalise(name) for name in columns])[values.argmax(axis=1)]
    as_answers = np.mean(np.array(keys)[table.codes] == true[:, None])
    if even or np.mean(largest == true) > max(2 * as_answers, 0.5):
        reason = "Each row may hold the number of votes for each class, and not members' answers."
        raise Doubt(reason, {"cells": "counts"}, {"cells": "answers"})


def check_role_options(options: Options, plan: Plan, columns: Sequence[str]) -> None:
    """Refuse an option that the plan makes no use of."""
    counted_ = plan.layout in ("counts", "histogram")
    why = (
        f"the votes are read as {plan.layout}{', right or wrong' * (plan.graded and not counted_)}"
    )
    for name in _COLUMNS:
        given = getattr(options, name) or ()
        asked = names.find_all(columns, [given] if isinstance(given, str) else given, flag(name))
        if not set(plan.columns).issuperset(asked):
            refuse(name, why)
    cells = {"answers": not plan.graded, "marks": plan.graded and not counted_}
    cells |= {"counts": plan.tallied or counted_, "probabilities": bool(plan.classes)}
    cells["sets"] = cells["answers"]
    obeyed = {
        "layout": plan.layout == options.layout or (options.layout == "counts" and counted_),
        "cells": cells.get(str(options.cells)),
        "out_of": counted_,
        "failed_if": not (counted_ or plan.tallied),
        "scores": not (plan.graded or plan.tallied or plan.classes),
        "extract": not plan.graded,
        "ids": plan.layout != "histogram",
        "anonymous": options.anonymous or not (counted_ or plan.tallied),
    }
    for name, done in obeyed.items():
        if getattr(options, name) not in (None, ()) and not done:
            refuse(name, why)
