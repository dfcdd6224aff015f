"""scikit-learn classifiers that keep only as many members as they need."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.ensemble import BaseEnsemble, RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bayes_pe.api.fitting import fit
from bayes_pe.api.policy import as_policy
from bayes_pe.api.pruning import PruneResult
from bayes_pe.api.vote_classifier import VoteClassifier
from bayes_pe.arguments import check_amount, check_choice, check_probability, check_whole
from bayes_pe.build.estimators import averages_probabilities, is_stacked, own_vote, unpack
from bayes_pe.build.extras import check_extras, column
from bayes_pe.decisions.prune import pose, refit, solve
from bayes_pe.errors import InputError
from bayes_pe.metrics.metric import Metric
from bayes_pe.notes import warn
from bayes_pe.pickling import Stored
from bayes_pe.policy.from_pilot import of_ensemble
from bayes_pe.votes.observed import make_rule
from bayes_pe.votes.table import Votes

#: With more than this share of votes short of certain, a hard vote is not the estimator's own.
_UNSURE = 0.05


@dataclass(frozen=True, eq=False)
class Training:
    """An unfitted estimator and its checked examples. `seed` stands for any of its own."""

    estimator: Any
    X: Any
    y: NDArray[Any]
    weights: NDArray[np.float64] | None
    groups: NDArray[Any] | None
    seed: int

    @property
    def size_parameter(self) -> str | None:
        """The one that sets the number of members, if any does."""
        params = self.estimator.get_params()
        # An XGBoost forest is one round of many trees.
        names = (self._prefix + name for name in ("num_parallel_tree", "n_estimators"))
        return next((name for name in names if params.get(name) is not None), None)

    def fit(self, rows: Any = None, size: int | None = None) -> Any:
        """By default on every example. Given a `size`, it has at least that many members."""
        model = clone(self.estimator)
        params = model.get_params().items()
        unseeded = [k for k, v in params if k.split("__")[-1] == "random_state" and v is None]
        model.set_params(**{key: (self.seed + j) % 2**31 for j, key in enumerate(unseeded)})
        if size is not None and self.size_parameter is not None:
            model.set_params(**{self.size_parameter: size})
        X, y, weights, _ = self._rows(rows)
        prefix = "" if get_config()["enable_metadata_routing"] else self._prefix
        return model.fit(X, y, **({} if weights is None else {f"{prefix}sample_weight": weights}))

    def votes(self, model: Any, rows: NDArray[np.intp]) -> Votes:
        X, y, weights, groups = self._rows(rows)
        return Votes.from_estimator(model, X, y, weights=weights, clusters=groups)

    def own_vote(self, model: Any, rows: NDArray[np.intp]) -> Votes:
        """What the model itself predicts, as the votes of one member."""
        X, y, weights, _ = self._rows(rows)
        said = np.reshape(model.predict(X), (-1, 1))
        return Votes.from_predictions(said, y, weights=weights, normalise=False, open_ended=False)

    def held_out(self, fraction: float) -> NDArray[np.bool_]:
        """About `fraction` of each class, or of whole groups. Each class keeps one to train on."""
        rng, classes = np.random.default_rng(self.seed), np.unique(self.y, return_inverse=True)[1]
        held = np.zeros(len(classes), bool)
        if self.groups is None:
            for label in range(classes.max() + 1):
                rows = rng.permutation(np.flatnonzero(classes == label))
                held[rows[: min(int(np.ceil(fraction * len(rows))), len(rows) - 1)]] = True
            return held
        group = pd.factorize(self.groups, use_na_sentinel=False)[0]
        counts = np.zeros((group.max() + 1, classes.max() + 1), np.intp)
        np.add.at(counts, (group, classes), 1)
        left, chosen = counts.sum(axis=0), np.zeros(len(counts), bool)
        for at in rng.permutation(len(counts)):
            # The decision needs two groups, one to choose on and one to score on.
            if left.sum() <= (1 - fraction) * len(classes) and chosen.sum() > 1:
                break
            if (counts[at] < left).all():
                chosen[at], left = True, left - counts[at]
        return np.asarray(chosen[group])

    @property
    def _prefix(self) -> str:
        """What stands before the names of the ensemble's own parameters, in a pipeline."""
        prefix, core = "", self.estimator
        while isinstance(core, Pipeline):
            prefix, core = f"{prefix}{core.steps[-1][0]}__", core[-1]
        return prefix

    def _rows(self, rows: Any) -> list[Any]:
        given = [self.X, self.y, self.weights, self.groups]
        if rows is None:
            return given
        return [None if part is None else _safe_indexing(part, rows) for part in given]


class SizedVotingClassifier(Stored, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Fit an ensemble, decide on held-out examples how much of it is needed, and keep that.

    It is held to `estimator` trained on all the examples, and loses at most `within` against that.

    Parameters
    ----------
    estimator : optional
        An unfitted forest, bagging or voting classifier, or a pipeline that ends in one. By
        default a random forest of 100 trees.
    strategy : {"prune", "size"}
        ``"prune"`` keeps the members that `prune` recommends. A voting classifier's are refitted on
        all the examples. A forest's cannot be, so they are kept only if they are sure to make up
        for that, and are fewer than a new forest would need; otherwise that forest is fitted.
        ``"size"`` asks `Fit.recommend_size` how many are needed. A forest or bagging classifier is
        then refitted at that size; any other ensemble is refitted, and keeps that many at random.
    size : int, optional
        When pruning, keep this many members instead of the recommended number.
    max_size : int, optional
        When sizing, the largest size to consider; by default the estimator's own.
    method, costs, budget
        When pruning, as in `prune`.
    metric, within, prob, rule
        As in `prune`, for either strategy. The default rule is soft if the estimator's own is and
        its members are seldom certain, and otherwise a plurality.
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
    refitted_ : bool
        Whether they were trained on all the examples.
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

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> "SizedVotingClassifier":
        """Fit the ensemble on part of the examples, decide on the rest, and refit where it pays.

        Parameters
        ----------
        X, y
        sample_weight : array of (example,), optional
            Used in training and in the decision.
        groups : array of (example,), optional
            Sets of related examples. Each is held out whole, and counts as a cluster.
        """
        self._check_strategy()
        fraction = check_probability(self.validation_fraction, "validation_fraction")
        y = validate_data(self, y=y)
        X, y = indexable(self._checked(X, reset=True), y)
        check_classification_targets(y)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        for name, values in {"sample_weight": sample_weight, "groups": groups}.items():
            if values is not None:
                column(values, name, len(y))
        extras = check_extras(len(y), None, None, {"weights": sample_weight, "clusters": groups})
        training = Training(
            self._template(), X, y, extras.get("weights"), extras.get("clusters"), seed
        )
        held = training.held_out(fraction)
        model = training.fit(np.flatnonzero(~held))
        if held.sum() < 2:
            raise InputError(
                f"With n_samples={len(y)}, validation_fraction={fraction:g} holds out {held.sum()} "
                "of them, and the decision needs at least 2. Give more examples, or raise it."
            )
        decide = self._pruned if self.strategy == "prune" else self._sized
        self.classifier_, self.refitted_ = decide(training, model, np.flatnonzero(held))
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

    def to_sklearn(self) -> Any:
        """The kept members as a plain estimator; see `VoteClassifier.to_sklearn`."""
        check_is_fitted(self, "classifier_")
        return self.classifier_.to_sklearn()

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

    def _rule(self, model: Any, votes: Votes) -> Any:
        if self.rule is not None or not averages_probabilities(model):
            return self.rule
        return "soft" if np.mean(votes.probabilities.max(axis=2) < 1) > _UNSURE else None

    def _pruned(
        self, training: Training, model: Any, held: NDArray[np.intp]
    ) -> tuple[VoteClassifier, bool]:
        votes, ensemble = training.votes(model, held), unpack(model)
        rule, within = self._rule(model, votes), check_amount(self.within, "within")
        warned = {note.code for note in ensemble.notes}
        named = not ensemble.independent and "boosted_members" not in warned
        metric = Metric.parse(self.metric)
        score = votes.accuracy(metric=metric, rule=rule)
        # How far the vote of all these members is behind the estimator trained on everything.
        behind = 0.0 if named else refit.handicap(metric, score, len(held) / len(training.y))
        weighted = warned & {"boosted_members", "weighted_members"}
        if weighted and self.rule is None and not metric.needs_probabilities:
            weighted_score = training.own_vote(model, held).accuracy(metric=metric)
            behind += max(metric.sign * (weighted_score - score), 0)

        size = None if self.size is None else check_whole(self.size, "size")
        options = {name: getattr(self, name) for name in ("method", "costs", "budget", "prob")}
        options |= {"metric": metric, "rule": rule, "seed": training.seed, "subsets": None}
        pruning = solve(pose(votes, size, within=within - behind * (behind < within), **options))
        self.result_: Any = PruneResult(pruning)
        chosen, rule = pruning.find(size), pruning.problem.rule
        limited = size is not None or self.budget is not None
        enough = limited or refit.is_sure(pruning, chosen, within - behind)

        if ensemble.independent and self.budget is None:
            fresh = size or refit.fewest_unselected(pruning, within)
            if size is None:
                selects = enough and chosen.size < fresh
            else:
                selects = metric.sign * (chosen.estimate.mean - chosen.random) >= behind
            if not selects:
                ensemble = unpack(training.fit(size=fresh))
                kept = range(min(fresh, len(ensemble)))
                return keep_members(ensemble, kept, rule, training.seed), True
        if not enough:
            return _whole(training.fit(), rule, training.seed), True
        warn(note for note in pruning.notes if note not in votes.notes)
        return self.result_.classifier(training.fit() if named else model, size), named

    def _sized(
        self, training: Training, model: Any, held: NDArray[np.intp]
    ) -> tuple[VoteClassifier, bool]:
        votes, seed = training.votes(model, held), training.seed
        fresh = unpack(model).independent and training.size_parameter is not None
        self.result_ = fit(votes, seed=seed, rule=self._rule(model, votes)).recommend_size(
            within=self.within,
            prob=self.prob,
            members="fresh" if fresh else "these",
            max_size=votes.n_members if self.max_size is None else self.max_size,
            metric=self.metric,
        )
        size, rule = int(self.result_.size), self.result_.target.rule
        model = training.fit(size=size if fresh else None)
        kept = np.random.default_rng(seed).permutation(len(unpack(model)))[:size]
        return keep_members(model, np.sort(kept), rule, seed), True


def _whole(model: Any, rule: Any, seed: int) -> VoteClassifier:
    """All of a fitted ensemble's members that have weight, with those weights."""
    weights = np.ones(len(unpack(model))) if is_stacked(model) else own_vote(model)[0]
    kept = np.flatnonzero(weights)
    return keep_members(model, kept, rule, seed, weights[kept] if np.ptp(weights) else None)


def keep_members(
    estimator: Any,
    positions: Sequence[int] | NDArray[Any],
    rule: Any = None,
    seed: int = 0,
    weights: NDArray[Any] | None = None,
) -> VoteClassifier:
    """A classifier of some of a fitted ensemble's members, where there is no pilot to go by.

    Parameters
    ----------
    estimator
        Anything that `Votes.from_estimator` takes. Its members are shared, not copied.
    positions : sequence of int
        The members to keep.
    rule : Rule, optional
        By default a plurality.
    seed : int
        Salts the hash that settles ties.
    weights : ndarray, optional
        Of the members kept.

    Examples
    --------
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> forest = RandomForestClassifier(9, bootstrap=False).fit([[0], [1]], ["no", "yes"])
    >>> keep_members(forest, range(3)).predict([[1]]).tolist()
    ['yes']
    """
    ensemble, kept = unpack(estimator), np.asarray(positions)
    whole = kept.ndim == 1 and kept.size > 0 and kept.dtype.kind in "iu"
    if not whole or kept.min() < 0 or kept.max() >= len(ensemble) or len(set(kept)) < len(kept):
        raise InputError(
            f"positions must be distinct whole numbers from 0 to {len(ensemble) - 1}, since the "
            f"estimator has {len(ensemble):,} members; got {positions!r}."
        )
    ensemble, seed = ensemble.select(kept), check_whole(seed, "seed", least=0)
    procedure = of_ensemble(ensemble, make_rule("classes", rule=rule), weights, seed)
    return VoteClassifier(ensemble, as_policy(procedure))
