"""A flat table of probabilities: one column for each member, or one for each of its classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.labels import quoted
from bayes_pe.answers.probabilities import sums_to_one
from bayes_pe.build.class_axis import ClassAxis
from bayes_pe.build.class_columns import by_member, mention, own_classes
from bayes_pe.errors import InputError


def column_for_each_class(
    values: NDArray[Any], names: Sequence[str], classes: Sequence[str], logits: bool = False
) -> dict[str, list[int]]:
    """Each member's columns in the order of `classes`, if every column is one of them.

    ``model_0`` and ``model_1`` are two members unless they sum to 1; ``model_cat`` is a class's.
    """
    found = by_member(names, classes) if len(classes) > 1 else {}
    if not found or len(found) * len(classes) != len(names):
        return {}
    if len(classes) > 2 or _in_words(names[0], classes):
        return found
    sums = values[:, list(found.values())].sum(axis=2)
    return found if not logits and sums_to_one(sums[~np.isnan(sums)], 2).all() else {}


def one_column_each(
    scores: NDArray[Any], names: Sequence[str], axis: ClassAxis, pilot: Sequence[str] = ()
) -> tuple[NDArray[Any], ClassAxis]:
    """Two classes' scores and their axis, once each column is that of the class that it names.

    `scores` has each member's column second. Some of a `pilot`'s members are read as they all were.
    """
    for pair in by_member(names, axis.labels).values():
        if _in_words(names[pair[0]], axis.labels):
            raise InputError(
                f"{quoted(names[at] for at in pair)} are one member's classes, but not every "
                f"column is a member's for one of {quoted(axis.labels)}. Leave the others out, or "
                "name every class in --classes (classes=)."
            )
    among = pilot if set(names) <= set(pilot) else names
    own = own_classes(among, axis.labels)
    first = np.array([own.get(name) == 0 for name in names])
    if not own or (not first.any() and len(own) < len(among)):
        return scores, axis
    if len(own) < len(among):
        raise InputError(
            f"Column {names[int(first.argmax())]!r} names its class, and "
            f"{quoted(name for name in among if name not in own)} would be read as the other's, "
            f"{axis.labels[1]!r}. Name the class in every column, or if all are of "
            f"{axis.labels[0]!r}, put it second in --classes (classes=)."
        )
    if first.all():
        # The class that the columns are of stays second, as a deployed vote's bare table needs.
        return scores, ClassAxis(axis.labels[::-1], "names")
    return np.where(first[:, None], scores[..., ::-1], scores), ClassAxis(axis.labels, "names")


def _in_words(name: str, classes: Sequence[str]) -> bool:
    said = mention(name, classes)
    return said is not None and said.word
