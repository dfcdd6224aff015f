"""The PyMC graph of the flexible and plurality models. It is the definition; HMC follows it.

See `likelihood` for the weights and their sum over types, then `simple_cases` and
`member_variance`. Compiling takes far longer than sampling, and grows with the kinds of operation
in the graph. So whatever is linear is a matrix product, and a trait that the votes lack adds
nothing.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray

from bayes_pe.models.counts import graph_data, observe
from bayes_pe.models.flexible.graph_arrays import packed
from bayes_pe.models.flexible.graph_grid import CaseWeights, ShiftedWeights
from bayes_pe.models.flexible.graph_ops import HitRateWeights, MeanByKnot, TraitWeights, unpacked
from bayes_pe.models.flexible.graph_parts import (
    ByEvidence,
    MixedCounts,
    Whitened,
    with_moments,
)
from bayes_pe.models.flexible.member_variance import logit_shift
from bayes_pe.models.flexible.mixture import DIMS, SUMMARIES, reported
from bayes_pe.models.flexible.moment_matching import target_moments
from bayes_pe.models.flexible.simple_cases import chosen, rank_between
from bayes_pe.models.flexible.support import Support
from bayes_pe.models.priors import add_prior, shares_at_rank
from bayes_pe.urn import psi_lower_bound
from bayes_pe.votes.tally import Tally


def flexible_graph(
    support: Support,
    priors: Mapping[str, Any],
    values: Mapping[str, Any],
    tally: Tally,
    effective: NDArray[Any],
) -> pm.Model:
    groups, shape = support.groups, (support.groups, len(support.hats))
    coords = {"stratum": tally.group_names, "coordinate": range(len(values["mode"]))}
    with pm.Model(coords=coords) as graph:
        reused = not priors and not tally.listing.size
        data = graph_data(packed(values) if reused else values, reused)
        data = unpacked(**data, like=values) if reused else data
        data = {name: _with_groups(name, value, groups) for name, value in data.items()}
        given = _p_and_psi(support, priors, tally.max_votes) if priors else []
        z = _coordinates(data, reused)
        if given:
            z = pt.concatenate([pt.stack(support.base_coordinates(*given)), z])
        share = pt.ones(1)
        if groups > 1:
            rank = pm.Uniform("share_rank", dims="stratum")
            share = shares_at_rank(rank, data["log_size"], data["log_size_spread"])
            share = pm.Deterministic("group_share", share, dims="stratum")

        own, simple = z[: values["urn_by_z"].shape[1]], z[values["urn_by_z"].shape[1] :]
        urn = (data[name] for name in ("terms", "log_widths", "floor"))
        w = HitRateWeights()(_linear("urn", own, data), *urn).reshape(shape)
        traits = {
            name: TraitWeights()(_linear(name, own, data), data[f"{name}_terms"])
            for name in support.traits
        }
        names = [name for name in SUMMARIES if f"{name}_by_type" in data]
        tables = {name: _by_node(name, traits, data, shape) for name in names}
        if given:
            t = pt.stack([tables["p"], tables["split"]])
            w = with_moments(pt.log(w), t, share, pt.stack(target_moments(*given)))

        total = None
        if "simple_mean" in data:
            total = _total(w, traits, data)
            w, of_simple = _chosen_component(w, simple, data, shape, reused)
            total += of_simple
        pilot = fresh = w
        if "shift_root" in data:
            graph.add_coord("luck", range(2 + groups))
            shift = logit_shift(pm.Uniform("member_rank", dims="luck"), w, data["rates"], data)
            # The user's priors are of fresh members, so there the pilot's are the ones that differ.
            both = pt.concatenate([w, (-shift if given else shift)[:, None]], axis=1)
            moved = pt.specify_shape(ShiftedWeights()(both, data["rates"]), shape)
            pilot, fresh = (moved, w) if given else (w, moved)

        means = {name: pt.sum(table * fresh, axis=1) for name, table in tables.items()}
        for name, value in reported(means, share, groups).items():
            if name not in graph.named_vars:
                pm.Deterministic(name, value, dims=DIMS.get(name))

        by_type = pilot
        if "abstention" in traits:
            by_type = traits["abstention"].mT @ data["hats"].T * pilot[:, None]
        if total is None and (traits or not tally.listing.size):
            total = _total(pilot, traits, data)
        observe(tally, partial(MixedCounts(support).dist, by_type.ravel()), effective, total)
    return graph


def _coordinates(data: Mapping[str, Any], reused: bool) -> Any:
    whitened = Whitened(data["mode"], data["root"], data["inverse_root"])
    if not reused:
        return pm.Normal("z", dims="coordinate", transform=whitened)
    # A transform cannot hold pm.Data, so it is written out.
    z = whitened.backward(pm.Flat("_whitened", dims="coordinate"))
    pm.Potential("z_prior", -pt.sum(pm.Deterministic("z", z, dims="coordinate") ** 2) / 2)
    return z


def _by_node(name: str, traits: Mapping[str, Any], data: Mapping[str, Any], shape: Any) -> Any:
    """A summary as (group, node), as in `Mixture.summary`."""
    table, hats = data[f"{name}_by_type"], data["hats"]
    if name == "limit" and "abstention" in traits:
        hats = hats * (1 - traits["abstention"][:, None, :, -1])
        if "rivals" not in traits:
            return table[..., 0] * pt.sum(hats, axis=2)
    if SUMMARIES[name] not in traits:
        return table[..., 0]
    by_knot = MeanByKnot()(traits[SUMMARIES[name]], table).reshape((*shape, -1))
    return pt.sum(by_knot * hats, axis=2)


def _chosen_component(
    tilted: Any, z: Any, data: Mapping[str, Any], shape: Any, reused: bool
) -> tuple[Any, Any]:
    """Its weights, and what the simple cases add to the log-density; see `simple_cases`."""
    urn = (data[name] for name in ("terms", "log_widths", "floor", "rates"))
    cases = CaseWeights()(_linear("simple", z, data), *urn)
    chances = MeanByKnot()(cases, data["table_0"])
    total = pt.sum(data["simple_effective"] * pt.log(chances))

    prior, posterior = data["prior_shares"], data["posterior_shares"]
    if reused:
        rank = rank_between(pm.Uniform("_whitened_rank"), posterior, prior)
        picks = chosen(pm.Deterministic("component_rank", rank), prior)
    else:
        rank = pm.Uniform("component_rank", default_transform=ByEvidence(prior, posterior))
        picks = chosen(rank, prior)
        total += pt.sum(picks * pt.log(posterior / prior))
    simple = pt.specify_shape(pt.sum(picks[:-1, None] * cases, axis=1), shape)
    return simple + picks[-1] * tilted, total


def _with_groups(name: str, value: Any, groups: int) -> Any:
    """PyTensor must be told of a lone group, or it refuses to broadcast it."""
    if name.startswith("log_size") or name.endswith("_by_type"):
        return pt.specify_shape(value, (groups, *[None] * (value.ndim - 1)))
    return value


def _p_and_psi(support: Support, priors: Mapping[str, Any], most: int) -> list[Any]:
    """Those of all the examples together. One that is not given has the prior of the base urn."""
    known = support.constants
    if "p" in priors:
        p = add_prior("p", priors["p"], (0, 1), None)
    else:
        p = pm.LogitNormal("p", *known.logit_p)
    if "psi" not in priors:
        excess = pm.LogNormal("psi_excess", *known.log_psi)
        return [p, pm.Deterministic("psi", _least_psi(support, p, most) + excess)]
    return [p, add_prior("psi", priors["psi"], (_least_psi(support, p, most), None), None, p, most)]


def _least_psi(support: Support, p: Any, most: int) -> Any:
    """The urn's bound, or the ψ of the narrowest mix if that is higher."""
    runs = np.array(support.grid.runs)
    narrowest = -1 / runs.max() if runs.all() else support.hit_rates.floor.min()
    return pt.maximum(psi_lower_bound(p, max(most, 2)), narrowest)


def _linear(name: str, z: Any, data: Mapping[str, Any]) -> Any:
    return data[f"{name}_mean"] + pt.dot(data[f"{name}_by_z"], z)


def _total(w: Any, traits: Mapping[str, Any], data: Mapping[str, Any]) -> Any:
    """The log-likelihood of all that the model reads."""
    rows = 1.0
    for at, weights in enumerate([w[:, None] * data["hats"].T, *traits.values()]):
        rows = rows * MeanByKnot()(weights, data[f"table_{at}"])[data[f"index_{at}"]]
    return pt.sum(data["effective"] * pt.log(pt.sum(rows, axis=1)))
