"""A flexible fit of formats 2 to 6, as a fit of today's model that forecasts the same.

Its one simple case, two kinds of example, was not among its variables. Each forecast replaced a
draw's hit rates by the two with the same mean, variance and skew, at the odds that the prior and
the two likelihoods give. Here that choice becomes the draw's component and coordinates.
"""

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from bayes_pe.engines.sample import by_chain
from bayes_pe.forecast.posterior import Posterior
from bayes_pe.forecast.sampling import one_thread
from bayes_pe.models.flexible.mixes import Mixes
from bayes_pe.models.flexible.model import FlexibleModel
from bayes_pe.models.flexible.summaries import DIMS


def constants_of(saved: Mapping[str, Any]) -> dict[str, Any]:
    constants = dict(saved)
    constants["simple_shares"] = (0.0, 0.0, constants.pop("two_kinds"))
    constants["most_unanswered"] = sys.float_info.max
    return constants


def completed(posterior: Posterior) -> Posterior:
    """With the variables that the model has gained. Those that it had keep their draws."""
    model, sample = posterior.model, posterior.sample
    assert isinstance(model, FlexibleModel)
    drawn = {name: own.reshape(-1, *own.shape[2:]) for name, own in sample.variables.items()}
    with one_thread():
        if model.simple_cases is not None:
            drawn |= _with_two_kinds(model, drawn["z"], posterior.rng("two kinds"))
        variables = model.completed(drawn, posterior.tally, posterior.rng("shares"))
    variables = by_chain(variables, sample.shape[0])
    return replace(posterior, sample=replace(sample, variables=variables, dims=DIMS))


def _with_two_kinds(
    model: FlexibleModel, z: NDArray[Any], rng: np.random.Generator
) -> dict[str, Any]:
    space, cases = model.space, model.simple_cases
    assert cases is not None
    smooth = Mixes(space, space.prior(model.scales).coordinates(z.T)).hit_rates
    (centre, matrix), part = cases.linear, cases.part("two kinds")
    points = np.zeros((len(centre), len(z)))
    matched = _gauss_rule(space.grid.rates, smooth).reshape(-1, len(z))
    points[part] = np.linalg.solve(matrix[part, part], matched - centre[part, None])

    table, worth = space.likelihood.counts.table, space.likelihood.cell_worth
    ratios = table @ cases.hit_rates("two kinds", points[part]) / (table @ smooth)
    share = cases.prior_shares[2]
    replaced = rng.random(len(z)) < expit(logit(share) + np.sum(worth * np.log(ratios), (0, 1)))
    rank = np.where(replaced, share / 2, (1 + share) / 2)
    return {"z": np.hstack([z, points.T]), "component_rank": rank}


def _gauss_rule(rates: NDArray[Any], w: NDArray[Any]) -> NDArray[np.float64]:
    """The coordinates of the two kinds with each mix's moments, as (coordinate, group, draw)."""
    p, square, cube = np.moveaxis((rates[:, None] ** [1, 2, 3]).T @ w, 1, 0)
    p, variance = p.clip(1e-9, 1 - 1e-9), np.maximum(square - p**2, 1e-12)
    lean = (cube - 3 * p * variance - p**3) / (2 * variance)
    below = np.maximum(np.sqrt(variance + lean**2) - lean, 1e-300)
    rho = np.minimum(variance / (p * (1 - p)), 1 - 1e-9)
    return np.asarray(logit([p, rho, (np.log(below / p) / np.log(rho)).clip(1e-9, 1 - 1e-9)]))
