"""The PyMC graph of the flexible and plurality models. It is the definition; HMC follows it.

See `population` for the weights, and `likelihood` for their sum over types. Compiling takes far
longer than sampling, and grows with the kinds of operation in the graph. So hit rates lie along one
axis of (group × node), whatever is linear is a matrix product, and a trait that the votes lack adds
nothing.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray

from bayes_pe.inference.models.contract import group_sizes
from bayes_pe.inference.models.counts import graph_data, observe
from bayes_pe.inference.models.graph_arrays import packed
from bayes_pe.inference.models.graph_ops import HitRateWeights, MeanByKnot, TraitWeights, unpacked
from bayes_pe.inference.models.graph_parts import MixedCounts, Whitened, pinned
from bayes_pe.inference.models.pinning import pin_target
from bayes_pe.inference.models.space import Space
from bayes_pe.inference.models.summaries import DIMS, SUMMARIES, reported, shares_at_rank
from bayes_pe.inference.models.user_priors import add_prior
from bayes_pe.urn import psi_lower_bound
from bayes_pe.votes import Tally


def flexible_graph(
    space: Space,
    priors: Mapping[str, Any],
    values: Mapping[str, Any],
    tally: Tally,
    effective: NDArray[Any],
) -> pm.Model:
    groups = space.groups
    coords = {"group": tally.group_names, "coordinate": range(len(values["mode"]))}
    with pm.Model(coords=coords) as graph:
        reused = not priors and not tally.listing.size
        data = graph_data(packed(values) if reused else values, reused)
        data = unpacked(**data, like=values) if reused else data
        data = {name: _with_groups(name, value, groups) for name, value in data.items()}
        given = _p_and_psi(space, priors, tally.max_votes) if priors else []
        whitened = Whitened(data["mode"], data["root"], data["inverse_root"])
        if reused:
            # A transform cannot hold pm.Data, so it is written out.
            z = whitened.backward(pm.Flat("_whitened", dims="coordinate"))
            pm.Potential("z_prior", -pt.sum(pm.Deterministic("z", z, dims="coordinate") ** 2) / 2)
        else:
            z = pm.Normal("z", dims="coordinate", transform=whitened)
        # A prior on p is for the pilot's mix of groups, or it could be met by changing that.
        share = group_sizes(tally) / group_sizes(tally).sum()
        if groups > 1 and not given:
            rank = pm.Uniform("share_rank", dims="group")
            share = shares_at_rank(rank, data["log_size"], data["log_size_spread"])
            share = pm.Deterministic("group_share", share, dims="group")
        if given:
            z = pt.concatenate([pt.stack(space.base_coordinates(*given)), z])

        shape, by_group = (groups, len(space.hats)), np.eye(groups).repeat(len(space.hats), 1)
        urn = (data[name] for name in ("terms", "log_widths", "floor"))
        w = HitRateWeights()(_linear("urn", z, data), *urn)
        traits = {n: TraitWeights()(_linear(n, z, data), data[f"{n}_terms"]) for n in space.traits}

        def by_node(name: str) -> Any:
            """A summary as (group, node). It varies with at most one other trait."""
            table = data[f"{name}_by_type"]
            if SUMMARIES[name] not in traits:
                return table[..., 0]
            by_knot = MeanByKnot()(traits[SUMMARIES[name]], table).reshape((*shape, -1))
            return pt.sum(by_knot * data["hats"], axis=2)

        tables = {name: by_node(name) for name in SUMMARIES if f"{name}_by_type" in data}
        if given:
            t = pt.stack([tables["p"], tables["split"]])
            target = pt.stack(pin_target(*given))
            w = pinned(pt.log(w).reshape(shape), t, pt.as_tensor(share), target).ravel()
        means = {name: pt.dot(by_group * table.ravel(), w) for name, table in tables.items()}
        for name, value in reported(means, share, groups).items():
            if name not in graph.named_vars:
                pm.Deterministic(name, value, dims=DIMS.get(name))

        by_type, w = w, w.reshape(shape)
        if "abstention" in traits:
            by_type = (traits["abstention"].mT @ data["hats"].T * w[:, None]).ravel()
        total = _total(w, traits, data) if traits or not tally.listing.size else None
        observe(tally, partial(MixedCounts(space).dist, by_type), effective, total)
    return graph


def _with_groups(name: str, value: Any, groups: int) -> Any:
    """PyTensor must be told of a lone group, or it refuses to broadcast it."""
    if name.startswith("log_size") or name.endswith("_by_type"):
        return pt.specify_shape(value, (groups, *[None] * (value.ndim - 1)))
    return value


def _p_and_psi(space: Space, priors: Mapping[str, Any], most: int) -> list[Any]:
    """Those of all the examples together. One that is not given has the prior of the base urn."""
    known = space.constants
    if "p" in priors:
        p = add_prior("p", priors["p"], (0, 1), None)
    else:
        p = pm.LogitNormal("p", *known.logit_p)
    if "psi" not in priors:
        excess = pm.LogNormal("psi_excess", *known.log_psi)
        return [p, pm.Deterministic("psi", _least_psi(space, p, most) + excess)]
    return [p, add_prior("psi", priors["psi"], (_least_psi(space, p, most), None), None, p, most)]


def _least_psi(space: Space, p: Any, most: int) -> Any:
    """The urn's bound, or the ψ of the narrowest mix if that is higher."""
    runs = np.array(space.grid.runs)
    narrowest = -1 / runs.max() if runs.all() else space.hit_rates.floor.min()
    return pt.maximum(psi_lower_bound(p, max(most, 2)), narrowest)


def _linear(name: str, z: Any, data: Mapping[str, Any]) -> Any:
    return data[f"{name}_mean"] + pt.dot(data[f"{name}_by_z"], z)


def _total(w: Any, traits: Mapping[str, Any], data: Mapping[str, Any]) -> Any:
    """The log-likelihood of all that the model reads."""
    rows = 1.0
    for at, weights in enumerate([w[:, None] * data["hats"].T, *traits.values()]):
        rows = rows * MeanByKnot()(weights, data[f"table_{at}"])[data[f"index_{at}"]]
    return pt.sum(data["worth"] * pt.log(pt.sum(rows, axis=1)))
