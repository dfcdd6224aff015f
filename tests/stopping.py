"""Fits that the tests of stopping share, and what a rule truly does, by its public methods."""

from functools import cache
from itertools import product

import numpy as np

import bayes_pe as bpe
from tests import made_up

RATES = made_up.beta_rates(20_000, 2, 0.7)
CHANCES = made_up.answer_chances(3000, 4)


def two_answers(rates, members, seed=0, **options):
    truth = np.arange(len(rates)) % 2
    right = made_up.table(rates, members, seed)
    given = np.array(["no", "yes"])[np.where(right, truth[:, None], 1 - truth[:, None])]
    return bpe.Votes.from_predictions(given, np.array(["no", "yes"])[truth], **options)


@cache
def binary_fit():
    return bpe.fit(two_answers(RATES[:1000], 15, anonymous=True))


@cache
def binary_rule(**options):
    return binary_fit().stopping_rule(**{"max_size": 21, "within": 0.005} | options)


@cache
def plurality_fit():
    votes = made_up.plurality_votes(CHANCES[:300], 8, failing=0.1, anonymous=True)
    return bpe.fit(votes, draws=200)


@cache
def plurality_rule():
    return plurality_fit().stopping_rule(max_size=16, within=0.01)


def truly(rule, rates, right="yes", wrong="no"):
    """The accuracy and the mean votes with two answers, by counting the ways to each state."""
    ways, accuracy, votes = {(0, 0): 1}, 0.0, 0.0
    for a, b in product(range(rule.max_size + 1), repeat=2):
        if not (count := ways.get((a, b))):
            continue
        answers = [right] * a + [wrong] * b
        if rule.should_stop(answers):
            chance = count * np.mean(rates**a * (1 - rates) ** b)
            wins = np.mean([rule.winner(order) == right for order in (answers, answers[::-1])])
            accuracy, votes = accuracy + chance * wins, votes + chance * (a + b)
        else:
            for state in ((a + 1, b), (a, b + 1)):
                ways[state] = ways.get(state, 0) + count
    return accuracy, votes


def run_on(rule, answers):
    """`rule.run` on each row of answers."""
    return [rule.run(iter(row).__next__) for row in answers]


@cache
def panel_rule():
    """For nine named judges, the worst first."""
    names = ["ada", "bo", "cy", "di", "eve", "flo", "gus", "hal", "ivy"]
    votes = made_up.panel_votes(np.linspace(0.5, 0.95, 9), 1000, members=names)
    return bpe.fit(votes, draws=200).stopping_rule(9, within=0.04)
