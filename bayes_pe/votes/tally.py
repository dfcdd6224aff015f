"""The tally: all that the likelihood needs from a vote table. Tallies add."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import GIVEN, Kind
from bayes_pe.answers.keyed import distinct, stack, sum_by
from bayes_pe.answers.labels import label_order, normalise, quoted, text_order
from bayes_pe.answers.matching import Matching
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_LISTED
from bayes_pe.notes import Note
from bayes_pe.pickling import Stored
from bayes_pe.votes.calibration import Chosen
from bayes_pe.votes.design import Clusters, Design, cluster_effect, merge_clusters
from bayes_pe.votes.mistakes import WrongClasses

#: A user-given group and a true class; either is None when not known or not told apart.
Stratum = tuple[str | None, str | None]
#: With fewer labels, a regression on the votes adds more noise than it takes away.
FEW_LABELS = 30


@dataclass(frozen=True, eq=False)
class MemberTable:
    """How each named member voted.

    Attributes
    ----------
    residuals : ndarray, (cell, member)
        Over a cell's examples, the weighted sum of (member is right) − k/n where it was asked.
    right, asked : ndarray, (member,)
        The weight of the examples that each member got right, and was asked about.
    """

    names: tuple[str, ...]
    residuals: NDArray[np.float64]
    right: NDArray[np.float64]
    asked: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Patterns:
    """How an example's votes are spread over its answers.

    Attributes
    ----------
    keys : ndarray of int, (pattern, 2 + widest)
        The cell, the abstentions, then the votes for each wrong answer, largest first.
    mass : ndarray, (pattern, 3)
        As `Tally.mass`.
    also_right : ndarray of int, (pattern, widest), or None
        Where several answers are right, the votes for each but their leader, largest first.
    """

    keys: NDArray[np.int64]
    mass: NDArray[np.float64]
    also_right: NDArray[np.int64] | None = None

    @classmethod
    def of(
        cls, keys: NDArray[Any], also_right: NDArray[Any] | None, mass_of: Any
    ) -> tuple[Self, NDArray[np.intp]]:
        """The distinct ones, and each row's place among them, which gives their `mass_of`."""
        width = keys.shape[1]
        keys, place = distinct(keys if also_right is None else np.hstack([keys, also_right]))
        further = keys[:, width:] if keys[:, width:].any() else None
        return cls(keys[:, :width], mass_of(place, len(keys)), further), place

    @property
    def further(self) -> NDArray[np.int64]:
        """`also_right`, with no columns where there is none."""
        return self.keys[:, :0] if self.also_right is None else self.also_right

    @property
    def cell(self) -> NDArray[np.int64]:
        return self.keys[:, 0]

    @property
    def abstained(self) -> NDArray[np.int64]:
        return self.keys[:, 1]

    @property
    def wrong(self) -> NDArray[np.int64]:
        return self.keys[:, 2:]

    @property
    def weight(self) -> NDArray[np.float64]:
        return self.mass[:, 1]


@dataclass(frozen=True, eq=False, repr=False)
class Tally(Stored):
    """Examples counted by cell: (group, n votes asked, k of them right).

    Where several answers are right, k counts the votes for any of them.

    ``a + b`` and ``sum(tallies)`` give the tally of all their examples; members are matched by
    name, groups and classes by label.

    Attributes
    ----------
    kind : str
        As `Votes.kind`.
    strata : tuple of (group, class)
        What each value of `group` stands for.
    cells : ndarray of int, (cell, 3)
        The occupied cells, in order; `group`, `n` and `k` are its columns.
    mass : ndarray, (cell, 3)
        Examples, their total weight and their total squared weight.
    classes : tuple of str
        The fixed set of answers, in the order of `Votes.labels`; empty when there is none.
    spending : (float, int)
        The total cost of the votes whose cost is known, and their number.
    listed : ndarray of int or None
        Sets `listing`, for a tally that a graph is built from.
    wrong_classes : WrongClasses or None
        Kept where the votes are on three or more classes.
    chosen : Chosen or None
        Each example's pattern, where a plan chose the labels.
    unlabelled : Tally or None
        Of the examples that have no truth, or of a weighted sample of very many.
    peer_truth : bool
        As in `Votes`.

    Examples
    --------
    >>> from bayes_pe import Votes
    >>> tally = Votes.from_counts([3, 5], n=5).tally() + Votes.from_counts([5], n=5).tally()
    >>> tally.k, tally.examples
    (array([3, 5]), array([1, 2]))
    """

    kind: Kind
    strata: tuple[Stratum, ...]
    cells: NDArray[np.int64]
    mass: NDArray[np.float64]
    patterns: Patterns
    members: MemberTable | None = None
    clusters: Clusters | None = None
    classes: tuple[str, ...] = ()
    spending: tuple[float, int] = (0.0, 0)
    notes: tuple[Note, ...] = field(default=())
    source: str = ""
    listed: NDArray[np.intp] | None = None
    #: As in `Votes`.
    matching: Matching | None = None
    independent: bool = False
    all_classes: bool = False
    cost_unit: str = GIVEN
    wrong_classes: WrongClasses | None = None
    chosen: Chosen | None = None
    unlabelled: "Tally | None" = None
    peer_truth: bool = False

    @property
    def has_truth(self) -> bool:
        return not self.peer_truth

    @property
    def group(self) -> NDArray[np.int64]:
        return self.cells[:, 0]

    @property
    def n(self) -> NDArray[np.int64]:
        return self.cells[:, 1]

    @property
    def k(self) -> NDArray[np.int64]:
        return self.cells[:, 2]

    @property
    def right_votes(self) -> NDArray[np.int64]:
        """Each pattern's votes for each right answer, largest first."""
        further = self.patterns.further
        return np.column_stack([self.k[self.patterns.cell] - further.sum(axis=1), further])

    @property
    def ranked(self) -> NDArray[np.int64]:
        """Each pattern's votes for each answer, right or wrong, largest first."""
        return np.asarray(-np.sort(-np.hstack([self.right_votes, self.patterns.wrong])))

    @property
    def leads(self) -> NDArray[np.float64]:
        """Each pattern's leading answer's share of the votes, which takes no truth to know."""
        return np.asarray(self.ranked[:, 0] / np.maximum(self.n[self.patterns.cell], 1))

    @property
    def examples(self) -> NDArray[np.int64]:
        return self.mass[:, 0].astype(np.int64)

    @property
    def weight(self) -> NDArray[np.float64]:
        return self.mass[:, 1]

    @property
    def n_examples(self) -> int:
        return int(self.examples.sum())

    @property
    def n_groups(self) -> int:
        return len(self.strata)

    @property
    def max_votes(self) -> int:
        """The most votes on one example."""
        return int(self.n.max())

    @property
    def usual_votes(self) -> int:
        """The most votes that nine in ten examples have."""
        return max(int(np.quantile(self.n, 0.1, method="inverted_cdf", weights=self.examples)), 1)

    @property
    def n_members(self) -> int:
        """Named members, or the most votes on one example."""
        return self.max_votes if self.members is None else len(self.members.names)

    @property
    def group_names(self) -> list[str]:
        return [" / ".join(part for part in s if part is not None) or "all" for s in self.strata]

    @property
    def split_by(self) -> tuple[bool, bool]:
        """Whether `group` stands for user-given groups, and whether for true classes."""
        return self.strata[0][0] is not None, self.strata[0][1] is not None

    @property
    def listing(self) -> NDArray[np.intp]:
        """The cell of each count that a graph observes: every example's, or with too many, each
        cell once. An engine needs only the likelihood, and lists none."""
        if self.listed is not None:
            return self.listed
        return np.arange(len(self.k)).repeat(self.examples if self.n_examples <= MAX_LISTED else 1)

    @property
    def cost_per_vote(self) -> float | None:
        return self.spending[0] / self.spending[1] if self.spending[1] else None

    @property
    def two_sided(self) -> bool:
        """Whether every vote is for the right answer or for the only wrong one."""
        closed = self.kind == "graded" or (self.kind == "classes" and len(self.classes) <= 2)
        return closed and not self.patterns.abstained.any() and self.patterns.also_right is None

    @property
    def effective_patterns(self) -> NDArray[np.float64]:
        """Each pattern's share of its cell's `effective`."""
        return self.among_patterns(self.effective)

    def among_patterns(self, amounts: NDArray[Any]) -> NDArray[np.float64]:
        """An amount for each cell, shared among its patterns by their weight in the `design`."""
        weights, totals = self.patterns.weight, self.weight
        if self._is_calibrated:
            weights = self.design.weights
            totals = np.bincount(self.patterns.cell, weights)
        return np.asarray(weights * (amounts / np.maximum(totals, 1e-300))[self.patterns.cell])

    @cached_property
    def effective(self) -> NDArray[np.float64]:
        """Each cell's worth in independent examples: `examples`, without weights or clusters.

        The weights are scaled so that their total gives the design-based variance of the mean
        share of right votes or of the majority's accuracy, whichever is the less certain.
        """
        weight, total = self.weight, self.weight.sum()
        if self._is_calibrated:
            design, cell = self.design, self.patterns.cell
            size = design.equivalent(cell_scores(self.n, self.k)[cell].T).min()
            return np.asarray(np.bincount(cell, design.weights) * max(size, 1) / total)
        if self.clusters is None and np.array_equal(self.mass[:, 2], self.mass[:, 0]):
            return self.mass[:, 0]
        scores = cell_scores(self.n, self.k)
        mean = weight @ scores / total
        square = (scores - mean) ** 2
        noise = self.mass[:, 2] @ square
        if self.clusters is not None:
            sums = self.clusters.sums
            between = ((sums[:, 1:] - sums[:, :1] * mean) ** 2).sum(axis=0)
            if len(sums) == 1:
                return weight / total
            noise = noise * cluster_effect(noise, between, len(sums))
        varies = noise > 1e-12 * self.mass[:, 2].sum()
        units = self.mass[:, 2] if self.clusters is None else self.clusters.sums[:, 0] ** 2
        effective = (total * (weight @ square))[varies] / noise[varies]
        size = effective.min() if varies.any() else total**2 / units.sum()
        return np.asarray(weight * np.clip(size, 1, self.n_examples) / total)

    @cached_property
    def design(self) -> Design:
        """With a row for each pattern. If their clusters are not known, `effective` stands in."""
        weight, squares = self.patterns.weight, self.patterns.mass[:, 2]
        if self.clusters is None:
            return self.calibrated(Design(weight, squares), slice(None), self.chosen)
        if self.clusters.patterns is None:
            return Design(weight, weight * self.weight.sum() / self.effective.sum())
        return Design(weight, squares, self.clusters.patterns)

    @property
    def _is_calibrated(self) -> bool:
        known = self.chosen is not None or self.unlabelled is not None
        return known and self.clusters is None and self.design.calibration is not None

    def calibrated(self, design: Design, patterns: Any, chosen: Chosen | None) -> Design:
        """A design of rows with these `patterns`, with what the unlabelled examples add to it.

        Which clusters there are is a noise that labels and votes share, so with clusters only the
        weights count.
        """
        if self.clusters is not None:
            return design
        if chosen is not None:
            return design.stratified(chosen)
        others, labelled = self.unlabelled, self.n_examples
        if others is None or labelled < FEW_LABELS or 4 * others.n_examples < labelled:
            return design
        leads, mass = zip(
            *((part.leads, part.patterns.mass) for part in (self, others)), strict=True
        )
        _, weights, squares = np.vstack(mass).T
        mean = float(np.average(np.concatenate(leads), weights=weights))
        return design.regressed(leads[0][patterns], mean, weights.sum() ** 2 / squares.sum())

    @property
    def labels_differ(self) -> bool:
        """Whether the labelled examples' votes are clearer or closer than a random few's are."""
        others = self.unlabelled
        if others is None or self.chosen is not None or self.clusters is not None:
            return False
        parts = [
            (part.leads, part.patterns.weight, part.patterns.mass[:, 2]) for part in (self, others)
        ]
        own, rest = (np.average(leads, weights=weights) for leads, weights, _ in parts)
        leads, weights, _ = map(np.concatenate, zip(*parts, strict=True))
        noise = sum(squares.sum() / weights.sum() ** 2 for _, weights, squares in parts)
        return bool((own - rest) ** 2 > 16 * noise * np.cov(leads, aweights=weights, ddof=0) + 1e-9)

    def without_peer(self) -> "Tally":
        """What a model is fitted to: the other votes, of which k agree with the peer's."""
        if not self.peer_truth:
            return self
        cells, keys = self.cells.copy(), self.patterns.keys.copy()
        cells[:, 1:] = np.maximum(cells[:, 1:] - 1, 0)
        # Where every vote failed, it is one of those that goes.
        keys[:, 1] = np.minimum(keys[:, 1], cells[keys[:, 0], 1])
        patterns = replace(self.patterns, keys=keys)
        return replace(self, cells=cells, patterns=patterns, peer_truth=False)

    def by_group(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Sum a value per cell (first axis) over each group."""
        return sum_by(self.group, np.asarray(values, dtype=float), self.n_groups)

    def by_class(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Sum a value per cell over each true class; groups must tell them apart."""
        return np.bincount(self.class_of_groups()[self.group], values, len(self.classes))

    def class_of_groups(self) -> NDArray[np.intp]:
        """The position in `classes` of each group's true class; groups must tell them apart."""
        position = {label: code for code, label in enumerate(self.classes)}
        return np.array([position[str(label)] for _, label in self.strata], dtype=np.intp)

    def regroup(self, *, groups: bool, classes: bool) -> "Tally":
        """The same examples, told apart by user-given group, by true class, both or neither."""
        strata = tuple((g if groups else None, c if classes else None) for g, c in self.strata)
        return self if strata == self.strata else merge([replace(self, strata=strata)])

    def groups_of(self, finer: "Tally") -> NDArray[np.intp]:
        """Where each group of `finer`, which `regroup` made this from, stands among these."""
        groups, classes = self.split_by
        position = {stratum: code for code, stratum in enumerate(self.strata)}
        return np.array(
            [position[g if groups else None, c if classes else None] for g, c in finer.strata]
        )

    def locate(self, finer: "Tally") -> NDArray[np.intp]:
        """The same for each pattern."""
        group = self.groups_of(finer)
        cell = finer.patterns.cell
        keys = [group[finer.group[cell]], finer.cells[cell, 1:], finer.patterns.keys[:, 1:]]
        return distinct(np.column_stack([*keys, finer.patterns.further]))[1]

    def __add__(self, other: "Tally") -> "Tally":
        return merge([self, other]) if isinstance(other, Tally) else NotImplemented

    def __radd__(self, other: int) -> "Tally":
        return self if other == 0 else NotImplemented

    def __repr__(self) -> str:
        return (
            f"<Tally: {self.n_examples:,} examples × {self.n_members:,} members "
            f"in {len(self.cells):,} cells>"
        )


def cell_scores(n: NDArray[Any], k: NDArray[Any]) -> NDArray[np.float64]:
    """The share of right votes, and the credit of their majority, as two columns."""
    return np.column_stack([k / np.maximum(n, 1), (np.sign(2.0 * k - n) + 1) / 2])


def merge(tallies: Sequence[Tally]) -> Tally:
    """The tally of all the examples in `tallies`."""
    for name, trait in (
        ("kind of answer", lambda t: t.kind),
        ("named members", lambda t: t.members is None),
        ("truth", lambda t: t.peer_truth),
        ("choice of labels", lambda t: t.chosen is None),
        ("clusters", lambda t: t.clusters is None),
        ("groups or true classes", lambda t: t.split_by),
    ):
        if len({trait(tally) for tally in tallies}) > 1:
            raise InputError(f"These tallies differ in their {name}. Read every part the same way.")

    classes, spelt = _merge_classes(tallies)
    of_each = [[(group, spelt.get(label)) for group, label in t.strata] for t in tallies]
    rank = {label: at for at, label in enumerate((None, *classes))}
    strata = sorted(
        {s for own in of_each for s in own}, key=lambda s: (text_order(s[0]), rank[s[1]])
    )
    position = {stratum: code for code, stratum in enumerate(strata)}
    renamed = [
        np.array([position[s] for s in own])[t.group]
        for own, t in zip(of_each, tallies, strict=True)
    ]
    cells, place = distinct(
        np.column_stack([np.concatenate(renamed), np.vstack([t.cells[:, 1:] for t in tallies])])
    )
    places = np.split(place, np.cumsum([len(t.cells) for t in tallies])[:-1])

    keys = stack([t.patterns.keys for t in tallies])
    keys[:, 0] = np.concatenate([p[t.patterns.cell] for p, t in zip(places, tallies, strict=True)])
    mass = np.vstack([t.patterns.mass for t in tallies])
    further = stack([t.patterns.further for t in tallies])
    patterns, at = Patterns.of(keys, further, lambda place, size: sum_by(place, mass, size))
    rows = np.split(at, np.cumsum([len(t.patterns.keys) for t in tallies])[:-1])
    chosen = [tally.chosen for tally in tallies if tally.chosen is not None]
    units = {tally.cost_unit for tally in tallies}
    return Tally(
        kind=tallies[0].kind,
        strata=tuple(strata),
        cells=cells,
        mass=sum_by(place, np.vstack([t.mass for t in tallies]), len(cells)),
        patterns=patterns,
        members=_merge_members([t.members for t in tallies if t.members], places, len(cells)),
        clusters=merge_clusters([t.clusters for t in tallies if t.clusters], at),
        classes=classes,
        spending=(sum(t.spending[0] for t in tallies), sum(t.spending[1] for t in tallies)),
        notes=tuple(dict.fromkeys(note for t in tallies for note in t.notes)),
        source=tallies[0].source,
        matching=tallies[0].matching,
        independent=all(tally.independent for tally in tallies),
        all_classes=all(tally.all_classes for tally in tallies),
        cost_unit=units.pop() if len(units) == 1 else GIVEN,
        wrong_classes=_merge_wrong_classes(tallies, rows, classes, spelt),
        chosen=Chosen.joined(chosen, rows) if chosen else None,
        unlabelled=merge_any([tally.unlabelled for tally in tallies]),
        peer_truth=tallies[0].peer_truth,
    )


def merge_any(tallies: Sequence[Tally | None]) -> Tally | None:
    """The tally of those that there are."""
    found = [tally for tally in tallies if tally is not None]
    return merge(found) if len(found) > 1 else next(iter(found), None)


def _merge_wrong_classes(
    tallies: Sequence[Tally], places: Sequence[Any], classes: Sequence[str], spelt: dict[Any, str]
) -> WrongClasses | None:
    """`places` is where each tally's patterns stand among the merged ones."""
    if len(classes) < 3:
        return None
    position = {label: code for code, label in enumerate(classes)}
    keys, weights = [], []
    for tally, place in zip(tallies, places, strict=True):
        if (part := tally.wrong_classes or _of_two_classes(tally)) is None:
            return None
        codes = np.array([position[spelt[label]] for label in tally.classes])
        pattern, given, votes = part.keys.T
        keys.append(np.column_stack([place[pattern], codes[given], votes]))
        weights.append(part.weight)
    return WrongClasses.of(keys, weights)


def _of_two_classes(tally: Tally) -> WrongClasses | None:
    """A batch may hold only two of the classes, and then every wrong vote is for the other."""
    if tally.kind != "classes" or len(tally.classes) > 2 or not tally.split_by[1]:
        return None
    patterns = tally.patterns
    rows = np.flatnonzero(patterns.wrong[:, 0])
    other = 1 - tally.class_of_groups()[tally.group[patterns.cell[rows]]]
    return WrongClasses(
        np.column_stack([rows, other, patterns.wrong[rows, 0]]), patterns.weight[rows]
    )


def _merge_classes(tallies: Sequence[Tally]) -> tuple[tuple[str, ...], dict[str | None, str]]:
    """The classes of all the tallies in order, and which of them each tally's label is."""
    lists = list(dict.fromkeys(tally.classes for tally in tallies))
    if len(lists) == 1:
        return lists[0], {label: label for label in lists[0]}
    ways = [(tally.matching or Matching.usual(tally.classes)).normalise for tally in tallies]
    key = normalise if all(way in (True, "math") for way in ways) else str
    lists.sort(key=len, reverse=True)
    shown = {key(label): label for labels in lists[::-1] for label in labels}
    spelt: dict[str | None, str] = {c: shown[key(c)] for labels in lists for c in labels}
    if len(shown) > len(lists[0]):
        return tuple(sorted(shown.values(), key=label_order)), spelt
    if len(shown) == 2 and any(tuple(map(spelt.get, own)) == lists[0][::-1] for own in lists):
        raise InputError(
            f"These tallies have the classes {quoted(lists[0])} in different orders, so their "
            "positive classes differ. Read every part with the same --classes (classes=)."
        )
    return lists[0], spelt


def _merge_members(
    tables: Sequence[MemberTable], places: Sequence[NDArray[np.intp]], cells: int
) -> MemberTable | None:
    if not tables:
        return None
    names = tuple(dict.fromkeys(name for table in tables for name in table.names))
    position = {name: column for column, name in enumerate(names)}
    total = np.zeros((cells + 2, len(names)))
    for table, place in zip(tables, places, strict=True):
        part = np.vstack([sum_by(place, table.residuals, cells), table.right, table.asked])
        total[:, [position[name] for name in table.names]] += part
    return MemberTable(names, total[:-2], total[-2], total[-1])
