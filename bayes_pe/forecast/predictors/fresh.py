"""The accuracy of new members made the same way: their mean, one ensemble, or one new run."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.keyed import sum_by
from bayes_pe.answers.rule import AnyRight, Rule
from bayes_pe.compat import one_thread
from bayes_pe.forecast.checks.counts import CountCheck, check_counts
from bayes_pe.forecast.corrections import MemberNoise, Untempering, centred, covariance
from bayes_pe.forecast.posterior import CountPosterior
from bayes_pe.forecast.predictors.predictor import Predictor
from bayes_pe.forecast.target import Target
from bayes_pe.notes import Note
from bayes_pe.progress import shown
from bayes_pe.votes.observed import group_cuts, group_means


class Fresh(Predictor):
    """The model's own accuracy, with the uncertainty from the draw of members if it is wanted."""

    posterior: CountPosterior

    def __init__(self, posterior: CountPosterior, member_uncertainty: bool) -> None:
        super().__init__(posterior)
        self.member_uncertainty = member_uncertainty
        # Examples that run out of votes would hold the pilot's score below the forecast.
        self.observed_until = self.tally.usual_votes

    def scored(self, rule: Rule) -> Rule:
        """Counts alone give only a strict majority."""
        if self.tally.two_sided or self.posterior.internal.scores_plurality:
            return rule
        abstain = "wrong" if self.tally.patterns.abstained.any() else rule.abstain
        return replace(rule, vote="majority", abstain=abstain)

    def of_patterns(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        posterior, cuts = self.posterior, group_cuts(self.tally, rule)

        def under(rule: Rule) -> NDArray[np.float64]:
            return posterior.thinned.example_accuracy(sizes, rule, cuts)

        with one_thread():
            if posterior.splitting is None or not rule.elects:
                return under(rule)
            return posterior.splitting.of_patterns(under, rule)

    def notes(self, sizes: NDArray[Any]) -> list[Note]:
        clipped = self.posterior.predictive.clipped(sizes)
        message = (
            f"At size {sizes[clipped.argmax()]:,}, {clipped.max():.0%} of draws had a negative ψ "
            "that so many members cannot keep up. It was raised to the bound at each size."
        )
        return [Note("psi_clipped", message, "info")] if clipped.max() >= 0.005 else []

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        drawn = self.posterior.predictive.group_shares()
        return super().shares if drawn is None else drawn

    @cached_property
    def count_check(self) -> CountCheck:
        with one_thread():
            return check_counts(self.posterior)

    def _accuracy(self, sizes: NDArray[Any], rule: Rule, members: bool) -> NDArray[np.float64]:
        of_size = self._with_members if members else self._of_pilots_members
        with one_thread():
            # One size at a time, so that not even rounding depends on the others.
            each = shown(np.split(sizes, len(sizes)), "Forecasting")
            return np.dstack([of_size(size, rule) for size in each])

    def _of_pilots_members(self, size: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        return self._untempered(self._modelled(size, rule))

    def _with_members(self, size: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        posterior = self.posterior
        if not self.member_uncertainty:
            return self._of_pilots_members(size, rule)
        # Past one member, pass@n has a model of its own, whose members are the pilot's.
        if posterior.model.draws_members and not (isinstance(rule, AnyRight) and size[0] > 1):
            rule = Rule() if isinstance(rule, AnyRight) else rule
            return self._untempered(posterior.accuracy(posterior.fresh, size, rule))
        return self._member_noise(self._responsive(size, rule), self._of_pilots_members(size, rule))

    def _responsive(self, size: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        """The draws from which the members' pull on a forecast is worked out.

        Those of pass@n span many powers of ten near 100%, so their covariance with the counts is
        noise. The main model's pass@n, up to the pilot's size, responds to the members smoothly.
        """
        if not isinstance(rule, AnyRight):
            return self._modelled(size, rule)
        within = min(size[0], self.tally.usual_votes)
        missed = self.posterior.predictive.log_prob(np.arange(self.tally.n_groups), within, 0)
        return np.asarray(-np.expm1(missed[..., None]))

    def _moves(self, sizes: NDArray[Any], rule: Rule, weights: NDArray[Any]) -> NDArray[Any]:
        tally, posterior, cell = self.tally, self.posterior, self.tally.patterns.cell
        forecast = weights @ self._modelled(sizes, rule)
        by_count = covariance(centred(posterior.cell_log_prob), forecast)
        moves = (by_count * (posterior.capped / tally.weight)[:, None])[cell]
        if posterior.internal.scores_plurality or posterior.splitting is not None:
            # What the count of right votes does not explain.
            moves += self._moves_within(cell, sizes, rule, weights)
        return np.asarray(moves)

    def _modelled(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        return self.posterior.accuracy(self.posterior.predictive, sizes, rule)

    @cached_property
    def _untempered(self) -> Untempering:
        return Untempering(self.posterior)

    @cached_property
    def _member_noise(self) -> MemberNoise:
        return MemberNoise(self.posterior)


class OneEnsemble(Fresh):
    """Named members: what `Fresh` gives, and the luck of the members that are drawn."""

    varies = True

    def _with_members(self, size: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        mean = super()._with_members(size, rule)
        return self._member_noise.of_one(self._responsive(size, rule), mean, size[0])


class SameExamples(Fresh):
    """Anonymous samples: the mean score of new ones on the examples at hand.

    Each example has a chance c of a right vote, given its own votes, and the score is their mean.
    The score on new examples is that, plus the mean of c over the population less its mean here. So
    an example moves this score by its influence on that one, less its own c.
    """

    def __init__(self, posterior: CountPosterior) -> None:
        super().__init__(posterior, member_uncertainty=False)
        self._chances: dict[tuple[Rule, int], NDArray[np.float64]] = {}

    def of_patterns(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        if new := [size for size in sizes if (rule, size) not in self._chances]:
            chances = super().of_patterns(np.array(new), rule).T
            self._chances |= {(rule, n): own for n, own in zip(new, chances, strict=True)}
        return np.column_stack([self._chances[rule, size] for size in sizes])

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        shares = self.tally.by_group(self.tally.weight) / self.tally.weight.sum()
        return np.tile(shares, (self.posterior.n_draws, 1))

    def _accuracy(self, sizes: NDArray[Any], rule: Rule, members: bool) -> NDArray[np.float64]:
        tally, fresh = self.tally, super()._accuracy(sizes, rule, False)
        group, chances = self.pattern_groups, self.of_patterns(sizes, rule)
        totals, centre = tally.by_group(tally.weight), group_means(tally, chances)
        moves = super()._moves(sizes, rule, np.ones(tally.n_groups)) * totals[group, None]
        moves -= group_means(tally, moves)[group]
        effective = tally.by_group(tally.effective)[:, None]
        explained, left = (
            group_means(tally, part**2) / effective
            for part in (moves, moves - chances + centre[group])
        )
        variance = left + np.maximum(fresh.var(axis=0) - explained, 0)
        deviations = (fresh - fresh.mean(axis=0)) * np.sqrt(variance / (fresh.var(axis=0) + 1e-300))
        # Past the pilot, pass@n rests on a model of the unsolved that the chances do not hold.
        centre = np.where(isinstance(rule, AnyRight) & (sizes > 1), fresh.mean(axis=0), centre)
        return np.asarray(np.clip(centre + deviations, 0, 1))

    def influence(self, sizes: NDArray[Any], target: Target) -> NDArray[np.float64]:
        """Two models' reruns share their examples, but none of their noise."""
        return np.zeros((len(self.tally.patterns.cell), len(sizes)))


class Rerun(SameExamples):
    """One such run: each example is then right or not, with its own chance."""

    varies = True

    def __init__(self, mean: SameExamples) -> None:
        super().__init__(mean.posterior)
        self._mean, self._chances = mean, mean._chances

    def _accuracy(self, sizes: NDArray[Any], rule: Rule, members: bool) -> NDArray[np.float64]:
        tally, mean = self.tally, self._mean.by_group(sizes, rule)
        if not members:
            return mean
        chances, squared = self.of_patterns(sizes, rule).clip(0, 1), tally.patterns.mass[:, 2]
        variance = sum_by(self.pattern_groups, chances * (1 - chances), tally.n_groups, squared)
        rngs = [self.posterior.rng(f"one {size}") for size in sizes]
        normal = np.dstack([rng.standard_normal(mean.shape[:2]) for rng in rngs])
        own_noise = normal * np.sqrt(variance) / tally.by_group(tally.weight)[:, None]
        return np.asarray(np.clip(mean + own_noise, 0, 1))
