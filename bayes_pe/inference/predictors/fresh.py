"""The accuracy of new members made the same way, from the model's posterior."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.inference.engines.run import one_thread
from bayes_pe.inference.posterior import Posterior
from bayes_pe.inference.predictors.influence import Untempering, centred, covariance
from bayes_pe.inference.predictors.member_noise import MemberNoise
from bayes_pe.inference.predictors.predictor import Predictor, modelled
from bayes_pe.notes import Note
from bayes_pe.votes import Rule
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
        with one_thread():
            return posterior.model.example_accuracy(
                posterior.few_draws, self.tally, sizes, rule, cuts
            )

    def notes(self, sizes: NDArray[Any]) -> list[Note]:
        clipped = self.posterior.model.clipped(self.posterior.draws, sizes)
        message = (
            f"At size {sizes[clipped.argmax()]:,}, {clipped.max():.0%} of draws had a negative ψ "
            "that so many members cannot keep up. It was raised to the bound at each size."
        )
        return [Note("psi_clipped", message, "info")] if clipped.max() >= 0.005 else []

    def _accuracy(self, sizes: NDArray[Any], rule: Rule, members: bool) -> NDArray[np.float64]:
        with one_thread():
            # One size at a time, so that not even rounding depends on the others.
            each = np.split(self._modelled(sizes, rule), len(sizes), axis=2)
            pairs = [(own, self._untempered(own)) for own in map(np.copy, each)]
            if not members:
                return np.dstack([pair[1] for pair in pairs])
            return np.dstack([self._with_members(*p, n) for p, n in zip(pairs, sizes, strict=True)])

    def _with_members(self, modelled: NDArray[Any], accuracy: NDArray[Any], size: int) -> Any:
        return self._member_noise(modelled, accuracy) if self.member_uncertainty else accuracy

    def _moves(self, sizes: NDArray[Any], rule: Rule, weights: NDArray[Any]) -> NDArray[Any]:
        tally, posterior, cell = self.tally, self.posterior, self.tally.patterns.cell
        forecast = weights @ self._modelled(sizes, rule)
        by_count = covariance(centred(posterior.cell_log_prob), forecast)
        moves = (by_count * (posterior.model.worth(tally) / tally.weight)[:, None])[cell]
        if posterior.model.scores_plurality:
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
