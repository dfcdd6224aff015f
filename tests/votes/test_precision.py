"""Scores of probabilities at the ends of what floats can hold, against scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import load_digits
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.naive_bayes import GaussianNB

from bayes_pe import Votes, fit, load


@pytest.mark.parametrize("digits", [[1, 3, 5, 7, 9], [8], [0, 1, 2, 3, 4]])
def test_the_auc_of_overconfident_members_is_scikit_learns(digits):
    X, y = load_digits(return_X_y=True)
    y = np.isin(y, digits)
    model = BaggingClassifier(GaussianNB(), 10, random_state=0).fit(X[::2], y[::2])
    X, y = X[1::2], y[1::2]
    votes = Votes.from_estimator(model, X, y)
    own = model.predict_proba(X)[:, 1]
    whole = metrics.roc_auc_score(y, own)
    # Short of 1, pairs that differ only in their last few bits tie here, and so earn a half.
    gaps = np.abs(own[y, None] - own[~y]) * (own[~y] < 1 - 1e-10)
    slack = np.mean((gaps > 0) & (gaps < 16 * np.spacing(own[~y]))) / 2 + 1e-9
    assert abs(metrics.roc_auc_score(y, own.round(12)) - whole) > slack
    assert votes.accuracy(metric="auc") == pytest.approx(whole, abs=slack)
    assert votes.accuracy(10, metric="auc") == pytest.approx(whole, abs=slack)
    alone = [metrics.roc_auc_score(y, member.predict_proba(X)[:, 1]) for member in model]
    assert votes.accuracy(1, metric="auc") == pytest.approx(np.mean(alone))


def test_tiny_probabilities_keep_their_order():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    p = 10.0 ** (rng.normal(20 * y[:, None], 20, (200, 3)) - 120)
    expected = metrics.roc_auc_score(y, p.mean(axis=1))
    assert Votes.from_probabilities(p, y).accuracy(metric="auc") == pytest.approx(expected)


def with_zeros(kind):
    """Five members that all give the truth 0 on a fifth of the examples, and else about 0.8."""
    y = np.arange(500) % 2
    right = np.random.default_rng(0).uniform(0.7, 0.9, (500, 5)) * (np.arange(500) >= 100)[:, None]
    return np.abs(1 - y[:, None] - right).astype(kind), y


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_zero_costs_what_scikit_learn_charges_at_that_precision(kind, tmp_path):
    p, y = with_zeros(kind)
    expected = metrics.log_loss(y, p.mean(axis=1))
    for given in (p, np.stack([1 - p, p], axis=2)):
        votes = Votes.from_probabilities(given, y)
        assert votes.accuracy(metric="log_loss") == pytest.approx(expected, rel=1e-5)
    fit(votes, metric="log_loss").save(tmp_path / "fit.nc")
    forecast = load(tmp_path / "fit.nc").accuracy([1, 5]).mean(["chain", "draw"])
    assert forecast.to_numpy() == pytest.approx(expected, rel=0.05)


class Recorded(GaussianNB):
    """A member whose probability of the second class is its one feature."""

    def predict_proba(self, X):
        return np.hstack([1 - X, X])


@pytest.mark.parametrize(
    "model",
    [
        VotingClassifier([("a", Recorded()), ("b", Recorded())], voting="soft"),
        BaggingClassifier(Recorded(), 3, random_state=0),
    ],
)
def test_an_ensemble_of_float32_members_has_its_own_log_loss(model):
    p, y = with_zeros(np.float32)
    model.fit(p[:, :1], y)
    expected = metrics.log_loss(y, model.predict_proba(p[:, :1]))
    found = Votes.from_estimator(model, p[:, :1], y).accuracy(metric="log_loss")
    assert found == pytest.approx(expected, rel=1e-5)


def test_float16_is_a_way_to_store_probabilities_and_costs_as_float64():
    p, y = with_zeros(np.float16)
    found = Votes.from_probabilities(p, y).accuracy(metric="log_loss")
    assert found == pytest.approx(metrics.log_loss(y, p.astype(float).mean(axis=1)))
