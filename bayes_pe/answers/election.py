"""Who wins: from each answer's total to the leaders, or to no answer. It sees no truth.

Scoring takes the truth's chance of being elected, and a deployed vote draws lots by the same
chances. `Rule.credit` and the other closed forms are this election, summed.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.rule import Rule

#: Totals this close, in votes, differ only by the order of a sum.
TIED = 1e-9


class Election(NamedTuple):
    """The result on each example.

    Attributes
    ----------
    leads : ndarray of bool, (answer, ...)
        The answers that are ahead, or level with the first. None is if no vote was cast.
    chance : ndarray, (...)
        Each leader's chance of being the answer. What the leaders leave of 1 is no answer.
    """

    leads: NDArray[np.bool_]
    chance: NDArray[np.float64]

    def credit(self, answer: int) -> NDArray[np.float64]:
        """The chance that this answer is elected."""
        return np.asarray(self.leads[answer] * self.chance)


def elect(totals: NDArray[Any], rule: Rule, cuts: Any = None, failed: Any = 0) -> Election:
    """Count a hard, soft or weighted vote.

    Parameters
    ----------
    totals : ndarray, (answer, ...)
        The votes, weights or probabilities that each answer got; an average member gives 1.
    cuts : ndarray, (answer, ...), optional
        Under a threshold, the share that each answer must exceed; see `Rule.cuts`.
    failed : ndarray, (...)
        The total of the members that were asked and gave no answer.

    Examples
    --------
    Three answers on two examples. Two of them share the second:

    >>> totals = np.array([[3, 2], [2, 2], [2, 0]])
    >>> elect(totals, Rule()).credit(0), elect(totals, Rule("majority")).credit(0)
    (array([1. , 0.5]), array([0. , 0.5]))
    """
    whole = totals.dtype.kind != "f"
    slack = TIED if whole else max(TIED, 100 * float(np.finfo(totals.dtype).eps))
    top = totals.max(axis=0)
    cast = top > slack
    if not rule.by_share:
        leads = (totals == top if whole else totals >= top - slack) & cast
        sharing = leads.sum(axis=0, dtype=np.int32)
        chance = 1 / np.maximum(sharing, 1) if rule.ties == "split" else 1.0 * (sharing == 1)
        return Election(leads, chance)
    counted = totals.sum(axis=0) + (failed if rule.abstain == "wrong" else 0)
    margins = totals - (rule.cut if cuts is None else cuts) * counted
    best = margins.max(axis=0)
    chance = np.where(best > slack, 1.0, rule.tie_credit * (best >= -slack))
    return Election((margins >= best - slack) & cast, chance)
