"""Arrays, lists and data frames, checked and turned into the fields of `Votes`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.answers.coding import Coded, check_shape, code_array, code_frame, code_runs, objects
from bayes_pe.answers.labels import quoted
from bayes_pe.answers.probabilities import (
    Probabilities,
    hard_votes,
    if_unchanged,
    likeliest,
    soft_vote_gap,
)
from bayes_pe.answers.scheme import Reading
from bayes_pe.build.class_axis import ClassAxis, check_axis, find_axis, is_text
from bayes_pe.build.extras import check_extras, column, member_names
from bayes_pe.build.golds import joined, lists_golds, matched, require_one_truth
from bayes_pe.build.raw_votes import RawVotes, unsigned, votes_fields
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_SIZE
from bayes_pe.notes import Note

_MEMBER_DIMS = {"member", "model", "estimator", "tree", "voter", "worker", "judge", "classifier"}
_CLASS_DIMS = {"class", "classe", "label", "category", "categorie", "answer", "choice"}


@dataclass(frozen=True, eq=False)
class _Given:
    """A table out of its container: coded answers, or an array of probabilities."""

    table: Any
    names: Any = None
    ids: Any = None
    classes: Any = None
    ragged: bool = False
    listed: bool = False


def as_pandas(table: Any) -> Any:
    """A Polars or Arrow table as a pandas one; anything else as it is."""
    library = type(table).__module__.partition(".")[0]
    if library == "polars" and hasattr(table, "collect"):
        table = table.collect()
    if library == "xarray" and hasattr(table, "data_vars"):
        if any(values.ndim != 1 for values in table.data_vars.values()):
            raise InputError("Give the Dataset's variable of votes, as in dataset['votes'].")
        return table.to_dataframe()[list(table.data_vars)]
    return table.to_pandas() if library in ("polars", "pyarrow") else table


def table_fields(
    table: Any,
    truth: Any,
    reading: Reading,
    *,
    graded: bool,
    members: Any = None,
    anonymous: bool | None = None,
    axis: ClassAxis | None = None,
    **extras: Any,
) -> dict[str, Any]:
    """The fields of `Votes` for a table of answers, marks or probabilities.

    `axis` is that of the probabilities, if the caller has found it.
    """
    name = "table" if graded else "predictions"
    if truth is None and not graded:
        reading = replace(reading, scored=False)
    table, extras = split_columns(as_pandas(table), {"truth": truth, **extras}, name)
    truth = extras.pop("truth")
    notes = _index_notes(table, truth)
    given = unwrap(table, name)
    answers = given.table
    shape = answers.codes.shape if isinstance(answers, Coded) else answers.shape
    if len(shape) not in ((2,) if graded else (2, 3)):
        raise InputError.of(
            name,
            f"must be a table of examples × members; got shape {shape}. For one member, "
            "use reshape(-1, 1); for one example, reshape(1, -1).",
        )
    if not all(shape):
        raise InputError.of(
            name, f"has no {'members' if shape[0] else 'examples'}. Give some votes."
        )
    check_shape(0, shape[1])
    truth = joined(truth) if not graded and lists_golds(truth) else truth
    truth = None if truth is None else column(truth, "truth", shape[0])
    true = None if truth is None else code_array(truth)
    if true is not None and not (graded or any(true.texts)):
        true, reading = None, replace(reading, scored=False)

    kept: dict[str, Any] = {}
    if len(shape) == 3:
        require_one_truth(true)
        if axis is None:
            as_text = true is not None and is_text(truth)
            axis = find_axis(shape[2], true, reading, given.classes, as_text).settled()
        labels = list(axis.labels)
        answers, means = hard_votes(answers, labels)
        if true is not None and reading.scored:
            check_axis(axis, means, true, reading)
        soft = Coded(likeliest(means, labels), labels)
        kept["soft_votes"] = _kept(given.table, labels, answers.codes)
        if reading.classes is None and not reading.open_ended:
            reading = replace(reading, classes=sorted(labels, key=reading.order))
        message = "Each member votes for its most probable class, and this hard vote is scored."
        message += " For the mean of their probabilities, give --rule soft (rule='soft')."
        notes += [Note("hard_votes", message, "info")]
        notes += [] if true is None else soft_vote_gap(answers, soft, true, reading.key)

    if graded:
        answers = unsigned(answers, reading)
    else:
        answers, true, also_right = matched(answers, true, reading)
        if also_right is not None:
            kept["also_right"] = also_right
            reading = replace(reading, open_ended=True, classes=None)
    unnamed = members is None and given.names is None
    names = None
    if not (given.ragged and unnamed if anonymous is None else anonymous):
        names = member_names(given.names if members is None else members, shape[1])
    if extras.get("ids") is None:
        extras["ids"] = given.ids
    checked = check_extras(shape[0], shape[1], names, extras) | kept
    raw = RawVotes(answers, None, true, names, graded, given.ragged, checked, tuple(notes))
    fields = votes_fields(raw, reading)
    if anonymous is None and unnamed and given.listed and fields["kind"] == "open":
        fields["members"] = None
    return fields


def _kept(scores: NDArray[Any], labels: list[str], codes: NDArray[Any]) -> Probabilities:
    """The user's array is not copied until a soft vote needs it."""

    def read() -> NDArray[Any]:
        return if_unchanged(np.array_equal(hard_votes(scores, labels)[0].codes, codes), scores.copy)

    return Probabilities(read, labels)


def row_names(table: pd.DataFrame) -> Any:
    indexed = not isinstance(table.index, pd.RangeIndex) and table.index.is_unique
    return table.index if indexed else None


def counts_fields(counts: Any, n: Any, truth: Any, **extras: Any) -> dict[str, Any]:
    """The fields of `Votes` for right votes out of `n`."""
    right = _whole(counts, "counts")
    if right.ndim == 2 and right.shape[1] == 1:
        right = right[:, 0]
    if right.ndim != 1 or not right.size:
        raise InputError.of(
            "counts",
            f"must hold a number for each example, and at least one; got shape "
            f"{right.shape}. For a table of right and wrong, use from_correct.",
        )
    total = _whole(n, "n")
    total = column(total, "n", len(right)) if total.ndim else np.broadcast_to(total, right.shape)
    if (over := np.flatnonzero(right > total)).size:
        raise InputError.of(
            "counts",
            f"cannot be above n, but row {over[0]} has {right[over[0]]} right out of "
            f"{total[over[0]]}. n is the number of votes on an example.",
        )
    raw = RawVotes(
        counts=np.column_stack([right, total]),
        truth=None if truth is None else code_array(column(truth, "truth", len(right))),
        graded=True,
        extras=check_extras(len(right), None, None, extras),
    )
    return votes_fields(raw, Reading(open_ended=False))


def _whole(values: Any, name: str) -> NDArray[np.int32]:
    try:
        array = np.asarray(values)
        array = array if array.dtype.kind in "iub" else array.astype(float)
    except (TypeError, ValueError, OverflowError):
        raise InputError.of(name, "must be whole numbers.") from None
    good = (array >= 0) & (array <= np.int64(MAX_SIZE)) & ~np.ma.getmask(values)
    if array.dtype.kind == "f":
        good &= array == np.floor(array)
    if not good.all():
        row = int(np.argmin(good))
        raise InputError.of(
            name,
            f"must be whole numbers from 0 to {MAX_SIZE:,}, but "
            f"{f'row {row} has' if array.ndim else 'it is'} {array.flat[row]}.",
        )
    return array.astype(np.int32)


def split_columns(table: Any, given: dict[str, Any], name: str) -> tuple[Any, dict[str, Any]]:
    """Take out of a data frame the columns that arguments name."""
    if isinstance(table, Mapping):
        try:
            table = pd.DataFrame({k: np.asarray(v, dtype=object) for k, v in table.items()})
        except ValueError:
            raise InputError(f"Every member in {name} needs one answer per example.") from None
    named = {argument: value for argument, value in given.items() if isinstance(value, str)}
    for argument, value in named.items():
        if not isinstance(table, pd.DataFrame) or value not in table.columns:
            raise InputError.of(
                argument,
                f"is the text {value!r}, which is not a column of {name}. Give a value "
                "for each example, or the name of a data frame's column.",
            )
        given = {**given, argument: table[value]}
    return (table.drop(columns=list(named.values())) if named else table), given


def _index_notes(table: Any, truth: Any) -> list[Note]:
    if not (isinstance(table, pd.DataFrame) and isinstance(truth, pd.Series)):
        return []
    ours, theirs = table.index, truth.index
    if isinstance(ours, pd.RangeIndex) or ours.equals(theirs) or not ours.isin(theirs).all():
        return []
    message = (
        "The votes and the truth have the same index in different orders, and are paired by "
        "position. To pair them by index, give truth.loc[predictions.index]."
    )
    return [Note("index_order", message)]


def unwrap(table: Any, name: str) -> _Given:
    if isinstance(table, pd.DataFrame):
        return _Given(code_frame(table), table.columns, row_names(table))
    if hasattr(table, "dims") and hasattr(table, "coords"):
        return unwrap_labelled(table)
    if sparse.issparse(table):
        table = table.toarray()
    if isinstance(table, list | tuple) or (
        getattr(table, "ndim", 0) == 1 and table.dtype.kind == "O"
    ):
        return _unwrap_lists(list(table), name)
    array = table if isinstance(table, np.ma.MaskedArray) else np.asarray(table)
    if array.dtype.names:
        return unwrap(pd.DataFrame(array.ravel()), name)
    return _Given(code_array(array) if array.ndim == 2 else array, listed=array.dtype.kind in "OUS")


def unwrap_labelled(array: Any) -> _Given:
    """Order a DataArray's dimensions by their names, where those are telling."""
    dims = list(array.dims)
    for words, place in ((_MEMBER_DIMS, 1), (_CLASS_DIMS, 2)):
        found = [dim for dim in dims if str(dim).lower().removesuffix("s") in words]
        if len(found) == 1 and place < len(dims):
            at = dims.index(found[0])
            dims[at], dims[place] = dims[place], dims[at]
    values = array.transpose(*dims).to_numpy()
    labels = [array[dim].to_numpy() if dim in array.coords else None for dim in dims]
    ids, names, classes = [*labels, None, None, None][:3]
    return _Given(code_array(values) if values.ndim == 2 else values, names, ids, classes)


def _unwrap_lists(rows: list[Any], name: str) -> _Given:
    for row in rows:
        if isinstance(row, str | bytes | Mapping) or not (
            np.iterable(row) and hasattr(row, "__len__")
        ):
            raise InputError.of(
                name,
                f"must hold a list of votes for each example, as in [['a', 'b'], "
                f"['a', 'a']]; one of its rows is {quoted([row])}.",
            )
    lengths = np.array([len(row) for row in rows], dtype=np.intp)
    flat = [cell for row in rows for cell in row]
    if flat and isinstance(flat[0], list | tuple | np.ndarray):
        try:
            return _Given(np.array(rows, dtype=float))
        except (TypeError, ValueError):
            raise InputError.of(
                name,
                "must hold one answer per vote, or the same number of class "
                "probabilities for every vote. Give token counts in costs=.",
            ) from None
    table = code_runs(code_array(objects(flat)), lengths)
    return _Given(table, ragged=len(set(lengths.tolist())) > 1, listed=True)
