"""Examples that have several right answers."""

import numpy as np
from numpy.typing import NDArray

from bayes_pe.readers.detect.truth import OR
from bayes_pe.votes.coding import Coded, code_array
from bayes_pe.votes.scheme import Reading


def lead_gold(answers: Coded, truth: Coded, reading: Reading) -> tuple[Coded, NDArray[np.bool_]]:
    """Each example's right answer with the most votes, and which votes are for its others."""
    keys = np.array([*map(reading.key, answers.texts), "", ""], dtype=object)
    leads, others = truth.values(), np.zeros(answers.codes.shape, bool)
    for at, text in enumerate(leads):
        if OR in text:
            votes = {gold: keys[answers.codes[at]] == reading.key(gold) for gold in text.split(OR)}
            leads[at] = max(votes, key=lambda gold: votes[gold].sum())
            others[at] = np.any(list(votes.values()), axis=0) & ~votes[leads[at]]
    return code_array(leads), others
