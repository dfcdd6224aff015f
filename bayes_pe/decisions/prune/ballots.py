"""The vote table laid out for search, and running counts of many subsets at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.votes import ABSENT, ABSTAINED, Metric, Rule, Votes
from bayes_pe.votes.codes import RIGHT, WRONG, places
from bayes_pe.votes.soft import SoftBallots

#: Cells that are turned into floats at a time, so that they stay in the processor's cache.
_CACHED_CELLS = 1 << 18


class Ballots:
    """Each vote as `RIGHT`, `WRONG`, `ABSTAINED` or `ABSENT`, and the rule that counts it.

    Attributes
    ----------
    marks : dict
        For each of those codes that occurs, bar `WRONG`, where it does: (example, member).
    rivals : Rivals or None
        Which wrong answer each wrong vote is for. None when the rule does not depend on that.
    soft : SoftBallots or None
        For a soft vote, the probabilities.
    """

    def __init__(self, votes: Votes, rule: Rule, metric: Metric | None = None) -> None:
        assert votes.answers is not None
        self.rule = rule
        self.n_examples, self.n_members = votes.answers.shape
        self.marks = {RIGHT: votes.right()}
        if votes.answers.min() < 0:
            found = {code: votes.answers == code for code in (ABSTAINED, ABSENT)}
            self.marks.update({code: where for code, where in found.items() if where.any()})
        self.cut: Any = (
            rule.cut if rule.threshold is None else rule.cuts(votes.classes)[votes.truth]
        )
        self.soft = SoftBallots(votes, metric or Metric(), rule) if rule.soft else None
        one_rival = rule.by_share or rule.soft or len(votes.labels) <= 2
        self.rivals = None if one_rival else Rivals(votes.answers, self.marks[RIGHT])

    def total(self, code: int, values: NDArray[Any]) -> NDArray[np.float64]:
        """Sum (subset, example) values over the examples where each member's vote is `code`."""
        values, where = values.astype(np.float32), self.marks[code]
        step = max(64, _CACHED_CELLS // self.n_members)
        result = np.zeros((len(values), self.n_members))
        for start in range(0, self.n_examples, step):
            rows = slice(start, start + step)
            result += values[:, rows] @ where[rows].astype(np.float32)
        return result


class Rivals:
    """A cell for each wrong answer that was given on each example.

    Every example's first cell collects its votes that are not wrong, and is never counted.

    Attributes
    ----------
    cell : ndarray, (example, member)
        Where each vote is counted.
    starts, widths : ndarray, (example,)
        Each example's first cell and number of cells.
    voters : sparse array, (member, cell)
        1 where the member gave that wrong answer.
    """

    def __init__(self, answers: NDArray[Any], right: NDArray[np.bool_]) -> None:
        self.cell = places(np.where(right, ABSTAINED, answers))
        self.widths = self.cell.max(axis=1) + 1
        self.starts = np.cumsum(self.widths) - self.widths
        is_wrong = np.ascontiguousarray((self.cell > 0).T)
        self.cell += self.starts[:, None].astype(np.int32)
        cells, ends = self.cell.T[is_wrong], np.cumsum([0, *is_wrong.sum(axis=1)])
        shape = answers.shape[1], int(self.widths.sum())
        self.voters = sparse.csr_array(
            (np.ones(len(cells), np.float32), cells, ends), shape
        ).tocsc()

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Repeat (subset, example) values for each of the example's cells."""
        return np.repeat(values, self.widths, axis=1)


class Count:
    """The votes of several subsets, each of which gains or loses one member at a time.

    Attributes
    ----------
    right, wrong, abstained : ndarray of int, (subset, example)
    by_rival : ndarray of int, (subset, cell), or None
        Votes for each wrong answer.
    """

    def __init__(self, ballots: Ballots, subsets: int) -> None:
        self.ballots = ballots
        kind = np.int16 if ballots.n_members < 2**15 - 1 else np.int32
        self.right, self.wrong, self.abstained = np.zeros((3, subsets, ballots.n_examples), kind)
        rivals = ballots.rivals
        self.by_rival = None if rivals is None else np.zeros((subsets, rivals.widths.sum()), kind)

    def change(self, members: NDArray[np.intp], step: int) -> None:
        """Add one member to each subset (`step` 1) or take it out (−1)."""
        ballots, unit = self.ballots, np.int8(step)
        self.wrong += unit
        for code, where in ballots.marks.items():
            cast = np.ascontiguousarray(where[:, members].T) * unit
            self.wrong -= cast
            if code == RIGHT:
                self.right += cast
            elif code == ABSTAINED:
                self.abstained += cast
        if self.by_rival is not None and ballots.rivals is not None:
            for counts, member in zip(self.by_rival, members, strict=True):
                counts[ballots.rivals.cell[:, member]] += unit
            self.by_rival[:, ballots.rivals.starts] = 0

    def standing(self) -> tuple[Any, ...]:
        """The first five arguments of `Rule.credit`."""
        rivals = self.ballots.rivals
        if self.by_rival is None or rivals is None:
            return self.right, self.wrong, self.abstained, self.wrong, 1
        top = np.maximum.reduceat(self.by_rival, rivals.starts, axis=1)
        leading = self.by_rival == rivals.spread(np.maximum(top, 1))
        tied = np.add.reduceat(leading, rivals.starts, axis=1, dtype=top.dtype)
        return self.right, self.wrong, self.abstained, top, tied

    def credit(self) -> NDArray[np.float64]:
        """What each subset's vote earns on each example."""
        right, wrong, abstained, rival, tied = self.standing()
        return self.ballots.rule.credit(right, wrong, abstained, rival, tied, self.ballots.cut)

    def totals_after(self, worth: Any, weights: NDArray[np.float32]) -> NDArray[np.float64]:
        """Σ weights × worth(standing) once each member is added, as (subset, member).

        One more vote can change an example's standing in only a few ways. Valuing each way once
        leaves a matrix product, and no (example, member) table is built for any subset.
        """
        ballots, rivals = self.ballots, self.ballots.rivals
        right, wrong, abstained, rival, tied = self.standing()
        after = {
            RIGHT: (right + 1, wrong, abstained, rival, tied),
            WRONG: (right, wrong + 1, abstained, rival + (rivals is None), tied),
            ABSTAINED: (right, wrong, abstained + 1, rival, tied),
            ABSENT: (right, wrong, abstained, rival, tied),
        }
        base = weights * worth(*after[WRONG])
        totals = base.sum(axis=1, dtype=float, keepdims=True)
        for code in ballots.marks:
            totals = totals + ballots.total(code, weights * worth(*after[code]) - base)
        if self.by_rival is None or rivals is None:
            return totals
        leads = weights * worth(right, wrong + 1, abstained, rival + 1, 1) - base
        joins = weights * worth(right, wrong + 1, abstained, rival, tied + 1) - base
        behind = rivals.spread(rival) - self.by_rival
        harm = rivals.spread(leads) * (behind == 0) + rivals.spread(joins) * (behind == 1)
        return totals + (rivals.voters @ np.ascontiguousarray(harm.T)).T
