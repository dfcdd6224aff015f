"""Tables with a row for each vote."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from bayes_pe.answers.labels import normalise, quoted
from bayes_pe.build.class_columns import by_member
from bayes_pe.errors import InputError
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import (
    code_named,
    distinct,
    holds_fractions,
    id_texts,
    is_nested,
)
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.evidence import (
    are_marks,
    are_responses,
    check_not_marks,
    responses_note,
)
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.detect.truth import code_truth, truth_column
from bayes_pe.readers.errors import Doubt, NoTruthError


def id_columns(sample: Batch, columns: Sequence[str]) -> list[str]:
    """The columns that are named like ids, the best first; not those with gaps, if one has none."""
    found = [c for c in names.named(columns, "id") if not is_nested(sample[c])]
    found = [name for name in found if not holds_fractions(sample[name])]
    return [name for name in found if all(code_named(sample, name).texts)] or found


def example_columns(plan: Plan, sample: Batch) -> tuple[str, ...]:
    """The columns that name the example: one whose values repeat, unless the user chose."""
    if plan.options.ids or (plan.key is not None and plan.key.shared):
        return plan.ids
    flat = [name for name in sample.columns if not is_nested(sample[name])]
    candidates = sorted(id_columns(sample, flat), key=lambda c: names.rank(c, "repeat") is not None)
    answers = names.named(flat, "answer")
    if plan.truth and answers != [plan.truth]:
        # An id that spans several truths names a group of examples, if another id does not.
        fixing = [name for name in candidates if not varies(sample, [name], plan.truth)]
        candidates = fixing if set(fixing) & set(plan.ids) else candidates
    repeating = [name for name in candidates if 1 < distinct(sample, [name]) < len(sample)]
    constant = [name for name in candidates if distinct(sample, [name]) == 1 < len(sample)]
    # A column such as "task" may name the whole data set, while "id" names the one example.
    constant = [name for name in constant if not names.rank(name, "id") or len(candidates) == 1]
    return tuple((repeating or constant or plan.ids or _leading_id(plan, sample, flat))[:1])


def _leading_id(plan: Plan, sample: Batch, flat: list[str]) -> list[str]:
    """A first column of any name that has many values, repeats them, and fixes the truth."""
    if plan.truth is None or not flat or flat[0] == plan.truth:
        return []
    truths = len(code_truth(sample, plan.truth).texts)
    many = max(20, 2 * truths) <= distinct(sample, flat[:1]) <= len(sample) / 2
    return flat[:1] if many and not varies(sample, flat[:1], plan.truth) else []


def plan_long(plan: Plan, sample: Batch, likely: Sequence[str]) -> Plan:
    """Choose the columns of a long table. The values in the `likely` ones pass for votes."""
    options = plan.options
    guessed = plan.key is None and options.truth is None
    plan = replace(plan, layout="long", ids=example_columns(plan, sample))
    plan = replace(plan, truth=None) if guessed else plan
    if not plan.ids:
        reason = f"None of the columns {quoted(sample.columns, 12)} is named like the example's id."
        raise Doubt(reason, about=["ids"])
    free = [name for name in plan.free(sample.columns) if not is_nested(sample[name])]
    marks = [name for name in names.named(free, "mark") if are_marks(code_named(sample, name))]
    # Beside marks and no truth, nothing shows that an unnamed column holds answers.
    if (marks or plan.mark) and not (plan.has_truth or truth_column(sample, free)):
        likely = ()
    answers = names.named(free, "answer") or [
        name for name in likely if name in free and name not in marks and not names.has_role(name)
    ]
    if marks or len(answers) > 1:
        answers = [name for name in answers if names.rank(name, "repeat") is None]
    varying = [name for name in answers if varies(sample, plan.ids, name)]
    answers = varying or [c for c in answers if not (marks and names.rank(c, "truth") is not None)]
    plan = replace(plan, answer=plan.answer or next(iter(answers), None))
    if guessed:
        # The truth may be one of the columns that tell examples apart.
        truth = truth_column(sample, [*plan.free(sample.columns), *plan.ids[1:]])
        if truth is None and varying and plan.mark is None:
            # "correct" may hold the right answer, and then it is the same for a whole example.
            steady = [c for c in names.named(free, "mark") if not varies(sample, plan.ids, c)]
            said = code_named(sample, varying[0]).key_set()
            truth = next((c for c in steady if said & code_named(sample, c).key_set()), None)
        plan = replace(plan, truth=truth)
    plan = replace(plan, mark=plan.mark or next(iter(plan.free(marks)), None))
    plan = replace(plan, member=plan.member or _member_columns(plan, sample, plan.free(free)))
    plan = replace(plan, costs=plan.costs or tuple(names.named(plan.free(free), "cost")[:1]))
    if plan.classes and plan.answer:
        _check_probabilities(plan, sample, free)
    return _settle_cells(plan, sample)


def _check_probabilities(plan: Plan, sample: Batch, free: list[str]) -> None:
    """R writes a member's predicted class, and beside it a column for each class's probability."""
    fractions = [name for name in plan.free(free) if holds_fractions(sample[name])]
    if len(plan.classes) > 2 and by_member([*fractions, str(plan.answer)], plan.classes):
        raise InputError(
            "A long table takes one column of probabilities, and this has one for each of "
            f"{quoted(plan.classes)}. Save a file for each member, or a row for each example with "
            f"columns such as 'model_{plan.classes[0]}'."
        )
    fractions = [c for c in fractions if names.hints(c, "probability") or not names.is_metadata(c)]
    labels = code_named(sample, str(plan.answer)).key_set() <= set(map(normalise, plan.classes))
    if fractions and labels and not plan.options.answer:
        reason = f"{plan.answer!r} holds classes, and not their probabilities."
        raise Doubt(reason, *({"answer": name} for name in reversed(fractions)))


def varies(sample: Batch, ids: Sequence[str], name: str) -> bool:
    """Whether a column has several values within one example. A truth's may be lists."""
    keys = code_truth(sample, name).keys()
    pairs = pd.DataFrame({"id": id_texts(sample, ids).to_numpy(False), "key": keys})[keys != ""]
    return bool(pairs.drop_duplicates()["id"].duplicated().any())


def _member_columns(plan: Plan, sample: Batch, free: list[str]) -> tuple[str, ...]:
    """The fewest columns that tell an example's votes apart; none for anonymous samples."""
    people, repeats = names.named(free, "member"), names.named(free, "repeat")
    varied = [name for name in people if distinct(sample, [name]) > 1]
    if not varied:
        if plan.options.anonymous is False:
            return tuple((repeats or people)[:1])
        return tuple(people[:1]) if distinct(sample, plan.ids) == len(sample) else ()
    choices = [(name,) for name in varied] + [(varied[0], name) for name in varied[1:] + repeats]
    return max(choices, key=lambda choice: distinct(sample, [*plan.ids, *choice]))


def _settle_cells(plan: Plan, sample: Batch) -> Plan:
    cells = plan.options.cells
    if plan.answer is None:
        # Beside a truth of 0 and 1, a "score" of 0 and 1 may as well be the answer.
        vague = plan.mark and not plan.options.mark and not names.says_mark(plan.mark)
        truth = plan.truths(sample) if vague and cells != "marks" else None
        if plan.mark is None or (truth is not None and are_marks(truth)):
            reason = f"None of the columns {quoted(sample.columns, 12)} is named like the answer."
            raise Doubt(reason, about=["votes", "truth"])
        return replace(plan, graded=True)
    answers = plan.answers(code_named(sample, plan.answer), sample)
    if plan.mark is not None and not plan.ignores_marks:
        if cells == "marks":
            return replace(plan, answer=None, graded=True)
        if are_responses(plan, sample, answers, code_named(sample, plan.mark)):
            return replace(plan, answer=None, graded=True).noting(responses_note(plan.answer))
        return replace(plan, marked=True)
    if cells == "marks":
        return replace(plan, graded=True)
    if not plan.takes_answers:
        reason = f"There is no truth for the answers in {plan.answer!r}."
        raise NoTruthError(reason, about=["truth", "cells", "votes"])
    if cells is None:
        check_not_marks(answers, plan.truths(sample), plan.answer)
    return replace(plan, mark=None)
