"""The guard for a soft vote: the forecast must agree with the pilot's own scores."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, softmax

from bayes_pe.answers.rule import Rule
from bayes_pe.forecast.checks.exact import ALARM, ExactCheck
from bayes_pe.forecast.posterior import Posterior
from bayes_pe.forecast.predictors.predictor import Predictor
from bayes_pe.forecast.predictors.soft import SoftFresh
from bayes_pe.models.soft.model import SoftModel

_SCALES_TRIED = 400


def check_forecast(predictor: Predictor, rule: Rule) -> ExactCheck:
    """The nearer to failing of two tests, for this predictor's metric."""
    assert isinstance(predictor, SoftFresh)
    tests = _as_forecast(predictor, rule), _held_out(*predictor.fit_for(rule))
    nearer = max(tests, key=lambda test: test.gap / test.limit)
    return replace(nearer, is_share=predictor.metric.is_share)


def _as_forecast(predictor: SoftFresh, rule: Rule) -> ExactCheck:
    """What is reported, against the score that a user would work out, at each size fitted.

    Both come from the same examples, so they should differ by less than the exact score's noise.
    A log loss also rests on a few examples that cost much, whose noise only the forecast knows.
    """
    curves, examples = predictor.fit_for(rule)[1].curves, predictor.examples
    draws = examples.shares @ predictor.by_group(curves.sizes, rule, members=False)
    forecast, observed = draws.mean(axis=0), examples.shares @ curves.exact
    variances = np.diagonal(curves.noise, axis1=1, axis2=2) / curves.link.slope(curves.means) ** 2
    variance = np.maximum(examples.shares**2 @ variances, draws.var(axis=0))
    gaps = np.abs(forecast - observed) / np.sqrt(variance + examples.effective.sum() ** -2)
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
    scales = model.prior_scales(_SCALES_TRIED, posterior.rng("guard"))
    weights, found = softmax(model.evidence(scales, seen)[0]), []
    scores = curves.observed - model.expected
    for covariance in model.covariances(scales):
        joint = covariance + model.constants.level**2
        slopes = np.linalg.solve(joint[..., :seen, :seen], joint[..., :seen, -1:])[..., 0]
        variances = joint[..., -1, -1] - np.sum(slopes * joint[..., :seen, -1], axis=2)
        found.append([np.sum(slopes * scores[:, :seen], axis=2), variances])
    means, variances = np.concatenate(found, axis=1)
    mean = weights @ means
    noise = np.sqrt(np.maximum(weights @ (variances + (means - mean) ** 2), 0) + 1e-12)
    gaps = np.abs(scores[:, -1] - mean) / noise
    group = int(np.argmax(gaps))
    gap, forecast = gaps[group], curves.link.inverse(mean + model.expected[:, -1])[group]
    return ExactCheck(
        tally.group_names[group] if tally.n_groups > 1 else None,
        int(curves.sizes[-1]),
        float(forecast),
        float(curves.examples.means(curves.values)[group, -1]),
        float(gap),
        float(-ndtri(ALARM / 4 / tally.n_groups)),
    )
