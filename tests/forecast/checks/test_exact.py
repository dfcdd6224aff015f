import json

import numpy as np
import pytest

import bayes_pe as bpe
from bayes_pe.models.flexible.model import MixturePredictive
from tests import made_up


def spoil(monkeypatch, by):
    """The counts still fit, and only the forecast is wrong."""
    accuracy = MixturePredictive.accuracy
    monkeypatch.setattr(MixturePredictive, "accuracy", lambda *args: accuracy(*args) + by)


def test_a_forecast_that_the_votes_contradict_warns_and_fails_the_check(monkeypatch):
    votes = made_up.urn_votes(3000)
    assert bpe.fit(votes.tally()).check().passed
    spoil(monkeypatch, -0.04)
    with pytest.warns(bpe.MisfitWarning, match="score exactly"):
        check = bpe.fit(votes.tally()).check()
    assert check.counts.passed
    assert not check.passed
    assert check.exact.observed == pytest.approx(votes.accuracy(check.exact.size))
    assert "Exact score: failed" in repr(check)
    assert json.loads(json.dumps(check.to_dict()))["exact"]["passed"] is False


def test_errors_that_cancel_between_groups_are_found(monkeypatch):
    spoil(monkeypatch, np.array([[0.05], [-0.05]]))
    with pytest.warns(bpe.MisfitWarning, match="in [ab], where"):
        bpe.fit(made_up.urn_votes(3000, groups=["a", "b"] * 1500))


def test_ragged_rows_are_held_to_a_forecast_of_their_own_lengths(monkeypatch):
    rng = np.random.default_rng(0)
    n = rng.choice([1, 2, 3, 5, 8, 13, 21, 34, 55, 89], 6000)
    tally = bpe.Votes.from_counts(rng.binomial(n, made_up.beta_rates(6000)), n).tally()
    assert bpe.fit(tally).check().exact.gap < 1.5
    spoil(monkeypatch, 0.03)
    assert "misfit" in made_up.codes(bpe.fit(tally))


def test_a_model_that_is_right_seldom_fails_it():
    fits = [bpe.fit(made_up.urn_votes(200, seed=seed), "pe") for seed in range(60)]
    assert sum(not fit._study.exact_check.passed for fit in fits) <= 2
