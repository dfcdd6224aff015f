"""All that the flexible model's graph takes from the votes, by name."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.models.flexible.laplace import Prior
from bayes_pe.models.flexible.population import Ladder
from bayes_pe.models.flexible.simple_cases import PLACES, SimplePosterior
from bayes_pe.models.flexible.space import Space
from bayes_pe.models.flexible.summaries import by_type, log_sizes
from bayes_pe.models.flexible.tuning import Mode
from bayes_pe.votes.weighted import dense


def graph_arrays(
    space: Space,
    prior: Prior,
    mode: Mode,
    sizes: NDArray[Any],
    free: slice,
    simple: SimplePosterior | None,
) -> dict[str, Any]:
    """`sizes` are the groups', and `free` is the part of a point that the graph samples."""
    root = dense(mode.root)[free]
    centre, root = mode.point[free], np.linalg.cholesky(root @ root.T)
    data: dict[str, Any] = {"hats": space.hats, "worth": space.observed.effective}
    data |= _linear_parts(space, prior) | {"rates": space.grid.rates}
    if simple is not None:
        from scipy.linalg import block_diag

        own_centre, own_root = simple.normal()
        centre, root = np.append(centre, own_centre), block_diag(root, own_root)
        data |= _simple_parts(simple)
    data |= {"mode": centre, "root": root, "inverse_root": np.linalg.inv(root)}

    urn = space.hit_rates
    data["terms"] = np.broadcast_to(urn.terms, (space.groups, *urn.terms.shape[1:])).copy()
    data |= {"log_widths": urn.log_widths[:, 0].copy(), "floor": np.resize(urn.floor, space.groups)}
    likelihood = space.likelihood
    for at, factor in enumerate([likelihood.counts, *(f for f, _ in likelihood.traits)]):
        data |= {f"table_{at}": factor.table, f"index_{at}": factor.index}
    for name, ladders in space.traits.items():
        data[f"{name}_terms"] = _joint_terms(ladders, len(space.knots))
    for name, table in by_type(space).items():
        data[f"{name}_by_type"] = table.reshape(*table.shape[:2], -1)
    if space.groups > 1:
        data["log_size"], data["log_size_spread"] = log_sizes(sizes)
    return data


def with_more_worth(arrays: Mapping[str, Any], space: Space, times: NDArray[Any]) -> dict[str, Any]:
    """With each group's examples counted so many `times`."""
    more = {"worth": arrays["worth"] * times[space.observed.rows[:, 0]]}
    if "simple_worth" in arrays:
        cells = space.likelihood.cell_worth.shape[1]
        more["simple_worth"] = arrays["simple_worth"] * times.repeat(cells)[:, None]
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
    """A case that is ruled out has no worth, so its coordinates keep their prior."""
    cases, worth = simple.cases, simple.cases.space.likelihood.cell_worth.ravel()
    return {
        "simple_mean": cases.linear[0],
        "simple_by_z": cases.linear[1],
        "simple_worth": np.outer(worth, [name in simple.samples for name in PLACES]),
        "prior_shares": cases.prior_shares,
        "posterior_shares": simple.shares,
    }


def _joint_terms(ladders: Sequence[Ladder], knots: int) -> NDArray[np.float64]:
    """The terms of every combination of the ladders' levels, as (knot, level, coordinate)."""
    levels = np.indices([ladder.levels for ladder in ladders]).reshape(len(ladders), -1)
    pairs = zip(ladders, levels, strict=True)
    terms = np.dstack([own.terms.reshape(own.levels, knots, -1)[level] for own, level in pairs])
    return terms.swapaxes(0, 1).copy()


def _linear_parts(space: Space, prior: Prior) -> dict[str, Any]:
    """Each flat array that is linear in z, as its ``_mean`` and its matrix ``_by_z``."""
    # The coordinates, as (group, coordinate, 1 + z).
    x = np.column_stack([np.tile(prior.mean, space.groups), prior.matrix])
    x = x.reshape(space.groups, len(prior.mean), -1)
    parts = {"urn": x[:, : (start := space.hit_rates.terms.shape[2])]}
    for name, ladders in space.traits.items():
        parts[name] = x[:, start : (start := start + sum(ladder.width for ladder in ladders))]
    data: dict[str, Any] = {}
    for name, part in parts.items():
        flat = part.reshape(-1, x.shape[2])
        data |= {f"{name}_mean": flat[:, 0].copy(), f"{name}_by_z": flat[:, 1:].copy()}
    return data
