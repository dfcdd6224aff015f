"""Fitted scikit-learn ensembles, taken apart into members that vote."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.answers.coding import code_type
from bayes_pe.answers.labels import quoted
from bayes_pe.build.extras import member_names
from bayes_pe.errors import InputError
from bayes_pe.notes import Note

_SUPPORTED = (
    "Give a fitted forest, bagging, AdaBoost or voting classifier, or a list of fitted "
    "classifiers; or pass each member's answers to Votes.from_predictions."
)


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """The fitted steps of a pipeline that come before its ensemble."""

    steps: tuple[Any, ...]

    def transform(self, X: Any) -> Any:
        for step in self.steps:
            X = step.transform(X)
        return X


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The voting members of a fitted estimator. Build one with `unpack`.

    Attributes
    ----------
    transform : Preprocessing or None
        Applied to X before the members see it.
    members : tuple
        The fitted classifiers.
    features : tuple of ndarray or None
        The columns that each member takes, in its own order; None for all of them.
    names : tuple of str
    classes : ndarray
        The labels, as the estimator has them.
    encoded : bool
        The members answer with positions in `classes`.
    on_arrays : bool
        The members were fitted on bare arrays, even if the ensemble was given a data frame.
    feature_names, n_features
        What the ensemble was fitted on, after `transform`, where known.
    notes : tuple of Note
        How the estimator's own rule differs from an equal vote of like members.
    independent : bool
        The members were drawn independently by one procedure, as a forest's are.
    """

    transform: Preprocessing | None
    members: tuple[Any, ...]
    features: tuple[NDArray[np.intp] | None, ...]
    names: tuple[str, ...]
    classes: NDArray[Any]
    encoded: bool = False
    on_arrays: bool = False
    feature_names: tuple[str, ...] | None = None
    n_features: int | None = None
    notes: tuple[Note, ...] = ()
    independent: bool = False

    def __len__(self) -> int:
        return len(self.members)

    def as_fitted(self, attribute: str) -> Any:
        """``n_features_in_`` or ``feature_names_in_`` of whatever sees X first."""
        if self.transform is not None:
            return getattr(self.transform.steps[0], attribute)
        own = {"n_features_in_": self.n_features, "feature_names_in_": self.feature_names}
        return own[attribute] or getattr(self.members[0], attribute)

    def select(self, positions: Sequence[int] | NDArray[Any]) -> "Ensemble":
        """The ensemble of some members only, given by position."""
        return replace(
            self,
            members=tuple(self.members[j] for j in positions),
            features=tuple(self.features[j] for j in positions),
            names=tuple(self.names[j] for j in positions),
        )

    def predict(self, X: Any) -> NDArray[Any]:
        """Each member's label, as (example, member)."""
        return np.asarray(self.classes[self.codes(X)])

    def codes(self, X: Any) -> NDArray[Any]:
        """Each member's answer as a position in `classes`, as (example, member)."""
        index = pd.Index(self.classes)

        def answers(member: Any, rows: Any) -> NDArray[Any]:
            labels = np.asarray(member.predict(rows)).ravel()
            return self._positions(labels, index).astype(code_type(len(index)))

        return np.column_stack(self._ask(X, answers))

    def probabilities(self, X: Any, at: Any = None, narrow: bool = False) -> NDArray[Any]:
        """Each member's probabilities of `classes`, as (example, member, class), on rows `at`.

        With `narrow`, they stay float32 if every member gives them so.
        """
        index = pd.Index(self.classes)
        members = zip(self.names, self.members, strict=True)
        if blind := [name for name, member in members if not hasattr(member, "predict_proba")]:
            raise InputError(
                f"A soft vote needs probabilities, and member {quoted(blind)} has no "
                "predict_proba. Wrap it in CalibratedClassifierCV, or use the hard vote."
            )

        def scores(member: Any, rows: Any) -> NDArray[Any]:
            own = np.asarray(member.predict_proba(rows))
            # A member knows only the classes that its sample held.
            kind = own.dtype if narrow and own.dtype == np.float32 else float
            result = np.zeros((len(own), len(index)), kind)
            result[:, self._positions(np.asarray(member.classes_), index).astype(int)] = own
            return result

        return np.stack(self._ask(X, scores, at), axis=1)

    def _positions(self, labels: NDArray[Any], index: pd.Index) -> NDArray[Any]:
        codes = labels if self.encoded else index.get_indexer(pd.Index(labels))
        if not np.all((codes >= 0) & (codes < len(index))):
            raise ValueError("one of them answers with a label that is not a class")
        return np.asarray(codes)

    def leaves(self, X: Any, at: Any) -> list[NDArray[Any]]:
        """Where the rows `at` land in each member, which must be a tree."""
        return self._ask(X, lambda member, rows: member.apply(rows), at)

    def _ask(
        self, X: Any, question: Callable[[Any, Any], NDArray[Any]], at: Any = None
    ) -> list[NDArray[Any]]:
        """Put a question to each member, with X in the form that it was fitted on."""
        columns = []
        try:
            X = X if self.transform is None else self.transform.transform(X)
            bare = self.bare(X) if self.on_arrays else X
            for member, features in zip(self.members, self.features, strict=True):
                rows = X if hasattr(member, "feature_names_in_") else bare
                rows = rows if at is None else _rows_of(rows, at)
                if features is not None:
                    rows = rows.iloc[:, features] if hasattr(rows, "iloc") else rows[:, features]
                columns.append(question(member, rows))
        except Exception as error:  # LightGBM's errors have no narrower base.
            raise InputError(f"The members cannot predict on X: {error}") from error
        return columns

    def bare(self, X: Any) -> Any:
        """X as an array, after the checks that the ensemble itself would have made."""
        X = X.to_pandas() if hasattr(type(X), "to_pandas") else X
        names = tuple(getattr(X, "columns", ()))
        if names and self.feature_names and names != self.feature_names:
            raise ValueError(
                f"its columns must be {quoted(self.feature_names)} in that order, as in training."
            )
        if isinstance(X, pd.DataFrame) and not all(isinstance(t, np.dtype) for t in X.dtypes):
            numeric = all(map(pd.api.types.is_numeric_dtype, X.dtypes))
            X = X.to_numpy(float if numeric else object, na_value=np.nan)
        bare = X.tocsr() if sparse.issparse(X) else np.asarray(X)
        if self.n_features is not None and bare.shape[1:] != (self.n_features,):
            raise ValueError(f"it has shape {bare.shape}, and needs {self.n_features} columns.")
        return bare


def unpack(estimator: Any) -> Ensemble:
    """Take a fitted ensemble apart.

    Parameters
    ----------
    estimator
        A forest, bagging, AdaBoost, voting or stacking classifier, alone or inside a pipeline or
        a parameter search; XGBoost or LightGBM in forest mode; or a list or mapping of fitted
        classifiers.

    Examples
    --------
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> forest = RandomForestClassifier(5, bootstrap=False).fit([[0], [1]], ["no", "yes"])
    >>> unpack(forest).select([0, 3]).predict([[1]]).tolist()
    [['yes', 'yes']]
    """
    from sklearn import ensemble as sk

    if isinstance(estimator, Ensemble):
        return estimator
    steps, core = peel(estimator)
    # Samplers and "passthrough" have no transform, and do nothing at prediction time.
    steps = [step for step in steps if hasattr(step, "transform")]
    transform = Preprocessing(tuple(steps)) if steps else None
    if isinstance(core, list | tuple | Mapping):
        return _from_members(core)
    _check_classifier(core)
    name = type(core).__name__
    if boosters := list(_single_trees(core)):
        trees = [copy(core) for _ in boosters]
        for tree, booster in zip(trees, boosters, strict=True):
            tree._Booster = booster
        return replace(_from_members(trees), transform=transform, independent=True)
    if any(word in name for word in ("GradientBoosting", "XGB", "LGBM", "CatBoost")):
        raise InputError(
            f"{name} is gradient boosting: its trees add up corrections to a score and do not "
            f"vote. {_SUPPORTED}"
        )
    boosted = isinstance(core, sk.AdaBoostClassifier)
    named = isinstance(core, sk.VotingClassifier | sk.StackingClassifier)
    bagged = sk.RandomForestClassifier | sk.ExtraTreesClassifier | sk.BaggingClassifier
    if not (boosted or named or isinstance(core, bagged)):
        raise InputError(f"{name} is not an ensemble of voting members. {_SUPPORTED}")

    members, names, notes = tuple(core.estimators_), None, []
    if getattr(core, "is_categorical_", None) is not None:
        members = tuple(_with_encoder(tree, core) for tree in members)
    if boosted:
        message = (
            "These members are boosted: each was fitted to the errors of those before it, and "
            f"{name} weights their votes. Figures here are for an equal vote, and a forecast for "
            "fresh members does not describe more rounds of boosting."
        )
        notes.append(Note("boosted_members", message, "member"))
    if named:
        kept = [j for j, (_, member) in enumerate(core.estimators) if member != "drop"]
        fitted = dict(zip((core.estimators[j][0] for j in kept), members, strict=True))
        names = [key for key, member in fitted.items() if not _is_regressor(member)]
        members = tuple(fitted[key] for key in names)
        if not members:
            raise InputError(f"This {name} holds only regressors, which do not vote. {_SUPPORTED}")
        if others := [key for key in fitted if key not in names]:
            message = f"Left out {quoted(others)} of this {name}: regressors do not vote."
            notes.append(Note("regressors_left_out", message))
        weights = getattr(core, "weights", None)
        uneven = weights is not None and len({weights[j] for j in kept}) > 1
        if uneven or isinstance(core, sk.StackingClassifier):
            message = (
                f"This {name} casts a weighted vote. Figures here are for an equal vote of its "
                "members, and may differ from its own accuracy; weigh scores a weighted vote."
            )
            notes.append(Note("weighted_members", message, "member"))
        notes += _mixture(members)
    # Members that were fitted beforehand keep their labels; the others were given positions.
    positions = set(range(len(core.classes_)))
    encoded = not boosted and all(set(getattr(m, "classes_", ())) <= positions for m in members)
    fitted_on = getattr(core, "feature_names_in_", None)
    return Ensemble(
        transform,
        members,
        tuple(getattr(core, "estimators_features_", [None] * len(members))),
        member_names(names, len(members)),
        np.asarray(core.classes_),
        encoded=encoded,
        on_arrays=not named,
        feature_names=None if fitted_on is None else tuple(fitted_on),
        n_features=getattr(core, "n_features_in_", None),
        notes=tuple(notes),
        independent=isinstance(core, bagged),
    )


def own_vote(estimator: Any) -> tuple[NDArray[np.float64], str | None]:
    """The weights that a fitted ensemble gives its members, and ``"soft"`` if it averages."""
    ensemble, core = unpack(estimator), peel(estimator)[1]
    if is_stacked(core):
        raise InputError(
            "A StackingClassifier passes its members' answers to another model, and has no weight "
            "for each. Leave weights out, to learn some."
        )
    weights = getattr(core, "estimator_weights_", np.ones(len(ensemble)))[: len(ensemble)]
    if getattr(core, "weights", None) is not None:
        named = {name: w for (name, _), w in zip(core.estimators, core.weights, strict=True)}
        weights = [named[name] for name in ensemble.names]
    return np.array(weights, dtype=float), "soft" if averages_probabilities(core) else None


def _rows_of(X: Any, at: NDArray[np.intp]) -> Any:
    from sklearn.utils import _safe_indexing

    return _safe_indexing(X, at)


def _with_encoder(tree: Any, forest: Any) -> Any:
    """A tree that can predict alone. Its forest encodes the categories, and keeps the encoder."""
    tree = copy(tree)
    for name in ("_preprocessor", "_categorical_encoder", "feature_names_in_"):
        if hasattr(forest, name):
            setattr(tree, name, getattr(forest, name))
    return tree


def peel(estimator: Any) -> tuple[list[Any], Any]:
    """The preprocessing steps around an estimator, and the estimator inside them."""
    steps: list[Any] = []
    while True:
        if type(estimator).__name__ == "FrozenEstimator":
            estimator = estimator.estimator
        elif hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        elif hasattr(estimator, "cv_results_"):
            raise InputError("This search kept no fitted estimator. Run it with refit=True.")
        elif isinstance(getattr(estimator, "steps", None), list):
            steps += [step for _, step in estimator.steps[:-1]]
            estimator = estimator.steps[-1][1]
        else:
            return steps, estimator


def _is_regressor(estimator: Any) -> bool:
    from sklearn.base import RegressorMixin

    return isinstance(peel(estimator)[1], RegressorMixin)


def _check_classifier(estimator: Any) -> None:
    name = type(estimator).__name__
    if _is_regressor(estimator):
        raise InputError(f"{name} is a regressor, and votes need classes. {_SUPPORTED}")
    if not hasattr(estimator, "fit") and not hasattr(estimator, "classes_"):
        raise InputError(f"A {name} is not a classifier. {_SUPPORTED}")
    if not hasattr(estimator, "classes_"):
        raise InputError(f"This {name} is not a fitted classifier. Call its fit(X, y) first.")
    if np.ndim(estimator.classes_[0]):
        raise InputError(
            f"This {name} is multi-output. Fit one ensemble per output, or pass one output's "
            "answers to Votes.from_predictions."
        )


def _from_members(given: Any) -> Ensemble:
    if not isinstance(given, Mapping) and given and all(isinstance(m, tuple) for m in given):
        given = dict(given)
    members = tuple(given.values() if isinstance(given, Mapping) else given)
    if not members:
        raise InputError(f"There are no members. {_SUPPORTED}")
    for member in members:
        _check_classifier(peel(member)[1])
    if len({np.asarray(member.classes_).dtype.kind in "OUS" for member in members}) > 1:
        raise InputError("Some members' classes are text and some numbers. Fit them on one y.")
    return Ensemble(
        None,
        members,
        (None,) * len(members),
        member_names(given if isinstance(given, Mapping) else None, len(members)),
        np.unique(np.concatenate([member.classes_ for member in members])),
        notes=tuple(_mixture(members)),
    )


def _single_trees(core: Any) -> Iterator[Any]:
    """Each tree (or tree per class) of a LightGBM or XGBoost forest, as a booster of its own."""
    whole: Any = getattr(core, "_Booster", None)
    if hasattr(whole, "model_to_string") and whole.dump_model(num_iteration=1)["average_output"]:
        for j in range(whole.current_iteration()):
            yield type(whole)(model_str=whole.model_to_string(num_iteration=1, start_iteration=j))
    elif hasattr(whole, "save_raw") and whole.num_boosted_rounds() == 1:
        if core.booster not in (None, "gbtree") or core.multi_strategy == "multi_output_tree":
            raise InputError(
                "XGBoost's trees vote only with its default booster and multi_strategy."
            )
        saved = json.loads(whole.save_raw("json"))
        model = saved["learner"]["gradient_booster"]["model"]
        trees, size = model["trees"], int(model["gbtree_model_param"]["num_parallel_tree"])
        model.update(tree_info=model["tree_info"][::size], iteration_indptr=[0, len(trees) // size])
        model["gbtree_model_param"].update(num_parallel_tree="1", num_trees=str(len(trees) // size))
        for j in range(size):
            # Trees are stored class by class, their leaves divided by the size to sum to a mean.
            model["trees"] = [{**tree, "id": k} for k, tree in enumerate(trees[j::size])]
            for tree in model["trees"]:
                nodes = zip(tree["split_conditions"], tree["left_children"], strict=True)
                tree["split_conditions"] = [x * size if child < 0 else x for x, child in nodes]
            yield type(whole)(model_file=bytearray(json.dumps(saved), "utf-8"))


def _mixture(members: Sequence[Any]) -> list[Note]:
    families = sorted({type(peel(member)[1]).__name__ for member in members})
    if len(families) == 1:
        return []
    message = (
        f"The members are different kinds of model ({quoted(families)}). A forecast for fresh "
        "members assumes more from the same mix; members='these' scores the ones at hand, and "
        "weigh learns how much each should count."
    )
    return [Note("mixed_members", message, "member")]


def is_stacked(estimator: Any) -> bool:
    return hasattr(peel(estimator)[1], "final_estimator_")


def averages_probabilities(estimator: Any) -> bool:
    core = peel(estimator)[1]
    if hasattr(core, "voting"):
        return bool(core.voting == "soft")
    bagged = hasattr(core, "bootstrap") and hasattr(core.estimators_[0], "predict_proba")
    return bagged or hasattr(core, "_Booster")
