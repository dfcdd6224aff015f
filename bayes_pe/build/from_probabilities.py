"""Members' probabilities, in the forms that users have them, as the fields of `Votes`."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from bayes_pe.answers.coding import Coded, code_array
from bayes_pe.answers.labels import quoted, spell
from bayes_pe.answers.probabilities import normalised, sums_to_one
from bayes_pe.answers.scheme import Reading
from bayes_pe.build.arrays import as_pandas, row_names, split_columns, table_fields, unwrap_labelled
from bayes_pe.build.class_axis import ClassAxis, find_axis, is_text, known_classes
from bayes_pe.build.class_columns import (
    as_labels,
    by_member,
    mention,
    own_classes,
    refuse_other_order,
)
from bayes_pe.build.extras import column, member_names
from bayes_pe.build.golds import joined, lists_golds, require_one_truth
from bayes_pe.errors import InputError


def probability_fields(
    given: Any, truth: Any, classes: Any, logits: bool, pilot: Sequence[str] = (), **extras: Any
) -> dict[str, Any]:
    """See `Votes.from_probabilities`, and for `pilot`, `one_column_each`."""
    given, extras = as_pandas(given), {"truth": truth, **extras}
    reading = Reading(open_ended=False, classes=classes)
    found: dict[str, Any] = {}
    names, frames = None, None
    if isinstance(given, Mapping):
        found, frames = {"members": list(given)}, [as_pandas(own) for own in given.values()]
    elif isinstance(given, pd.DataFrame):
        given, extras = split_columns(given, extras, "probabilities")
        found = {"members": given.columns, "ids": row_names(given)}
    elif hasattr(given, "dims") and given.ndim == 3:
        own = unwrap_labelled(given)
        given, found, names = own.table, {"members": own.names, "ids": own.ids}, own.classes
    truth = extras.pop("truth")
    true, as_text = _coded(truth)
    if frames is not None:
        given, names = _stacked(frames, true, reading)

    scores = _examples_first(_as_numbers(given), 0 if true is None else len(true.codes))
    absent = np.ma.getmaskarray(given) if np.ma.is_masked(given) else None
    if scores.ndim == 3:
        axis = find_axis(scores.shape[2], true, reading, names, as_text).settled()
    else:
        if "members" not in found:
            found["members"] = member_names(extras["members"], scores.shape[1])
            extras["members"] = None
        columns = tuple(map(spell, found["members"]))
        known = known_classes(true, reading)
        unnamed = columns == member_names(None, len(columns))
        if each := {} if unnamed else column_for_each_class(scores, columns, known, logits):
            found["members"], positions = list(each), np.array(list(each.values()))
            scores, axis = scores[:, positions], ClassAxis(tuple(known), "names")
            absent = None if absent is None else absent[:, positions]
        else:
            axis = find_axis(2, true, reading, as_text=as_text)
            columns = tuple(pilot) if unnamed and len(pilot) == len(columns) else columns
            scores, axis = one_column_each(two_classes(scores, logits), columns, axis, pilot)
    scores = softmax(np.clip(scores.astype(float), -1e300, 1e300), axis=2) if logits else scores
    normalised(scores)
    if absent is not None:
        absent = absent.reshape(*scores.shape[:2], -1).any(axis=2, keepdims=True)
        scores = np.ma.array(scores, mask=np.broadcast_to(absent, scores.shape))
    extras |= {name: value for name, value in found.items() if extras[name] is None}
    fields = table_fields(scores, truth, reading, graded=False, axis=axis, **extras)
    fields["soft_votes"].read()
    return fields


def two_classes(second: NDArray[Any], logits: bool = False) -> NDArray[np.float64]:
    """Scores as (example, member, class), from the second class's as (example, member)."""
    if len(second) >= 10 and second.shape[1] > 1 and sums_to_one(second.sum(axis=1), 2).all():
        raise InputError(
            "Every row of the probabilities sums to 1, as one member's predict_proba does. Give "
            "every member's, as (example, member, class) or as a mapping from member to them."
        )
    return np.stack([np.zeros_like(second) if logits else 1 - second, second], axis=2)


def _coded(truth: Any) -> tuple[Coded | None, bool]:
    """The truth, and whether it came as text. `table_fields` refuses one of the wrong shape."""
    if isinstance(truth, str) or not (isinstance(truth, Sized) and np.iterable(truth)):
        return None, False
    truth = joined(truth) if lists_golds(truth) else truth
    values = column(truth, "truth", len(truth))
    true = code_array(values)
    require_one_truth(true)
    return true, is_text(values)


def _stacked(tables: list[Any], truth: Coded | None, reading: Reading) -> tuple[NDArray[Any], Any]:
    """Each member's table as one array, and the classes that their columns name, if they do."""
    names = None
    if tables and all(isinstance(own, pd.DataFrame) and own.shape[1] > 1 for own in tables):
        known = known_classes(truth, reading)
        labels = [as_labels(list(map(spell, own.columns)), known) for own in tables]
        keys = [list(map(reading.key, own)) for own in labels]
        if any(sorted(own) != sorted(keys[0]) for own in keys):
            raise InputError("Every member in probabilities needs a column for the same classes.")
        numbered = all(isinstance(own.columns, pd.RangeIndex) for own in tables)
        tables = [
            table if own == keys[0] else table.iloc[:, list(map(own.index, keys[0]))]
            for table, own in zip(tables, keys, strict=True)
        ]
        if not numbered and (reading.classes or set(keys[0]) >= set(map(reading.key, known))):
            names = labels[0]
        elif keys[0] != list(map(str, range(len(keys[0])))):
            refuse_other_order(labels[0], known)
    scores = _as_numbers(tables)
    return scores.swapaxes(0, 1) if scores.ndim > 1 else scores, names


def _examples_first(scores: NDArray[Any], truths: int) -> NDArray[np.float64]:
    if scores.ndim not in (2, 3) or not scores.size:
        raise InputError(
            "probabilities must be (example, member, class), or (example, member) for the second "
            f"of two classes; got shape {scores.shape}."
        )
    if scores.shape[1] == truths != len(scores):
        raise InputError(
            f"probabilities must have the examples first; got shape {scores.shape} for {truths:,} "
            "truths. Join the members' arrays with np.stack(arrays, axis=1)."
        )
    return scores[..., 0] if scores.shape[2:] == (1,) else scores


def _as_numbers(values: Any) -> NDArray[Any]:
    """A private copy. Single precision is kept, since log loss has its floor by the precision."""
    kind = np.float32 if _is_single(values) else np.float64
    try:
        if isinstance(values, pd.DataFrame):
            return np.array(values.to_numpy(kind, na_value=np.nan))
        if isinstance(values, np.ma.MaskedArray):
            return np.array(np.ma.filled(values.astype(kind), np.nan))
        return np.array(values, kind)
    except (TypeError, ValueError):
        raise InputError(
            "probabilities must be numbers, with the same examples and classes for every member. "
            "Leave out any column that is not a member's."
        ) from None


def _is_single(values: Any) -> bool:
    """Whether an array, or each column or member's table, holds float32."""
    if isinstance(values, pd.DataFrame):
        return all(_is_single(own) for _, own in values.items())
    if isinstance(values, list):
        return all(map(_is_single, values))
    return str(getattr(values, "dtype", "")).lower() == "float32"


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
