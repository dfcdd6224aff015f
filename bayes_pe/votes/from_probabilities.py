"""Members' probabilities, in the forms that users have them, as the fields of `Votes`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from bayes_pe.errors import InputError
from bayes_pe.votes.arrays import as_pandas, row_names, split_columns, table_fields, unwrap_labelled
from bayes_pe.votes.labels import spell
from bayes_pe.votes.probabilities import normalised, sums_to_one
from bayes_pe.votes.scheme import Reading


def probability_fields(
    given: Any, truth: Any, classes: Any, logits: bool, **extras: Any
) -> dict[str, Any]:
    """See `Votes.from_probabilities`."""
    given, extras = as_pandas(given), {"truth": truth, "classes": classes, **extras}
    found: dict[str, Any] = {}
    if isinstance(given, Mapping):
        given, found = by_member(given, truth)
    elif isinstance(given, pd.DataFrame):
        given, extras = split_columns(given, extras, "probabilities")
        found = {"members": given.columns, "ids": row_names(given)}
    elif hasattr(given, "dims") and given.ndim == 3:
        own = unwrap_labelled(given)
        given, found = own.table, {"members": own.names, "ids": own.ids, "classes": own.classes}
    extras |= {name: value for name, value in found.items() if extras[name] is None}
    truth, reading = extras.pop("truth"), Reading(open_ended=False, classes=extras.pop("classes"))

    scores = _by_class(as_numbers(given), 0 if truth is None else np.size(truth), logits)
    normalised(scores)
    if np.ma.is_masked(given):
        absent = np.ma.getmaskarray(given).reshape(*scores.shape[:2], -1).any(axis=2, keepdims=True)
        scores = np.ma.array(scores, mask=np.broadcast_to(absent, scores.shape))
    fields = table_fields(scores, truth, reading, graded=False, **extras)
    fields["scores"].read()
    return fields


def two_classes(second: NDArray[Any], logits: bool = False) -> NDArray[np.float64]:
    """Scores as (example, member, class), from the second class's as (example, member)."""
    if len(second) >= 10 and second.shape[1] > 1 and sums_to_one(second.sum(axis=1), 2).all():
        raise InputError(
            "Every row of the probabilities sums to 1, as one member's predict_proba does. Give "
            "every member's, as (example, member, class) or as a mapping from member to them."
        )
    return np.stack([np.zeros_like(second) if logits else 1 - second, second], axis=2)


def by_member(given: Mapping[Any, Any], truth: Any) -> tuple[NDArray[Any], dict[str, Any]]:
    """Data frames' columns name the classes, if they include every truth."""
    tables, found = [as_pandas(own) for own in given.values()], {"members": list(given)}
    if tables and all(isinstance(own, pd.DataFrame) for own in tables):
        columns = list(tables[0].columns)
        if any(list(own.columns) != columns for own in tables):
            raise InputError("Every member in probabilities needs the same columns, in one order.")
        if set(map(spell, columns)) >= set(map(spell, pd.Series(np.ravel(truth)).dropna())):
            found["classes"] = columns
    scores = as_numbers(tables)
    return scores.swapaxes(0, 1) if scores.ndim > 1 else scores, found


def _by_class(scores: NDArray[Any], truths: int, logits: bool) -> NDArray[np.float64]:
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
    scores = scores[..., 0] if scores.shape[2:] == (1,) else scores
    scores = two_classes(scores, logits) if scores.ndim == 2 else scores
    return softmax(np.clip(scores, -1e300, 1e300), axis=2) if logits else scores


def as_numbers(values: Any) -> NDArray[np.float64]:
    try:
        if isinstance(values, pd.DataFrame):
            return np.array(values.to_numpy(float, na_value=np.nan))
        if isinstance(values, np.ma.MaskedArray):
            return np.array(np.ma.filled(values.astype(float), np.nan))
        return np.array(values, float)
    except (TypeError, ValueError):
        raise InputError(
            "probabilities must be numbers, with the same examples and classes for every member. "
            "Leave out any column that is not a member's."
        ) from None
