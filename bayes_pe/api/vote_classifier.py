"""A fitted classifier that holds the members of a policy, and casts its vote."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from bayes_pe.answers.election import TIED
from bayes_pe.answers.rule import Rule
from bayes_pe.build.estimators import Ensemble
from bayes_pe.notes import Note, warn
from bayes_pe.pickling import Stored
from bayes_pe.policy.hashing import settle
from bayes_pe.policy.members import Panel, feature_keys
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.to_sklearn import plain_vote


class VoteClassifier(Stored, ClassifierMixin, BaseEstimator):
    """Fitted members and the policy that counts their votes.

    Get one from `Policy.classifier`, or the ``classifier`` of a result. It is born fitted: `fit`
    and `sklearn.clone` leave it as it is, because refitted members would not be the ones that were
    scored. If the policy stops early, each member is asked only about the rows that are undecided.

    Parameters
    ----------
    ensemble : Ensemble
        The kept members, with the preprocessing of any pipeline that they came from.
    policy : Policy

    Attributes
    ----------
    classes_ : ndarray
    estimators_ : list
        The kept members.
    n_features_in_, feature_names_in_
        Those of the estimator that they came from, if it had them.

    Notes
    -----
    A tie goes to one of the tied classes, picked by a hash of the example's features. So no class
    and no member is favoured, and ties earn their split credit on average; yet an example always
    gets the same answer, whatever batch it comes in. A random order is drawn in the same way.

    Some rules give no answer on some examples: a tie when ties are wrong, or no strict majority
    among three or more classes. `predict` then gives the leading class, so it scores at least what
    was forecast, and `decided` tells those examples apart.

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

    def __init__(self, ensemble: Ensemble, policy: Procedure) -> None:
        self.ensemble = ensemble
        self.policy = policy

    @property
    def rule(self) -> Rule:
        return self.policy.rule

    @property
    def classes_(self) -> NDArray[Any]:
        return self.ensemble.classes

    @property
    def estimators_(self) -> list[Any]:
        return list(self.ensemble.members)

    @property
    def n_features_in_(self) -> int:
        return int(self.ensemble.as_fitted("n_features_in_"))

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        return np.array(self.ensemble.as_fitted("feature_names_in_"), object)

    def fit(self, X: Any = None, y: Any = None) -> "VoteClassifier":
        """Do nothing, so that the classifier can stand in a pipeline."""
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The class that the rule elects for each example."""
        return np.asarray(self.classes_[self._vote(X)[0]])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The members' mean probability under a soft rule; otherwise each class's share of votes.

        The winner of a tie is ahead by a few billionths of a vote, so that the largest share agrees
        with `predict` unless the rule has a threshold. A vote that stops early does so while one
        class leads, so its shares lean to that one.
        """
        winner, _, totals = self._vote(X)
        each = np.arange(len(winner))
        level = totals >= totals[each, winner, None] - TIED
        totals[each, winner] += 2 * TIED * (level.sum(axis=1) > 1)
        return np.asarray(totals / totals.sum(axis=1, keepdims=True))

    def decided(self, X: Any) -> NDArray[np.bool_]:
        """Whether each example's leading class is the rule's answer, and is not handed over."""
        return self._vote(X)[1]

    def votes_used(self, X: Any) -> NDArray[np.intp]:
        """How many members vote on each example."""
        return Panel(self.policy, self.ensemble).totals(X)[1]

    def to_sklearn(self) -> Any:
        """The same vote as a plain scikit-learn estimator, which unpickles without this package.

        It is a fitted ``VotingClassifier``, inside any threshold and preprocessing. It can differ
        on ties: scikit-learn gives each to the first class, or at a threshold to the second. It
        also asks every member that it holds. A `DecisionWarning` says which of these can happen.
        """
        panel = Panel(self.policy, self.ensemble)
        if differences := panel.unlike_a_plain_vote():
            message = f"The plain estimator can differ from this vote: {'; '.join(differences)}."
            warn([Note("plain_estimator_differs", message, "decision")])
        return plain_vote(panel.procedure, self.ensemble)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> "VoteClassifier":
        return type(self)(self.ensemble, self.policy)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        members = "members" if self.policy.weights is None else "weighted members"
        most = "up to " * (self.policy.boundary is not None or len(self.policy.steps) > 1)
        size = self.policy.max_size or len(self.ensemble)
        return f"<VoteClassifier: {most}{size:,} {members}; {self.rule}>"

    def _vote(self, X: Any) -> tuple[NDArray[np.intp], NDArray[np.bool_], NDArray[np.float64]]:
        """The leading class, whether it is decided, and the totals as (example, class)."""
        panel = Panel(self.policy, self.ensemble)
        totals, _, escalated = panel.totals(X)
        election = panel.procedure.elect(totals[1:], totals[0])
        leader, decided = settle(election, partial(feature_keys, X), self.policy.seed)
        by_class = np.eye(len(self.classes_))[panel.class_of[:-1]]
        return panel.class_of[leader], decided & ~escalated, totals[1:].T @ by_class
