import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax

import bayes_pe as bpe
from bayes_pe.compat import heavy
from bayes_pe.models.flexible.model import PluralityModel
from bayes_pe.models.flexible.moment_matching import match_moments, target_moments
from bayes_pe.models.urn.model import PEModel
from tests import made_up

pm = heavy("pymc")


@given(st.integers(0, 1000), st.floats(0.05, 0.95), st.floats(0.01, 5))
def test_any_mix_can_be_given_any_p_and_psi(seed, p, psi):
    rng, rates = np.random.default_rng(seed), np.linspace(0, 1, 64)
    log_w, share = 3 * rng.normal(size=(2, 64)), rng.dirichlet([2, 2])
    t = np.array([[rates] * 2, [2 * rates * (1 - rates)] * 2])
    by = match_moments(log_w, t, share, np.array(target_moments(p, psi)))[0]
    w = share @ softmax(log_w + np.tensordot(by, t, 1), axis=1)
    rho = w @ (rates - p) ** 2 / (p * (1 - p))
    assert (w @ rates, rho) == pytest.approx((p, psi / (1 + psi)), abs=1e-3)


@pytest.mark.compiles
def test_a_prior_on_the_default_model_moves_it_as_bayes_rule_says(tmp_path):
    rng = np.random.default_rng(0)
    counts = bpe.polya_eggenberger(9, 0.7, 0.2).rvs(150, random_state=rng)
    votes = bpe.Votes.from_counts(counts, 9)
    priors = {"p": pm.Beta.dist(300, 100), "psi": pm.Normal.dist(0.12, 0.025)}
    fit, flat = bpe.fit(votes, priors=priors, chains=2, tune=400), bpe.fit(votes, draws=4000)
    before, after = flat._study.posterior.draws, fit._study.posterior.draws
    # The default priors are nearly flat across so narrow a posterior; ψ's is flat in its log.
    weights = stats.beta.pdf(before["p"], 300, 100) * stats.norm.pdf(before["psi"], 0.12, 0.025)
    for name in ("p", "psi"):
        expected = np.average(before[name], weights=weights * before["psi"])
        assert after[name].mean() == pytest.approx(expected, abs=0.4 * after[name].std())
        assert abs(before[name].mean() - expected) > after[name].std()
    np.testing.assert_allclose(fit.accuracy(1).to_numpy().ravel(), after["p"], atol=1e-4)
    assert fit.prior_accuracy(1).mean() == pytest.approx(0.75, abs=0.005)

    fit.save(tmp_path / "fit.nc")
    loaded = bpe.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(loaded.accuracy(333), fit.accuracy(333))
    with pytest.raises(bpe.InputError, match="priors of model 'flexible' are not saved"):
        loaded.prior_accuracy()


def test_the_priors_are_for_all_the_examples_with_groups_and_abstentions():
    chances = made_up.answer_chances(80, 3)
    tally = made_up.plurality_votes(chances, 7, 0.2, groups=np.arange(80) % 2).tally()
    tally = tally.regroup(groups=True, classes=False)
    model = PluralityModel(tally, priors={"p": pm.Beta.dist(20, 20), "psi": pm.Gamma.dist(9, 30)})
    drawn = model.sample_prior(tally, 20, np.random.default_rng(0))
    drawn["z"] = np.tile(model.arrays(tally)["mode"], (20, 1))
    fresh = model.mixtures(drawn)[1]
    one, both = (np.exp(fresh.log_prob(np.arange(2), n, n)) for n in (1, 2))
    p, both = (np.sum(own * drawn["group_share"], axis=1) for own in (one, both))
    np.testing.assert_allclose(p, drawn["p"], atol=1e-4)
    rho = (both - p**2) / (p * (1 - p))
    np.testing.assert_allclose(rho / (1 - rho), drawn["psi"], atol=1e-3)


@pytest.mark.parametrize(
    ("psi", "highest"), [(pm.Normal.dist(-0.1, 0.2), np.inf), (pm.Uniform.dist(-1, 0.1), 0.1)]
)
def test_a_prior_is_held_to_where_the_urn_is_valid(psi, highest):
    model = PEModel({"p": pm.Normal.dist(0.9, 0.2), "psi": psi})
    tally = bpe.Votes.from_counts([4, 5], 5).tally()
    drawn = model.sample_prior(tally, 300, np.random.default_rng(0))
    assert stats.kstest(drawn["p"], stats.truncnorm(-4.5, 0.5, 0.9, 0.2).cdf).pvalue > 0.001
    assert np.all((drawn["psi"] >= bpe.psi_lower_bound(drawn["p"], 5)) & (drawn["psi"] < highest))
    assert np.any(drawn["psi"] < 0)


@pytest.mark.parametrize("priors", [{"rho": 1}, {"p": 0.5}, [1]])
def test_priors_that_are_not_priors_are_refused(priors):
    with pytest.raises(bpe.InputError, match="priors"):
        bpe.fit(made_up.urn_votes(20), priors=priors)
