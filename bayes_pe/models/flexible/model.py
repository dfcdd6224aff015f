"""The default models: examples are a mix of types, and votes are independent given the type."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import asdict
from functools import cache, cached_property, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import blocks
from bayes_pe.answers.rule import Rule
from bayes_pe.compat import heavy
from bayes_pe.engines.sample import Draws, SmoothDensity
from bayes_pe.models.contract import Model, for_engine, group_sizes
from bayes_pe.models.flexible.constants import Constants
from bayes_pe.models.flexible.count_density import CountDensity
from bayes_pe.models.flexible.graph_arrays import graph_arrays, packed, with_more_worth
from bayes_pe.models.flexible.likelihood import FLOOR
from bayes_pe.models.flexible.luck import design_effect, logit_shift, luck_arrays
from bayes_pe.models.flexible.mixes import Mixes
from bayes_pe.models.flexible.observations import Observations, counts_of, leaders
from bayes_pe.models.flexible.simple_cases import WIDTH, SimpleCases, SimplePosterior
from bayes_pe.models.flexible.space import FEW_GROUPS, Space
from bayes_pe.models.flexible.summaries import DIMS, by_type, log_sizes, reported, shares_at_rank
from bayes_pe.models.flexible.tuning import Mode, find_mode
from bayes_pe.models.flexible.unsolved import Unsolved
from bayes_pe.models.rivals import OPEN
from bayes_pe.models.user_priors import describe_prior, not_saved
from bayes_pe.models.wins import wins
from bayes_pe.votes.tally import Tally

if TYPE_CHECKING:
    import pymc as pm


class FlexibleModel(Model):
    """Hit rates follow a simple case, or the urn's beta tilted as far as one tally demands.

    Parameters
    ----------
    scales : mapping, optional
        The prior's scales. By default they maximise the Laplace evidence.
    priors : mapping, optional
        As in `PEModel`, but for the p and ψ of all the examples together; see `pinning`.
    draws_members : bool
        Whether named members are a lucky or unlucky draw of all that could be made; see `luck`.
    """

    name = "flexible"
    latent = ("z", "component_rank", "member_rank", "share_rank", "group_share", "limit")
    priors: Mapping[str, Any] = MappingProxyType({})

    def __init__(
        self,
        tally: Tally,
        constants: Constants | None = None,
        scales: Mapping[str, float] | None = None,
        priors: Mapping[str, Any] | None = None,
        draws_members: bool = True,
    ) -> None:
        self.constants, self._scales, self.priors = constants or Constants(), scales, priors or {}
        self.draws_members = draws_members and tally.members is not None
        self.design_effect = design_effect(tally) if self.draws_members else 1.0
        self.space = self._space(tally)
        self._fails_often = _unanswered_in_errors(tally) > self.constants.most_unanswered
        self.luck: dict[str, Any] = {}
        if self.draws_members:
            self.luck = luck_arrays(tally, self.design_effect, self.constants, not self.priors)

    @property
    def fast_engine(self) -> str | None:  # type: ignore[override]
        return None if self.priors else "hmc"

    @cached_property
    def scales(self) -> Mapping[str, float]:
        return self._scales or self._mode.scales

    @cached_property
    def simple_cases(self) -> SimpleCases | None:
        """Many groups are never all of one simple case, and the user's own ψ leaves no room.

        A simple case is fitted to the votes cast, and keeps the tilted urn's chances of failing at
        each hit rate. It can misplace the examples with none, so they must be lost in the noise.
        """
        if self.priors or self.space.groups > FEW_GROUPS or self._fails_often:
            return None
        return SimpleCases(self.space, self.scales)

    @cached_property
    def simple_posterior(self) -> SimplePosterior | None:
        return None if self.simple_cases is None else self.simple_cases.posterior(self._mode)

    def full_worth(self, tally: Tally) -> NDArray[np.float64]:
        return tally.effective / self.design_effect

    def worth(self, tally: Tally) -> NDArray[np.float64]:
        full = self.full_worth(tally)
        totals = tally.by_group(full)[tally.group]
        return np.asarray(full / np.maximum(totals / self.constants.max_worth, 1))

    def settings(self) -> dict[str, Any]:
        known = self.constants
        priors = {
            "logit p": f"Normal{known.logit_p}",
            "log psi": f"Normal{known.log_psi}",
            "tilt": f"Matérn-3/2 of scale {self.scales['tilt']:.3g} and length {known.smoothness}",
        }
        priors |= {name: describe_prior(prior) for name, prior in self.priors.items()}
        facts = {"constants": asdict(known), "scales": dict(self.scales), "priors": priors}
        return facts | {"draws_members": self.draws_members, "design_effect": self.design_effect}

    def graph_key(self, tally: Tally) -> Hashable | None:
        ladders = [(name, ladder.levels) for name, ladder in self.space.ladders.items()]
        parts = self.draws_members, self._fails_often, *ladders
        key = self.name, tally.n_groups, self.constants, *parts
        return None if self.priors else key

    def data(self, tally: Tally) -> dict[str, Any]:
        return packed(self.arrays(tally))

    def arrays(self, tally: Tally) -> dict[str, Any]:
        # The user's p and ψ take the place of the first two coordinates.
        prior, free = self.space.prior(self.scales), slice(2 if self.priors else 0, None)
        sizes, simple = group_sizes(tally), self.simple_posterior
        return graph_arrays(self.space, prior, self._mode, sizes, free, simple) | self.luck

    def build(self, tally: Tally) -> "pm.Model":
        heavy("pymc")
        from bayes_pe.models.flexible.graph import flexible_graph

        if any(isinstance(prior, str) for prior in self.priors.values()):
            raise not_saved(self.name)
        arrays, worth = self.arrays(tally), self.worth(tally)
        if tally.listing.size:
            # Only an engine's graph is capped, because only its draws are then untempered.
            full = self.full_worth(tally)
            times = (tally.by_group(full) + FLOOR) / (tally.by_group(worth) + FLOOR)
            arrays, worth = with_more_worth(arrays, self.space, times), full
        return flexible_graph(self.space, self.priors, arrays, tally, worth)

    def sample_prior(self, tally: Tally, draws: int, rng: np.random.Generator) -> Draws:
        if self.priors:
            graph = self.build(for_engine(tally))
            drawn = dict(self._draw_graph(graph, ("p", "psi", "z"), draws, rng))
        else:
            size = len(self.space.prior(self.scales).scales)
            drawn = {"z": rng.standard_normal((draws, size))}
        if self.simple_cases is not None:
            simple = rng.standard_normal((draws, WIDTH * tally.n_groups))
            drawn = {"z": np.hstack([drawn["z"], simple]), "component_rank": rng.random(draws)}
        return self.completed(drawn, tally, rng)

    def completed(self, drawn: Draws, tally: Tally, rng: np.random.Generator) -> Draws:
        """All the graph's variables, from the tilted urn's: the others are independent of those."""
        drawn, draws, groups = dict(drawn), len(drawn["z"]), tally.n_groups
        if "component_rank" not in drawn and self.simple_posterior is not None:
            simple, drawn["component_rank"] = self.simple_posterior.draw(draws, rng)
            drawn["z"] = np.hstack([drawn["z"], simple.T])
        if self.draws_members:
            drawn["member_rank"] = rng.random((draws, 2 + groups))
        if groups > 1 and "group_share" not in drawn:
            drawn["share_rank"] = rank = rng.random((draws, groups))
            drawn["group_share"] = shares_at_rank(rank, *log_sizes(group_sizes(tally)))
        return {**self.summaries(self.prepare(drawn, tally, 0), np.asarray), **drawn}

    def log_prior(self, draws: Draws, tally: Tally) -> Draws:
        if self.priors:
            return super().log_prior(draws, tally)
        ranks = {name: 0 * draws[name] for name in draws if name.endswith("_rank")}
        return {"z": -(draws["z"] ** 2 + np.log(2 * np.pi)) / 2} | ranks

    def fast_density(self, tally: Tally) -> SmoothDensity:
        prior, likelihood = self.space.prior(self.scales), self.space.likelihood
        plain = prior.groups <= FEW_GROUPS and not likelihood.traits
        evaluate = (
            CountDensity(prior, likelihood) if plain else partial(prior.posterior, likelihood)
        )
        variables = partial(self._variables, tally)
        return SmoothDensity(evaluate, self._mode.point, self._mode.root, variables, DIMS)

    def prepare(self, draws: Draws, tally: Tally, seed: int) -> Draws:
        """Add the ``mixes`` of types under the pilot's members, and the ``fresh_mixes``."""
        z, space, prior = draws["z"].T, self.space, self.space.prior(self.scales)
        if self.priors:
            z = np.vstack([*space.base_coordinates(draws["p"], draws["psi"]), z])
        z, simple = np.split(z, [len(prior.scales)])
        mixes = Mixes(space, prior.coordinates(np.ascontiguousarray(z)))
        if self.simple_cases is not None:
            weights = self.simple_cases.mixed(mixes.hit_rates, simple, draws["component_rank"])
            mixes = mixes.with_hit_rates(weights)
        if self.priors:
            mixes = mixes.pinned(draws["p"], draws["psi"], self.group_shares(draws))
        pilot = fresh = mixes
        if self.draws_members:
            weights = mixes.hit_rates.transpose(2, 0, 1)
            shift = logit_shift(draws["member_rank"], weights, space.grid.rates, self.luck)
            # The user's priors are of fresh members, so there the pilot's are the ones that differ.
            if self.priors:
                pilot = mixes.shifted(-shift)
            else:
                fresh = mixes.shifted(shift)
        return {**draws, "mixes": pilot, "fresh_mixes": fresh, "tally": tally}

    def widen(self, draws: Draws, seed: int, observed: bool) -> Draws:
        tally, log_prob = draws["tally"], partial(self.log_prob, draws)
        return {**draws, "unsolved": Unsolved(tally, observed * self.worth(tally), log_prob, seed)}

    def of_new_members(self, draws: Draws) -> Draws:
        return {**draws, "mixes": draws["fresh_mixes"]}

    def group_shares(self, draws: Draws) -> NDArray[np.float64]:
        return np.asarray(draws.get("group_share", np.ones((len(draws["z"]), 1))))

    def summaries(self, draws: Draws, update: Callable[[NDArray[Any]], NDArray[Any]]) -> Draws:
        mixes, groups = draws["fresh_mixes"], self.space.groups
        means = {
            name: update(np.column_stack([mixes.mean(g, table[g]) for g in range(groups)]))
            for name, table in by_type(self.space).items()
        }
        found = reported(means, self.group_shares(draws), groups)
        # With the user's priors, the graph samples these two itself.
        return found | {name: draws[name] for name in ("p", "psi") if self.priors}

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
        return self.completed({"z": points.T}, tally, rng)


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


def _unanswered_in_errors(tally: Tally) -> float:
    """The share of examples with no vote cast, over the largest standard error of a score."""
    patterns = tally.patterns
    share = np.average(patterns.abstained == tally.n[patterns.cell], weights=patterns.weight)
    return float(share * 2 * np.sqrt(tally.effective.sum()))
