"""The guard for a soft vote: the forecast must agree with the pilot's own scores."""

import numpy as np
from scipy.special import ndtri, softmax

from bayes_pe.inference.checks.exact import ALARM, ExactCheck
from bayes_pe.inference.models.soft import SoftModel
from bayes_pe.inference.posterior import Posterior

_SCALES_TRIED = 400


def check_soft(posterior: Posterior) -> ExactCheck:
    """The nearer to failing of its two tests."""
    model = posterior.model
    assert isinstance(model, SoftModel)
    tests = _as_fitted(posterior, model), _held_out(posterior, model)
    return max(tests, key=lambda test: test.gap / test.limit)


def _as_fitted(posterior: Posterior, model: SoftModel) -> ExactCheck:
    """Over all the examples, at each size that was fitted."""
    tally, curves = posterior.tally, model.curves
    shares = curves.examples.shares
    forecast = shares @ curves.link.inverse(model.linked(posterior.draws, curves.sizes)).mean(
        axis=0
    )
    observed = shares @ curves.examples.means(curves.values)
    variances = np.diagonal(curves.noise, axis1=1, axis2=2) / curves.link.slope(curves.means) ** 2
    gaps = np.abs(forecast - observed) / np.sqrt(
        shares**2 @ variances + tally.effective.sum() ** -2
    )
    at = np.argmax(gaps)
    found = forecast[at], observed[at], gaps[at], -ndtri(ALARM / 4 / len(gaps))
    return ExactCheck(None, int(curves.sizes[at]), *map(float, found))


def _held_out(posterior: Posterior, model: SoftModel) -> ExactCheck:
    """A model that was fitted to the exact scores is better tested on one that it has not seen.

    Each group's score with all the members is forecast from its scores with up to a third of them.
    The noise is the predictive's, in which the two share their examples.
    """
    tally, curves = posterior.tally, model.curves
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
