"""What every kind of predictor shares: each metric is a function of the same draws by group."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.keyed import sum_by
from bayes_pe.answers.rule import Rule
from bayes_pe.compat import one_thread
from bayes_pe.forecast.checks.counts import CountCheck
from bayes_pe.forecast.checks.exact import ExactCheck, check_exact
from bayes_pe.forecast.posterior import Posterior
from bayes_pe.forecast.target import Target
from bayes_pe.models.priors import group_sizes
from bayes_pe.notes import Note
from bayes_pe.votes.mistakes import Mistakes, chance_of_another_class
from bayes_pe.votes.observed import mistakes_of, score_groups
from bayes_pe.votes.table import Votes

_NUDGE = 1e-7


class Predictor(ABC):
    """Draws of a score. A size's draws never depend on which others were asked for.

    Attributes
    ----------
    largest : int or None
        The largest size that can be asked for; None if there is no end.
    observed_until : int
        The largest size whose exact score in the pilot estimates the same thing.
    member_uncertainty : bool
        Whether the draws hold the uncertainty from the draw of members.
    varies : bool
        Whether they hold the luck of a single ensemble.
    """

    largest: int | None = None
    observed_until: int
    member_uncertainty = varies = False

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.tally = posterior, posterior.tally
        self._known: dict[Any, NDArray[np.float64]] = {}
        self._checks: dict[Rule, ExactCheck] = {}

    @abstractmethod
    def _accuracy(self, sizes: NDArray[Any], rule: Rule, members: bool) -> NDArray[np.float64]:
        """`by_group` for sizes that have not been worked out yet."""

    @abstractmethod
    def of_patterns(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        """Each pattern's chance of being voted right, as (pattern, size)."""

    @abstractmethod
    def _moves(self, sizes: NDArray[Any], rule: Rule, weights: NDArray[Any]) -> NDArray[Any]:
        """`influence` on the groups' accuracies, summed with `weights`."""

    @abstractmethod
    def notes(self, sizes: NDArray[Any]) -> list[Note]:
        """What holds for these sizes only."""

    def scored(self, rule: Rule) -> Rule:
        """The nearest rule that can be forecast."""
        return rule

    def posterior_for(self, rule: Rule) -> Posterior:
        return self.posterior

    def pattern_of(self, votes: Votes) -> NDArray[np.intp]:
        """The pattern that each example has."""
        return self.tally.locate(votes.tally())[votes.counted.pattern]

    @property
    def pattern_groups(self) -> NDArray[Any]:
        return np.asarray(self.tally.group[self.tally.patterns.cell])

    def total_variance(self, moves: NDArray[Any], explained: Any, variance: Any) -> Any:
        """A forecast's variance, where the examples' `moves` explain a part of it."""
        return np.maximum(explained, variance)

    def by_group(self, sizes: NDArray[Any], rule: Rule, members: bool = True) -> NDArray[Any]:
        """Accuracy as (draw, group, size). Without `members`, their draw is left out."""
        rule, members = self.scored(rule), members and (self.member_uncertainty or self.varies)
        key = rule, members
        new = np.array([size for size in np.unique(sizes) if (key, size) not in self._known])
        if new.size:
            draws = self._accuracy(new, rule, members).transpose(2, 0, 1)
            self._known |= {(key, size): own for size, own in zip(new, draws, strict=True)}
        return np.stack([self._known[key, size] for size in sizes], axis=-1)

    def draws(self, sizes: NDArray[Any], target: Target, members: bool = True) -> NDArray[Any]:
        """The target's metric as (draw, size)."""
        accuracy, shares = self.by_group(sizes, target.rule, members), self.shares
        if target.test_size is not None:
            accuracy, shares = self._on_test_set(accuracy, sizes, target.test_size)
        return self._score(sizes, target, shares, accuracy)

    def prior_draws(self, sizes: NDArray[Any], target: Target) -> NDArray[np.float64]:
        """`draws` for fresh members on the whole population, under the model's prior alone."""
        posterior = self.posterior_for(target.rule)
        with one_thread():
            accuracy = posterior.prior_accuracy(sizes, self.scored(target.rule))
        return self._score(sizes, target, self.shares, accuracy)

    def exact_check(self, rule: Rule) -> ExactCheck:
        """The forecast against the pilot's own score. A threshold counts if classes are apart."""
        rule = rule if self.tally.split_by[1] else replace(rule, threshold=None)
        if rule not in self._checks:
            with one_thread():
                self._checks[rule] = self._check(rule)
        return self._checks[rule]

    @cached_property
    def count_check(self) -> CountCheck | None:
        """Of its model's histogram of right votes, if that predicts one."""
        return None

    def _check(self, rule: Rule) -> ExactCheck:
        return check_exact(self.tally, self.scored(rule), self.by_group)

    def _score(
        self, sizes: NDArray[Any], target: Target, shares: NDArray[Any], accuracy: NDArray[Any]
    ) -> NDArray[np.float64]:
        """The metric in each draw. The model gives the errors, and the pilot where they go."""
        tally, metric = self.tally, target.metric
        if not metric.needs_answers(tally.classes):
            return score_groups(tally, metric, shares, accuracy)
        examples = tally.by_class(tally.examples)
        another = 0.0 if tally.all_classes else chance_of_another_class(examples)
        scores = []
        for at, size in enumerate(np.split(sizes, len(sizes))):
            mistakes = self.mistakes(size, target.rule)
            drawn = mistakes.drawn(self.posterior.rng("mistakes"), len(shares), another)
            scores.append(score_groups(tally, metric, shares, accuracy[..., [at]], drawn))
        return np.hstack(scores)

    def mistakes(self, sizes: NDArray[Any], rule: Rule) -> Mistakes:
        """In the pilot. A larger vote's are taken to be those of all its votes."""
        return mistakes_of(self.tally, self.scored(rule), sizes)

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """Each group's share of all examples, as (draw, group)."""
        posterior = self.posterior
        return posterior.rng("shares").dirichlet(group_sizes(self.tally), posterior.n_draws)

    def influence(self, sizes: NDArray[Any], target: Target) -> NDArray[np.float64]:
        """How far one example of each pattern, with weight 1, moves the score: (pattern, size)."""
        tally, metric, rule = self.tally, target.metric, self.scored(target.rule)
        totals, units = tally.by_group(tally.weight), np.eye(tally.n_groups)
        shares, accuracy = totals / totals.sum(), self.by_group(sizes, rule, False).mean(axis=0)
        mistakes = self.mistakes(sizes, rule) if metric.needs_answers(tally.classes) else None
        score = partial(score_groups, tally, metric, mistakes=mistakes)
        slopes = score(shares, accuracy + _NUDGE * units[..., None]) - score(shares, accuracy)
        # A metric that is linear in the groups' accuracies has the same slopes at every size.
        linear = metric.is_linear or not metric.needs_classes
        parts = [sizes] if linear else np.split(sizes, len(sizes))
        moves = [self._moves(part, rule, slopes[:, at] / _NUDGE) for at, part in enumerate(parts)]
        # An example also raises its group's share.
        scores = score((totals + units) / (totals.sum() + 1), accuracy)
        return np.asarray(np.hstack(moves) + (scores - shares @ scores)[self.pattern_groups])

    def _moves_within(
        self, sets: NDArray[Any], sizes: NDArray[Any], rule: Rule, weights: NDArray[Any]
    ) -> NDArray[np.float64]:
        """The moves that come from a pattern's credit differing from the others' in its set."""
        tally, credit = self.tally, self.of_patterns(sizes, rule)
        mass = np.bincount(sets, tally.patterns.weight)
        means = sum_by(sets, credit, len(mass), tally.patterns.weight) / mass[:, None]
        return self._per_unit_weight(credit - means[sets], weights)

    def _per_unit_weight(self, residuals: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
        """How far each pattern's residual moves the groups' means, summed with `weights`."""
        each = weights / self.tally.by_group(self.tally.weight)
        return np.asarray(residuals * each[self.pattern_groups, None])

    def _on_test_set(
        self, accuracy: NDArray[Any], sizes: NDArray[Any], test_size: int
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each group's accuracy and share in a finite test set."""
        examples = self.posterior.rng("test set").multinomial(test_size, self.shares)
        seen = accuracy.copy()
        for column, size in enumerate(sizes):
            rng = self.posterior.rng(f"test set {size}")
            right = rng.binomial(examples, np.clip(accuracy[..., column], 0, 1))
            np.divide(right, examples, out=seen[..., column], where=examples > 0)
        # A group that the test set missed keeps its own accuracy, so that recall stays defined.
        return seen, (examples + 1e-300) / test_size


def interval(draws: NDArray[Any], ci_prob: float) -> dict[str, NDArray[np.float64]]:
    """The mean and the equal-tailed interval over the first axis."""
    lower, upper = np.quantile(draws, [(1 - ci_prob) / 2, (1 + ci_prob) / 2], axis=0)
    return {"mean": draws.mean(axis=0), "lower": lower, "upper": upper}
