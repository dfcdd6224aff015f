"""The contract between a model of vote counts and everything built on its posterior."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import blocks
from bayes_pe.answers.rule import Rule
from bayes_pe.compat import heavy
from bayes_pe.engines.hmc import SmoothDensity
from bayes_pe.engines.importance import MarginalDensity
from bayes_pe.engines.quadrature import GridDensity
from bayes_pe.engines.sample import Draws
from bayes_pe.errors import InputError
from bayes_pe.models.wins import credit_by_count
from bayes_pe.urn import clip_psi, log_pmf, majority_accuracy
from bayes_pe.votes.tally import Tally

if TYPE_CHECKING:
    import pymc as pm

Density = GridDensity | SmoothDensity | MarginalDensity


class GraphModel(ABC):
    """A PyMC graph of some votes. `Model` describes its attributes."""

    name = "custom"
    member_uncertainty = True
    draws_members = False

    @abstractmethod
    def build(self, tally: Tally) -> "pm.Model":
        """The PyMC graph. Cell i holds ``tally.effective[i]`` examples of group
        ``tally.group[i]`` on which ``tally.k[i]`` of ``tally.n[i]`` votes were right.
        `bayes_pe.observe_counts` adds that likelihood."""

    def settings(self) -> dict[str, Any]:
        """JSON-able facts that are saved with a fit, its priors among them."""
        return {}

    def graph_key(self, tally: Tally) -> Hashable | None:
        """Fits with equal keys share compiled code, and differ only in `data`. None never does."""
        return None

    def data(self, tally: Tally) -> dict[str, Any]:
        """The value of each `pm.Data` in the graph, for a model with a `graph_key`."""
        return {}


class Model(GraphModel):
    """A model of the number of right votes on an example.

    Write `build` and `log_prob`, and pass an instance to `bayes_pe.fit` for forecasts, member
    uncertainty, LOO and the check. If counts follow the urn, `UrnModel` needs only `build`.

    Attributes
    ----------
    name : str
        Shown with results.
    member_uncertainty : bool
        Whether forecasts add the uncertainty from the draw of members by default.
    draws_members : bool
        Whether the graph itself draws new members, for `of_new_members`. If not, that uncertainty
        is worked out from the posterior.
    """

    @abstractmethod
    def log_prob(
        self, draws: Draws, group: NDArray[Any], n: NDArray[Any], k: NDArray[Any]
    ) -> NDArray[np.float64]:
        """log P(k right of n) in each group, as (draw, cell). The cells may be any, at any n."""

    def accuracy(
        self, draws: Draws, sizes: NDArray[Any], rule: Rule, cuts: NDArray[Any]
    ) -> NDArray[np.float64]:
        """Accuracy of fresh members as (draw, group, size).

        `cuts` holds, for each group, the share of votes that the right answer must exceed. This
        version sums `log_prob`; override it if there is a shorter way.
        """

        def one(group: int, size: int) -> Any:
            credit = credit_by_count(rule, size, cuts[group])
            wins = np.flatnonzero(credit)
            parts = [wins[part] for part in blocks(len(wins), 2000)]
            return sum(
                np.exp(self.log_prob(draws, *as_cells(group, size, k))) @ credit[k] for k in parts
            )

        return np.array([[one(g, n) for n in sizes] for g in range(len(cuts))]).transpose(2, 0, 1)

    def of_new_members(self, draws: Draws) -> Draws:
        """The draws, made to describe fresh members and not the pilot's own."""
        return draws


class UrnModel(Model):
    """A model whose counts follow the Pólya–Eggenberger urn.

    Its graph holds ``p`` and ``psi``, each a scalar or one value per group. A negative ψ that is
    invalid at the size asked for is clipped to that size's bound.
    """

    def urn(self, draws: Draws) -> tuple[NDArray[Any], NDArray[Any]]:
        """The draws of p and ψ to forecast from. Override it to use other variables."""
        if "p" not in draws or "psi" not in draws:
            raise InputError.of(
                "model",
                f"{self.name!r} has no variables named 'p' and 'psi'. Name them so (with "
                "pm.Deterministic if need be), or override urn() to say which they are.",
            )
        return draws["p"], draws["psi"]

    def _by_group(self, draws: Draws, group: int) -> tuple[NDArray[Any], NDArray[Any]]:
        p, psi = (v[:, None] if v.ndim == 1 else v[:, [group]] for v in self.urn(draws))
        return p, psi

    def log_prob(
        self, draws: Draws, group: NDArray[Any], n: NDArray[Any], k: NDArray[Any]
    ) -> NDArray[np.float64]:
        result = np.empty((len(self.urn(draws)[0]), len(k)))
        for code, size in np.unique(np.column_stack([group, n]), axis=0):
            p, psi = self._by_group(draws, code)
            cells = np.flatnonzero((group == code) & (n == size))
            valid = clip_psi(p, psi, max(size, 1))
            result[:, cells] = log_pmf(k[cells], size, p, valid) if size else 0.0
        return result

    def accuracy(
        self, draws: Draws, sizes: NDArray[Any], rule: Rule, cuts: NDArray[Any]
    ) -> NDArray[np.float64]:
        if type(rule) is not Rule or rule.ties != "split" or np.any(cuts != 0.5):
            return super().accuracy(draws, sizes, rule, cuts)
        urns = [self._by_group(draws, group) for group in range(len(cuts))]
        curves = [majority_accuracy(sizes, p, clip_psi(p, psi, sizes)) for p, psi in urns]
        return np.stack(curves, axis=1)


class InternalModel(GraphModel):
    """What the library asks of a model beyond the public contract. The defaults run the graph.

    Attributes
    ----------
    fast_engine : str or None
        The engine that runs `fast_density`, and so compiles nothing.
    latent : tuple of str
        Variables that mean little to a reader; ``fit.idata`` keeps them in a group of that name.
        Those that the graph samples are in ``posterior`` too, where PyMC looks for them.
    scores_plurality : bool
        Whether it knows about rival answers and abstentions. If not, a vote that has them is
        forecast as a strict majority of all the votes asked.
    design_effect : float
        How many times the shared members widen the posterior's variance.
    is_default : bool
        Whether ``model="auto"`` may choose it.
    is_restorable : bool
        Whether a saved fit can make it again from its `settings`.
    """

    fast_engine: str | None = None
    latent: tuple[str, ...] = ()
    scores_plurality = False
    design_effect = 1.0
    is_default = False
    is_restorable = False

    def fast_density(self, tally: Tally) -> Density | None:
        """The graph's posterior in NumPy."""
        return None

    def effective(self, tally: Tally) -> NDArray[np.float64]:
        """Each cell's effective size: the power to which the likelihood raises its probability."""
        return tally.effective / self.design_effect

    def capped(self, tally: Tally) -> NDArray[np.float64]:
        """`effective` under any cap that only eases sampling, and that forecasts make up for."""
        return self.effective(tally)

    def sample_prior(self, tally: Tally, draws: int, rng: np.random.Generator) -> Draws:
        """The prior's draws of the graph's variables."""
        graph = self.build(for_engine(tally))
        variables = [*graph.free_RVs, *graph.deterministics]
        return self._draw_graph(graph, [variable.name for variable in variables], draws, rng)

    def log_prior(self, draws: Draws, tally: Tally) -> Draws:
        """The prior's log-density of each variable that the graph samples, in each draw."""
        conditioning = heavy("pymc.model.transform.conditioning")
        graph = conditioning.remove_value_transforms(self.build(for_engine(tally)))
        names = [variable.name for variable in graph.free_RVs]
        log_densities = graph.compile_logp(graph.free_RVs, sum=False, mode="FAST_COMPILE")
        points = zip(*(draws[name] for name in names), strict=True)
        by_draw = [log_densities(dict(zip(names, point, strict=True))) for point in points]
        return dict(zip(names, map(np.array, zip(*by_draw, strict=True)), strict=True))

    def _draw_graph(
        self, graph: "pm.Model", names: Sequence[str], draws: int, rng: np.random.Generator
    ) -> Draws:
        """The prior's draws of the variables named."""
        variables = [graph[name] for name in names]
        try:
            drawn = heavy("pymc").draw(variables, draws, random_seed=rng, mode="FAST_COMPILE")
        except NotImplementedError as error:
            raise InputError.of(
                "model",
                f"{self.name!r} has a prior that gives no draws ({error}). Use a proper one.",
            ) from error
        return dict(zip(names, drawn, strict=True))


class _UsersModel(InternalModel):
    def __init__(self, model: GraphModel) -> None:
        self.name, self._model = model.name, model

    def build(self, tally: Tally) -> "pm.Model":
        return self._model.build(tally)


def internal(model: GraphModel) -> InternalModel:
    """A built-in model itself, and the defaults for a user's."""
    return model if isinstance(model, InternalModel) else _UsersModel(model)


def as_cells(group: Any, n: Any, k: Any) -> list[NDArray[Any]]:
    """The arguments of `Model.log_prob`, broadcast to one length."""
    return [column.copy() for column in np.broadcast_arrays(group, n, k)]


def for_engine(tally: Tally) -> Tally:
    """The tally with no examples listed, so that its graph works by cell alone."""
    return replace(tally, listed=np.empty(0, np.intp))
