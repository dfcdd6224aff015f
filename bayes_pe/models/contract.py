"""The contract between a model of vote counts and everything built on its posterior."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from bayes_pe.answers.codes import blocks
from bayes_pe.answers.rule import Rule
from bayes_pe.compat import heavy
from bayes_pe.engines.sample import Draws, GridDensity, Sample, SmoothDensity
from bayes_pe.errors import InputError
from bayes_pe.models.wins import credit_by_count
from bayes_pe.urn import clip_psi, log_pmf, majority_accuracy
from bayes_pe.votes.subsample import log_choose
from bayes_pe.votes.tally import Tally

if TYPE_CHECKING:
    import pymc as pm


class Model(ABC):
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
    scores_plurality : bool
        Whether `accuracy` knows about rival answers and abstentions. If not, a vote that has
        them is forecast as a strict majority of all the votes asked.
    leans_to_urn : bool
        Has no effect: a forecast comes from the model's own posterior alone.
    fast_engine : str or None
        The name of an engine that runs without compiling, on `fast_density` or in `sample`.
    latent : tuple of str
        Variables that mean little to a reader; ``fit.idata`` keeps them in a group of that name.
        Those that the graph samples are in ``posterior`` too, where PyMC looks for them.
    """

    name = "custom"
    member_uncertainty = True
    draws_members = False
    scores_plurality = False
    leans_to_urn = False
    fast_engine: str | None = None
    latent: tuple[str, ...] = ()

    @abstractmethod
    def build(self, tally: Tally) -> "pm.Model":
        """The PyMC graph. Cell i holds ``tally.effective[i]`` examples of group
        ``tally.group[i]`` on which ``tally.k[i]`` of ``tally.n[i]`` votes were right.
        `bayes_pe.observe_counts` adds that likelihood."""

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
                np.exp(self.log_prob(draws, 0 * k + group, 0 * k + size, k)) @ credit[k]
                for k in parts
            )

        return np.array([[one(g, n) for n in sizes] for g in range(len(cuts))]).transpose(2, 0, 1)

    def example_accuracy(
        self, draws: Draws, tally: Tally, sizes: NDArray[Any], rule: Rule, cuts: NDArray[Any]
    ) -> NDArray[np.float64]:
        """The chance that fresh members vote each pattern of the tally right, as (pattern, size).

        Votes are exchangeable, so an example's n votes and `size` more are a random split of
        n + size.
        """
        result = np.empty((len(tally.cells), len(sizes)))
        for group, n in np.unique(tally.cells[:, :2], axis=0):
            cells = np.flatnonzero((tally.group == group) & (tally.n == n))
            k = tally.k[cells, None]
            for column, size in enumerate(sizes):
                total, more = np.arange(n + size + 1), np.arange(size + 1)
                log_prob = self.log_prob(draws, 0 * total + group, 0 * total + n + size, total)
                log_prob = logsumexp(log_prob, axis=0) - log_choose(n + size, total)
                chances = softmax(log_prob[k + more] + log_choose(size, more), axis=1)
                result[cells, column] = chances @ credit_by_count(rule, size, cuts[group])
        return result[tally.patterns.cell]

    def any_right(self, draws: Draws, group: int, sizes: NDArray[Any]) -> NDArray[np.float64]:
        """pass@n in one group, as (draw, size)."""
        return np.asarray(-np.expm1(self.log_prob(draws, 0 * sizes + group, sizes, 0 * sizes)))

    def clipped(self, draws: Draws, sizes: NDArray[Any]) -> NDArray[np.float64]:
        """The share of draws whose negative ψ had to be raised to the bound at each size."""
        return np.zeros(len(sizes))

    def prepare(self, draws: Draws, tally: Tally, seed: int) -> Draws:
        """Add, once, anything that `log_prob` and `accuracy` would otherwise work out often."""
        return draws

    def widen(self, draws: Draws, seed: int, observed: bool) -> Draws:
        """Add to prepared draws any doubt that a forecast has and the graph leaves out.

        They are of the posterior if the votes are `observed`, and otherwise of the prior.
        """
        return draws

    def of_new_members(self, draws: Draws) -> Draws:
        """Prepared draws, made to describe fresh members and not the pilot's own."""
        return draws

    def group_shares(self, draws: Draws) -> NDArray[np.float64] | None:
        """Each group's share of all examples as (draw, group), if the graph draws them."""
        return None

    def summaries(self, draws: Draws, update: Callable[[NDArray[Any]], NDArray[Any]]) -> Draws:
        """The variables that are means over examples, after an `update` of each group's mean."""
        return {}

    def sample_prior(self, tally: Tally, draws: int, rng: np.random.Generator) -> Draws:
        """The prior's draws of the graph's variables. This version runs the graph, uncompiled."""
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
        found = [log_densities(dict(zip(names, point, strict=True))) for point in points]
        return dict(zip(names, map(np.array, zip(*found, strict=True)), strict=True))

    def worth(self, tally: Tally) -> NDArray[np.float64]:
        """The power to which the likelihood raises each cell's probability."""
        return tally.effective

    def full_worth(self, tally: Tally) -> NDArray[np.float64]:
        """`worth` before any cap that only eases sampling, and that forecasts make up for."""
        return tally.effective

    def settings(self) -> dict[str, Any]:
        """JSON-able facts that are saved with a fit, its priors among them."""
        return {}

    def graph_key(self, tally: Tally) -> Hashable | None:
        """Fits with equal keys share compiled code, and differ only in `data`. None never does."""
        return None

    def data(self, tally: Tally) -> dict[str, Any]:
        """The value of each `pm.Data` in the graph, for a model with a `graph_key`."""
        return {}

    def fast_density(self, tally: Tally) -> GridDensity | SmoothDensity | None:
        """The graph's posterior in NumPy, for quadrature or for HMC."""
        return None

    def sample(self, tally: Tally, chains: int, draws: int, rng: np.random.Generator) -> Sample:
        """Run a `fast_engine` of the model's own, if it has no `fast_density`."""
        raise InputError.about(
            "model", f"{self.name!r} has no engine of its own. Use engine='nutpie'."
        )

    def _draw_graph(
        self, graph: "pm.Model", names: Sequence[str], draws: int, rng: np.random.Generator
    ) -> Draws:
        """The prior's draws of the variables named."""
        variables = [graph[name] for name in names]
        try:
            found = heavy("pymc").draw(variables, draws, random_seed=rng, mode="FAST_COMPILE")
        except NotImplementedError as error:
            raise InputError.about(
                "model",
                f"{self.name!r} has a prior that gives no draws ({error}). Use a proper one.",
            ) from error
        return {variable.name: values for variable, values in zip(variables, found, strict=True)}


class UrnModel(Model):
    """A model whose counts follow the Pólya–Eggenberger urn.

    Its graph holds ``p`` and ``psi``, each a scalar or one value per group. A negative ψ that is
    invalid at the size asked for is clipped to that size's bound.
    """

    def urn(self, draws: Draws) -> tuple[NDArray[Any], NDArray[Any]]:
        """The draws of p and ψ to forecast from. Override it to use other variables."""
        if "p" not in draws or "psi" not in draws:
            raise InputError.about(
                "model",
                f"{self.name!r} has no variables named 'p' and 'psi'. Name them so (with "
                "pm.Deterministic if need be), or override urn() to say which they are.",
            )
        return draws["p"], draws["psi"]

    def clipped(self, draws: Draws, sizes: NDArray[Any]) -> NDArray[np.float64]:
        return share_clipped(*self.urn(draws), sizes)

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


def share_clipped(p: NDArray[Any], psi: NDArray[Any], sizes: NDArray[Any]) -> NDArray[np.float64]:
    """The share of draws in which some group's ψ is below the bound at each size."""
    p, psi = (value.reshape(len(value), -1, 1) for value in (p, psi))
    return np.asarray(np.any(clip_psi(p, psi, sizes) > psi, axis=1).mean(axis=0))


def for_engine(tally: Tally) -> Tally:
    """The tally with no examples listed, so that its graph works by cell alone."""
    return replace(tally, listed=np.empty(0, np.intp))


def group_sizes(tally: Tally) -> NDArray[np.float64]:
    """The parameters of the Dirichlet posterior of the groups' shares of all examples."""
    return np.maximum(tally.by_group(tally.effective), 0.05)
