"""Soft votes whose members sometimes fail, and the guard that holds each metric to the votes."""

from functools import cache

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics

import bayes_pe as bpe
from bayes_pe.forecast.predictors import soft
from tests import made_up

EXAMPLES = 1000
LOGITS = made_up.typical(stats.norm(2, 2), EXAMPLES)[:, None]
TRUTH = np.arange(EXAMPLES) % 2
#: Each example's chance that a member fails.
FAILING = {
    "cells": 0.3,
    "rows": 1.0 * (np.arange(EXAMPLES)[:, None] % 25 == 0),
    "hard examples": expit(-LOGITS) * 0.8,
}


@cache
def members(failing, count, seed=0):
    """Their probabilities of class 1, which are 0 or 1 where they are near it."""
    rng = np.random.default_rng([seed, count])
    right = expit(LOGITS + rng.standard_normal((EXAMPLES, count)))
    right = np.where(right < 0.05, 0, right)
    p = np.abs(1 - TRUTH[:, None] - right)
    return np.where(rng.random(p.shape) < FAILING[failing], np.nan, p)


def score(p, metric):
    cast = np.sum(~np.isnan(p), axis=1)
    mean = np.where(cast, np.nansum(p, axis=1) / np.maximum(cast, 1), 0.5)
    if metric == "accuracy":
        return np.mean(((mean > 0.5) == TRUTH) & (cast > 0))
    known = {"brier": metrics.brier_score_loss, "log_loss": metrics.log_loss}
    return known.get(metric, metrics.roc_auc_score)(TRUTH, mean)


@cache
def fitted(failing):
    return bpe.fit(bpe.Votes.from_probabilities(members(failing, 8), TRUTH), rule="soft", draws=100)


@pytest.mark.parametrize("metric", ["accuracy", "brier", "log_loss", "auc"])
@pytest.mark.parametrize("failing", FAILING)
def test_forecasts_follow_the_votes_at_hand_and_a_large_ensemble(failing, metric):
    fit, p = fitted(failing), members(failing, 8)
    exact = [np.mean([score(p[:, [j]], metric) for j in range(8)]), score(p, metric)]
    for whose in ("fresh", "one", "these"):
        draws = fit.accuracy([1, 8], metric=metric, members=whose).to_numpy().reshape(-1, 2)
        assert np.all(np.abs(draws.mean(axis=0) - exact) < 1.2 * draws.std(axis=0)), whose
    large = fit.accuracy([100], metric=metric)
    assert abs(large.mean() - score(members(failing, 100, 1), metric)) < 2.5 * large.std()
    assert large.std() < (0.15 if metric == "log_loss" else 0.025)


def test_an_examples_chance_allows_for_its_failures():
    for failing, size in (("rows", 50), ("cells", 1)):
        failed = np.isnan(members(failing, 8)).mean(axis=1)
        chances = fitted(failing).by_example(size)["chance"].sort_index().to_numpy()
        assert np.all(chances <= 1 - failed + 1e-9)
        assert chances.mean() == pytest.approx(
            score(members(failing, size, 1), "accuracy"), abs=0.06
        )


def test_the_guard_holds_each_metric_to_the_votes_own_score(monkeypatch):
    votes = bpe.Votes.from_probabilities(members("rows", 8), TRUTH)
    # As if each of the rows on which all members fail cost what a zero does.
    monkeypatch.setattr(soft.SoftFresh, "_share_of_zeros", lambda *_: 0.04)
    with pytest.warns(bpe.MisfitWarning, match="log loss"):
        fit = bpe.fit(votes, metric="log_loss", draws=100)
    assert "misfit" in made_up.codes(fit)
    check = fit.check()
    assert f"against {check.exact.observed:.3f}," in " ".join(str(check).split())

    fit = bpe.fit(votes, rule="soft", draws=100)
    with pytest.warns(bpe.MisfitWarning, match="log loss"):
        record = fit.to_dict([8], metric="log_loss")
    assert "misfit" in [note["code"] for note in record["warnings"]]
