"""The score of the members at hand on new examples. No urn is needed, only more examples."""

from abc import abstractmethod
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.rule import Rule
from bayes_pe.forecast.posterior import Posterior
from bayes_pe.forecast.predictors.predictor import Predictor
from bayes_pe.forecast.predictors.soft import Soft
from bayes_pe.forecast.target import Target
from bayes_pe.metrics.metric import Metric
from bayes_pe.metrics.recalls import Accuracy
from bayes_pe.notes import Note
from bayes_pe.scoring import Credit, Scorer, scorer_of
from bayes_pe.seeds import salted
from bayes_pe.votes.observed import pattern_credit, pattern_elected, require_at_hand
from bayes_pe.votes.soft import SoftBallots
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

#: Every size shares the prior's one example, as it does the others.
_NAME = "at hand"


class HeldOut(Predictor):
    """Each example's exact credit, scored as pruning and weighting score theirs.

    Of the posterior, only its tally, seed and number of draws are used. `metric` is what is
    averaged within a group.
    """

    metric: Metric = Accuracy()

    def __init__(self, whole: Tally, group: NDArray[Any]) -> None:
        self.largest = self.observed_until = whole.max_votes
        self._whole, self._group = whole, group
        self._seed = salted(self.posterior.seed, whole)
        self._scorer, self._draws = cache(self._new_scorer), cache(self._new_draws)

    @abstractmethod
    def _new_scorer(self, metric: Metric) -> Scorer:
        """Of the rows that `_row_values` has."""

    @abstractmethod
    def _row_values(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        """The mean over subsets of each size, as (row, size)."""

    @abstractmethod
    def _elected(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        """Each class's chance of being the answer, as (size, row, class)."""

    def draws(self, sizes: NDArray[Any], target: Target, members: bool = True) -> NDArray[Any]:
        if target.test_size is not None:
            return super().draws(sizes, target, members)
        return self._draws(tuple(sizes), self.scored(target.rule), target.metric).copy()

    def _accuracy(self, sizes: NDArray[Any], rule: Rule, members: bool) -> NDArray[np.float64]:
        if self.tally.n_groups == 1:
            return self._draws(tuple(sizes), rule, self.metric)[:, None]
        scorer, values = self._scorer(self.metric), self._row_values(sizes, rule)
        return np.dstack([scorer.by_part(credit, self._group, _NAME) for credit in values.T])

    def _new_draws(self, sizes: tuple[int, ...], rule: Rule, metric: Metric) -> NDArray[np.float64]:
        scorer = self._scorer(metric)
        if scorer.needs_answers:
            require_at_hand(self._whole, np.array(sizes))
            credits = scorer.credit(self._elected(np.array(sizes), rule))
        else:
            credits = scorer.credit_of_values(self._row_values(np.array(sizes), rule).T)
        return np.column_stack([scorer.forecast(Credit(credit), _NAME)[1] for credit in credits])


class AtHand(HeldOut):
    """Hard votes. The rows are the patterns of the `whole` tally, which tells every class apart."""

    def __init__(self, posterior: Posterior, whole: Tally) -> None:
        Predictor.__init__(self, posterior)
        super().__init__(whole, self.tally.groups_of(whole)[whole.group[whole.patterns.cell]])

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

    def _new_scorer(self, metric: Metric) -> Scorer:
        return scorer_of(self._whole, metric, None, self._seed, self.posterior.n_draws)

    def _row_values(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        require_at_hand(self._whole, sizes)
        return pattern_credit(self._whole, rule, sizes)

    def _elected(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        return pattern_elected(self._whole, rule, sizes)

    def _moves(self, sizes: NDArray[Any], rule: Rule, weights: NDArray[Any]) -> NDArray[Any]:
        return self._moves_within(self.pattern_groups, sizes, rule, weights)


class SoftAtHand(HeldOut, Soft):
    """Soft votes. The rows are the examples."""

    def __init__(self, posterior: Posterior, votes: Votes, metric: Metric) -> None:
        Soft.__init__(self, posterior, votes, metric)
        super().__init__(votes.tally(), self.pattern_groups)

    def of_patterns(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        require_at_hand(self.tally, sizes)
        return self._values(sizes, rule)

    def _new_scorer(self, metric: Metric) -> Scorer:
        ballots = SoftBallots(self.votes, self.metric, self.scored(Rule()))
        return scorer_of(self.votes, metric, ballots, self._seed, self.posterior.n_draws)

    def _row_values(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        return self.of_patterns(sizes, rule)

    def _elected(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        return SoftBallots(self.votes, self.metric, rule).mean_elected(sizes)

    def _moves(self, sizes: NDArray[Any], rule: Rule, weights: NDArray[Any]) -> NDArray[Any]:
        values = self.of_patterns(sizes, rule)
        return self._per_unit_weight(self.examples.residuals(values), weights)
