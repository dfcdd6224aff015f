"""What a vote, or a choice made on some examples, scores on new ones.

`scorer` turns each example's credit into joint draws of a metric, `linearised` extends it to
metrics that are not means, and `estimate` is one score's posterior. `folds` deals the examples, so
that a choice is scored on those that had no part in it.
"""

from bayes_pe.scoring.estimate import CHAINS, DRAWS, Estimate
from bayes_pe.scoring.folds import deal_folds, fold_weightings, kept_in
from bayes_pe.scoring.linearised import scorer_of
from bayes_pe.scoring.scorer import Credit, Scorer

__all__ = [
    "CHAINS",
    "DRAWS",
    "Credit",
    "Estimate",
    "Scorer",
    "deal_folds",
    "fold_weightings",
    "kept_in",
    "scorer_of",
]
