"""Fitted members and their vote, built of scikit-learn's own parts alone."""

import re
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

from bayes_pe.answers.labels import quoted
from bayes_pe.build.estimators import Ensemble
from bayes_pe.errors import InputError
from bayes_pe.policy.procedure import Procedure


def plain_vote(procedure: Procedure, ensemble: Ensemble) -> Any:
    """A `VotingClassifier` of the members as they are, inside any threshold and preprocessing.

    It is soft whatever the rule: a hard vote is the mean of probabilities that are all 0 or 1.
    """
    each = procedure.counts or 1
    weights = None if procedure.weights is None else np.repeat(procedure.weights, each).tolist()
    sureness = np.ones((len(ensemble), len(ensemble.classes)))
    if procedure.class_weights is not None:
        codes = np.array(
            [procedure.code(procedure.matching.keys(ensemble.classes))] * len(ensemble)
        )
        by_class: Any = procedure.weights_of(np.arange(len(ensemble))[:, None], codes)
        weights = by_class.max(axis=1).tolist()
        sureness = by_class / by_class.max(axis=1, keepdims=True)
    members = [
        (_step_name(name, at), FrozenEstimator(_member(ensemble, at, procedure.rule.soft, own)))
        for at, (name, own) in enumerate(zip(ensemble.names, sureness, strict=True))
    ]
    # Frozen members ignore these rows, from which the vote learns only the classes.
    labels = ensemble.classes.repeat(2)
    rows = np.zeros((len(labels), 1))
    vote: Any = VotingClassifier(members, voting="soft", weights=weights).fit(rows, labels)
    if procedure.rule.threshold is not None:
        places: Any = procedure.matching.positions(ensemble.classes, procedure.classes)
        if len(places) > 2:
            raise InputError(
                f"scikit-learn's threshold takes two classes, and these members have "
                f"{quoted(ensemble.classes)}. Deploy this classifier as it is."
            )
        cut = float(procedure.rule.cuts(procedure.classes)[places[1]])
        vote = FixedThresholdClassifier(
            FrozenEstimator(vote), threshold=cut, response_method="predict_proba"
        ).fit(rows, labels)
    return _pipeline([*_before_the_members(ensemble), vote])


def alone(ensemble: Ensemble, member: int) -> Any:
    """One member's hard vote, as a classifier of the ensemble's own X and labels."""
    return _pipeline([*_before_the_members(ensemble), _member(ensemble, member, soft=False)])


def _member(ensemble: Ensemble, at: int, soft: bool, sureness: Any = 1.0) -> Any:
    """A member that takes every column, and gives a probability for every class.

    A hard vote gives its answer that answer's `sureness`, and spreads the rest evenly.
    """
    member, features = ensemble.members[at], ensemble.features[at]
    steps = [] if features is None else [_picker(features.tolist(), ensemble.n_features, None)]
    if soft:
        if len(member.classes_) != len(ensemble.classes):
            raise InputError(
                f"Member {quoted([ensemble.names[at]])} was fitted on only some of the classes, "
                "and scikit-learn cannot average its probabilities with the others'. Deploy this "
                "classifier as it is, or use the hard vote."
            )
        return _pipeline([*steps, member])
    places = np.arange(len(ensemble.classes))
    encoder = OrdinalEncoder().fit((places if ensemble.encoded else ensemble.classes)[:, None])
    chances = np.eye(len(places)) * sureness + (1 - np.reshape(sureness, (-1, 1))) / len(places)
    said, classes = np.indices(chances.shape).reshape(2, -1)
    certain = DecisionTreeClassifier().fit(
        said[:, None], ensemble.classes[classes], chances.ravel()
    )
    steps += map(FunctionTransformer, (member.predict, methodcaller("reshape", -1, 1)))
    return _pipeline([*steps, encoder, certain])


def _before_the_members(ensemble: Ensemble) -> list[Any]:
    steps = list(ensemble.transform.steps if ensemble.transform else ())
    names, first = ensemble.feature_names, ensemble.members[0]
    if ensemble.on_arrays and names and not hasattr(first, "feature_names_in_"):
        steps.append(_picker(list(range(len(names))), len(names), names))
    return steps


def _picker(columns: list[int], width: Any, names: tuple[str, ...] | None) -> Any:
    """A fitted step that gives some columns as an array, finding them by any `names`."""
    row = np.zeros((1, width))
    picker = ColumnTransformer([("columns", "passthrough", columns)])
    return picker.fit(row if names is None else pd.DataFrame(row, columns=list(names)))


def _pipeline(steps: list[Any]) -> Any:
    named = [(f"step{at}", step) for at, step in enumerate(steps)]
    return steps[0] if len(steps) == 1 else Pipeline(named)


def _step_name(name: str, at: int) -> str:
    """scikit-learn keeps double underscores, and its parameters' names, for itself."""
    taken = "__" in name or name in VotingClassifier([]).get_params(deep=False)
    return f"{re.sub('_+', '_', name)} ({at})" if taken else name
