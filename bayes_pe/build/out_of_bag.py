"""Which training rows each member of a bagged ensemble saw, and so may not vote on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.coding import Coded
from bayes_pe.answers.labels import quoted
from bayes_pe.errors import InputError
from bayes_pe.notes import Note


def in_bag(core: Any, shape: tuple[int, ...]) -> NDArray[np.bool_]:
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


def restore_shares(seen: NDArray[np.bool_], truth: Coded, extras: dict[str, Any]) -> list[Note]:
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
