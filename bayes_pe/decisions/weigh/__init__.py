"""How much each member's vote should count, and what the weighted vote scores on new examples.

`problem` checks the question. `learn` finds the weights with all the examples and without each
fold, and drops members that do not earn their cost. `outcome` scores the weighted vote
beside the equal vote and the best member, `members` describes each member, and `posterior` samples
the weights.
"""

from bayes_pe.decisions.weigh.outcome import Weighing, solve
from bayes_pe.decisions.weigh.problem import WeighProblem, pose

__all__ = ["WeighProblem", "Weighing", "pose", "solve"]
