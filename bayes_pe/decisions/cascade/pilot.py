"""Priced members, or families of samples, as one table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT
from bayes_pe.answers.labels import quoted, spell
from bayes_pe.answers.rule import Rule
from bayes_pe.arguments import check_whole
from bayes_pe.errors import InputError
from bayes_pe.forecast.families import aligned, check_truths
from bayes_pe.notes import Note
from bayes_pe.policy.from_pilot import of_families, of_members
from bayes_pe.policy.procedure import Procedure
from bayes_pe.scoring.chance import check_answers
from bayes_pe.scoring.choosing import member_prices
from bayes_pe.votes.costs import member_costs
from bayes_pe.votes.table import Votes

#: The share of examples that may lack a vote which a cascade could ask for.
_SHORT = 0.02


@dataclass(frozen=True, eq=False)
class CascadePilot:
    """A named member is a family of one.

    Attributes
    ----------
    votes : Votes
        All the families' side by side. Its costs are by vote, or None.
    family : ndarray of int, (vote,)
    sizes : ndarray of int, (family,)
        The votes that nearly every example has.
    prices : ndarray, (family,)
        The mean cost of a vote.
    everyone : Procedure
        The equal vote of all of them.
    """

    votes: Votes
    family: NDArray[np.intp]
    sizes: NDArray[np.intp]
    prices: NDArray[np.float64]
    everyone: Procedure
    notes: tuple[Note, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.everyone.members or ()

    @property
    def by_family(self) -> Votes:
        """With each family as one member that votes many times, and so has one weight."""
        if self.votes.members is not None:
            return self.votes
        voters = np.broadcast_to(self.family, (len(self.votes), len(self.family)))
        return replace(self.votes, members=self.names, voters=voters)

    def counts_of(self, reference: Any) -> tuple[int, ...]:
        """The votes of each family in a vote that the user names."""
        if not isinstance(reference, Mapping):
            listed = np.iterable(reference) and not isinstance(reference, str)
            reference = dict.fromkeys(reference if listed else [reference])
        asked = {spell(name): votes for name, votes in reference.items()}
        if not asked or asked.keys() - set(self.names):
            raise InputError.of(
                "reference",
                f"must name some of {quoted(self.names, 12)}; got {quoted(asked) or 'none'}.",
            )
        counts = np.zeros(len(self.names), np.intp)
        for at, (name, most) in enumerate(zip(self.names, self.sizes.tolist(), strict=True)):
            if name in asked:
                votes = most if asked[name] is None else asked[name]
                counts[at] = check_whole(votes, f"The reference's votes of {name!r}", most=most)
        return tuple(counts.tolist())


def pilot_of(given: Any, costs: Any, prices: Any, rule: Rule, seed: int) -> CascadePilot:
    if isinstance(given, Mapping):
        families = {str(name): votes for name, votes in given.items()}
        return _of_families(families, costs, prices, rule, seed)
    _check(given)
    if given.members is None:
        raise InputError(
            "A cascade needs to know who cast each vote, and these are anonymous samples. Give a "
            "pilot for each model, as in {'small': …, 'large': …}; for one model, a stopping rule."
        )
    if prices is not None:
        raise InputError.of("prices", "are of each family's tokens. For members, give costs=.")
    votes = replace(given, without_truth=None)
    votes = votes if votes.voters is None else votes.select(range(votes.n_members))
    assert votes.answers is not None
    lacking = np.mean(votes.answers == ABSENT, axis=0) > _SHORT
    if lacking.any():
        raise InputError(
            "A cascade may ask any member about any example, and the pilot lacks many votes of "
            f"{quoted(np.array(given.members)[lacking])}. Leave those out, or use escalate."
        )
    if costs is None and votes.costs is None:
        raise InputError(
            "A cascade needs the members' costs. Give costs=, or votes that carry them."
        )
    each = member_prices(votes, costs, needed=True)[0]
    metered = costs is None and _by_vote(votes)
    votes = replace(votes, costs=votes.costs if metered else None)
    ones = np.ones(votes.n_members, np.intp)
    everyone = replace(of_members(votes, rule, ones, each, seed), metered=metered)
    return CascadePilot(votes, np.arange(len(ones)), ones, each, everyone, votes.notes)


def _by_vote(votes: Votes) -> bool:
    """Whether each vote has a cost of its own."""
    return votes.costs is not None and votes.costs.ndim == 2


def _check(votes: Any) -> None:
    check_answers(votes, "A cascade")
    if votes.kind == "graded":
        raise InputError("A cascade needs each vote's answer, and these say only right or wrong.")


def _of_families(
    families: Mapping[str, Votes], costs: Any, prices: Any, rule: Rule, seed: int
) -> CascadePilot:
    if len(families) < 2:
        raise InputError("A cascade needs two or more families. For one, choose a stopping rule.")
    for votes in families.values():
        _check(votes)
    names, tallies = list(families), {name: votes.tally() for name, votes in families.items()}
    if len({votes.has_truth for votes in families.values()}) > 1:
        raise InputError("Only some of the families have a truth. Give it to all, or to none.")
    each = member_costs(tallies, costs, prices)
    if unknown := [name for name, cost in zip(names, each, strict=True) if cost is None]:
        raise InputError(f"A cascade needs the cost of a vote of {quoted(unknown)}. Give costs=.")
    dense = {
        n: v if v.voters is None else v.select(range(v.n_members)) for n, v in families.items()
    }
    tables, matching, notes = aligned(dense, "cascade")
    first, given = tables[0], families[names[0]]
    if first.has_truth:
        check_truths(names, tables)
    metered = costs is None and all(map(_by_vote, tables))
    # The rate at which each family's own tokens are paid for.
    rates = [
        (cost or 0) / (t.cost_per_vote or 1) for cost, t in zip(each, tallies.values(), strict=True)
    ]
    sizes = [
        np.quantile(np.sum(t.answers != ABSENT, axis=1), _SHORT, method="lower") for t in tables
    ]
    family = np.arange(len(names)).repeat([table.n_members for table in tables])
    is_open = any(table.kind == "open" for table in tables)
    votes = replace(
        first,
        kind="open" if is_open else "classes",
        answers=_joined(tables, "answers", ABSENT),
        members=None,
        also_right=_joined(tables, "also_right", False),
        scores=_joined(tables, "scores", np.nan),
        costs=_joined(tables, "costs", np.nan) * np.array(rates)[family] if metered else None,
        chances=given.chances if len(first) == len(given) else None,
        independent=False,
    )
    like = Procedure(rule, matching, votes.classes, seed=seed)
    everyone = of_families(tallies, sizes, np.array(each), like)
    # A table's own tokens are its costs only if they had no price.
    everyone = replace(everyone, metered=metered and prices is None)
    own = dict.fromkeys(note for table in families.values() for note in table.notes)
    return CascadePilot(votes, family, np.array(sizes), np.array(each), everyone, (*own, *notes))


def _joined(tables: list[Votes], field: str, fill: Any) -> Any:
    parts = [getattr(table, field) for table in tables]
    if all(part is None for part in parts):
        return None
    filled = (np.full((len(table), table.n_members), fill) for table in tables)
    return np.hstack(
        [empty if own is None else own for own, empty in zip(parts, filled, strict=True)]
    )
