"""Exact credit of n votes drawn without replacement from each pattern's own.

Drawing each vote independently with chance r, and keeping the outcomes that hold exactly n votes,
is drawing n without replacement. So every count here is binomial, the chance of a total is a
convolution, and r = n/N keeps all the terms that matter in floating-point range.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, xlog1py, xlogy

from bayes_pe.answers.codes import blocks
from bayes_pe.answers.keyed import distinct
from bayes_pe.answers.rule import Rule

#: With r = ½, totals stay in range up to this many votes, so all sizes share one pass.
_SHARED_PASS = 900


def credit_as_cast(
    rule: Rule, right: NDArray[Any], abstained: NDArray[Any], wrong: NDArray[Any], cut: Any
) -> NDArray[np.float64]:
    """Credit of all the votes; `wrong` is (pattern, wrong answer), largest first."""
    tied = (wrong == wrong[:, :1]).sum(axis=1)
    return rule.credit(right, wrong.sum(axis=1), abstained, wrong[:, 0], tied, cut)


def credit_of_subsample(
    rule: Rule,
    right: NDArray[Any],
    abstained: NDArray[Any],
    wrong: NDArray[Any],
    cut: NDArray[Any],
    sizes: NDArray[Any],
) -> NDArray[np.float64]:
    """Expected credit as (pattern, size). A pattern with fewer votes uses all that it has."""
    total = right + abstained + wrong.sum(axis=1)
    credit = np.repeat(credit_as_cast(rule, right, abstained, wrong, cut)[:, None], len(sizes), 1)
    open_ = (right > 0) & (right < total) & (total > sizes.min())
    contested = open_ & (not rule.by_share) & ((wrong[:, 1:].any(axis=1)) | (abstained > 0))
    plain = open_ & ~contested

    for share in np.unique(cut[plain]):
        chosen = np.flatnonzero(plain & (cut == share))
        skipped = abstained[chosen] * (rule.abstain == "skip")
        keys, place = distinct(np.column_stack([right[chosen], skipped, total[chosen]]))
        if skipped.any() or keys[:, 2].max() > _SHARED_PASS:
            exact = np.column_stack([_share_credit(rule, keys, share, size) for size in sizes])
        else:
            exact = _two_way_credit(rule, keys[:, 0], keys[:, 2], share, sizes)
        credit[chosen] = np.where(sizes < total[chosen, None], exact[place], credit[chosen])

    if contested.any():
        keys, place = distinct(np.column_stack([right, total, wrong])[contested])
        exact = np.zeros((len(keys), len(sizes)))
        most = int(keys[:, 1].max())
        wanted = np.flatnonzero(sizes < most)
        for columns in [wanted] if most <= _SHARED_PASS else wanted[:, None]:
            top = int(sizes[columns].max())
            for rows in blocks(len(keys), 64 * top):
                votes = keys[rows, 1]
                rate = np.minimum(top / votes, 0.999) if most > _SHARED_PASS else 0.5 + 0 * votes
                exact[rows, columns] = _plurality_credit(rule, keys[rows], rate, top)[
                    :, sizes[columns]
                ]
        credit[contested] = np.where(
            sizes < total[contested, None], exact[place], credit[contested]
        )
    return np.clip(credit, 0, 1)


def any_right(right: NDArray[Any], total: NDArray[Any], sizes: NDArray[Any]) -> NDArray[np.float64]:
    """pass@n as (pattern, size): the chance that at least one of n votes is right."""
    drawn = np.minimum(sizes, total[:, None])
    missed = log_choose((total - right)[:, None], drawn) - log_choose(total[:, None], drawn)
    return np.asarray(-np.expm1(missed))


def log_choose(n: Any, k: Any) -> NDArray[np.float64]:
    """log C(n, k) for whole numbers, −∞ where k is outside 0..n."""
    n, k = np.asarray(n), np.asarray(k)
    log_factorial = gammaln(np.arange(max(int(n.max()), 0) + 1) + 1.0)
    terms = [log_factorial.take(index, mode="clip") for index in (n, k, n - k)]
    return np.where((k >= 0) & (k <= n), terms[0] - terms[1] - terms[2], -np.inf)


def _share_credit(rule: Rule, keys: NDArray[Any], cut: float, size: int) -> NDArray[np.float64]:
    """Credit under a share rule, for rows of (right votes, votes that don't count, all votes)."""
    result = np.zeros(len(keys))
    hits = np.arange(min(size, keys[:, 0].max()) + 1)
    for lost in range(min(size, keys[:, 1].max()) + 1):
        credit = rule.credit(hits, size - lost - hits, 0, size - lost - hits, 1, cut)
        live = np.flatnonzero((keys[:, 1] >= lost) & (keys[:, 2] > size))
        for rows in blocks(len(live), len(hits)):
            right, skipped, total = keys[live[rows]].T[:, :, None]
            ways = log_choose(right, hits) + log_choose(total - right - skipped, size - lost - hits)
            ways += log_choose(skipped, lost) - log_choose(total, size)
            result[live[rows]] += np.exp(ways) @ credit
    return result


def _two_way_credit(
    rule: Rule, right: NDArray[Any], total: NDArray[Any], cut: float, sizes: NDArray[Any]
) -> NDArray[np.float64]:
    """`_share_credit` when every vote counts, for all sizes in one pass."""
    sizes = np.minimum(sizes, total.max())
    top, rate = int(sizes.max()), np.full(len(right), 0.5)
    hits = np.arange(top + 1)
    misses = np.maximum(sizes[:, None] - hits, 0)
    credit = rule.credit(hits, misses, 0, misses, 1, cut) * (hits <= sizes[:, None])
    won = np.empty((len(right), len(sizes)))
    for rows in blocks(len(right), credit.size):
        others = _binomial((total - right)[rows], rate[rows], top).take(misses, axis=1)
        others *= credit
        won[rows] = (others @ _binomial(right[rows], rate[rows], top)[..., None])[..., 0]
    return np.asarray(won / np.maximum(_binomial(total, rate, top)[:, sizes], 1e-300))


def _binomial(n: NDArray[Any], rate: NDArray[Any], top: int) -> NDArray[np.float64]:
    """P(0..top of n), a row for each n and its rate."""
    n, rate, k = n[:, None], rate[:, None], np.arange(top + 1)
    return np.exp(log_choose(n, k) + xlogy(k, rate) + xlog1py(np.maximum(n - k, 0), -rate))


def _plurality_credit(
    rule: Rule, keys: NDArray[Any], rate: NDArray[Any], top: int
) -> NDArray[np.float64]:
    """Credit at sizes 0..top, for rows of (right votes, all votes, votes per wrong answer)."""
    right, total, wrong = keys[:, 0], keys[:, 1], keys[:, 2:]
    hits = _binomial(right, rate, top)
    others = _binomial(total - right, rate, top)
    won = np.zeros((len(keys), top + 1))
    for s in range(1, min(top, right.max()) + 1):
        room = top - s
        rest = others[:, : room + 1].copy()
        # Only a wrong answer with at least s votes can catch up with s right votes.
        close = np.flatnonzero((wrong[:, 0] >= s) & (right >= s) & (s <= room))
        if close.size:
            rivals = np.where(wrong[close] >= s, wrong[close], 0)
            harmless = (total - right)[close] - rivals.sum(axis=1)
            rest[close] = _held_off(rule, rivals, harmless, rate[close], s, room)
        won[:, s:] += hits[:, s, None] * rest
    return np.asarray(won / np.maximum(_binomial(total, rate, top), 1e-300))


def _held_off(
    rule: Rule, rivals: NDArray[Any], harmless: NDArray[Any], rate: NDArray[Any], s: int, room: int
) -> NDArray[np.float64]:
    """The chance of 0..room other votes, times the credit that s right votes earn against them.

    A tie with t rivals earns 1/(1+t) = ∫₀¹ yᵗ dy, so each rival that reaches s carries a factor y,
    and Gauss–Legendre nodes integrate the resulting polynomial exactly.
    """
    width = int((rivals > 0).sum(axis=1).max())
    y, weight = np.zeros(1), np.ones(1)
    if rule.ties == "split":
        nodes, weight = np.polynomial.legendre.leggauss(min(width, room // s) // 2 + 1)
        y, weight = (nodes + 1) / 2, weight / 2
    chance = np.repeat(_binomial(harmless, rate, room)[:, None], len(y), axis=1)
    for votes in rivals.T[:width]:
        live = np.flatnonzero(votes)
        kernel = np.repeat(_binomial(votes[live], rate[live], s)[:, None], len(y), axis=1)
        kernel[..., s] *= y
        padded = np.zeros((len(live), len(y), s + room + 1))
        padded[..., s:] = chance[live]
        windows = np.lib.stride_tricks.sliding_window_view(padded, s + 1, axis=-1)
        chance[live] = np.einsum("pyts,pys->pyt", windows, kernel[..., ::-1].copy())
    return np.asarray(weight @ chance)
