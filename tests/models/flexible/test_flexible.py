import io

import numpy as np
import pytest
from scipy import stats

import bayes_pe as bpe
from tests import made_up


def holds(fit, size, truth, ci_prob=0.99, **asked):
    row = fit.summary([size], ci_prob, **asked).iloc[0]
    return row["lower"] <= truth <= row["upper"]


def test_on_urn_counts_it_finds_the_urn_at_little_cost_in_width():
    votes = made_up.urn_votes(2000, 25)
    auto, pe = bpe.fit(votes), bpe.fit(votes, "pe")
    for size in (1, 25, 501):
        assert holds(auto, size, stats.betabinom.sf(size // 2, size, 4, 2))
    assert auto.accuracy(25).std() < 1.4 * pe.accuracy(25).std()
    assert auto._study.posterior.draws["psi"].mean() == pytest.approx(1 / 6, abs=0.02)
    assert auto.engine == "hmc"


def test_it_shows_a_peak_where_the_urn_climbs_and_warns():
    votes, sizes = made_up.mixture_votes(), [1, 5, 21, 1001]
    truth = [made_up.binomial_majority(np.array([0.85, 0.4]), n) @ [0.6, 0.4] for n in sizes]
    found = bpe.fit(votes).summary(sizes)["mean"].to_numpy()
    np.testing.assert_allclose(found[:3], truth[:3], atol=0.015)
    assert found[1] > max(found[0], found[2]) > found[3]
    with pytest.warns(bpe.MisfitWarning, match="model='auto'"):
        assert bpe.fit(votes, "pe").summary(sizes)["mean"].is_monotonic_increasing


def test_identical_members_give_a_flat_curve_and_a_warning():
    with pytest.warns(bpe.MemberWarning, match="look identical"):
        fit = bpe.fit(bpe.Votes.from_counts([8] * 70 + [0] * 30, 8))
    np.testing.assert_allclose(fit.summary([1, 8, 101, 1001])["mean"], 0.7, atol=0.012)


def test_counts_less_spread_than_binomial_give_negative_psi_that_is_clipped_later():
    counts = made_up.typical_counts(stats.hypergeom(24, 14, 15), 1500)
    fit = bpe.fit(bpe.Votes.from_counts(counts, 15))
    assert fit._study.posterior.draws["psi"].mean() == pytest.approx(-1 / 24, abs=0.004)
    assert holds(fit, 15, stats.hypergeom.sf(7, 24, 14, 15))
    assert "psi_clipped" in {note["code"] for note in fit.to_dict([101])["notes"]}
    assert "psi_clipped" not in {note["code"] for note in fit.to_dict([15])["notes"]}


def test_spikes_of_always_right_and_always_wrong_examples_stay_put():
    rates = np.repeat([1.0, 0.0, 0.7], [900, 300, 800])
    fit = bpe.fit(bpe.Votes.from_correct(made_up.table(rates, 25)))
    assert fit.summary([501])["mean"].iloc[0] == pytest.approx(0.85, abs=0.012)


def test_a_million_narrow_counts_give_an_interval_as_tight_as_they_allow():
    counts = made_up.typical_counts(stats.binom(25, 0.6), 1_000_000)
    fit, truth = bpe.fit(bpe.Votes.from_counts(counts, 25)), stats.binom.sf(12, 25, 0.6)
    assert holds(fit, 25, truth, 0.999)
    assert 0.5 < fit.accuracy(25).std() / np.sqrt(truth * (1 - truth) / 1e6) < 1.5
    assert "convergence" not in {note.kind for note in fit.notes}


@pytest.mark.parametrize(
    "table", [[[1]], [[1, 0, 1]], [[1], [0], [1]], [[1] * 5] * 40, [[0] * 5] * 40]
)
@pytest.mark.parametrize("model", ["auto", "pe"])
def test_the_smallest_and_most_extreme_tables_give_a_forecast(table, model):
    fit = bpe.fit(bpe.Votes.from_correct(table), model, engine="hmc" if model == "auto" else "auto")
    summary = fit.summary([1, 5, 301])
    assert (
        (summary["lower"] >= 0) & (summary["lower"] <= summary["upper"]) & (summary["upper"] <= 1)
    ).all()
    assert summary["mean"].iloc[0] == pytest.approx(
        np.mean(table), abs=0.45 if len(table) < 5 else 0.04
    )
    assert "Forecast from" in repr(fit)


def test_counts_out_of_a_million_are_hit_rates_known_exactly():
    rates = made_up.beta_rates(300)
    fit = bpe.fit(bpe.Votes.from_counts(np.random.default_rng(0).binomial(10**6, rates), 10**6))
    for size in (1, 25, 10**6):
        assert holds(fit, size, stats.betabinom.sf(size // 2, size, 4, 2))
    assert "misfit" not in made_up.codes(fit)


def test_the_cap_on_worth_keeps_the_engine_working_and_is_undone_in_the_forecast():
    """Lumpy counts of 49 million examples: the model cannot match them to the last digit."""
    histogram = "correct,n,examples\n1,3,9000000\n2,3,15000000\n3,3,25000000\n"
    fit = bpe.fit(bpe.read_tally(io.StringIO(histogram)), engine="hmc")
    assert "convergence" not in {note.kind for note in fit.notes}
    assert fit.accuracy(3).mean() == pytest.approx(40 / 49, abs=0.05)
    assert "misfit" in made_up.codes(fit)


def test_past_the_cap_the_interval_at_the_pilots_size_is_the_counts_own():
    rng = np.random.default_rng(0)
    counts = rng.binomial(9, np.where(rng.random(2_000_000) < 0.7, 0.8, 0.3))
    draws, exact = bpe.fit(bpe.Votes.from_counts(counts, 9)).accuracy(9), np.mean(counts > 4)
    error = np.sqrt(exact * (1 - exact) / len(counts))
    assert draws.mean() == pytest.approx(exact, abs=2 * error)
    assert 0.7 < draws.std() / error < 2
