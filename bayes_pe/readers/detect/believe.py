"""Whether a reading is believable. Where another is plausible, the user is asked which it is."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np

from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import code_table, distinct, is_nested
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.evidence import mask
from bayes_pe.readers.detect.long import varies
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.votes.coding import Coded
from bayes_pe.votes.labels import FAILURES, normalise, quoted
from bayes_pe.votes.tally import Tally

#: What the whole table showed that is only a warning for an array, and for a file is a question.
_QUESTIONS = {"unvoted_truth", "stray_answers", "whole_responses", "no_answers"}
_JUDGE = re.compile(r"(?:^|_)(?:humans?|manual|experts?|gold|truth|reference|oracle)(?:_|$)")


def believe_plan(plan: Plan, sample: Batch) -> None:
    """Test the roles against the sample that they were guessed from."""
    if plan.layout == "wide" and not plan.options.columns:
        table = code_table(sample, plan.members)
        _not_constant(plan, table, sample)
        _not_empty(plan, table)
        if plan.graded:
            _not_verdicts(plan)
        elif plan.options.cells is None:
            if not (plan.scored or plan.has_truth):
                _all_members(plan, table)
            not_class_counts(table, plan.members, plan.truths(sample))
    single = len(plan.members) == 1 and plan.layout == "wide"
    if single or (plan.layout == "long" and distinct(sample, plan.ids) == len(sample)):
        _no_other_id(plan, sample)


def believe_tally(tally: Tally, plan: Plan | None = None, scored: bool = True) -> list[Note]:
    """Test the reading against all the votes, and return what is left to warn of."""
    for note in tally.notes:
        if note.code in _QUESTIONS and note.kind == "input":
            raise InputError(note.message)
    if tally.kind == "graded" or tally.n_examples < 50 or not scored:
        return []
    right, asked = (tally.weight * votes for votes in (tally.k, tally.n))
    recalls, chance = [right.sum() / asked.sum()], 0.0
    if tally.classes:
        right, asked = tally.by_class(right), tally.by_class(asked)
        recalls = list(right[asked > 0] / asked[asked > 0])
        # However members guess, their mean recall over the true classes is at most this.
        chance = 1 / len(recalls) if len(recalls) > 1 else -1
    if np.mean(recalls) > chance + 0.015:
        return []
    message = "The members are right no more often than by chance."
    others = names.named(plan.ignored, "truth") if plan and plan.options.truth is None else []
    if plan and others and names.rank(plan.truth or "truth", "truth"):
        raise InputError(
            f"{message} The truth may be {quoted(others)} and not {plan.truth!r}. Name it in "
            "--truth (truth=)."
        )
    advice = "Check that the columns are votes, and that they line up with the truth's labels."
    return [Note("chance_level", f"{message} {advice}")]


def not_class_counts(table: Coded, columns: Sequence[str], truth: Coded | None) -> None:
    """Refuse rows of whole numbers that have one total, or that stand under the classes' names."""
    keys = [normalise(text) or "0" for text in table.texts]
    if truth is None or table.gaps or not all(key.isdecimal() and len(key) < 7 for key in keys):
        return
    values, classes = np.array(keys, int)[table.codes], set(map(normalise, truth.texts)) - {""}
    if len(values) < 8 or len(columns) < len(classes) or values.max() < 2:
        return
    even = np.ptp(values.sum(axis=1)) == 0 and np.ptp(values, axis=0).any()
    strays = np.mean([key not in classes for key in np.array(keys)[table.codes[:200].ravel()]])
    if even or (classes <= set(map(normalise, columns)) and strays > 0.15):
        raise InputError(
            "Each row looks like the number of votes for each class, not like members' answers. If "
            "so, give --cells counts (cells='counts'); if not, --cells answers."
        )


def _not_constant(plan: Plan, table: Coded, sample: Batch) -> None:
    """Columns that never change, beside others that do, describe the run and do not vote."""
    stems = set(map(names.stem, plan.members))
    plain = all(map(names.says_mark, plan.members)) or (len(stems) == 1 and "#" in min(stems))
    if plain or len(sample) < 8 or np.ptp(table.codes, axis=0).any():
        return
    free = [c for c in plan.free(sample.columns) if not is_nested(sample[c])]
    if varied := [c for c in free if 1 < distinct(sample, [c]) < len(sample)]:
        raise InputError(
            f"{quoted(plan.members)} could be votes, but never change, while {quoted(varied)} do. "
            "Name the votes in --columns (columns=), and the truth in --truth (truth=)."
        )


def _not_empty(plan: Plan, table: Coded) -> None:
    """Only in a sparse table is a member likely to have cast no vote."""
    blank = np.array([not text for text in table.texts])[table.codes]
    empty = list(compress(plan.members, blank.all(axis=0)))
    if empty and len(blank) >= 8 and blank.mean() <= 0.5 and plan.options.reading.missing is None:
        raise InputError(
            f"Column {quoted(empty)} is wholly empty. Leave it out with --ignore (ignore=), or if "
            "each of its votes failed, give --missing abstain."
        )


def _not_verdicts(plan: Plan) -> None:
    """With no truth, True and False may be judges' verdicts, and one column the human's."""
    judges = [name for name in plan.members if _JUDGE.search(names.key(name))]
    unsaid = not plan.has_truth and plan.options.cells is None
    if unsaid and 0 < len(judges) < len(plan.members) and not any(map(names.says_mark, judges)):
        raise InputError(
            f"{quoted(judges)} may be the truth, and the other columns verdicts. If so, name it in "
            "--truth (truth=). If every column marks votes right or wrong, give --cells marks."
        )


def _all_members(plan: Plan, table: Coded) -> None:
    """With no truth to test them by, a column that may be the truth or a setting is asked about."""
    if len(set(map(names.stem, plan.members))) == 1:
        return
    steady = (np.ptp(table.codes, axis=0) == 0) & (len(table.codes) >= 8)
    blank = np.array([normalise(text) in {"", *FAILURES} for text in table.texts])[table.codes[0]]
    odd = (steady & ~blank) | mask(plan.members, lambda name: bool(_JUDGE.search(names.key(name))))
    if odd.any() and not odd.all():
        raise InputError(
            f"{quoted(compress(plan.members, odd))} may be the truth or a detail of the run, and "
            "not a member. Name the members in --columns (columns=), or it in --ignore (ignore=)."
        )


def _no_other_id(plan: Plan, sample: Batch) -> None:
    """One vote an example is hard to believe if another id repeats, and fixes the truth."""
    if plan.options.ids or plan.truth is None:
        return
    least = distinct(sample, [plan.truth])
    for name in names.named(plan.free(sample.columns), "id"):
        values = 0 if is_nested(sample[name]) else distinct(sample, [name])
        if least < values <= len(sample) / 2 and not varies(sample, [name], plan.truth):
            raise InputError(
                f"Each row is read as an example with one vote, but {name!r} repeats, each time "
                f"with the same truth. Name what tells examples apart in --id (ids=), as in "
                f"--id {name}."
            )
