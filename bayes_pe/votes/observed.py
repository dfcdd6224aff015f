"""Scores of the votes at hand, with no model."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.keyed import distinct, sum_by
from bayes_pe.answers.probabilities import no_probabilities
from bayes_pe.answers.rule import AnyRight, Rule, Settled
from bayes_pe.errors import InputError
from bayes_pe.metrics.metric import Metric
from bayes_pe.votes.mistakes import Mistakes
from bayes_pe.votes.subsample import any_right, credit_as_cast, credit_of_subsample
from bayes_pe.votes.tally import Tally


def make_rule(kind: str, base: Rule | None = None, rule: Any = None, **changes: Any) -> Rule:
    """The rule for votes of this kind: `base`, or `rule` (a `Rule` or its vote), with changes."""
    unknown = set(changes) - {field.name for field in fields(Rule)}
    if unknown:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if not isinstance(rule, Rule | None):
        rule, changes = None, {**changes, "vote": rule}
    given = {name: value for name, value in changes.items() if value is not None}
    rule = replace(rule or base or Rule(), **given)
    if kind != "graded" or rule.soft:
        return rule
    if given.get("vote") == "plurality":
        raise InputError(
            "A plurality needs each vote's answer, and these votes say only right or wrong. "
            "Give the answers, or use the strict majority, which is a lower bound on it."
        )
    return replace(rule, vote="majority")


def agreed(
    metric: Metric, rule: Rule, named: Any = None, classes: Sequence[str] = ()
) -> tuple[Metric, Rule]:
    """The metric and the rule that it is scored by, where `named` is the user's ``rule=``.

    Each names its positive class, and so means the same on votes with `classes` in another order.
    """
    if metric.shares_positive:
        if metric.label is None and rule.positive is not None:
            metric = replace(metric, label=str(rule.positive))
        elif rule.positive is None and rule.threshold is not None:
            rule = replace(rule, positive=metric.label)
    if not metric.needs_truth and (rule.by_share or rule.soft or rule.ties != "split"):
        raise InputError(
            f"{str(metric).capitalize()} is of a plurality of hard votes, with ties split. Leave "
            "rule=, ties= and threshold= out."
        )
    if metric.rule is not None:
        return metric, metric.rule
    if metric.needs_probabilities:
        if named is not None and not rule.soft:
            raise InputError(f"{metric} scores the mean probability, so it needs rule='soft'.")
        rule = replace(rule, vote="soft", abstain="skip", threshold=None)
    return metric.with_class(classes), rule.with_class(classes)


def group_cuts(tally: Tally, rule: Rule) -> NDArray[np.float64]:
    """The share that the right answer must exceed, in each group."""
    if rule.threshold is None:
        return np.full(tally.n_groups, rule.cut)
    return rule.cuts(tally.classes)[tally.class_of_groups()]


def pattern_credit(tally: Tally, rule: Rule, sizes: NDArray[Any] | None = None) -> NDArray[Any]:
    """Each pattern's credit as (pattern, size); without sizes, one column for the vote as cast."""
    patterns = tally.patterns
    if rule.soft:
        raise no_probabilities("a tally keeps only counts")
    cut = group_cuts(tally, rule)[tally.group[patterns.cell]]
    if not rule.elects:
        asked = np.array([tally.max_votes]) if sizes is None else sizes
        if isinstance(rule, AnyRight):
            return any_right(tally.k, tally.n, asked)[patterns.cell]
        any_wrong = any_right(tally.n - tally.k, tally.n, asked)
        return ((1 - any_wrong) * (tally.n > 0)[:, None])[patterns.cell]

    def of_answer(right: NDArray[Any], wrong: NDArray[Any], rows: Any) -> NDArray[np.float64]:
        votes = right, patterns.abstained[rows], wrong, cut[rows]
        if sizes is None:
            return credit_as_cast(rule, *votes)[:, None]
        return credit_of_subsample(rule, *votes, sizes)

    if isinstance(rule, Settled):
        # The most that the votes at hand can settle on is their own leader.
        return of_answer(tally.ranked[:, 0], tally.ranked[:, 1:], slice(None))
    right = tally.right_votes
    if patterns.also_right is None:
        return of_answer(right[:, 0], patterns.wrong, slice(None))
    # Only one answer is elected, so the right ones' chances add. To each, the others are rivals.
    credit = np.zeros((len(right), 1 if sizes is None else len(sizes)))
    for at, own in enumerate(right.T):
        rows = np.flatnonzero(own)
        rivals = np.hstack([patterns.wrong, np.delete(right, at, axis=1)])[rows]
        credit[rows] += of_answer(own[rows], -np.sort(-rivals), rows)
    return credit.clip(0, 1)


def wrong_credit(
    tally: Tally, rule: Rule, sizes: NDArray[Any] | None
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
    """Patterns, wrong classes, and the weight on which the one elects the other: (entry, size)."""
    if tally.wrong_classes is None:
        raise InputError(
            "With three or more classes, this metric needs each example's one true class, and "
            "which class each wrong vote is for. Marks, counts, several right answers and fits "
            "that an earlier release saved lack that. Fit the predictions themselves, or use "
            "metric='balanced_accuracy'."
        )
    patterns, keys = tally.patterns, tally.wrong_classes.keys
    if not len(keys):
        return keys[:, 0], keys[:, 1], np.zeros((0, 1 if sizes is None else len(sizes)))
    # Wrong answers with as many votes have the same chance, and the right ones are their rivals.
    contests, place = distinct(keys[:, [0, 2]])
    pattern, votes = contests.T
    rivals = np.hstack([patterns.wrong[pattern], tally.right_votes[pattern]])
    rivals[np.arange(len(votes)), np.argmax(rivals == votes[:, None], axis=1)] = 0
    contest = votes, patterns.abstained[pattern], -np.sort(-rivals), np.full(len(votes), rule.cut)
    if sizes is None:
        chances = credit_as_cast(rule, *contest)[:, None]
    else:
        chances = credit_of_subsample(rule, *contest, sizes)
    return keys[:, 0], keys[:, 1], chances[place] * tally.wrong_classes.weight[:, None]


def pattern_elected(tally: Tally, rule: Rule, sizes: NDArray[Any] | None) -> NDArray[np.float64]:
    """The chance that each class is the answer, as (size, pattern, class)."""
    patterns = tally.patterns
    pattern, given, weight = wrong_credit(tally, rule, sizes)
    elected = np.zeros((len(patterns.keys), len(tally.classes), weight.shape[1]))
    np.add.at(elected, (pattern, given), weight / patterns.weight[pattern, None])
    truth = tally.class_of_groups()[tally.group[patterns.cell]]
    elected[np.arange(len(truth)), truth] = pattern_credit(tally, rule, sizes)
    return elected.transpose(2, 0, 1)


def mistakes_of(tally: Tally, rule: Rule, sizes: NDArray[Any] | None) -> Mistakes:
    """Where the errors of a hard vote go. The tally must tell the true classes apart."""
    truth = tally.class_of_groups()[tally.group[tally.patterns.cell]]
    pattern, given, elected = wrong_credit(tally, rule, sizes)
    missed = 1 - pattern_credit(tally, rule, sizes)
    errors = sum_by(truth, missed, len(tally.classes), tally.patterns.weight)
    unit = tally.weight.sum() / tally.effective.sum()
    return Mistakes.of(np.column_stack([truth[pattern], given]), elected, errors, unit)


def score_groups(
    tally: Tally,
    metric: Metric,
    shares: NDArray[Any],
    accuracy: NDArray[Any],
    mistakes: Mistakes | None = None,
) -> NDArray[np.float64]:
    """The metric as (..., size), from shares as (..., group) and accuracy as (..., group, size)."""
    shares, accuracy = shares[..., None, :], accuracy.swapaxes(-1, -2)
    if not metric.needs_classes or not tally.classes:
        return metric.of((), shares, accuracy)
    belongs = np.eye(len(tally.classes))[tally.class_of_groups()]
    by_class = shares @ belongs
    within = shares / np.maximum(by_class @ belongs.T, 1e-300)
    recalls = (within * accuracy) @ belongs
    if mistakes is None:
        return metric.of(tally.classes, by_class, recalls)
    return mistakes.score(metric, tally.classes, by_class, recalls)


def group_means(tally: Tally, credit: NDArray[Any]) -> NDArray[np.float64]:
    """The weighted mean of a (pattern, size) table in each group."""
    group, weight = tally.group[tally.patterns.cell], tally.patterns.weight
    return sum_by(group, credit, tally.n_groups, weight) / tally.by_group(tally.weight)[:, None]


def hard_score(
    tally: Tally, metric: Metric, rule: Rule, sizes: NDArray[Any] | None
) -> NDArray[np.float64]:
    """The metric of the hard vote at each size, or as cast."""
    shares = tally.by_group(tally.weight) / tally.weight.sum()
    accuracy = group_means(tally, pattern_credit(tally, rule, sizes))
    mistakes = mistakes_of(tally, rule, sizes) if metric.needs_answers(tally.classes) else None
    return score_groups(tally, metric, shares, accuracy, mistakes)


def require_at_hand(tally: Tally, sizes: NDArray[Any]) -> None:
    """Refuse sizes that the votes at hand cannot fill."""
    if sizes.max() > tally.max_votes:
        raise InputError(
            f"These members give at most {tally.max_votes} votes on an example, so size "
            f"{sizes.max()} is out of reach. Forecast it for fresh members, or ask for less."
        )
