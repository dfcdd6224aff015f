"""Scores that also depend on how often each class is predicted.

Where scikit-learn finds one undefined and gives 0, so do these.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_pe.metrics.metric import Metric
from bayes_pe.notes import Note

#: A variance of shares that is this small is rounding.
_ROUNDING = 1e-13


class Margins(NamedTuple):
    """A confusion matrix's diagonal, row sums and column sums, as shares by class (last axis).

    Where votes elect no answer, `predicted` sums to under 1.
    """

    right: NDArray[np.float64]
    true: NDArray[np.float64]
    predicted: NDArray[np.float64]

    @property
    def f1(self) -> NDArray[np.float64]:
        return _ratio(2 * self.right, self.true + self.predicted)

    @property
    def chance_agreement(self) -> NDArray[np.float64]:
        """The accuracy of the same predictions, shuffled."""
        return np.sum(self.true * self.predicted, axis=-1)


class ConfusionMetric(Metric):
    """A function of the `Margins`.

    With two classes, an example that is not voted right counts as given the other one.
    """

    is_linear = False

    def score(self, classes: Sequence[str], margins: Margins) -> NDArray[np.float64]:
        raise NotImplementedError

    def needs_answers(self, classes: Sequence[str]) -> bool:
        return len(classes) > 2 and not self.takes_label

    def of(
        self,
        classes: Sequence[str],
        shares: NDArray[Any],
        recalls: NDArray[Any],
        mistaken: NDArray[Any] | None = None,
    ) -> NDArray[np.float64]:
        self._check(classes)
        if mistaken is None or len(classes) == 2:
            mistaken = np.flip(shares * (1 - recalls), axis=-1)
        total = shares.sum(axis=-1, keepdims=True)
        right = shares * recalls
        margins = Margins(right / total, shares / total, (right + mistaken) / total)
        return np.asarray(self.score(classes, margins))

    def effective_share(self, classes: Sequence[str], shares: NDArray[Any]) -> float:
        self._check(classes)
        return float(shares[self.positive(classes)] if self.takes_label else 1 - shares.max())

    def _check(self, classes: Sequence[str]) -> None:
        if self.takes_label:
            self.positive(classes)
        self.require_classes(classes)


class F1(ConfusionMetric):
    name = "f1"
    words = "F1"
    takes_label = shares_positive = True

    def score(self, classes: Sequence[str], margins: Margins) -> NDArray[np.float64]:
        return margins.f1[..., self.positive(classes)]


class Precision(ConfusionMetric):
    name = words = "precision"
    takes_label = shares_positive = True
    caution = Note(
        "precision_alone",
        "Precision alone favours members that seldom predict that class. F1 also counts the "
        "examples that they miss.",
        "info",
    )

    def score(self, classes: Sequence[str], margins: Margins) -> NDArray[np.float64]:
        return _ratio(margins.right, margins.predicted)[..., self.positive(classes)]


class MacroF1(ConfusionMetric):
    """The mean F1 of the classes that are true or predicted on some example."""

    name = "f1_macro"
    words = "macro F1"
    aliases = ("macro_f1",)
    weighs_every_class = True

    def score(self, classes: Sequence[str], margins: Margins) -> NDArray[np.float64]:
        return margins.f1.sum(axis=-1) / np.sum(margins.true + margins.predicted > 0, axis=-1)

    def effective_share(self, classes: Sequence[str], shares: NDArray[Any]) -> float:
        """A mean over k classes has the variance of k² / Σ(1/nᵢ) examples."""
        self._check(classes)
        return float(np.count_nonzero(shares) ** 2 / np.sum(1 / shares[shares > 0]))


class WeightedF1(ConfusionMetric):
    name = "f1_weighted"
    words = "weighted F1"
    aliases = ("weighted_f1",)

    def score(self, classes: Sequence[str], margins: Margins) -> NDArray[np.float64]:
        return np.sum(margins.true * margins.f1, axis=-1)


class Kappa(ConfusionMetric):
    name = "kappa"
    words = "Cohen's kappa"
    aliases = ("cohen_kappa", "cohen_kappa_score", "cohens_kappa")
    lowest = -1.0

    def score(self, classes: Sequence[str], margins: Margins) -> NDArray[np.float64]:
        chance = margins.chance_agreement
        return _ratio(margins.right.sum(axis=-1) - chance, _spread(chance))


class MCC(ConfusionMetric):
    """Matthews' correlation. To it, no answer is one more class."""

    name = "mcc"
    words = "MCC"
    aliases = ("matthews_corrcoef",)
    lowest = -1.0

    def score(self, classes: Sequence[str], margins: Margins) -> NDArray[np.float64]:
        right, true, predicted = margins
        unanswered = 1 - predicted.sum(axis=-1)
        of_truth = _spread(np.sum(true**2, axis=-1))
        of_votes = _spread(np.sum(predicted**2, axis=-1) + unanswered**2)
        return _ratio(right.sum(axis=-1) - margins.chance_agreement, np.sqrt(of_truth * of_votes))


def _spread(alike: NDArray[Any]) -> NDArray[np.float64]:
    """The chance that two labels differ, from the chance that they are alike."""
    return np.where(1 - alike > _ROUNDING, 1 - alike, 0.0)


def _ratio(top: NDArray[Any], bottom: NDArray[Any]) -> NDArray[np.float64]:
    return np.where(bottom > 0, top / np.maximum(bottom, 1e-100), 0.0)
