"""A vote table as a matrix, so that a weighted vote's totals are one product."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.answers.codes import ABSENT, ABSTAINED, places
from bayes_pe.answers.election import elect
from bayes_pe.answers.rule import Rule
from bayes_pe.metrics.metric import Metric
from bayes_pe.votes.soft import SoftBallots
from bayes_pe.votes.table import Votes

#: A matrix that is this full, and no larger than this, is quicker dense.
_DENSE_SHARE, _DENSE_CELLS = 0.15, 50_000_000


class WeightedBallots:
    """What each member gives to each answer of each example.

    An example's answers take *slots*: the truth, then the wrong answers that were given. If
    abstentions count against the right answer, they have the last slot. Of several right answers,
    the one with the most votes stands for the truth, and the others are among the wrong ones.

    Attributes
    ----------
    table : ndarray or sparse array, (member, slot × example)
        1 for a hard vote's answer; a soft vote's probabilities.
    answers : ndarray, (slot, example)
        How many possible answers each slot stands for. The classes that no member gave share what
        slots are left, and an open answer exists only once it is given. A further right answer
        stands for none, since the truth is not to be told from it.
    right, cast, asked : ndarray or sparse array, (member, example)
        1 where the member was right, gave an answer, and was asked for one.
    cut : float or ndarray, (example,)
        As in `Rule.credit`.
    """

    def __init__(self, votes: Votes, rule: Rule, metric: Metric, by_class: Any = None) -> None:
        """`by_class` is what a hard vote counts for in place of 1, as (member, class)."""
        assert votes.answers is not None
        codes, right = votes.answers, votes.right()
        self.rule, self.n_members, self.n_examples = rule, votes.n_members, len(votes)
        self._voters = votes.voters
        self._right_slots: NDArray[np.bool_] | None = None
        self.right, self.cast = self._matrix(right), self._matrix(codes >= 0)
        self.asked = self._matrix(codes != ABSENT) if (codes == ABSTAINED).any() else self.cast
        self.cut: Any = 0.5 if rule.threshold is None else rule.cuts(votes.classes)[votes.truth]
        self.soft = SoftBallots(votes, metric, rule) if rule.soft else None
        self._elects = metric.needs_answers(votes.classes)
        self._against = rule.by_share and rule.abstain == "wrong"
        if self.soft is not None:
            self.table = self.soft.table.swapaxes(0, 1).reshape(self.n_members, -1)
            self.answers = np.ones((len(votes.classes), len(votes)))
            return

        possible = 2 if votes.kind == "graded" else max(len(votes.labels), 2)
        leading = right if votes.also_right is None else _of_leader(np.where(right, codes, ABSENT))
        wrong = np.where(leading, ABSTAINED, codes)
        slot = (wrong >= 0).astype(np.int32) if possible == 2 else places(wrong)
        given = slot.max(axis=1)
        slots = min(int(given.max()) + 2, possible)
        self.answers = np.ones((slots + self._against, len(votes)))
        self.answers[slots - 1] += possible - slots
        if votes.kind == "open":
            self.answers[:] = np.arange(len(self.answers))[:, None] <= given
            # Where no member is right the weights cannot matter, so the truth stands alone.
            self.answers[1:] *= right.any(axis=1)
        self.answers[slots:] = 0
        if votes.also_right is not None:
            self._right_slots = np.zeros((slots, len(votes)), bool)
            self._right_slots[slot[right], np.nonzero(right)[0]] = True
            self.answers[1:slots] *= ~self._right_slots[1:]
        if self._elects:
            # A slot that no member filled can win nothing, so it may point anywhere.
            self._class_of = np.tile(np.asarray(votes.truth), (slots, 1))
            self._class_of[slot[codes >= 0], np.nonzero(codes >= 0)[0]] = codes[codes >= 0]
            self._classes = len(votes.classes)
        slot[codes == ABSTAINED] = slots
        counted = codes != ABSENT if self._against else codes >= 0
        values: Any = 1
        if by_class is not None:
            members = np.arange(codes.shape[1]) if self._voters is None else self._voters
            values = np.where(codes >= 0, by_class[members, codes.clip(0)], 0)
        self._cells = counted, slot, values
        self.table = self._matrix(counted, slot, len(self.answers), values)

    def scaled(self, factors: NDArray[Any]) -> Self:
        """With each vote counting for its factor too, which is (example, vote)."""
        scaled = copy(self)
        vars(scaled).pop("leads", None)
        if self.soft is not None:
            scaled.table = self.table * np.tile(factors.T, len(self.answers))
            return scaled
        counted, slot, values = self._cells
        scaled.table = self._matrix(counted, slot, len(self.answers), values * factors)
        return scaled

    @cached_property
    def tilt(self) -> NDArray[np.float64]:
        """What each slot's total is multiplied by, so that two classes are level at a threshold."""
        tilt = np.ones(self.answers.shape)
        tilt[0], tilt[1] = 2 * (1 - self.cut), 2 * self.cut
        return tilt

    @cached_property
    def leads(self) -> Any:
        """The tilted `table`. If dense, each later slot less the truth's, in single precision.

        With two answers that is a quarter of the memory, whose reading is most of a fit's time.
        """
        if sparse.issparse(self.table):
            return sparse.csr_array(self.table * self.tilt.ravel())
        table = self.table.T.reshape(*self.tilt.shape, -1)
        leads = table[1:] * self.tilt[1:, :, None] - table[0] * self.tilt[0, :, None]
        return leads.reshape(-1, self.n_members).astype(np.float32).T

    def totals(self, weights: NDArray[Any]) -> NDArray[np.float64]:
        """The weight in each slot, as (weighting, slot, example), from (weighting, member)."""
        return np.asarray(weights @ self.table).reshape(len(weights), *self.answers.shape)

    def votes_of(self, members: NDArray[np.intp]) -> NDArray[np.float64]:
        """`totals` of each of these members alone, with a weight of 1."""
        return dense(self.table[members]).reshape(len(members), *self.answers.shape)

    def asked_of(self, members: NDArray[np.intp]) -> slice | NDArray[np.intp]:
        """Examples that include all those that these members were asked about."""
        if self.soft is not None or not sparse.issparse(self.asked):
            return slice(None)
        return np.unique(self.asked[members].indices)

    def outcome(self, totals: NDArray[Any], at: Any = slice(None)) -> NDArray[np.float64]:
        """What each weighting's vote comes to on the examples `at`, for weights that sum to 1.

        For a metric that `needs_answers`, a last axis has each class's chance of being elected.
        """
        if self.soft is not None:
            cast = totals.sum(axis=1, keepdims=True)
            means = totals / np.where(cast > 1e-12, cast, np.inf)
            sums = means.clip(0, 1).swapaxes(0, 1)
            return self.soft.elected(sums) if self._elects else self.soft.outcome(sums)
        votes = np.moveaxis(totals * self.n_members, 1, 0)
        failed = votes[-1] if self._against else 0
        cuts = np.array([[self.cut[at]], [1 - self.cut[at]]]) if np.ndim(self.cut) else None
        election = elect(votes[: len(votes) - self._against], self.rule, cuts, failed)
        if self._elects:
            elected = np.zeros((*election.chance.shape, self._classes))
            examples = np.arange(elected.shape[1])
            for slot, classes in enumerate(self._class_of):
                elected[:, examples, classes[at]] += election.credit(slot)
            return elected
        if self._right_slots is None:
            return election.credit(0)
        leaders = np.sum(election.leads & self._right_slots[:, None, at], axis=0)
        return np.asarray(leaders * election.chance)

    def _matrix(
        self, held: NDArray[np.bool_], slot: Any = None, slots: int = 1, values: Any = 1
    ) -> Any:
        """The value of each vote that is `held`, in its member's row and its slot's column."""
        shape = self.n_members, slots * self.n_examples
        full = _DENSE_SHARE * np.prod(shape) <= np.count_nonzero(held)
        if self._voters is None and full and np.prod(shape) <= _DENSE_CELLS:
            parts = [held if slot is None else held & (slot == at) for at in range(slots)]
            return np.vstack(
                [part * values if np.ndim(values) else part for part in parts]
            ).T.astype(float)
        example, column = np.nonzero(held)
        member = column if self._voters is None else self._voters[held]
        cell = example if slot is None else slot[held].astype(np.intp) * self.n_examples + example
        return sparse.csr_array(
            (values[held] if np.ndim(values) else np.ones(len(cell)), (member, cell)), shape
        )


def _of_leader(codes: NDArray[Any]) -> NDArray[np.bool_]:
    """The votes for each example's commonest answer."""
    place = places(codes)
    counts = np.zeros((len(place), place.max() + 1), int)
    np.add.at(counts, (np.arange(len(place))[:, None], place), place > 0)
    return np.asarray((place == counts.argmax(axis=1)[:, None]) & (place > 0))


def dense(matrix: Any) -> NDArray[np.float64]:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)
