import json

import numpy as np
import pytest
from scipy.special import expit

import bayes_pe as bpe
from tests import made_up


def test_the_urn_fails_on_a_mixture_that_the_default_fits():
    failed, passed = (bpe.fit(made_up.mixture_votes(), m).check() for m in ("pe", "auto"))
    assert not failed.passed
    assert not failed.counts.passed
    assert "not" in failed.verdict
    assert passed.passed
    assert passed.backtest.observed == made_up.mixture_votes().accuracy()
    assert json.loads(json.dumps(passed.to_dict()))["backtest"]["size"] == 25


def test_p_values_on_urn_counts_are_not_too_small():
    fits = [bpe.fit(made_up.urn_votes(seed=seed), "pe") for seed in range(100)]
    p_values = np.array([fit._study.count_check.p_value for fit in fits])
    assert np.mean(p_values < 0.1) <= 0.2
    assert 0.35 < p_values.mean() < 0.65


def test_the_back_test_catches_a_model_that_ignores_correlation():
    backtest = bpe.fit(made_up.urn_votes(2000, 30), "binomial").check().backtest
    assert (backtest.pilot, backtest.size) == (10, 30)
    assert backtest.observed < backtest.lower


def test_the_back_test_runs_on_counts_and_pluralities_and_says_when_it_cannot():
    counts = bpe.Votes.from_counts(made_up.urn_votes().right().sum(axis=1), 15)
    answers = made_up.plurality_votes(made_up.answer_chances(400, 5), 16, anonymous=True)
    for votes in (counts, answers):
        assert bpe.fit(votes).check().backtest.passed
    assert "needs the rows" in repr(bpe.fit(counts.tally()).check())
    assert "at least 5 votes" in repr(bpe.fit(made_up.urn_votes(members=3)).check())


def member_codes(table):
    return {
        n.code for n in bpe.fit(bpe.Votes.from_correct(table), "pe").notes if n.kind == "member"
    }


def with_skill(skill, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((1000, len(skill))) < expit(rng.normal(1, 1, (1000, 1)) + skill)


def test_members_made_the_same_way_raise_no_warning():
    for seed in range(20):
        assert not member_codes(with_skill(np.random.default_rng(seed).normal(0, 0.3, 20), seed))


def test_a_duplicate_is_named():
    table = with_skill(np.zeros(12))
    table[:, 7] = table[:, 2]
    votes = bpe.Votes.from_correct(table, members=list("abcdefghijkl"))
    for given in (votes, votes.tally()):
        with pytest.warns(bpe.MemberWarning, match="h repeats c"):
            bpe.fit(given, "pe")


@pytest.mark.parametrize(
    "skill", [np.linspace(1, -1, 25), np.random.default_rng(0).permutation(np.repeat([1, -0.5], 8))]
)
def test_a_drifting_sequence_or_two_families_are_not_more_of_the_same(skill):
    assert member_codes(with_skill(skill)) == {"unlike_members"}


def test_members_far_apart_or_apart_under_different_names_are_pointed_to_weigh():
    wide, near = (with_skill(np.array([0, 1, -1, 0.5, -0.5, 0.2]) * scale) for scale in (1.2, 0.3))
    with pytest.warns(bpe.MemberWarning, match=r"\(2\) to \d+% \(1\).*weigh"):
        bpe.fit(bpe.Votes.from_correct(wide).tally(), "pe")
    models, trees = ["gpt", "llama", "qwen", "phi", "yi", "gemma"], [f"tree_{j}" for j in range(6)]
    cases = [(near, models, True), (near, trees, False), (with_skill(np.zeros(6)), models, False)]
    for table, names, unlike in cases:
        fit = bpe.fit(bpe.Votes.from_correct(table, members=names), "pe")
        assert ("unlike_members" in made_up.codes(fit)) == unlike


def test_families_of_equal_accuracy_show_in_how_their_members_agree():
    table = np.hstack([with_skill(np.zeros(12), seed) for seed in (1, 2)])
    assert member_codes(table) == {"unlike_members"}


def test_one_member_and_a_rare_class_are_warned_of():
    assert member_codes([[1], [0], [1]]) == {"one_member"}
    with pytest.warns(bpe.DecisionWarning, match=r"ill \(12\)"):
        bpe.fit(made_up.two_class_votes(examples=60))
