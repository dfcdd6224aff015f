"""The PyMC graphs of the built-in models. They are the definition; fast engines follow them.

Everything that depends on the votes is `pm.Data`, and no Deterministic has a shape that depends on
them, so that one compilation serves any votes.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_pe.inference.distribution import PolyaEggenberger
from bayes_pe.inference.models.space import Space
from bayes_pe.inference.models.summaries import DIMS, SUMMARIES, reported
from bayes_pe.inference.priors import psi_prior
from bayes_pe.votes import Tally


def _begin(tally: Tally, data: Mapping[str, Any]) -> tuple[pm.Model, dict[str, Any], Any]:
    """A model, its data, and the dims of a variable that has one value per group."""
    with pm.Model(coords={"group": tally.group_names}) as graph:
        shared = {name: pm.Data(name, value) for name, value in data.items()}
    return graph, shared, "group" if tally.n_groups > 1 else None


def _user_prior(name: str, prior: Any, dims: Any, *given: Any) -> Any:
    if callable(prior):
        return prior(name, *given, dims=dims) if dims else prior(name, *given)
    graph = pm.modelcontext(None)
    size = (len(graph.coords[dims]),) if dims else ()
    fresh = pm.distributions.shape_utils.change_dist_size(prior, size)
    return graph.register_rv(fresh, name, dims=(dims,) if dims else None)


def pe_graph(priors: Mapping[str, Any], values: Mapping[str, Any], tally: Tally) -> pm.Model:
    """Without ``most``, the most votes on an example, ψ is 0."""
    graph, data, dims = _begin(tally, values)
    with graph:
        if "p" in priors:
            p = _user_prior("p", priors["p"], dims)
        else:
            p = pm.Uniform("p", 0, 1, dims=dims)
        if "most" not in data:
            psi = pm.Deterministic("psi", 0 * p, dims=dims)
        elif "psi" in priors:
            psi = _user_prior("psi", priors["psi"], dims, p, data["most"])
        else:
            psi = psi_prior("psi", p, data["most"], dims=dims)
        if dims:
            p, psi = p[data["member_of"]], psi[data["member_of"]]
        urn = PolyaEggenberger.dist(n=data["asked"], p=p, psi=psi)
        pm.Potential("counts", pt.sum(data["worth"] * pm.logp(urn, data["right"])))
    return graph


def flexible_graph(space: Space, values: Mapping[str, Any], tally: Tally) -> pm.Model:
    """See `population` for the weights, and `likelihood` for their sum over types."""
    graph, data, dims = _begin(tally, values)
    groups, knots, varying = space.groups, len(space.knots), np.flatnonzero(values.get("own", 0))
    graph.add_coord("coordinate", range(len(values["mean"])))
    for name in data:
        # PyTensor must be told of a lone group, or it refuses to broadcast it.
        if name in ("terms", "floor") or name.startswith("table_") or name.endswith("_by_type"):
            data[name] = pt.specify_shape(data[name], (groups, *[None] * (data[name].ndim - 1)))
    with graph:
        x = (data["mean"] + data["shared"] * pm.Normal("z", dims="coordinate"))[None]
        if dims:
            graph.add_coord("own_coordinate", range(len(varying)))
            own = pm.Normal("group_z", dims=("group", "own_coordinate"))
            x = x + data["own"] * pt.dot(own, np.eye(len(values["mean"]))[varying])
        x = pt.specify_shape(x, (groups, len(values["mean"])))
        start = space.hit_rates.terms.shape[2]
        # Every array from here on is (group, knot, level).
        weights = [_hit_rates(x[:, :start], data)[:, None] * data["hats"].T]
        ladders = {}
        for name, ladder in space.ladders.items():
            log_w = pt.dot(x[:, start : (start := start + ladder.width)], data[f"{name}_terms"].T)
            log_w = log_w.reshape((groups, ladder.levels, knots)).transpose(0, 2, 1)
            ladders[name] = pt.special.softmax(log_w, axis=2)
        traits: dict[int, Any] = {1: ladders.get("abstention"), 2: ladders.get("lead")}
        if "packing" in ladders:
            pairs = traits[2][..., None] * ladders["packing"][:, :, None]
            traits[2] = pairs.reshape((groups, knots, -1))
        traits = {axis: w for axis, w in traits.items() if w is not None}

        rows: Any = 1.0
        for at, w in enumerate([*weights, *traits.values()]):
            by_key = pt.matmul(data[f"table_{at}"], w.transpose(0, 2, 1))
            rows = rows * by_key.reshape((-1, knots))[data[f"index_{at}"]]
        pm.Potential("counts", pt.sum(data["worth"] * pt.log(rows.sum(axis=1))))

        def mean(name: str) -> Any:
            """A summary varies with the hit rate and at most one other trait."""
            table, axis = data[name], 1 + (values[name].shape[3] > 1)
            by_level = pt.matmul(weights[0], table[..., 0] if axis == 1 else table[:, :, 0])
            varies = values[name].shape[1 + axis] > 1
            return pt.sum(by_level * traits[axis] if varies else by_level, axis=(1, 2))

        share = np.ones(1)
        if dims:
            sizes = pt.specify_shape(data["group_sizes"], groups)
            share = pm.Dirichlet("group_share", sizes, dims=dims)
        means = {name: mean(f"{name}_by_type") for name in SUMMARIES if f"{name}_by_type" in data}
        for name, value in reported(means, share, groups).items():
            pm.Deterministic(name, value, dims=DIMS.get(name))
    return graph


def _hit_rates(x: Any, data: Mapping[str, Any]) -> Any:
    p, psi = pm.math.invlogit(x[:, :1]), data["floor"][:, None] + pt.exp(x[:, 1:2])
    shapes = pt.concatenate([p, 1 - p], axis=1) / psi
    natural = pt.concatenate([shapes, x[:, 2:]], axis=1)
    log_w = pt.sum(data["terms"] * natural[:, None], axis=2) + data["log_widths"]
    return pt.special.softmax(log_w - pt.dot(pt.log(shapes), data["ends"]), axis=1)
