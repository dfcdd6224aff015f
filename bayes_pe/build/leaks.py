"""What would let a row's own truth into its out-of-bag votes."""

from collections.abc import Callable, Iterable, Iterator
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.labels import quoted
from bayes_pe.errors import InputError

if TYPE_CHECKING:
    from bayes_pe.build.estimators import Ensemble

#: The rows on which out-of-bag probabilities are compared with the ensemble's own.
_COMPARED_ROWS = 200
#: The share of a tree's sample that may land in other leaves than it did, as missing values can.
_MOST_MOVED = 0.05
_OTHER_ROWS = (
    "Give the very rows that it was fitted on, in their order. For other rows, or if a step of "
    "its pipeline is random, use Votes.from_estimator on a validation set."
)


def check_steps(steps: Iterable[Any]) -> None:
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


def check_training_rows(
    ensemble: "Ensemble",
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
