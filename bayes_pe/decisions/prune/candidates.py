"""Subsets of members, each scored and set against the full ensemble and a random subset."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT, RIGHT
from bayes_pe.answers.labels import quoted
from bayes_pe.decisions.prune.ballots import Ballots
from bayes_pe.decisions.prune.crossfit import Picks, credits, cross_fit
from bayes_pe.decisions.prune.problem import FULL, Problem
from bayes_pe.decisions.prune.urns import Urn
from bayes_pe.pickling import Stored
from bayes_pe.scoring import Credit, Estimate, Panel, best_member, scorer_of
from bayes_pe.votes.observed import pattern_credit
from bayes_pe.votes.point import point_estimate
from bayes_pe.votes.table import Votes

#: Where no cheap formula gives a random subset's credit, this many batches of subsets stand in.
_RANDOM_BATCHES, _RANDOM_BATCH = 8, 16


@dataclass(frozen=True, eq=False, repr=False)
class Candidate(Stored):
    """A subset of members, and what it will score on new examples.

    Attributes
    ----------
    name : str
        The method that chose it, the name that the user gave it, or ``"all"``.
    members : tuple of int
        Column positions, ascending.
    selected : bool
        Whether these votes chose it, so that `estimate` is corrected for selection.
    estimate : Estimate
        Its ``mean`` and ``interval(ci_prob)``.
    uncorrected : float
        Its score on the examples at hand.
    prob_within : float
        The chance that it is no more than the tolerance worse than the full ensemble.
    random, prob_beats_random : float
        The mean score of a random subset of its size, and the chance that it is better. That
        chance is NaN for the full ensemble.
    cost : float or None
        The sum of its members' costs on one example.
    draws : ndarray, (draw,)
        Its score on new examples, drawn jointly with every other candidate's.
    picks : Picks or None
        What the search chose; None for a subset that no search made.
    """

    name: str
    members: tuple[int, ...]
    selected: bool
    estimate: Estimate
    uncorrected: float
    prob_within: float
    random: float
    prob_beats_random: float
    cost: float | None
    votes: Votes = field(repr=False)
    draws: NDArray[np.float64] = field(repr=False)
    picks: Picks | None = field(repr=False)
    seed: int = field(repr=False)

    def __repr__(self) -> str:
        lower, upper = self.estimate.interval(0.9)
        return (
            f"<Candidate: {self.size:,} of {self.votes.n_members:,} members "
            f"({quoted(self.names, 12)}), expected to score {self.estimate.mean:.3f} on new "
            f"examples (90% interval {lower:.3f} to {upper:.3f})>"
        )

    @property
    def size(self) -> int:
        return len(self.members)

    @property
    def names(self) -> list[str]:
        assert self.votes.members is not None
        return [self.votes.members[j] for j in self.members]

    @property
    def label(self) -> str:
        return self.name if self.picks is None else f"{self.name} {self.size}"

    def fair_votes(self) -> Votes:
        """Its votes, or if these examples chose it, the cross-fitted ones that stand for them."""
        return self.picks.unseen(self.votes) if self.picks and self.selected else self._own_votes()

    @cached_property
    def urn(self) -> Urn:
        urn, picks = Urn.of(self.fair_votes(), self.seed), self.picks
        if picks is None or not self.selected:
            return urn
        folds = picks.members[np.unique(picks.fold[picks.typical])]
        return urn.widened([self.votes.select(members) for members in folds], self.seed)

    @cached_property
    def diversity(self) -> tuple[float, float]:
        """The members' mean accuracy p and correlation ρ on the examples at hand, or NaN."""
        votes = self._own_votes()
        tally = votes.tally()
        if not tally.weight[tally.n > 0].any():
            return np.nan, np.nan
        estimate = point_estimate(votes)
        return estimate.p, estimate.rho if self.size > 1 else np.nan

    def row(self, ci_prob: float) -> dict[str, Any]:
        """Its figures, by column name."""
        lower, upper = self.estimate.interval(ci_prob)
        return {
            "mean": self.estimate.mean,
            "lower": lower,
            "upper": upper,
            "uncorrected": self.uncorrected,
            "random": self.random,
            "prob_beats_random": self.prob_beats_random,
            "prob_within": self.prob_within,
            **({} if self.cost is None else {"cost": self.cost}),
        }

    def _own_votes(self) -> Votes:
        return self.votes if self.size == self.votes.n_members else self.votes.select(self.members)


class SubsetScorer:
    """Makes and scores the candidates of one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.ballots = Ballots(problem.votes, problem.rule, problem.metric)
        self.scorer = scorer_of(
            problem.votes, problem.metric, self.ballots.soft, problem.draws_seed
        )
        self._everyone = tuple(range(self.ballots.n_members))
        soft = self.ballots.soft
        if self.scorer.needs_answers:
            outcome = next(self._outcomes([np.array([self._everyone])]))
        else:
            outcome = self._credit(problem.votes).T if soft is None else soft.as_cast()
        self.full_credit = self.scorer.credit(outcome)[0]
        self._search_weights = self.scorer.search_weights(outcome[0])
        sizes = sorted({*problem.sizes, *map(len, problem.subsets.values())})
        self.random_credit = dict(zip(sizes, self._random_credit(sizes), strict=True))
        self._full = self.scorer.forecast(Credit(self.full_credit), str(self._everyone))
        self._random_draws: dict[int, NDArray[np.float64]] = {}

    def full(self) -> Candidate:
        return self._candidate(FULL, self._everyone, Credit(self.full_credit))

    def named(self, name: str) -> Candidate:
        members = self.problem.subsets[name]
        credit = self.scorer.credit(next(self._outcomes([np.array([members])])))[0]
        return self._candidate(name, members, Credit(credit))

    def path(self, method: str, tick: Callable[[], object] = lambda: None) -> list[Candidate]:
        """What a method chooses at each size."""
        weights = self._search_weights
        found = cross_fit(self.problem, method, self.ballots, self.scorer, weights, tick)
        return self.scored(method, *found)

    def scored(
        self, method: str, found: Sequence[NDArray[np.intp]], fold: NDArray[np.intp]
    ) -> list[Candidate]:
        """The candidates of a search that has been run."""
        path, examples = [], np.arange(fold.shape[1])
        for members, earned in zip(found, self._outcomes(found), strict=True):
            unseen = self.scorer.credit(earned[fold, examples])
            credit = Credit(self.scorer.credit(earned[:1])[0], unseen)
            typical = np.abs((unseen - credit.fair) @ self.scorer.weights).argmin()
            picks, chosen = Picks(members, fold, int(typical)), tuple(sorted(members[0].tolist()))
            path.append(self._candidate(method, chosen, credit, picks))
        return path

    def random_draws(self, size: int) -> NDArray[np.float64]:
        """The mean score of a random subset, drawn jointly with the candidates'."""
        if size not in self._random_draws:
            credit = Credit(self.random_credit[size])
            self._random_draws[size] = self.scorer.forecast(credit, f"random {size}")[1]
        return self._random_draws[size]

    def lowered(self, candidate: Candidate, bias: float) -> Candidate:
        """The candidate without a selection bias, which is in the metric's own unit."""
        step = -self.problem.metric.sign * self.scorer.share_of_range(bias)
        estimate = candidate.estimate.moved(step)
        draws = estimate.ranked_as(candidate.draws)
        return replace(
            candidate, estimate=estimate, draws=draws, **self._odds(draws, candidate.size)
        )

    def _candidate(
        self, name: str, members: tuple[int, ...], credit: Credit, picks: Picks | None = None
    ) -> Candidate:
        scorer, size = self.scorer, len(members)
        whole = size == self.ballots.n_members
        if whole:
            estimate, draws = self._full
        elif size == 1 and picks is not None and self.problem.pooled:
            alone = scorer.forecast(Credit(credit.seen), str(members))
            estimate, draws = best_member(self._panel, members[0], *alone, self._full[1])
        else:
            estimate, draws = scorer.forecast(credit, str(members))
        return Candidate(
            name,
            members,
            picks is not None and not whole,
            estimate,
            uncorrected=scorer.as_cast(credit.seen),
            random=scorer.score(self.full_credit if whole else self.random_credit[size]),
            cost=self.problem.cost(members),
            votes=self.problem.votes,
            draws=draws,
            picks=picks,
            seed=self.problem.draws_seed,
            **self._odds(draws, size),
        )

    def _odds(self, draws: NDArray[np.float64], size: int) -> dict[str, Any]:
        if size == self.ballots.n_members:
            return {"prob_within": 1.0, "prob_beats_random": np.nan}
        return {
            "prob_within": self.scorer.chance_ahead(draws, self._full[1], self.problem.within),
            "prob_beats_random": self.scorer.chance_ahead(draws, self.random_draws(size)),
        }

    @cached_property
    def _panel(self) -> Panel:
        return Panel(self.scorer, self.ballots.by_member[RIGHT], self.ballots.soft)

    def _outcomes(self, subsets: Iterable[NDArray[np.intp]]) -> Iterator[NDArray[np.float64]]:
        return credits(self.ballots, subsets, self.scorer.needs_answers)

    def _credit(self, votes: Votes, sizes: NDArray[Any] | None = None) -> NDArray[np.float64]:
        return pattern_credit(votes.tally(), self.problem.rule, sizes)[votes.counted.pattern]

    def _random_credit(self, sizes: Sequence[int]) -> NDArray[np.float64]:
        """The mean credit of a random subset, as (size, example)."""
        ballots = self.ballots
        by_counts = ballots.rivals is None and ballots.soft is None and ABSENT not in ballots.marks
        if by_counts and not self.scorer.needs_answers:
            return self.scorer.credit(self._credit(self.problem.votes, np.array(sizes)).T)
        rng = np.random.default_rng([self.problem.seed, 1])
        total = np.zeros((len(sizes), ballots.n_examples))
        for _ in range(_RANDOM_BATCHES):
            # Even spacing round a shuffled ring uses all the members about equally often.
            ring = rng.permutation(ballots.n_members)
            starts = np.arange(_RANDOM_BATCH)[:, None] * len(ring) // _RANDOM_BATCH
            members = ring[(starts + np.arange(sizes[-1])) % len(ring)]
            outcomes = self._outcomes(members[:, :n] for n in sizes)
            total += [self.scorer.credit(own).mean(axis=0) for own in outcomes]
        return total / _RANDOM_BATCHES
