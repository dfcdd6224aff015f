"""Answering the clear votes and handing over the rest.

`choose` learns the vote and each answer's chance, and places the cut. `curve` is the posterior of
the share answered and its error at every cut, `groups` has them for each group, and `fresh` for a
vote of another size.
"""

from bayes_pe.decisions.escalate.choose import EscalationChoice, choose

__all__ = ["EscalationChoice", "choose"]
