import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import bayes_pe as bpe
from bayes_pe.compat import heavy
from bayes_pe.engines.sample import Sample, diagnose
from tests import made_up

az = heavy("arviz")


def codes(draws):
    return {note.code for note in Sample("hmc", {"x": draws}, diagnose([draws])).problems}


@given(st.integers(2, 6), st.integers(100, 301), st.floats(-0.5, 0.9), st.floats(0, 0.3))
def test_they_are_arvizs_figures(chains, draws, memory, apart):
    rng = np.random.default_rng(draws)
    x = np.exp(lfilter([1], [1, -memory], rng.normal(size=(chains, draws))))
    x = (x + apart * rng.normal(size=(chains, 1))).round(1)
    found, data = diagnose([x]), xr.Dataset({"x": (("chain", "draw"), x)})
    assert found["r_hat"] == pytest.approx(float(az.rhat(data)["x"]), abs=1e-3)
    assert found["ess"] == pytest.approx(float(az.ess(data)["x"]), rel=0.02)


def test_stuck_chains_and_chains_of_another_spread_are_found():
    mixed = np.random.default_rng(0).normal(size=(40, 50))
    assert not codes(mixed)
    assert "r_hat" in codes(np.vstack([mixed[:38], np.full((2, 50), 2.0)]))
    assert codes(mixed.reshape(4, 500) * [[1], [1], [1], [2]]) == {"r_hat"}


def test_a_fit_reports_what_arviz_finds_in_its_draws():
    fit = bpe.fit(made_up.two_class_votes())
    shown = [name for name in fit.idata["posterior"].data_vars if name not in fit.idata["latent"]]
    r_hat, ess = (
        np.concatenate(
            [np.ravel(v) for v in measure(fit.idata, var_names=shown).data_vars.values()]
        )
        for measure in (az.rhat, az.ess)
    )
    assert fit.diagnostics["r_hat"] == pytest.approx(np.nanmax(r_hat), abs=1e-6)
    assert fit.diagnostics["ess"] == pytest.approx(np.nanmin(ess), rel=0.01)
    assert {"diverging", "energy", "lp"} <= set(fit.idata["sample_stats"].data_vars)
