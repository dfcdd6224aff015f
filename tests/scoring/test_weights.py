"""Scores count as far as the labels show that they help."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

import bayes_pe as bpe
from bayes_pe.policy.scores import ScoreScale
from tests import made_up


def verified(examples, seed=0):
    """Samples, and a verifier that likes the right ones."""
    answers, _, truth = made_up.ladder(examples, [4.0] * 8, seed)
    noise = np.random.default_rng([seed, 3]).normal(size=answers.shape)
    return answers, 1.5 * (answers == truth[:, None]) + noise, truth


@given(st.lists(st.integers(-3, 3), min_size=2, max_size=30))
def test_a_rank_is_the_mid_rank_among_the_quantiles(values):
    scale, scores = ScoreScale((tuple(sorted(map(float, values))),)), np.array([values], float)
    expected = 12**0.5 * ((rankdata(values) - 1) / (len(values) - 1) - 0.5)
    np.testing.assert_allclose(scale.ranks(scores, np.array([-1]))[0], expected, atol=1e-9)


@pytest.mark.parametrize("anonymous", [True, False])
def test_a_verifier_gains_on_new_examples_what_was_forecast(anonymous):
    answers, scores, truth = verified(1500)
    result = bpe.weigh(
        bpe.Votes.from_predictions(answers, truth, scores=scores, anonymous=anonymous)
    )
    answers, scores, truth = verified(20_000, seed=1)
    found = {
        vote: np.mean(result.policy_for(vote).apply(answers, scores)["answer"] == truth)
        for vote in ("weighted", "equal", "best")
    }
    np.testing.assert_allclose(result.summary()["mean"], list(found.values()), atol=0.045)
    assert found["weighted"] > found["equal"] + 0.08
    assert result.recommended == "weighted"
    if anonymous:
        highest = answers[np.arange(len(truth)), scores.argmax(axis=1)]
        assert found["best"] == pytest.approx(np.mean(highest == truth), abs=0.02)


@pytest.mark.parametrize("change", [np.exp, np.negative, lambda s: np.where(s < -2, -np.inf, s)])
def test_the_scores_own_scale_and_direction_do_not_matter(change):
    answers, scores, truth = verified(600)
    given, changed = (
        bpe.weigh(bpe.Votes.from_predictions(answers, truth, scores=own, anonymous=True))
        for own in (scores, change(scores))
    )
    np.testing.assert_allclose(given.summary()["mean"], changed.summary()["mean"], atol=0.02)


def test_members_whose_scores_are_on_other_scales_are_ranked_apart():
    answers, scores, truth = verified(1000)
    plain, scaled = (
        bpe.weigh(bpe.Votes.from_predictions(answers, truth, scores=own)).summary()["mean"]
        for own in (scores, scores + 100 * np.arange(8))
    )
    assert scaled["weighted"] == pytest.approx(plain["weighted"], abs=0.02)


def test_scores_that_are_noise_seldom_count_and_then_need_not_be_given():
    results = []
    for seed in range(12):
        answers, scores, truth = verified(400, seed)
        votes = bpe.Votes.from_predictions(answers, truth, scores=scores[::-1], anonymous=True)
        results.append(bpe.weigh(votes))
    idle = [result for result in results if not result.score_slope]
    assert len(idle) >= 7
    assert "scores_do_not_help" in made_up.codes(idle[0])
    pd.testing.assert_frame_equal(
        idle[0].policy.apply(answers), idle[0].policy.apply(answers, scores)
    )


def test_scores_weigh_a_soft_vote_and_one_with_unlabelled_examples():
    answers, scores, truth = verified(1200)
    soft = bpe.Votes.from_predictions(0.1 + 0.6 * np.eye(4)[answers], truth, scores=scores)
    partly = made_up.partly_labelled(answers, truth, np.arange(400), scores=scores)
    for votes, rule in ((soft, "soft"), (partly, None)):
        result = bpe.weigh(votes, rule=rule)
        right = (result.policy.apply(votes)["answer"] == truth[: len(votes)]).mean()
        assert right == pytest.approx(result.summary()["uncorrected"]["weighted"], abs=0.005)
        assert right > votes.accuracy() + 0.06


def test_a_weighted_votes_chance_is_not_flattered_by_weights_that_it_learned():
    answers, truth = made_up.panel([0.56] * 120, 8200)
    result = bpe.weigh(bpe.Votes.from_predictions(answers[:200], truth[:200]))
    out = result.policy.apply(answers[200:])
    assert out["chance"].mean() == pytest.approx(np.mean(out["answer"] == truth[200:]), abs=0.075)
