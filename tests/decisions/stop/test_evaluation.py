from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayes_pe import Rule
from bayes_pe.decisions.stop.evaluation import Exact, Simulated
from bayes_pe.decisions.stop.induction import best_rules
from bayes_pe.decisions.stop.plan import StopPlan
from bayes_pe.forecast.posterior import Posterior
from bayes_pe.forecast.predictors.sequences import AnswerTypes, CountTypes
from bayes_pe.policy.boundary import BoundaryLayout
from tests.stopping import binary_fit, plurality_fit

SIZE = 7
ORDERS = np.array(list(product((0, 1), repeat=SIZE)))


def predictor(fit):
    return fit._study.predictor(fit._study.ask())


def exact(threshold=None, size=SIZE, batch=1):
    layout = BoundaryLayout() if threshold is None else BoundaryLayout(2, threshold)
    plan = StopPlan(size, batch, Rule(threshold=threshold), layout, True)
    return Exact(plan, CountTypes.of(predictor(binary_fit()), size, settled=False))


def enumerated(stops, cut=0.5):
    """For each true class and number of right votes: the mean credit lost, and votes used."""
    found = []
    for truth, k in product((0, 1), range(SIZE + 1)):
        results = []
        for order in ORDERS[ORDERS.sum(axis=1) == k]:
            second = np.cumsum(order == truth)
            n = next((n for n in range(1, SIZE) if stops(n, second[n - 1])), SIZE)
            credit = [
                (1 + np.sign(second[m - 1] - cut * m) * (2 * truth - 1)) / 2 for m in (SIZE, n)
            ]
            results.append((credit[0] - credit[1], n))
        found.append(np.mean(results, axis=0))
    return np.transpose(found)


@given(st.lists(st.integers(0, 5), min_size=SIZE, max_size=SIZE))
def test_two_answers_are_followed_as_listing_every_order_does(levels):
    evaluator = exact()
    table = evaluator.plan.table(np.c_[levels])
    wanted = enumerated(lambda n, second: abs(2 * second - n) >= levels[n - 1])
    np.testing.assert_allclose(np.squeeze(evaluator.follow(table[None])), wanted, atol=1e-12)
    mass = evaluator.types.weights[0] / 2
    assert evaluator.used(table, mass) @ np.arange(1, SIZE + 1) == pytest.approx(mass @ wanted[1])


def test_a_threshold_has_a_column_for_each_class():
    evaluator = exact(0.25)

    def stops(n, second):
        return second >= 2 if 4 * second >= n else n - second >= 4

    found = evaluator.follow(np.array([evaluator.plan.table([4, 2]), evaluator.plan.decided]))
    np.testing.assert_allclose(np.array(found)[..., 0], enumerated(stops, 0.25), atol=1e-12)
    np.testing.assert_allclose(found[0][:, 1], 0, atol=1e-12)


def test_the_beta_rule_is_that_of_the_beta_distribution():
    def stops(n, second):
        a, b = max(second, n - second), min(second, n - second)
        return stats.beta.sf(0.5, a + 1, b + 1) >= 0.9 or a - b > SIZE - n

    found = exact().follow_beta(np.array([0.9]))
    np.testing.assert_allclose(np.squeeze(found), enumerated(stops), atol=1e-12)


@pytest.mark.parametrize("batch", [1, 2])
def test_induction_finds_the_best_of_all_tables_at_each_price(batch):
    evaluator, prices = exact(size=6, batch=batch), np.array([0.001, 0.005, 0.02, 0.1])
    mass, plan = evaluator.types.weights.mean(axis=0) / 2, evaluator.plan
    every = [plan.table(np.c_[[*row, 0]]) for row in product(*map(range, range(3, 8)))]
    planned = best_rules(plan, evaluator.steps(mass, mass, mass), prices, 0, 0)
    lost, votes = (mass @ part for part in evaluator.follow(np.array(every)))
    own_lost, own_votes = (mass @ part for part in evaluator.follow(planned))
    least = np.min(lost + prices[:, None] * votes, axis=1)
    np.testing.assert_allclose(own_lost + prices * own_votes, least, atol=1e-12)


def test_simulated_votes_score_what_the_model_forecasts_draw_by_draw(monkeypatch):
    fit, plan = plurality_fit(), StopPlan(16, 1, Rule(), BoundaryLayout(6), True)
    draws, runs = fit._study.draws([1, 4, 16], fit._study.ask()), []
    rng = np.random.default_rng(0)
    monkeypatch.setattr(Posterior, "rng", lambda *_: rng)
    # One simulation has a standard error of 0.003.
    for _ in range(9):
        evaluator = Simulated(plan, AnswerTypes.of(predictor(fit), settled=False))
        lost, votes = evaluator.follow(np.array([plan.fixed(1), plan.fixed(4), plan.decided]))
        runs.append(evaluator.types.means(lost)[:, 0])
    found = np.mean(runs, axis=0)
    np.testing.assert_allclose(
        found[:, :2].mean(0), (draws[:, [2]] - draws[:, :2]).mean(0), atol=4e-3
    )
    assert np.corrcoef(found[:, 0], draws[:, 2] - draws[:, 0])[0, 1] > 0.8
    assert (not lost[:, 2].any(), set(votes[:, 1]), votes[:, 2].min() >= 9) == (True, {4}, True)


def test_a_types_answers_come_as_often_as_it_says():
    answers = np.array([[1], [1], [1], [2], [1000]]).repeat(2000, axis=1)
    chances = np.array([[0.1], [0.3], [0.2], [0.15], [1e-4]]).repeat(2000, axis=1)
    types = AnswerTypes(None, np.zeros(2000, int), None, None, answers, chances)
    codes = types.draw(100, np.random.default_rng(0))
    shares = [np.mean(codes == code) for code in (-1, 0, 2, 3, 4, 5, 1)]
    np.testing.assert_allclose(shares, [0.1, 0.3, 0.2, 0.15, 0.15, 1e-4, 0.094], atol=3e-3)
