"""Each member's accuracy, its worth to the weighted vote, and how it errs with the others."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.decisions.weigh.learn import Reweighting
from bayes_pe.decisions.weigh.outcome import Weighing
from bayes_pe.decisions.weigh.problem import WeighProblem
from bayes_pe.scoring.estimate import of_shares
from bayes_pe.urn.diversity import sneath_sokal
from bayes_pe.votes.weighted import dense


def accuracies(problem: WeighProblem, ci_prob: float) -> pd.DataFrame:
    """On the examples that each was asked: Jeffreys's interval, at its effective number of them."""
    ballots = problem.ballots
    means = problem.scorer.design.means(ballots.right, ballots.asked)
    bounds = [
        (np.nan, np.nan) if np.isnan(own.mean) else own.interval(ci_prob)
        for own in of_shares(means)
    ]
    lower, upper = np.transpose(bounds)
    columns = {"examples": ballots.asked.sum(axis=1).astype(int), "accuracy": means.mean}
    index = pd.Index(problem.names, name="member")
    return pd.DataFrame(columns | {"lower": lower, "upper": upper}, index)


def losses(weighing: Weighing) -> NDArray[np.float64]:
    """How much worse the vote scores without each member, on examples that did not set the weights.

    A learned weight passes to the member that best makes up for it, so a copy is no loss.
    """
    problem, learned = weighing.problem, weighing.learned
    ballots, scorer, weights = problem.ballots, problem.scorer, learned.weights
    reweighting = None
    if problem.by_member:
        reweighting = Reweighting.of(learned.mode(problem), learned.model(problem), weights)
    fold, examples = learned.fold, np.arange(ballots.n_examples)
    leaning = weighing.leaning
    totals = ballots.totals(weights) + (0 if leaning is None else leaning.totals(weights))
    totals = totals[fold, :, examples].swapaxes(1, 2)
    whole = weights.sum(axis=1)[fold][:, None]

    outcome = ballots.outcome(totals / whole)

    def score(outcome: NDArray[Any]) -> float:
        return scorer.score(scorer.credit(outcome).mean(axis=0))

    result, full = np.zeros(ballots.n_members), score(outcome)
    for member in np.flatnonzero(weights[0]):
        substitute, gain = np.full(len(weights), member), np.zeros(len(weights))
        if reweighting is not None:
            substitute, gain = reweighting.substitutes(weights, substitute)
        concerned, place = np.unique([member, *substitute], return_inverse=True)
        at = ballots.asked_of(concerned)
        theirs, own = ballots.votes_of(concerned)[..., at], fold[:, at]
        taken = theirs[place[1:][own], :, np.arange(own.shape[1])].swapaxes(1, 2)
        moved = gain[own][:, None] * taken - weights[own, member][:, None] * theirs[place[0]]
        if leaning is not None:
            scale = leaning.scale[own] * (weights[own, member] > 0)
            moved -= scale[:, None] * leaning.ballots.votes_of(np.array([member]))[..., at]
        after = outcome.copy()
        after[:, at] = ballots.outcome((totals[..., at] + moved) / whole[..., at], at)
        result[member] = problem.metric.sign * (full - score(after)) + 0.0
    return result


def correlations(problem: WeighProblem, members: NDArray[np.intp]) -> pd.DataFrame:
    """Sneath and Sokal's ρ of each pair, on the examples that both were asked; NaN if undefined."""
    shares, ballots = problem.scorer.design.weights, problem.ballots
    right, asked = ballots.right[members], ballots.asked[members]
    shared = dense((asked * shares) @ asked.T)
    shared[shared == 0] = np.nan
    first = dense((right * shares) @ asked.T) / shared
    rho = sneath_sokal(dense((right * shares) @ right.T) / shared, first, first.T)
    index = pd.Index([problem.names[j] for j in members], name="member")
    return pd.DataFrame(rho.clip(-1, 1), index, index)
