"""A question about weights, checked once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT
from bayes_pe.answers.rule import Rule
from bayes_pe.arguments import check_amount, check_choice, check_probability, check_seed
from bayes_pe.build.estimators import own_vote
from bayes_pe.errors import InputError
from bayes_pe.metrics.metric import Metric
from bayes_pe.notes import Note
from bayes_pe.scoring import Panel, Scorer, scorer_of
from bayes_pe.scoring.choosing import (
    affordable,
    check_named,
    check_needs_truth,
    given_weights,
    member_prices,
)
from bayes_pe.scoring.weights import Scores, has_scores
from bayes_pe.seeds import salted
from bayes_pe.votes.columns import no_truth
from bayes_pe.votes.observed import agreed, make_rule
from bayes_pe.votes.table import Votes
from bayes_pe.votes.weighted import WeightedBallots

WeightEngine = Literal["hmc", "nutpie", "pymc"]


@dataclass(frozen=True, eq=False)
class WeighProblem:
    """The checked arguments of `bayes_pe.weigh`. Build one with `pose`.

    Attributes
    ----------
    given : ndarray, (member,), or None
        The user's own weights, summing to 1.
    prices : ndarray, (member,), or None
        What each member costs on an example, on average: nothing where it is not asked.
    pooled : bool
        Whether what the examples chose is shrunk, and the seed salted. It is False in what earlier
        releases stored, so that those results keep their figures and their advice.
    scores : Scores or None
        What the votes' scores count for, once that has been learned.
    """

    votes: Votes
    given: NDArray[np.float64] | None
    metric: Metric
    rule: Rule
    prices: NDArray[np.float64] | None
    budget: float | None
    within: float
    prob: float
    engine: WeightEngine
    seed: int
    notes: tuple[Note, ...]
    pooled: bool = False
    scores: Scores | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """Samples are known by their places."""
        return self.votes.members or tuple(map(str, range(self.votes.n_members)))

    @property
    def anonymous(self) -> bool:
        return self.votes.members is None

    @property
    def by_member(self) -> bool:
        """Whether each member's weight is learned."""
        return self.given is None and not self.anonymous

    @cached_property
    def plain(self) -> WeightedBallots:
        """Whatever their scores."""
        return WeightedBallots(self.votes, self.rule, self.metric)

    @cached_property
    def ballots(self) -> WeightedBallots:
        return self.scored(self.plain)

    def scored(self, ballots: WeightedBallots, slope: float | None = None) -> WeightedBallots:
        return ballots if self.scores is None else self.scores.applied(ballots, slope)

    @cached_property
    def draws_seed(self) -> int:
        return salted(self.seed, self.votes.tally()) if self.pooled else self.seed

    @cached_property
    def scorer(self) -> Scorer:
        return scorer_of(self.votes, self.metric, self.ballots.soft, self.draws_seed)

    @cached_property
    def panel(self) -> Panel:
        return Panel(self.scorer, self.ballots.right, self.ballots.soft)

    @property
    def vote_prices(self) -> NDArray[np.float64] | None:
        """What each member costs when it is asked."""
        shares = np.maximum(_shares_asked(self.votes), 1e-300)
        return None if self.prices is None else self.prices / shares

    def affords(self, costs: Any) -> NDArray[np.bool_]:
        return np.asarray(affordable(costs, np.inf if self.budget is None else self.budget))


def pose(
    votes: Any,
    weights: Any,
    *,
    metric: Any,
    costs: Any,
    budget: Any,
    within: Any,
    prob: Any,
    engine: Any,
    seed: Any,
    **rule: Any,
) -> WeighProblem:
    """Check the arguments of `bayes_pe.weigh`."""
    samples = isinstance(votes, Votes) and votes.members is None and has_scores(votes)
    if not samples:
        check_named(votes, "Weighting")
    elif not votes.has_truth:
        raise no_truth("weighting has nothing to go by")
    elif any(value is not None for value in (weights, costs, budget)):
        raise InputError(
            "These votes are anonymous samples, which only their scores tell apart. Leave out "
            "weights=, costs= and budget=."
        )
    if hasattr(weights, "fit"):
        weights, vote = own_vote(weights)
        rule["rule"] = rule.get("rule") or vote
    check_needs_truth(Metric.parse(metric), "Weighting")
    scored = make_rule(votes.kind, **rule)
    metric, scored = agreed(Metric.parse(metric), scored, rule.get("rule"), votes.classes)
    if not scored.elects:
        raise InputError(
            f"{metric} asks only which votes are right, so weights cannot change it. Use another "
            "metric, or prune."
        )
    if votes.voters is not None and (scored.soft or np.ndim(votes.costs) == 2):
        votes = votes.select(range(votes.n_members))
    budget = None if budget is None else check_amount(budget, "budget")
    prices, notes = (None, []) if samples else member_prices(votes, costs, budget is not None)
    if prices is not None:
        prices = prices * _shares_asked(votes)
    if budget is not None and weights is not None:
        raise InputError.of(
            "budget", "drops members, and weights= are scored as given. Leave one out."
        )
    if budget is not None and prices is not None and not affordable(prices.min(), budget):
        raise InputError.of(
            "budget",
            f"is {budget:,.10g}, but the cheapest member costs {prices.min():,.10g}. "
            "Raise the budget.",
        )
    check_choice(engine, "engine", get_args(WeightEngine))
    return WeighProblem(
        votes,
        None if weights is None else given_weights(weights, votes.members),
        metric,
        scored,
        prices,
        budget,
        check_amount(within, "within"),
        check_probability(prob, "prob"),
        engine,
        check_seed(seed),
        tuple(notes),
        pooled=True,
    )


def _shares_asked(votes: Votes) -> NDArray[np.float64]:
    assert votes.answers is not None
    asked = votes.answers != ABSENT
    if votes.voters is None:
        return np.asarray(asked.mean(axis=0))
    return np.asarray(np.bincount(votes.voters[asked], minlength=votes.n_members) / len(votes))
