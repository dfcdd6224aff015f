"""The answer to a question about weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.probabilities import notes_for
from bayes_pe.compat import one_thread
from bayes_pe.decisions.weigh import posterior
from bayes_pe.decisions.weigh.learn import Leaning, Learned, learn
from bayes_pe.decisions.weigh.problem import WeighProblem
from bayes_pe.engines.sample import Sample
from bayes_pe.notes import Note
from bayes_pe.policy.from_pilot import of_everyone, of_members
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.scores import DECISIVE, ScoreScale
from bayes_pe.scoring import Credit, Estimate, best_member, with_lead_prior
from bayes_pe.scoring.chance import calibrated, held_out, shows_agreement, unhelpful_scores
from bayes_pe.scoring.choosing import metric_notes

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

    @cached_property
    def leaning(self) -> Leaning | None:
        return self.learned.leaning(self.problem)

    @property
    def by_class(self) -> NDArray[np.float64] | None:
        """What multiplies each member's weight by the class that it gives."""
        if self.leaning is None:
            return None
        weights = np.where(self.weights > 0, self.learned.weights[0], np.inf)
        return np.maximum(1 + self.leaning.scale[0] * self.leaning.apart / weights[:, None], 0)

    @property
    def trust(self) -> float | None:
        """The share of the weights that follows the unlabelled votes."""
        return None if self.learned.trust is None else float(self.learned.trust[0])

    @property
    def best_member(self) -> str:
        """Of samples, it is whichever has the best score on each example."""
        if self.problem.anonymous:
            return f"the sample with the {'lowest' if self.slope < 0 else 'highest'} score"
        return self.problem.names[self.learned.best[0]]

    @property
    def slope(self) -> float:
        """As in `ScoreScale`; 0 if scores do not count."""
        return 0.0 if self.problem.scores is None else self.problem.scores.scale.slope

    @cached_property
    def scored(self) -> dict[VoteName, Scored]:
        problem, best = self.problem, self._best
        if problem.given is not None:
            weighted = self._score(problem.given[None])
        elif problem.anonymous and not self.slope:
            weighted = self._equal
        elif problem.pooled and self._carried:
            weighted = replace(best, cost=self._cost(self.weights))
        else:
            weighted = self._learned(self.learned.weights)
        return {"weighted": weighted, "equal": self._equal, "best": best}

    @cached_property
    def undropped(self) -> Scored | None:
        """The weighted vote of all the members, if costs dropped some."""
        if self.problem.given is not None or self.weights.all():
            return None
        return self._learned(self.learned.blended(self.problem))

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
            beaten = self.prob_beats("best", "weighted") >= problem.prob
            return "best" if self._carried or beaten else "weighted"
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
            if vote == "equal" or self.problem.anonymous
            else 1.0 * (members == self.learned.best[0])
        )

    def procedure(self, vote: VoteName) -> Procedure:
        problem, weights = self.problem, self.weights_of(vote)
        if problem.anonymous:
            procedure = of_everyone(problem.votes, problem.rule, problem.seed)
        else:
            procedure = of_members(
                problem.votes,
                problem.rule,
                weights,
                problem.vote_prices,
                problem.seed,
                0.0 if vote == "best" else float(np.median(weights)),
                self.by_class if vote == "weighted" else None,
            )
        if problem.scores is None:
            return procedure
        slope = {"weighted": self.slope, "best": self._decisive * problem.anonymous}.get(vote, 0)
        scale = replace(problem.scores.scale, slope=slope).of_members(np.flatnonzero(weights))
        return replace(procedure, scale=scale if slope else ScoreScale(()))

    def with_chance(self, vote: VoteName) -> Procedure:
        """The `procedure`, with each answer's chance if the votes say which of them agree."""
        procedure, votes, learned = self.procedure(vote), self.problem.votes, self.learned
        if not shows_agreement(votes):
            return procedure
        fitted = vote == "weighted" and self.problem.by_member
        weights = learned.weights[:, self.weights > 0] if fitted else None
        with one_thread():
            return calibrated(procedure, held_out(procedure, votes, weights, learned.fold))[0]

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        problem = self.problem
        # What the votes say of their members concerns an equal vote, or a forecast of more.
        notes = [n for n in notes_for(problem.rule, problem.votes.notes) if n.kind != "member"]
        notes += [*problem.notes, *metric_notes(problem.votes, problem.scorer)]
        if problem.scores is not None:
            notes += unhelpful_scores(self.procedure("weighted"))
        for other, words in (("equal", "the equal vote"), ("best", "the best member alone")):
            chance = self.prob_beats("weighted", other)  # type: ignore[arg-type]
            if chance >= problem.prob or (other == "equal" and self.undropped is not None):
                continue
            message = (
                f"Weighting is not clearly worth it: the chance that it beats {words} is "
                f"{chance:.0%}, under {100 * problem.prob:g}%. More examples would tell."
            )
            if chance <= 1 - problem.prob:
                message = f"Weighting does not help: {words} is very probably at least as good."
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

    @cached_property
    def _equal(self) -> Scored:
        return self._score(np.ones((1, len(self.weights))), slope=0.0)

    @property
    def _decisive(self) -> float:
        return -DECISIVE if self.slope < 0 else DECISIVE

    @cached_property
    def _best(self) -> Scored:
        if self.problem.anonymous:
            return self._score(np.ones((1, len(self.weights))), slope=self._decisive)
        alone = 1.0 * (self.learned.best[:, None] == np.arange(len(self.weights)))
        scored = self._score(alone)
        if not self.problem.pooled:
            return scored
        own = self.learned.best[0], scored.estimate, scored.draws
        estimate, draws = best_member(self.problem.panel, *own, self._equal.draws)
        return replace(scored, estimate=estimate, draws=draws)

    @cached_property
    def _carried(self) -> bool:
        """Whether the best member alone decides the weighted vote on every example."""
        if self.problem.anonymous:
            return False
        own = self.weights[self.learned.best[0]]
        weighted = self._outcome(self.learned.weights[:1], self.leaning)
        alone = self._outcome(self.weights_of("best")[None])
        return bool(own == 1 or (own > 0.5 and np.abs(weighted - alone).max() < 1e-12))

    def _learned(self, weights: NDArray[Any]) -> Scored:
        """Weights that were learned on each weighting of the examples."""
        scored = self._score(weights, self.leaning)
        # That prior is of what the members' differences can gain, and scores can gain more.
        if not self.problem.pooled or self.slope:
            return scored
        own, dropped = (scored.estimate, scored.draws), not weights[0].all()
        estimate, draws = with_lead_prior(self.problem.panel, *own, self._equal.draws, dropped)
        return replace(scored, estimate=estimate, draws=draws)

    def _cost(self, weights: NDArray[Any]) -> float | None:
        prices = self.problem.prices
        return None if prices is None else float(prices[weights > 0].sum())

    def _outcome(
        self, weights: NDArray[Any], leaning: Leaning | None = None, slope: float | None = None
    ) -> NDArray[np.float64]:
        """Unless a `slope` is given, each weighting has its own."""
        problem, whole = self.problem, weights.sum(axis=1, keepdims=True)
        slopes = np.full(len(weights), slope or 0.0)
        if slope is None and problem.scores is not None:
            slopes = problem.scores.slopes[: len(weights)]
        totals = np.empty((len(weights), *problem.plain.answers.shape))
        for own in np.unique(slopes):
            ballots = problem.ballots if own == self.slope else problem.scored(problem.plain, own)
            totals[slopes == own] = ballots.totals((weights / whole)[slopes == own])
        if leaning is not None:
            totals += leaning.totals(weights) / whole[..., None]
        return problem.ballots.outcome(totals)

    def _score(
        self, weights: NDArray[Any], leaning: Leaning | None = None, slope: float | None = None
    ) -> Scored:
        """Weights for each weighting of the examples, or one row that they had no part in."""
        problem, fold = self.problem, self.learned.fold
        scorer, outcome = problem.scorer, self._outcome(weights, leaning, slope)
        unseen = None if len(weights) == 1 else outcome[fold, np.arange(fold.shape[1])]
        credit = Credit(
            scorer.credit(outcome[:1])[0], None if unseen is None else scorer.credit(unseen)
        )
        # Two ways that are the same vote get the same draws.
        name = str((weights[0] / weights[0].max()).round(9).tolist())
        slope = self.slope if slope is None else slope
        name += f" {slope}" * bool(slope and np.count_nonzero(weights[0]) > 1)
        estimate, draws = scorer.forecast(credit, blake2b(name.encode(), digest_size=8).hexdigest())
        return Scored(estimate, scorer.as_cast(credit.seen), draws, self._cost(weights[0]))


def solve(problem: WeighProblem) -> Weighing:
    with one_thread():
        return Weighing(*learn(problem))
