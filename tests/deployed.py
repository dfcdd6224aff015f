"""Each route by which a policy is deployed on a table of answers, and the vote worked by hand."""

import asyncio
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

FAILED = "pass"


class Column(ClassifierMixin, BaseEstimator):
    """A fitted member that gives `answers[i]` on a row whose first feature is i."""

    def __init__(self, answers, classes):
        self.answers, self.classes = answers, classes
        self.classes_ = np.array(sorted(classes))

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.asarray(self.answers)[np.asarray(X)[:, 0].astype(int)]


def by_hand(answers, weights, truth, rule):
    """The truth's chance of being the answer, in exact fractions."""
    totals = Counter()
    for answer, weight in zip(answers, weights, strict=True):
        totals[answer] += Fraction(weight)
    failed = totals.pop(FAILED, 0)
    own, half = totals[truth], Fraction(rule.ties == "split", 2)
    if not own:
        return 0
    if rule.vote == "plurality" and rule.threshold is None:
        level = [total for total in totals.values() if total >= own]
        return (max(level) == own) * (1 if len(level) == 1 else 2 * half / len(level))
    cut = Fraction(1, 2)
    if rule.threshold is not None:
        cut = Fraction(str(rule.threshold))
        cut = cut if truth == rule.positive else 1 - cut
    needed = cut * (totals.total() + failed * (rule.abstain == "wrong"))
    return 1 if own > needed else half * (own == needed)


def applied(policy, table, repeats):
    """The answers as (repeat, example), each repeat with ids of its own."""
    repeated = pd.concat([table] * repeats, ignore_index=True)
    return policy.apply(repeated)["answer"].to_numpy(object).reshape(repeats, -1)


def classified(policy, table, repeats):
    asked = table.drop(columns="extra", errors="ignore").to_numpy()
    classes = np.union1d(asked.tolist(), np.array(policy.classes, type(asked.tolist()[0][0])))
    classifier = policy.classifier({name: Column(table[name], classes) for name in table})
    X = np.array([(row, repeat) for repeat in range(repeats) for row in range(len(table))])
    return np.where(classifier.decided(X), classifier.predict(X), None).reshape(repeats, -1)


def ran(policy, table):
    """What `run` gives on each example, named by its row."""
    rows = table.to_dict("index").items()
    return [policy.run({m: lambda a=a: a for m, a in row.items()}, id=at) for at, row in rows]


def awaited(policy, table):
    async def every_row():
        return [
            await policy.arun({m: lambda a=a: asyncio.sleep(0, a) for m, a in row.items()}, id=at)
            for at, row in table.to_dict("index").items()
        ]

    return asyncio.run(every_row())
