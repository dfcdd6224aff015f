"""The PyMC graph of the paper's model. It is the definition; quadrature follows it."""

from collections.abc import Mapping
from typing import Any

import pymc as pm
import pytensor.tensor as pt

from bayes_pe.models.counts import graph_data, observe_counts
from bayes_pe.models.distribution import PolyaEggenberger
from bayes_pe.models.priors import psi_prior
from bayes_pe.models.user_priors import add_prior
from bayes_pe.urn import psi_lower_bound
from bayes_pe.votes.tally import Tally

#: Uniform to six places. ArviZ's power-scaling fails on a log-prior that is exactly constant.
_FLAT = 1 + 1e-6


def pe_graph(priors: Mapping[str, Any], values: Mapping[str, Any], tally: Tally) -> pm.Model:
    """Without ``most``, the most votes on an example, ψ is 0."""
    dims = "stratum" if tally.n_groups > 1 else None
    with pm.Model(coords={"stratum": tally.group_names}) as graph:
        data = graph_data(values, not priors and not tally.listing.size)
        if "p" in priors:
            p = add_prior("p", priors["p"], (0, 1), dims)
        else:
            p = pm.Beta("p", _FLAT, _FLAT, dims=dims)
        if "most" not in data:
            psi = pm.Deterministic("psi", 0 * p, dims=dims)
        elif "psi" in priors:
            limits = psi_lower_bound(p, pt.maximum(data["most"], 2)), None
            psi = add_prior("psi", priors["psi"], limits, dims, p, data["most"])
        else:
            psi = psi_prior("psi", p, data["most"], dims=dims)
        if tally.listing.size:
            observe_counts(tally, p=p, psi=psi)
        else:
            p, psi = (v[data["member_of"]] if v.ndim else v for v in (p, psi))
            urn = PolyaEggenberger.dist(n=data["asked"], p=p, psi=psi)
            pm.Potential("counts", pt.sum(data["worth"] * pm.logp(urn, data["right"])))
    return graph
