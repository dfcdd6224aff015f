"""Checks of what may come with the votes: names, ids, groups, weights, clusters, costs, scores."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.coding import code_array, factorize, objects, pad
from bayes_pe.answers.labels import quoted, spell
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_GROUPS


def column(values: Any, name: str, rows: int) -> Any:
    """One value per example, as a NumPy array or a pandas Series."""
    if isinstance(values, list | tuple):
        nested = bool(values) and all(isinstance(v, list) and len(v) == 1 for v in values)
        values = objects([value[0] for value in values] if nested else values)
    elif not isinstance(values, pd.Series | np.ma.MaskedArray):
        values = np.asarray(values)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.shape != (rows,):
        raise InputError.of(
            name,
            f"must hold one value for each of the {rows:,} examples; got shape "
            f"{values.shape}. Tables are examples × members, so a table with a row per member "
            "needs transposing.",
        )
    return values


def member_names(names: Any, width: int) -> tuple[str, ...]:
    """A distinct name for each column; by default its position."""
    if names is None:
        return tuple(map(str, range(width)))
    texts = () if isinstance(names, str) or not np.iterable(names) else tuple(map(spell, names))
    if len(texts) != width:
        raise InputError.of("members", f"must give a name to each of the {width:,} columns.")
    if repeated := [name for name, times in Counter(texts).items() if times > 1]:
        raise InputError(f"More than one member is named {quoted(repeated)}. Rename them.")
    return texts


def check_extras(
    rows: int, width: int | None, names: tuple[str, ...] | None, given: Mapping[str, Any]
) -> dict[str, NDArray[Any]]:
    """Private, checked copies of the extras that are not None."""
    extras = {}
    for name, values in given.items():
        if values is None:
            continue
        if name == "costs":
            extras[name] = _costs(values, rows, width, names)
        elif name == "scores":
            extras[name] = check_scores(values, rows, width, names)
        elif name == "chances":
            extras[name] = column(values, "truth", rows)
        elif name == "weights":
            extras[name] = _weights(column(values, name, rows))
        else:
            extras[name] = _labels(column(values, name, rows))
    if "groups" in extras:
        groups = code_array(extras["groups"])
        check_groups(len(set(groups.texts)))
        if "" in groups.texts:
            extras["groups"] = np.where(groups.values() == "", "(none)", groups.values())
    if "clusters" in extras and (extras["clusters"].astype(object) == "").any():
        raise InputError.of("clusters", "has missing values. Give every example a cluster.")
    return extras


def check_groups(number: int) -> None:
    """Refuse more groups than can be fitted."""
    if number > MAX_GROUPS:
        raise InputError.of(
            "groups",
            f"has {number:,} distinct values; the limit is {MAX_GROUPS}. Merge the small "
            "ones, or use --cluster (clusters=) for many small sets of related examples.",
        )


def _labels(values: Any) -> NDArray[Any]:
    if values.dtype == object and pd.api.types.infer_dtype(values, skipna=False) == "integer":
        values = np.array(values.tolist())
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iub":
        return np.array(values)
    codes, distinct = factorize(values)
    return np.asarray(objects([*map(spell, distinct), ""])[codes])


def _numbers(values: Any, name: str) -> NDArray[np.float64]:
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise InputError.of(name, "must be numbers.") from None


def _weights(values: Any) -> NDArray[np.float64]:
    weights = _numbers(values, "weights")
    if (bad := np.flatnonzero(~((weights >= 0) & (weights < 1e100)))).size:
        raise InputError.of(
            "weights", f"must be finite numbers from 0 up, but row {bad[0]} has {weights[bad[0]]}."
        )
    if 0 < weights.max(initial=0) < 1e-100:
        raise InputError.of(
            "weights",
            f"are too small to square: the largest is {weights.max():g}. Only their ratios "
            "matter, so divide them all by it.",
        )
    return weights


def _rows_of_numbers(values: Any, name: str) -> NDArray[np.float64]:
    """Lists of different lengths are filled out with NaN."""
    if isinstance(values, list | tuple) and values and all(map(np.ndim, values)):
        flat = _numbers([number for row in values for number in row], name)
        return np.asarray(pad(flat, np.array([len(row) for row in values]), np.nan))
    return _numbers(values, name)


def check_scores(values: Any, rows: int, width: int | None, names: Any) -> NDArray[np.float64]:
    """As (example, vote). Columns that bear the members' `names` are matched by those."""
    if isinstance(values, Mapping | pd.DataFrame):
        given = {spell(name): own for name, own in values.items()}
        if names is not None and not given.keys().isdisjoint(names):
            if lacking := [name for name in names if name not in given]:
                raise InputError.of("scores", f"lacks {quoted(lacking)}. Give NaN for no score.")
            given = {name: given[name] for name in names}
        values = _rows_of_numbers(list(given.values()), "scores").T
    elif isinstance(values, np.ma.MaskedArray):
        values = np.where(values.mask, np.nan, values.data)
    elif isinstance(values, pd.Series):
        values = values.tolist()
    scores = _rows_of_numbers(values, "scores")
    scores = scores[:, None] if scores.ndim == 1 else scores
    if scores.ndim != 2 or scores.shape != (rows, width or scores.shape[1]):
        raise InputError.of(
            "scores",
            f"must have a number for each vote, as {rows:,} examples × {width or 'their'} votes; "
            f"got shape {scores.shape}.",
        )
    return scores


def _costs(values: Any, rows: int, width: int | None, names: Any) -> NDArray[np.float64]:
    if width is None:
        raise InputError.of(
            "costs", "needs each member's votes, and these are counts. Leave it out."
        )
    if isinstance(values, pd.Series) and set(map(spell, values.index)) == set(names or ()):
        values = values.to_dict()
    if isinstance(values, Mapping):
        prices = {spell(name): price for name, price in values.items()}
        if names is None or (unpriced := [name for name in names if name not in prices]):
            lacking = "the votes are anonymous" if names is None else f"lacks {quoted(unpriced)}"
            raise InputError.of(
                "costs", f"must give a price to every member by name, but {lacking}."
            )
        values = [prices[name] for name in names]
    costs = _rows_of_numbers(values, "costs")
    if costs.ndim == 0:
        costs = np.full(width, costs)
    if costs.shape not in ((width,), (rows, width)):
        raise InputError.of(
            "costs",
            f"must be one number, one per member ({width}) or one per vote "
            f"({rows} × {width}); got shape {costs.shape}.",
        )
    if (costs < 0).any() or np.isinf(costs).any():
        raise InputError.of("costs", "must be finite numbers from 0 up, or NaN where unknown.")
    return costs
