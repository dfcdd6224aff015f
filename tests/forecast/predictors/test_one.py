import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import bayes_pe as bpe
from tests import made_up

EASE = np.random.default_rng(0).normal(1, 1.2, (3000, 1))


def members_with(skills, rng):
    return rng.random((len(EASE), len(skills))) < expit(EASE + skills)


def unequal_members(count, rng):
    return members_with(rng.normal(0, 0.4, count), rng)


@pytest.fixture(scope="module")
def fit():
    skills = made_up.typical(stats.norm(0, 0.4), 60)
    votes = bpe.Votes.from_correct(members_with(skills, np.random.default_rng(1)))
    return bpe.fit(votes, draws=2000)


@pytest.mark.parametrize("size", [1, 5, 25])
def test_the_interval_holds_single_new_ensembles_and_the_means_does_not(fit, size):
    rng = np.random.default_rng(size)
    # The pilot's 60 members leave the mean skill this uncertain, and the interval allows for it.
    skills = rng.normal(0, 0.4 / np.sqrt(60), (500, 1)) + rng.normal(0, 0.4, (500, size))
    scores = np.array([np.mean(members_with(own, rng).mean(1) > 0.5) for own in skills])
    one, mean = (fit.summary([size], members=members).iloc[0] for members in ("one", "fresh"))
    held = [np.mean((row["lower"] < scores) & (scores < row["upper"])) for row in (one, mean)]
    assert held[1] + 0.08 < held[0]
    assert 0.8 < held[0] <= 0.99
    assert one["mean"] == pytest.approx(mean["mean"], abs=0.005)


@pytest.mark.parametrize("size", [3, 9, 101])
def test_the_higher_orders_bound_is_that_of_one_example(size):
    rates = np.linspace(0, 1, 4001)
    right = stats.binom.sf(size // 2, size, rates)
    first = size * rates * (1 - rates) * stats.binom.pmf(size // 2, size - 1, rates) ** 2
    assert np.sum(right * (1 - right)) / first.sum() == pytest.approx(2 * size / (size + 1))


def test_members_that_differ_on_whole_regions_have_more_than_first_order_luck():
    rates, region = np.linspace(0.3, 0.9, 40), np.arange(4000) % 40
    table = np.random.default_rng(0).permuted(np.arange(1300) + 0.5 < 1300 * np.c_[rates], axis=1)
    fit = bpe.fit(bpe.Votes.from_correct(table[region]), draws=2000)
    right = stats.binom.sf(4, 9, rates)
    own_noise = np.sqrt(np.sum(right * (1 - right))) / 40
    first = np.sqrt(np.sum(9 * rates * (1 - rates) * stats.binom.pmf(4, 8, rates) ** 2)) / 40
    found = np.sqrt(float(fit.accuracy([9], members="one").var() - fit.accuracy([9]).var()))
    assert 1.05 * first < found < 1.15 * own_noise


def test_the_seed_stops_mattering_later_than_the_mean_levels_off(fit):
    mean, one = (fit.recommend_size(0.01, members=members) for members in ("fresh", "one"))
    rng = np.random.default_rng(0)

    def near_best(size):
        scores = [np.mean(unequal_members(size, rng).mean(1) > 0.5) for _ in range(60)]
        return np.mean(np.array(scores) > np.mean(EASE > 0) - 0.01)

    assert one.size > 1.5 * mean.size
    assert near_best(one.size) > max(near_best(mean.size) + 0.1, 0.7)
    assert "the seed's luck" in " ".join(str(one).split())


def test_two_ensembles_made_the_same_way_each_have_their_own_luck(fit):
    row = bpe.compare({"a": fit, "b": fit}, 3, members="one").differences().iloc[0]
    rng = np.random.default_rng(0)
    spread = np.std([np.mean(unequal_members(3, rng).mean(1) > 0.5) for _ in range(1000)])
    # Each also has the luck of the pilot's 60, and the higher orders' mean factor of 1 to 1.5.
    variance = 2 * spread**2 * (3 / 60 + 1.25)
    assert row["upper"] == pytest.approx(1.645 * np.sqrt(variance), rel=0.2)


def test_a_rerun_of_samples_is_on_the_same_examples():
    rates = made_up.beta_rates(400, 0.5, 0.3)
    fit = bpe.fit(bpe.Votes.from_counts(made_up.table(rates, 16).sum(axis=1), 16))
    draws = fit.accuracy([1], members="one")
    # A new sample against the mean of the 16 that were seen.
    expected = np.sqrt(np.sum(rates * (1 - rates)) * (1 + 1 / 16)) / 400
    assert float(draws.std()) == pytest.approx(expected, rel=0.15)
    assert float(draws.mean()) == pytest.approx(rates.mean(), abs=0.01)
    assert "the same examples" in draws.attrs["target"]
    on_new = (fit.accuracy([1], members=members, test_size=400) for members in ("one", "fresh"))
    np.testing.assert_array_equal(*on_new)


def test_the_plot_has_an_outer_band_and_a_tally_gives_the_same(fit):
    assert "one ensemble, 90% interval" in fit.plot(members="one").get_legend_handles_labels()[1]
    votes = made_up.urn_votes(200)
    rows, tally = (bpe.fit(own, members="one").accuracy([3]) for own in (votes, votes.tally()))
    assert rows.equals(tally)
