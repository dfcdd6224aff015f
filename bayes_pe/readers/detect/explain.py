"""A reading must explain the file: what it leaves out must be unable to change the figures."""

import re
from dataclasses import replace
from itertools import compress

import numpy as np

from bayes_pe.notes import Note
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import (
    as_set,
    code_named,
    code_table,
    distinct,
    failed_cells,
    is_nested,
    is_prose,
)
from bayes_pe.readers.columns.entries import unpack_cells
from bayes_pe.readers.columns.paths import as_objects
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.believe import not_class_counts
from bayes_pe.readers.detect.doubt import Doubt, Way
from bayes_pe.readers.detect.earn import check_members
from bayes_pe.readers.detect.evidence import FEW, Evidence, gather, gather_table
from bayes_pe.readers.detect.lists import first_votes
from bayes_pe.readers.detect.long import varies
from bayes_pe.readers.detect.marks import are_marks
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.votes.labels import MARKS, is_number, normalise, quoted

_FAILED = {"error", "errored", "failed", "timeout", "invalid", "rejected", "cancelled", "skipped"}


def explain(plan: Plan, sample: Batch, alone: bool = True) -> Plan:
    """Raise a `Doubt` unless the plan accounts for the sample. `alone`: it is the only file."""
    flat = [name for name in plan.free(sample.columns) if not is_nested(sample[name])]
    if len(sample) == 1 and plan.guessed and any(map(is_nested, sample.columns.values())):
        reason = f"It is read as one example, whose votes are in {quoted(plan.vote_columns)}."
        raise Doubt(reason, plan.spelled_out, about=["votes"])
    others = [] if plan.stated else [name for name in flat if not is_prose(sample[name])]
    evidence = _votes(plan, sample, others)
    _check_not_fractions(plan, evidence)
    if plan.graded or not plan.scored:
        _check_truth_unused(plan, sample, evidence)
        evidence = replace(evidence, truth=evidence.consensus(slice(None)))
    elif plan.layout != "lists" and not plan.classes:
        _check_answers(plan, sample, evidence)
    if plan.layout == "wide" and not plan.options.columns:
        check_members(plan, evidence, alone)
    _check_ids(plan, sample, flat, alone)
    if plan.layout == "lists" and not (plan.stated or plan.graded or plan.options.failed_if):
        _check_listed_failures(plan, sample)
    if not others:
        return plan
    rest = gather(plan, sample, others, beside=evidence)
    for at, name in compress(enumerate(others), rest.varied):
        for role, ways in (
            ("say which votes failed", _as_failure(plan, sample, evidence, rest, at)),
            ("be the truth or a vote", _as_rival(plan, sample, evidence, rest, at)),
            ("be a member's probability", _as_probability(plan, rest, at)),
        ):
            if ways:
                reason = f"{name!r} is not read, but could {role}."
                raise Doubt(reason, *ways, {"ignore": (name,)})
    return plan.noting(*_coded_members(plan, rest))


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
    if not plan.graded or truth is None or plan.count or plan.options.cells or plan.options.mark:
        return
    truths = set(map(normalise, truth.texts)) - {""}
    if plan.guessed_marks:
        digits = (
            plan.layout != "lists"
            and not code_named(sample, evidence.columns[0]).texts[0].isalpha()
        )
        unsure = len(truths) <= 2 or (truths & {"0", "1"} and digits)
    else:
        sure = all(names.hints(name, "correct") for name in plan.vote_columns)
        unsure = are_marks(truth) and (not sure or (evidence.agreement > 3).any())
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
    coded = code_named(sample, mark)
    marks = np.array([MARKS.get(normalise(text), False) for text in coded.texts])[coded.codes]
    answers = evidence.cells[:, 0]
    clashes = (marks != (answers == evidence.truth)) & (answers >= 0) & (evidence.truth >= 0)
    if names.hints(mark, "correct"):
        # A grader may accept another spelling of the truth, but not another class.
        clashes &= ~marks | (np.isin(answers, evidence.truth) & (not evidence.open_ended))
    if clashes.sum() >= max(3, 0.05 * len(sample)):
        reason = f"{mark!r} is named like a grader's marks, but often contradicts the truth."
        raise Doubt(reason, {"ignore": (mark,)}, {"mark": mark, "answer": columns[0]})


def _check_ids(plan: Plan, sample: Batch, others: list[str], alone: bool) -> None:
    """No column that is left out may tell examples apart better than the reading does."""
    options, rows = plan.options, len(sample)
    if options.ids or options.clusters or plan.frequency or rows < FEW:
        return
    examples = distinct(sample, plan.ids) if plan.ids else rows
    if plan.layout == "long" and examples < rows:
        return _check_not_merged(plan, sample, others, examples)
    single = plan.layout == "long" or (plan.layout == "wide" and len(plan.members) == 1)
    if not single and examples > rows / 2:
        others = [c for c in others if names.rank(c, "id") in (0, 1, 2) and plan.truth]
        others = [] if plan.ids else others
    elif not single:
        others = list(plan.ids)
    least = distinct(sample, [plan.truth]) if plan.truth else 1
    for name in others:
        named = names.rank(name, "id") is not None
        described = names.is_metadata(name) and not names.hints(name, "id")
        if not named and (described or (plan.ids and not alone)):
            continue
        many = (
            least + (least <= 2 or not (named or alone)) <= distinct(sample, [name]) <= rows / 1.5
        )
        if many and not (plan.truth and varies(sample, [name], plan.truth)):
            ways: list[Way] = [{"ids": (name,)}] if single else [{"cells": "sets"}] * plan.aliased
            raise Doubt(
                f"Each row is read as an example, but {name!r} repeats, and could name it.",
                *ways,
                {"ignore": (name,)} if single else {"clusters": name},
                about=["ids" if single else "votes"],
            )


def _check_not_merged(plan: Plan, sample: Batch, others: list[str], examples: int) -> None:
    numbered = [*plan.ids, *plan.member, *names.named(others, "repeat")]
    if (plan.key and plan.key.shared) or distinct(sample, numbered) == len(sample):
        return
    for name in others:
        # It has an id's name; or its groups of rows lie within examples, or hold each member once.
        values = distinct(sample, [name])
        inside = values == distinct(sample, [*plan.ids, name]) and not names.has_role(name)
        once = plan.member and distinct(sample, [name, *plan.member]) == len(sample)
        if not (names.named([name], "id") or ((inside or once) and values <= len(sample) / 1.5)):
            continue
        # An id for each vote is no rival to one that fixes the truth.
        most = len(sample) - 1 if plan.truth and plan.n_truths > 1 else len(sample)
        if examples < distinct(sample, [*plan.ids, name]) <= most:
            raise Doubt(
                f"{quoted(plan.ids)} is read as the example, but {name!r} tells its rows apart.",
                *({"ids": ids} for ids in ((name,), (*plan.ids, name), plan.ids)),
                about=["ids"],
            )


def _as_rival(plan: Plan, sample: Batch, votes: Evidence, rest: Evidence, at: int) -> list[Way]:
    """A column that follows the truth, and is no copy of it or of the votes."""
    name, cells = rest.columns[at], rest.cells[:, at]
    if rest.agreement[at] <= 3 or names.hints(name, "blend") or names.owner(name, plan.members):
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


def _as_failure(plan: Plan, sample: Batch, votes: Evidence, rest: Evidence, at: int) -> list[Way]:
    """A column named like a flag of failure, or one that singles out votes which look failed."""
    name = rest.columns[at]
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
    shared = (
        r"[\W_]*".join((names.predictor(owner) or names.key(owner)).split("_")) if owner else "(?!)"
    )
    ways: list[Way] = [
        {"failed_if": re.sub(shared, "*", c, count=1, flags=re.IGNORECASE)} for c in conditions
    ]
    graders = ways and len(votes.columns) == 1 and are_marks(coded) and not named
    return [*ways, {"mark": name, "answer": votes.columns[0]}] if graders else ways


def _check_listed_failures(plan: Plan, sample: Batch) -> None:
    """Flags for the votes of a list are in a list beside it, or in each vote's own object."""
    root = str(plan.answer).partition(".*")[0]
    firsts = [cell[0] for cell in as_objects(sample[root]) if isinstance(cell, list) and cell]
    fields = {field for entry in firsts if isinstance(entry, dict) for field in entry}
    paths = [f"{root}.*.{field}" for field in fields]
    for name in sorted([*plan.ignored, *paths]):
        if names.hints(name.rpartition(".")[2], "failure") and is_nested(sample[name]):
            entries = unpack_cells(sample, name)
            flags = entries.second if entries.form == "mapping" else entries.first
            if not is_nested(flags) and failed_cells(flags, name).any():
                reason = f"{name!r} is not read, but could say which votes failed."
                raise Doubt(reason, {"failed_if": name}, plan.spelled_out)


def _look_failed(votes: Evidence, rows: np.ndarray) -> bool:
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


def _coded_members(plan: Plan, rest: Evidence) -> list[Note]:
    """No option reads a member that was saved as the numbers of its classes, so it is named."""
    if plan.layout != "wide" or plan.graded or any(map(is_number, rest.true_keys)):
        return []
    codes = rest.share_in(set(map(str, range(len(rest.true_keys) + 1)))) == 1
    found = [c for c in compress(rest.columns, codes) if not names.is_other(c)]
    message = (
        f"{quoted(found)} is left out: it holds codes, not labels, as R writes a factor. If it is "
        "a member, save its labels; if not, --ignore it."
    )
    return [Note("coded_column", message)] if found and not rest.open_ended else []
