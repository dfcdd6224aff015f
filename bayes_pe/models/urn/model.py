"""The paper's model, and the binomial that it contains."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit

from bayes_pe.compat import heavy
from bayes_pe.engines.sample import Draws, GridDensity
from bayes_pe.models.contract import UrnModel
from bayes_pe.models.priors import NEGATIVE_MASS, psi_at_rank
from bayes_pe.models.user_priors import check_priors, describe_prior
from bayes_pe.urn.likelihood import log_likelihood
from bayes_pe.votes.tally import Tally

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class PEModel(UrnModel):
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

    def settings(self) -> dict[str, Any]:
        psi = f"psi_prior(negative={NEGATIVE_MASS})" if self.dispersed else "0"
        given = {name: describe_prior(prior) for name, prior in self.priors.items()}
        return {"priors": {"p": "Uniform(0, 1)", "psi": psi, **given}}

    def graph_key(self, tally: Tally) -> Hashable | None:
        return None if self.priors else (self.name, tally.n_groups)

    def data(self, tally: Tally) -> dict[str, Any]:
        data = {"asked": tally.n, "right": tally.k, "worth": tally.effective}
        if tally.n_groups > 1:
            data["member_of"] = tally.group
        return {**data, "most": np.array(tally.max_votes)} if self.dispersed else data

    def build(self, tally: Tally) -> "pm.Model":
        heavy("pymc")
        from bayes_pe.models.urn.graph import pe_graph

        return pe_graph(self.priors, self.data(tally), tally)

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
            return {"p": p, "psi": 0 * p}
        rank = expit(x[..., 1])
        return {"p": p, "psi_rank": rank, "psi": psi_at_rank(rank, p, max(most, 2))}
