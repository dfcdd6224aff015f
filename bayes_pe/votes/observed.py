"""Scores of the votes at hand, with no model."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.arguments import check_sizes
from bayes_pe.errors import InputError
from bayes_pe.votes.keyed import sum_by
from bayes_pe.votes.metric import Metric
from bayes_pe.votes.rule import Rule
from bayes_pe.votes.subsample import credit_as_cast, credit_of_subsample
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
    if kind != "graded":
        return rule
    if given.get("vote") == "plurality":
        raise InputError(
            "A plurality needs each vote's answer, and these votes say only right or wrong. "
            "Give the answers, or use the strict majority, which is a lower bound on it."
        )
    return replace(rule, vote="majority")


def group_cuts(tally: Tally, rule: Rule) -> NDArray[np.float64]:
    """The share that the right answer must exceed, in each group."""
    if rule.threshold is None:
        return np.full(tally.n_groups, 0.5)
    return rule.cuts(tally.classes)[tally.class_of_groups()]


def pattern_credit(tally: Tally, rule: Rule, sizes: NDArray[Any] | None = None) -> NDArray[Any]:
    """Each pattern's credit as (pattern, size); without sizes, one column for the vote as cast."""
    patterns = tally.patterns
    cut = group_cuts(tally, rule)[tally.group[patterns.cell]]
    votes = tally.k[patterns.cell], patterns.abstained, patterns.wrong
    if sizes is None:
        return credit_as_cast(rule, *votes, cut)[:, None]
    return credit_of_subsample(rule, *votes, cut, sizes)


def group_weights(tally: Tally, metric: Metric, shares: NDArray[Any]) -> NDArray[np.float64]:
    """The weight of each group's accuracy in the metric, given the groups' shares (last axis)."""
    if not metric.needs_classes or not tally.classes:
        return metric.weights((), shares)
    of_group = tally.class_of_groups()
    by_class = shares @ np.eye(len(tally.classes))[of_group]
    within = shares / np.maximum(by_class[..., of_group], 1e-300)
    return np.asarray(metric.weights(tally.classes, by_class)[..., of_group] * within)


def group_means(tally: Tally, credit: NDArray[Any]) -> NDArray[np.float64]:
    """The weighted mean of a (pattern, size) table in each group."""
    group, weight = tally.group[tally.patterns.cell], tally.patterns.weight
    return sum_by(group, credit, tally.n_groups, weight) / tally.by_group(tally.weight)[:, None]


def score_patterns(tally: Tally, metric: Metric, credit: NDArray[Any]) -> NDArray[np.float64]:
    """The metric for each column of a (pattern, size) table of credit."""
    weights = group_weights(tally, metric, tally.by_group(tally.weight) / tally.weight.sum())
    return metric.score(weights, group_means(tally, credit).T)


def observed_score(tally: Tally, size: Any = None, metric: Any = "accuracy", **rule: Any) -> Any:
    """The metric of the vote as cast, or of a random `size` of each example's votes."""
    sizes = None if size is None else check_sizes(size, "size")
    if sizes is not None:
        require_at_hand(tally, sizes)
    credit = pattern_credit(tally, make_rule(tally.kind, **rule), sizes)
    scores = score_patterns(tally, Metric.parse(metric), credit)
    if (others := tally.others) is not None:
        # Only one answer wins, so the chances of an example's right answers add.
        credit = pattern_credit(others, make_rule(tally.kind, **rule), sizes)
        scores = scores + others.patterns.weight @ credit / tally.weight.sum()
    return scores if np.ndim(size) else float(scores[0])


def require_at_hand(tally: Tally, sizes: NDArray[Any]) -> None:
    """Refuse sizes that the votes at hand cannot fill."""
    if sizes.max() > tally.max_votes:
        raise InputError(
            f"These members give at most {tally.max_votes} votes on an example, so size "
            f"{sizes.max()} is out of reach. Forecast it for fresh members, or ask for less."
        )
