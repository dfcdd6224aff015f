"""Scores of probabilities at the ends of what floats can hold, against scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import load_digits
from sklearn.ensemble import BaggingClassifier
from sklearn.naive_bayes import GaussianNB

from bayes_pe import Votes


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
