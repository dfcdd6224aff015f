"""Asking cheap members first, and dearer ones only where the answer is not yet sure.

`pilot` lines up the members or families and their prices. `stages` has what each set of them would
answer, and how surely. `search` finds the best chain of those at each cost, going by the votes
alone, and `judge` lets the labels say which of these keep the promise. `choose` joins them.
"""

from bayes_pe.decisions.cascade.choose import CascadeChoice, choose

__all__ = ["CascadeChoice", "choose"]
