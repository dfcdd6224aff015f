"""The answers that the members at hand give one after another, when asked in a random order.

The types of example are the pilot's own patterns of votes, so no model of votes is needed. They are
weighed by the Bayesian bootstrap, and for what the pilot has not met, each group gets one more
example: a vote between two answers, in which every number of right votes is as likely.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSTAINED
from bayes_pe.forecast.predictors.predictor import Predictor
from bayes_pe.forecast.predictors.sequences import (
    LEAST_TYPES,
    RIVALS,
    TYPES,
    CountTypes,
    Types,
    closeness,
)
from bayes_pe.votes.standings import STRAY, right_codes
from bayes_pe.votes.subsample import log_choose
from bayes_pe.votes.tally import Tally


class Reordered(Types):
    """No members are drawn, and nothing was tempered, so a forecast takes no further step."""

    def forecast(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return self.means(values)


class ReorderedCounts(Reordered, CountTypes):
    """Two answers: the right votes among some of an example's are hypergeometric."""

    @classmethod
    def of(cls, predictor: Predictor, size: int) -> Self:
        posterior, weights, k = predictor.posterior, [], np.arange(size + 1)
        rng = posterior.rng("reordered")
        for group in range(predictor.tally.n_groups):
            votes, effective = _patterns(predictor.tally, group, size)
            n, right = votes.sum(axis=1)[:, None], votes[:, 1:2]
            ways = log_choose(right, k) + log_choose(n - right, size - k)
            chances = np.exp(ways - log_choose(n, size))
            own = rng.standard_gamma(effective, (posterior.n_draws, len(effective))) @ chances
            weights.append(own / own.sum(axis=1, keepdims=True))
        return cls.weighed(predictor, size, np.hstack(weights))


@dataclass(frozen=True, eq=False)
class ReorderedAnswers(Reordered):
    """A pattern stands several times if it is common or close, and so is tried in more orders.

    Attributes
    ----------
    votes : ndarray of int, (type, answer)
        The failed votes, those for each right answer, and those for each wrong one, largest first.
    """

    votes: NDArray[np.int64]

    @classmethod
    def of(cls, predictor: Predictor, size: int) -> Self:
        posterior, kept, weights = predictor.posterior, [], []
        rng = posterior.rng("reordered")
        for group, share in enumerate(predictor.shares.mean(axis=0)):
            votes, effective = _patterns(predictor.tally, group, size)
            second, first = np.sort(votes[:, 1:] / votes.sum(axis=1)[:, None], axis=1).T[-2:]
            due = effective * closeness(first, second)
            due *= max(TYPES * share, LEAST_TYPES) / due.sum()
            copies = (due + rng.random(len(due))).astype(int)
            mass = (effective / np.where(due < 1, due, copies)).repeat(copies)
            # A pattern that was kept by lot stands for others too, which adds to the variance.
            shape = 1 / (1 / mass + np.maximum(1 - due, 0).repeat(copies))
            own = rng.gamma(shape, mass / shape, (posterior.n_draws, len(mass)))
            kept.append(votes.repeat(copies, axis=0))
            weights.append(own / own.sum(axis=1, keepdims=True))
        groups, votes = np.arange(len(kept)).repeat([len(own) for own in kept]), np.vstack(kept)
        n, cast = votes.sum(axis=1), votes[:, 1:]
        disagreement = 1 - np.sum(cast * (cast - 1), axis=1) / np.maximum(n * (n - 1), 1)
        return cls(predictor, groups, np.hstack(weights), disagreement, votes)

    def draw(self, size: int, rng: np.random.Generator) -> NDArray[np.int8]:
        """As `AnswerTypes.draw`: the start of a shuffle of each type's votes."""
        right = right_codes(self.predictor.tally.right_votes.shape[1])
        rank = np.arange(self.votes.shape[1] - 1 - len(right))
        wrong = np.where(rank < RIVALS, rank + STRAY + 1, STRAY)
        codes = np.array([ABSTAINED, *right, *wrong], np.int8)
        urns, n = np.tile(codes, len(self.votes)).repeat(self.votes.ravel()), self.votes.sum(axis=1)
        start, drawn = np.cumsum(n) - n, np.empty((size, len(n)), np.int8)
        for asked in range(size):
            picked = start + rng.integers(asked, n)
            drawn[asked], urns[picked] = urns[picked], urns[start + asked]
        return drawn


def _patterns(tally: Tally, group: int, size: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """A group's patterns and the prior's, as `ReorderedAnswers.votes`; their effective sizes."""
    patterns, right = tally.patterns, np.arange(size + 1)
    own = tally.group[patterns.cell] == group
    hits, wrong = tally.right_votes, np.pad(patterns.wrong, [(0, 0), (0, not patterns.wrong.size)])
    seen = np.column_stack([patterns.abstained, hits, wrong])[own]
    prior = np.zeros((size + 1, seen.shape[1]), int)
    prior[:, 1], prior[:, 1 + hits.shape[1]] = right, size - right
    effective = tally.effective_patterns[own]
    return np.vstack([seen, prior]), np.append(effective, np.full(size + 1, 1 / (size + 1)))
