import numpy as np
import pytest
from scipy import stats

from bayes_pe import Rule
from bayes_pe.inference.models import families
from bayes_pe.inference.models.families import Slots
from bayes_pe.inference.predictors.mixed import MixedVotes

RATES = np.array([0.62, 0.41])


def two_answers():
    chances = np.array([RATES, 1 - RATES], np.float32).T[..., None, None] * np.ones((300, 300), "f")
    return MixedVotes(Slots(np.zeros((300, 2, 2), int), 1, False, False), chances, Rule(), 0.5, 0)


def exact(counts, rates=RATES):
    pmfs = (stats.binom.pmf(range(n + 1), n, p) for n, p in zip(counts, rates, strict=True))
    return np.convolve(*pmfs) @ (1 + np.sign(2 * np.arange(sum(counts) + 1) - sum(counts))) / 2


@pytest.mark.parametrize("counts", [(1, 0), (3, 5), (70, 63), (200, 300)])
def test_a_mixed_vote_is_the_convolution_of_the_families_votes(counts):
    assert two_answers().credit(counts).mean() == pytest.approx(exact(counts), abs=0.012)


def test_the_slope_is_the_derivative_in_a_familys_hit_rate():
    wanted = (exact((7, 4), RATES + np.array([1e-6, 0])) - exact((7, 4))) / 1e-6
    assert two_answers().slope((7, 4), 0).mean() == pytest.approx(wanted, rel=0.04)


def test_a_compositions_votes_do_not_depend_on_what_was_asked_before():
    used = two_answers()
    used.credit((5, 70))
    assert np.array_equal(used.credit((9, 75)), two_answers().credit((9, 75)))


def test_table_counts_have_the_mean_of_a_chinese_restaurant():
    tables = families._tables(np.full(40_000, 12), np.array(1.5), np.random.default_rng(0))
    assert tables.mean() == pytest.approx(sum(1.5 / (1.5 + j) for j in range(12)), abs=0.07)


def test_moving_wrong_answers_between_slots_keeps_each_answers_votes_together():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(6, [0.4, 0.25, 0.15, 0.05, 0.15], (60, 2))
    chain = families._Chain(Slots(counts, 3, True, False), np.zeros(60, int), rng)
    for _ in range(10):
        chain.sweep()

    def answers(example):
        strays = [
            row for row, n in zip([[1, 0], [0, 1]], example[:, 4], strict=True) for _ in range(n)
        ]
        return example[:, 0].tolist(), sorted(filter(any, example[:, 1:4].T.tolist() + strays))

    assert not np.array_equal(chain.counts, counts)
    assert list(map(answers, chain.counts)) == list(map(answers, counts))
