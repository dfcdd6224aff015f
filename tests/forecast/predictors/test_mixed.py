import numpy as np
import pytest
from scipy import stats

from bayes_pe import Rule
from bayes_pe.forecast.predictors.mixed import MixedVotes
from bayes_pe.models.families.model import AnswerCounts

RATES = np.array([0.62, 0.41])


def two_answers():
    chances = np.array([RATES, 1 - RATES], np.float32).T[..., None, None] * np.ones((300, 300), "f")
    return MixedVotes(
        AnswerCounts(np.zeros((300, 2, 2), int), 1, False, False), chances, Rule(), 0.5, 0
    )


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


@pytest.mark.parametrize(
    ("rule", "cut"),
    [(Rule(), 0.5), (Rule("majority"), 0.5), (Rule("majority", abstain="wrong"), 0.4)],
)
def test_the_rough_credit_follows_the_simulated_one(rule, cut):
    chances = np.random.default_rng(0).dirichlet([4, 3, 1, 1], (2, 1, 60)).astype(np.float32)
    chances = np.moveaxis(chances, -1, 1).repeat(300, axis=2)
    votes = MixedVotes(
        AnswerCounts(np.zeros((60, 2, 4), int), 2, False, True), chances, rule, cut, 0
    )
    simulated = votes.credit((30, 11)).mean(axis=(0, 1))
    assert simulated.std() > 0.15
    assert np.abs(votes.rough_credit((30, 11))[0] - simulated).mean() < 0.025
