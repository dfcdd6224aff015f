import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import bayes_pe as bpe

P = xr.DataArray([[0.6, 0.7, 0.45], [0.8, 0.55, 0.9]], {"chain": [3, 4]}, ("chain", "draw"))
PSI = xr.DataArray([0.1, 0.25, 2.0], dims="draw")


def majority(n, p, psi):
    law = stats.betabinom(n, p / psi, (1 - p) / psi)
    return law.sf(n // 2) + law.pmf(n / 2) / 2


def limit(p, psi):
    return stats.beta.sf(0.5, p / psi, (1 - p) / psi)


def slopes(function, p, psi):
    return [
        (function(p + 1e-6, psi) - function(p - 1e-6, psi)) / 2e-6,
        (function(p, psi + 1e-6) - function(p, psi - 1e-6)) / 2e-6,
    ]


@pytest.fixture(scope="module")
def graphs():
    """The accuracy at n and the limit, each with its gradient; interpreted, which is quicker."""
    n, p, psi = inputs = pt.dscalars("n", "p", "psi")
    values = bpe.majority_accuracy(n, p, psi), bpe.limit_accuracy(p, psi)
    outputs = pt.stack([[value, *pt.grad(value, [p, psi])] for value in values])
    mode = pytensor.compile.mode.Mode(linker="py", optimizer=None)
    with pytensor.config.change_flags(cxx=""):
        return np.errstate(all="ignore")(pytensor.function(inputs, outputs, mode=mode))


def test_labelled_arrays_line_up_by_name_and_keep_their_coordinates():
    found = bpe.majority_accuracy(xr.DataArray([4, 25], dims="size"), P.T, PSI)
    assert dict(found.sizes) == {"chain": 2, "draw": 3, "size": 2}
    assert_allclose(found.sel(chain=4, size=25), majority(25, P.values[1], PSI.values))
    assert bpe.majority_accuracy(4, P, 0.2).dims == bpe.limit_accuracy(P, PSI).dims == P.dims
    assert_allclose(bpe.limit_accuracy(P, PSI).sel(chain=3), limit(P.values[0], PSI.values))


def test_bare_arrays_broadcast_as_in_numpy_against_labelled_ones():
    sizes = np.array([1, 4, 25])
    assert bpe.majority_accuracy(sizes, P, 0.2).dims == P.dims
    found = bpe.majority_accuracy(sizes[:, None, None], P, PSI)
    assert_allclose(found, majority(sizes[:, None, None], P.values, PSI.values))


def test_labelled_arrays_that_do_not_line_up_are_refused():
    with pytest.raises(bpe.InputError, match="dims='size'"):
        bpe.majority_accuracy([1, 5], P, PSI)
    with pytest.raises(bpe.InputError, match="do not line up"):
        bpe.limit_accuracy(P, P.assign_coords(chain=[0, 1]))


@settings(max_examples=40)
@given(st.integers(1, 200), st.floats(0.02, 0.98), st.floats(0.01, 20))
def test_tensors_have_scipys_values_and_slopes(graphs, n, p, psi):
    for found, exact in zip(
        graphs(n, p, psi), (lambda *urn: majority(n, *urn), limit), strict=True
    ):
        assert found[0] == pytest.approx(exact(p, psi), abs=1e-9)
        assert_allclose(found[1:], slopes(exact, p, psi), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("p", "psi", "at_five", "at_the_limit"),
    [
        (0.7, 0, stats.binom.sf(2, 5, 0.7), 1),
        (0.4, -0.05, stats.hypergeom.sf(2, 20, 8, 5), 0),
        (0.501, 5e-6, majority(5, 0.501, 5e-6), limit(0.501, 5e-6)),
        (0.7, np.inf, 0.7, 0.7),
        (1, 0.2, 1, 1),
    ],
)
def test_tensors_are_right_at_the_edges_with_finite_slopes(graphs, p, psi, at_five, at_the_limit):
    found = graphs(5, p, psi)
    assert_allclose(found[:, 0], [at_five, at_the_limit], atol=1e-6)
    assert np.isfinite(found).all()


def test_tensors_that_describe_no_distribution_give_nan(graphs):
    assert np.isnan(graphs(5, 1.2, 0.1)[:, 0]).all()
    assert np.isnan(graphs(101, 0.7, -0.04)[0, 0])


@pytest.mark.compiles
def test_one_tensor_among_arrays_broadcasts_and_compiles():
    p, sizes = pt.dvector("p"), np.c_[[1, 4, 25]]
    function = pytensor.function(
        [p], [bpe.majority_accuracy(sizes, p, 0.2), bpe.limit_accuracy(p, 0.2)]
    )
    at_sizes, at_the_limit = function(P.values[0])
    assert_allclose(at_sizes, majority(sizes, P.values[0], 0.2))
    assert_allclose(at_the_limit, limit(P.values[0], 0.2))
