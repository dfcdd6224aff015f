"""What a vote, or a choice made on some examples, scores on new ones.

`scorer` turns each example's credit into draws of a metric, which `copula` makes joint, and
`linearised` extends it to metrics that are not means. `estimate` is one score's posterior. `folds`
deals the examples, so that a choice is scored on those that had no part in it. `panel` shrinks the
best member towards the rest, and `lead` what a choice gains towards what the members allow.
"""

from bayes_pe.scoring.estimate import CHAINS, DRAWS, Estimate
from bayes_pe.scoring.folds import deal_folds, fold_weightings, kept_in
from bayes_pe.scoring.lead import best_member, with_lead_prior
from bayes_pe.scoring.linearised import scorer_of
from bayes_pe.scoring.panel import Panel
from bayes_pe.scoring.scorer import Credit, Scorer

__all__ = [
    "CHAINS",
    "DRAWS",
    "Credit",
    "Estimate",
    "Panel",
    "Scorer",
    "best_member",
    "deal_folds",
    "fold_weightings",
    "kept_in",
    "scorer_of",
    "with_lead_prior",
]
