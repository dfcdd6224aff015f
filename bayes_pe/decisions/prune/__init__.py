"""Which members to keep, and what the kept ones will score on new examples.

`problem` checks the question. `search` picks members for an `objectives` class, on many
weightings of the examples at once, and `crossfit` scores each pick on the examples that it left
out. `candidates` turns that credit into joint draws, and `urns` adds p and ψ.
`selection` sets each against the best and decides, and `outcome` says why.
"""

from bayes_pe.decisions.prune.candidates import Candidate
from bayes_pe.decisions.prune.outcome import Pruning, solve
from bayes_pe.decisions.prune.problem import Problem, pose
from bayes_pe.decisions.prune.search import METHODS

__all__ = ["METHODS", "Candidate", "Problem", "Pruning", "pose", "solve"]
