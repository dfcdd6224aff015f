import numpy as np
import pytest
from scipy import stats

import bayes_pe as bpe
from bayes_pe import progress
from bayes_pe.engines import hmc
from bayes_pe.engines.hmc import SmoothDensity, run_hmc
from tests import made_up


def sampled(evaluate, root, draws=500):
    density = SmoothDensity(evaluate, np.zeros(len(root)), root, lambda x, rng: {"x": x.T})
    return run_hmc(density, 4, draws, np.random.default_rng(0))


def test_it_samples_a_skewed_density_from_a_poor_approximation():
    sample = sampled(
        lambda x: ((2 * x - np.exp(x)).sum(axis=0), 2 - np.exp(x)), 2 * np.eye(3), 2000
    )
    draws = np.exp(sample.variables["x"][:, ::5, 0]).ravel()
    assert stats.kstest(draws, stats.gamma(2).cdf).pvalue > 0.001
    assert not sample.problems


def test_the_energy_is_the_hamiltonians():
    sample = sampled(lambda x: (-0.5 * (x**2).sum(axis=0), -x), np.eye(5))
    np.testing.assert_allclose(sample.stats["lp"], -0.5 * (sample.variables["x"] ** 2).sum(axis=2))
    kinetic = (sample.stats["energy"] + sample.stats["lp"])[:, ::3].ravel()
    assert stats.kstest(2 * kinetic, stats.chi2(5).cdf).pvalue > 0.001
    assert not sample.stats["diverging"].any()


def test_divergences_are_measured_and_warned_of():
    def cliff(x):
        return -0.5 * (x**2).sum(axis=0) - 1e4 * (np.abs(x[0]) > 1.5), -x

    sample = sampled(cliff, 0.5 * np.eye(2), 200)
    assert sample.diagnostics["divergences"] == sample.stats["diverging"].sum() > 20
    assert "divergences" in {note.code for note in sample.problems}


@pytest.mark.parametrize("draws", [200, 400])
def test_walkers_in_different_modes_are_warned_of_though_they_share_a_chain(draws):
    def two_modes(x):
        return -8 * ((np.abs(x) - 3) ** 2).sum(axis=0), -16 * (np.abs(x) - 3) * np.sign(x)

    problems = sampled(two_modes, np.eye(6), draws).problems
    assert {"r_hat", "low_ess"} <= {note.code for note in problems}


@pytest.mark.parametrize("model", ["auto", "pe"])
def test_few_draws_are_worth_few_and_start_no_other_engine(model):
    with pytest.warns(bpe.ConvergenceWarning) as caught:
        fit = bpe.fit(made_up.urn_votes(), model, draws=20, chains=1)
    assert any("worth only" in str(warning.message) for warning in caught)
    assert fit.diagnostics["ess"] <= 20 * np.log10(20) + 1e-9
    assert fit.engine != "nutpie"


def counted_run(evaluate, root, chains=4, draws=500, **options):
    calls = []

    def counting(x):
        calls.append(x.shape[1])
        return evaluate(x)

    density = SmoothDensity(counting, np.zeros(len(root)), root, lambda x, _: {"x": x.T}, **options)
    return run_hmc(density, chains, draws, np.random.default_rng(0)), len(calls)


def log_gamma(x):
    return (2 * x - np.exp(x)).sum(axis=0), 2 - np.exp(x)


def test_a_costly_density_takes_fewer_calls_and_both_draws_of_a_trajectory_are_right():
    _, usual = counted_run(log_gamma, np.eye(3), draws=4000)
    sample, calls = counted_run(log_gamma, np.eye(3), draws=4000, costly=True)
    assert sample.diagnostics["effort"] == 0.5
    assert calls < 0.7 * usual
    for first in (0, 1):
        draws = np.exp(sample.variables["x"][:, first::10, 0]).ravel()
        assert stats.kstest(draws, stats.gamma(2).cdf).pvalue > 0.0005


@pytest.mark.parametrize("costly", [False, True])
@pytest.mark.parametrize(("chains", "draws"), [(1, 901), (3, 333), (4, 50), (20, 101)])
def test_any_number_of_chains_and_draws_is_given(chains, draws, costly):
    sample, _ = counted_run(log_gamma, np.eye(2), chains, draws, costly=costly)
    assert sample.shape == sample.stats["lp"].shape == (chains, draws)
    np.testing.assert_allclose(sample.stats["lp"], log_gamma(sample.variables["x"].T)[0].T)


def test_a_steep_wall_in_one_direction_does_not_shorten_the_steps_in_the_others():
    def walled(x):
        past = np.exp(30 * x[0])
        gradient = -x
        gradient[0] -= 30 * past
        return -0.5 * (x**2).sum(axis=0) - past, gradient

    mode = np.append(-0.2, np.zeros(19))
    density = SmoothDensity(walled, mode, np.eye(20), lambda x, _: {"x": x.T})
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        steps = [hmc._warm_up(density, hmc.WALKERS, hmc._DENSE, rng)[2] for _ in range(60)]
    # Scaled by the draws alone, the step is 0.32.
    assert np.median(steps) > 0.4


def test_progress_shows_only_when_asked_for(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0)
    bpe.fit(made_up.urn_votes(), progress=True)
    assert "Sampling" in capsys.readouterr().err
    bpe.fit(made_up.urn_votes())
    assert capsys.readouterr() == ("", "")
