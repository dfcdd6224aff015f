"""Each candidate's chance of being near the best one, allowing for the choice among sizes.

Taken one at a time, a dozen noisy scores have a highest that is mostly luck. But one search made
them all. What it really gains over a random subset is some share of what it seems to gain on the
examples that it saw, and that share changes little with the size. So the prior is

    gain = (common share + the size's own share) × apparent gain

with both shares normal. The joint draws, made with no such prior, are conditioned on it by
Matheron's rule: each moves along its regression on the gains, towards a draw of the prior.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bayes_pe.decisions.prune.candidates import Candidate, Judge
from bayes_pe.seeds import stream

#: The common share's mean and standard deviation, and the standard deviation of a size's own.
SHARE, SHARE_SPREAD, OWN_SPREAD = 0.35, 0.35, 0.1


def prob_near_best(judge: Judge, candidates: Sequence[Candidate]) -> NDArray[np.float64]:
    """The chance that each is no more than the tolerance worse than the best of them all."""
    problem, draws = judge.problem, np.column_stack([c.draws for c in candidates])
    if chosen := [c for c in candidates if c.selected]:
        gains = np.column_stack([c.draws - judge.random_draws(c.size) for c in chosen])
        apparent = np.array([c.uncorrected - c.random for c in chosen])
        # The common share, then each size's own, as (chosen, share).
        loadings = np.column_stack([SHARE_SPREAD * apparent, OWN_SPREAD * np.diag(apparent)])
        shares = stream(problem.seed, "shares").standard_normal((len(draws), len(chosen) + 1))
        joint = np.cov(gains, draws, rowvar=False)[: len(chosen)]
        spread = joint[:, : len(chosen)] + loadings @ loadings.T
        slopes = np.linalg.lstsq(spread, joint[:, len(chosen) :], rcond=1e-10)[0]
        draws = draws + (SHARE * apparent + shares @ loadings.T - gains) @ slopes
    signed = problem.metric.sign * draws
    return np.asarray(np.mean(signed >= signed.max(axis=1)[:, None] - problem.within - 1e-9, 0))
