"""What the vote comes to once some members have been asked, on each example of the pilot."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from bayes_pe.answers.codes import ABSENT
from bayes_pe.decisions.cascade.pilot import CascadePilot
from bayes_pe.models.chance import ChanceModel
from bayes_pe.policy.cells import right_answers
from bayes_pe.policy.chance import asked_by, evidence_of
from bayes_pe.policy.counting import Ballots, count
from bayes_pe.policy.hashing import keys_of
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.steps import Evidence, Step, chance_of
from bayes_pe.scoring.chance import HeldOut, effective_counts, model_of, step_of
from bayes_pe.scoring.weights import CrossFit

#: How many votes of each family have been asked for.
Asks = tuple[int, ...]
#: The places in a family's samples from which they are asked in turn.
_STARTS = 6
#: Every stage's classes get the likeliest scale, to save the search for one.
_CLASS_SCALE = (0.4,)


@dataclass(frozen=True, eq=False)
class Trials:
    """Each example's votes in an order of asking, with weights that it had no part in.

    Samples are alike, so an example of families makes several rows, each from another start.

    Attributes
    ----------
    procedure : Procedure
        Of all the families, with as many votes as the `ballots` have.
    family : ndarray of int, (vote,)
    example, fold : ndarray of int, (row,)
    truth : ndarray of int, (row, right answer)
    belief : ndarray, (row, vote)
        The chance that this vote is right, from all the example's votes and not its truth.
    shares, counts : ndarray, (row,)
        Its share of the examples, and what it is worth in independent ones.
    """

    procedure: Procedure
    ballots: Ballots
    family: NDArray[np.intp]
    example: NDArray[np.intp]
    fold: NDArray[np.intp]
    truth: NDArray[Any]
    belief: NDArray[np.float64]
    shares: NDArray[np.float64]
    counts: NDArray[np.float64]

    @classmethod
    def of(cls, pilot: CascadePilot, learned: CrossFit, most: NDArray[np.intp]) -> "Trials":
        """With up to the `most` votes of each family. `pilot.votes` must have a truth."""
        votes, family, fold = pilot.votes, pilot.family, learned.fold[0]
        assert votes.answers is not None
        assert votes.truth is not None
        procedure = replace(pilot.everyone, scale=learned.scale)
        prices = np.broadcast_to(pilot.prices[family], votes.answers.shape)
        costs = (
            prices if votes.costs is None else np.where(np.isnan(votes.costs), prices, votes.costs)
        )
        whole = Ballots(votes.answers, len(votes.labels), costs=costs)
        if learned.weights is not None:
            weights = learned.weights / learned.weights.mean(axis=1, keepdims=True)
            whole = replace(whole, weights=weights[fold][:, family])
        if learned.scale is not None and votes.scores is not None:
            whole = replace(whole, ranks=learned.scale.ranks(votes.scores, family))
        truth = right_answers(votes, votes.truth)
        belief, counts = _beliefs(pilot, procedure, whole, truth)

        starts = _STARTS if procedure.counts is not None and pilot.sizes.max() > 1 else 1
        columns = np.vstack([_in_turn(pilot, most, start / starts) for start in range(starts)])
        example = np.tile(np.arange(len(votes)), starts)
        cells = example[:, None], columns
        shares = votes.design.weights[example]
        return cls(
            procedure if procedure.counts is None else replace(procedure, counts=tuple(most)),
            whole.take(cells),
            np.arange(len(most)).repeat(most),
            example,
            fold[example],
            truth[example],
            belief[cells],
            shares / shares.sum(),
            counts[example] / starts,
        )

    def take(self, rows: NDArray[np.intp]) -> "Trials":
        kept = {n: getattr(self, n)[rows] for n in ("example", "fold", "truth", "belief", "shares")}
        kept["shares"] /= kept["shares"].sum()
        # An example that keeps fewer of its rows is still one example.
        rows_of = (np.bincount(own)[kept["example"]] for own in (self.example, kept["example"]))
        counts = self.counts[rows] * np.divide(*rows_of)
        return replace(self, **kept, ballots=self.ballots.take(rows), counts=counts)

    def of_examples(self, kept: NDArray[np.bool_]) -> "Trials":
        """Numbered afresh."""
        trials = self.take(np.flatnonzero(kept[self.example]))
        return replace(trials, example=np.cumsum(kept)[trials.example] - 1)

    def equal(self) -> "Trials":
        """With every vote counting alike."""
        ballots = replace(self.ballots, weights=None, ranks=None)
        return replace(self, procedure=replace(self.procedure, scale=None), ballots=ballots)

    def agreeing_with(self, reference: Any) -> "Trials":
        """With that equal vote's answer as the truth, which is then certain."""
        evidence = Stage(self.equal(), reference).evidence
        truth = np.where(evidence.decided, evidence.leader, -1)[:, None]
        return replace(
            self, truth=truth, belief=1.0 * ((self.ballots.codes == truth) & (truth >= 0))
        )

    def by_example(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(self.example, values) / np.bincount(self.example))


class Stage:
    """Some members' vote on each row: its `credit`, what is `believed` of that, and its `cost`."""

    def __init__(self, trials: Trials, asks: Asks) -> None:
        self.trials, self.asks, procedure = trials, asks, trials.procedure
        columns = np.flatnonzero(asked_by(procedure, asks, trials.family))
        ballots = trials.ballots.take((slice(None), columns))
        counted, each = count(procedure, ballots), np.arange(len(trials.example))
        self.evidence = evidence_of(procedure, counted, keys_of)
        self.credit, self.cost = counted.credit(trials.truth), ballots.cost()
        voter = columns[np.argmax(ballots.codes == self.evidence.leader[:, None], axis=1)]
        self.believed = trials.belief[each, voter] * self.evidence.decided

    @cached_property
    def model(self) -> ChanceModel:
        trials = self.trials
        held = HeldOut(self.evidence, trials.example, self.credit, trials.counts)
        return model_of(trials.procedure, held, trials.procedure.needs_scores, _CLASS_SCALE)

    @cached_property
    def step(self) -> Step:
        return replace(step_of(self.trials.procedure, self.model), asks=self.asks)

    @cached_property
    def chance(self) -> NDArray[np.float64]:
        return self.step.chance(self.evidence)

    def unseen_chance(self, evidence: Evidence, fold: NDArray[np.intp]) -> NDArray[np.float64]:
        """On any rows, by the model that one step of Newton's takes to leaving their fold out."""
        model, trials = self.model, self.trials
        own, design = (
            e.design(self.step.classes)[:, model.columns] for e in (self.evidence, evidence)
        )
        surplus = trials.counts * self.evidence.decided * (self.credit - expit(own @ model.mode))
        pulls = (trials.fold == np.arange(fold.max() + 1)[:, None]) @ (own * surplus[:, None])
        modes = model.mode - np.linalg.solve(model.curvature(model.mode), pulls.T).T
        return chance_of(np.sum(design * modes[fold], axis=1)) * evidence.decided


def _in_turn(pilot: CascadePilot, most: NDArray[np.intp], start: float) -> NDArray[np.intp]:
    """Each example's columns, going round each family's votes from this share of the way along.

    Neighbours stay together, so samples that were drawn in batches are asked as they were drawn.
    """
    assert pilot.votes.answers is not None
    parts = []
    for at, size in enumerate(most):
        columns = np.flatnonzero(pilot.family == at)
        absent = pilot.votes.answers[:, columns] == ABSENT
        had, turn = np.sum(~absent, axis=1, keepdims=True), np.arange(size)
        turn = np.where(turn < had, (turn + (start * had).astype(int)) % np.maximum(had, 1), turn)
        parts.append(
            columns[np.take_along_axis(np.argsort(absent, axis=1, kind="stable"), turn, 1)]
        )
    return np.hstack(parts)


def _beliefs(
    pilot: CascadePilot, procedure: Procedure, ballots: Ballots, truth: NDArray[Any]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """`Trials.belief` and `counts`, by example.

    The leader of all the votes has its chance. A second model of the same form says how often
    another answer is then right, and those share that by their totals.
    """
    counted, each = count(procedure, ballots), np.arange(len(truth))
    evidence = evidence_of(procedure, counted, keys_of)
    evidence = evidence._replace(decided=evidence.leader >= 0)
    cast = ballots.codes >= 0
    leads = cast & (ballots.codes == evidence.leader[:, None])
    right = cast & (ballots.codes[..., None] == truth[:, None]).any(axis=2)
    wins, rivals = 1.0 * (right & leads).any(axis=1), cast & ~leads
    counts = effective_counts(pilot.votes, evidence, wins)
    contested = evidence._replace(decided=rivals.any(axis=1) & (wins == 0))
    chance, second = (
        step_of(procedure, model_of(procedure, held, procedure.needs_scores)).chance(evidence)
        for held in (
            HeldOut(evidence, each, wins, counts),
            HeldOut(contested, each, 1.0 * right.any(axis=1), counts),
        )
    )
    totals = counted.totals[counted.numbers.clip(0), each[:, None]] * rivals
    weights = 1.0 if counted.ballots.weights is None else counted.ballots.weights
    shares = totals / np.maximum(np.sum(weights * rivals, axis=1, keepdims=True), 1e-300)
    return np.where(leads, chance[:, None], ((1 - chance) * second)[:, None] * shares), counts
