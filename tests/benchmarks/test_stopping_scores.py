import numpy as np
import pytest

from benchmarks.stopping import Exact, Sequences, beta, fixed
from tests import made_up


def test_the_exact_and_the_simulated_scores_of_a_rule_agree():
    answers, truth = made_up.table(made_up.beta_rates(50), 200) * 1, np.ones(50, int)
    exact, simulated = Exact(answers, truth, 15), Sequences(answers, truth, 15, 50_000)
    wanted = [made_up.binomial_majority(answers.mean(axis=1), n).mean() for n in (15, 4)]
    assert exact.score(fixed(4)) == pytest.approx({"loss": wanted[0] - wanted[1], "votes": 4})
    assert simulated.score(beta(0.8, 15)) == pytest.approx(exact.score(beta(0.8, 15)), 0.01, 0.004)
