"""What each example would add to the answer, under each truth that it could have."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSTAINED, places
from bayes_pe.answers.election import elect
from bayes_pe.answers.keyed import distinct
from bayes_pe.answers.matching import Matching
from bayes_pe.answers.rule import Rule
from bayes_pe.build.golds import OR
from bayes_pe.decisions.label.examples import Examples
from bayes_pe.metrics.metric import Metric
from bayes_pe.policy.counting import totals_of
from bayes_pe.votes.subsample import credit_of_subsample

Goal = Literal["score", "size", "difference"]
#: With more classes than this, an example's answers are numbered afresh, as open ones are.
_MOST_CLASSES = 100
#: A smaller vote is taken to elect one of this many leaders.
_CONTENDERS = 3


@dataclass(frozen=True, eq=False)
class Slots:
    """The truths that some examples could have: each class, or each answer given and one other.

    Attributes
    ----------
    counts, failed : ndarray of int, (ensemble, example, slot) and (ensemble, example)
    possible : ndarray of bool, (example, slot)
    truth : ndarray of int, (example,)
        −1 where it is not known.
    classes : tuple of str
        Of the slots, if each is the same class on every example.
    """

    counts: NDArray[np.intp]
    failed: NDArray[np.intp]
    possible: NDArray[np.bool_]
    truth: NDArray[np.intp]
    classes: tuple[str, ...]

    @classmethod
    def of(cls, examples: Examples, rows: NDArray[np.intp]) -> Self:
        tables = examples.tables
        matching = tables[0].matching or Matching.usual(tables[0].labels)
        texts = [text.partition(OR)[0] for text in examples.truths[rows]]
        labels = [*dict.fromkeys(label for table in tables for label in table.labels)]
        labels += dict.fromkeys(filter(None, texts))
        # Each label gets the code of the first that it equals.
        first = matching.positions(labels, labels[::-1])
        _, shown, codes = np.unique(-np.array(first), return_index=True, return_inverse=True)
        code_of = dict(zip(labels, codes, strict=True))
        answers = [
            np.array([*map(code_of.get, table.labels), -2, -1])[
                np.asarray(table.answers)[own[rows]]
            ]
            for table, own in zip(tables, examples.rows, strict=True)
        ]
        truth = np.array([code_of.get(text, -1) for text in texts])
        classes = tuple(labels[at] for at in shown)
        slots, possible = len(classes), np.ones((len(rows), len(classes)), bool)
        if any(table.kind == "open" for table in tables) or not 1 < slots <= _MOST_CLASSES:
            joined = np.hstack(answers)
            numbers = places(joined)
            said = (joined == truth[:, None]) * numbers
            truth, classes = np.where(truth < 0, -1, said.max(axis=1)), ()
            ends = np.cumsum([own.shape[1] for own in answers])[:-1]
            answers = np.hsplit(np.where(joined < 0, joined, numbers), ends)
            slots = int(numbers.max()) + 1
            possible = np.arange(slots) <= numbers.max(axis=1)[:, None]
        totals = np.array([totals_of(own, slots) for own in answers])
        failed = totals[:, ABSTAINED + 1]
        return cls(totals[:, 1:].swapaxes(1, 2), failed, possible, truth, classes)

    @property
    def shares(self) -> NDArray[np.float64]:
        """Of the votes cast, with every ensemble counting alike: (example, slot)."""
        cast = np.maximum(self.counts.sum(axis=2, keepdims=True), 1)
        return np.asarray(np.mean(self.counts / cast, axis=0))


@dataclass(frozen=True)
class Question:
    """For a size, it is what the vote gains between the two `sizes`."""

    goal: Goal
    metric: Metric
    rule: Rule
    sizes: tuple[int, ...] = ()

    def contributions(self, slots: Slots, chances: NDArray[Any]) -> NDArray[np.float64]:
        """(quantity, example, slot). `chances` are of each truth, and sum to 1 over all."""
        credit = np.array([self._as_cast(slots, at) for at in range(len(slots.counts))])
        if self.goal == "size":
            credit = self._gain(slots)[None]
        if self.goal == "difference":
            first, second = np.triu_indices(len(credit), 1)
            credit = credit[first] - credit[second]
        if not self.metric.needs_classes:
            return credit
        self.metric.require_classes(slots.classes)
        shares = chances.sum(axis=0)
        if self.metric.is_linear and not self.metric.is_stratified:
            prices = self.metric.weights(slots.classes, shares) / shares
            return np.asarray(prices * (credit - (self.goal == "score")))
        # A score of the confusion matrix is planned for as balanced accuracy is.
        weights = np.full(len(shares), 1 / len(shares))
        weights = self.metric.weights(slots.classes, shares) if self.metric.is_linear else weights
        recalls = np.sum(credit * chances, axis=1, keepdims=True) / shares
        return np.asarray(weights / shares * (credit - recalls))

    def _as_cast(self, slots: Slots, ensemble: int) -> NDArray[np.float64]:
        cuts = None if self.rule.threshold is None else self.rule.cuts(slots.classes)[:, None]
        leads, chance = elect(slots.counts[ensemble].T, self.rule, cuts, slots.failed[ensemble])
        return np.asarray((leads * chance).T)

    def _gain(self, slots: Slots) -> NDArray[np.float64]:
        counts, gain = slots.counts[0], np.zeros(slots.possible.shape)
        order = np.argsort(-counts, axis=1, kind="stable")
        ranked = np.take_along_axis(counts, order, axis=1)
        kinds, kind = distinct(np.column_stack([slots.failed[0], ranked]))
        for rank, slot in enumerate(order.T[:_CONTENDERS]):
            rivals = np.delete(kinds[:, 1:], rank, axis=1)
            cuts = [0.5] if self.rule.threshold is None else self.rule.cuts(slots.classes)
            for code, cut in enumerate(cuts):
                votes = kinds[:, 1 + rank], kinds[:, 0], rivals, np.full(len(kinds), cut)
                credit = credit_of_subsample(self.rule, *votes, np.array(self.sizes))
                rows = np.flatnonzero((slot == code) | (len(cuts) == 1))
                gain[rows, slot[rows]] = np.diff(credit)[kind[rows], 0]
        return gain
