"""The user's objective, and all that the rest of the package may ask of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.labels import find_label
from bayes_pe.answers.rule import Rule
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.pickling import Stored

_BY_NAME: dict[str, type["Metric"]] = {}


@dataclass(frozen=True)
class Metric(Stored):
    """What a forecast or a decision scores. Build one with `parse`.

    Attributes
    ----------
    name : str
        With `aliases`, what `parse` knows it by; `words` is how it is shown.
    label : str or None
        The class that it is about, if it `takes_label`.
    greater_is_better : bool
    lowest, highest : float
        Its range.
    link : {"arcsine", "log", "identity"}
        A scale on which its noise is about normal, even near the end of its range.
    needs_classes, needs_probabilities : bool
        Whether it needs the accuracy on each true class apart, or the mean probabilities.
    needs_truth : bool
        False if it sets the votes against one another.
    is_linear : bool
        Whether it is a weighted sum of the classes' recalls, and so has `weights`.
    is_stratified : bool
        Whether those weights are fixed, whatever share of the examples each class has.
    weighs_every_class : bool
        Whether even a class too rare to have been seen can move it much.
    ignores_other_classes : bool
        Whether it sees the examples of one class alone, so that a constant prediction is best.
    shares_positive : bool
        Whether its class is by default the one that a threshold is about.
    ranks_examples : bool
        Whether it scores the order of the examples, and not each alone.
    jumps_at_zero : bool
        Whether a truth that gets no probability costs far more than one that gets a little.
    is_quadratic : bool
        Whether it is quadratic in the mean probability, and so exactly linear in 1/size.
    rule : Rule or None
        What it credits an example by, if no answer is elected.
    caution : Note or None
        What to know before choosing members by it.

    Examples
    --------
    >>> Metric.parse({"ill": 20, "well": 1}).spec
    {'ill': 20.0, 'well': 1.0}
    >>> print(Metric.parse("recall:ill"))
    recall of class ill
    """

    label: str | None = None

    name: ClassVar[str]
    words: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    takes_label: ClassVar[bool] = False
    greater_is_better: ClassVar[bool] = True
    lowest: ClassVar[float] = 0.0
    highest: ClassVar[float] = 1.0
    link: ClassVar[Literal["arcsine", "log", "identity"]] = "arcsine"
    needs_classes: ClassVar[bool] = True
    needs_probabilities: ClassVar[bool] = False
    needs_truth: ClassVar[bool] = True
    is_linear: ClassVar[bool] = True
    is_stratified: ClassVar[bool] = False
    weighs_every_class: ClassVar[bool] = False
    ignores_other_classes: ClassVar[bool] = False
    shares_positive: ClassVar[bool] = False
    ranks_examples: ClassVar[bool] = False
    jumps_at_zero: ClassVar[bool] = False
    is_quadratic: ClassVar[bool] = False
    rule: ClassVar[Rule | None] = None
    caution: ClassVar[Note | None] = None

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            _BY_NAME.update(dict.fromkeys((cls.name, *vars(cls).get("aliases", ())), cls))

    def __post_init__(self) -> None:
        if not hasattr(self, "name"):
            raise InputError("Build a metric with Metric.parse, as in Metric.parse('f1').")

    @staticmethod
    def parse(metric: Any) -> "Metric":
        """Read a ``metric=`` argument.

        It is ``"accuracy"``, ``"balanced_accuracy"``, ``"f1_macro"``, ``"f1_weighted"``,
        ``"kappa"``, ``"mcc"``, ``"recall:CLASS"`` (plain ``"recall"`` is the second of two
        classes), or the cost of an error on each true class, as a mapping or as
        ``"cost:CLASS=5,CLASS=1"``. A class that is not named costs 1.

        Two classes also have ``"f1"`` and ``"precision"``, which name a class as recall does. Soft
        votes have ``"log_loss"``, ``"brier"`` and, with two classes, ``"auc"``. ``"pass@n"`` is the
        share of examples on which any vote is right, and ``"pass^n"`` that on which all are.
        ``"stability"`` needs no truth: it is the chance of giving an endless vote's answer.

        scikit-learn's scorer names for these work too. Its ``"neg_log_loss"`` and
        ``"neg_brier_score"`` give the losses themselves, of which less is better.
        """
        if isinstance(metric, Metric):
            return metric
        if isinstance(metric, Mapping) and metric:
            return _BY_NAME["cost"].from_argument(metric)
        name, _, argument = str(metric).partition(":")
        name = name.strip().lower().replace("-", "_").replace(" ", "_")
        if name in _BY_NAME:
            return _BY_NAME[name].from_argument(argument)
        if (general := f"{name.rstrip('0123456789')}n") in _BY_NAME:
            raise InputError(f"Write metric {metric!r} as {general!r}, and give n as a size.")
        raise unknown_metric(metric)

    @classmethod
    def from_argument(cls, argument: Any) -> Self:
        """From what follows the colon in its `spec`."""
        if argument and not cls.takes_label:
            raise unknown_metric(f"{cls.name}:{argument}")
        return cls(argument or None)

    @property
    def spec(self) -> str | dict[str, float]:
        """A JSON-able form that `parse` reads back."""
        return self.name if self.label is None else f"{self.name}:{self.label}"

    def __str__(self) -> str:
        return self.words if self.label is None else f"{self.words} of class {self.label}"

    @property
    def sign(self) -> int:
        """+1 when more is better, −1 when less is."""
        return 1 if self.greater_is_better else -1

    @property
    def is_share(self) -> bool:
        """Whether it is written as a percentage."""
        return self.greater_is_better and (self.lowest, self.highest) == (0, 1)

    def needs_answers(self, classes: Sequence[str]) -> bool:
        """Whether it matters which wrong class a vote gives."""
        return False

    def with_class(self, classes: Sequence[str]) -> Self:
        """With the class that it is about named, as `classes` spells it, if it is about one."""
        if not self.takes_label or len(classes) != 2:
            return self
        return replace(self, label=classes[self.positive(classes)])

    def positive(self, classes: Sequence[str]) -> int:
        """The position of the class that a score of two classes is about."""
        if len(classes) != 2:
            raise InputError.of(
                "metric",
                f"{self.name!r} needs votes on two known classes; these have "
                f"{len(classes)}. Give the predictions and the truth, or use another metric.",
            )
        return 1 if self.label is None else find_label(self.label, classes, "metric")

    def require_classes(self, classes: Sequence[str]) -> None:
        if not len(classes):
            raise InputError.of(
                "metric",
                f"{self.name!r} needs each example's true class, and these votes have none. "
                "Give the truth with a fixed set of classes, or use metric='accuracy'.",
            )

    def weights(self, classes: Sequence[str], shares: NDArray[Any]) -> NDArray[np.float64]:
        """The weight of each class, given the classes' shares of the examples (last axis)."""
        return shares

    def of(
        self,
        classes: Sequence[str],
        shares: NDArray[Any],
        recalls: NDArray[Any],
        mistaken: NDArray[Any] | None = None,
    ) -> NDArray[np.float64]:
        """The metric, from each class's share of the examples and its recall (last axis).

        If it `needs_answers`, `mistaken` is the share of the examples wrongly given each class.
        """
        return np.sum(self.weights(classes, shares) * recalls, axis=-1)

    def baseline(self, classes: Sequence[str], shares: NDArray[Any]) -> float | None:
        """The best score of a prediction that is the same on every example."""
        always = np.eye(len(classes))
        scores = self.of(classes, shares, always, always * (shares.sum() - shares))
        return float(self.sign * np.max(self.sign * scores))

    def effective_share(self, classes: Sequence[str], shares: NDArray[Any]) -> float:
        """About what share of the examples its precision rests on."""
        return 1.0

    def _kind(self) -> str:
        return "metric"

    def _state(self) -> dict[str, Any]:
        return {"name": self.name, **super()._state()}

    def _set_state(self, state: dict[str, Any]) -> None:
        """Every metric is pickled alike, and its name says which it is."""
        object.__setattr__(self, "__class__", _BY_NAME[state["name"]])
        super()._set_state({field.name: state[field.name] for field in fields(self)})


def unknown_metric(given: Any) -> InputError:
    names = [name for name, metric in _BY_NAME.items() if name == metric.name]
    return InputError.of(
        "metric",
        f"must be one of {', '.join(map(repr, sorted(names)))}; got {given!r}. Name a class "
        "as in 'recall:ill', and give error costs from 0 up as in 'cost:ill=20,well=1'.",
    )
