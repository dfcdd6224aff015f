"""The default models: examples are a mix of types, and votes are independent given the type."""

from collections.abc import Callable, Hashable, Mapping
from copy import copy
from dataclasses import asdict, replace
from functools import cached_property, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.rule import Rule
from bayes_pe.compat import heavy
from bayes_pe.engines.hmc import SmoothDensity
from bayes_pe.engines.sample import Draws
from bayes_pe.models.contract import InternalModel, Model, for_engine
from bayes_pe.models.flexible.constants import Constants
from bayes_pe.models.flexible.graph_arrays import graph_arrays, packed, with_more_examples
from bayes_pe.models.flexible.likelihood import FLOOR, CountDensity
from bayes_pe.models.flexible.member_variance import design_effect, logit_shift, shift_arrays
from bayes_pe.models.flexible.mixture import DIMS, Mixture, by_type, reported
from bayes_pe.models.flexible.mode import Mode, find_mode
from bayes_pe.models.flexible.simple_cases import WIDTH, SimpleCases, SimplePosterior
from bayes_pe.models.flexible.support import (
    FEW_GROUPS,
    Observations,
    Support,
    class_offsets,
    counts_of,
)
from bayes_pe.models.flexible.unsolved import Unsolved
from bayes_pe.models.predictive import Predictive
from bayes_pe.models.priors import describe_prior, group_sizes, log_sizes, not_saved, shares_at_rank
from bayes_pe.models.rivals import OPEN, leaders
from bayes_pe.votes.tally import Tally

if TYPE_CHECKING:
    import pymc as pm


class FlexibleModel(Model, InternalModel):
    """Hit rates follow a simple case, or the urn's beta tilted as far as one tally demands.

    Parameters
    ----------
    scales : mapping, optional
        The prior's scales. By default they maximise the Laplace evidence.
    priors : mapping, optional
        As in `PEModel`, but for the p and ψ of all the examples together; see `moment_matching`.
    draws_members : bool
        Whether named members are one draw of all that could be made; see `member_variance`.
    """

    name = "flexible"
    is_default = is_restorable = True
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
        self.support = replace(self._support(tally), offsets=class_offsets(tally, self.constants))
        self._fails_often = _unanswered_in_errors(tally) > self.constants.most_unanswered
        self._shift_arrays: dict[str, Any] = {}
        if self.draws_members:
            self._shift_arrays = shift_arrays(
                tally, self.design_effect, self.constants, not self.priors
            )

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
        if self.priors or self.support.groups > FEW_GROUPS or self._fails_often:
            return None
        return SimpleCases(self.support, self.scales)

    @cached_property
    def simple_posterior(self) -> SimplePosterior | None:
        return None if self.simple_cases is None else self.simple_cases.posterior(self._mode)

    def capped(self, tally: Tally) -> NDArray[np.float64]:
        effective = self.effective(tally)
        totals = tally.by_group(effective)[tally.group]
        return np.asarray(effective / np.maximum(totals / self.constants.max_worth, 1))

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
        ordinals = [(name, ordinal.levels) for name, ordinal in self.support.ordinals.items()]
        parts = self.draws_members, self._fails_often, *ordinals
        key = self.name, tally.n_groups, self.constants, *parts
        return None if self.priors else key

    def data(self, tally: Tally) -> dict[str, Any]:
        return packed(self.arrays(tally))

    def arrays(self, tally: Tally) -> dict[str, Any]:
        # The user's p and ψ take the place of the first two coordinates.
        prior, free = self.support.prior(self.scales), slice(2 if self.priors else 0, None)
        sizes, simple = group_sizes(tally), self.simple_posterior
        return (
            graph_arrays(self.support, prior, self._mode, sizes, free, simple) | self._shift_arrays
        )

    def build(self, tally: Tally) -> "pm.Model":
        heavy("pymc")
        from bayes_pe.models.flexible.graph import flexible_graph

        if any(isinstance(prior, str) for prior in self.priors.values()):
            raise not_saved(self.name)
        arrays, capped = self.arrays(tally), self.capped(tally)
        if not tally.listing.size:
            # Only an engine's graph is capped, because only its draws are then untempered.
            return flexible_graph(self.support, self.priors, arrays, tally, capped)
        effective = self.effective(tally)
        times = (tally.by_group(effective) + FLOOR) / (tally.by_group(capped) + FLOOR)
        arrays = with_more_examples(arrays, self.support, times)
        return flexible_graph(self.support, self.priors, arrays, tally, effective)

    def sample_prior(self, tally: Tally, draws: int, rng: np.random.Generator) -> Draws:
        if self.priors:
            graph = self.build(for_engine(tally))
            drawn = dict(self._draw_graph(graph, ("p", "psi", "z"), draws, rng))
        else:
            size = len(self.support.prior(self.scales).scales)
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
        return {**MixturePredictive(self, drawn, tally).summaries(np.asarray), **drawn}

    def log_prior(self, draws: Draws, tally: Tally) -> Draws:
        if self.priors:
            return super().log_prior(draws, tally)
        ranks = {name: np.zeros_like(draws[name]) for name in draws if name.endswith("_rank")}
        return {"z": -(draws["z"] ** 2 + np.log(2 * np.pi)) / 2} | ranks

    def fast_density(self, tally: Tally) -> SmoothDensity:
        prior, likelihood = self.support.prior(self.scales), self.support.likelihood
        plain = prior.groups <= FEW_GROUPS and not likelihood.traits
        evaluate = (
            CountDensity(prior, likelihood) if plain else partial(prior.posterior, likelihood)
        )
        variables = partial(self._variables, tally)
        mode, costly = self._mode, self.support.rivals is not None
        return SmoothDensity(evaluate, mode.point, mode.root, variables, DIMS, costly)

    def mixtures(self, draws: Draws) -> tuple[Mixture, Mixture]:
        """Each draw's mixture of types under the pilot's members, and under fresh ones."""
        z, support, prior = draws["z"].T, self.support, self.support.prior(self.scales)
        if self.priors:
            z = np.vstack([*support.base_coordinates(draws["p"], draws["psi"]), z])
        z, simple = np.split(z, [len(prior.scales)])
        mixture = Mixture(support, prior.coordinates(np.ascontiguousarray(z)))
        if self.simple_cases is not None:
            weights = self.simple_cases.mixed(mixture.hit_rates, simple, draws["component_rank"])
            mixture = mixture.with_hit_rates(weights)
        if self.priors:
            mixture = mixture.with_moments(draws["p"], draws["psi"], _group_shares(draws))
        if not self.draws_members:
            return mixture, mixture
        weights = mixture.hit_rates.transpose(2, 0, 1)
        shift = logit_shift(draws["member_rank"], weights, support.grid.rates, self._shift_arrays)
        if self.priors:
            # The user's priors are of fresh members, so there the pilot's are the ones that differ.
            return mixture.shifted(-shift), mixture
        return mixture, mixture.shifted(shift)

    def log_prob(
        self, draws: Draws, group: NDArray[Any], n: NDArray[Any], k: NDArray[Any]
    ) -> NDArray[np.float64]:
        return self.mixtures(draws)[0].log_prob(group, n, k)

    def rows(self, tally: Tally) -> NDArray[np.int64]:
        """Each pattern, as `Observations` has it."""
        return np.pad(tally.cells[tally.patterns.cell], ((0, 0), (0, 4)))

    def _support(self, tally: Tally) -> Support:
        return Support.of(Observations.of_counts(tally, self.capped(tally)), 1, self.constants)

    @cached_property
    def _mode(self) -> Mode:
        return find_mode(self.support, self._scales)

    def _variables(self, tally: Tally, points: NDArray[Any], rng: np.random.Generator) -> Draws:
        return self.completed({"z": points.T}, tally, rng)


class PluralityModel(FlexibleModel):
    """The flexible model of the votes cast, with abstentions and the shapes of the rivals."""

    name = "plurality"
    scores_plurality = True

    def _support(self, tally: Tally) -> Support:
        wrong = wrong_answers(tally)
        most = self.constants.max_wrong_worth * (wrong > 1)
        return Support.of(
            Observations.of_answers(tally, self.capped(tally), most), wrong, self.constants
        )

    def rows(self, tally: Tally) -> NDArray[np.int64]:
        return np.column_stack([counts_of(tally), leaders(tally.patterns.wrong)])


class MixturePredictive(Predictive):
    """The default models' predictions, which are means over each draw's mixture of types.

    Parameters
    ----------
    observed : bool
        False for draws of the prior, which the counts must not inform.
    """

    model: FlexibleModel

    def __init__(
        self, model: FlexibleModel, draws: Draws, tally: Tally, seed: int = 0, observed: bool = True
    ) -> None:
        super().__init__(model, draws, tally)
        pilot, self._fresh = model.mixtures(draws)
        self.mixture = pilot
        self._unsolved = Unsolved(tally, observed * model.capped(tally), pilot.log_prob, seed)

    def of_new_members(self) -> Self:
        fresh = copy(self)
        fresh.mixture = self._fresh
        return fresh

    def log_prob(self, group: Any, n: Any, k: Any) -> NDArray[np.float64]:
        return self.mixture.log_prob(group, n, k)

    def accuracy(self, sizes: NDArray[Any], rule: Rule, cuts: NDArray[Any]) -> NDArray[np.float64]:
        return self.mixture.accuracy(sizes, rule, cuts)

    def example_accuracy(
        self, sizes: NDArray[Any], rule: Rule, cuts: NDArray[Any]
    ) -> NDArray[np.float64]:
        return self.mixture.accuracy_given(self.model.rows(self.tally), sizes, rule, cuts)

    def any_right(self, group: int, sizes: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(1 - self._unsolved.missed(group, sizes))

    def clipped(self, sizes: NDArray[Any]) -> NDArray[np.float64]:
        grid = self.model.support.grid
        longer = [grid.run_at(group, sizes) > run for group, run in enumerate(grid.runs)]
        return np.asarray(np.any(longer, axis=0), float)

    def group_shares(self) -> NDArray[np.float64]:
        return _group_shares(self.draws)

    def summaries(self, update: Callable[[NDArray[Any]], NDArray[Any]]) -> Draws:
        groups, summary = self.tally.n_groups, self._fresh.summary
        means = {
            name: update(np.column_stack([summary(name, g, table[g]) for g in range(groups)]))
            for name, table in by_type(self.model.support).items()
        }
        # With the user's priors, the graph samples these two itself.
        sampled = {name: self.draws[name] for name in ("p", "psi") if self.model.priors}
        return reported(means, self.group_shares(), groups) | sampled


def wrong_answers(tally: Tally) -> int:
    """How many an example can get."""
    return {"open": OPEN, "graded": 1}.get(tally.kind, len(tally.classes) - 1)


def _group_shares(draws: Draws) -> NDArray[np.float64]:
    return np.asarray(draws.get("group_share", np.ones((len(draws["z"]), 1))))


def _unanswered_in_errors(tally: Tally) -> float:
    """The share of examples with no vote cast, over the largest standard error of a score."""
    patterns = tally.patterns
    share = np.average(patterns.abstained == tally.n[patterns.cell], weights=patterns.weight)
    return float(share * 2 * np.sqrt(tally.effective.sum()))
