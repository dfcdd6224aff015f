"""How a forecast responds to the examples that it was fitted to.

The influence of one example on a posterior mean is the posterior covariance of the quantity with
that example's log-likelihood, so any model that gives cell log-probabilities has one.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

_EDGE = 1e-12


def centred(draws: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(draws - draws.mean(axis=0))


def covariance(per_cell: NDArray[Any], values: NDArray[Any]) -> NDArray[np.float64]:
    """Covariance over draws of a `centred` (draw, cell) with (draw, ...), as (cell, ...)."""
    return np.tensordot(per_cell, centred(values), (0, 0)) / len(values)


def probit(accuracy: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(ndtri(np.clip(accuracy, _EDGE, 1 - _EDGE)))
