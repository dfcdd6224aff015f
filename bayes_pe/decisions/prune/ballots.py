"""The vote table laid out for search, and running counts of many subsets at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.answers.codes import ABSENT, ABSTAINED, RIGHT, WRONG, places
from bayes_pe.answers.election import elect
from bayes_pe.answers.rule import Rule
from bayes_pe.metrics.metric import Metric
from bayes_pe.metrics.recalls import Accuracy
from bayes_pe.votes.soft import SoftBallots
from bayes_pe.votes.table import Votes

#: Cells that are turned into floats at a time, so that they stay in the processor's cache.
_CACHED_CELLS = 1 << 18


class Ballots:
    """Each vote as `RIGHT`, `WRONG`, `ABSTAINED` or `ABSENT`, and the rule that counts it.

    Attributes
    ----------
    marks : dict
        For each of those codes that occurs, bar `WRONG`, where it does: (example, member).
    by_member : dict
        The same as (member, example).
    rivals : Rivals or None
        Which wrong answer each wrong vote is for. None when the rule does not depend on that.
    golds : Rivals or None
        The same for the right votes, where several answers are right.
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
        self.by_member = {code: where.T.copy() for code, where in self.marks.items()}
        self.cut: Any = (
            rule.cut if rule.threshold is None else rule.cuts(votes.classes)[votes.truth]
        )
        self.soft = SoftBallots(votes, metric or Accuracy(), rule) if rule.soft else None
        self.votes = votes
        one_rival = rule.by_share or rule.soft or len(votes.labels) <= 2
        self.rivals = None if one_rival else Rivals(votes.answers, self.marks[RIGHT])
        self.golds = None if votes.also_right is None else Rivals(votes.answers, ~self.marks[RIGHT])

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

    Attributes
    ----------
    example : ndarray, (cell,)
        The example that each cell is of. An example with no wrong votes has one that stays empty.
    cells : list of ndarray
        For each member, the cells that its wrong votes are counted in.
    voters : sparse array, (member, cell)
        1 where the member gave that wrong answer.
    """

    def __init__(self, answers: NDArray[Any], right: NDArray[np.bool_]) -> None:
        place = places(np.where(right, ABSTAINED, answers))
        widths = np.maximum(place.max(axis=1), 1)
        starts, self.example = np.cumsum(widths) - widths, np.arange(len(widths)).repeat(widths)
        is_wrong = np.ascontiguousarray((place > 0).T)
        place += (starts[:, None] - 1).astype(np.int32)
        cells, ends = place.T[is_wrong], np.cumsum([0, *is_wrong.sum(axis=1)])
        self.cells, shape = np.split(cells, ends[1:-1]), (answers.shape[1], len(self.example))
        self.voters = sparse.csr_array(
            (np.ones(len(cells), np.float32), cells, ends), shape
        ).tocsc()
        # With the widest examples first, those that have a j-th cell are the first so many.
        order = np.argsort(-widths, kind="stable")
        self._layers = [starts[order[: np.sum(widths > j)]] + j for j in range(widths.max())]
        self._back = order.argsort()

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Repeat (subset, example) values for each of the example's cells."""
        return values.take(self.example, axis=1)

    def leaders(self, counts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each example's highest of (subset, cell) counts, and how many answers have that many."""
        layers = [counts.take(cells, axis=1) for cells in self._layers]
        top, tied = np.zeros((2, *layers[0].shape), counts.dtype)
        for layer in layers:
            own = top[:, : layer.shape[1]]
            np.maximum(own, layer, out=own)
        for layer in layers:
            tied[:, : layer.shape[1]] += layer == top[:, : layer.shape[1]]
        tied *= top > 0
        return top.take(self._back, axis=1), tied.take(self._back, axis=1)


class Count:
    """The votes of several subsets, each of which gains or loses one member at a time.

    Attributes
    ----------
    right, wrong, abstained : ndarray of int, (subset, example)
    by_rival, by_gold : ndarray of int, (subset, cell), or None
        Votes for each wrong answer, and for each of several right ones.
    """

    def __init__(self, ballots: Ballots, subsets: int) -> None:
        self.ballots = ballots
        kind = np.int16 if ballots.n_members < 2**15 - 1 else np.int32
        self.right, self.wrong, self.abstained = np.zeros((3, subsets, ballots.n_examples), kind)
        self.by_rival, self.by_gold = (
            None if cells is None else np.zeros((subsets, len(cells.example)), kind)
            for cells in (ballots.rivals, ballots.golds)
        )

    def change(self, members: NDArray[np.intp], step: int) -> None:
        """Add one member to each subset (`step` 1) or take it out (−1)."""
        ballots, unit = self.ballots, np.int8(step)
        self.wrong += unit
        for code, where in ballots.by_member.items():
            cast = where[members] * unit
            self.wrong -= cast
            if code == RIGHT:
                self.right += cast
            elif code == ABSTAINED:
                self.abstained += cast
        for table, answers in ((self.by_rival, ballots.rivals), (self.by_gold, ballots.golds)):
            if table is not None and answers is not None:
                for counts, member in zip(table, members, strict=True):
                    np.add.at(counts, answers.cells[member], counts.dtype.type(step))

    def standing(self) -> tuple[Any, ...]:
        """The first five arguments of `Rule.credit`, were the votes for right answers to pool."""
        rivals = self.ballots.rivals
        if self.by_rival is None or rivals is None:
            return self.right, self.wrong, self.abstained, self.wrong, 1
        return self.right, self.wrong, self.abstained, *rivals.leaders(self.by_rival)

    def credit(self) -> NDArray[np.float64]:
        """What each subset's vote earns on each example."""
        right, wrong, abstained, rival, tied = self.standing()
        ballots = self.ballots
        sharing: Any = 1
        if self.by_gold is not None and ballots.golds is not None:
            first, sharing = ballots.golds.leaders(self.by_gold)
            right, wrong = first, wrong + right - first
        return ballots.rule.credit(right, wrong, abstained, rival, tied, ballots.cut, sharing)

    def totals_after(self, value_of: Any, weights: NDArray[np.float32]) -> NDArray[np.float64]:
        """Σ weights × value_of(standing) once each member is added, as (subset, member).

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
        base = weights * value_of(*after[WRONG])
        totals = base.sum(axis=1, dtype=float, keepdims=True)
        for code in ballots.marks:
            totals = totals + ballots.total(code, weights * value_of(*after[code]) - base)
        if self.by_rival is None or rivals is None:
            return totals
        leads = weights * value_of(right, wrong + 1, abstained, rival + 1, 1) - base
        joins = weights * value_of(right, wrong + 1, abstained, rival, tied + 1) - base
        behind = rivals.spread(rival) - self.by_rival
        harm = rivals.spread(leads) * (behind == 0) + rivals.spread(joins) * (behind == 1)
        return totals + (rivals.voters @ np.ascontiguousarray(harm.T)).T


class ClassCount:
    """As `Count`, but by class, so that it can say which wrong one is elected."""

    def __init__(self, ballots: Ballots, subsets: int) -> None:
        self.ballots = ballots
        # The last two rows are where the negative codes land.
        codes = len(ballots.votes.classes) + 2
        self.totals = np.zeros((codes, subsets, ballots.n_examples), np.int32)

    def change(self, members: NDArray[np.intp], step: int) -> None:
        answers = np.asarray(self.ballots.votes.answers).T[members]
        self.totals[answers, *np.indices(answers.shape, sparse=True)] += step

    def elected(self) -> NDArray[np.float64]:
        """Each class's chance of being the answer, as (subset, example, class)."""
        leads, chance = elect(self.totals[:-2], self.ballots.rule, failed=self.totals[ABSTAINED])
        return np.moveaxis(leads * chance, 0, -1)
