"""The guard: up to the pilot's size the score is known exactly, and the forecast must agree."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from bayes_pe.answers.keyed import sum_by
from bayes_pe.answers.rule import Rule
from bayes_pe.models.hit_rates import hats
from bayes_pe.votes.observed import group_means, pattern_credit
from bayes_pe.votes.tally import Tally

#: The most often that noise alone may fail the guard, over all that it compares.
ALARM = 0.05
#: The exact score of a few votes is quick to work out, and so is that of all of them.
_FEW = np.array([1, 3])
#: Ragged rows are forecast at this many of their lengths, and the rest interpolated.
_LENGTHS = 8


@dataclass(frozen=True)
class ExactCheck:
    """Where the forecast is furthest from the pilot's own score.

    Attributes
    ----------
    group : str or None
        None for all the examples.
    size : int
        Examples with fewer votes use all that they have, in the forecast too.
    gap, limit : float
        Their difference in standard errors, and the most that noise explains.
    is_share : bool
        Whether the scores are shares, and not a loss.
    """

    group: str | None
    size: int
    forecast: float
    observed: float
    gap: float
    limit: float
    is_share: bool = field(default=True, kw_only=True)

    def text(self, score: float) -> str:
        return f"{score:.1%}" if self.is_share else f"{score:.3f}"

    @property
    def passed(self) -> bool:
        return self.gap <= self.limit


def check_exact(tally: Tally, rule: Rule, by_group: Callable[..., NDArray[Any]]) -> ExactCheck:
    """Compare a predictor's `by_group` with the tally, overall and in each group.

    Both figures come from the same examples, and a right model's is the better estimate, so their
    difference has less variance than the exact score alone (Hausman, 1978). That, or with few
    examples the posterior's, and the members' part of the forecast's, is the noise allowed.
    """
    few = _FEW[tally.n.min() > _FEW]
    credit = pattern_credit(tally, rule)
    credit = np.hstack([pattern_credit(tally, rule, few), credit]) if few.size else credit

    asked = np.maximum(tally.n, 1)
    lengths = np.unique(asked)
    if len(lengths) > _LENGTHS:
        lengths = np.unique(np.geomspace(lengths[0], lengths[-1], _LENGTHS).round().astype(int))
    # An example whose only vote is its peer has none left, and scores 0 in both.
    voted = tally.n[:, None] > 0
    near, credit = hats(asked, lengths) * voted, credit * voted[tally.patterns.cell]
    totals, effective = tally.by_group(tally.weight), tally.by_group(tally.effective)
    mix = sum_by(tally.group, near, tally.n_groups, tally.weight) / totals[:, None]

    # The first row is all the examples, and each other one a group.
    overall = totals / totals.sum()
    parts = np.vstack([overall, np.eye(len(totals))]) if len(totals) > 1 else overall[None]
    forecasts = []
    for members in (False, True):
        draws = by_group(np.append(few, lengths), rule, members)
        as_cast = np.sum(draws[..., len(few) :] * mix, axis=-1, keepdims=True)
        forecasts.append(parts @ np.concatenate([draws[..., : len(few)], as_cast], axis=-1))
    means = group_means(tally, credit)
    sampling = parts**2 @ ((group_means(tally, credit**2) - means**2) / effective[:, None])
    alone, full = (own.var(axis=0) for own in forecasts)
    # Half an example is the least that a score can be off by.
    least = (0.5 / np.append(effective.sum(), effective)[: len(parts), None]) ** 2
    noise = np.sqrt(np.maximum(sampling, alone) + np.maximum(full - alone, 0) + least)

    forecast, observed = forecasts[0].mean(axis=0), parts @ means
    gaps = np.abs(forecast - observed) / noise
    limits = -ndtri(ALARM / 4 / credit.shape[1] / np.array([1] + [len(totals)] * (len(parts) - 1)))
    at = np.unravel_index(np.argmax(gaps / limits[:, None]), gaps.shape)
    return ExactCheck(
        [None, *tally.group_names][at[0]],
        int(np.append(few, tally.max_votes)[at[1]]),
        float(forecast[at]),
        float(observed[at]),
        float(gaps[at]),
        float(limits[at[0]]),
    )
