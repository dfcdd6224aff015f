"""The accuracy of new members made the same way, from the model's posterior."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.inference.engines.run import one_thread
from bayes_pe.inference.posterior import Posterior
from bayes_pe.inference.predictors.influence import covariance, untempered
from bayes_pe.inference.predictors.member_noise import MemberNoise
from bayes_pe.inference.predictors.predictor import Predictor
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

    def any_right(self, sizes: NDArray[Any]) -> NDArray[np.float64]:
        posterior = self.posterior
        draws = posterior.draws if sizes.max() <= 2000 else posterior.few_draws
        passes = [posterior.model.any_right(draws, g, sizes) for g in range(self.tally.n_groups)]
        return np.asarray(self.shares.mean(axis=0) @ np.mean(passes, axis=1))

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
            pairs = [(own, untempered(self.posterior, own)) for own in map(np.copy, each)]
            return np.dstack([self._member_noise(*pair) if members else pair[1] for pair in pairs])

    def _moves(self, sizes: NDArray[Any], rule: Rule, weights: NDArray[Any]) -> NDArray[Any]:
        tally, posterior, cell = self.tally, self.posterior, self.tally.patterns.cell
        by_count = covariance(posterior.cell_log_prob, weights @ self._modelled(sizes, rule))
        moves = (by_count * (posterior.model.worth(tally) / tally.weight)[:, None])[cell]
        if posterior.model.scores_plurality:
            # What the count of right votes does not explain.
            moves += self._moves_within(cell, sizes, rule, weights)
        return np.asarray(moves)

    def _modelled(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        cuts = group_cuts(self.tally, rule)
        return self.posterior.model.accuracy(self.posterior.draws, sizes, rule, cuts)

    @cached_property
    def _member_noise(self) -> MemberNoise:
        return MemberNoise(self.posterior)
