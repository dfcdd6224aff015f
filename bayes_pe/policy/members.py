"""A procedure on fitted scikit-learn members."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.coding import code_type
from bayes_pe.answers.labels import label_order, quoted, spell
from bayes_pe.answers.matching import Matching
from bayes_pe.build.estimators import Ensemble, unpack
from bayes_pe.errors import InputError
from bayes_pe.policy.counting import Ballots, in_order, totals_of
from bayes_pe.policy.features import feature_keys
from bayes_pe.policy.names import are_places, seat
from bayes_pe.policy.plain import alone
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.turns import Asker, in_one_order, in_own_orders


def seated(procedure: Procedure, estimator: Any) -> Ensemble:
    """The estimator's members that the procedure asks, in the order of its weights."""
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
    """Seated members, and the procedure in terms of their classes.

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
        self._code_of = np.array(
            self.procedure.code(matching.keys(labels)), code_type(len(labels) + len(classes) + 2)
        )
        self._answers = max(int(self._code_of.max()) + 1, len(classes), 2)
        self.class_of = np.zeros(self._answers + 1, np.intp)
        self.class_of[self._code_of[::-1]] = np.arange(len(labels))[::-1]

    def totals(self, X: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """As `Race.counts`, and how many members each example asked."""
        procedure, ensemble = self.procedure, self.ensemble
        if procedure.boundary is not None:
            follow = in_one_order if procedure.order == "given" else in_own_orders
            counts = follow(procedure, Asker(ensemble, self._code_of, X), self._answers)
            return counts, counts.sum(axis=0, dtype=np.intp)
        weights = procedure.weights_of(np.arange(len(ensemble)))
        table = ensemble.probabilities(X) if procedure.rule.soft else None
        codes = (
            self._code_of[ensemble.codes(X)] if table is None else np.zeros(table.shape[:2], int)
        )
        weights = None if weights is None else np.broadcast_to(weights, codes.shape)
        ballots = Ballots(codes, self._answers, weights, probabilities=table)
        if (size := procedure.max_size or len(ensemble)) < len(ensemble):
            ballots = in_order(procedure, ballots, feature_keys(X), size)
        if table is None:
            return totals_of(ballots.codes, self._answers, ballots.weights), ballots.n_votes()
        totals = np.zeros((1 + self._answers, len(codes)))
        np.add.at(totals, 1 + self._code_of, ballots.sums())
        return totals, ballots.n_votes()

    def unlike_a_plain_vote(self) -> list[str]:
        """How the members' whole vote, with ties given to one class, can differ from this."""
        procedure, size = self.procedure, len(self.ensemble)
        simple = procedure.weights is None and procedure.rule.threshold is None
        odd = simple and size % 2 and (size == 1 or len(self.ensemble.classes) == 2)
        favoured = "first" if procedure.rule.threshold is None else "second"
        can_tie = procedure.rule.soft or not odd
        asks_fewer = procedure.boundary is not None or (procedure.max_size or size) < size
        differences = {
            f"it gives every tie to the {favoured} of the tied classes": can_tie,
            f"it asks all {size:,} members about every example": asks_fewer,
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
    columns = seat(fixed, ensemble.names, len(ensemble), what, "classifier").columns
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
    columns = seat(procedure, names, len(names), "estimator", "ensemble").columns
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
    ways = {
        (own.transform, own.encoded, own.on_arrays, own.feature_names, own.n_features, *own.classes)
        for own in parts
    }
    if len(ways) > 1:
        members = [alone(own, at) for own in parts for at in range(len(own))]
        return unpack(dict(zip(names, members, strict=True)))
    return replace(
        parts[0],
        members=tuple(member for own in parts for member in own.members),
        features=tuple(columns for own in parts for columns in own.features),
        names=tuple(names),
    )
