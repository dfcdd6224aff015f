"""From coded votes to each example's election: who is asked, when it stops, and the totals."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT, ABSTAINED, places
from bayes_pe.answers.election import Election
from bayes_pe.policy.boundary import Boundary
from bayes_pe.policy.hashing import Keys, Orders, settle
from bayes_pe.policy.procedure import Procedure

#: With more answers than this, each example's are numbered afresh.
_FEW_ANSWERS = 32
#: The share of a log's examples that must end just where the rule stops, for it to be the rule's.
_CUT_SHORT = 0.9
_PER_VOTE = ("codes", "weights", "costs", "probabilities", "written", "ranks")


@dataclass(frozen=True, eq=False)
class Ballots:
    """Votes as a procedure sees them. Each array is (example, vote, ...), or a broadcast to that.

    Attributes
    ----------
    codes : ndarray of int
        From `Procedure.code`, and below `answers`; or `ABSENT`.
    probabilities : ndarray or None
        For a soft vote, by class; 0 where no vote was cast.
    written : ndarray of int or None
        Which spelling each vote had, in the caller's own numbering.
    ranks : ndarray or None
        Of the votes' scores. The `weights` do not yet allow for them.
    """

    codes: NDArray[Any]
    answers: int
    weights: NDArray[np.float64] | None = None
    costs: NDArray[np.float64] | None = None
    probabilities: NDArray[np.float64] | None = None
    written: NDArray[Any] | None = None
    ranks: NDArray[np.float64] | None = None

    def take(self, at: Any) -> "Ballots":
        given = {name: getattr(self, name) for name in _PER_VOTE}
        return replace(self, **{name: v[at] for name, v in given.items() if v is not None})

    def first(self, used: NDArray[Any]) -> "Ballots":
        """Only the first `used` votes on each example."""
        unasked = np.arange(self.codes.shape[1]) >= used[:, None]
        return replace(self, codes=np.where(unasked, ABSENT, self.codes))

    def n_votes(self) -> NDArray[np.intp]:
        if self.codes.min(initial=0) > ABSENT:
            return np.full(len(self.codes), self.codes.shape[1])
        return np.asarray(np.count_nonzero(self.codes != ABSENT, axis=1))

    def sums(self) -> NDArray[np.float64]:
        """Of the weighted probabilities, as (class, example)."""
        assert self.probabilities is not None
        weights = (self.codes != ABSENT) * (1.0 if self.weights is None else self.weights)
        return np.asarray(np.einsum("ev,evc->ce", weights, self.probabilities))

    def cost(self) -> NDArray[Any]:
        """Of each example; in votes, unless their costs are known."""
        if self.costs is None:
            return self.n_votes()
        return np.asarray(self.costs.sum(axis=1, where=self.codes != ABSENT))


class Race:
    """Running counts of many examples' votes, each of which stops at the boundary.

    Attributes
    ----------
    counts : ndarray, (1 + code, example)
        The failed votes, and then each answer's.
    asked : ndarray, (example,)
    """

    def __init__(self, boundary: Boundary, answers: int, examples: int) -> None:
        self._boundary = boundary
        self.counts = np.zeros((1 + answers, examples), np.int16)
        self.asked, self._first, self._second = np.zeros((3, examples), np.int16)

    def add(self, rows: NDArray[np.intp], codes: NDArray[Any]) -> NDArray[np.bool_]:
        """Give each of these examples one more vote, and say which of them stop."""
        flat, examples = self.counts.reshape(-1), len(self.asked)
        cells = (codes + np.intp(1)) * examples + rows
        flat[cells] = count = flat.take(cells) + 1
        self.asked[rows] = asked = self.asked.take(rows) + 1
        if self._boundary.layout.cut is not None:
            return np.asarray(self._boundary.stops_at(asked, self.counts[1:].take(rows, axis=1)))
        count *= codes >= 0
        first = self._first.take(rows)
        self._second[rows] = second = np.maximum(self._second.take(rows), count * (count <= first))
        self._first[rows] = first = np.maximum(first, count)
        return np.asarray(self._boundary.reached(asked, first, second))


def in_order(procedure: Procedure, ballots: Ballots, keys: Keys, size: int) -> Ballots:
    """The first `size` votes on each example, in the order in which they are asked for."""
    order = Orders(procedure, ballots.codes.shape[1], keys).table()
    each = np.arange(len(order))[:, None]
    if (absent := ballots.codes == ABSENT).any():
        order = order[each, np.argsort(absent[each, order], axis=1, kind="stable")]
    return ballots.take((each, order[:, :size]))


def stops(procedure: Procedure, ballots: Ballots) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """How many of the ordered votes each example takes, and whether they ran out first."""
    used, boundary = ballots.n_votes(), procedure.boundary
    if boundary is None:
        return used, used < (procedure.max_size or 0)
    codes, answers = _numbered(procedure, ballots)
    if procedure.order == "random" and used.min(initial=boundary.max_size) < boundary.max_size:
        stopped, just = _ends(procedure, totals_of(codes, answers)[1:], used)
        # The rule itself wrote such a log, in an order now lost. Another could only stop sooner.
        if just.mean() >= _CUT_SHORT:
            return used, ~stopped
    race, ran_out = Race(boundary, answers, len(codes)), np.ones(len(codes), bool)
    rows = np.arange(len(codes))
    for asked, column in enumerate(np.ascontiguousarray(codes.T)):
        rows = rows[used[rows] > asked]
        stopped = race.add(rows, column[rows])
        ran_out[rows[stopped]] = False
        rows = rows[~stopped]
    return race.asked.astype(np.intp), ran_out


@dataclass(frozen=True, eq=False)
class Count:
    """An election among the `numbers` that the `ballots`' answers have in their own example.

    Its `totals` are (number, example).
    """

    ballots: Ballots
    numbers: NDArray[Any]
    totals: NDArray[Any]
    election: Election

    def settled(self, keys_at: Any, seed: int) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """As `settle`, with the leader as a number."""
        hard = self.ballots.probabilities is None
        return settle(self.election, keys_at, seed, self.numbers if hard else None)

    def code_of(self, number: NDArray[np.intp]) -> NDArray[np.intp]:
        if self.numbers is self.ballots.codes:
            return number
        voter = (self.numbers == number[:, None]).argmax(axis=1)
        return np.where(number < 0, -1, self.ballots.codes[np.arange(len(voter)), voter])

    def winners(self, keys_at: Any, seed: int) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """As `settle`, with the leader as a code."""
        number, decided = self.settled(keys_at, seed)
        return self.code_of(number), decided

    def credit(self, truth: NDArray[Any]) -> NDArray[np.float64]:
        """The chance that each example's answer has this code, or one in its row of codes."""
        each = np.arange(len(truth))
        elected = np.zeros((len(self.election.leads), len(truth)), bool)
        for code in truth.reshape(len(truth), -1).T:
            right = self.ballots.codes == code[:, None]
            number = self.numbers[each, right.argmax(axis=1)].clip(0)
            elected[number, each] |= right.any(axis=1) & (code >= 0)
        return np.asarray(np.sum(elected & self.election.leads, axis=0) * self.election.chance)


def count(procedure: Procedure, ballots: Ballots) -> Count:
    """Total the votes that are not absent, and hold the election."""
    if ballots.ranks is not None and procedure.scale and procedure.scale.slope:
        factors = procedure.scale.factors(ballots.ranks, ballots.codes >= 0)
        weights = factors if ballots.weights is None else factors * ballots.weights
        ballots = replace(ballots, weights=weights)
    if ballots.probabilities is not None:
        sums = ballots.sums()
        return Count(ballots, ballots.codes, sums, procedure.elect(sums))
    numbers, answers = _numbered(procedure, ballots)
    totals = totals_of(numbers, answers, ballots.weights)
    return Count(ballots, numbers, totals[1:], procedure.elect(totals[1:], totals[0]))


def _numbered(procedure: Procedure, ballots: Ballots) -> tuple[NDArray[Any], int]:
    """Small codes, and a bound on them."""
    if procedure.by_class or ballots.answers <= _FEW_ANSWERS:
        return ballots.codes, max(ballots.answers, 1)
    numbers = np.where(ballots.codes < 0, ballots.codes, places(ballots.codes) - 1)
    return numbers, max(int(numbers.max(initial=0)) + 1, 1)


def totals_of(codes: NDArray[Any], answers: int, weights: Any = None) -> NDArray[Any]:
    """As `Race.counts`."""
    examples = len(codes)
    cells = np.multiply(codes, examples, dtype=np.intp)
    cells += np.arange(examples)[:, None] - ABSENT * examples
    weights = None if weights is None else weights.ravel()
    totals = np.bincount(cells.ravel(), weights, (answers - ABSENT) * examples)
    return totals.reshape(-1, examples)[ABSTAINED - ABSENT :]


def _ends(
    procedure: Procedure, counts: NDArray[Any], used: NDArray[Any]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether the rule stops on all of an example's votes; and if so, only with its last batch."""
    boundary = procedure.boundary
    assert boundary is not None
    stopped = (used > 0) & boundary.stops_at(used.clip(1), counts)
    earlier = (used - 1) // procedure.batch * procedure.batch
    fewer = counts.copy()
    fewer[procedure.elect(counts).leads.argmax(axis=0), np.arange(len(used))] -= used - earlier
    return stopped, stopped & ((earlier < 1) | ~boundary.stops_at(earlier.clip(1), fewer.clip(0)))
