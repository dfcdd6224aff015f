"""A decision about a pilot, as the procedure that deploys it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.labels import label_order, spell
from bayes_pe.answers.matching import Matching
from bayes_pe.answers.rule import Rule
from bayes_pe.errors import InputError
from bayes_pe.policy.names import are_places
from bayes_pe.policy.procedure import Procedure

if TYPE_CHECKING:
    from bayes_pe.build.estimators import Ensemble
    from bayes_pe.votes.table import Votes
    from bayes_pe.votes.tally import Tally


def of_members(
    votes: "Votes",
    rule: Rule,
    weights: NDArray[Any],
    prices: NDArray[Any] | None,
    seed: int,
    newcomer: float = 0.0,
    by_class: NDArray[Any] | None = None,
) -> Procedure:
    """The vote of the members that have weight, and in a crowd of a `newcomer` with that one."""
    assert votes.members is not None
    kept, tally = np.flatnonzero(weights), votes.tally()
    equal = np.ptp(weights[kept]) == 0 and newcomer in (0, weights[kept[0]]) and by_class is None
    return replace(
        with_class_axis(_like(tally, rule, seed), votes),
        members=tuple(votes.members[member] for member in kept),
        weights=None if equal else tuple(weights[kept].astype(float).tolist()),
        class_weights=None if by_class is None else tuple(map(tuple, by_class[kept].tolist())),
        costs=None if prices is None else tuple(prices[kept].tolist()),
        newcomer=float(newcomer > 0 if equal else newcomer) if _is_crowd(tally) else None,
    )


def of_everyone(votes: "Votes", rule: Rule, seed: int) -> Procedure:
    """The equal vote of all the members, or of as many samples as each example has."""
    if votes.members is not None:
        return of_members(votes, rule, np.ones(votes.n_members), None, seed, newcomer=1.0)
    tally = votes.tally()
    size = tally.max_votes if tally.n.min() == tally.max_votes else None
    return replace(with_class_axis(_like(tally, rule, seed), votes), max_size=size)


def of_size(tally: "Tally", rule: Rule, size: int, unlike: bool, seed: int) -> Procedure:
    """The vote of `size` members like the pilot's.

    Named ones are asked in a random order, unless they are known to stand in one, as a forest's do.
    """
    made = _like(tally, rule, seed)
    names = made.pilot
    at_hand = size <= len(names) and not are_places(names) and not _is_crowd(tally)
    return replace(
        made,
        members=names if at_hand else None,
        max_size=size,
        order="random" if names and (unlike or not tally.independent) else "given",
        unlike=unlike,
    )


def of_families(
    tallies: Mapping[str, "Tally"],
    counts: Sequence[int],
    costs: NDArray[Any] | None,
    like: Procedure,
) -> Procedure:
    """So many votes of each family. `like` has the rule, the classes and the comparing."""
    kept = [at for at, count in enumerate(counts) if count]
    matchings = [_compared_as(tally) for tally in tallies.values()]
    patterns = {each.extract for each in matchings}
    closed = all(each.classes is not None for each in matchings)
    matching = replace(
        like.matching,
        abstain=tuple(dict.fromkeys(text for each in matchings for text in each.abstain)),
        classes=like.classes if closed and like.classes else None,
        words=tuple(dict.fromkeys(word for each in matchings for word in each.words)),
        extract=patterns.pop() if len(patterns) == 1 else None,
        sets=any(each.sets for each in matchings),
    )
    return replace(
        like,
        matching=matching,
        members=tuple(list(tallies)[at] for at in kept),
        counts=tuple(int(counts[at]) for at in kept),
        costs=None if costs is None else tuple(costs[kept].tolist()),
        pilot=tuple(tallies),
    )


def of_ensemble(
    ensemble: "Ensemble", rule: Rule, weights: NDArray[Any] | None, seed: int
) -> Procedure:
    """The vote of all of an ensemble's members, where there is no pilot to go by."""
    classes = tuple(sorted(map(spell, ensemble.classes), key=label_order))
    rule.cuts(classes)
    return Procedure(
        counted_by("classes", rule),
        Matching.usual(classes),
        classes,
        members=ensemble.names,
        weights=None if weights is None else tuple(map(float, weights)),
        pilot=ensemble.names,
        seed=seed,
    )


def with_class_axis(procedure: Procedure, votes: "Votes") -> Procedure:
    """A soft vote takes new probabilities with their classes in the order of the pilot's."""
    if not procedure.rule.soft or votes.soft_votes is None:
        return procedure
    return replace(procedure, classes=votes.soft_votes.labels)


def check_deployable(rule: Rule) -> None:
    if not rule.elects:
        raise InputError(
            "pass@n and pass^n take a checker that knows the truth, so no vote can be deployed by "
            "them. Choose the members by accuracy."
        )


def counted_by(kind: str, rule: Rule) -> Rule:
    """The rule to deploy, for one that was scored on votes of this kind."""
    check_deployable(rule)
    # Marks are scored by strict majority for want of the answers. A plurality of the answers is
    # the same vote if there are two, and otherwise wins wherever that does.
    if kind == "graded" and rule.vote == "majority" and rule.abstain == "skip":
        rule = replace(rule, vote="plurality")
    return Rule(**rule.to_dict())


def _compared_as(tally: "Tally") -> Matching:
    """How new answers are compared, so that they are counted as the pilot's were."""
    matching = tally.matching
    if tally.kind == "graded" or matching is None:
        # With no record of what failed, only the known classes are sure not to have.
        closed = tally.classes if tally.kind == "classes" else None
        abstain = matching.abstain if matching else ()
        matching = replace(Matching.usual(tally.classes), classes=closed, abstain=abstain)
    return replace(matching, missing="absent") if _is_crowd(tally) else matching


def _like(tally: "Tally", rule: Rule, seed: int) -> Procedure:
    names = () if tally.members is None else tally.members.names
    rule = counted_by(tally.kind, rule)
    return Procedure(rule, _compared_as(tally), tally.classes, pilot=names, seed=seed)


def _is_crowd(tally: "Tally") -> bool:
    """Whether an example has the votes of under half of the named members."""
    votes = tally.examples @ tally.n / tally.n_examples
    return tally.members is not None and bool(2 * votes < tally.n_members)
