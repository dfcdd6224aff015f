"""Each member's accuracy, its worth to the weighted vote, and how it errs with the others."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.decisions.weigh.outcome import Weighing
from bayes_pe.decisions.weigh.problem import WeighProblem
from bayes_pe.decisions.weigh.thrift import Handover
from bayes_pe.inference.models.weight_modes import by_cluster
from bayes_pe.scoring import Estimate
from bayes_pe.urn.diversity import sneath_sokal
from bayes_pe.votes.weighted import dense


def accuracies(problem: WeighProblem, ci_prob: float) -> pd.DataFrame:
    """On the examples that each was asked: Jeffreys's interval, at its effective number of them."""
    ballots, clusters, shares = problem.ballots, problem.votes.clusters, _shares(problem)
    asked, right = ballots.asked * shares, ballots.right * shares
    whole = asked.sum(axis=1)
    mean = right.sum(axis=1) / np.where(whole > 0, whole, np.nan)
    examples, freedom = whole**2 / ((asked * asked).sum(axis=1) + 1e-300), np.inf + 0 * whole
    if clusters is not None:
        residuals = right - asked * np.nan_to_num(mean)[:, None]
        apart, together = (
            (m * m).sum(axis=1) for m in (residuals, by_cluster(residuals, clusters))
        )
        units = (by_cluster(asked, clusters) > 0).sum(axis=1)
        freedom = np.maximum(units - 1, 1)
        effect = np.where(apart > 1e-20, together * units / freedom / (apart + 1e-300), np.inf)
        examples = np.minimum(np.maximum(examples / np.maximum(effect, 1), units), examples)
    centre = (examples * mean + 0.5) / (examples + 1)
    variance = centre * (1 - centre) / (examples + 2)
    bounds = [
        Estimate(m, c, v, freedom=f).interval(ci_prob) if m == m else (np.nan, np.nan)
        for m, c, v, f in zip(mean, centre, variance, freedom, strict=True)
    ]
    lower, upper = np.transpose(bounds)
    columns = {"examples": ballots.asked.sum(axis=1).astype(int), "accuracy": mean}
    index = pd.Index(problem.names, name="member")
    return pd.DataFrame(columns | {"lower": lower, "upper": upper}, index)


def losses(weighing: Weighing) -> NDArray[np.float64]:
    """How much worse the vote scores without each member, on examples that did not set the weights.

    A learned weight passes to the member that best makes up for it, so a copy is no loss.
    """
    problem, learned = weighing.problem, weighing.learned
    ballots, scorer, weights = problem.ballots, problem.scorer, learned.weights
    handover = None
    if problem.given is None:
        handover = Handover.of(learned.mode(problem), learned.model(problem), weights)
    fold, examples = learned.fold, np.arange(ballots.n_examples)
    totals = ballots.totals(weights)[fold, :, examples].swapaxes(1, 2)
    whole = weights.sum(axis=1)[fold][:, None]

    outcome = ballots.outcome(totals / whole)

    def score(outcome: NDArray[Any]) -> float:
        return scorer.score(scorer.credit(outcome).mean(axis=0))

    result, full = np.zeros(ballots.n_members), score(outcome)
    for member in np.flatnonzero(weights[0]):
        heir, gain = np.full(len(weights), member), np.zeros(len(weights))
        if handover is not None:
            heir, gain = handover.heirs(weights, heir)
        concerned, place = np.unique([member, *heir], return_inverse=True)
        at = ballots.asked_of(concerned)
        theirs, own = ballots.votes_of(concerned)[..., at], fold[:, at]
        taken = theirs[place[1:][own], :, np.arange(own.shape[1])].swapaxes(1, 2)
        moved = gain[own][:, None] * taken - weights[own, member][:, None] * theirs[place[0]]
        after = outcome.copy()
        after[:, at] = ballots.outcome((totals[..., at] + moved) / whole[..., at], at)
        result[member] = problem.metric.sign * (full - score(after)) + 0.0
    return result


def correlations(problem: WeighProblem, members: NDArray[np.intp]) -> pd.DataFrame:
    """Sneath and Sokal's ρ of each pair, on the examples that both were asked; NaN if undefined."""
    shares, ballots = _shares(problem), problem.ballots
    right, asked = ballots.right[members], ballots.asked[members]
    shared = dense((asked * shares) @ asked.T)
    shared[shared == 0] = np.nan
    first = dense((right * shares) @ asked.T) / shared
    rho = sneath_sokal(dense((right * shares) @ right.T) / shared, first, first.T)
    index = pd.Index([problem.names[j] for j in members], name="member")
    return pd.DataFrame(rho.clip(-1, 1), index, index)


def _shares(problem: WeighProblem) -> NDArray[np.float64]:
    weights = problem.votes.weights
    return np.ones(len(problem.votes)) if weights is None else weights / weights.max()
