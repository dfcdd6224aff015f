"""Several families' pilots as one table: the examples that they share, and answers matched."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT, ABSTAINED, places
from bayes_pe.answers.matching import Matching
from bayes_pe.forecast.families import agreed, aligned, check_truths, common_matching
from bayes_pe.forecast.target import Target
from bayes_pe.models.families.model import AnswerCounts
from bayes_pe.notes import Note
from bayes_pe.scoring import Scorer, scorer_of
from bayes_pe.votes.observed import mistakes_of
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

#: The sampler's time grows with both, so larger pilots are sampled down.
MOST_EXAMPLES, MOST_VOTES = 10_000, 256
#: Up to this many wrong classes each get a slot; past it, only the answers that repeat do.
_MOST_RIVALS = 9


@dataclass(frozen=True, eq=False)
class AlignedPilots:
    """The pilots on their shared examples.

    Attributes
    ----------
    tallies : mapping of name to Tally
        Each family's whole pilot, for its size and costs.
    examples : Votes
        The truth, weights and clusters, with the counts of all the families together.
    marks : mapping of int to ndarray, (2, example, vote)
        For each family whose members are named: whether each vote is right (1, 0, or −1 if it was
        not asked for), and whose it is.
    """

    tallies: Mapping[str, Tally]
    examples: Votes
    slots: AnswerCounts
    marks: Mapping[int, NDArray[Any]]

    @property
    def names(self) -> list[str]:
        return list(self.tallies)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The pilots' own composition."""
        return tuple(tally.max_votes for tally in self.tallies.values())

    def scorer(self, target: Target, seed: int) -> Scorer:
        """A mix's errors are taken to go where the families' own votes' do, on average."""
        classes, tallies = self.examples.classes, list(self.tallies.values())
        confusion = None
        if target.metric.needs_answers(classes):
            confusion = np.zeros((len(classes), len(classes)))
            for tally in tallies:
                at = np.array(common_matching(tallies).positions(tally.classes, classes))
                mistakes = mistakes_of(tally, target.rule, None)
                confusion[np.ix_(at, at)] += mistakes.matrix(len(at)) / len(tallies)
        return scorer_of(self.examples, target.metric, None, seed, confusion=confusion)


def join(
    families: Mapping[str, Votes], rng: np.random.Generator
) -> tuple[AlignedPilots, list[Votes], list[Note]]:
    """Also returns each family's votes on all the shared examples, weighted as the mix is."""
    names = list(families)
    tallies = {name: votes.tally() for name, votes in families.items()}
    tables, matching, notes = aligned(families, "mix")
    shared = tables
    if (total := len(tables[0])) > MOST_EXAMPLES:
        rows = np.sort(rng.choice(total, MOST_EXAMPLES, replace=False))
        tables = [table.take(rows) for table in tables]
        message = (
            f"What mixing adds is forecast from a random {MOST_EXAMPLES:,} of the {total:,} "
            "examples. Each family alone is fitted to them all."
        )
        notes.append(Note("examples_sampled", message, "info"))

    kinds = {table.kind for table in tables}
    kind = next(kind for kind in ("graded", "open", "classes") if kind in kinds)
    if kind == "graded":
        slots = _right_and_wrong(tables)
    else:
        check_truths(names, tables)
        slots = _by_answer(tables, kind, matching)
    notes += _repeated_pilots(names, tables) + _thin(slots, rng)

    labelled = next((table for table in tables if table.classes and kind != "open"), None)
    examples = Votes(
        kind,
        truth=None if labelled is None else labelled.truth,
        labels=() if labelled is None else labelled.labels,
        counts=np.column_stack([slots.counts[..., 0].sum(axis=1), slots.counts.sum(axis=(1, 2))]),
        weights=agreed(names, tables, "weights"),
        clusters=agreed(names, tables, "clusters"),
    )
    marks = {at: _marks(table) for at, table in enumerate(tables) if table.members is not None}
    return AlignedPilots(tallies, examples, slots, marks), shared, notes


def _right_and_wrong(tables: list[Votes]) -> AnswerCounts:
    columns = []
    for table in tables:
        if table.answers is None:
            assert table.counts is not None
            (right, cast), failed = table.counts.T, np.zeros(len(table), int)
        else:
            right, cast = table.right().sum(axis=1), np.sum(table.answers >= 0, axis=1)
            failed = np.sum(table.answers == ABSTAINED, axis=1)
        columns.append([right, cast - right, failed])
    counts = np.array(columns, np.int64).transpose(2, 0, 1)
    failures = bool(counts[..., 2].any())
    return AnswerCounts(counts[..., : 2 + failures].copy(), 1, False, failures)


def _by_answer(tables: list[Votes], kind: str, matching: Matching) -> AnswerCounts:
    """Each example's wrong answers take the rivals' slots, the commonest first."""
    labels, plain, wrong = tables[0].labels, _right_and_wrong(tables), []
    for family, table in enumerate(tables):
        assert table.answers is not None
        row, column = np.nonzero((table.answers >= 0) & ~table.right())
        wrong.append(pd.DataFrame({"row": row, "code": table.answers[row, column], "by": family}))
    votes = pd.concat(wrong, ignore_index=True)
    if matching.normalise == "math":
        for _, example in votes.groupby("row"):
            keys = np.array(matching.keys(labels[code] for code in example["code"]), str)
            votes.loc[example.index, "code"] = pd.factorize(keys)[0].astype(np.int32)
    row, code, family = votes.to_numpy(np.int64).T
    stride = code.max(initial=0) + 1
    answers, place, times = np.unique(row * stride + code, return_inverse=True, return_counts=True)
    rows, rank = answers // stride, np.empty(len(answers), int)
    rank[np.lexsort([-times, rows])] = np.arange(len(rows)) - np.searchsorted(rows, rows)

    strays = kind == "open" or len(labels) - 1 > _MOST_RIVALS
    rivals = min(rank[times > 1].max(initial=0) + 2, _MOST_RIVALS) if strays else len(labels) - 1
    rivals = max(int(rivals), 1)
    counts = np.zeros((*plain.counts.shape[:2], 1 + rivals + strays), np.int64)
    np.add.at(counts, (row, family, 1 + np.minimum(rank[place], rivals)), 1)
    several = any(table.also_right is not None for table in tables)
    right = _by_right_answer(tables) if several else plain.counts[..., :1]
    counts = np.dstack([right[..., :1], counts[..., 1:], right[..., 1:], plain.counts[..., 2:]])
    return AnswerCounts(counts, rivals, strays, plain.failures, right.shape[2] - 1)


def _by_right_answer(tables: list[Votes]) -> NDArray[np.int64]:
    """Votes as (example, family, right answer), the commonest answer first."""
    codes = [np.where(table.right(), np.asarray(table.answers), ABSENT) for table in tables]
    place = places(np.hstack(codes))
    family = np.arange(len(codes)).repeat([of_family.shape[1] for of_family in codes])
    counts = np.zeros((len(place), len(codes), int(place.max(initial=1)) + 1), np.int64)
    np.add.at(counts, (np.arange(len(place))[:, None], family, place), 1)
    order = np.argsort(-counts[..., 1:].sum(axis=1, keepdims=True), axis=2, kind="stable")
    return np.take_along_axis(counts[..., 1:], order, axis=2)


def _thin(slots: AnswerCounts, rng: np.random.Generator) -> list[Note]:
    crowded = np.argwhere(slots.counts.sum(axis=2) > MOST_VOTES)
    for row, family in crowded:
        counts = slots.counts[row, family]
        counts[:] = rng.multivariate_hypergeometric(counts, MOST_VOTES)
    message = f"What mixing adds is forecast from {MOST_VOTES} of a family's votes on each example."
    return [Note("votes_sampled", message, "info")] if len(crowded) else []


def _marks(table: Votes) -> NDArray[np.int32]:
    assert table.answers is not None
    right = np.where(table.answers == ABSENT, -1, table.right())
    who = np.arange(right.shape[1]) if table.voters is None else table.voters
    return np.array([right, np.where(right < 0, 0, who)], np.int32)


def _repeated_pilots(names: list[str], tables: list[Votes]) -> list[Note]:
    """Two pilots that are one and the same, where chance could not have made them so."""
    cast: list[Any] = [table.counts if table.answers is None else table.answers for table in tables]
    for at, (table, votes) in enumerate(zip(tables, cast, strict=True)):
        same = [name for name, c in zip(names[:at], cast, strict=False) if np.array_equal(c, votes)]
        if same and (t := table.tally()).examples[(t.k > 0) & (t.k < t.n)].sum() >= 10:
            message = (
                f"{same[0]} and {names[at]} hold the very same votes, which then count twice and "
                "make the forecast too sure. Give each family a pilot of its own."
            )
            return [Note("same_pilot", message, "member")]
    return []
