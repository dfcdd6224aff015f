"""The guard for a soft vote: its small sizes alone must forecast the pilot's own score."""

import numpy as np
from scipy.special import ndtri, softmax

from bayes_pe.inference.checks.exact import ALARM, ExactCheck
from bayes_pe.inference.models.soft import SoftModel
from bayes_pe.inference.posterior import Posterior

_SCALES_TRIED = 400


def check_soft(posterior: Posterior) -> ExactCheck:
    """The model is fitted to the exact scores, so it is tested on one that is held out.

    Each group's score with all the members is forecast from its scores with up to a third of them.
    The noise is the predictive's, in which the two share their examples.
    """
    model, tally = posterior.model, posterior.tally
    assert isinstance(model, SoftModel)
    curves = model.curves
    seen = max(int(np.sum(3 * curves.sizes <= curves.sizes[-1])), 1)
    scales = model.sample_prior(tally, _SCALES_TRIED, posterior.rng("guard"))
    weights, found = softmax(model.evidence(scales, seen)[0]), []
    for group, scores in enumerate(curves.observed):
        joint = model.covariance(scales, group) + model.constants.limit**2
        slopes = np.linalg.solve(joint[:, :seen, :seen], joint[:, :seen, -1:])[..., 0]
        means = slopes @ scores[:seen]
        variances = joint[:, -1, -1] - np.sum(slopes * joint[:, :seen, -1], axis=1)
        mean = weights @ means
        noise = np.sqrt(max(weights @ (variances + (means - mean) ** 2), 0) + 1e-12)
        found.append((abs(scores[-1] - mean) / noise, curves.link.inverse(mean), group))
    gap, forecast, group = max(found)
    return ExactCheck(
        tally.group_names[group] if tally.n_groups > 1 else None,
        int(curves.sizes[-1]),
        float(forecast),
        float(curves.examples.means(curves.values)[group, -1]),
        float(gap),
        float(-ndtri(ALARM / 4 / tally.n_groups)),
    )
