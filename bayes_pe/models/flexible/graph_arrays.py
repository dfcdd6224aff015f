"""All that the flexible model's graph takes from the votes, by name."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.engines.laplace import PooledPrior
from bayes_pe.models.flexible.likelihood import Ordinal
from bayes_pe.models.flexible.mixture import by_type
from bayes_pe.models.flexible.mode import Mode
from bayes_pe.models.flexible.simple_cases import PLACES, SimplePosterior
from bayes_pe.models.flexible.support import Support
from bayes_pe.models.priors import log_sizes
from bayes_pe.votes.weighted import dense


def graph_arrays(
    support: Support,
    prior: PooledPrior,
    mode: Mode,
    sizes: NDArray[Any],
    free: slice,
    simple: SimplePosterior | None,
) -> dict[str, Any]:
    """`sizes` are the groups', and `free` is the part of a point that the graph samples."""
    root = dense(mode.root)[free]
    centre, root = mode.point[free], np.linalg.cholesky(root @ root.T)
    data: dict[str, Any] = {"hats": support.hats, "effective": support.observed.effective}
    data |= _linear_parts(support, prior) | {"rates": support.grid.rates}
    if simple is not None:
        from scipy.linalg import block_diag

        own_centre, own_root = simple.normal()
        centre, root = np.append(centre, own_centre), block_diag(root, own_root)
        data |= _simple_parts(simple)
    data |= {"mode": centre, "root": root, "inverse_root": np.linalg.inv(root)}

    urn = support.hit_rates
    data["terms"] = np.broadcast_to(urn.terms, (support.groups, *urn.terms.shape[1:])).copy()
    data |= {
        "log_widths": urn.log_widths[:, 0].copy(),
        "floor": np.resize(urn.floor, support.groups),
    }
    likelihood = support.likelihood
    for at, factor in enumerate([likelihood.counts, *(f for f, _ in likelihood.traits)]):
        data |= {f"table_{at}": factor.table, f"index_{at}": factor.index}
    for name, ordinals in support.traits.items():
        data[f"{name}_terms"] = _joint_terms(ordinals, len(support.knots))
    for name, table in by_type(support).items():
        data[f"{name}_by_type"] = table.reshape(*table.shape[:2], -1)
    if support.groups > 1:
        data["log_size"], data["log_size_spread"] = log_sizes(sizes)
    return data


def with_more_examples(
    arrays: Mapping[str, Any], support: Support, times: NDArray[Any]
) -> dict[str, Any]:
    """With each group's examples counted so many `times`."""
    more = {"effective": arrays["effective"] * times[support.observed.rows[:, 0]]}
    if "simple_effective" in arrays:
        cells = support.likelihood.cell_effective.shape[1]
        more["simple_effective"] = arrays["simple_effective"] * times.repeat(cells)[:, None]
    return {**arrays, **more}


def packed(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Two arrays that hold them all, since nutpie takes about a second to compile each `pm.Data`.

    A row of the ``layout`` has where an array starts and ends among the ``numbers``, and its shape.
    """
    layout, end = np.ones((len(arrays), 5), np.int64), 0
    for row, array in zip(layout, arrays.values(), strict=True):
        row[: 2 + array.ndim] = end, (end := end + array.size), *array.shape
    numbers = np.concatenate([array.ravel() for array in arrays.values()], dtype=float)
    return {"numbers": numbers, "layout": layout}


def _simple_parts(simple: SimplePosterior) -> dict[str, Any]:
    """A case that is ruled out counts no examples, so its coordinates keep their prior."""
    cases, effective = simple.cases, simple.cases.support.likelihood.cell_effective.ravel()
    return {
        "simple_mean": cases.linear[0],
        "simple_by_z": cases.linear[1],
        "simple_effective": np.outer(effective, [name in simple.samples for name in PLACES]),
        "prior_shares": cases.prior_shares,
        "posterior_shares": simple.shares,
    }


def _joint_terms(ordinals: Sequence[Ordinal], knots: int) -> NDArray[np.float64]:
    """The terms of every combination of the ordinals' levels, as (knot, level, coordinate)."""
    levels = np.indices([ordinal.levels for ordinal in ordinals]).reshape(len(ordinals), -1)
    pairs = zip(ordinals, levels, strict=True)
    terms = np.dstack([own.terms.reshape(own.levels, knots, -1)[level] for own, level in pairs])
    return terms.swapaxes(0, 1).copy()


def _linear_parts(support: Support, prior: PooledPrior) -> dict[str, Any]:
    """Each flat array that is linear in z, as its ``_mean`` and its matrix ``_by_z``."""
    # The coordinates, as (group, coordinate, 1 + z).
    x = np.column_stack([prior.means.ravel(), prior.matrix])
    x = x.reshape(support.groups, len(prior.mean), -1)
    parts = {"urn": x[:, : (start := support.hit_rates.terms.shape[2])]}
    for name, ordinals in support.traits.items():
        parts[name] = x[:, start : (start := start + sum(ordinal.width for ordinal in ordinals))]
    data: dict[str, Any] = {}
    for name, part in parts.items():
        flat = part.reshape(-1, x.shape[2])
        data |= {f"{name}_mean": flat[:, 0].copy(), f"{name}_by_z": flat[:, 1:].copy()}
    return data
