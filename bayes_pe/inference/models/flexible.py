"""The default models: examples are a mix of types, and votes are independent given the type."""

from collections.abc import Hashable, Mapping
from dataclasses import asdict
from functools import cache, cached_property, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.inference.compat import heavy
from bayes_pe.inference.models.constants import Constants
from bayes_pe.inference.models.contract import Model, group_sizes
from bayes_pe.inference.models.count_density import CountDensity
from bayes_pe.inference.models.graph_arrays import graph_arrays, packed
from bayes_pe.inference.models.likelihood import FLOOR
from bayes_pe.inference.models.mixes import Mixes
from bayes_pe.inference.models.observations import Observations, counts_of, leaders
from bayes_pe.inference.models.rivals import OPEN
from bayes_pe.inference.models.space import FEW_GROUPS, Space
from bayes_pe.inference.models.summaries import DIMS, by_type, log_sizes, reported, shares_at_rank
from bayes_pe.inference.models.tuning import Mode, find_mode
from bayes_pe.inference.models.two_kinds import maybe_two_kinds
from bayes_pe.inference.models.unsolved import Unsolved
from bayes_pe.inference.models.user_priors import describe_prior, not_saved
from bayes_pe.inference.models.wins import wins
from bayes_pe.inference.sample import Draws, SmoothDensity, stream
from bayes_pe.votes import Rule, Tally
from bayes_pe.votes.codes import blocks

if TYPE_CHECKING:
    import pymc as pm


class FlexibleModel(Model):
    """Hit rates follow the urn's beta, tilted as far as the counts demand, for one tally.

    Parameters
    ----------
    scales : mapping, optional
        The prior's scales. By default they maximise the Laplace evidence.
    priors : mapping, optional
        As in `PEModel`, but for the p and ψ of all the examples together; see `pinning`.
    """

    name = "flexible"
    latent = ("z", "share_rank", "group_share", "limit")
    priors: Mapping[str, Any] = MappingProxyType({})

    def __init__(
        self,
        tally: Tally,
        constants: Constants | None = None,
        scales: Mapping[str, float] | None = None,
        priors: Mapping[str, Any] | None = None,
    ) -> None:
        self.constants, self._scales, self.priors = constants or Constants(), scales, priors or {}
        self.space = self._space(tally)

    @property
    def fast_engine(self) -> str | None:  # type: ignore[override]
        return None if self.priors else "hmc"

    @cached_property
    def scales(self) -> Mapping[str, float]:
        return self._scales or self._mode.scales

    def worth(self, tally: Tally) -> NDArray[np.float64]:
        totals = tally.by_group(tally.effective)[tally.group]
        return np.asarray(tally.effective / np.maximum(totals / self.constants.max_worth, 1))

    def settings(self) -> dict[str, Any]:
        known = self.constants
        priors = {
            "logit p": f"Normal{known.logit_p}",
            "log psi": f"Normal{known.log_psi}",
            "tilt": f"Matérn-3/2 of scale {self.scales['tilt']:.3g} and length {known.smoothness}",
        }
        priors |= {name: describe_prior(prior) for name, prior in self.priors.items()}
        return {"constants": asdict(known), "scales": dict(self.scales), "priors": priors}

    def graph_key(self, tally: Tally) -> Hashable | None:
        ladders = [(name, ladder.levels) for name, ladder in self.space.ladders.items()]
        return None if self.priors else (self.name, tally.n_groups, self.constants, *ladders)

    def data(self, tally: Tally) -> dict[str, Any]:
        return packed(self.arrays(tally))

    def arrays(self, tally: Tally) -> dict[str, Any]:
        # The user's p and ψ take the place of the first two coordinates.
        prior, free = self.space.prior(self.scales), slice(2 if self.priors else 0, None)
        return graph_arrays(self.space, prior, self._mode, group_sizes(tally), free)

    def build(self, tally: Tally) -> "pm.Model":
        heavy("pymc")
        from bayes_pe.inference.models.flexible_graph import flexible_graph

        if any(isinstance(prior, str) for prior in self.priors.values()):
            raise not_saved(self.name)
        return flexible_graph(self.space, self.priors, self.arrays(tally), tally, self.worth(tally))

    def sample_prior(self, tally: Tally, draws: int, rng: np.random.Generator) -> Draws:
        if self.priors:
            return self._draw_graph(tally, draws, rng, ("p", "psi", "z"))
        return {"z": rng.standard_normal((draws, len(self.space.prior(self.scales).scales)))}

    def fast_density(self, tally: Tally) -> SmoothDensity:
        prior, likelihood = self.space.prior(self.scales), self.space.likelihood
        plain = prior.groups <= FEW_GROUPS and not likelihood.traits
        evaluate = (
            CountDensity(prior, likelihood) if plain else partial(prior.posterior, likelihood)
        )
        variables = partial(self._variables, tally)
        return SmoothDensity(evaluate, self._mode.point, self._mode.root, variables, DIMS)

    def prepare(self, draws: Draws, tally: Tally, seed: int) -> Draws:
        z, space = draws["z"].T, self.space
        if self.priors:
            z = np.vstack([*space.base_coordinates(draws["p"], draws["psi"]), z])
        mixes = Mixes(space, space.prior(self.scales).coordinates(np.ascontiguousarray(z)))
        if self.priors:
            sizes = group_sizes(tally)
            mixes = mixes.pinned(draws["p"], draws["psi"], sizes / sizes.sum())
        return {**draws, "mixes": mixes, "tally": tally}

    def widen(self, draws: Draws, seed: int, observed: bool) -> Draws:
        # Many groups are never all of two kinds.
        if self.space.groups <= FEW_GROUPS:
            rng = stream(seed, "two kinds")
            draws = {**draws, "mixes": maybe_two_kinds(draws["mixes"], rng, observed)}
        tally, log_prob = draws["tally"], partial(self.log_prob, draws)
        return {**draws, "unsolved": Unsolved(tally, observed * self.worth(tally), log_prob, seed)}

    def log_prob(
        self, draws: Draws, group: NDArray[Any], n: NDArray[Any], k: NDArray[Any]
    ) -> NDArray[np.float64]:
        result = np.empty((len(draws["z"]), len(k)))
        for code in np.unique(group):
            weights, cells = draws["mixes"].of_counts(code), np.flatnonzero(group == code)
            weights = weights.reshape(-1, weights.shape[2])
            for part in blocks(len(cells), len(weights)):
                chances = self.space.pmf(
                    code, n[cells[part], None, None], k[cells[part], None, None]
                )
                result[:, cells[part]] = (chances.reshape(len(chances), -1) @ weights).T
        return np.log(result + FLOOR)

    def accuracy(
        self, draws: Draws, sizes: NDArray[Any], rule: Rule, cuts: NDArray[Any]
    ) -> NDArray[np.float64]:
        # Groups with the same run and cut have the same table.
        runs, table = self.space.grid.runs, cache(partial(self._wins, rule))
        means = [
            [draws["mixes"].mean(g, table(runs.index(runs[g]), n, cut)) for n in sizes]
            for g, cut in enumerate(cuts)
        ]
        return np.clip(np.transpose(means, (2, 0, 1)), 0, 1)

    def example_accuracy(
        self, draws: Draws, tally: Tally, sizes: NDArray[Any], rule: Rule, cuts: NDArray[Any]
    ) -> NDArray[np.float64]:
        space, rows = self.space, self._rows(tally)
        result = np.empty((len(rows), len(sizes)))
        for group, cut in enumerate(cuts):
            weights, own = draws["mixes"].averaged(group), np.flatnonzero(rows[:, 0] == group)
            tables = [weights * self._wins(rule, group, size, cut) for size in sizes]
            for part in blocks(len(own), weights[0].size):
                _, n, k, abstained, *wrong = rows[own[part]].T
                counts = space.grid.pmf(group, n[:, None], k[:, None]) + FLOOR
                others = space.abstentions(n, abstained)[..., None] + FLOOR
                if space.rivals is not None:
                    others = others * (space.rivals.top_two(*wrong)[:, None] + FLOOR)
                sums = [
                    np.sum(np.tensordot(counts, t, 1) * others, (1, 2)) for t in (weights, *tables)
                ]
                result[own[part]] = np.transpose(sums[1:] / sums[0])
        return result

    def any_right(self, draws: Draws, group: int, sizes: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(1 - draws["unsolved"].missed(group, sizes))

    def clipped(self, draws: Draws, sizes: NDArray[Any]) -> NDArray[np.float64]:
        grid = self.space.grid
        longer = [grid.run_at(group, sizes) > run for group, run in enumerate(grid.runs)]
        return np.asarray(np.any(longer, axis=0), float)

    def _space(self, tally: Tally) -> Space:
        return Space.of(Observations.of_counts(tally, self.worth(tally)), 1, self.constants)

    def _rows(self, tally: Tally) -> NDArray[np.int64]:
        """Each pattern, as `Observations` has it."""
        return np.pad(tally.cells[tally.patterns.cell], ((0, 0), (0, 4)))

    @cached_property
    def _mode(self) -> Mode:
        return find_mode(self.space, self._scales)

    def _wins(self, rule: Rule, group: int, size: int, cut: float) -> NDArray[np.float64]:
        space = self.space
        return wins(space.grid, group, space.rivals, space.abstaining, int(size), rule, cut)

    def _variables(self, tally: Tally, points: NDArray[Any], rng: np.random.Generator) -> Draws:
        """The graph's variables, from points as (dimension, draw)."""
        prior, groups = self.space.prior(self.scales), tally.n_groups
        mixes = Mixes(self.space, prior.coordinates(points))
        means = {
            name: np.column_stack([mixes.mean(g, table[g]) for g in range(groups)])
            for name, table in by_type(self.space).items()
        }
        rank = rng.random((points.shape[1], groups))
        share = shares_at_rank(rank, *log_sizes(group_sizes(tally)))
        found = reported(means, share, groups) | {"z": points.T}
        return found | ({"share_rank": rank, "group_share": share} if groups > 1 else {})


class PluralityModel(FlexibleModel):
    """The flexible model of the votes cast, with abstentions and the shapes of the rivals."""

    name = "plurality"
    scores_plurality = True

    def _space(self, tally: Tally) -> Space:
        wrong = {"open": OPEN, "graded": 1}.get(tally.kind, len(tally.classes) - 1)
        most = self.constants.max_wrong_worth * (wrong > 1)
        return Space.of(
            Observations.of_answers(tally, self.worth(tally), most), wrong, self.constants
        )

    def _rows(self, tally: Tally) -> NDArray[np.int64]:
        return np.column_stack([counts_of(tally), leaders(tally.patterns.wrong)])
