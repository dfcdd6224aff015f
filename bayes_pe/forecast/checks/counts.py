"""Observed against predicted counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, xlogy

from bayes_pe.answers.keyed import sum_by
from bayes_pe.forecast.posterior import CountPosterior

#: Counts that a right model would give less often than this are a misfit.
ALARM = 0.01
#: A vote smooths over neighbouring counts, so lumps cannot move a forecast. The share of examples
#: below some count must also be off, by this many standard errors.
GAP = 2.0
#: Counts are compared in at most this many bins, of at least this many expected examples.
_BINS, _LEAST = 32, 5


@dataclass(frozen=True, eq=False)
class CountCheck:
    """How well a model predicts the histogram of right votes.

    Attributes
    ----------
    shares : ndarray, (bin,)
        The middle of each bin, as a share of an example's votes.
    observed : ndarray, (bin,)
        The share of examples in each bin.
    predicted : ndarray, (draw, bin)
        The same in tables simulated from the model.
    p_value : float
        From the deviance over groups and bins, less the parameters that the counts pinned down.
    gap : float
        The most standard errors by which the share of examples below any count is off.
    distance : float
        The share of examples that would have to change bins to match the model.
    """

    shares: NDArray[np.float64]
    observed: NDArray[np.float64]
    predicted: NDArray[np.float64]
    p_value: float
    gap: float
    distance: float

    @property
    def passed(self) -> bool:
        return self.p_value >= ALARM or self.gap < GAP


def check_counts(posterior: CountPosterior) -> CountCheck:
    tally = posterior.tally
    # An example whose only vote is its peer has no count.
    effective = posterior.capped * (tally.n > 0)
    share = tally.k / np.maximum(tally.n, 1)
    most = tally.max_votes
    step = max(np.ceil(np.ptp(share) * most / (_BINS - 1)), 1) / most
    low, bins = share.min(), round(np.ptp(share) / step) + 1
    # One more bin at each end holds what the model expects beyond anything seen.
    shares = low + step * np.arange(-1, bins + 1)

    def place(values: NDArray[Any]) -> NDArray[np.intp]:
        return np.clip(np.floor((values - low) / step + 1.5 + 1e-9), 0, bins + 1).astype(np.intp)

    deviance, freedom, gap, seen, expected = 0.0, 0.0, 0.0, [], []
    for group in range(tally.n_groups):
        cells = tally.group == group
        observed = np.bincount(place(share[cells]), effective[cells], len(shares))
        asked = np.bincount(tally.n[cells], effective[cells])
        means: Any = 0.0
        for n in np.flatnonzero(asked):
            edges, chances = posterior.count_chances(posterior.thinned, group, int(n))
            # Each bin starts at a count, and takes its part of the range that this falls in.
            starts = np.ceil(n * (shares[1:] - step / 2 - 1e-9 * step))[:, None]
            before = np.clip((starts - edges[:-1]) / np.diff(edges), 0, 1)
            means = means + asked[n] * np.diff(before, axis=0, prepend=0, append=1) @ chances.T
        seen.append(observed)
        expected.append(means.T)

        merged = _merge_small(means.mean(axis=1))
        o, e = np.bincount(merged, observed), sum_by(merged, means, merged[-1] + 1)
        mean = e.mean(axis=1)
        deviance += 2 * np.sum(xlogy(o, o / mean))
        # A direction that the counts pin down has Poisson's variance in the posterior too.
        freedom += len(o) - 1 - np.sum(e.var(axis=1) / mean)
        below = np.cumsum(mean)[:-1]
        errors = np.cumsum(o - mean)[:-1] / np.sqrt(below * (1 - below / mean.sum()))
        gap = np.abs(errors).max(initial=gap)

    total, means = effective.sum(), np.sum(expected, axis=0)
    chances = means / means.sum(axis=1, keepdims=True)
    examples = max(round(total), 1)
    predicted = posterior.rng("replicates").multinomial(examples, chances) / examples
    kept = (shares > -step / 2) & (shares < 1 + step / 2)
    return CountCheck(
        shares=np.clip(shares[kept], 0, 1),
        observed=np.sum(seen, axis=0)[kept] / total,
        predicted=predicted[:, kept],
        p_value=float(chdtrc(max(freedom, 1.0), max(deviance, 0.0))),
        gap=float(gap),
        distance=float(np.abs(np.array(seen) - np.mean(expected, axis=1)).sum() / (2 * total)),
    )


def _merge_small(expected: NDArray[Any]) -> NDArray[np.intp]:
    """Number the bins so that neighbours share a number until they expect enough examples."""
    merged, number, held = np.zeros(len(expected), np.intp), 0, 0.0
    for position, value in enumerate(expected):
        if held >= _LEAST and expected[position:].sum() >= _LEAST:
            number, held = number + 1, 0.0
        merged[position], held = number, held + value
    return merged
