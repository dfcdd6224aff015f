"""The accuracy of a majority vote, at any size and in the limit."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betainc, ndtr

from bayes_pe.urn.batches import TABLE_CELLS, check_draws, distinct_rows
from bayes_pe.urn.support import is_valid

#: Gains this small are still falling, and millions of them add up to less than rounding error.
_NEGLIGIBLE = 1e-25
#: Below this ψ the beta distribution is normal to double precision where it meets ½.
_NORMAL_PSI = 1e-14


def majority_accuracy(n: ArrayLike, p: ArrayLike, psi: ArrayLike) -> Any:
    """The chance that a majority of `n` members is right; see `bayes_pe.majority_accuracy`.

    Examples
    --------
    >>> majority_accuracy([1, 5, 101], 0.7, [[0.0], [0.25]]).round(3)
    array([[0.7  , 0.837, 1.   ],
           [0.7  , 0.765, 0.814]])
    """
    n = np.asarray(n, dtype=float)
    p, psi = np.broadcast_arrays(np.asarray(p, dtype=float), np.asarray(psi, dtype=float))
    valid = is_valid(n, p, psi)
    sizes = np.where(valid, n, 0)
    check_draws(sizes)
    (each_p, each_psi), place = distinct_rows(p.ravel(), psi.ravel())
    place = np.broadcast_to(place.reshape(p.shape), sizes.shape)
    # An even size is exactly as accurate as the odd size below it.
    terms = (sizes.astype(np.intp) + 1) // 2
    with np.errstate(all="ignore"):
        gain = _summed_gains(each_p, each_psi, place.ravel(), terms.ravel()).reshape(sizes.shape)
        accuracy = np.where(terms == 0, 0.5, np.clip(p + (p - 0.5) * gain, 0, 1))
    return np.where(valid, accuracy, np.nan)[()]


def limit_accuracy(p: ArrayLike, psi: ArrayLike) -> Any:
    """P(Beta(p/ψ, (1 − p)/ψ) > ½); see `bayes_pe.limit_accuracy`."""
    p, psi = np.broadcast_arrays(np.asarray(p, dtype=float), np.asarray(psi, dtype=float))
    narrow = psi < _NORMAL_PSI
    with np.errstate(all="ignore"):
        spread = np.where(narrow, 1, psi)
        beta = betainc((1 - p) / spread, p / spread, 0.5)
        normal = ndtr((p - 0.5) / np.sqrt(p * (1 - p) * np.where(psi > 0, psi, 0.0)))
    fixed = (p == 0) | (p == 0.5) | (p == 1) | (psi > 1 / _NORMAL_PSI)
    limit = np.where(fixed, p, np.where(narrow, normal, beta))
    return np.where((p >= 0) & (p <= 1) & (psi > -np.inf), limit, np.nan)[()]


def _summed_gains(
    p: NDArray[Any], psi: NDArray[Any], place: NDArray[np.intp], terms: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Σ D_m over 0 < m < terms, for the parameters at each `place`.

    Vote 2m + 1 matters only after a tie, which it breaks rightly with chance (p + mψ)/(1 + 2mψ).
    So it adds (p − ½)·D_m to the accuracy, where D_m = P(tie at 2m)/(1 + 2mψ) and D_0 = 1.
    """
    needed = np.zeros(len(p), np.intp)
    np.maximum.at(needed, place, terms)
    order = np.argsort(terms, kind="stable")
    ordered = terms[order]
    result, total, last = np.zeros(len(terms)), np.zeros(len(p)), np.ones(len(p))
    column = np.zeros(len(p), np.intp)
    start, live = 1, np.flatnonzero(needed > 1)
    while live.size:
        width = min(max(TABLE_CELLS // live.size, 4), max(start, 16))
        gains = _gain_ratios(p[live], psi[live], np.arange(start, start + width)[:, None])
        gains[0] *= last[live]
        np.cumprod(gains, axis=0, out=gains)
        sums = np.cumsum(gains, axis=0)

        due = order[slice(*np.searchsorted(ordered, [start, start + width], side="right"))]
        result[due] = total[place[due]]
        due = due[last[place[due]] > _NEGLIGIBLE]
        column[live] = np.arange(live.size)
        result[due] += sums[terms[due] - start - 1, column[place[due]]]

        total[live] += sums[-1]
        last[live] = gains[-1]
        start += width
        live = live[(needed[live] > start) & (last[live] > _NEGLIGIBLE)]
    return np.where(terms > start, total[place], result)


def _gain_ratios(p: NDArray[Any], psi: NDArray[Any], m: NDArray[Any]) -> NDArray[np.float64]:
    """D_m / D_{m−1}, with each factor over max(ψ, 1) so that ψ may be infinite."""
    unit, step = 1 / np.maximum(psi, 1), np.minimum(psi, 1)
    added = (m - 1.0) * step
    # On the lattice the rarer colour runs out, and no later tie is possible.
    ratios = np.maximum(np.minimum(p, 1 - p) * unit + added, 0)
    ratios *= np.maximum(p, 1 - p) * unit + added
    ratios *= 4 - 2 / m
    total = unit + (2.0 * m) * step
    ratios /= total * (total - step)
    return np.asarray(ratios)
