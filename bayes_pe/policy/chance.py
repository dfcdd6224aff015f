"""Each answer's chance of being right, and the steps that ask on or hand over by it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT
from bayes_pe.policy.counting import Ballots, Count, count
from bayes_pe.policy.hashing import Keys
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.steps import BENDS, MIDDLE, Evidence, Step

#: A mean probability is never taken to be nearer to 1 than this.
_DOUBT = 0.002
KeysAt = Callable[[NDArray[np.intp]], Keys]


class Outcome(NamedTuple):
    """Where each example's vote ended.

    Attributes
    ----------
    leader, decided
        As in `Evidence`.
    escalated : ndarray of bool
        Whether no step was sure enough.
    step : ndarray of int
    asked : ndarray of bool, (example, vote)
        The votes that it took, whether or not the table has them.
    """

    leader: NDArray[np.intp]
    decided: NDArray[np.bool_]
    chance: NDArray[np.float64]
    escalated: NDArray[np.bool_]
    step: NDArray[np.intp]
    asked: NDArray[np.bool_]


def asked_by(procedure: Procedure, asks: Any, members: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which of the votes of these `members` are among a step's. A family's come in turn."""
    if not len(asks):
        return np.ones(members.shape, bool)
    turn = 0 if procedure.counts is None else np.concatenate(list(map(np.arange, procedure.counts)))
    return np.asarray(turn < np.array([*asks, 0])[members.clip(-1)])


def only(ballots: Ballots, asked: NDArray[np.bool_]) -> Ballots:
    return (
        ballots if asked.all() else replace(ballots, codes=np.where(asked, ballots.codes, ABSENT))
    )


def evidence_of(procedure: Procedure, counted: Count, keys_at: KeysAt) -> Evidence:
    """Shares are of all the weight that was asked, so a failed vote narrows the margin."""
    ballots, totals = counted.ballots, counted.totals
    number, decided = counted.settled(keys_at, procedure.seed)
    asked, cast, each = ballots.codes != ABSENT, ballots.codes >= 0, np.arange(len(number))
    whole = np.sum(asked * (1.0 if ballots.weights is None else ballots.weights), axis=1)
    shares = totals / np.maximum(whole, 1e-300)
    top = shares[number, each]
    shares[number, each] = 0
    second = shares.max(axis=0)
    margin = top - second
    soft = ballots.probabilities is not None
    said = (
        counted.numbers if ballots.probabilities is None else ballots.probabilities.argmax(axis=2)
    )
    with_leader = cast & (said == number[:, None])
    votes, backers = np.maximum(asked.sum(axis=1), 1), with_leader.sum(axis=1)
    score = rivals = np.zeros(len(each))
    if ballots.ranks is not None:
        score = np.sum(ballots.ranks * with_leader, axis=1) / np.maximum(backers, 1)
        rivals = np.sum(ballots.ranks * (cast & ~with_leader), axis=1) / votes
    terms = [
        np.ones(len(each)),
        margin - MIDDLE,
        *(np.maximum(margin - bend, 0) for bend in BENDS),
        1 - top - second,
        margin / np.maximum(top + second, 1e-300) - margin,
        backers == votes,
        backers / votes - top,
        votes**-0.5,
        -np.log(np.maximum(1 - top, 0) + _DOUBT) * soft,
        score,
        score**2,
        score * (margin - MIDDLE),
        rivals,
    ]
    return Evidence(np.column_stack(terms), counted.code_of(number), decided)


def at_step(
    procedure: Procedure, step: Step, ballots: Ballots, keys_at: KeysAt
) -> tuple[Evidence, NDArray[np.float64]]:
    """What the votes so far show, and their answer's chance."""
    evidence = evidence_of(procedure, count(procedure, ballots), keys_at)
    return evidence, step.chance(evidence)


def follow(procedure: Procedure, ballots: Ballots, members: NDArray[Any], keys: Keys) -> Outcome:
    """Take every example through the steps. `members` broadcasts to the votes."""
    examples = len(keys)
    leader, stopped_at = np.zeros((2, examples), np.intp)
    decided, escalated = np.zeros((2, examples), bool)
    chance, asked = np.zeros(examples), np.zeros(ballots.codes.shape, bool)
    rows = np.arange(examples)
    for at, step in enumerate(procedure.steps):
        wanted = np.broadcast_to(asked_by(procedure, step.asks, members), asked.shape)[rows]
        own = only(ballots.take(rows), wanted)
        evidence, chance[rows] = at_step(procedure, step, own, keys[rows].take)
        leader[rows], decided[rows] = evidence.leader, evidence.decided
        stopped_at[rows], asked[rows] = at, wanted
        if not (rows := rows[chance[rows] < step.cut]).size:
            break
    escalated[rows] = True
    return Outcome(leader, decided, chance, escalated, stopped_at, asked)
