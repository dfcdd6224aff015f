"""Arrays as a source: in memory, or in .npy and .npz files."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.coding import Coded, check_shape, code_array
from bayes_pe.answers.labels import quoted
from bayes_pe.answers.scheme import Reading
from bayes_pe.build.arrays import counts_fields, table_fields, unwrap
from bayes_pe.build.class_axis import ClassAxis, check_axis, find_axis, is_text
from bayes_pe.build.extras import member_names
from bayes_pe.build.from_probabilities import one_column_each, two_classes
from bayes_pe.errors import InputError
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.options import Options, refuse
from bayes_pe.readers.detect.check_plan import check_figures, check_not_class_counts
from bayes_pe.readers.detect.truth import AnswerKey
from bayes_pe.readers.sources.describe import describe, tally_to_describe
from bayes_pe.votes.table import Votes

_EXTRAS = ("groups", "weights", "clusters", "costs", "scores")
_FOR_TABLES = ("columns", "member", "frequency", "extract", "decimal")


def read_arrays(
    arrays: Mapping[str, Any], name: str, options: Options, key: AnswerKey | None
) -> Votes:
    """Votes from one array and those that go with it."""
    for option in _FOR_TABLES:
        if getattr(options, option):
            refuse(option, "this is an array and not a table")
    keys = [name for name in arrays if name not in options.ignore]
    roles = {role: getattr(options, role) for role in _EXTRAS}
    roles.update(ids=next(iter(options.ids), None), truth=None if key else options.truth)
    roles.update(votes=options.answer or options.mark or options.count)
    roles.update(out_of=options.out_of if isinstance(options.out_of, str) else None)
    roles = {r: names.find(keys, str(k), f"{r}=") for r, k in roles.items() if k is not None}
    flat = [k for k in keys if np.ndim(arrays[k]) < 2] if len(keys) > 1 else []
    guesses = {"truth": [] if key else names.named(flat, "truth"), "ids": names.named(flat, "id")}
    guesses["out_of"] = [] if options.out_of else names.named(flat, "out_of")
    guesses |= {role: [k for k in flat if k == role] for role in ("ids", "members", "classes")}
    for role, found in guesses.items():
        roles.update({role: found[0]} if found and role not in roles else {})
    if "votes" not in roles:
        roles["votes"] = _main(arrays, [k for k in keys if k not in roles.values()], flat)

    values = {role: arrays[found] for role, found in roles.items()}
    table, truth = values.pop("votes"), values.pop("truth", None)
    truth = key.truth.values() if key else truth
    out_of, classes = values.pop("out_of", options.out_of), values.pop("classes", None)
    reading = options.reading
    if key and key.chances is not None:
        values["chances"] = key.chances
    if options.out_of is not None or (out_of is not None and np.ndim(table) == 1):
        values.pop("members", None)
        if options.cells not in (None, "counts") or options.layout not in (None, "counts"):
            refuse("cells" if options.cells else "layout", "the array counts right votes")
        fields, layout = counts_fields(table, out_of, truth, **values), "counts"
    else:
        if (
            options.layout not in (None, "wide")
            or options.count
            or (options.answer and options.mark)
        ):
            refuse(
                "layout" if options.layout else "count" if options.count else "mark",
                "the array holds votes",
            )
        if options.cells in ("counts", "probabilities") and np.ndim(table) == 2:
            table = _checked(table, truth, options.cells == "counts", reading)
            size = table.shape[1] if options.cells == "counts" else 2
            true, axis = _axis(size, classes, truth, options)
            if options.cells == "counts":
                table, reading = _votes_behind(table, true, axis.settled(), reading)
                values["members"] = None
            else:
                members = member_names(values.get("members"), table.shape[1])
                pilot = options.policy.pilot if options.policy else ()
                table, values["axis"] = one_column_each(two_classes(table), members, axis, pilot)
        elif getattr(table, "ndim", 0) == 3:
            own = unwrap(table, "votes")
            classes = classes if own.classes is None else own.classes
            values["axis"] = _axis(own.table.shape[2], classes, truth, options)[1].settled()
        elif options.cells is None and truth is not None and getattr(table, "ndim", 0) == 2:
            head = code_array(np.asanyarray(table[:2000]))
            check_not_class_counts(
                head, list(map(str, range(table.shape[1]))), code_array(np.ravel(truth))
            )
        says_mark = options.mark or names.rank(roles["votes"], "mark") is not None
        answers = not reading.scored or options.for_labels
        answers = answers or bool(options.policy and options.policy.classes)
        marks = says_mark or (truth is None and not answers)
        graded = options.cells == "marks" or (not options.cells and marks)
        values["anonymous"], layout = options.cells == "counts" or options.anonymous, "array"
        fields = table_fields(table, truth, reading, graded=bool(graded), **values)
    if fields.get("soft_votes") and options.cells == "probabilities":
        fields["soft_votes"].read()
    votes = Votes(**fields)
    origin = key.name if key else f"array {roles['truth']!r}" if "truth" in roles else None
    ignored = [found for found in arrays if found not in roles.values()]
    tally, scored = tally_to_describe(votes), votes.truth is not None
    notes = (*votes.notes, *(key.notes if key else ()), *check_figures(tally, scored=scored))
    source = describe(name, layout, tally, origin if scored else None, ignored)
    return replace(votes, notes=notes, source=source)


def _axis(size: int, names: Any, truth: Any, options: Options) -> tuple[Coded | None, ClassAxis]:
    """The truth, and the axis of classes. Digits in a file of the truth count as numbers."""
    if names is not None and np.shape(names) != (size,):
        raise InputError(f"The array 'classes' must name each of the {size} classes, in order.")
    if truth is None:
        return None, find_axis(size, None, options.reading, names)
    true = code_array(np.ravel(truth))
    given = truth if options.truth is None else options.truth
    return true, find_axis(
        size, true, options.reading, names, np.ndim(given) == 1 and is_text(given)
    )


def _checked(table: Any, truth: Any, counts: bool, reading: Reading) -> NDArray[np.float64]:
    """Each class's count of votes, or each member's probability of one class."""
    table = np.asarray(table)
    values = table[~np.isnan(table)] if table.dtype.kind in "biuf" else np.array([-1])
    fits = values % 1 == 0 if counts else values <= 1
    if (truth is None and reading.scored) or not np.all(fits & (values >= 0)):
        what = "whole numbers from 0 up" if counts else "numbers from 0 to 1"
        raise InputError(f"With that --cells (cells=), give the truth, and an array of {what}.")
    return np.asarray(table, float)


def _votes_behind(
    counts: NDArray[Any], truth: Coded | None, axis: ClassAxis, reading: Reading
) -> tuple[Any, Reading]:
    """The answers that each class's count of votes stands for."""
    counts = np.nan_to_num(counts)
    totals = counts.sum(axis=1, keepdims=True)
    check_shape(len(counts), int(totals.max()))
    if axis.source == "truth" and truth is not None and len(truth.codes) == len(counts):
        check_axis(axis, counts / np.maximum(totals, 1), truth, reading)
    classes = reading.classes or sorted(axis.labels, key=reading.order)
    answers = [np.repeat(axis.labels, row) for row in counts.astype(int)]
    return answers, replace(reading, classes=classes)


def _main(arrays: Mapping[str, Any], free: list[str], flat: list[str]) -> str:
    tables = [name for name in free if name not in flat] or names.named(free, "count") or free
    if len(tables) > 1:
        tables = names.named(tables, "answer")[:1] or names.named(tables, "mark")[:1]
    if len(tables) != 1:
        raise InputError(
            f"It is not clear which of the arrays {quoted(arrays)} holds the votes. Name it in "
            "--answer (answer=)."
        )
    return tables[0]
