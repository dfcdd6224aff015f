import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import roots_sh_jacobi

import bayes_pe as bpe
from bayes_pe.inference.models.two_kinds import two_kinds
from tests import made_up


@given(st.floats(1.5, 20), st.floats(1.5, 20))
def test_a_betas_two_kinds_are_the_gauss_jacobi_rule(a, b):
    rates = np.linspace(0, 1, 2001)
    w = stats.beta.pdf(rates, a, b)
    found = two_kinds(rates, (w / w.sum())[None, :, None])[0, :, 0]
    nodes, weights = roots_sh_jacobi(2, a + b - 1, a)
    for node, weight in zip(nodes, weights / weights.sum(), strict=True):
        assert abs(found[np.abs(rates - node) < 0.002].sum() - weight) < 0.002


def test_two_close_hit_rates_are_not_taken_for_a_smooth_spread():
    """A smooth mix with these moments has examples below ½, which a large vote gets wrong."""
    rates = np.resize([0.58, 0.82], 1500)
    fit = bpe.fit(bpe.Votes.from_correct(made_up.table(rates, 11), anonymous=True))
    truth = made_up.binomial_majority(rates, 301).mean()
    assert fit.summary([301], 0.95)["upper"].iloc[0] > truth - 0.01


def test_votes_that_show_a_smooth_spread_are_left_smooth():
    posterior = bpe.fit(made_up.urn_votes(2000, 25), draws=100).study.posterior
    assert (posterior.draws["mixes"].hit_rates[0] > 1e-6).sum(axis=0).min() > 20
