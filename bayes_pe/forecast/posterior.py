"""A model with its draws: of the counts of a hard vote, or of the curve of a soft one."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.rule import AllRight, AnyRight, Rule
from bayes_pe.compat import loo_by_example
from bayes_pe.engines.sample import Draws, Sample
from bayes_pe.errors import InputError
from bayes_pe.metrics.metric import Metric
from bayes_pe.models.contract import GraphModel, InternalModel, Model, internal
from bayes_pe.models.flexible.model import FlexibleModel, MixturePredictive
from bayes_pe.models.predictive import Predictive
from bayes_pe.models.priors import group_sizes
from bayes_pe.models.soft.model import SoftModel
from bayes_pe.models.vote_splitting import VoteSplitting
from bayes_pe.seeds import stream
from bayes_pe.votes.observed import group_cuts
from bayes_pe.votes.tally import Tally

if TYPE_CHECKING:
    import xarray as xr

#: Up to this many votes, each count has a chance of its own.
_EVERY_COUNT = 256
#: Enough draws for a posterior mean, where each draw is costly.
_FEW_DRAWS = 200


@dataclass(frozen=True, eq=False)
class Posterior(ABC):
    """A model, the tally that it was fitted to, and its draws. Its seed is `salted`."""

    model: GraphModel
    tally: Tally
    sample: Sample
    seed: int

    #: Whether making the model again takes each example's votes, and not only the tally.
    needs_rows: ClassVar[bool] = False

    @property
    def internal(self) -> InternalModel:
        return internal(self.model)

    @cached_property
    def draws(self) -> Draws:
        return {name: v.reshape(-1, *v.shape[2:]) for name, v in self.sample.variables.items()}

    @cached_property
    def prior_variables(self) -> Draws:
        return self.internal.sample_prior(self.tally, self.n_draws, self.rng("prior"))

    @property
    def n_draws(self) -> int:
        return self.sample.shape[0] * self.sample.shape[1]

    @property
    def group_names(self) -> list[str]:
        """As netCDF can hold them."""
        return [name.replace("\0", "") for name in self.tally.group_names]

    def rng(self, purpose: str) -> np.random.Generator:
        return stream(self.seed, purpose)

    @property
    def soft_metric(self) -> Metric | None:
        """The `Target.soft_metric` of what it forecasts."""
        return None

    @property
    def key(self) -> Hashable:
        """What tells it from the further fits that a study may take."""
        return None

    def describe(self, score: str) -> str:
        """One of its forecasts, in a sentence."""
        return score

    def data_groups(self) -> dict[str, "xr.Dataset"]:
        """ArviZ's groups on whatever the graph observes that is not by example."""
        return {}

    @abstractmethod
    def is_of(self, rule: Rule) -> bool:
        """Whether it is of this rule's kind of vote."""

    @abstractmethod
    def listing(self, cells: NDArray[np.intp]) -> NDArray[np.intp] | None:
        """The `Tally.listed` of a graph that observes the examples in these cells one by one."""

    @abstractmethod
    def prior_accuracy(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        """Fresh members' score before the votes are seen, as (draw, group, size)."""

    @abstractmethod
    def loo(self, cells: NDArray[np.intp]) -> Any:
        """ArviZ's LOO, for the examples in these cells."""


@dataclass(frozen=True, eq=False)
class CountPosterior(Posterior):
    """Of the number of right votes on an example."""

    model: Model

    @cached_property
    def predictive(self) -> Predictive:
        """For the pilot's members."""
        return self._predictive(self.draws)

    @cached_property
    def fresh(self) -> Predictive:
        """For new members, where the model draws them."""
        return self.predictive.of_new_members()

    @cached_property
    def thinned(self) -> Predictive:
        """`predictive` in a few of the draws."""
        step = max(self.n_draws // _FEW_DRAWS, 1)
        return self._predictive({name: values[::step] for name, values in self.draws.items()})

    @cached_property
    def splitting(self) -> VoteSplitting | None:
        """How right votes divide, where examples have several right answers."""
        if self.tally.patterns.also_right is None:
            return None
        return VoteSplitting(self.tally, self.n_draws, self.rng("division"))

    @cached_property
    def capped(self) -> NDArray[np.float64]:
        """The power to which the engine raised each cell's probability."""
        return self.internal.capped(self.tally)

    @cached_property
    def cell_log_prob(self) -> NDArray[np.float64]:
        """log P of each occupied cell, as (draw, cell)."""
        return self.predictive.log_prob(*self.tally.cells.T)

    def is_of(self, rule: Rule) -> bool:
        return not rule.soft

    def listing(self, cells: NDArray[np.intp]) -> NDArray[np.intp]:
        return cells

    def accuracy(self, predictive: Predictive, sizes: NDArray[Any], rule: Rule) -> NDArray[Any]:
        """The model's own accuracy under one of its predictives, as (draw, group, size)."""
        groups = range(self.tally.n_groups)
        if isinstance(rule, AnyRight):
            return np.stack([predictive.any_right(group, sizes) for group in groups], axis=1)
        if isinstance(rule, AllRight):
            return np.exp(np.stack([predictive.log_prob(g, sizes, sizes) for g in groups], axis=1))
        cuts = group_cuts(self.tally, rule)
        if self.splitting is None:
            return predictive.accuracy(sizes, rule, cuts)
        return self.splitting.accuracy(lambda r: predictive.accuracy(sizes, r, cuts), sizes, rule)

    def prior_accuracy(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        return self.accuracy(self._prior, sizes, rule)

    def count_chances(
        self, predictive: Predictive, group: int, n: int
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Edges that cut 0..n into ranges of counts, and each range's chance as (draw, range).

        With few votes each count is a range. With many, a range is judged by its middle; they are
        narrowest at the ends and where the examples are.
        """
        edges = np.arange(n + 2)
        if n > _EVERY_COUNT:
            shares, ends = self.tally.k / np.maximum(self.tally.n, 1), np.geomspace(1, n / 2, 24)
            seen = np.clip(shares.min() + np.ptp(shares) * np.linspace(-0.1, 1.1, 96), 0, 1)
            cuts = [np.array([0, n + 1]), ends, n + 1 - ends, n * seen, np.linspace(0, n, 48)]
            edges = np.unique(np.concatenate(cuts).round().astype(int))
        k = (edges[:-1] + edges[1:] - 1) // 2
        chances = np.exp(predictive.log_prob(group, n, k)) * np.diff(edges)
        return edges, chances / chances.sum(axis=1, keepdims=True)

    def example_groups(self, listed: NDArray[np.intp]) -> dict[str, "xr.Dataset"]:
        """ArviZ's groups that have a value for each draw and example."""
        arrays: dict[str, NDArray[Any]] = {
            "log_likelihood": self.cell_log_prob[:, listed],
            "posterior_predictive": self._replicates(listed),
        }
        return {
            name: labelled(values, self, example=np.arange(len(listed))).to_dataset(name="k")
            for name, values in arrays.items()
        }

    def loo(self, cells: NDArray[np.intp]) -> Any:
        tally = self.tally
        scored = self._whatever_the_class() if tally.split_by[1] else self.cell_log_prob
        # Where the likelihood is capped, leaving an example out takes away only a part of one.
        power = np.ones(len(tally.k))
        np.divide(self.capped, tally.effective, out=power, where=tally.effective > 0)
        left_out = labelled(power * self.cell_log_prob, self, example=np.arange(len(tally.k)))
        return loo_by_example(left_out, scored, cells)

    @cached_property
    def _prior(self) -> Predictive:
        return self._predictive(self.prior_variables, observed=False).of_new_members()

    def _predictive(self, draws: Draws, observed: bool = True) -> Predictive:
        if isinstance(self.model, FlexibleModel):
            return MixturePredictive(self.model, draws, self.tally, self.seed, observed)
        return Predictive(self.model, draws, self.tally)

    def _whatever_the_class(self) -> NDArray[np.float64]:
        """Each cell's log-probability given its group but not its true class, as (draw, cell)."""
        tally = self.tally
        whole = tally.regroup(groups=True, classes=False).groups_of(tally)
        shares = self.rng("shares").dirichlet(group_sizes(tally), self.n_draws)
        result = np.full((self.n_draws, len(tally.k)), -np.inf)
        for code, group in enumerate(whole):
            cells = np.flatnonzero(whole[tally.group] == group)
            of_group = shares[:, whole == group].sum(axis=1)[:, None]
            log_share = np.log(np.maximum(shares[:, [code]], 1e-300) / of_group)
            log_prob = self.predictive.log_prob(code, tally.n[cells], tally.k[cells])
            result[:, cells] = np.logaddexp(result[:, cells], log_share + log_prob)
        return result

    def _replicates(self, listed: NDArray[Any]) -> NDArray[np.int32]:
        """A new count for each example, as (draw, example)."""
        rng, cells = self.rng("predictive"), self.tally.cells[listed, :2]
        counts = np.empty((self.n_draws, len(listed)), np.int32)
        for group, n in np.unique(cells, axis=0):
            examples = np.flatnonzero((cells == (group, n)).all(axis=1))
            edges, chances = self.count_chances(self.predictive, group, n)
            times = rng.multinomial(len(examples), chances)
            ordered = np.tile(np.arange(times.shape[1]), len(times)).repeat(times.ravel())
            ranges = rng.permuted(ordered.reshape(len(times), -1), axis=1)
            counts[:, examples] = (
                ranges if len(edges) > n + 1 else rng.integers(edges[ranges], edges[ranges + 1])
            )
        return counts


@dataclass(frozen=True, eq=False)
class SoftPosterior(Posterior):
    """Of one metric's curve under one soft rule. It observes scores, and no single example."""

    model: SoftModel

    needs_rows = True

    @property
    def soft_metric(self) -> Metric:
        return self.model.metric

    @property
    def key(self) -> Hashable:
        return self.tally.split_by, self.model.metric, self.model.rule

    def describe(self, score: str) -> str:
        return f"{self.model.metric} of {score}"

    def data_groups(self) -> dict[str, "xr.Dataset"]:
        import xarray as xr

        curves, rng = self.model.curves, self.rng("predictive")
        coords = {"stratum": self.group_names, "size": curves.sizes}
        scores = self.model.linked(self.draws, curves.sizes)
        noise = np.linalg.cholesky(curves.noise) @ rng.standard_normal((*scores.shape, 1))
        predicted = labelled(scores + noise[..., 0], self, **coords)
        by_group = labelled(self.model.log_likelihood(self.draws), self, stratum=self.group_names)
        return {
            "observed_data": xr.Dataset({"score": (list(coords), curves.observed)}, coords),
            "posterior_predictive": predicted.to_dataset(name="score"),
            "log_likelihood": by_group.to_dataset(name="score"),
        }

    def is_of(self, rule: Rule) -> bool:
        return rule.soft

    def listing(self, cells: NDArray[np.intp]) -> None:
        return None

    def prior_accuracy(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        return self.model.scores(self.prior_variables, sizes)

    def loo(self, cells: NDArray[np.intp]) -> Any:
        raise InputError(
            "The soft model describes a curve of scores, and has no likelihood for one example. "
            "Use fit.check() to test it, or fit the hard vote."
        )


def labelled(values: NDArray[Any], posterior: Posterior, **coords: Any) -> "xr.DataArray":
    """Joined draws as (chain, draw, ...), with the later axes named and labelled by `coords`."""
    import xarray as xr

    chains, draws = posterior.sample.shape
    coords = {"chain": np.arange(chains), "draw": np.arange(draws), **coords}
    return xr.DataArray(values.reshape(chains, draws, *values.shape[1:]), coords, list(coords))
