from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayes_pe import Rule, Votes
from bayes_pe.answers.election import elect
from bayes_pe.metrics.recalls import Accuracy
from bayes_pe.votes.standings import standings
from bayes_pe.votes.weighted import WeightedBallots
from tests.deployed import FAILED, by_hand


@st.composite
def ballots(draw):
    """A rule, its classes, and one example's answers. The truth is "a"."""
    threshold = draw(st.sampled_from([None, None, 0.25, 0.3, 0.5]))
    classes = "ab" if threshold else "abcd"
    rule = Rule(
        draw(st.sampled_from(["plurality", "majority"])),
        draw(st.sampled_from(["split", "wrong"])),
        draw(st.sampled_from(["skip", "wrong"])),
        threshold,
        draw(st.sampled_from(classes)),
    )
    return (
        rule,
        classes,
        draw(st.lists(st.sampled_from([*classes, FAILED]), min_size=1, max_size=10)),
    )


def elected(rule, classes, answers):
    counts = Counter(answers)
    cuts = None if rule.threshold is None else rule.cuts(classes)
    return elect(np.array([counts[label] for label in classes]), rule, cuts, counts[FAILED])


@given(ballots())
def test_each_answers_chance_is_the_one_worked_by_hand(case):
    rule, classes, answers = case
    found = [elected(*case).credit(at) for at in range(len(classes))]
    wanted = [float(by_hand(answers, [1] * len(answers), label, rule)) for label in classes]
    assert found == pytest.approx(wanted)


@given(ballots())
def test_the_closed_forms_of_a_tally_and_of_a_running_count_are_the_election(case):
    rule, classes, answers = case
    votes = Votes.from_predictions([answers], ["a"], classes=list(classes))
    assert votes.accuracy(rule=rule) == pytest.approx(elected(*case).credit(0))
    codes = [[-1 if a == FAILED else 0 if a == "a" else 1 + classes.index(a)] for a in answers]
    running = standings(np.array(codes), rule, rule.cuts(classes)[0])
    for asked, now in enumerate(running, 1):
        assert now.credit[0] == pytest.approx(elected(rule, classes, answers[:asked]).credit(0))


@given(ballots(), st.lists(st.integers(1, 3), min_size=10, max_size=10))
def test_a_weighted_vote_ties_whatever_the_order_of_its_sums(case, weights):
    rule, classes, answers = case
    weights = np.array(weights[: len(answers)])
    votes = Votes.from_predictions([answers], ["a"], classes=list(classes), anonymous=False)
    weighted = WeightedBallots(votes, rule, Accuracy())
    found = weighted.outcome(weighted.totals(0.1 * weights[None] / (0.1 * weights).sum()))
    assert found.item() == pytest.approx(float(by_hand(answers, weights.tolist(), "a", rule)))


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_probabilities_that_differ_by_rounding_tie_and_no_vote_elects_nothing(kind):
    totals = np.array([[kind(0.1) + kind(0.2), 0], [0.3, 0], [0.29, 0]], kind)
    election = elect(totals, Rule("soft"))
    assert [election.credit(at).tolist() for at in range(3)] == [[0.5, 0], [0.5, 0], [0, 0]]
