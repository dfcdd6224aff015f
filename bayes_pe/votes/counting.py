"""From a vote table to its tally, a block of rows at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT, ABSTAINED, blocks
from bayes_pe.answers.keyed import distinct, stack, sum_by
from bayes_pe.answers.labels import text_order
from bayes_pe.votes.calibration import Chosen
from bayes_pe.votes.columns import VoteColumns
from bayes_pe.votes.design import Clusters
from bayes_pe.votes.mistakes import WrongClasses
from bayes_pe.votes.tally import MemberTable, Patterns, Stratum, Tally, cell_scores
from bayes_pe.votes.unlabelled import sample_of


@dataclass(frozen=True, eq=False)
class Counted:
    """A tally, and the pattern in it that each example fell into."""

    tally: Tally
    pattern: NDArray[np.intp]


def count_votes(votes: VoteColumns, times: NDArray[Any] | None = None) -> Counted:
    """Tally a vote table. Rows of counts may each stand for an example several `times`."""
    strata, stratum = _strata(votes)
    n, k, abstained = _row_counts(votes)
    cells, cell = distinct(np.stack([stratum, n, k]).T)
    mass = _mass(cell, votes.weights, len(cells), times)

    one_rival = votes.kind == "graded" or len(votes.labels) <= 2
    if one_rival and not abstained.any() and votes.also_right is None:
        keys = np.column_stack([np.arange(len(cells)), 0 * cells[:, 0], cells[:, 1] - cells[:, 2]])
        patterns, pattern = Patterns(keys, mass), cell
    else:
        wrong = (n - k - abstained)[:, None] if one_rival else _by_answer(votes, right=False)
        keys = np.column_stack([cell.astype(np.int32), abstained, wrong])
        also_right = None if votes.also_right is None else _by_answer(votes, right=True)[:, 1:]
        patterns, pattern = Patterns.of(
            keys, also_right, lambda place, size: _mass(place, votes.weights, size)
        )

    members = None if votes.members is None else _member_table(votes, cells, cell, mass[:, 1])
    tally = Tally(
        kind=votes.kind,
        strata=strata,
        cells=cells,
        mass=mass,
        patterns=patterns,
        members=members,
        clusters=_clusters(votes, n, k, pattern, times),
        classes=votes.classes,
        spending=_spending(votes),
        notes=votes.notes,
        source=votes.source,
        matching=votes.matching,
        independent=votes.independent,
        all_classes=votes.all_classes,
        cost_unit=votes.cost_unit,
        wrong_classes=_wrong_classes(votes, pattern),
        chosen=_chosen(votes, pattern),
        unlabelled=count_unlabelled(votes),
        peer_truth=votes.peer_truth,
    )
    return Counted(tally, pattern)


def count_unlabelled(votes: VoteColumns) -> Tally | None:
    """`Tally.unlabelled`."""
    if votes.unlabelled is None or votes.kind == "graded":
        return None
    return count_votes(sample_of(votes.unlabelled, len(votes))).tally


def _strata(votes: VoteColumns) -> tuple[tuple[Stratum, ...], NDArray[np.int32]]:
    keys = np.zeros((2, len(votes)), np.int32)
    groups: list[Any] = [None]
    if votes.groups is not None:
        codes, values = pd.factorize(votes.groups, use_na_sentinel=False)
        groups = sorted({str(value) for value in values}, key=text_order)
        position = {name: code for code, name in enumerate(groups)}
        keys[0] = np.array([position[str(value)] for value in values])[codes]
    if votes.classes and votes.truth is not None and not votes.peer_truth:
        keys[1] = np.asarray(votes.truth)
    elif votes.groups is None:
        return ((None, None),), keys[0]
    pairs, stratum = distinct(keys.T)
    classes = (not votes.peer_truth and votes.classes) or (None,)
    return tuple((groups[g], classes[c]) for g, c in pairs), stratum.astype(np.int32)


def _row_counts(votes: VoteColumns) -> NDArray[np.int32]:
    """Votes asked, right votes and abstentions on each example, as three rows."""
    counts = np.zeros((3, len(votes)), np.int32)
    if votes.answers is None:
        assert votes.counts is not None
        counts[1], counts[0] = votes.counts.T
        return counts
    counts[0] = votes.answers.shape[1]
    # Summing bytes into the narrowest type that holds the total is several times faster.
    total = np.min_scalar_type(votes.answers.shape[1])
    for rows in blocks(*votes.answers.shape):
        block = votes.answers[rows]
        counts[1, rows] = np.einsum("ij->i", votes.right(rows).view(np.uint8), dtype=total)
        if block.min() < 0:
            counts[0, rows] -= (block == ABSENT).sum(axis=1, dtype=np.int32)
            counts[2, rows] = (block == ABSTAINED).sum(axis=1, dtype=np.int32)
    return counts


def _by_answer(votes: VoteColumns, right: bool) -> NDArray[np.int32]:
    """Votes for each right, or each wrong, answer on each example: largest first, then zeros."""
    assert votes.answers is not None
    parts = []
    for rows in blocks(*votes.answers.shape):
        wanted = np.where(votes.right(rows) == right, votes.answers[rows], ABSTAINED)
        ordered = np.sort(wanted, axis=1, kind="stable")
        first = ordered >= 0
        first[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
        run = np.cumsum(first, axis=1, dtype=np.int32)
        width = max(int(run.max()), 1) + 1
        slot = run + width * np.arange(len(run))[:, None]
        # Slot 0 of each row collects the votes that are not wanted.
        sizes = np.bincount(slot.ravel(), minlength=width * len(run)).reshape(-1, width)[:, 1:]
        parts.append(-np.sort(-sizes.astype(np.int32), axis=1))
    return stack(parts)


def _chosen(votes: VoteColumns, pattern: NDArray[Any]) -> Chosen | None:
    if votes.chances is None:
        return None
    assert votes.weights is not None
    return Chosen(pattern, votes.weights, votes.chances)


def _wrong_classes(votes: VoteColumns, pattern: NDArray[np.intp]) -> WrongClasses | None:
    classes = len(votes.classes)
    if votes.kind != "classes" or classes < 3 or votes.answers is None:
        return None
    if votes.also_right is not None or votes.peer_truth:
        return None
    keys, weights = [], []
    for rows in blocks(len(votes), max(votes.answers.shape[1], classes)):
        block = votes.answers[rows]
        row, column = np.nonzero((block >= 0) & ~votes.right(rows))
        counts = np.bincount(row * classes + block[row, column])
        row, given = np.divmod(occupied := np.flatnonzero(counts), classes)
        keys.append(np.column_stack([pattern[rows][row], given, counts[occupied]]))
        weights.append(np.ones(len(row)) if votes.weights is None else votes.weights[rows][row])
    return WrongClasses.of(keys, weights)


def _mass(
    place: NDArray[np.intp], weights: NDArray[Any] | None, size: int, times: Any = None
) -> NDArray[np.float64]:
    if weights is None:
        return np.repeat(np.bincount(place, times, size)[:, None].astype(float), 3, axis=1)
    times = 1 if times is None else times
    return np.column_stack([np.bincount(place, times * weights**power, size) for power in range(3)])


def _member_table(
    votes: VoteColumns,
    cells: NDArray[np.int64],
    cell: NDArray[np.intp],
    weight: NDArray[np.float64],
) -> MemberTable:
    assert votes.answers is not None
    assert votes.members is not None
    ragged = cells[:, 1].min() < votes.n_members
    right = np.zeros((len(cells), votes.n_members))
    asked = np.zeros_like(right) if ragged else np.broadcast_to(weight[:, None], right.shape)
    if votes.voters is not None:
        each = 1.0 if votes.weights is None else votes.weights[:, None]
        np.add.at(right, (cell[:, None], votes.voters), each * votes.right())
        np.add.at(asked, (cell[:, None], votes.voters), each * (votes.answers != ABSENT))
    # A block's unweighted sums are small whole numbers, which single precision holds exactly.
    kind = np.float32 if votes.weights is None else np.float64
    for rows in blocks(*votes.answers.shape) if votes.voters is None else ():
        place, weights = cell[rows], None if votes.weights is None else votes.weights[rows]
        occupied: Any = slice(None)
        if len(cells) > len(place) // 8:
            occupied, place = np.unique(place, return_inverse=True)
        size = len(cells[occupied])
        right[occupied] += sum_by(place, votes.right(rows).astype(kind), size, weights)
        if ragged:
            present = (votes.answers[rows] != ABSENT).astype(kind)
            asked[occupied] += sum_by(place, present, size, weights)
    totals = right.sum(axis=0), asked.sum(axis=0)
    right -= asked * (cells[:, 2:] / np.maximum(cells[:, 1:2], 1))
    return MemberTable(votes.members, right, *totals)


def _clusters(
    votes: VoteColumns, n: NDArray[Any], k: NDArray[Any], pattern: NDArray[np.intp], times: Any
) -> Clusters | None:
    if votes.clusters is None:
        return None
    codes, distinct_names = pd.factorize(votes.clusters, use_na_sentinel=False)
    names, place = np.unique(np.asarray(distinct_names).astype(str), return_inverse=True)
    values = np.column_stack([np.ones(len(n)), cell_scores(n, k)])
    values *= 1 if times is None else times[:, None]
    values *= 1 if votes.weights is None else votes.weights[:, None]
    sums = sum_by(place[codes], values, len(names))
    return Clusters.of(names, sums, np.array([pattern, place[codes]]), values[:, 0])


def _spending(votes: VoteColumns) -> tuple[float, int]:
    if votes.costs is None or votes.answers is None:
        return 0.0, 0
    total, priced = 0.0, 0
    for rows in blocks(*votes.answers.shape):
        costs = np.broadcast_to(votes.costs, votes.answers.shape)[rows]
        known = (votes.answers[rows] != ABSENT) & ~np.isnan(costs)
        total += float(costs.sum(where=known, dtype=float))
        priced += int(known.sum())
    return total, priced
