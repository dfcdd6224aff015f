from math import ceil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bayes_pe as bpe
from bayes_pe.cli import gates as gate

ASKED = {"model": "binomial", "members": "these", "draws": 250}


def votes(right):
    return bpe.Votes.from_counts(1 * right, 1)


@settings(max_examples=30)
@given(st.floats(0.12, 0.88), st.floats(0, 1), st.floats(0, 0.02))
def test_the_larger_pilot_tells_two_times_in_three_when_all_is_normal(probability, share, luck):
    times, more_members = gate.times_needed(probability, 0.9, share, 1 - share, luck)
    left = np.array([share, 1 - share]) / [times, times if more_members else 1]
    rng, sd = np.random.default_rng(0), np.sqrt(left.sum())
    mean = stats.norm.ppf(probability) * np.sqrt(1 + luck)
    # A margin from the first posterior, and a measurement that leaves the second one this wide.
    noise = 1 / np.sqrt(1 / sd**2 - 1)
    measured = rng.normal(rng.normal(mean, 1, 20_000), noise)
    later = stats.norm.cdf(sd**2 * (mean + measured / noise**2) / np.hypot(sd, np.sqrt(luck)))
    assert np.mean(np.abs(later - 0.5) >= 0.4) == pytest.approx(2 / 3, abs=0.02)


def test_members_are_asked_for_only_where_examples_alone_would_not_do():
    assert not gate.times_needed(0.5, 0.9, 0.99, 0.01, 0)[1]
    assert gate.times_needed(0.5, 0.9, 0.5, 0.5, 0)[1]
    assert gate.times_needed(0.5, 0.9, 0.5, 0, 0.5) == (None, False)


def against_a_floor(rng):
    right = rng.random(2000) < rng.uniform(0.45, 0.75)

    def judge(examples):
        study = bpe.fit(votes(right[:examples]), **ASKED)._study
        return gate.reaches(study, study.target, [1], 0.6, 0.9)

    return judge


def against_a_rival(rng):
    """The two agree on 70% of the examples."""
    right, differ = rng.random(2000) < rng.uniform(0.25, 0.75), rng.random(2000) < 0.3
    shared = rng.random(2000) < 0.6
    tables = {"own": np.where(differ, right, shared), "rival": np.where(differ, ~right, shared)}

    def judge(examples):
        fits = {name: bpe.fit(votes(own[:examples]), **ASKED) for name, own in tables.items()}
        return gate.no_worse(bpe.compare(fits)._decision, "own", 0.9)

    return judge


@pytest.mark.parametrize("trial", [against_a_floor, against_a_rival])
def test_an_undecided_gate_given_the_examples_that_it_asks_for_tells_two_times_in_three(trial):
    rng, told = np.random.default_rng(0), []
    while len(told) < 120:
        judge = trial(rng)
        if (first := judge(150)).outcome == "undecided":
            told.append(judge(ceil(150 * first.times)).outcome != "undecided")
    assert np.mean(told) == pytest.approx(2 / 3, abs=0.14)
