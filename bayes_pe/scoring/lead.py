"""The lead of a chosen vote over the equal one, given how much the members differ.

A vote is advised where its lead came out high, and from few examples that is mostly luck, much of
it the equal vote's bad luck. What a choice can gain is set by the members' true spread t, in units
of one example's noise, and by how much of that n examples reveal:

    lead ~ Normal(g / 2, (g / 2)² + floor²),  g = t √(n t² / (1 + n t²))

Members that are equally good can still gain, when some are copies, so one floor in eight is wide.
The panel's posterior of t is summed over. A vote that leaves members out can gain no more, but may
lag by any amount, so its prior is flat below the peak.

The equal vote chose nothing, and keeps its own posterior.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from bayes_pe.scoring.estimate import Estimate
from bayes_pe.scoring.panel import SPREADS, Panel

_FLOORS, _FLOOR_CHANCES = np.array([0.02, 0.25]), np.array([7 / 8, 1 / 8])
#: The edges of the cells of true leads that are tried, in standard errors from the one seen.
_EDGES = np.linspace(-8, 8, 641)


def with_lead_prior(
    panel: Panel, estimate: Estimate, draws: NDArray[Any], equal: NDArray[Any], may_lag: bool
) -> tuple[Estimate, NDArray[np.float64]]:
    """A chosen vote's posterior under that prior, from its own and the `equal` vote's draws."""
    scorer = panel.scorer
    lead = scorer.metric.sign * (draws - equal)
    if not (error := lead.std()):
        return estimate, draws
    seen, cells = lead.mean() / error, (_EDGES[1:] + _EDGES[:-1]) / 2
    posterior = softmax(_log_prior(panel, seen + cells, may_lag) - cells**2 / 2)
    ranks = (lead.argsort().argsort() + 0.5) / len(lead)
    pooled = error * (seen + np.interp(ranks, np.cumsum([0, *posterior]), _EDGES))
    change = scorer.metric.sign * (pooled - lead)
    estimate = estimate.moved(scorer.share_of_range(change.mean()))
    return estimate, estimate.ranked_as(draws + change)


def best_member(
    panel: Panel, member: int, alone: Estimate, draws: NDArray[Any], equal: NDArray[Any]
) -> tuple[Estimate, NDArray[np.float64]]:
    """The posterior of a member that was chosen for its score, from what that gives `alone`."""
    estimate = panel.shrunk(member, alone)
    return with_lead_prior(panel, estimate, estimate.ranked_as(draws), equal, may_lag=True)


def _log_prior(panel: Panel, leads: NDArray[Any], may_lag: bool) -> NDArray[np.float64]:
    """Of leads in standard errors, each of which is one example's noise over √n."""
    n = panel.examples
    peak = (n * SPREADS**2 / np.sqrt(1 + n * SPREADS**2) / 2)[:, None]
    variance = peak**2 + n * _FLOORS**2
    excess = leads[:, None, None] - peak
    if may_lag:
        density = -0.5 * np.maximum(excess, 0) ** 2 / variance
    else:
        density = -0.5 * (excess**2 / variance + np.log(variance))
    chances = panel.spread[:, None] + np.log(_FLOOR_CHANCES)
    return np.asarray(logsumexp(density + chances, axis=(1, 2)))
