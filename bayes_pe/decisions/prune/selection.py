"""The choice among candidates: each one's chance of being near the best, and the selection bias.

Taken one at a time, a dozen noisy scores have a highest that is mostly luck. But one search made
them all. What it really gains over a random subset is some share of what it seems to gain on the
examples that it saw, and that share changes little with the size. So the prior is

    gain = (common share + the size's own share) × apparent gain

with both shares normal. The joint draws, made with no such prior, are conditioned on it by
Matheron's rule: each moves along its regression on the gains, towards a draw of the prior.

Each size's cross-fitted score is unbiased, but the size that is kept is one whose error came out
high. That bias is the mean error of whichever candidate the rule would keep, over other pilots. A
parametric bootstrap gives it: the true scores are taken to be the posterior's means, and each of
the joint draws, less their mean, is one pilot's errors.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.decisions.prune.candidates import Candidate, SubsetScorer
from bayes_pe.seeds import stream

#: The common share's mean and standard deviation, and the standard deviation of a size's own.
SHARE, SHARE_SPREAD, OWN_SPREAD = 0.35, 0.35, 0.1
#: The bootstrap's pilots, each of which is also used mirrored, and the draws that each decides on.
_PILOTS, _PILOT_DRAWS = 150, 200


class Selection:
    """The candidates' joint draws, as (draw, candidate) and signed so that more is better.

    Attributes
    ----------
    near_best : ndarray, (candidate,)
        The chance that each is no more than the tolerance worse than the best of them all.
    """

    def __init__(self, subsets: SubsetScorer, candidates: Sequence[Candidate]) -> None:
        self.problem, self.candidates = subsets.problem, candidates
        sign = self.problem.metric.sign
        draws = sign * np.column_stack([c.draws for c in candidates])
        self._errors = draws - draws.mean(axis=0)
        # How far each draw of errors would move the posterior, and a second pull to the prior.
        self._moves, self._pull, self._posterior = self._errors, np.zeros(len(candidates)), draws
        if chosen := [c for c in candidates if c.selected]:
            gains = sign * np.column_stack([c.draws - subsets.random_draws(c.size) for c in chosen])
            apparent = sign * np.array([c.uncorrected - c.random for c in chosen])
            # The common share, then each size's own, as (chosen, share).
            loadings = np.column_stack([SHARE_SPREAD * apparent, OWN_SPREAD * np.diag(apparent)])
            rng = stream(self.problem.draws_seed, "shares")
            shares = rng.standard_normal((len(draws), len(chosen) + 1))
            joint = np.cov(gains, draws, rowvar=False)[: len(chosen)]
            spread = joint[:, : len(chosen)] + loadings @ loadings.T
            slopes = np.linalg.lstsq(spread, joint, rcond=1e-10)[0]
            of_gains, of_scores = np.split(slopes, [len(chosen)], axis=1)
            self._posterior = draws + (SHARE * apparent + shares @ loadings.T - gains) @ of_scores
            self._moves = self._errors - (gains - gains.mean(axis=0)) @ of_scores
            shortfall = SHARE * apparent - gains.mean(axis=0)
            self._pull = (shortfall - shortfall @ of_gains) @ of_scores
        self.near_best = self._near_best(self._posterior)

    def kept(self) -> Candidate:
        """The best within the budget; without one, the cheapest that is sure to be near the best.

        If none is sure enough, it is the likeliest.
        """
        means = [self.problem.metric.sign * c.estimate.mean for c in self.candidates]
        return self.candidates[self._choose(self.near_best[None], np.array([means]))[0]]

    def bias(self) -> float:
        """By how much the rule's choice is expected to be flattered, in the metric's unit."""
        errors, moves = (
            np.vstack([e[:_PILOTS], -e[:_PILOTS]]) for e in (self._errors, self._moves)
        )
        posterior = self._posterior[-_PILOT_DRAWS:] + self._pull
        near_best = np.array([self._near_best(posterior + move) for move in moves])
        kept = self._choose(near_best, self._posterior.mean(axis=0) + errors)
        return float(errors[np.arange(len(errors)), kept].mean())

    def _near_best(self, draws: NDArray[Any]) -> NDArray[np.float64]:
        least = draws.max(axis=1, keepdims=True) - self.problem.within - 1e-9
        return np.asarray(np.mean(draws >= least, axis=0))

    def _choose(self, near_best: NDArray[Any], means: NDArray[Any]) -> NDArray[np.intp]:
        """The position of the candidate to keep, for each row of the two (pilot, candidate)."""
        problem, shortfall = self.problem, -means.round(12)
        expense = [(c.cost or 0.0, c.size, c.selected) for c in self.candidates]
        rank = np.unique(expense, axis=0, return_inverse=True)[1].ravel() + 0 * means
        if problem.budget is not None:
            too_dear = np.array([not problem.affords(c.cost) for c in self.candidates]) + 0 * means
            return np.asarray(np.lexsort([rank, shortfall, too_dear])[:, 0])
        needed = np.minimum(problem.prob, near_best.max(axis=1, keepdims=True))
        return np.asarray(np.lexsort([shortfall, rank, near_best < needed])[:, 0])
