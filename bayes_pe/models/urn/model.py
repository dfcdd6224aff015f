"""The paper's model, and the binomial that it contains. Its quadrature follows its graph."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit

from bayes_pe.compat import heavy
from bayes_pe.engines.quadrature import GridDensity
from bayes_pe.engines.sample import Draws
from bayes_pe.models.contract import InternalModel, UrnModel
from bayes_pe.models.priors import (
    NEGATIVE_MASS,
    add_prior,
    check_priors,
    describe_prior,
    psi_at_rank,
    psi_prior,
)
from bayes_pe.urn import psi_lower_bound
from bayes_pe.urn.likelihood import log_likelihood
from bayes_pe.votes.tally import Tally

if TYPE_CHECKING:
    import pymc as pm

#: Uniform to six places. ArviZ's power-scaling fails on a log-prior that is exactly constant.
_FLAT = 1 + 1e-6


@dataclass(frozen=True)
class PEModel(UrnModel, InternalModel):
    """Counts follow the urn, and examples are independent. Groups are fitted apart.

    Attributes
    ----------
    priors : mapping
        The user's priors for ``"p"`` and ``"psi"``. By default p is uniform and ψ follows
        `psi_prior`. Each is a distribution such as ``pm.Beta.dist(8, 2)``, or a function that
        makes the variable: ``f(name)`` for p and ``f(name, p, n)`` for ψ, where n is the most
        votes on one example. With several groups, a function is also given ``dims=``.
    dispersed : bool
        False fixes ψ at 0.
    """

    priors: Mapping[str, Any] = field(default_factory=dict)
    dispersed: bool = True
    member_uncertainty = False

    def __post_init__(self) -> None:
        check_priors(self.priors, ("p", "psi") if self.dispersed else ("p",), self.name)

    @property
    def name(self) -> str:  # type: ignore[override]
        return "pe" if self.dispersed else "binomial"

    @property
    def fast_engine(self) -> str | None:  # type: ignore[override]
        return None if self.priors else "quadrature"

    @property
    def is_restorable(self) -> bool:  # type: ignore[override]
        return not self.priors

    def settings(self) -> dict[str, Any]:
        psi = f"psi_prior(negative={NEGATIVE_MASS})" if self.dispersed else "0"
        given = {name: describe_prior(prior) for name, prior in self.priors.items()}
        return {"priors": {"p": "Uniform(0, 1)", "psi": psi, **given}}

    def graph_key(self, tally: Tally) -> Hashable | None:
        return None if self.priors else (self.name, tally.n_groups)

    def data(self, tally: Tally) -> dict[str, Any]:
        data = {"asked": tally.n, "right": tally.k, "effective": tally.effective}
        if tally.n_groups > 1:
            data["member_of"] = tally.group
        return {**data, "most": np.array(tally.max_votes)} if self.dispersed else data

    def build(self, tally: Tally) -> "pm.Model":
        pm = heavy("pymc")
        from bayes_pe.models.counts import graph_data, observe_counts
        from bayes_pe.models.distribution import PolyaEggenberger

        dims = "stratum" if tally.n_groups > 1 else None
        with pm.Model(coords={"stratum": tally.group_names}) as graph:
            data = graph_data(self.data(tally), not self.priors and not tally.listing.size)
            if "p" in self.priors:
                p = add_prior("p", self.priors["p"], (0, 1), dims)
            else:
                p = pm.Beta("p", _FLAT, _FLAT, dims=dims)
            if not self.dispersed:
                psi = pm.Deterministic("psi", pm.math.zeros_like(p), dims=dims)
            elif "psi" in self.priors:
                limits = psi_lower_bound(p, pm.math.maximum(data["most"], 2)), None
                psi = add_prior("psi", self.priors["psi"], limits, dims, p, data["most"])
            else:
                psi = psi_prior("psi", p, data["most"], dims=dims)
            if tally.listing.size:
                observe_counts(tally, p=p, psi=psi)
            else:
                p, psi = (v[data["member_of"]] if v.ndim else v for v in (p, psi))
                urn = PolyaEggenberger.dist(n=data["asked"], p=p, psi=psi)
                pm.Potential("counts", pm.math.sum(data["effective"] * pm.logp(urn, data["right"])))
        return graph

    def sample_prior(self, tally: Tally, draws: int, rng: np.random.Generator) -> Draws:
        if self.priors:
            return super().sample_prior(tally, draws, rng)
        return self.fast_density(tally).variables(rng.logistic(size=(draws, tally.n_groups, 2)))

    def fast_density(self, tally: Tally) -> GridDensity:
        """Over the logits of p and of ψ's prior rank."""
        grouped = tally.n_groups > 1
        return GridDensity(
            [self._density(tally, group) for group in range(tally.n_groups)],
            1 + self.dispersed,
            lambda x: self._variables(x if grouped else x[:, 0], tally.max_votes),
            dict.fromkeys(("p", "psi_rank", "psi"), ("stratum",) if grouped else ()),
        )

    def _density(self, tally: Tally, group: int) -> Callable[[NDArray[Any]], NDArray[Any]]:
        cells, most = tally.group == group, tally.max_votes
        likelihood = log_likelihood(tally.k[cells], tally.n[cells], tally.effective[cells])

        def log_density(x: NDArray[Any]) -> NDArray[Any]:
            urn = self._variables(x, most)
            jacobian = np.sum(log_expit(x) + log_expit(-x), axis=-1)
            return np.asarray(likelihood(urn["p"], urn["psi"]) + jacobian)

        return log_density

    def _variables(self, x: NDArray[Any], most: int) -> dict[str, NDArray[Any]]:
        """The graph's variables, from the logits of its uniform ones."""
        p = expit(x[..., 0])
        if not self.dispersed:
            return {"p": p, "psi": np.zeros_like(p)}
        rank = expit(x[..., 1])
        return {"p": p, "psi_rank": rank, "psi": psi_at_rank(rank, p, max(most, 2))}
