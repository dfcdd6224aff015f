"""A seeded slice of the benchmark of made-up voters."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import made_up, runner, voters
from tests.made_up import binomial_majority


def test_the_simulated_truth_is_the_binomial_tail_where_that_is_known():
    kind = voters.Kind(2, "constant", "even", "never", False, 100, 8, (0.5,) * 8)
    found = kind.accuracies(4, 2, np.random.default_rng(0))[1]
    assert found == pytest.approx(binomial_majority(0.575, 8), abs=0.005)
    given = np.array([[0, 0, 1, 2], [0, 1, 2, -1], [-1, -1, -1, 0], [-1] * 4, [1, 1, 0, 2]])
    np.testing.assert_allclose(voters.plurality_credit(given), [1, 1 / 3, 1, 0, 0])


def test_intervals_hold_on_kinds_drawn_at_random():
    trials = [made_up.judge(*made_up.draw_case(2, n, 20_000), n) for n in range(24)]
    rows = pd.DataFrame([row for trial in trials for row in trial])
    scores = runner.score(rows, ["n"], made_up.SLACK)
    assert scores["cover90"][["N", "8N"]].mean() >= 77
    assert scores["score"]["8N"] < 28
    shares = made_up.warnings_and_misses(rows)
    assert shares["do so with no warning"] == 0
    assert shares["raise misfit, of those that hold"] <= 0.1
