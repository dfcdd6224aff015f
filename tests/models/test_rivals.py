from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayes_pe as bpe
from bayes_pe.models.flexible.support import Observations
from bayes_pe.models.hit_rates import HitRates
from bayes_pe.models.rivals import OPEN, leaders, rivals_among
from bayes_pe.models.wins import wins
from tests import made_up


def chances(rivals, shape):
    return np.repeat(rivals.shares[:, shape], rivals.answers[:, shape])


@pytest.mark.parametrize("wrong", [2, 3, 4, 7, 39, 999, OPEN])
def test_every_shape_adds_up_and_has_its_leader_first(wrong):
    rivals = rivals_among(wrong)
    np.testing.assert_allclose((rivals.answers * rivals.shares).sum(axis=0), 1)
    assert (rivals.answers.sum(axis=0) == wrong).all()
    assert (rivals.shares * (rivals.answers > 0) <= rivals.shares[0] + 1e-12).all()


@pytest.mark.parametrize("equal", [2, 3, 4, 5, 9])
def test_a_few_equal_rivals_are_a_shape(equal):
    rivals, wanted = rivals_among(9), (np.arange(9) < equal) / equal
    assert any(np.allclose(chances(rivals, s), wanted) for s in range(rivals.shares.shape[1]))


@given(st.integers(2, 4), st.integers(0, 6), st.integers(0, 1000))
def test_the_two_leaders_and_the_credit_are_what_enumeration_says(wrong, votes, shape):
    rivals, right = rivals_among(wrong), np.arange(votes + 2)
    shape %= rivals.shares.shape[1]
    shares, top, split, strict = chances(rivals, shape), Counter(), 0.0, 0.0
    for given_ in product(range(wrong), repeat=votes):
        counts, chance = np.bincount(given_, minlength=wrong), shares[list(given_)].prod()
        first, second = np.sort(counts)[::-1][:2]
        top[first, second] += chance
        strict += chance * (right > first)
        split += chance * (right == first) * (right > 0) / (1 + np.sum(counts == first))
    first, second = np.array(list(top)).T
    found = rivals.top_two(0 * first + votes, first, second)[:, shape]
    np.testing.assert_allclose(found, list(top.values()), atol=1e-10)
    for ties, expected in ((False, strict), (True, strict + split)):
        found = rivals.credit(right, 0 * right + votes, ties)[:, shape]
        np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize("size", [7, 40, 64, 200, 300, 3000])
@pytest.mark.parametrize("failing", [0, 0.3])
def test_wins_at_any_size_are_what_simulation_says(size, failing):
    grid, rng = HitRates(tuple(np.linspace(0, np.pi / 2, 65)), (0,), 8), np.random.default_rng(0)
    rivals = rivals_among(9)
    table = wins(grid, 0, rivals, np.array([failing]), size, bpe.Rule(), 0.5)[:, 0]
    for shape in range(0, table.shape[1], 16):
        node = np.abs(table[:, shape] - 0.5).argmin()
        rate, psi = grid.rates[node], grid.psi[node]
        hit = rng.beta(rate / psi, (1 - rate) / psi, (20_000, 1))
        cast = rng.binomial(size, 1 - failing, 20_000)
        counts = rng.multinomial(cast, np.hstack([hit, (1 - hit) * chances(rivals, shape)]))
        top = counts == counts.max(axis=1, keepdims=True)
        expected = np.mean(top[:, 0] * (cast > 0) / top.sum(axis=1))
        assert table[node, shape] == pytest.approx(expected, abs=0.025)


def test_many_wrong_votes_are_read_through_a_random_few():
    found = leaders(np.tile([70, 20, 10], (4000, 1)))
    assert (found[:, 0] == 32).all()
    assert found[:, 1].mean() == pytest.approx(stats.hypergeom.mean(100, 70, 32), abs=0.15)
    assert found[:, 1].std() == pytest.approx(stats.hypergeom.std(100, 70, 32), rel=0.06)


def test_every_example_gives_its_count_and_only_some_their_wrong_answers():
    tally = made_up.plurality_votes(np.full((3000, 6), 1 / 6), 9, open_ended=True).tally()
    observed = Observations.of_answers(tally, tally.effective, 500)
    np.testing.assert_allclose(
        np.bincount(observed.rows[:, 2], observed.effective)[tally.k], tally.examples
    )
    assert observed.effective[observed.rows[:, 4] > 0].sum() == pytest.approx(500, abs=1)
    assert (observed.effective > 0).all()
