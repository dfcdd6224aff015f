"""The draw of members, as a part of the default model."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logit

import bayes_pe as bpe
from bayes_pe.models.flexible.member_variance import design_effect, logit_shift, shifted_rates
from bayes_pe.models.flexible.model import FlexibleModel
from tests import made_up


def stumps(examples, members, seed):
    """Each member cuts one of a few features, so some vote nearly alike."""
    rng = np.random.default_rng([seed, 12])
    features = rng.normal(0.5, 1, (examples, 6))[:, rng.integers(6, size=members)]
    return bpe.Votes.from_correct(features > rng.normal(0, 0.2, members))


VOTES = {
    "by class": lambda: made_up.leaning_votes(400, 11),
    "capped": lambda: made_up.urn_votes(9000, 7),
    "counts": lambda: bpe.Votes.from_counts([5, 9, 7, 2] * 40, 9, groups=np.arange(160) % 3),
    "plurality": lambda: made_up.plurality_votes(made_up.answer_chances(150, 3), 7, 0.2),
}


@pytest.mark.parametrize("name", VOTES)
def test_p_is_the_accuracy_of_one_fresh_member_draw_by_draw(name):
    fit = bpe.fit(VOTES[name]())
    np.testing.assert_allclose(fit.idata["posterior"]["p"], fit.accuracy([1])[..., 0], atol=1e-9)


def test_the_limit_is_the_accuracy_of_a_very_large_vote_draw_by_draw():
    fit = bpe.fit(VOTES["by class"]())
    far = fit.accuracy([999_999])[..., 0]
    np.testing.assert_allclose(fit.idata["posterior"]["limit"], far, atol=0.002)


def test_with_a_prior_on_p_it_is_still_a_fresh_members_accuracy():
    tally = made_up.leaning_votes(100, 9).tally()
    model = FlexibleModel(tally, priors={"p": pm.Beta.dist(60, 40)})
    drawn = model.sample_prior(tally, 20, np.random.default_rng(0))
    drawn["z"] = np.tile(model.arrays(tally)["mode"], (20, 1))
    own, fresh = (
        mixture.accuracy(np.array([1]), bpe.Rule(), np.full(2, 0.5))[..., 0]
        for mixture in model.mixtures(drawn)
    )
    np.testing.assert_allclose(np.sum(fresh * drawn["group_share"], axis=1), drawn["p"], atol=1e-4)
    assert np.std(own - fresh) > 0.02


def test_each_classs_interval_holds_the_accuracy_of_all_such_members():
    truth = stats.norm.cdf(0.4 / np.sqrt(1 + 0.5**2 + 0.6**2))
    held = []
    for seed in range(30):
        fit = bpe.fit(made_up.leaning_votes(1000, 11, seed), draws=250, engine="hmc")
        lower, upper = fit.idata["posterior"]["group_p"].quantile([0.05, 0.95], ("chain", "draw"))
        held.append((lower < truth) & (truth < upper))
    # The pilot's own members would hold it three times in ten.
    assert np.mean(held) > 0.7


@pytest.mark.parametrize(("lean", "kept"), [(0.0, (0.3, 0.8)), (1.5, (0.95, 1.02))])
def test_a_lean_is_shrunk_only_as_far_as_the_members_luck_explains_it(lean, kept):
    spread = 0.2 if lean else 0.8
    pilots = (made_up.leaning_votes(600, 11, seed, lean, spread) for seed in range(15))
    pilot = max(pilots, key=lambda votes: votes.answers.mean())
    seen = np.diff([pilot.right()[pilot.truth == label].mean() for label in (0, 1)])
    drawn = bpe.fit(pilot).idata["posterior"]["group_p"].mean(("chain", "draw"))
    assert kept[0] < (np.diff(drawn) / seen).item() < kept[1]


def test_the_design_effect_is_one_for_independent_votes_and_grows_with_the_examples_that_share():
    def usual(make, examples):
        return np.median([design_effect(make(examples, 25, seed).tally()) for seed in range(41)])

    assert usual(made_up.urn_votes, 2000) < 1.05
    few, many = usual(stumps, 4000), usual(stumps, 20_000)
    assert few > 2
    assert 2.5 < (many - 1) / (few - 1) < 10


# Converged chains for 120 fits would take minutes, and the check of counts reads only 200 draws.
@pytest.mark.filterwarnings("ignore::bayes_pe.notes.ConvergenceWarning")
def test_allowing_for_shared_members_stops_many_false_alarms():
    pilots = [stumps(3000, 25, seed) for seed in range(60)]

    def alarms(**options):
        fits = (bpe.fit(votes, draws=50, engine="hmc", **options) for votes in pilots)
        return sum("misfit" in made_up.codes(fit) for fit in fits)

    assert alarms() < 0.7 * alarms(member_uncertainty=False)


def test_the_change_in_p_follows_students_distribution():
    data = {
        "shift_root": np.array([[0.01]]),
        "shift_lean": np.zeros((2, 1)),
        "shift_constants": np.array([2 / (9 * 6), 0, 1, 0]),
    }
    rank = np.random.default_rng(0).random((200_000, 3))
    shift = logit_shift(rank, np.ones((1, 1)), np.array([0.5]), data)
    levels = [0.01, 0.05, 0.25, 0.9]
    np.testing.assert_allclose(np.quantile(shift / 0.04, levels), stats.t(6).ppf(levels), rtol=0.04)


@given(st.floats(-3, 3), st.integers(0, 50))
def test_shifted_hit_rates_keep_their_mass_and_mean_on_the_grid(shift, seed):
    grid = FlexibleModel(bpe.Votes.from_counts([2, 5, 8, 9], 9).tally()).support.grid
    w = np.random.default_rng(seed).dirichlet(np.ones(len(grid.rates)))
    moved = grid.weights_at(shifted_rates(grid.rates, shift)[None, :, None], w[None, :, None])
    assert moved.min() >= 0
    assert moved.sum() == pytest.approx(1)
    assert moved.ravel() @ grid.rates == pytest.approx(w @ expit(logit(grid.rates) + shift))
