"""A fitted classifier that holds some of an ensemble's members and counts their votes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from bayes_pe.arguments import check_whole
from bayes_pe.errors import InputError
from bayes_pe.votes import Rule, Votes
from bayes_pe.votes.estimators import Ensemble, unpack
from bayes_pe.votes.labels import label_order, normalise, quoted, spell
from bayes_pe.votes.observed import make_rule
from bayes_pe.votes.rule import AnyRight
from bayes_pe.votes.soft import TIED
from bayes_pe.votes.ties import elect


class VoteClassifier(ClassifierMixin, BaseEstimator):
    """Fitted members and the rule that counts their votes.

    Get one from `PruneResult.classifier` or `WeighResult.classifier`. It is born fitted: `fit` and
    `sklearn.clone` leave it as it is, because refitted members would not be the ones that were
    scored.

    Parameters
    ----------
    ensemble : Ensemble
        The kept members, with the preprocessing of any pipeline that they came from.
    rule : Rule
    seed : int
        Salts the hash that settles ties.
    weights : ndarray, (member,), optional
        What each vote counts for; by default they are equal.

    Attributes
    ----------
    classes_ : ndarray
    estimators_ : list
        The kept members.

    Notes
    -----
    A tie goes to one of the tied classes, picked by a hash of the example's features. So no class
    and no member is favoured, and ties earn their split credit on average; yet an example always
    gets the same answer, whatever batch it comes in.

    Some rules give no answer on some examples: a tie when ties are wrong, or no strict majority
    among three or more classes. `predict` then gives the plurality's answer, so it scores at least
    what was forecast, and `decided` tells those examples apart.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from bayes_pe import Votes, prune
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(20, random_state=0).fit(X[::2], y[::2])
    >>> small = prune(Votes.from_estimator(forest, X[1::2], y[1::2])).classifier(forest, 3)
    >>> len(small.estimators_), small.predict(X[:2]).tolist()
    (3, [0, 0])
    """

    #: What an earlier release's pickle has.
    weights: NDArray[np.float64] | None = None

    def __init__(
        self,
        ensemble: Ensemble,
        rule: Rule,
        seed: int = 0,
        weights: NDArray[np.float64] | None = None,
    ) -> None:
        self.ensemble = ensemble
        self.rule = rule
        self.seed = seed
        self.weights = weights

    @property
    def classes_(self) -> NDArray[Any]:
        return self.ensemble.classes

    @property
    def estimators_(self) -> list[Any]:
        return list(self.ensemble.members)

    def fit(self, X: Any = None, y: Any = None) -> "VoteClassifier":
        """Do nothing, so that the classifier can stand in a pipeline."""
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The class that the rule elects for each example."""
        return np.asarray(self.classes_[elect(self._leads(self._counts(X)), X, self.seed)[0]])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The members' mean probability under a soft rule; otherwise each class's share of votes.

        The winner of a tie is ahead by a billionth of a vote, so that the largest share agrees
        with `predict` unless the rule has a threshold.
        """
        counts = self._counts(X)
        winner, tied = elect(self._leads(counts), X, self.seed)
        votes = counts.astype(float)
        votes[tied, winner[tied]] += 1e-9
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def decided(self, X: Any) -> NDArray[np.bool_]:
        """Whether the rule gives each example an answer that can earn credit."""
        counts = self._counts(X)
        top = counts.max(axis=1)
        if self.rule.vote == "majority" and self.rule.threshold is None:
            return np.asarray(self.rule.credit(top, len(self.ensemble) - top, 0, 0, 0) > 0)
        return np.asarray((self._leads(counts).sum(axis=1) == 1) | (self.rule.ties == "split"))

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> "VoteClassifier":
        return type(self)(self.ensemble, self.rule, self.seed, self.weights)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        members = "members" if self.weights is None else "weighted members"
        return f"<VoteClassifier: {len(self.ensemble):,} {members}; {self.rule}>"

    def _counts(self, X: Any) -> NDArray[Any]:
        """The votes for each class, which add up to the number of members."""
        weights = np.ones(len(self.ensemble)) if self.weights is None else self.weights
        weights = weights / weights.mean()
        if self.rule.soft:
            return np.asarray(weights @ self.ensemble.probabilities(X))
        codes, classes = self.ensemble.codes(X), len(self.classes_)
        slots = codes + classes * np.arange(len(codes))[:, None]
        counts = np.bincount(slots.ravel(), np.tile(weights, len(codes)), classes * len(codes))
        return counts.reshape(-1, classes).round(9)

    def _leads(self, counts: NDArray[Any]) -> NDArray[np.bool_]:
        """The classes that win or share the win, as (example, class)."""
        if self.rule.threshold is None:
            return np.asarray(counts >= counts.max(axis=1, keepdims=True) - TIED)
        needed = np.round(_cuts(self.rule, self.classes_) * len(self.ensemble), 9)
        return np.asarray(counts.round(9) >= needed)


def keep_members(
    estimator: Any, positions: Sequence[int] | NDArray[Any], rule: Any = None, seed: int = 0
) -> VoteClassifier:
    """A classifier of some of a fitted ensemble's members.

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
    rule = make_rule("classes", rule=rule)
    if isinstance(rule, AnyRight):
        raise InputError(
            "pass@n takes a checker that knows the truth, so no classifier votes by it. Choose the "
            "members by accuracy."
        )
    _cuts(rule, ensemble.classes)
    return VoteClassifier(ensemble.select(kept), rule, check_whole(seed, "seed", least=0))


def keep_voters(
    estimator: Any, votes: Votes, columns: Sequence[int], rule: Rule, seed: int
) -> VoteClassifier:
    """`keep_members` for columns of `votes`, once the estimator is seen to fit those votes."""
    ensemble, names = unpack(estimator), votes.members or ()
    advice = "Give the fitted ensemble that cast the votes."
    position = {name: j for j, name in enumerate(ensemble.names)}
    # Names that are just 0, 1, 2… would match the start of any larger ensemble.
    if names != tuple(map(str, range(len(names)))) and position.keys() >= set(names):
        columns = [position[names[j]] for j in columns]
    elif len(ensemble) != votes.n_members:
        raise InputError(
            f"estimator has {len(ensemble):,} members, and the votes have {votes.n_members:,}. "
            f"{advice}"
        )
    known = {normalise(label) for label in ensemble.classes}
    if votes.kind == "classes" and known.isdisjoint(map(normalise, votes.classes)):
        raise InputError(
            f"estimator has the classes {quoted(ensemble.classes)}, and the votes have "
            f"{quoted(votes.classes)}. {advice}"
        )
    return keep_members(ensemble, columns, rule, seed)


def _cuts(rule: Rule, classes: NDArray[Any]) -> NDArray[np.float64]:
    """`Rule.cuts` in the estimator's order of classes, which sorts "10" before "9"."""
    labels = [spell(label) for label in classes]
    ordered = sorted(labels, key=label_order)
    return rule.cuts(ordered)[[ordered.index(label) for label in labels]]
