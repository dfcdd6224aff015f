import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logsumexp

import bayes_pe as bpe
from bayes_pe.engines import importance
from bayes_pe.models.flexible.model import FlexibleModel
from bayes_pe.models.flexible.simple_cases import chosen, rank_between, two_kinds
from tests import made_up

LOGITS = st.floats(-6, 6)


def counts(rates, members, seed=0):
    return bpe.Votes.from_counts(np.random.default_rng(seed).binomial(members, rates), members)


@given(LOGITS, LOGITS, LOGITS)
def test_two_kinds_have_the_mean_and_variance_of_the_urn(logit_p, log_psi, skew):
    low, high, share = two_kinds(logit_p, log_psi, skew)
    p, psi = expit(logit_p), np.exp(log_psi)
    beta = stats.beta(p / psi, (1 - p) / psi)
    assert 0 <= low < high <= 1
    assert (1 - share) * low + share * high == pytest.approx(beta.mean())
    assert share * (1 - share) * (high - low) ** 2 == pytest.approx(beta.var())


@given(st.floats(0.001, 0.999), st.integers(0, 100))
def test_a_rank_keeps_its_component_under_other_shares(rank, seed):
    before, after = np.random.default_rng(seed).dirichlet(np.ones(4), 2)
    moved = rank_between(rank, before, after)
    np.testing.assert_array_equal(chosen(moved, after), chosen(rank, before))
    assert chosen(rank, before).argmax() == np.searchsorted(before.cumsum(), rank)
    assert rank_between(moved, after, before) == pytest.approx(rank)


def test_the_evidence_of_the_binomial_and_the_urn_is_their_integral_over_the_prior():
    votes = counts(np.random.default_rng(1).beta(30, 20, 300), 9)
    tally = votes.tally()
    model = FlexibleModel(tally)
    known, samples = model.constants, model.simple_posterior.samples
    p = expit(stats.norm(*known.logit_p).ppf((np.arange(4000) + 0.5) / 4000))[:, None, None]
    psi = np.exp(stats.norm(*known.log_psi).ppf((np.arange(100) + 0.5) / 100))[:, None]
    by_point = {
        "binomial": stats.binom.logpmf(tally.k, 9, p),
        "urn": stats.betabinom.logpmf(tally.k, 9, p / psi, (1 - p) / psi),
    }
    for name, log_chances in by_point.items():
        heights = log_chances @ tally.effective
        expected = logsumexp(heights) - np.log(heights.size)
        assert samples[name].log_evidence == pytest.approx(expected, abs=0.15)


def test_a_poor_proposals_draws_are_moved_to_the_posterior(monkeypatch):
    """Three observations of 1, each with unit variance, give Normal(¾, ½)."""
    monkeypatch.setattr(importance, "_ROUNDS", (4,))
    sample = importance.weighted_sample(
        lambda x: -((x - 1) ** 2) / 2, np.array([3.0]), np.zeros(1), np.eye(1)
    )
    draws = sample.draw(4000, np.random.default_rng(0))
    assert (draws.mean(), draws.std()) == pytest.approx((0.75, 0.5), abs=0.05)


@pytest.mark.parametrize(
    ("rates", "component"),
    [
        (np.full(3000, 0.6), 0),
        (np.random.default_rng(0).beta(3, 2, 3000), 1),
        (np.resize([0.4, 0.85, 0.85], 3000), 2),
        (np.resize([0.1, 0.5, 0.9], 3000), 3),
    ],
)
def test_the_counts_raise_the_share_of_the_component_that_made_them(rates, component):
    models = [FlexibleModel(counts(rates, 25, seed).tally()) for seed in range(5)]
    shares = np.mean([model.simple_posterior.shares for model in models], axis=0)
    assert np.argmax(shares / models[0].simple_cases.prior_shares) == component


def test_two_close_hit_rates_are_not_taken_for_a_smooth_spread():
    """A smooth mix with these moments has examples below ½, which a large vote gets wrong."""
    rates = np.resize([0.58, 0.82], 1500)
    fit = bpe.fit(bpe.Votes.from_correct(made_up.table(rates, 11), anonymous=True))
    truth = made_up.binomial_majority(rates, 301).mean()
    assert fit.summary([301], 0.95)["upper"].iloc[0] > truth - 0.01


def test_examples_on_which_every_vote_fails_are_never_forecast_to_be_right():
    answers = np.where(np.random.default_rng(0).random((100, 4)) < 0.8, "a", "b").astype(object)
    answers[:95] = "[invalid]"
    votes = bpe.Votes.from_predictions(answers, ["a"] * 100, anonymous=True, classes=["a", "b"])
    draws = bpe.fit(votes, draws=800, engine="hmc").accuracy(1)
    assert float(draws.quantile(0.95)) < stats.beta(6, 95).ppf(0.999)
