"""A guess at each example's truth from its votes, which any labels sharpen.

P(truth = c) = (1 − surprise) · softmax(trust · share of the votes)_c + surprise / answers
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from bayes_pe.decisions.label.question import Slots

_TRUST, _SURPRISE = np.geomspace(1, 16, 13), np.geomspace(0.005, 0.8, 12)
#: The medians of their lognormal priors, and the standard deviations of the logs. Among more
#: answers, the same share of the votes takes more trust.
_USUAL_TRUST, _FOR_MORE_ANSWERS, _TRUST_SD = 4.5, 0.7, 0.45
_USUAL_SURPRISE, _SURPRISE_SD = 0.05, 1.2
_DRAWS, _MOST_LABELS = 9, 2000


def guesses(slots: Slots, weights: NDArray[Any]) -> list[NDArray[np.float64]]:
    """Equally likely tables of (example, slot). `weights` are those of the labels."""
    shares = slots.shares
    trust, surprise = (axis.ravel() for axis in np.meshgrid(_TRUST, _SURPRISE, indexing="ij"))
    usual = _USUAL_TRUST + _FOR_MORE_ANSWERS * np.log(max(slots.possible.sum(axis=1).mean() - 1, 1))
    log_chance = -0.5 * (np.log(trust / usual) / _TRUST_SD) ** 2
    log_chance -= 0.5 * (np.log(surprise / _USUAL_SURPRISE) / _SURPRISE_SD) ** 2

    def table(at: int, rows: Any) -> NDArray[np.float64]:
        possible = slots.possible[rows]
        voted = softmax(np.where(possible, trust[at] * shares[rows], -np.inf), axis=1)
        evenly = possible / possible.sum(axis=1, keepdims=True)
        return np.asarray((1 - surprise[at]) * voted + surprise[at] * evenly)

    known = np.flatnonzero(slots.truth >= 0)
    known = known[:: len(known) // _MOST_LABELS + 1]
    if len(known):
        counts = weights[known] * weights[known].sum() / (weights[known] ** 2).sum()
        each = np.arange(len(known)), slots.truth[known]
        log_chance += [counts @ np.log(table(at, known)[each]) for at in range(len(trust))]
    # From the surest guess to the least sure.
    order = np.argsort(surprise + 1 / trust)
    ranks = (np.arange(_DRAWS) + 0.5) / _DRAWS
    drawn = order[np.searchsorted(np.cumsum(softmax(log_chance[order])), ranks)]
    return [table(at, slice(None)) for at in drawn]
