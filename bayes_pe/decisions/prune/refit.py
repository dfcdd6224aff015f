"""Members that were trained without the pilot's examples, against an ensemble trained with them."""

from dataclasses import replace

import numpy as np

from bayes_pe.decisions.prune.candidates import Candidate, SubsetScorer
from bayes_pe.decisions.prune.outcome import Pruning
from bayes_pe.metrics.metric import Metric

#: Sizes that are tried for a refit, between one member and all of them.
_SIZES = 24


def handicap(metric: Metric, score: float, held_out: float) -> float:
    """What training without a share of the examples is taken to cost in the metric.

    No examples are left to measure that on. So the error is taken to fall as the root of their
    number, which is about as steep as learning curves get: too high a figure only costs a refit.
    """
    error = score if metric.sign < 0 else 1 - score
    return error * (1 - float(np.sqrt(1 - held_out)))


def is_sure(pruning: Pruning, candidate: Candidate, within: float) -> bool:
    """Whether it is sure enough to be `within` all the members; below 0, that far ahead."""
    lead = pruning.problem.metric.sign * (candidate.draws - pruning.full.draws)
    return bool(np.mean(lead >= -within) >= pruning.problem.prob)


def fewest_unselected(pruning: Pruning, within: float) -> int:
    """The fewest members, taken at random, that are sure enough to be `within` all of them."""
    problem, members = pruning.problem, pruning.full.size
    # With two classes, an even vote is no better than one fewer.
    sizes = sorted({int(size) | 1 for size in np.geomspace(1, members, _SIZES)})
    subsets = SubsetScorer(
        replace(problem, sizes=tuple(size for size in sizes if size < members) or (1,))
    )
    fewest = members
    for size in reversed(subsets.problem.sizes):
        draws = subsets.random_draws(size)
        if subsets.scorer.chance_ahead(draws, pruning.full.draws, within) < problem.prob:
            break
        fewest = size
    return fewest
