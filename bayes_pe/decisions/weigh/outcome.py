"""The answer to a question about weights."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.decisions.prune.advice import metric_notes
from bayes_pe.decisions.weigh import posterior
from bayes_pe.decisions.weigh.learn import Learned, learn
from bayes_pe.decisions.weigh.problem import WeighProblem
from bayes_pe.inference.engines.run import one_thread
from bayes_pe.inference.sample import Sample
from bayes_pe.notes import Note
from bayes_pe.policy.making import of_members
from bayes_pe.policy.procedure import Procedure
from bayes_pe.scoring import Credit, Estimate
from bayes_pe.votes.probabilities import notes_for

VoteName = Literal["weighted", "equal", "best"]


@dataclass(frozen=True, eq=False)
class Scored:
    """One way to vote.

    Attributes
    ----------
    uncorrected : float
        Its score on the examples at hand.
    draws : ndarray, (draw,)
        Its score on new examples, drawn jointly with the other ways'.
    cost : float or None
        What its members cost together on one example.
    """

    estimate: Estimate
    uncorrected: float
    draws: NDArray[np.float64]
    cost: float | None


@dataclass(frozen=True, eq=False)
class Weighing:
    """The weights, and what they are worth. Build one with `solve`."""

    problem: WeighProblem
    learned: Learned

    @property
    def weights(self) -> NDArray[np.float64]:
        return np.asarray(self.learned.weights[0] / self.learned.weights[0].sum())

    @property
    def best_member(self) -> str:
        return self.problem.names[self.learned.best[0]]

    @cached_property
    def scored(self) -> dict[VoteName, Scored]:
        members, given = self.problem.votes.n_members, self.problem.given
        alone = (self.learned.best[:, None] == np.arange(members)).astype(float)
        ways: dict[VoteName, NDArray[Any]] = {
            "weighted": self.learned.weights if given is None else given[None],
            "equal": np.ones((1, members)),
            "best": alone,
        }
        return {name: self._score(weights) for name, weights in ways.items()}

    @cached_property
    def undropped(self) -> Scored | None:
        """The weighted vote of all the members, if costs dropped some."""
        if self.problem.given is not None or self.weights.all():
            return None
        return self._score(self.learned.model(self.problem).weights(self.learned.points[:, :-1]))

    @cached_property
    def sample(self) -> Sample:
        return posterior.sample(self.problem, self.learned)

    def prob_beats(self, name: VoteName, other: VoteName) -> float:
        return self.problem.scorer.chance_ahead(self.scored[name].draws, self.scored[other].draws)

    @cached_property
    def recommended(self) -> VoteName:
        """The weighted vote, if it is cheaper than the equal one or sure to beat it.

        A weighted vote that one member always carries is that member alone.
        """
        problem, equal = self.problem, self.scored["equal"]
        cheaper = self.undropped is not None
        if cheaper or self.prob_beats("weighted", "equal") >= problem.prob:
            lead = self.scored["weighted"].estimate.mean - self.scored["best"].estimate.mean
            own = self.weights[self.learned.best[0]]
            carried = own == 1 or (own > 0.5 and abs(lead) < 1e-12)
            beaten = self.prob_beats("best", "weighted") >= problem.prob
            return "best" if carried or beaten else "weighted"
        behind = self.prob_beats("best", "equal") >= problem.prob
        return "best" if behind or not problem.affords(equal.cost or 0) else "equal"

    @property
    def deployed(self) -> VoteName:
        """Weights that are not sure to help are still the best guess, and a user's are theirs."""
        return "best" if self.recommended == "best" and self.problem.given is None else "weighted"

    def weights_of(self, vote: VoteName) -> NDArray[np.float64]:
        """Each member's share of that vote."""
        if vote == "weighted":
            return self.weights
        members = np.arange(len(self.weights))
        return (
            np.full(len(members), 1 / len(members))
            if vote == "equal"
            else 1.0 * (members == self.learned.best[0])
        )

    def procedure(self, vote: VoteName) -> Procedure:
        problem, weights = self.problem, self.weights_of(vote)
        newcomer = 0.0 if vote == "best" else float(np.median(weights))
        return of_members(
            problem.votes, problem.rule, weights, problem.vote_prices, problem.seed, newcomer
        )

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        problem = self.problem
        # What the votes say of their members concerns an equal vote, or a forecast of more.
        notes = [n for n in notes_for(problem.rule, problem.votes.notes) if n.kind != "member"]
        notes += [*problem.notes, *metric_notes(problem.votes, problem.scorer)]
        for other, words in (("equal", "the equal vote"), ("best", "the best member alone")):
            chance = self.prob_beats("weighted", other)  # type: ignore[arg-type]
            if chance >= problem.prob or (other == "equal" and self.undropped is not None):
                continue
            message = (
                f"Weighting is not clearly worth it: the chance that it beats {words} is "
                f"{chance:.0%}, under {100 * problem.prob:g}%. More examples would tell."
            )
            matters = self.recommended == other
            notes.append(
                Note(f"no_better_than_{other}", message, "decision" if matters else "info")
            )
        return tuple(notes)

    def summary(self, ci_prob: float) -> pd.DataFrame:
        rows = {}
        for name, own in self.scored.items():
            lower, upper = own.estimate.interval(ci_prob)
            beaten = np.nan if name == "weighted" else self.prob_beats("weighted", name)
            row = {"mean": own.estimate.mean, "lower": lower, "upper": upper}
            row |= {"uncorrected": own.uncorrected, "prob_weighted_better": beaten}
            rows[name] = row if own.cost is None else row | {"cost": own.cost}
        return pd.DataFrame(rows).T.rename_axis("vote")

    def _score(self, weights: NDArray[Any]) -> Scored:
        """Weights for each weighting of the examples, or one row that they had no part in."""
        problem, fold = self.problem, self.learned.fold
        ballots, scorer = problem.ballots, problem.scorer
        outcome = ballots.outcome(ballots.totals(weights / weights.sum(axis=1, keepdims=True)))
        unseen = None if len(weights) == 1 else outcome[fold, np.arange(fold.shape[1])]
        credit = Credit(
            scorer.credit(outcome[:1])[0], None if unseen is None else scorer.credit(unseen)
        )
        # Two ways that are the same vote get the same draws.
        name = str((weights[0] / weights[0].max()).round(9).tolist())
        estimate, draws = scorer.forecast(credit, blake2b(name.encode(), digest_size=8).hexdigest())
        cost = None if problem.prices is None else float(problem.prices[weights[0] > 0].sum())
        return Scored(estimate, scorer.score(credit.seen), draws, cost)


def solve(problem: WeighProblem) -> Weighing:
    with one_thread():
        return Weighing(problem, learn(problem))
