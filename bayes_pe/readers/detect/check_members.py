"""Members that were found by their values must behave like members, and be named alike."""

from collections import Counter
from itertools import compress

import numpy as np

from bayes_pe.answers.labels import MARKS, is_number, quoted
from bayes_pe.readers.columns import names
from bayes_pe.readers.detect.evidence import FEW, TELLING, Evidence, Mask, mask
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.errors import ANYTHING, Doubt, NoTruthError, Topic


def check_members(plan: Plan, evidence: Evidence, alone: bool) -> None:
    """Doubt the members in `evidence`. A file that is not `alone` may well hold only one."""
    members = evidence.columns
    if len(members) == 1:
        if plan.guessed and (alone or plan.guessed_marks) and len(evidence.cells) >= FEW:
            reason = f"Only {members[0]!r} passes for votes, and it is not named like them."
            raise Doubt(reason, plan.spelled_out, about=(*ANYTHING, "ids"))
        return
    if plan.guessed_marks and not plan.has_truth and len(evidence.cells) >= FEW:
        _check_marks(plan, evidence)
    if suspects := _weakest_first(evidence, odd := _odd(plan, evidence)):
        needs: tuple[Topic, ...] = ("truth",) if plan.scored and not plan.has_truth else ()
        # A suspect that only breaks the pattern of the names is likely to be a member.
        others = odd & (_hinted(members) | _unrelated(plan, evidence) | _blends(plan, evidence))
        rest = plan.spelled_out | {"columns": tuple(compress(members, ~others))}
        raise Doubt(
            f"{quoted(suspects)} may be a member, or else the truth, a blend of the members or a "
            "detail of the example.",
            *([rest] if 0 < others.sum() < len(suspects) else []),
            {"ignore": tuple(suspects)},
            plan.spelled_out,
            *({"ignore": (name,)} for name in suspects[:4]),
            about=ANYTHING if odd.all() else needs,
        )


def _less(members: list[str], suspects: list[str]) -> tuple[str, ...]:
    return tuple(name for name in members if name not in suspects)


def _weakest_first(evidence: Evidence, columns: Mask) -> list[str]:
    order = np.argsort((evidence.cells == evidence.truth[:, None]).sum(axis=0), kind="stable")
    return [evidence.columns[at] for at in order if columns[at]]


def _check_marks(plan: Plan, evidence: Evidence) -> None:
    """With no truth, only their names tell marks from 0/1 answers, and from the truth of those."""
    members = evidence.columns
    if all(names.hints(name, "answer") for name in members):
        reason = f"{quoted(members)} are named like answers, but no column like their truth."
        raise NoTruthError(reason, {"cells": "marks"}, about=["truth"])
    unknown = ~_plain(members) & _unnumbered(members) & evidence.varied
    hinted = mask(members, lambda name: names.hints(name, "truth") and not names.says_mark(name))
    if suspects := _weakest_first(evidence, hinted if hinted.any() else unknown):
        # The truth agrees most with the vote, and a mere flag least.
        raise Doubt(
            f"{quoted(suspects)} may be the truth, and the other columns answers and not marks.",
            *({"truth": name} for name in suspects[:-4:-1]),
            plan.spelled_out,
            *({"cells": "marks", "columns": _less(members, suspects[:n])} for n in (1, 2, 3)),
            about=["truth", "cells", "votes"],
        )


def _odd(plan: Plan, evidence: Evidence) -> Mask:
    """The columns that neither their names nor their values show to be members like the rest."""
    members = evidence.columns
    odd = _hinted(members)
    # Only in a sparse table is a member likely to have cast no vote.
    dense = 2 * evidence.filled.sum() > evidence.cells.size >= FEW * len(members)
    odd |= (evidence.filled == 0) & ~evidence.all_failed & (dense and not plan.reading.missing)
    sizes = Counter(map(names.family, members))
    if len(sizes) == 1:
        return odd
    single = mask(members, lambda name: sizes[names.family(name)] == 1)
    unlike = single & (2 * single.sum() < len(members)) | bool(names.named(members, "answer"))
    if len(evidence.cells) >= FEW:
        unlike |= single & ~evidence.varied & (len(evidence.true_keys) > 1)
    # A series beside named models may be the options of a question, or its features.
    unlike |= ~single & (_plain(members).sum() > 1)
    if plan.graded:
        unlike |= 2 * _plain(members).sum() > len(members)
    if len(evidence.cells) >= TELLING:
        copies = (evidence.cells == evidence.truth[:, None]).all(axis=0)
        unlike |= single & (_blends(plan, evidence) | (copies & (len(evidence.true_keys) > 1)))
        unlike |= _unnumbered(members) & _unrelated(plan, evidence)
    return np.asarray(odd | (unlike & ~_plain(members)))


def _hinted(members: list[str]) -> Mask:
    """The columns that are named like the truth or a blend, unless all of them are."""
    kinds = [[names.hints(c, kind) for c in members] for kind in ("truth", "blend", "summary")]
    return np.any([np.logical_and(kind, not all(kind)) for kind in kinds], axis=0)


def _plain(members: list[str]) -> Mask:
    return mask(members, lambda name: names.hints(name, "model") or names.says_mark(name))


def _unnumbered(members: list[str]) -> Mask:
    """Columns outside the one numbered series that holds most of the members."""
    family, size = Counter(map(names.family, members)).most_common(1)[0]
    series = 2 * size > len(members) and "#" in family
    return mask(members, lambda name: not series or names.family(name) != family)


def _unrelated(plan: Plan, evidence: Evidence) -> Mask:
    """Columns of numbers or marks that do not follow the truth, or the vote that stands for it."""
    if plan.classes:
        named = mask(evidence.columns, lambda name: names.hints(name, "probability"))
        return np.asarray(
            ~named & (evidence.separation < 3) & (plan.scored and 1 < len(evidence.true_keys) <= 20)
        )
    words = {key for key in evidence.true_keys if not is_number(key) and key not in MARKS}
    shown = (evidence.agreement > 3) | (evidence.share_in(words) >= 0.5)
    return np.asarray(~shown & (evidence.filled >= TELLING) & (len(evidence.true_keys) > 1))


def _blends(plan: Plan, evidence: Evidence) -> Mask:
    """Columns that are never outvoted while the rest often are; or a weighted mean of the rest."""
    if plan.classes:
        values = evidence.numbers[evidence.cells]
        values = values[~np.isnan(values).any(axis=1)]
        extreme = (values == values.min(axis=1)[:, None]) | (values == values.max(axis=1)[:, None])
        inside = ~extreme[np.ptp(values, axis=1) > 0.1].any(axis=0)
        for at in np.flatnonzero(inside):
            others = np.delete(values, at, axis=1)
            fitted = others @ np.linalg.lstsq(others, values[:, at], rcond=None)[0]
            inside[at] = np.allclose(fitted, values[:, at], atol=0.02)
        return np.asarray(inside)
    outvoted = (evidence.cells != evidence.consensus(slice(None))[:, None]) & (evidence.cells >= 0)
    times = outvoted[2 * outvoted.sum(axis=1) < len(evidence.columns)].sum(axis=0)
    return np.asarray((times == 0) & (np.sort(times)[1] >= 3))
