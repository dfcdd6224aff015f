"""The graph's loops give the NumPy model's weights, and their slopes are their differences."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from bayes_pe.models.flexible.graph_grid import CaseWeights, ShiftedWeights
from bayes_pe.models.flexible.member_variance import shifted_rates
from bayes_pe.models.flexible.model import FlexibleModel
from bayes_pe.models.flexible.simple_cases import PLACES
from tests import made_up

pytestmark = pytest.mark.compiles


@pytest.fixture(scope="module")
def model():
    return FlexibleModel(TALLY)


TALLY = made_up.two_class_votes().tally().regroup(groups=False, classes=True)


def assert_slopes_are_differences(op, x, *fixed):
    value = op.function(x, *fixed)
    by_value = np.random.default_rng(1).normal(size=value.shape)

    def total(flat):
        return np.sum(by_value * op.function(flat.reshape(x.shape), *fixed))

    slopes = op.slopes.function(x, *fixed, value, by_value)
    np.testing.assert_allclose(slopes.ravel(), approx_fprime(x.ravel(), total), atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_simple_cases(model, seed):
    cases, data = model.simple_cases, model.arrays(TALLY)
    z = np.random.default_rng(seed).normal(size=len(cases.linear[0]))
    x = cases.linear[0] + cases.linear[1] @ z
    fixed = [data[name] for name in ("terms", "log_widths", "floor", "rates")]
    expected = [cases.hit_rates(name, z[cases.part(name), None])[..., 0] for name in PLACES]
    np.testing.assert_allclose(CaseWeights.function(x, *fixed), np.stack(expected, 1), atol=1e-12)
    assert_slopes_are_differences(CaseWeights, x, *fixed)


def test_the_shift(model):
    grid, shift = model.support.grid, np.array([[0.4], [-1.3]])
    w = np.random.default_rng(0).dirichlet(np.ones(len(grid.rates)), 2)
    expected = grid.weights_at(shifted_rates(grid.rates, shift)[..., None], w[..., None])[..., 0]
    both = np.hstack([w, shift])
    np.testing.assert_allclose(ShiftedWeights.function(both, grid.rates), expected, atol=1e-12)
    assert_slopes_are_differences(ShiftedWeights, both, grid.rates)
