import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

from bayes_pe.engines import gibbs
from bayes_pe.engines.gibbs import Chains
from bayes_pe.models.families.model import AnswerCounts


@pytest.mark.parametrize(("count", "weight"), [(12, 1.5), (3000, 40.0)])
def test_table_counts_have_the_moments_of_a_chinese_restaurant(count, weight):
    rng, chances = np.random.default_rng(0), weight / (weight + np.arange(count))
    tables = gibbs._tables(np.full(10_000, count), np.full(10_000, weight), rng)
    variance = chances @ (1 - chances)
    assert tables.mean() == pytest.approx(chances.sum(), abs=4.5 * np.sqrt(variance / 10_000))
    assert tables.var() == pytest.approx(variance, rel=0.07)


def prior_urns(prior, draws, examples, rng):
    """The urns of each example's type, as (draw, example, family, slot), with two of each."""

    def dirichlet(weights):
        gammas = rng.standard_gamma(weights) + 1e-12
        return gammas / gammas.sum(axis=-1, keepdims=True)

    def choices(weight, values, count):
        below = dirichlet(np.full((draws, 1, values), weight)).cumsum(axis=-1)[..., :-1]
        return np.sum(below < rng.random((draws, count, 1)), axis=-1)

    pooling = AnswerCounts.poolings[
        choices(AnswerCounts.grid_concentration, len(AnswerCounts.poolings), examples)
    ]
    band = choices(
        AnswerCounts.grid_concentration, len(AnswerCounts.log_precisions) - 1, 2 * examples
    ).reshape(draws, examples, 2, 1)
    precision = np.exp(
        rng.uniform(AnswerCounts.log_precisions[band], AnswerCounts.log_precisions[band + 1])
    )
    base = dirichlet(np.tile(prior, (draws, examples, 1, 1)))
    urns = precision * dirichlet((pooling[..., None, None] * base).repeat(2, axis=2))
    types = choices(AnswerCounts.concentration, AnswerCounts.types, examples)
    first_of_type = np.argmax(types[:, :, None] == types[:, None], axis=2)
    return urns[np.arange(draws)[:, None], first_of_type]


def test_the_chains_draw_from_the_posterior_that_weighting_the_prior_gives():
    sure = [[3, 0, 0], [3, 0, 0]]
    counts = np.array([[[1, 2, 0], [1, 1, 1]], sure, sure])
    rng = np.random.default_rng(0)
    model = AnswerCounts(counts, 2, False, False)
    urns = prior_urns(model.prior, 250_000, len(counts), rng)
    # Either wrong answer may be in either slot.
    both = np.array([counts, counts[..., [0, 2, 1]]])[:, None]
    log_prob = np.sum(gammaln(urns + both) - gammaln(urns), axis=-1)
    log_prob -= gammaln(urns.sum(axis=-1) + 3) - gammaln(urns.sum(axis=-1))
    each = np.exp(log_prob.sum(axis=-1))
    means = (urns + both) / (urns.sum(axis=-1, keepdims=True) + 3)
    means = np.einsum("odi,odifs->difs", each / (each.sum(axis=0) + 1e-300), means)
    wanted = np.average(means, axis=0, weights=each.sum(axis=0).prod(axis=1))

    chains, found = Chains(model, np.zeros(3, int), 48, rng), []
    for _ in range(250):
        chains.sweep()
        found.append(chains.draw().mean(axis=2))
    np.testing.assert_allclose(np.mean(found[30:], axis=0).transpose(2, 0, 1), wanted, atol=0.025)


def test_examples_that_share_a_row_take_its_types_alike():
    rng = np.random.default_rng(0)
    right = np.r_[[3] * 20, stats.binom.rvs(6, np.tile([0.2, 0.8], 100), random_state=rng)]
    counts = np.column_stack([right, 6 - right])[:, None]
    chains, found = Chains(AnswerCounts(counts, 1, False, False), 0 * right, 4, rng), []
    for _ in range(150):
        chains.sweep()
        found.append(chains.draw()[0, 0, :, :20])
    assert chains.rows <= 4 * 7
    assert np.ptp(np.mean(found, axis=0), axis=1).max() < 0.15 < np.std(found)


def test_moving_wrong_answers_between_slots_keeps_each_answers_votes_together():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(6, [0.4, 0.25, 0.15, 0.05, 0.15], (60, 2))
    chains = Chains(AnswerCounts(counts, 3, True, False), np.zeros(60, int), 2, rng)
    before = chains.counts.T.copy()
    for _ in range(10):
        chains.sweep()

    def answers(example):
        strays = [
            row for row, n in zip([[1, 0], [0, 1]], example[:, 4], strict=True) for _ in range(n)
        ]
        return example[:, 0].tolist(), sorted(filter(any, example[:, 1:4].T.tolist() + strays))

    assert not np.array_equal(chains.counts.T, before)
    assert list(map(answers, chains.counts.T)) == list(map(answers, before))


def test_whole_types_leave_the_slot_that_they_start_in():
    rng = np.random.default_rng(0)
    counts = np.zeros((120, 1, 4), int)
    counts[:, 0, :2] = rng.multinomial(30, np.tile([[0.8, 0.2], [0.3, 0.7]], (60, 1)))
    chains = Chains(
        AnswerCounts(counts[..., [0, 2, 3, 1]], 3, False, False), np.zeros(120, int), 32, rng
    )
    for _ in range(30):
        chains.sweep()
    # Every wrong vote starts in the last slot, and the prior favours the first.
    assert chains.counts[1:4].sum(axis=(1, 2)).argmax() == 0
