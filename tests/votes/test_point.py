import json
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial import distance

from bayes_pe import ABSENT, InputError, Votes, point_estimate
from bayes_pe.urn import diversity

PAIRWISE = {
    "sneath_sokal": lambda a, b: np.corrcoef(a, b)[0, 1],
    "yule": lambda a, b: 1 - distance.yule(a, b),
    "cosine": lambda a, b: 1 - distance.cosine(2.0 * a - 1, 2.0 * b - 1),
    "jaccard": lambda a, b: 1 - distance.jaccard(a, b),
    "binomial": lambda a, b: 0,
}


def correlated(rows, members, seed=0):
    rng = np.random.default_rng(seed)
    ease = rng.normal(0.5, 1, (rows, 1)) + rng.normal(0, 0.5, members)
    return ease + rng.normal(size=(rows, members)) > 0


def pair_mean(table, measure="sneath_sokal"):
    return np.mean([PAIRWISE[measure](a, b) for a, b in combinations(table.T, 2)])


@pytest.mark.parametrize("measure", PAIRWISE)
def test_each_measure_is_its_mean_over_pairs(measure, monkeypatch):
    monkeypatch.setattr("bayes_pe.answers.codes._BLOCK_CELLS", 500)
    monkeypatch.setattr(diversity, "_PAIRS_AT_ONCE", 40)
    table = correlated(200, 9)
    estimate, r = point_estimate(Votes.from_correct(table), measure), pair_mean(table, measure)
    assert_allclose([estimate.p, estimate.rho, estimate.psi], [table.mean(), r, r / (1 - r)])
    assert estimate.measure == measure


@pytest.mark.parametrize("measure", PAIRWISE)
def test_a_weight_acts_like_repeating_the_example(measure):
    table, times = correlated(80, 5), np.random.default_rng(0).integers(1, 5, 80)
    estimate = point_estimate(Votes.from_correct(table, weights=times / 7), measure)
    repeated = table.repeat(times, axis=0)
    assert_allclose([estimate.p, estimate.rho], [repeated.mean(), pair_mean(repeated, measure)])


def test_the_curve_is_the_beta_binomial_tail():
    estimate = point_estimate(Votes.from_correct(correlated(200, 9)))
    a, b = estimate.p / estimate.psi, (1 - estimate.p) / estimate.psi
    assert_allclose(estimate.accuracy([101, 5]), stats.betabinom.sf([50, 2], [101, 5], a, b))
    assert estimate.accuracy(1) == pytest.approx(estimate.p)


def test_counts_tallies_and_anonymous_votes_give_the_moment_estimate():
    table = correlated(300, 9)
    counts, p = table.sum(axis=1), table.mean()
    expected = (counts.var() / (9 * p * (1 - p)) - 1) / 8
    for votes in (
        Votes.from_counts(counts, 9),
        Votes.from_correct(table).tally(),
        Votes.from_correct(table, anonymous=True),
    ):
        estimate = point_estimate(votes)
        assert (estimate.rho, estimate.measure) == (pytest.approx(expected), "moments")


def test_ragged_votes_recover_the_correlation():
    rng = np.random.default_rng(0)
    answers = (rng.random((100_000, 8)) < rng.beta(2.8, 1.2, (100_000, 1))).astype(np.int8)
    answers[:, 1:][rng.random((100_000, 7)) < 0.5] = ABSENT
    estimate = point_estimate(Votes("graded", answers, members=tuple("abcdefgh")))
    assert_allclose([estimate.p, estimate.rho], [0.7, 0.2], atol=0.015)


def test_identical_members_give_a_flat_curve():
    table = np.repeat([[1] * 8, [0] * 8], [70, 30], axis=0)
    for votes in Votes.from_correct(table), Votes.from_counts(table.sum(axis=1), 8):
        estimate = point_estimate(votes)
        assert (estimate.rho, estimate.psi) == (1, np.inf)
        assert_allclose(estimate.accuracy([1, 8, 1001]), 0.7)
        assert json.loads(json.dumps(estimate.to_dict(), allow_nan=False))["psi"] is None


@pytest.mark.parametrize("measure", ["sneath_sokal", "yule"])
@pytest.mark.parametrize("constant", [True, False])
def test_a_member_that_never_varies_is_left_out_of_the_pairs(measure, constant):
    table = correlated(100, 4)
    padded = np.column_stack([np.full(100, constant), table])
    estimate = point_estimate(Votes.from_correct(padded, weights=np.full(100, 0.1)), measure)
    assert_allclose([estimate.p, estimate.rho], [padded.mean(), pair_mean(table, measure)])


def test_a_negative_psi_is_clipped_at_the_pilot_and_again_at_larger_sizes():
    estimate = point_estimate(Votes.from_correct(1 - np.eye(3, dtype=int)))
    assert_allclose([estimate.rho, estimate.psi], [-0.5, -1 / 6])
    # Two right balls to each wrong one, six in all, drawn without replacement.
    assert estimate.accuracy(3) == pytest.approx(stats.hypergeom.sf(1, 6, 4, 3))
    assert estimate.accuracy(11) == pytest.approx(stats.hypergeom.sf(5, 30, 20, 11))


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2)), st.sampled_from(list(PAIRWISE)))
def test_no_table_gives_nan(table, measure):
    estimate = point_estimate(Votes.from_correct(table), measure)
    accuracy = estimate.accuracy([1, 2, 501])
    assert -1 <= estimate.rho <= 1
    assert np.all((accuracy >= 0) & (accuracy <= 1))
    assert accuracy[0] == pytest.approx(table.mean())


def test_no_float_copy_of_the_table_is_made():
    votes = Votes.from_correct(np.tile(correlated(1000, 200), (100, 1)))
    votes.tally()
    tracemalloc.start()
    point_estimate(votes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * votes.answers.size


def test_bad_arguments_are_named():
    votes = Votes.from_correct([[1, 0], [1, 1]])
    with pytest.raises(InputError, match="measure must be one of"):
        point_estimate(votes, "kappa")
    with pytest.raises(InputError, match="votes must be Votes"):
        point_estimate([[1, 0]])
    with pytest.raises(InputError, match="sizes must be"):
        point_estimate(votes).accuracy([0])
