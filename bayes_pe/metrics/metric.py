"""The user's objective. Most are a function of each true class's share and recall."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.labels import find_label
from bayes_pe.arguments import check_amount
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.pickling import Stored

FEW_EXAMPLES = 20
#: Scores of two classes that are not linear in the recalls, and scores of a mean probability.
OF_CONFUSION, OF_PROBABILITY = ("f1", "precision", "mcc"), ("log_loss", "brier", "auc")
#: Scores that are about one class: the positive one, unless they name another.
OF_ONE_CLASS = ("recall", "f1", "precision")
PASS = "pass@n"
_ALIASES = {
    "balanced": "balanced_accuracy",
    "matthews_corrcoef": "mcc",
    "logloss": "log_loss",
    "brier_score": "brier",
    "roc_auc": "auc",
    "pass@k": PASS,
    "pass_at_n": PASS,
}
_WORDS = {
    "cost": "error cost per example",
    "f1": "F1",
    "mcc": "MCC",
    "brier": "Brier score",
    "auc": "ROC AUC",
}


@dataclass(frozen=True)
class Metric(Stored):
    """What a forecast or a decision scores. Build one with `parse`.

    Examples
    --------
    >>> Metric.parse({"ill": 20, "well": 1})
    Metric(name='cost', label=None, costs=(('ill', 20.0), ('well', 1.0)))
    >>> print(Metric.parse("recall:ill"))
    recall of class ill
    """

    name: str = "accuracy"
    label: str | None = None
    costs: tuple[tuple[str, float], ...] = ()

    @classmethod
    def parse(cls, metric: Any) -> "Metric":
        """Read a ``metric=`` argument.

        It is ``"accuracy"``, ``"balanced_accuracy"``, ``"recall:CLASS"`` (plain ``"recall"`` is
        the second of two classes), or the cost of an error on each true class, as a mapping or
        as ``"cost:CLASS=5,CLASS=1"``. A class that is not named costs 1.

        Two classes also have ``"f1"`` and ``"precision"``, which name a class as recall does, and
        ``"mcc"``. Soft votes have ``"log_loss"``, ``"brier"`` and, with two classes, ``"auc"``.
        ``"pass@n"`` is the share of examples on which any vote is right.
        """
        if isinstance(metric, Metric):
            return metric
        if isinstance(metric, Mapping) and metric:
            costs = [(str(c), check_amount(v, f"the cost of class {c}")) for c, v in metric.items()]
            return cls("cost", costs=tuple(costs))
        name, _, rest = str(metric).partition(":")
        name = name.strip().lower().replace("-", "_").replace(" ", "_")
        name = _ALIASES.get(name, name)
        if name in ("accuracy", "balanced_accuracy", "mcc", *OF_PROBABILITY, PASS) and not rest:
            return cls(name)
        if name in OF_ONE_CLASS:
            return cls(name, label=rest or None)
        if name.startswith("pass@"):
            raise InputError(f"Write metric {metric!r} as 'pass@n', and give n as a size.")
        if name == "cost" and rest:
            pairs = [item.rpartition("=") for item in rest.split(",")]
            try:
                return cls.parse({label.strip(): float(cost) for label, _, cost in pairs})
            except ValueError:
                pass
        raise InputError(
            "metric must be 'accuracy', 'balanced_accuracy', 'recall:CLASS', 'f1', 'precision', "
            "'mcc', 'log_loss', 'brier', 'auc', 'pass@n' or error costs from 0 up, such as "
            f"'cost:ill=20,well=1'; got {metric!r}."
        )

    def __str__(self) -> str:
        words = _WORDS.get(self.name, self.name.replace("_", " "))
        if self.label is not None:
            return f"{words} of class {self.label}"
        return "recall of the second class" if self.name == "recall" else words

    def with_class(self, classes: Sequence[str]) -> "Metric":
        """With the class that it is about named, as `classes` spells it, if it is about one."""
        if self.name not in OF_ONE_CLASS or len(classes) != 2:
            return self
        return replace(self, label=classes[self.positive(classes)])

    @property
    def spec(self) -> str | dict[str, float]:
        """A JSON-able form that `parse` reads back."""
        if self.name == "cost":
            return dict(self.costs)
        return self.name if self.label is None else f"{self.name}:{self.label}"

    @property
    def sign(self) -> int:
        """+1 when more is better, −1 when less is."""
        return -1 if self.name in ("cost", "log_loss", "brier") else 1

    @property
    def needs_classes(self) -> bool:
        """Whether it needs the accuracy on each true class apart."""
        return self.name not in ("accuracy", PASS, *OF_PROBABILITY)

    @property
    def needs_probabilities(self) -> bool:
        return self.name in OF_PROBABILITY

    @property
    def is_share(self) -> bool:
        """Whether it lies between 0 and 1, and is written as a percentage."""
        return self.sign > 0 and self.name != "mcc"

    def of(
        self, classes: Sequence[str], shares: NDArray[Any], recalls: NDArray[Any]
    ) -> NDArray[np.float64]:
        """The metric, from each class's share of the examples and its recall (last axis).

        An example that is not voted right counts as given the other class. Where scikit-learn
        finds a score undefined and gives 0, so does this.
        """
        if self.name not in OF_CONFUSION:
            return self.score(self.weights(classes, shares), recalls)
        positive = self.positive(classes)
        right, wrong = shares * recalls, shares * (1 - recalls)
        (tp, tn), (fn, fp) = ((v[..., positive], v[..., 1 - positive]) for v in (right, wrong))
        if self.name == "mcc":
            top, bottom = tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        else:
            top, bottom = tp, tp + (fp if self.name == "precision" else (fp + fn) / 2)
        return np.asarray(top / np.maximum(bottom, 1e-100))

    def positive(self, classes: Sequence[str]) -> int:
        """The position of the class that a score of two classes is about."""
        if len(classes) != 2:
            raise InputError(
                f"metric {self.name!r} needs votes on two known classes; these have "
                f"{len(classes)}. Give the predictions and the truth, or use another metric."
            )
        return 1 if self.label is None else find_label(self.label, classes, "metric")

    def weights(self, classes: Sequence[str], shares: NDArray[Any]) -> NDArray[np.float64]:
        """The weight of each class, given the classes' shares of the examples (last axis)."""
        if not self.needs_classes:
            return shares
        if self.name in OF_CONFUSION:
            raise InputError(f"{self} is not a weighted sum of recalls. Use Metric.of.")
        if not len(classes):
            raise InputError(
                f"metric {self.name!r} needs each example's true class, and these votes have none. "
                "Give the truth with a fixed set of classes, or use metric='accuracy'."
            )
        if self.name == "balanced_accuracy":
            return (shares > 0) / (shares > 0).sum(axis=-1, keepdims=True)
        if self.name == "cost":
            costs = np.ones(len(classes))
            for label, cost in self.costs:
                costs[find_label(label, classes, "metric")] = cost
            return shares * costs
        if self.label is None and len(classes) != 2:
            raise InputError(f"Name the class to recall, as in metric='recall:{classes[0]}'.")
        chosen = 1 if self.label is None else find_label(self.label, classes, "metric")
        if not np.any(shares[..., chosen]):
            raise InputError(f"No example has the truth {classes[chosen]!r}, so it has no recall.")
        return np.zeros_like(shares) + (np.arange(len(classes)) == chosen)

    def score(self, weights: NDArray[Any], recalls: NDArray[Any]) -> NDArray[np.float64]:
        """The metric, from `weights` and each class's recall (last axis)."""
        return np.sum(weights * (1 - recalls if self.name == "cost" else recalls), axis=-1)

    def baseline(self, classes: Sequence[str], shares: NDArray[Any]) -> float | None:
        """The best score of a prediction that is the same on every example; None for pass@n."""
        if self.name == PASS:
            return None
        if self.name == "log_loss":
            return float(-shares[shares > 0] @ np.log(shares[shares > 0]))
        if self.name == "brier":
            return float((1 - shares @ shares) / (2 if len(classes) == 2 else 1))
        if self.name == "auc":
            return 0.5
        scores = self.of(classes, shares, np.eye(len(classes)))
        return float(self.sign * np.max(self.sign * scores))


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
