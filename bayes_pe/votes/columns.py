"""The arrays of a vote table. What counts or scores them needs no more of `Votes` than this."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import GIVEN, RIGHT, Kind
from bayes_pe.answers.matching import Matching
from bayes_pe.answers.probabilities import Probabilities, no_probabilities
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.pickling import Stored

#: The fields that have a row for each example, as `costs` may.
PER_EXAMPLE = (
    "answers",
    "truth",
    "counts",
    "ids",
    "groups",
    "weights",
    "clusters",
    "voters",
    "also_right",
    "scores",
    "soft_votes",
    "places",
    "chances",
)


def no_truth(consequence: str) -> InputError:
    return InputError(
        f"These votes have no truth, so {consequence}. Give it (truth=), or let `bayes-pe label` "
        "(choose_labels) pick the examples to label. Only metric='stability' needs none."
    )


@dataclass(frozen=True, eq=False, repr=False)
class VoteColumns(Stored):
    """The fields of `Votes`.

    Attributes
    ----------
    kind : {"classes", "open", "graded"}
        A fixed set of classes, open-ended answers, or only right and wrong.
    answers : ndarray of int, (example, member), or None
        Positions in `labels` (`RIGHT` or `WRONG` when graded), `ABSTAINED` or `ABSENT`.
        None when only counts are known.
    truth : ndarray of int or None
        Positions in `labels`. None if there is no truth, or graded votes lack their classes.
    labels : tuple of str
        The text of each code. Classes are in the order of ``classes=``, or else sorted, whatever
        their case, and numbers by value. The second of two is the positive class.
    members : tuple of str or None
        Names. None when the votes are anonymous samples, whose column means nothing.
    counts : ndarray of int, (example, 2), or None
        Right votes and all votes, in place of `answers`.
    ids, groups, clusters : ndarray or None
        A label per example.
    weights : ndarray of float or None
        A weight per example.
    costs : ndarray of float, (member,) or (example, member), or None
        The price or tokens of a vote; NaN where unknown.
    notes : tuple of Note
        What was left out or looks wrong.
    source : str
        One line on what was read.
    voters : ndarray of int or None
        For a large, sparse crowd. Each row of `answers` then holds only the votes that were cast,
        and this says whose each one is. `select` gives a column for each member.
    also_right : ndarray of bool or None
        The votes that are for a right answer other than `truth`, where an example has several.
    scores : ndarray of float, (example, member), or None
        A number that comes with each vote, such as its log-probability; NaN where there is none.
    soft_votes : Probabilities or None
        Where `probabilities` come from.
    places : ndarray of int or None
        Each example's position among the rows that were given, unless it is its own.
    chances : ndarray of float or None
        Each example's chance of being labelled, if a plan chose them; `weights` allow for it.
    without_truth : mapping or None
        The fields by example of `unlabelled`.
    peer_truth : bool
        Whether `truth` is only one of the example's own votes; see `votes.unlabelled`.
    """

    kind: Kind
    answers: NDArray[Any] | None = None
    truth: NDArray[Any] | None = None
    labels: tuple[str, ...] = ()
    members: tuple[str, ...] | None = None
    counts: NDArray[Any] | None = None
    ids: NDArray[Any] | None = None
    groups: NDArray[Any] | None = None
    weights: NDArray[Any] | None = None
    clusters: NDArray[Any] | None = None
    costs: NDArray[Any] | None = None
    notes: tuple[Note, ...] = ()
    source: str = ""
    voters: NDArray[Any] | None = None
    also_right: NDArray[Any] | None = None
    scores: NDArray[Any] | None = None
    soft_votes: Probabilities | None = None
    #: How the answers were compared, for a stopping rule to do the same.
    matching: Matching | None = None
    #: Whether the members are known to be independent draws from one procedure, as a forest's are.
    independent: bool = False
    #: Whether the rows came from a histogram, so that a row's position names no example.
    from_histogram: bool = False
    #: Whether the classes were named, so that there are no others.
    all_classes: bool = False
    cost_unit: str = GIVEN
    places: NDArray[Any] | None = None
    chances: NDArray[Any] | None = None
    without_truth: Mapping[str, Any] | None = None
    peer_truth: bool = False

    @property
    def n_examples(self) -> int:
        table = self.counts if self.answers is None else self.answers
        assert table is not None
        return len(table)

    @property
    def n_members(self) -> int:
        """Columns of the table, or the most votes on one example."""
        if self.answers is not None:
            return len(self.members) if self.members else int(self.answers.shape[1])
        assert self.counts is not None
        return int(self.counts[:, 1].max())

    @property
    def classes(self) -> tuple[str, ...]:
        """The true classes; empty when answers are open-ended or the classes unknown."""
        return () if self.kind == "open" else self.labels

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        """Each vote as (example, member, class), in the order of `labels`; 0 if none was cast."""
        if self.soft_votes is None or self.answers is None or self.kind != "classes":
            raise no_probabilities("these votes hold none")
        return self.soft_votes.table(self.labels, self.answers >= 0)

    @property
    def has_truth(self) -> bool:
        return self.kind == "graded" or (self.truth is not None and not self.peer_truth)

    @cached_property
    def unlabelled(self) -> Self | None:
        """The examples that have no truth, where others have one."""
        return None if self.without_truth is None else self._with_rows(self.without_truth)

    def __len__(self) -> int:
        return self.n_examples

    def by_example(self) -> dict[str, Any]:
        """The fields that have a row for each example."""
        by_vote = self.costs is not None and self.costs.ndim == 2
        names = [*PER_EXAMPLE, *["costs"] * by_vote]
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def take(self, rows: Any) -> Self:
        """The votes on some of the labelled examples, given by positions, a mask or a slice."""
        kept = {name: value[rows] for name, value in self.by_example().items()}
        return self._with_rows(kept | {"places": None, "chances": None})

    def all_examples(self) -> Self:
        """The labelled and the `unlabelled` in their given order, with no truth."""
        rows = self.by_example() | {"truth": None, "also_right": None, "chances": None}
        if self.chances is not None:
            rows["weights"] = rows["weights"] * self.chances
        if (others := self.without_truth) is not None:
            order = np.argsort(np.concatenate([self.places, others["places"]]))
            rows = {name: _joined(rows[name], others[name], order) for name in others}
        return self._with_rows(rows)

    def _with_rows(self, rows: Mapping[str, Any]) -> Self:
        emptied: dict[str, Any] = dict.fromkeys(PER_EXAMPLE)
        return replace(self, **emptied | dict(rows), without_truth=None)

    def right(self, rows: Any = slice(None)) -> NDArray[np.bool_]:
        """Whether each vote is right, as (example, member)."""
        if self.answers is None:
            raise InputError("These votes are counts, with no member's own vote. Give the table.")
        if self.kind == "graded":
            return np.asarray(self.answers[rows] == RIGHT)
        if self.truth is None:
            raise no_truth("they cannot be scored")
        right = self.answers[rows] == self.truth[rows, None].astype(self.answers.dtype)
        return np.asarray(right if self.also_right is None else right | self.also_right[rows])


def _joined(first: Any, second: Any, order: NDArray[np.intp]) -> Any:
    if not isinstance(first, Probabilities):
        return np.concatenate([first, second])[order]
    return Probabilities(lambda: _joined(first.read(), second.read(), order), first.labels)
