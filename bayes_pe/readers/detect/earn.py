"""Members that were found by their values must earn their place."""

from collections import Counter
from itertools import compress

import numpy as np

from bayes_pe.readers.columns import names
from bayes_pe.readers.detect.believe import ANYTHING, TELLING
from bayes_pe.readers.detect.doubt import Doubt, Way
from bayes_pe.readers.detect.evidence import Evidence, Mask, mask
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.votes.labels import MARKS, is_number, quoted

#: Fewer rows than this say nothing about a column.
FEW = 8


def check_members(plan: Plan, evidence: Evidence, alone: bool) -> None:
    """Doubt the members in `evidence`. A file that is not `alone` may well hold only one."""
    members = evidence.columns
    if len(members) == 1:
        if plan.guessed and (alone or plan.guessed_marks) and len(evidence.cells) >= FEW:
            reason = f"Only {members[0]!r} passes for votes, and it is not named like them."
            raise Doubt(reason, plan.spelled_out, about=("truth", "votes", "ids"))
        return
    if plan.guessed_marks and all(names.hints(name, "answer") for name in members):
        reason = f"{quoted(members)} are named like answers, but no column like their truth."
        raise Doubt(reason, {"cells": "marks"}, about=["truth"])
    if not (odd := _odd(plan, evidence)).any():
        return
    suspects = list(compress(members, odd))
    ways: list[Way] = [{"ignore": (name,)} for name in suspects[:4]]
    ways = [{"ignore": tuple(suspects)}, plan.spelled_out, *ways]
    truths = [{"truth": name} for name in compress(members, odd & evidence.varied)]
    raise Doubt(
        f"{quoted(suspects)} may be a member, or else the truth, a blend of the members or a "
        "detail of the example.",
        *(truths[:6] if plan.scored and not plan.has_truth else ()),
        *ways,
        about=ANYTHING if odd.all() else (),
    )


def _odd(plan: Plan, evidence: Evidence) -> Mask:
    """The columns that neither their names nor their values show to be members like the rest."""
    members = evidence.columns
    families = [names.family(name) for name in members]
    sizes = Counter(families)
    odd = np.zeros(len(members), bool)
    for role in ("truth", "blend"):
        hinted = mask(members, lambda name, role=role: names.hints(name, role))  # type: ignore[misc]
        odd |= hinted & (not hinted.all())
    # Only in a sparse table is a member likely to have cast no vote.
    dense = 2 * evidence.filled.sum() > evidence.cells.size >= FEW * len(members)
    odd |= (evidence.filled == 0) & ~evidence.all_failed & (dense and not plan.reading.missing)
    if len(sizes) == 1:
        return odd
    plain = mask(members, lambda name: names.hints(name, "model") or names.says_mark(name))
    single = np.array([sizes[family] == 1 for family in families], bool)
    answers = mask(members, lambda name: names.rank(name, "answer") is not None)
    outsiders = single & (2 * single.sum() < len(members))
    odd |= ~plain & (outsiders | answers.any())
    if len(evidence.cells) < FEW:
        return odd
    if plan.guessed_marks and not plan.has_truth:
        # Nothing in the values tells a column of marks from the truth of 0/1 answers.
        odd |= ~plain & _unnumbered(members, sizes)
    constant = ~evidence.varied & ~evidence.all_failed
    odd |= constant & single & ~plain
    if len(plan.classes) <= 2:
        words = {key for key in evidence.true_keys if not is_number(key) and key not in MARKS}
        shown = (np.abs(evidence.agreement) > 3) | (evidence.share_in(words) >= 0.5)
        odd |= ~(plain | shown) & (evidence.filled >= TELLING) & _unnumbered(members, sizes)
        odd |= single & ~plain & (_blends(evidence) | _copies_truth(plan, evidence))
    return odd


def _unnumbered(members: list[str], sizes: Counter[str]) -> Mask:
    """Columns outside the one numbered series that holds most of the members."""
    family, size = sizes.most_common(1)[0]
    series = 2 * size > len(members) and "#" in family
    return mask(members, lambda name: not series or names.family(name) != family)


def _copies_truth(plan: Plan, evidence: Evidence) -> Mask:
    same = (evidence.cells == evidence.truth[:, None]).all(axis=0)
    return np.asarray(same & (plan.has_truth and len(evidence.cells) >= TELLING))


def _blends(evidence: Evidence) -> Mask:
    """A column that is never outvoted, while every other one often is, may be their vote."""
    outvoted = (evidence.cells != evidence.consensus(slice(None))[:, None]) & (evidence.cells >= 0)
    times = outvoted[2 * outvoted.sum(axis=1) < len(evidence.columns)].sum(axis=0)
    return np.asarray((times == 0) & (np.sort(times)[1] >= 3))
