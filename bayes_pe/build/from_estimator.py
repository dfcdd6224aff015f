"""A fitted ensemble's votes as the fields of `Votes`: on new rows, or on those out of bag."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from inspect import Parameter, signature
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.coding import Coded, code_array
from bayes_pe.answers.labels import label_order, normalise, quoted, spell
from bayes_pe.answers.probabilities import Probabilities, if_unchanged, soft_vote_gap
from bayes_pe.answers.scheme import Reading
from bayes_pe.build.estimators import Ensemble, averages_probabilities, peel, unpack
from bayes_pe.build.extras import check_extras, column, member_names
from bayes_pe.build.raw_votes import RawVotes, votes_fields
from bayes_pe.errors import InputError
from bayes_pe.notes import Note

#: The rows on which out-of-bag probabilities are compared with the ensemble's own.
_COMPARED_ROWS = 200
#: The share of a tree's sample that may land in other leaves than it did, as missing values can.
_MOST_MOVED = 0.05
_OTHER_ROWS = (
    "Give the very rows that it was fitted on, in their order. For other rows, or if a step of "
    "its pipeline is random, use Votes.from_estimator on a validation set."
)


def estimator_fields(
    estimator: Any, X: Any, y: Any, *, oob: bool, members: Any, anonymous: bool, **extras: Any
) -> dict[str, Any]:
    """The fields of `Votes` for an ensemble's members on X."""
    ensemble = unpack(estimator)
    steps, core = peel(estimator)
    if oob:
        _check_steps(steps)
    codes, labels = ensemble.codes(X), [spell(label) for label in ensemble.classes]
    truth = code_array(column(y, "y", len(codes)))
    if labels == ["0", "1"]:
        # Training turns a nullable boolean y into numbers.
        truth = truth.map(lambda text: {"False": "0", "True": "1"}.get(text, text))
    # Classes that differ only in case or spacing are the estimator's to tell apart.
    reading = Reading(normalise=len(set(map(normalise, labels))) == len(labels))
    known = set(map(reading.key, labels))
    unseen = {key: text for text in truth.texts if (key := reading.key(text)) not in {"", *known}}
    if unseen and known.isdisjoint(map(reading.key, truth.texts)):
        raise InputError(
            f"y never matches the estimator's classes: it holds {quoted(unseen.values())} and they "
            f"are {quoted(labels)}. Give y with the labels that were used in training."
        )
    answers, notes = Coded(codes, labels), list(ensemble.notes)
    if unseen:
        message = f"y holds {quoted(unseen.values())}, which the estimator was not trained on."
        notes.append(Note("labels_differ", message))
    names = member_names(ensemble.names if members is None else members, len(ensemble))
    extras = dict(check_extras(len(codes), len(ensemble), names, extras))
    # Forests, bagging and boosting average in float64, whatever their members give.
    scores = partial(ensemble.probabilities, X, narrow=not ensemble.on_arrays)
    extras["soft_votes"] = Probabilities(
        lambda: if_unchanged(np.array_equal(ensemble.codes(X), codes), scores), labels
    )
    if oob:
        seen = _in_bag(core, codes.shape)
        places = {reading.key(label): at for at, label in enumerate(labels)}
        true = np.array([places.get(reading.key(text), -1) for text in truth.texts])[truth.codes]
        _check_training_rows(ensemble, core, X, true, seen, codes)
        answers = answers.without(seen)
        notes += _restore_shares(seen, truth, extras)
    elif averages_probabilities(core):
        notes += soft_vote_gap(answers, code_array(estimator.predict(X)), truth, reading.key)
    voters = None if anonymous else names
    raw = RawVotes(answers, truth=truth, members=voters, extras=extras, notes=tuple(notes))
    classes = sorted([*labels, *unseen.values()], key=label_order)
    fields = votes_fields(raw, replace(reading, classes=classes))
    return fields | {"independent": ensemble.independent}


def _in_bag(core: Any, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    samples = _samples(core)
    if len(samples) != shape[1]:
        raise InputError(
            "Out-of-bag votes need a scikit-learn or imbalanced-learn forest or bagging classifier "
            "that was fitted in one go. Use Votes.from_estimator on a validation set."
        )
    trained = getattr(core, "_n_samples", max(shape[0], *(rows.max() + 1 for rows in samples)))
    if trained != shape[0]:
        raise InputError(
            f"Out-of-bag votes need the {trained:,} training rows in their original order, but X "
            f"has {shape[0]:,}. For other rows, use Votes.from_estimator without oob."
        )
    seen = np.zeros(shape, bool)
    for member, rows in enumerate(samples):
        seen[rows, member] = True
    if seen.all():
        raise InputError(
            "Every member was trained on every row, so there are no out-of-bag votes. Fit with "
            "bootstrap=True, or use Votes.from_estimator on a validation set."
        )
    return seen


def _restore_shares(seen: NDArray[np.bool_], truth: Coded, extras: dict[str, Any]) -> list[Note]:
    """Where the bags favour some classes, set weights in `extras` that give each its share of y."""
    votes, classes = (~seen).sum(axis=1), np.unique(truth.codes, return_inverse=True)[1]
    rows, names = np.bincount(classes), truth.values()[np.unique(classes, return_index=True)[1]]
    mean, overall = np.bincount(classes, votes) / rows, votes.mean()
    # Bags that ignore the class give every row a binomial number of votes, of the same mean.
    if (rows * (mean - overall) ** 2).max() <= 16 * overall * seen.mean():
        return []
    # Under one vote to a row, too little of a class is left for weights to stand in for the rest.
    if (few := mean < min(1, mean.max() / 2)).any():
        raise InputError(
            f"Rows of class {quoted(names[few])} were in nearly every member's sample, through "
            f"weights or balancing, and average {mean.min():.2g} out-of-bag votes. A forecast "
            "needs at least 1. Use Votes.from_estimator on a validation set."
        )
    weights = extras.get("weights", np.ones(len(votes)))
    whole, kept = np.bincount(classes, weights), np.bincount(classes, weights * (votes > 0))
    if (kept == whole).all():
        return []
    extras["weights"] = weights * (whole / np.where(kept > 0, kept, 1))[classes]
    message = (
        "Rows with no out-of-bag vote were left out unevenly by class, so the rest are weighted to "
        "give each class its share of y. Votes.from_estimator on a validation set needs no weights."
    )
    return [Note("reweighted_classes", message)]


def _samples(core: Any) -> list[NDArray[Any]]:
    """The rows that each member was trained on."""
    if hasattr(core, "samplers_"):
        # A balanced forest bootstraps its samplers' rows and keeps no record. The draws are
        # replayed; if the trees disagree, as after a weighted draw, all those rows count as seen.
        pools, drawn = [sampler.sample_indices_ for sampler in core.samplers_], []
        for tree, pool in zip(core.estimators_, pools, strict=True):
            size = min(round(tree.tree_.weighted_n_node_samples[0]), len(pool))
            picks = np.random.RandomState(tree.random_state).randint(len(pool), size=size)
            if not core.bootstrap or len(np.unique(picks)) != tree.tree_.n_node_samples[0]:
                return pools
            drawn.append(pool[picks])
        return drawn
    samples = list(getattr(core, "estimators_samples_", ()))
    for j, rows in enumerate(samples):
        # Other samplers look at a row before they drop it, so the member has seen it.
        steps = getattr(core.estimators_[j], "steps", None)
        if steps and type(steps[0][1]).__name__ == "RandomUnderSampler":
            samples[j] = rows[steps[0][1].sample_indices_]
    return samples


def _check_steps(steps: Iterable[Any]) -> None:
    """Refuse a pipeline whose steps were fitted to the truth of every row."""
    names = dict.fromkeys(type(step).__name__ for step in _supervised(steps))
    if names:
        raise InputError(
            f"The pipeline's {quoted(names)} was fitted to the truth of every row, so no row is "
            "out of bag and the votes would look better than they are. Use Votes.from_estimator "
            "on a validation set."
        )


def _supervised(steps: Iterable[Any]) -> Iterator[Any]:
    for step in steps:
        if type(step).__name__ == "FrozenEstimator" or getattr(step, "prefit", False):
            continue
        parts = [
            entry[1]
            for name in ("steps", "transformers", "transformer_list")
            for entry in getattr(step, name, ())
        ]
        if parts or hasattr(step, "remainder"):
            yield from _supervised([*parts, getattr(step, "remainder", None)])
        elif hasattr(step, "fit") and _takes_truth(step):
            yield step


def _takes_truth(step: Any) -> bool:
    from sklearn.utils import get_tags

    # A sampler picks rows by class, and a selector hands the truth on to its score or estimator.
    if hasattr(step, "fit_resample") or hasattr(step, "score_func"):
        return True
    if hasattr(step, "get_support") and hasattr(step, "estimator"):
        return _takes_truth(step.estimator)
    if hasattr(step, "_get_param_names") and get_tags(step).target_tags.required:
        return True
    truth = signature(step.fit).parameters.get("y")
    return truth is not None and truth.default is Parameter.empty


def _check_training_rows(
    ensemble: Ensemble,
    core: Any,
    X: Any,
    truth: NDArray[Any],
    seen: NDArray[np.bool_],
    codes: NDArray[Any],
) -> None:
    """On other rows than its own, or in another order, a member would vote on some that it saw.

    `truth` and the members' `codes` are positions among the ensemble's classes.
    """
    first = ensemble.members[0]

    def scores(rows: NDArray[np.intp]) -> NDArray[Any]:
        if hasattr(first, "predict_proba"):
            return ensemble.probabilities(X, rows)
        return np.asarray(codes[rows, :, None] == np.arange(len(ensemble.classes)))

    _check_own_figures(core, seen, truth, scores)
    if hasattr(core, "decision_path") and not hasattr(core, "samplers_"):
        _check_leaves(first, ensemble.select([0]).leaves(X, np.flatnonzero(seen[:, 0]))[0])


def _check_own_figures(
    core: Any,
    seen: NDArray[np.bool_],
    truth: NDArray[Any],
    scores: Callable[[NDArray[np.intp]], NDArray[Any]],
) -> None:
    """Refuse X and y unless they give the ensemble's own out-of-bag figures, where it has them.

    `scores` gives the members' probabilities on some rows.
    """
    own = getattr(core, "oob_decision_function_", None)
    # imbalanced-learn counts rows as out of bag that its members saw.
    if own is None or type(core).__module__.startswith("imblearn"):
        return
    name, voted = type(core).__name__, np.flatnonzero(~seen.all(axis=1))
    rows = voted[:: -(-len(voted) // _COMPARED_ROWS)]
    unseen = ~seen[rows, :, None]
    means = (scores(rows) * unseen).sum(axis=1) / unseen.sum(axis=1)
    if not np.allclose(means, own[rows], rtol=0, atol=1e-4):
        raise InputError(
            f"On X, the out-of-bag probabilities differ from this {name}'s own. {_OTHER_ROWS}"
        )
    found = np.mean(own.argmax(axis=1) == truth)
    if core.oob_score is True and not np.isclose(found, core.oob_score_):
        raise InputError(
            f"On y, the out-of-bag score is {found:.1%}, and this {name}'s own is "
            f"{core.oob_score_:.1%}. {_OTHER_ROWS}"
        )


def _check_leaves(tree: Any, leaves: NDArray[Any]) -> None:
    """Refuse X unless a tree's sample of it, which lands in `leaves`, is what filled its leaves."""
    nodes = tree.tree_
    filled = np.where(nodes.children_left < 0, nodes.n_node_samples, 0)
    lacking = np.maximum(filled - np.bincount(leaves, minlength=len(filled)), 0)
    if lacking.sum() > _MOST_MOVED * filled.sum():
        raise InputError(f"The forest's trees were not grown on these rows of X. {_OTHER_ROWS}")
