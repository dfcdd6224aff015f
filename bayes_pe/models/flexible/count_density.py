"""The flexible model's posterior for a few groups and counts alone, in few calls to NumPy.

A sampler's arrays are so small that its time goes on the calls, and not on the arithmetic. So all
that is linear in `Prior`, `TiltedBeta` and `Likelihood` is multiplied out beforehand.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from bayes_pe.models.flexible.laplace import Prior
from bayes_pe.models.flexible.likelihood import Likelihood
from bayes_pe.models.flexible.population import relative


class CountDensity:
    """`Prior.posterior` of a `Likelihood` that has no traits."""

    def __init__(self, prior: Prior, likelihood: Likelihood) -> None:
        urn, groups = likelihood.hit_rates, prior.groups
        matrix = prior.matrix.reshape(groups, len(prior.mean), -1)
        # Each group's logit p, and then each group's log(ψ − floor).
        self._base = np.concatenate([matrix[:, 0], matrix[:, 1]])
        self._centre, self._floor = prior.mean[:2].repeat(groups)[:, None], urn.floor

        # Log-weights by (group, node) are linear in the point, α, β, log α and log β.
        terms = np.broadcast_to(urn.terms, (groups, *urn.terms.shape[1:]))
        ends = np.broadcast_to(-np.eye(terms.shape[1])[:, [0, -1]], terms[..., :2].shape)
        own = np.einsum("gnt,gh->thgn", np.dstack([terms[..., :2], ends]), np.eye(groups))
        tilt = (terms[..., 2:] @ matrix[:, 2:]).reshape(-1, matrix.shape[2])
        self._terms = np.concatenate([tilt.T, own.reshape(4 * groups, -1)])
        self._offset = terms[..., 2:] @ prior.mean[2:] + urn.log_widths[:, 0]

        # One more cell, that is certain and counts against all the others, normalises the weights.
        table = likelihood.counts.table
        effective = (likelihood.counts.scatter() @ likelihood.effective).reshape(groups, 1, -1)
        self._table = np.hstack([table, np.ones_like(table[:, :1])])
        self._worth = np.dstack([effective, -effective.sum(axis=2)])

    def __call__(self, points: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        (size, count), groups = points.shape, len(self._table)
        base = self._base.dot(points) + self._centre
        p, excess = expit(base[:groups]), np.exp(base[groups:])
        psi = self._floor + excess
        shapes = np.concatenate([p / psi, (1 - p) / psi])
        log_w = np.concatenate([points, shapes, np.log(shapes)]).T.dot(self._terms)
        w = relative(log_w.reshape(count, groups, -1) + self._offset, 2)
        by_group = w.swapaxes(0, 1)
        chances = by_group @ self._table.mT
        value = np.vecdot(np.log(chances), self._worth).sum(axis=0)

        by_group *= (self._worth / chances) @ self._table
        slopes = self._terms.dot(w.reshape(count, -1).T)
        by_log = slopes[size : -2 * groups] * shapes + slopes[-2 * groups :]
        both = by_log[:groups] + by_log[groups:]
        by_base = np.concatenate([by_log[:groups] - p * both, -excess / psi * both])
        gradient = slopes[:size] + self._base.T.dot(by_base) - points
        return value - 0.5 * np.vecdot(points.T, points.T), gradient
