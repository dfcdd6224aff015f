"""Scores that are a weighted sum of each true class's recall."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.labels import find_label
from bayes_pe.answers.rule import AllRight, AnyRight
from bayes_pe.arguments import check_amount
from bayes_pe.errors import InputError
from bayes_pe.metrics.metric import Metric, unknown_metric
from bayes_pe.notes import Note

FEW_EXAMPLES = 20


class Accuracy(Metric):
    name = words = "accuracy"
    aliases = ("f1_micro", "precision_micro", "recall_micro", "recall_weighted")
    needs_classes = False


class AnyPass(Metric):
    """The share of examples on which any vote is right."""

    name = words = "pass@n"
    aliases = ("pass@k", "pass_at_n")
    needs_classes = False
    rule = AnyRight()

    def baseline(self, classes: Sequence[str], shares: NDArray[Any]) -> None:
        return None


class AllPass(Metric):
    """The share of examples on which every vote is right."""

    name = words = "pass^n"
    aliases = ("pass^k", "pass_hat_n")
    needs_classes = False
    rule = AllRight()


class BalancedAccuracy(Metric):
    name = "balanced_accuracy"
    words = "balanced accuracy"
    aliases = ("balanced", "recall_macro")
    is_stratified = weighs_every_class = True

    def weights(self, classes: Sequence[str], shares: NDArray[Any]) -> NDArray[np.float64]:
        self.require_classes(classes)
        return (shares > 0) / (shares > 0).sum(axis=-1, keepdims=True)


class Recall(Metric):
    name = words = "recall"
    takes_label = is_stratified = ignores_other_classes = True
    caution = Note(
        "recall_alone",
        "Recall alone favours members that predict that class too often. Error costs or "
        "balanced accuracy also count the false alarms.",
        "info",
    )

    def __str__(self) -> str:
        return "recall of the second class" if self.label is None else super().__str__()

    def weights(self, classes: Sequence[str], shares: NDArray[Any]) -> NDArray[np.float64]:
        self.require_classes(classes)
        if self.label is None and len(classes) != 2:
            raise InputError(f"Name the class to recall, as in metric='recall:{classes[0]}'.")
        chosen = 1 if self.label is None else find_label(self.label, classes, "metric")
        if not np.any(shares[..., chosen]):
            raise InputError(f"No example has the truth {classes[chosen]!r}, so it has no recall.")
        return np.zeros_like(shares) + (np.arange(len(classes)) == chosen)


@dataclass(frozen=True)
class Cost(Metric):
    """The mean cost of the errors. One on a true class that `costs` does not name costs 1."""

    costs: tuple[tuple[str, float], ...] = ()

    name = "cost"
    words = "error cost per example"
    greater_is_better = False
    highest = np.inf
    weighs_every_class = True

    @classmethod
    def from_argument(cls, argument: Any) -> Self:
        if isinstance(argument, Mapping):
            costs = [
                (str(c), check_amount(v, f"the cost of class {c}")) for c, v in argument.items()
            ]
            return cls(costs=tuple(costs))
        pairs = [item.rpartition("=") for item in argument.split(",")]
        try:
            return cls.from_argument({label.strip(): float(cost) for label, _, cost in pairs})
        except ValueError:
            raise unknown_metric(f"cost:{argument}".rstrip(":")) from None

    @property
    def spec(self) -> dict[str, float]:
        return dict(self.costs)

    def weights(self, classes: Sequence[str], shares: NDArray[Any]) -> NDArray[np.float64]:
        self.require_classes(classes)
        costs = np.ones(len(classes))
        for label, cost in self.costs:
            costs[find_label(label, classes, "metric")] = cost
        return shares * costs

    def of(
        self,
        classes: Sequence[str],
        shares: NDArray[Any],
        recalls: NDArray[Any],
        mistaken: NDArray[Any] | None = None,
    ) -> NDArray[np.float64]:
        return super().of(classes, shares, 1 - recalls)


def rare_class_notes(classes: Sequence[str], examples: NDArray[Any]) -> list[Note]:
    """Warn of true classes with too few examples to say much about."""
    rare = [f"{c} ({n})" for c, n in zip(classes, examples, strict=True) if 0 < n < FEW_EXAMPLES]
    if not rare:
        return []
    listed = ", ".join(rare[:5]) + (f" and {len(rare) - 5} more" if len(rare) > 5 else "")
    message = (
        f"Classes with under {FEW_EXAMPLES} examples: {listed}. "
        "Their recall is very uncertain; label more of them if they matter."
    )
    return [Note("rare_class", message, "decision")]
