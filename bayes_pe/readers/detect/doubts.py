"""What may be wrong in the first guess about a wide table."""

from collections import Counter
from itertools import compress

import numpy as np

from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import code_table
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.evidence import Evidence, Mask, mask
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.votes.labels import MARKS, is_number, quoted


def settle_cells(
    plan: Plan, evidence: Evidence, found: Mask, graded: bool, sample: Batch
) -> tuple[Plan, bool]:
    """Tell 0/1 answers from 0/1 marks, where the truth is known."""
    members = list(compress(evidence.columns, found))
    if all(map(names.says_mark, members)):
        return plan, graded
    if not (keys := evidence.keys_in(found)) or not keys <= MARKS.keys():
        return plan, graded
    in_words = any(text.isalpha() for text in code_table(sample, members[:20]).texts)
    unsure = InputError(
        f"The cells hold {quoted(sorted(keys))} and the truth {quoted(sorted(evidence.true_keys))}"
        ", so they may be answers or right/wrong marks. For marks, give --cells marks "
        "(cells='marks'). For answers, write them as the truth does and give --cells answers."
    )
    if graded:
        # Marks are mostly right on both classes; class numbers are low on one of them.
        means = evidence.means_by_class(found, least=1)
        if len(means) == 2 and min(means) < 0.5 < max(means) and not in_words:
            raise unsure
        return plan, True
    truths = [evidence.keys[code] for code in evidence.truth[evidence.truth >= 0]]
    unvoted = np.mean([key not in MARKS for key in truths]) if truths else 0
    if unvoted and in_words and keys <= {"0", "1"}:
        return plan, True
    if unvoted > 0.3 and len(truths) >= 20:
        raise unsure
    means = evidence.means_by_class(found, least=10)
    if len(means) == 2 and min(means) > 0.5:
        message = (
            "The cells are read as answers, but most are 1 or true whatever the truth is. If they "
            "mark votes as right or wrong, give --cells marks (cells='marks')."
        )
        plan = plan.noting(Note("cells_may_be_marks", message))
    return plan, False


def doubt_members(
    plan: Plan, evidence: Evidence, found: Mask, graded: bool, eligible: Mask
) -> Plan:
    """Report each column whose name and values disagree on whether it is a member."""
    columns = evidence.columns
    stems = [names.stem(name) for name in columns]
    sizes = Counter(compress(stems, found))
    alone = found & np.array([sizes[stem] == 1 for stem in stems], bool)
    odd = alone & (max(sizes.values()) >= 3 and 2 * alone.sum() < found.sum())
    if graded and not plan.has_truth and odd.any():
        raise InputError(
            f"{quoted(compress(columns, odd))} holds the same values as the members, but is not "
            "named like them. Name it in --truth (truth=) if it is the truth or in --ignore "
            "(ignore=) if it is not a member, or list every member in --columns (columns=)."
        )
    scores = evidence.correlation(found) if graded else evidence.agreement
    unrelated = alone & (scores < 2) & (np.median(scores[found]) > 3)
    dropped, kept = np.zeros_like(found), odd | unrelated
    if graded:
        dropped |= ~found & ~eligible & (evidence.correlation(evidence.mark_like) > 3)
    else:
        open_ended = 2 * len(evidence.true_keys) > (evidence.truth >= 0).sum()
        near = evidence.share_in(evidence.true_keys) > 0.1
        near |= open_ended & (evidence.filled > 0) & (max(sizes.values()) == 1)
        near = np.where(eligible, near, evidence.agreement > 3)
        dropped |= ~found & near & ~mask(columns, names.says_mark)
        if not plan.scored:
            dropped &= mask(columns, lambda name: names.rank(name, "truth") is None)
        size = len(evidence.true_keys)
        codes = evidence.share_in(set(map(str, range(size + 1)))) == 1
        worded = not open_ended and not any(map(is_number, evidence.true_keys))
        if (codes := codes & eligible & ~found & worded & ~dropped).any():
            message = (
                f"{quoted(compress(columns, codes))} is left out: it holds codes, not labels, as R "
                "writes a factor. If it is a member, save its labels; if not, --ignore it."
            )
            plan = plan.noting(Note("coded_column", message))
    if kept.any():
        message = (
            f"{quoted(compress(columns, kept))} is read as a member, but is unlike the others. If "
            "it is not one, name it in --ignore (ignore=)."
        )
        plan = plan.noting(Note("doubtful_member", message))
    if dropped.any():
        message = (
            f"{quoted(compress(columns, dropped))} is left out, but its values could be votes. If "
            "it is a member, list every member in --columns (columns=); if not, --ignore "
            "(ignore=) ends this warning."
        )
        plan = plan.noting(Note("doubtful_column", message))
    return plan


def check_votes(plan: Plan, evidence: Evidence, found: Mask) -> None:
    """Catch a table of features or scores, which has a truth and many columns too."""
    if np.median(evidence.filled[found]) < 50 or len(evidence.true_keys) < 2:
        return
    fractions = {key for key in evidence.keys if "." in key and is_number(key)} - evidence.true_keys
    numeric = found & (evidence.share_in(fractions) > 0.05)
    unsaid = plan.options.reading.open_ended is None and plan.options.cells is None
    if unsaid and len(evidence.true_keys) <= 20 and 2 * numeric.sum() > found.sum():
        raise InputError(
            f"{quoted(compress(evidence.columns, numeric))} look like probabilities or features, "
            "not answers. If they are members' probabilities, give --cells "
            "probabilities. If they are answers, use --open-ended (open_ended=True)."
        )
