"""scikit-learn classifiers that keep only as many members as they need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.ensemble import AdaBoostClassifier, BaseEnsemble, RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bayes_pe.api.pruning import prune
from bayes_pe.api.vote_classifier import VoteClassifier, keep_members
from bayes_pe.arguments import check_choice, check_probability, check_whole
from bayes_pe.errors import InputError
from bayes_pe.votes import Votes

__all__ = ["SizedVotingClassifier", "VoteClassifier", "keep_members"]


class SizedVotingClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Fit an ensemble, decide on held-out examples how much of it is needed, and keep that.

    Parameters
    ----------
    estimator : optional
        An unfitted forest, bagging or voting classifier, or a pipeline that ends in one. By
        default a random forest of 100 trees.
    strategy : {"prune", "size"}
        ``"prune"`` keeps the members that `prune` recommends. They are not refitted, so they never
        see the held-out examples. ``"size"`` asks `Fit.recommend_size` how many are needed. A
        forest or bagging classifier is then refitted at that size on all the examples; any other
        ensemble keeps that many members at random.
    size : int, optional
        When pruning, keep this many members instead of the recommended number.
    max_size : int, optional
        When sizing, the largest size to consider; by default the estimator's own.
    method, costs, budget
        When pruning, as in `prune`.
    metric, within, prob, rule
        As in `prune`, for either strategy.
    validation_fraction : float
        The share of each class that is held out.
    random_state : int, RandomState or None
        Sets the split, the decision, and any seed of `estimator` that is None.

    Attributes
    ----------
    classifier_ : VoteClassifier
        The kept members. Deploy this alone to leave the held-out votes behind.
    size_ : int
        Their number.
    result_
        The `PruneResult` or the size recommendation.
    classes_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = SizedVotingClassifier(RandomForestClassifier(30), size=5, random_state=0)
    >>> model.fit(X[::2], y[::2]).size_, model.score(X[1::2], y[1::2]) > 0.9
    (5, True)
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        strategy: str = "prune",
        size: int | None = None,
        max_size: int | None = None,
        method: str = "smooth",
        costs: Any = None,
        budget: float | None = None,
        metric: Any = "accuracy",
        within: float = 0.01,
        prob: float = 0.9,
        rule: Any = None,
        validation_fraction: float = 0.25,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.strategy = strategy
        self.size = size
        self.max_size = max_size
        self.method = method
        self.costs = costs
        self.budget = budget
        self.metric = metric
        self.within = within
        self.prob = prob
        self.rule = rule
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> "SizedVotingClassifier":
        """Fit the ensemble on part of the examples and cut it to size on the rest."""
        self._check_strategy()
        fraction = check_probability(self.validation_fraction, "validation_fraction")
        y = validate_data(self, y=y)
        X, y = indexable(self._checked(X, reset=True), y)
        check_classification_targets(y)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        held = _hold_out(y, fraction, np.random.default_rng(seed))
        train, test = np.flatnonzero(~held), np.flatnonzero(held)

        ensemble = clone(self._template())
        params = ensemble.get_params().items()
        unseeded = [k for k, v in params if k.split("__")[-1] == "random_state" and v is None]
        ensemble.set_params(**{key: (seed + j) % 2**31 for j, key in enumerate(unseeded)})
        ensemble.fit(_safe_indexing(X, train), y[train])
        if len(test) < 2:
            raise InputError(
                f"With n_samples={len(y)}, validation_fraction={fraction:g} holds out {len(test)} "
                "of them, and the decision needs at least 2. Give more examples, or raise it."
            )
        votes = Votes.from_estimator(ensemble, _safe_indexing(X, test), y[test])
        if self.strategy == "prune":
            self.classifier_ = self._pruned(ensemble, votes, seed)
        else:
            self.classifier_ = self._sized(ensemble, votes, seed, X, y)
        self.classes_, self.size_ = self.classifier_.classes_, len(self.classifier_.estimators_)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The class that the kept members elect; see `VoteClassifier`."""
        check_is_fitted(self, "classifier_")
        return self.classifier_.predict(self._checked(X, reset=False))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each class's share of the kept members' votes, or their mean probability."""
        check_is_fitted(self, "classifier_")
        return self.classifier_.predict_proba(self._checked(X, reset=False))

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self._template()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags

    def _template(self) -> Any:
        return RandomForestClassifier() if self.estimator is None else self.estimator

    def _check_strategy(self) -> None:
        strategy = check_choice(self.strategy, "strategy", ("prune", "size"))
        for name in ("max_size",) if strategy == "prune" else ("size", "costs", "budget"):
            if getattr(self, name) is not None:
                raise InputError(
                    f"{name} has no effect with strategy={strategy!r}. Leave it out, or change "
                    "the strategy."
                )

    def _checked(self, X: Any, reset: bool) -> Any:
        """X for the members. Frames and texts stay as they are, for a pipeline to transform."""
        numeric = isinstance(self._template(), BaseEnsemble)
        listed = isinstance(X, list | tuple) or getattr(X, "ndim", 2) == 1
        documents = not numeric and listed and all(isinstance(row, str | dict) for row in X)
        if hasattr(X, "columns") or documents:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        lenient = {"accept_sparse": "csr", "ensure_all_finite": False}
        return validate_data(self, X, reset=reset, dtype="numeric" if numeric else None, **lenient)

    def _pruned(self, ensemble: Any, votes: Votes, seed: int) -> VoteClassifier:
        size = None if self.size is None else check_whole(self.size, "size")
        names = ("method", "costs", "budget", "metric", "within", "prob", "rule")
        self.result_: Any = prune(votes, size, seed=seed, **{n: getattr(self, n) for n in names})
        return self.result_.classifier(ensemble, size)

    def _sized(self, ensemble: Any, votes: Votes, seed: int, X: Any, y: Any) -> VoteClassifier:
        from bayes_pe.api.fitting import fit

        core = ensemble
        while isinstance(core, Pipeline):
            core = core[-1]
        fresh = hasattr(core, "n_estimators") and not isinstance(core, AdaBoostClassifier)
        self.result_ = fit(votes, seed=seed, rule=self.rule).recommend_size(
            within=self.within,
            prob=self.prob,
            members="fresh" if fresh else "these",
            max_size=votes.n_members if self.max_size is None else self.max_size,
            metric=self.metric,
        )
        size, rule = int(self.result_.size), self.result_.target.rule
        if fresh:
            core.set_params(n_estimators=size, warm_start=False)
            return keep_members(ensemble.fit(X, y), range(size), rule, seed)
        kept = np.random.default_rng(seed).choice(votes.n_members, size, replace=False)
        return keep_members(ensemble, np.sort(kept), rule, seed)


def _hold_out(y: NDArray[Any], fraction: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """About `fraction` of each class, leaving at least one example of it to train on."""
    held, classes = np.zeros(len(y), bool), np.unique(y, return_inverse=True)[1]
    for label in range(classes.max() + 1):
        rows = rng.permutation(np.flatnonzero(classes == label))
        held[rows[: min(int(np.ceil(fraction * len(rows))), len(rows) - 1)]] = True
    return held
