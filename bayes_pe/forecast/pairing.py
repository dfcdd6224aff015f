"""Joint draws for ensembles that were scored on the same examples.

Each forecast keeps its own posterior. An example that is hard for one is often hard for the other,
so their errors are correlated: the covariance is the sum over shared examples of the product of
their influences, and a Gaussian copula puts it into the draws.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import gammaln

from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.notes import Note
from bayes_pe.votes.table import Votes

Match = tuple[NDArray[np.intp], NDArray[np.intp]]
#: Rows in order of their counts were sorted, if chance puts them so less often than this.
_SORTED_BY_CHANCE = 1e-6


def match_all(studies: Mapping[str, Study]) -> tuple[dict[tuple[int, int], Match], list[Note]]:
    """The rows that each pair of ensembles shares; a pair that is left out is unpaired."""
    matches, notes, names = {}, [], list(studies)
    for i, j in combinations(range(len(names)), 2):
        a, b = studies[names[i]].votes, studies[names[j]].votes
        pair = f"{names[i]} and {names[j]}"
        rows = "a streamed or loaded fit has no rows" if a is None or b is None else match(a, b)
        if isinstance(rows, str):
            message = (
                f"{pair} are compared unpaired, because {rows}. That widens the interval of their "
                "difference; give both a row for each of the same examples, with the same ids."
            )
            notes.append(Note("unpaired", message, "decision"))
            continue
        matches[i, j] = rows
        assert a is not None
        assert b is not None
        if len(rows[0]) < max(len(a), len(b)):
            message = (
                f"{pair} share {len(rows[0]):,} of their {len(a):,} and {len(b):,} examples. "
                "Those are paired, and the rest are unpaired."
            )
            notes.append(Note("partly_paired", message, "decision"))
    return matches, notes


def match(a: Votes, b: Votes) -> Match | str:
    """Each table's positions of the shared rows, or the reason that there are none."""
    if a.from_histogram or b.from_histogram:
        return "a histogram does not say which example is which"
    by_id = _are_names(a.ids) and _are_names(b.ids)
    if not by_id and _sorted_way(a) == _sorted_way(b) != 0:
        return "both are sorted by their counts, which does not say which example is which"
    if a.ids is not None and b.ids is not None and not np.array_equal(a.ids, b.ids):
        first, second = (pd.Index(ids).astype(str) for ids in (a.ids, b.ids))
        if not (first.is_unique and second.is_unique):
            return "their ids repeat"
        at = second.get_indexer(first)
        rows = np.flatnonzero(at >= 0), at[at >= 0]
        if 2 * len(rows[0]) < min(len(a), len(b)):
            return "most of their ids differ"
    elif len(a) == len(b):
        rows = np.arange(len(a)), np.arange(len(b))
    else:
        return "they have different numbers of examples and no ids to match"
    if a.truth is None or b.truth is None:
        return rows
    truths = [
        np.array([label.casefold() for label in labels], object)[truth]
        for labels, truth in ((a.labels, a.truth[rows[0]]), (b.labels, b.truth[rows[1]]))
    ]
    # Shuffled multiple-choice options change the truth of the same example, so ids outrank it.
    return rows if by_id or np.array_equal(*truths) else "their truths differ"


def _sorted_way(votes: Votes) -> int:
    """1 or −1 for counts that were sorted up or down, as a histogram's are when written out."""
    if votes.counts is None:
        return 0
    right = votes.counts[:, 0].astype(np.int64)
    steps = np.diff(right)
    ways = np.sign(steps[steps != 0])
    # Two blocks may as well be two kinds of example, in their given order.
    if len(ways) < 2 or np.any(ways != ways[0]):
        return 0
    repeats = np.unique(right, return_counts=True)[1]
    log_chance = gammaln(repeats + 1).sum() - gammaln(len(right) + 1)
    return int(ways[0]) if log_chance < np.log(_SORTED_BY_CHANCE) else 0


def _are_names(ids: NDArray[Any] | None) -> bool:
    """Whether ids tell the examples apart, and do more than number the rows."""
    if ids is None or not pd.Index(ids).is_unique:
        return False
    numbers = pd.to_numeric(pd.Series(ids), errors="coerce").to_numpy(float)
    return not np.array_equal(np.sort(numbers) - numbers.min(), np.arange(len(ids)))


def joint_draws(
    studies: Sequence[Study],
    targets: Sequence[Target],
    sizes: NDArray[Any],
    matches: Mapping[tuple[int, int], Match],
    rng: np.random.Generator,
) -> NDArray[np.float64]:
    """Scores as (draw, scenario, ensemble), from sizes as (scenario, ensemble)."""
    cases = list(zip(studies, targets, sizes.T, strict=True))
    draws = [study.draws(own, target) for study, target, own in cases]
    paired = {index for pair in matches for index in pair}
    moves = {index: _row_moves(*cases[index], draws[index]) for index in paired}

    correlation = np.tile(np.eye(len(cases)), (len(sizes), 1, 1))
    for (i, j), (rows_i, rows_j) in matches.items():
        clusters = studies[i].rows("Pairing").clusters
        clusters = None if clusters is None else clusters[rows_i]
        shared = sum(
            np.sum(_by_cluster(a[rows_i], clusters) * _by_cluster(b[rows_j], clusters), axis=0)
            for a, b in zip(moves[i], moves[j], strict=False)
        )
        if _by_one_plan(studies[i], studies[j], rows_i, rows_j) and targets[i].is_at_hand:
            shared += _shared_prior(moves[i][:, rows_i], moves[j][:, rows_j], draws[i], draws[j])
        same = draws[i].shape == draws[j].shape and (draws[i] == draws[j]).all(axis=0)
        # Two ensembles made the same way still each have their own luck.
        same &= targets[i].members != "one"
        same &= np.isclose(moves[i][0, rows_i], moves[j][0, rows_j], atol=1e-12).all(axis=0)
        correlation[:, i, j] = correlation[:, j, i] = np.where(same, 1.0, shared)

    values, vectors = np.linalg.eigh(correlation)
    roots = vectors * np.sqrt(np.where(values > 1e-12, values, 0))[:, None]
    count = 2 * max(map(len, draws))
    normal = np.einsum("sek,dk->dse", roots, rng.standard_normal((count, len(cases))))
    ranks = normal.argsort(axis=0).argsort(axis=0)
    columns = [
        np.take_along_axis(np.sort(own, axis=0), ranks[..., e] * len(own) // count, axis=0)
        for e, own in enumerate(draws)
    ]
    return np.stack(columns, axis=-1)


def _row_moves(
    study: Study, target: Target, sizes: NDArray[Any], draws: NDArray[Any]
) -> NDArray[Any]:
    """Each example's influence, in standard deviations of the forecast: (source, example, size).

    With unlabelled examples there are two sources, as in `Calibration.moves`.
    """
    votes, predictor = study.rows("Pairing"), study.predictor(target)
    moves = predictor.influence(sizes, target)[predictor.pattern_of(votes)]
    weights = np.ones((len(votes), 1)) if votes.weights is None else votes.weights[:, None]
    if (design := votes.design).calibration is not None:
        moves = moves - np.average(moves, 0, design.weights)
        moves = design.moves(moves.T).T * weights.sum() / design.weights.sum()
        total = np.maximum(np.sum(moves**2, axis=0), draws.var(axis=0))
        return np.asarray(moves / np.sqrt(total + 1e-300)).reshape(2, len(votes), -1)
    moves = weights * (moves - np.sum(weights * moves, axis=0) / weights.sum())
    explained = np.sum(_by_cluster(moves, votes.clusters) ** 2, axis=0)
    total = np.maximum(explained, draws.var(axis=0))
    if target.test_size is None and target.members != "one":
        total = predictor.total_variance(moves, explained, draws.var(axis=0))
    return np.asarray(moves / np.sqrt(np.maximum(total, 1e-300)))[None]


def _by_one_plan(a: Study, b: Study, rows_a: NDArray[Any], rows_b: NDArray[Any]) -> bool:
    first, second = (study.rows("Pairing").chances for study in (a, b))
    if first is None or second is None or not len(first) == len(second) == len(rows_a):
        return False
    return np.array_equal(first[rows_a], second[rows_b])


def _shared_prior(a: NDArray[Any], b: NDArray[Any], *draws: NDArray[Any]) -> NDArray[np.float64]:
    """The correlation that the prior adds to the moves of two ensembles' chosen labels.

    What the moves leave of a score's variance is the prior's example, which weighs as much as a
    label of a thinly sampled stratum. A plan samples thinly only where the two answer alike, and
    there that example moves both. All that they do not share is half of a label like the weightiest
    that tells them apart.
    """
    first, second = (own.std(axis=0) for own in draws)
    left = [np.maximum(1 - np.sum(moves**2, axis=(0, 1)), 0) for moves in (a, b)]
    apart = 0.5 * np.max((a[0] * first - b[0] * second) ** 2, axis=0)
    return np.asarray(np.sqrt(left[0] * left[1]) - apart / (2 * first * second + 1e-300))


def _by_cluster(moves: NDArray[Any], clusters: NDArray[Any] | None) -> NDArray[Any]:
    if clusters is None:
        return moves
    return np.asarray(pd.DataFrame(moves).groupby(pd.factorize(clusters)[0]).sum().to_numpy())
