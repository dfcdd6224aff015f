"""The class at each place of an array's last axis: named, stated, or inferred and then tested."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from bayes_pe.answers.coding import Coded
from bayes_pe.answers.keyed import sum_by
from bayes_pe.answers.labels import NULLS, is_number, normalise, quoted, spell
from bayes_pe.answers.scheme import Reading
from bayes_pe.build.class_columns import refuse_other_order
from bayes_pe.errors import InputError

#: How often members that know nothing are refused as below chance: where the user or the columns
#: gave the order, and where it was inferred, which `classes=` then settles.
_LEVEL_IF_GIVEN, _LEVEL_IF_INFERRED = 0.001, 0.025
#: The fewest examples of each of two classes that can show them to be swapped.
_FEWEST = 3
_ADVICE = {
    "names": "Check that each is named after its own class, and lines up with the truth's rows.",
    "classes": "Check their order in --classes (classes=), and that they line up with the truth.",
    "truth": "Give the right order in --classes (classes=).",
}


@dataclass(frozen=True)
class ClassAxis:
    """The `labels` along the axis, and their `source`.

    Attributes
    ----------
    rival : tuple of str or None
        Another order that the truth allows, and that the scores must rule out.
    """

    labels: tuple[str, ...]
    source: Literal["names", "classes", "truth"]
    rival: tuple[str, ...] | None = None

    def settled(self) -> "ClassAxis":
        """Itself, unless it has a rival."""
        if self.rival is not None:
            raise _two_orders(self)
        return self


def find_axis(
    size: int, truth: Coded | None, reading: Reading, names: Any = None, as_text: bool = False
) -> ClassAxis:
    """The axis by its own `names`, or else by ``classes=``, or else by the truth's labels.

    `as_text` says that the truth came as text, which may have been sorted so even if it is digits.
    """
    names, classes = None if names is None else tuple(map(spell, names)), reading.classes
    positions = tuple(map(str, range(size)))
    if classes is None:
        return (
            _inferred(size, truth, reading, as_text) if names is None else ClassAxis(names, "names")
        )
    spelt = {reading.key(label): label for label in classes}
    if names is not None and spelt.keys() >= set(map(reading.key, names)):
        return ClassAxis(tuple(spelt[reading.key(name)] for name in names), "names")
    if len(classes) != size:
        raise InputError(
            f"The votes have a place for {size} classes, and --classes (classes=) names "
            f"{len(classes)}: {quoted(classes)}. Name every one, in order."
        )
    if names not in (None, positions):
        refuse_other_order(names or (), classes)
    return ClassAxis(classes, "classes")


def known_classes(
    truth: Coded | None, reading: Reading, unknown: frozenset[str] = NULLS
) -> tuple[str, ...]:
    """Those of ``classes=``, or else the truth's, in order. `unknown` truths are no class."""
    found: dict[str, str] = {}
    refused = reading.refused()
    for text in sorted(truth.texts if truth else (), key=reading.order):
        if (key := reading.key(text)) not in refused and normalise(text) not in unknown:
            found.setdefault(key, text)
    return reading.classes or tuple(found.values())


def in_order_of(labels: Sequence[str], truth: Coded | None, as_text: bool = False) -> ClassAxis:
    """An axis that is taken to have the truth's classes in their usual order, `labels`.

    Its rival is the order in which NumPy, and so scikit-learn, would sort the same texts.
    """
    labels, texts = tuple(labels), {text for text in (truth.texts if truth else ()) if text}
    texts = {text for text in texts if normalise(text) in map(normalise, labels)}
    numbers = all(is_number(normalise(label)) for label in labels)
    rival = tuple(sorted(texts))
    same = list(map(normalise, rival)) == list(map(normalise, labels))
    # A model that was fitted on two spellings of one class would have had more classes.
    if same or len(rival) != len(labels) or (numbers and not as_text):
        return ClassAxis(labels, "truth")
    return ClassAxis(labels, "truth", rival)


def _inferred(size: int, truth: Coded | None, reading: Reading, as_text: bool) -> ClassAxis:
    seen, positions = known_classes(truth, reading), tuple(map(str, range(size)))
    if set(map(normalise, seen)) <= set(positions):
        rival = tuple(sorted(positions))
        return ClassAxis(positions, "truth", rival if as_text and rival != positions else None)
    # "NA" is a class if the axis has a place for it.
    seen = seen if len(seen) == size else known_classes(truth, reading, frozenset())
    if len(seen) == size:
        return in_order_of(seen, truth, as_text)
    raise InputError(
        f"The probabilities have {size} classes on their last axis, and the truth has {len(seen)}. "
        "The array must be (example, member, class); name its classes in order with --classes "
        "(classes=)."
    )


def is_text(values: Any) -> bool:
    """Whether a column of labels holds text, and not numbers."""
    return any(isinstance(value, str | bytes) for value in islice(values, 100))


def check_axis(axis: ClassAxis, means: NDArray[Any], truth: Coded, reading: Reading) -> None:
    """Refuse scores, as (example, class), that tell some two classes apart worse than chance.

    Any wrong order of the axis does that to a pair of its classes, if the members know anything.
    """
    place = {reading.key(label): at for at, label in enumerate(axis.labels)}
    true = truth.recode([place.get(reading.key(text), -1) for text in truth.texts], len(place))
    scored = (true >= 0) & np.isfinite(means).all(axis=1)
    means, true = means[scored], true[scored]
    if axis.source == "truth" and _fit_better_as_text(axis.labels, means, true):
        raise _two_orders(replace(axis, rival=tuple(sorted(axis.labels))))
    classes, z = _separation(means, true)
    pairs = len(classes) * (len(classes) - 1) / 2
    if axis.rival is not None and not (pairs and np.nanmin(z) > -ndtri(_LEVEL_IF_GIVEN)):
        raise _two_orders(axis)
    level = _LEVEL_IF_INFERRED if axis.source == "truth" else _LEVEL_IF_GIVEN
    if pairs and np.nanmin(z) < ndtri(level / pairs):
        first, second = (axis.labels[classes[at]] for at in divmod(np.nanargmin(z), len(z)))
        alone = len(axis.labels) == 2 and axis.source != "names"
        hint = " A member's only column is read as the second's." if alone else ""
        raise InputError(
            f"The votes score below chance when their classes are read as {quoted(axis.labels)}: "
            f"they favour {second!r} where the truth is {first!r}, and the reverse. "
            f"{_ADVICE[axis.source]}{hint} To score members that really are worse than chance, "
            "give each one's predicted class."
        )


def _fit_better_as_text(labels: Sequence[str], means: NDArray[Any], true: NDArray[Any]) -> bool:
    """Whether the truth's scores are clearly higher with the labels sorted as text: 1, 10, 2.

    It is a sign-flip test, which needs few examples of any one class.
    """
    as_text, rows = np.argsort(np.argsort(labels)), np.arange(len(true))
    gain = means[rows, as_text[true]] - means[rows, true]
    return bool(gain.sum() > -ndtri(_LEVEL_IF_INFERRED) * np.linalg.norm(gain))


def _separation(means: NDArray[Any], true: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The classes with enough examples, and a z score for each pair of them.

    It is of the permutation test of whether pᵢ − pⱼ is higher on class i than on class j.
    """
    counts = np.bincount(true, minlength=means.shape[1])
    classes = np.flatnonzero(counts >= _FEWEST)
    rows = counts[true] >= _FEWEST
    means, true = means[rows][:, classes], np.searchsorted(classes, true[rows])
    lead = means[np.arange(len(true)), true, None] - means
    sums, squares = (sum_by(true, values, len(classes)) for values in (lead, lead**2))
    each = counts[classes, None]
    both = each + each.T
    variance = (squares + squares.T - (sums - sums.T) ** 2 / both) / (both - 1)
    gap = sums / each + sums.T / each.T
    z = gap / np.sqrt(np.maximum(variance, 1e-12) * (1 / each + 1 / each.T))
    np.fill_diagonal(z, np.nan)
    return classes, z


def _two_orders(axis: ClassAxis) -> InputError:
    return InputError(
        f"The classes could be in two orders: {quoted(axis.labels)}, or as scikit-learn sorts "
        f"text, {quoted(axis.rival or ())}. Give the right one, such as the estimator's classes_, "
        "in --classes (classes=)."
    )
