"""The searches, against subsets that are scored one at a time by `Votes.accuracy`."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import betabinom

from bayes_pe import ABSENT, ABSTAINED, Rule, Votes
from bayes_pe.decisions.prune import METHODS
from bayes_pe.decisions.prune.ballots import Ballots
from bayes_pe.decisions.prune.crossfit import credits
from bayes_pe.decisions.prune.objectives import SmoothedVoteScore, UrnAccuracy, VoteScore
from bayes_pe.decisions.prune.search import Search

seeds = st.integers(0, 10_000)
rules = st.builds(
    Rule,
    vote=st.sampled_from(["plurality", "majority"]),
    ties=st.sampled_from(["split", "wrong"]),
    abstain=st.sampled_from(["skip", "wrong"]),
)


def random_votes(seed, classes=2, rows=40, members=7, gaps=0.0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=rows)
    guesses = rng.integers(classes, size=(rows, members))
    answers = np.where(rng.random(guesses.shape) < 0.3, truth[:, None], guesses)
    missing = rng.choice([ABSTAINED, ABSENT], answers.shape)
    answers = np.where(rng.random(answers.shape) < gaps, missing, answers).astype(np.int8)
    labels, names = tuple("abcdef"[:classes]), tuple(map(str, range(members)))
    weights = rng.uniform(0.5, 2, rows)
    return Votes("classes", answers, truth, labels, names, weights=weights / weights.sum())


def holding(objective, votes, rule, members):
    objective = objective(Ballots(votes, rule), votes.weights[None])
    for member in members:
        objective.change(np.array([member]), 1)
    return objective


def run(method, votes, sizes, prices=None, budget=np.inf, weights=None):
    prices = np.zeros(votes.n_members) if prices is None else np.asarray(prices, float)
    weights = votes.weights[None] if weights is None else weights
    return Search(METHODS[method], Ballots(votes, Rule()), weights, prices, budget).run(sizes)


def score(votes, members, **rule):
    return votes.select(list(members)).accuracy(**rule)


@given(seeds, st.integers(2, 5), st.integers(0, 5), st.sampled_from([0, 0.3]), rules)
def test_the_value_of_adding_a_member_is_the_score_of_that_subset(seed, classes, held, gaps, rule):
    votes = random_votes(seed, classes, gaps=gaps)
    values = holding(VoteScore, votes, rule, range(held)).values()[0]
    expected = [score(votes, [*range(held), j], rule=rule) for j in range(held, 7)]
    assert values[held:] == pytest.approx(expected, abs=1e-6)


@given(seeds, st.sampled_from([0.2, 0.25, 0.6]), st.sampled_from("ab"), st.booleans())
def test_a_threshold_is_searched_as_it_is_scored(seed, threshold, positive, strict):
    votes = random_votes(seed, gaps=0.2)
    rule = Rule(threshold=threshold, positive=positive, abstain="wrong" if strict else "skip")
    expected = [score(votes, [0, 1, 2, 3, j], rule=rule) for j in (4, 5, 6)]
    values = holding(VoteScore, votes, rule, range(4)).values()[0, 4:]
    assert values == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("objective", [VoteScore, SmoothedVoteScore, UrnAccuracy])
def test_taking_a_member_out_undoes_adding_it(objective):
    votes = random_votes(1, classes=4, gaps=0.2)
    changed = holding(objective, votes, Rule(), [0, 3, 1, 2])
    changed.change(np.array([3]), -1)
    direct = holding(objective, votes, Rule(), [0, 1, 2])
    assert changed.values() == pytest.approx(direct.values(), abs=1e-5)


def test_the_urn_objective_is_the_beta_binomial_at_the_subsets_p_and_rho():
    rng = np.random.default_rng(0)
    right = rng.random((400, 7)) < rng.beta(3, 2, (400, 1))
    votes = Votes.from_correct(right, weights=np.full(400, 1 / 400))
    values = holding(UrnAccuracy, votes, Rule("majority"), range(4)).values()[0]
    for j in (4, 5, 6):
        table = right[:, [0, 1, 2, 3, j]]
        p, rho = table.mean(), np.corrcoef(table.T)[np.triu_indices(5, 1)].mean()
        psi = rho / (1 - rho)
        expected = betabinom.sf(2, 5, p / psi, (1 - p) / psi)
        assert values[j] == pytest.approx(expected + 1e-3 * p, abs=1e-5)


def test_the_smoothed_vote_values_a_wider_lead_that_the_score_cannot_see():
    right = np.ones((10, 5), bool)
    right[:5, 3] = False
    votes = Votes.from_correct(right, weights=np.full(10, 0.1))
    plain = holding(VoteScore, votes, Rule(), range(3)).values()[0]
    smooth = holding(SmoothedVoteScore, votes, Rule(), range(3)).values()[0]
    assert plain[4] == pytest.approx(plain[3])
    assert smooth[4] > smooth[3] + 0.01


@given(seeds, st.integers(2, 4))
def test_greedy_adds_the_member_that_helps_the_vote_most(seed, classes):
    votes = random_votes(seed, classes, gaps=0.1)
    order = run("greedy", votes, [4])[0][0].tolist()
    for step in range(4):
        best = max(score(votes, [*order[:step], j]) for j in range(7) if j not in order[:step])
        assert score(votes, order[: step + 1]) == pytest.approx(best, abs=1e-6)


@given(seeds)
def test_best_singly_takes_the_most_accurate_members(seed):
    votes = random_votes(seed)
    accuracy = votes.weights @ votes.right()
    chosen = run("best", votes, [3])[0][0]
    assert accuracy[chosen] == pytest.approx(np.sort(accuracy)[:-4:-1], abs=1e-5)


@given(seeds, st.integers(2, 3))
def test_no_single_swap_improves_on_swap_search(seed, classes):
    votes = random_votes(seed, classes)
    chosen = set(run("swap", votes, [3])[0][0].tolist())
    reached = score(votes, chosen) + 1e-5
    assert reached >= score(votes, run("greedy", votes, [3])[0][0])
    for out, new in itertools.product(chosen, set(range(7)) - chosen):
        assert reached >= score(votes, chosen - {out} | {new})


@pytest.mark.parametrize("method", METHODS)
def test_a_weighting_is_searched_as_if_it_were_alone(method):
    votes = random_votes(3, classes=3, rows=60, members=12, gaps=0.1)
    weights = votes.weights * np.array([np.arange(60) < 40, np.arange(60) >= 20])
    together = run(method, votes, [5], weights=weights)[0]
    assert together[0].tolist() == run(method, votes.take(slice(40)), [5])[0][0].tolist()
    assert together[1].tolist() == run(method, votes.take(slice(20, 60)), [5])[0][0].tolist()


@given(seeds, st.sampled_from(list(METHODS)), st.floats(0, 3))
def test_every_subset_is_distinct_members_within_the_budget(seed, method, spare):
    prices = np.random.default_rng(seed).integers(0, 30, 7) / 10
    budget = np.sort(prices)[:4].sum() + spare
    found = run(method, random_votes(seed), [1, 3, 4], prices, budget)
    for size, members in zip([1, 3, 4], found, strict=True):
        assert len(set(members[0])) == size
        assert prices[members[0]].sum() <= budget + 1e-6


def test_a_dear_member_does_not_starve_the_rest_of_the_budget():
    rng = np.random.default_rng(0)
    right = rng.random((3000, 6)) < [0.85, 0.8, 0.8, 0.8, 0.5, 0.5]
    votes = Votes.from_correct(right, weights=np.ones(3000))
    chosen = run("smooth", votes, [3], prices=[9, 3, 3, 3, 0, 0], budget=9)[0][0]
    assert sorted(chosen) == [1, 2, 3]


def test_of_identical_members_the_cheapest_is_taken():
    votes = Votes.from_correct([[1, 1, 1], [0, 0, 0]], weights=[1, 1])
    assert run("smooth", votes, [1], prices=[2, 1, 3])[0].tolist() == [[1]]


def test_credit_is_right_whether_or_not_a_subset_extends_the_last():
    votes = random_votes(0, classes=4, gaps=0.2)
    subsets = [[2], [2, 5, 1], [0, 5, 1, 3], [0, 5]]
    found = credits(Ballots(votes, Rule()), [np.array([members]) for members in subsets])
    scores = [credit[0] @ votes.weights for credit in found]
    assert scores == pytest.approx([score(votes, members) for members in subsets])
