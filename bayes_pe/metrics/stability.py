"""A score that needs no truth."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from bayes_pe.answers.rule import Settled
from bayes_pe.metrics.metric import Metric


class Stability(Metric):
    """The chance that a vote gives the answer of an endless one, whether or not that is right."""

    name = words = "stability"
    needs_classes = needs_truth = False
    rule = Settled()

    def baseline(self, classes: Sequence[str], shares: NDArray[Any]) -> None:
        return None
