"""Columns that count the votes for each class."""

from bayes_pe.answers.labels import quoted
from bayes_pe.build.class_axis import find_axis, known_classes
from bayes_pe.build.class_columns import as_labels
from bayes_pe.errors import InputError
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.plan import Plan


def counted_classes(plan: Plan, batch: Batch) -> list[str]:
    """The class of each column: the one that it names, or else the one at its place in classes=."""
    reading = plan.options.reading
    known = known_classes(plan.truths(batch), reading)
    labels = as_labels(plan.members, known)
    if reading.classes is not None and len(reading.classes) == len(labels):
        return list(find_axis(len(labels), None, reading, labels).labels)
    if known and set(map(reading.key, known)).isdisjoint(map(reading.key, labels)):
        raise InputError(
            f"The columns {quoted(plan.members)} count votes, but none is named after a class, "
            f"such as {known[0]!r}. Give the class of each, in order, in --classes (classes=)."
        )
    return labels
