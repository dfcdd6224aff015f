"""The accuracy of the members at hand on new examples. No urn is needed, only more examples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.inference.posterior import Posterior
from bayes_pe.inference.predictors.predictor import Predictor
from bayes_pe.notes import Note
from bayes_pe.scoring.row_noise import RowNoise
from bayes_pe.votes import Rule
from bayes_pe.votes.observed import group_means, pattern_credit, require_at_hand

#: Past this many patterns their Dirichlet weights are as good as normal.
_MANY = 2000


class AtHand(Predictor):
    """The Bayesian bootstrap of each pattern's exact credit.

    Each group also gets half an example that is always right and half of one that is always wrong,
    so that with credits of 0 and 1 this is Jeffreys' posterior. Of the posterior, only its tally,
    seed and number of draws are used.
    """

    def __init__(self, posterior: Posterior) -> None:
        super().__init__(posterior)
        self.largest = self.observed_until = self.tally.max_votes

    def of_patterns(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        require_at_hand(self.tally, sizes)
        return pattern_credit(self.tally, rule, sizes)

    def notes(self, sizes: NDArray[Any]) -> list[Note]:
        short = int(self.tally.examples[self.tally.n < sizes.max()].sum())
        message = f"{short:,} examples have under {sizes.max()} votes, and use all that they have."
        return [Note("short_rows", message, "info")] if short else []

    def total_variance(self, moves: NDArray[Any], explained: Any, variance: Any) -> Any:
        # Beside the examples there is only the prior, which is worth half of the weightiest.
        return np.where(explained > 0, explained + 0.5 * np.max(moves**2, axis=0), variance)

    def _accuracy(self, sizes: NDArray[Any], rule: Rule, members: bool) -> NDArray[np.float64]:
        tally, draws, rng = self.tally, self.posterior.n_draws, self.posterior.rng("at hand")
        credit, cell = self.of_patterns(sizes, rule), tally.patterns.cell
        group = tally.group[cell]
        effective = tally.effective_patterns
        right, wrong = rng.standard_gamma(0.5, (2, draws, tally.n_groups, 1))
        if len(effective) > _MANY:
            total, means = tally.by_group(tally.effective)[:, None], group_means(tally, credit)
            noise = RowNoise(group, tally.n_groups, draws, 1024, rng)
            earned = total * means + noise((credit - means[group]) * np.sqrt(effective)[:, None])
        else:
            weights = rng.standard_gamma(effective, (draws, len(effective)))
            parts = [group == code for code in range(tally.n_groups)]
            total = np.stack([weights[:, part].sum(axis=1, keepdims=True) for part in parts], 1)
            earned = np.stack([weights[:, part] @ credit[part] for part in parts], axis=1)
        return np.clip((earned + right) / (total + right + wrong), 0, 1)

    def _moves(self, sizes: NDArray[Any], rule: Rule, weights: NDArray[Any]) -> NDArray[Any]:
        return self._moves_within(self.pattern_groups, sizes, rule, weights)
