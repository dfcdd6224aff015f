"""A procedure on fitted scikit-learn members, each asked about the examples still undecided."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import _safe_indexing

from bayes_pe.answers.codes import ABSENT, blocks
from bayes_pe.answers.coding import code_type
from bayes_pe.answers.labels import label_order, quoted, spell
from bayes_pe.answers.matching import Matching
from bayes_pe.build.estimators import Ensemble, unpack
from bayes_pe.errors import InputError
from bayes_pe.policy.chance import asked_by, at_step
from bayes_pe.policy.counting import Ballots, Race, in_order, totals_of
from bayes_pe.policy.hashing import RINGS, Keys, Orders, keys_of, scrambled
from bayes_pe.policy.names import are_places, find_voters
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.to_sklearn import alone


def select_members(procedure: Procedure, estimator: Any) -> Ensemble:
    """The estimator's members that the procedure asks, in the order of its weights."""
    if procedure.needs_scores:
        raise InputError(
            "This policy goes by each vote's score, which a classifier does not have. Use apply or "
            "run, or learn it from votes with no scores."
        )
    if procedure.counts is not None:
        ensemble = _of_families(procedure, estimator)
    else:
        ensemble = _of_members(procedure, unpack(estimator), "estimator")
    known = procedure.matching.positions(ensemble.classes, procedure.classes)
    if procedure.classes and (
        set(known) == {None} or (procedure.by_class and not {0, 1} <= set(known))
    ):
        raise InputError(
            f"estimator has the classes {quoted(ensemble.classes)}, and the rule is for "
            f"{quoted(procedure.classes)}. Give an ensemble like the pilot's."
        )
    return ensemble


class Panel:
    """Selected members, and the procedure in terms of their classes.

    Attributes
    ----------
    class_of : ndarray, (code,)
        Each answer's position in the ensemble's classes.
    """

    def __init__(self, procedure: Procedure, ensemble: Ensemble) -> None:
        labels = [spell(label) for label in ensemble.classes]
        matching = replace(procedure.matching, extract=None)
        classes = procedure.classes
        if not classes:
            # A pilot of marks or open answers says nothing of these classes.
            matching = replace(Matching.usual(labels), abstain=matching.abstain)
            classes = tuple(sorted(labels, key=label_order))
        self.procedure = replace(procedure, matching=matching, classes=classes)
        self.ensemble = ensemble
        counts = procedure.counts or [1] * len(ensemble)
        self._members = np.arange(len(counts)).repeat(counts)
        self._code_of = np.array(
            self.procedure.code(matching.keys(labels)), code_type(len(labels) + len(classes) + 2)
        )
        self._answers = max(int(self._code_of.max()) + 1, len(classes), 2)
        self.class_of = np.zeros(self._answers + 1, np.intp)
        self.class_of[self._code_of[::-1]] = np.arange(len(labels))[::-1]

    def totals(self, X: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
        """As `Race.counts`; how many members each example asked; and whether it is handed over."""
        procedure, ensemble = self.procedure, self.ensemble
        if procedure.boundary is not None:
            follow = _in_one_order if procedure.order == "given" else _in_own_orders
            counts = follow(procedure, Asker(ensemble, self._code_of, X), self._answers)
            return counts, counts.sum(axis=0, dtype=np.intp), np.zeros(counts.shape[1], bool)
        if procedure.expected:
            ballots, escalated = self._by_steps(X)
        else:
            ballots = self._all_votes(X)
            escalated = np.zeros(len(ballots.codes), bool)
        if ballots.probabilities is None:
            totals = totals_of(ballots.codes, self._answers, ballots.weights)
            return totals, ballots.n_votes(), escalated
        totals = np.zeros((1 + self._answers, len(escalated)))
        np.add.at(totals, 1 + self._code_of, ballots.sums())
        return totals, ballots.n_votes(), escalated

    def _weighted(self, codes: NDArray[Any], probabilities: Any = None) -> Ballots:
        weights = self.procedure.weights_of(self._members, codes)
        return Ballots(codes, self._answers, weights, probabilities=probabilities)

    def _all_votes(self, X: Any) -> Ballots:
        procedure, ensemble = self.procedure, self.ensemble
        table = ensemble.probabilities(X) if procedure.rule.soft else None
        codes = (
            self._code_of[ensemble.codes(X)] if table is None else np.zeros(table.shape[:2], int)
        )
        ballots = self._weighted(codes, table)
        if (size := procedure.max_size or len(ensemble)) < len(ensemble):
            ballots = in_order(procedure, ballots, feature_keys(X), size)
        return ballots

    def _by_steps(self, X: Any) -> tuple[Ballots, NDArray[np.bool_]]:
        """A cascade's members are asked only about the rows that reach them."""
        procedure, keys = self.procedure, feature_keys(X)
        if not procedure.steps[0].asks:
            ballots = own = self._all_votes(X)
            if ballots.probabilities is not None:
                by_code = np.eye(self._answers)[self._code_of]
                own = replace(ballots, probabilities=ballots.probabilities @ by_code)
            step = procedure.steps[0]
            return ballots, at_step(procedure, step, own, keys.take)[1] < step.cut
        asker = Asker(self.ensemble, self._code_of, X)
        codes = np.full((len(asker), len(self.ensemble)), ABSENT, self._code_of.dtype)
        going, before = np.ones(len(asker), bool), np.zeros(len(self.ensemble), bool)
        for step in procedure.steps:
            if not (rows := np.flatnonzero(going)).size:
                break
            asked = asked_by(procedure, step.asks, self._members)
            for member in np.flatnonzero(asked & ~before).tolist():
                codes[rows, member] = asker.codes(member, asker.pick(asker.table, rows))
            chance = at_step(procedure, step, self._weighted(codes[rows]), keys[rows].take)[1]
            going[rows], before = chance < step.cut, asked
        return self._weighted(codes), going

    def unlike_a_plain_vote(self) -> list[str]:
        """How the members' whole vote, with ties given to one class, can differ from this."""
        procedure, size = self.procedure, len(self.ensemble)
        simple = procedure.weights is None and procedure.rule.threshold is None
        odd = simple and size % 2 and (size == 1 or len(self.ensemble.classes) == 2)
        favoured = "first" if procedure.rule.threshold is None else "second"
        can_tie = procedure.rule.soft or not odd
        asks_fewer = procedure.boundary is not None or (procedure.max_size or size) < size
        asks_fewer = asks_fewer or len(procedure.steps) > 1
        differences = {
            f"it gives every tie to the {favoured} of the tied classes": can_tie,
            f"it asks all {size:,} members about every example": asks_fewer,
            "it hands no example over": procedure.hands_over,
            "it counts a failed vote as one for a class": (self._code_of < 0).any(),
        }
        return [words for words, possible in differences.items() if possible]


def _of_members(procedure: Procedure, ensemble: Ensemble, what: str) -> Ensemble:
    pilot, size = procedure.pilot, procedure.max_size
    unnamed = are_places(ensemble.names) and not set(pilot) <= set(ensemble.names)
    by_place = size is None and procedure.members and (unnamed or are_places(pilot))
    # Names that are just 0, 1, 2… would match the start of any larger ensemble.
    if by_place and len(ensemble) != len(pilot):
        raise InputError(
            f"{what} has {len(ensemble):,} members, and the votes have {len(pilot):,}. Give the "
            "fitted ensemble that cast the votes."
        )
    fixed = replace(procedure, newcomer=None)
    columns = find_voters(fixed, ensemble.names, len(ensemble), what, "classifier").columns
    if size is not None and size > len(columns):
        rule = f", or choose a rule with max_size={len(columns)}" * (procedure.boundary is not None)
        raise InputError(f"The {what} has {len(columns):,} members. Grow it to {size:,}{rule}.")
    # The first few stand for any, unless a rule's promise was for a random choice of unlike ones.
    alike = not procedure.unlike or (ensemble.independent and procedure.boundary is None)
    return ensemble.select(columns[:size] if alike else columns)


def _of_families(procedure: Procedure, estimators: Any) -> Ensemble:
    """The first so many members of each family's ensemble."""
    assert procedure.counts is not None
    if not hasattr(estimators, "items"):
        raise InputError("A mix takes each family's fitted ensemble, as in {'a': …, 'b': …}.")
    names, given = [spell(name) for name in estimators], list(estimators.values())
    columns = find_voters(procedure, names, len(names), "estimator", "ensemble").columns
    families = {}
    for at, size in zip(columns, procedure.counts, strict=True):
        family = procedure.for_family(size)
        what = f"estimator[{names[at]!r}]"
        families[names[at]] = _of_members(family, unpack(given[at]), what)
        if len(families[names[at]]) > size:
            raise InputError(
                f"The members in {what} are unlike, so no {size:,} of them are the vote that was "
                "forecast. Give a forest or a bagging ensemble, or use apply on all their answers."
            )
    return _joined(families)


def _joined(families: dict[str, Ensemble]) -> Ensemble:
    """One ensemble of all the members. If they take X in different ways, each brings its own."""
    names = [f"{family}/{name}" for family, own in families.items() for name in own.names]
    parts = list(families.values())
    inputs = {
        (own.transform, own.encoded, own.on_arrays, own.feature_names, own.n_features, *own.classes)
        for own in parts
    }
    if len(inputs) > 1:
        members = [alone(own, at) for own in parts for at in range(len(own))]
        return unpack(dict(zip(names, members, strict=True)))
    return replace(
        parts[0],
        members=tuple(member for own in parts for member in own.members),
        features=tuple(columns for own in parts for columns in own.features),
        names=tuple(names),
    )


class Asker:
    """One member at a time, on some rows of X. `code_of` has the code of each class.

    Attributes
    ----------
    table
        X after any pipeline's steps, in a form whose rows are quick to pick.
    trees : bool
        Whether the members are plain trees, which are asked with no checks.
    """

    def __init__(self, ensemble: Ensemble, code_of: NDArray[Any], X: Any) -> None:
        self.X, self._code_of = X, code_of
        self.ensemble = replace(ensemble, transform=None)
        self.table = _prepared(ensemble, X)
        self.trees = _whole_trees(ensemble) and isinstance(self.table, np.ndarray)
        if self.trees:
            # One is asked in the usual way, which checks X.
            self.ensemble.select([0]).codes(self.table)
            self.table = np.ascontiguousarray(self.table, np.float32)

    def __len__(self) -> int:
        return int(self.table.shape[0]) if hasattr(self.table, "shape") else len(self.table)

    def pick(self, table: Any, rows: NDArray[np.intp]) -> Any:
        return table.take(rows, axis=0) if self.trees else _safe_indexing(table, rows)

    def codes(self, member: int, table: Any) -> NDArray[Any]:
        if not self.trees:
            return np.asarray(self._code_of.take(self.ensemble.select([member]).codes(table)[:, 0]))
        tree = self.ensemble.members[member].tree_
        leaves, values = tree.apply(table), tree.value[:, 0]
        if len(leaves) < len(values):
            return np.asarray(self._code_of.take(values[leaves].argmax(axis=1)))
        return np.asarray(self._code_of.take(values.argmax(axis=1)).take(leaves))


def _in_one_order(procedure: Procedure, asker: Asker, answers: int) -> NDArray[Any]:
    """`Race.counts` when every example stops, if all ask the members in their stored order."""
    boundary, table = procedure.boundary, asker.table
    assert boundary is not None
    every = np.arange(-1, answers, dtype=code_type(answers + 2))[:, None]
    counts, final = np.zeros((2, len(every), len(asker)), np.int16)
    rows, going = np.arange(len(asker)), np.ones(len(asker), bool)
    for asked in range(1, boundary.max_size + 1):
        counts += asker.codes(asked - 1, table) == every
        if boundary.needed[asked - 1].min() > asked:
            continue
        stopped = np.flatnonzero(boundary.stops_at(asked, counts[1:]) & going)
        final[:, rows[stopped]], going[stopped] = counts[:, stopped], False
        if not (left := np.count_nonzero(going)):
            break
        # Copying X costs about as much as asking a tree, so trees carry a few finished rows.
        if left < len(going) * (0.9 if asker.trees else 1):
            kept = np.flatnonzero(going)
            rows, going, counts = rows[kept], going[kept], counts.take(kept, axis=1)
            table = asker.pick(table, kept)
    return np.asarray(final)


def _in_own_orders(procedure: Procedure, asker: Asker, answers: int) -> NDArray[Any]:
    """The same if each has its own order: go round, asking each member where it is its turn."""
    assert procedure.boundary is not None
    members, going = len(asker.ensemble), len(asker)
    # Neighbours are no more alike than others if all were drawn independently, so one ring will do.
    rings = 1 if asker.ensemble.independent else RINGS
    orders = Orders(procedure, members, feature_keys(asker.X), rings)
    race = Race(procedure.boundary, answers, going)
    turn = orders.voter(slice(None), 0).astype(np.min_scalar_type(-members))
    while going:
        for member in orders.first_ring.tolist():
            if (rows := np.flatnonzero(turn == member)).size:
                stopped = race.add(rows, asker.codes(member, asker.pick(asker.table, rows)))
                turn[rows] = np.where(stopped, -1, orders.voter(rows, race.asked.take(rows)))
                going -= int(np.count_nonzero(stopped))
    return race.counts


def _prepared(ensemble: Ensemble, X: Any) -> Any:
    try:
        X = X if ensemble.transform is None else ensemble.transform.transform(X)
        if ensemble.on_arrays and not hasattr(ensemble.members[0], "feature_names_in_"):
            X = ensemble.bare(X)
    except Exception as error:  # A pipeline's steps may raise anything.
        raise InputError(f"The members cannot predict on X: {error}") from error
    return X.tocsr() if sparse.issparse(X) else X


def _whole_trees(ensemble: Ensemble) -> bool:
    """Whether each member is a plain tree that takes every column and knows every class."""
    every = np.arange(len(ensemble.classes)) if ensemble.encoded else ensemble.classes
    return all(own is None for own in ensemble.features) and all(
        type(tree) in (DecisionTreeClassifier, ExtraTreeClassifier)
        and tree.n_features_in_ == ensemble.n_features
        and np.array_equal(tree.classes_, every)
        for tree in ensemble.members
    )


def feature_keys(X: Any, rows: Any = slice(None)) -> Keys:
    """The keys of some rows of anything that a classifier takes."""
    if sparse.issparse(X):
        table = X.tocsr()[rows]
        running = np.zeros(table.nnz + 1, np.uint64)
        np.cumsum(_bits(table.data) * scrambled(table.indices), out=running[1:])
        return scrambled(np.diff(running[table.indptr]))
    table = (np.asarray(X) if hasattr(X, "shape") else np.asarray(X, dtype=object))[rows]
    table = table.reshape(len(table), -1 if table.size else 0)
    table = table.view(np.int64) if table.dtype.kind in "mM" else table
    factors, keys = scrambled(np.arange(table.shape[1])), np.zeros(len(table), np.uint64)
    if table.dtype.kind in "biuf":
        for part in blocks(*table.shape):
            keys[part] = _bits(table[part]) @ factors
    else:
        for column, factor in zip(table.T, factors, strict=True):
            keys += _of_column(column) * factor
    return scrambled(keys)


def _of_column(values: NDArray[Any]) -> Keys:
    """Cell by cell, since a text may stand beside a number in one batch and not in another."""
    values = values.astype(object)
    numbers = np.array([_as_number(value) for value in values], float)
    keys, others = _bits(numbers), np.isnan(numbers) & ~pd.isna(values)
    keys[others] = keys_of(values[others])
    return keys


def _as_number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def _bits(numbers: NDArray[Any]) -> Keys:
    """Zero stays 0, so that a sparse row needs only the rest.

    A number is rounded to single precision, as trees see it, unless it is too large or too small
    for that to tell it from its neighbours: a time in seconds is.
    """
    with np.errstate(all="ignore"):
        # Adding zero makes −0.0 and 0.0 the same bits; NaNs differ in sign and payload.
        double = numbers.astype(float) + 0.0
        size = np.abs(double)
        rounded = np.where((size > 1e-37) & (size < 2**24), double.astype(np.float32), double)
        rounded[np.isnan(rounded)] = np.nan
        bits = rounded.view(np.uint64)
        if numbers.dtype.kind in "iu":
            lost = (numbers - double.astype(numbers.dtype)).astype(np.uint64)
            bits += lost * scrambled(0)
    return np.asarray(bits ^ (bits >> np.uint64(32)))
