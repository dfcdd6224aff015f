"""The score of any composition on new examples, with its uncertainty.

With A an example's chance of being voted right, the score is the population's mean of A. Its
variance is that of a mean of the examples' A, were they known, and the posterior variance of that
mean. `Scorer` gives the part that is the spread of E[A | votes]; the rest is added here, with the
luck of the pilots' named members. The families' own fits then have their say: see `fits`.

Each draw takes the examples' A from a state of its own chain, in the chain's order, and the rest
afresh. So R̂ and the effective sample size of the draws are those of the forecast.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.arguments import check_whole
from bayes_pe.decisions.mix.fits import FamilyFits, conditioned
from bayes_pe.decisions.mix.pilots import MOST_VOTES, AlignedPilots
from bayes_pe.errors import InputError
from bayes_pe.forecast.predictors.mixed import MixedVotes
from bayes_pe.forecast.predictors.predictor import interval
from bayes_pe.forecast.target import Target
from bayes_pe.limits import MAX_SIZE
from bayes_pe.notes import Note
from bayes_pe.pickling import former_names
from bayes_pe.scoring import DRAWS, Credit, Estimate, Scorer
from bayes_pe.scoring.copula import RowNoise
from bayes_pe.seeds import stream

#: How many members of each family, in the families' order.
Counts = tuple[int, ...]
#: The check fails at a gap of this many standard errors, if it is also this large.
_MOST_ERRORS, _LEAST_GAP = 3.0, 0.005
#: Votes are simulated for about this many states × examples, and at least this many states.
_PARTICLES, _LEAST_STATES = 40_000, 60
#: The most that the simulated credit is taken to move with its approximation.
_STEEPEST = 3.0


@dataclass(frozen=True, eq=False)
class MixForecast:
    """A composition's score. The `draws` of all compositions are joint, and go chain by chain."""

    counts: Counts
    estimate: Estimate
    draws: NDArray[np.float64]

    def interval(self, ci_prob: float) -> tuple[float, float]:
        """Equal-tailed limits, stretched to the mean when that is at the edge."""
        ends, mean = interval(self.draws, ci_prob), self.estimate.mean
        return min(float(ends["lower"]), mean), max(float(ends["upper"]), mean)


class _Simulated(NamedTuple):
    """What simulated votes say of a composition.

    Attributes
    ----------
    outcome : ndarray, (example,)
        E[A | votes].
    singly, together : float
        The posterior variance of the mean of A, were the examples independent, and as they are.
    moves : ndarray, (state,)
        How far that mean is from its own in each state.
    """

    outcome: NDArray[np.float64]
    singly: float
    together: float
    moves: NDArray[np.float64]


class _Noise(NamedTuple):
    """A part of a score's variance, its degrees of freedom, and draws in proportion to it."""

    variance: float
    freedom: float
    draws: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class MixPosterior:
    """The pilots and their posterior.

    Attributes
    ----------
    chances : ndarray, (family, slot, state, example)
        The chains' states, end to end.
    fits, diagnostics
        None for a mix that a release saved without them. Its states count as one chain.
    """

    pilots: AlignedPilots
    target: Target
    seed: int
    chances: NDArray[np.float32]
    notes: tuple[Note, ...]
    fits: FamilyFits | None = None
    diagnostics: Mapping[str, Any] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """Chains and draws."""
        chains, draws = (1, DRAWS) if self.fits is None else self.fits.order.shape[1:]
        return chains, draws

    @property
    def salted_seed(self) -> int:
        return self.seed if self.fits is None else self.fits.seed

    @property
    def report(self) -> dict[str, Any]:
        """`diagnostics`, with those of each family's fit."""
        if self.fits is None:
            return {}
        samples = (study.posterior.sample for study in self.fits.studies)
        each = ({"engine": sample.engine, **sample.diagnostics} for sample in samples)
        families = dict(zip(self.pilots.names, each, strict=True))
        return {**(self.diagnostics or {}), "families": families}

    @cached_property
    def scorer(self) -> Scorer:
        return self.pilots.scorer(self.target, self.salted_seed)

    @cached_property
    def votes(self) -> MixedVotes:
        """Of the states that are simulated."""
        return self._all_votes.of_draws(self._simulated_states)

    def counts_of(self, composition: Any) -> Counts:
        """A user's composition; a family that it leaves out has no members."""
        names = self.pilots.names
        if not isinstance(composition, Mapping) or not set(map(str, composition)) <= set(names):
            raise InputError(
                f"A composition must map some of the families {names} to counts, as in "
                f"{ {names[0]: 24, names[1]: 40} }; got {composition!r}."
            )
        given = {str(name): count for name, count in composition.items()}
        counts = [check_whole(given.get(n, 0), f"The count of {n}", least=0) for n in names]
        check_whole(sum(counts), "A composition's size", most=MAX_SIZE)
        return tuple(counts)

    def named(self, counts: Counts) -> dict[str, int]:
        return dict(zip(self.pilots.names, counts, strict=True))

    def label(self, counts: Counts) -> str:
        """As the command's ``--counts`` takes it."""
        return ",".join(f"{name}={count}" for name, count in self.named(counts).items() if count)

    def alone(self, family: int, count: int) -> Counts:
        return tuple(count * (at == family) for at in range(len(self.pilots.names)))

    def credit(self, counts: Counts) -> NDArray[np.float64]:
        """Each example's expected credit under the joint model, as `scorer` counts it."""
        return np.asarray(self.scorer.credit(self._simulated(counts).outcome[None])[0])

    def forecast(self, counts: Counts, unseen: NDArray[Any] | None = None) -> MixForecast:
        """`unseen` is as in `Credit`, for a composition that these examples chose."""
        if self.fits is None:
            return self.modelled(counts, unseen)
        size, families = sum(counts), np.flatnonzero(counts).tolist()
        bottom, top = self.scorer.bottom, self.scorer.top
        span = top - bottom or 1.0
        fitted = np.array([self.fits.draws(family, size) for family in families])
        draws = fitted[0]
        if len(families) > 1 or unseen is not None:
            alone = np.array([self.modelled(self.alone(f, size)).draws for f in families])
            scores = self.modelled(counts, unseen).draws, alone, fitted
            mixed, alone, fitted = ((score - bottom) / span for score in scores)
            shares = np.take(counts, families) / size
            draws = bottom + span * conditioned(mixed, alone, fitted, shares)
        mean, variance = float(draws.mean()), float(draws.var()) / span**2
        estimate = Estimate(mean, (mean - bottom) / span, variance, top, bottom=bottom)
        return MixForecast(counts, estimate, draws)

    def modelled(self, counts: Counts, unseen: NDArray[Any] | None = None) -> MixForecast:
        """The forecast of the joint model alone."""
        scorer, sign, simulated = self.scorer, self.target.metric.sign, self._simulated(counts)
        estimate, draws = scorer.forecast(Credit(self.credit(counts), unseen), f"mix {counts}")
        weights = self._weights(simulated.outcome)

        parts = [_Noise(estimate.variance, estimate.freedom, sign * draws[self._repeated])]
        parts.append(_Noise(simulated.singly, np.inf, self._normal @ simulated.moves))
        parts.append(_Noise(simulated.together, np.inf, simulated.moves[self._states]))
        parts += [self._member_noise(counts, f, weights) for f in self.pilots.marks if counts[f]]
        variance = sum(part.variance for part in parts)
        # Welch and Satterthwaite's degrees of freedom, for a sum of estimated variances.
        unsure = sum((part.variance / variance) ** 2 / part.freedom for part in parts)
        estimate = replace(estimate, variance=variance, freedom=1 / unsure if unsure else np.inf)
        noise: Any = sum(np.sqrt(v) * (z - z.mean()) / (z.std() + 1e-300) for v, _, z in parts)
        return MixForecast(counts, estimate, estimate.ranked_as(sign * noise))

    @property
    def usual(self) -> list[Counts]:
        """The pilots together and four times that, each with the families alone at its size."""
        compositions = []
        for times in (1, 4):
            together = tuple(times * min(size, MOST_VOTES) for size in self.pilots.sizes)
            alone = [self.alone(family, sum(together)) for family in range(len(together))]
            compositions += [together, *alone]
        return compositions

    def member_accuracy(self, family: int) -> NDArray[np.float64]:
        """Draws of the accuracy of one fresh member, whatever the metric."""
        if self.fits is None:
            return replace(self, target=Target()).modelled(self.alone(family, 1)).draws
        return self.fits.draws(family, 1, metric="accuracy")

    def table(
        self, forecasts: list[MixForecast], ci_prob: float, costs: Any = None
    ) -> pd.DataFrame:
        """A row for each; `costs` are those of a member of each family, where they are known."""
        rows = []
        for mix in forecasts:
            lower, upper = mix.interval(ci_prob)
            row = {"size": sum(mix.counts), "mean": mix.estimate.mean, "lower": lower}
            cost = {} if costs is None else {"cost": float(np.dot(costs, mix.counts))}
            rows.append(row | {"upper": upper} | cost)
        labels = [self.label(mix.counts) for mix in forecasts]
        return pd.DataFrame(rows, pd.Index(labels, name="composition"))

    @cached_property
    def check(self) -> pd.DataFrame:
        """The pilots' own vote, together and alone, against the model's repeat of it."""
        slots, votes, rows = self.pilots.slots, self.votes.thinned(8000), {}
        everyone, given = range(len(self.pilots.names)), self.pilots.examples.weights
        weights = np.ones(len(slots.counts)) if given is None else given
        weights = weights / weights.sum()
        for families in (list(everyone), *([at] for at in everyone)):
            seen = slots.credit(slots.counts[:, families].sum(axis=1).T, votes.rule, votes.cut)
            again = votes.repeated(families)
            moves = np.bincount(self.scorer.unit, weights * (seen - again))
            limit = max(_MOST_ERRORS * float(np.linalg.norm(moves)), _LEAST_GAP)
            counts = tuple(n * (at in families) for at, n in enumerate(self.pilots.sizes))
            rows[self.label(counts)] = weights @ seen, weights @ again, abs(moves.sum()) <= limit
        table = pd.DataFrame.from_dict(rows, "index", columns=["observed", "model", "passed"])
        return table.rename_axis("composition")

    def _weights(self, outcome: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(self.scorer.search_weights(outcome) / (1 - self.scorer.bottom))

    def _simulate(self, counts: Counts) -> _Simulated:
        """Simulated votes give the level, and their approximation follows it through every state.

        That is a control variate, whose slope is fitted on the states that have both. The two runs
        are independent given A, so their covariance is the variance of A.
        """
        runs, rough = self.votes.credit(counts), self._all_votes.rough_credit(counts)
        outcome, both = runs.mean(axis=(0, 1)), rough[self._simulated_states]
        doubt = np.mean(runs[0] * runs[1], axis=0) - outcome**2
        level, sampled = rough.mean(axis=0, dtype=float), both.mean(axis=0, dtype=float)
        slope = np.vdot(both - sampled, runs.mean(axis=0)) / (np.sum((both - sampled) ** 2) + 1e-9)
        slope = np.clip(slope, 0, _STEEPEST)
        outcome = np.clip(outcome + slope * (level - sampled), 0, 1)
        weights = self._weights(outcome)
        moves = slope * (rough - level) @ weights
        singly = max(float(weights**2 @ doubt), 0)
        together = np.cov(runs @ weights)[0, 1]
        together += moves.var(ddof=1) - moves[self._simulated_states].var(ddof=1)
        return _Simulated(outcome, singly, max(float(together), singly), moves)

    @cached_property
    def _simulated(self) -> Callable[[Counts], _Simulated]:
        return lru_cache(64)(self._simulate)

    @cached_property
    def _all_votes(self) -> MixedVotes:
        rule, examples = self.target.rule, self.pilots.examples
        cut: Any = rule.cut
        if rule.threshold is not None:
            cut = rule.cuts(examples.classes)[examples.truth]
        return MixedVotes(self.pilots.slots, self.chances, rule, cut, self.salted_seed)

    @cached_property
    def _simulated_states(self) -> NDArray[np.intp]:
        return self._all_votes.spaced(_PARTICLES, _LEAST_STATES)

    @cached_property
    def _states(self) -> NDArray[np.intp]:
        """Each draw's state. A state serves a run of draws, which their autocorrelation shows."""
        total = np.prod(self.shape)
        return np.asarray(np.arange(total) * self.chances.shape[2] // total)

    @cached_property
    def _repeated(self) -> NDArray[np.intp]:
        """Which of the scorer's independent draws each draw takes."""
        order = np.arange(np.prod(self.shape)) % DRAWS
        return stream(self.salted_seed, "mix order").permutation(order)

    @cached_property
    def _normal(self) -> NDArray[np.float64]:
        rng = stream(self.salted_seed, "mix doubt")
        return rng.standard_normal((len(self._states), self.chances.shape[2]))

    def _member_noise(self, counts: Counts, family: int, weights: Any) -> _Noise:
        """Which members a pilot got, by the infinitesimal jackknife over them."""
        right, who = self.pilots.marks[family]
        asked = right >= 0
        n = np.maximum(asked.sum(axis=1, keepdims=True), 1)
        residuals = asked * (right - np.sum(right > 0, axis=1, keepdims=True) / n)
        slope = (weights * self.votes.slope(counts, family))[:, None]
        moves = slope * residuals / np.sqrt(n * np.maximum(n - 1, 1))
        pulls = np.bincount(who.ravel(), moves.ravel())
        rng = stream(self.salted_seed, f"mix members {family}")
        noise = RowNoise(np.zeros(len(pulls), int), 1, len(self._states), min(len(pulls), 256), rng)
        variance = max(float(pulls @ pulls - np.sum(moves**2)), 0)
        return _Noise(variance, max(len(pulls) - 1, 2), noise(pulls)[:, 0])


__getattr__ = former_names(__name__)
