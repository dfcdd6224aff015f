"""Arrays as a source: in memory, or in .npy and .npz files."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_pe.errors import InputError
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.options import Options, refuse
from bayes_pe.readers.columns.table import naming
from bayes_pe.readers.detect.believe import believe_tally, not_class_counts
from bayes_pe.readers.detect.truth import AnswerKey
from bayes_pe.readers.formats.containers import File
from bayes_pe.readers.formats.files import check_unpacked, damaged, open_archive, readable
from bayes_pe.readers.sources.report import describe, tally_to_describe
from bayes_pe.votes.arrays import counts_fields, table_fields
from bayes_pe.votes.coding import check_shape, code_array
from bayes_pe.votes.from_probabilities import two_classes
from bayes_pe.votes.labels import quoted
from bayes_pe.votes.probabilities import class_axis
from bayes_pe.votes.scheme import Reading
from bayes_pe.votes.table import Votes

_EXTRAS = ("groups", "weights", "clusters", "costs")
_FOR_TABLES = ("columns", "member", "frequency", "extract", "decimal")


def load_arrays(file: File) -> dict[str, Any]:
    """The arrays in a file, by name. Pickled objects are refused."""
    with naming(file.name), readable():
        with open(file.path, "rb") as stream:
            single = stream.read(1) == b"\x93"
        if not single:
            with open_archive(file.path) as archive:
                check_unpacked(sum(entry.file_size for entry in archive.infolist()))
        try:
            if single:
                return {"votes": np.load(file.path, mmap_mode="r")}
            with open(file.path, "rb") as stream, np.load(stream) as stored:
                return {name: np.asarray(stored[name]) for name in stored.files}
        # NumPy evaluates the header as Python, so damage to it can raise almost anything.
        except Exception as error:
            if "pickle" in str(error) or "Python objects" in str(error):
                raise InputError(
                    "The array holds Python objects, which are never unpickled. Save it as numbers "
                    "or text, as in array.astype(str)."
                ) from None
            raise damaged(error) from None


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
    if classes is not None and reading.classes is None and getattr(table, "ndim", 0) == 3:
        reading = replace(reading, classes=classes)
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
            table, reading = _votes_behind(table, truth, options.cells == "counts", reading)
            values["members"] = None if options.cells == "counts" else values.get("members")
        elif options.cells is None and truth is not None and getattr(table, "ndim", 0) == 2:
            head = code_array(np.asanyarray(table[:2000]))
            not_class_counts(
                head, list(map(str, range(table.shape[1]))), code_array(np.asarray(truth))
            )
        says_mark = options.mark or names.rank(roles["votes"], "mark") is not None
        answers = not reading.scored or bool(options.policy and options.policy.classes)
        marks = says_mark or (truth is None and not answers)
        graded = options.cells == "marks" or (not options.cells and marks)
        values["anonymous"], layout = options.cells == "counts" or options.anonymous, "array"
        fields = table_fields(table, truth, reading, graded=bool(graded), **values)
    if fields.get("scores") and options.cells == "probabilities":
        fields["scores"].read()
    votes = Votes(**fields)
    origin = key.name if key else f"array {roles['truth']!r}" if "truth" in roles else None
    ignored = [found for found in arrays if found not in roles.values()]
    tally, scored = tally_to_describe(votes), votes.truth is not None
    notes = (*votes.notes, *believe_tally(tally, scored=scored))
    source = describe(name, layout, tally, origin if scored else None, ignored)
    return replace(votes, notes=notes, source=source)


def _votes_behind(table: Any, truth: Any, counts: bool, reading: Reading) -> tuple[Any, Reading]:
    """From each class's count of votes, or from each member's probability of the second class."""
    table = np.asarray(table)
    values = table[~np.isnan(table)] if table.dtype.kind in "biuf" else np.array([-1])
    fits = values % 1 == 0 if counts else values <= 1
    if (truth is None and reading.scored) or not np.all(fits & (values >= 0)):
        what = "whole numbers from 0 up" if counts else "numbers from 0 to 1"
        raise InputError(f"With that --cells (cells=), give the truth, and an array of {what}.")
    if not counts:
        return two_classes(table.astype(float)), reading
    table = np.nan_to_num(table)
    check_shape(len(table), int(table.sum(axis=1, dtype=float).max()))
    true = None if truth is None else code_array(np.asarray(truth))
    classes = reading.classes or class_axis(table.shape[1], true)
    if len(classes) != table.shape[1]:
        raise InputError(f"--classes (classes=) must name each of the {table.shape[1]} columns.")
    return [np.repeat(classes, row) for row in table.astype(int)], replace(reading, classes=classes)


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
