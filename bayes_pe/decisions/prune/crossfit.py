"""Cross-fitting: repeat the whole search without each fold, and score its pick on that fold."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.decisions.prune.ballots import Ballots, ClassCount, Count
from bayes_pe.decisions.prune.objectives import SoftCount
from bayes_pe.decisions.prune.problem import Problem
from bayes_pe.decisions.prune.search import METHODS, Search
from bayes_pe.scoring import Scorer, fold_weightings
from bayes_pe.votes.table import Votes


@dataclass(frozen=True, eq=False)
class Picks:
    """What a search chose at one size.

    Attributes
    ----------
    members : ndarray, (1 + fold, size)
        In the order chosen: with all the examples, and then without each fold.
    fold : ndarray, (repeat, example)
        The row of `members` that each example had no part in.
    typical : int
        The repeat whose score is nearest to the mean of them all.
    """

    members: NDArray[np.intp]
    fold: NDArray[np.intp]
    typical: int

    def unseen(self, votes: Votes) -> Votes:
        """The chosen members' votes, less the help that each example gave in choosing them.

        Where a member would not have been chosen without the example, its stand-in votes.
        """
        assert votes.answers is not None
        chosen = np.sort(self.members[0])
        seats = np.tile(chosen, (len(self.members), 1))
        for row, picked in zip(seats, self.members, strict=True):
            row[~np.isin(chosen, picked)] = picked[~np.isin(picked, chosen)]
        columns, costs = seats[self.fold[self.typical]], votes.costs
        if costs is not None:
            costs = np.take_along_axis(np.broadcast_to(costs, votes.answers.shape), columns, 1)
        answers = np.take_along_axis(votes.answers, columns, 1)
        soft = votes.soft_votes and votes.soft_votes[np.arange(len(votes))[:, None], columns]
        return replace(votes.select(chosen), answers=answers, costs=costs, soft_votes=soft)


def cross_fit(
    problem: Problem,
    method: str,
    ballots: Ballots,
    scorer: Scorer,
    weights: NDArray[np.float64],
    tick: Callable[[], object] = lambda: None,
) -> tuple[list[NDArray[np.intp]], NDArray[np.intp]]:
    """What a method picks at each size, and the folds; see `Picks`.

    `weights` says how much each example's outcome counts in the search.
    """
    weightings, fold = fold_weightings(problem.votes, scorer, weights, problem.seed)
    search = Search(
        METHODS[method],
        ballots,
        weightings,
        np.zeros(ballots.n_members) if problem.prices is None else problem.prices,
        np.inf if problem.budget is None else problem.budget,
    )
    return search.run(problem.sizes, tick), fold


def credits(
    ballots: Ballots, subsets: Iterable[NDArray[np.intp]], by_class: bool = False
) -> Iterator[NDArray[np.float64]]:
    """The (subset, example) outcomes of each (subset, size) table of members.

    With `by_class`, a last axis has each class's chance of being elected. A table that extends the
    one before it is counted from there.
    """
    kind: Any = SoftCount if ballots.soft is not None else ClassCount if by_class else Count
    counted, count = np.empty((0, 0), np.intp), None
    for members in subsets:
        if count is None or not np.array_equal(members[:, : counted.shape[1]], counted):
            counted, count = members[:, :0], kind(ballots, len(members))
        for column in members.T[counted.shape[1] :]:
            count.change(column, 1)
        counted = members
        yield count.elected() if by_class else count.credit()
