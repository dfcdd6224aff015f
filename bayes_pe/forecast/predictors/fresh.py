"""The accuracy of new members made the same way, from the model's posterior."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.rule import AnyRight, Rule
from bayes_pe.forecast.posterior import Posterior
from bayes_pe.forecast.predictors.influence import centred, covariance
from bayes_pe.forecast.predictors.member_noise import MemberNoise
from bayes_pe.forecast.predictors.predictor import Predictor, modelled
from bayes_pe.forecast.sampling import one_thread
from bayes_pe.forecast.untempering import Untempering
from bayes_pe.notes import Note
from bayes_pe.votes.observed import group_cuts


class Fresh(Predictor):
    """The model's own accuracy, with the uncertainty from the draw of members if it is wanted."""

    def __init__(self, posterior: Posterior, member_uncertainty: bool) -> None:
        super().__init__(posterior)
        self.member_uncertainty = member_uncertainty
        # Examples that run out of votes would hold the pilot's score below the forecast.
        self.observed_until = self.tally.usual_votes

    def scored(self, rule: Rule) -> Rule:
        """Counts alone give only a strict majority."""
        if self.tally.two_sided or self.posterior.model.scores_plurality:
            return rule
        abstain = "wrong" if self.tally.patterns.abstained.any() else rule.abstain
        return replace(rule, vote="majority", abstain=abstain)

    def of_patterns(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        posterior, cuts = self.posterior, group_cuts(self.tally, rule)

        def under(rule: Rule) -> NDArray[np.float64]:
            draws = posterior.few_draws
            return posterior.model.example_accuracy(draws, self.tally, sizes, rule, cuts)

        with one_thread():
            if posterior.division is None or not rule.elects:
                return under(rule)
            return posterior.division.of_patterns(under, rule)

    def notes(self, sizes: NDArray[Any]) -> list[Note]:
        clipped = self.posterior.model.clipped(self.posterior.draws, sizes)
        message = (
            f"At size {sizes[clipped.argmax()]:,}, {clipped.max():.0%} of draws had a negative ψ "
            "that so many members cannot keep up. It was raised to the bound at each size."
        )
        return [Note("psi_clipped", message, "info")] if clipped.max() >= 0.005 else []

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        drawn = self.posterior.model.group_shares(self.posterior.draws)
        return super().shares if drawn is None else drawn

    def _accuracy(self, sizes: NDArray[Any], rule: Rule, members: bool) -> NDArray[np.float64]:
        of_size = self._with_members if members else self._of_pilots_members
        with one_thread():
            # One size at a time, so that not even rounding depends on the others.
            return np.dstack([of_size(size, rule) for size in np.split(sizes, len(sizes))])

    def _of_pilots_members(self, size: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        return self._untempered(self._modelled(size, rule))

    def _with_members(self, size: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        posterior = self.posterior
        if not self.member_uncertainty:
            return self._of_pilots_members(size, rule)
        # Past one member, pass@n has a model of its own, whose members are the pilot's.
        if posterior.model.draws_members and not (isinstance(rule, AnyRight) and size[0] > 1):
            rule = Rule() if isinstance(rule, AnyRight) else rule
            return self._untempered(modelled(posterior, posterior.fresh_draws, size, rule))
        return self._member_noise(self._swayed(size, rule), self._of_pilots_members(size, rule))

    def _swayed(self, size: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        """The draws from which the members' pull on a forecast is worked out.

        Those of pass@n span many powers of ten near 100%, so their covariance with the counts is
        noise. The main model's pass@n, up to the pilot's size, responds to the members smoothly.
        """
        if not isinstance(rule, AnyRight):
            return self._modelled(size, rule)
        group, posterior = np.arange(self.tally.n_groups), self.posterior
        within = np.full(len(group), min(size[0], self.tally.usual_votes))
        missed = posterior.model.log_prob(posterior.draws, group, within, 0 * group)
        return np.asarray(-np.expm1(missed[..., None]))

    def _moves(self, sizes: NDArray[Any], rule: Rule, weights: NDArray[Any]) -> NDArray[Any]:
        tally, posterior, cell = self.tally, self.posterior, self.tally.patterns.cell
        forecast = weights @ self._modelled(sizes, rule)
        by_count = covariance(centred(posterior.cell_log_prob), forecast)
        moves = (by_count * (posterior.model.worth(tally) / tally.weight)[:, None])[cell]
        if posterior.model.scores_plurality or posterior.division is not None:
            # What the count of right votes does not explain.
            moves += self._moves_within(cell, sizes, rule, weights)
        return np.asarray(moves)

    def _modelled(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        return modelled(self.posterior, self.posterior.draws, sizes, rule)

    @cached_property
    def _untempered(self) -> Untempering:
        return Untempering(self.posterior)

    @cached_property
    def _member_noise(self) -> MemberNoise:
        return MemberNoise(self.posterior)
