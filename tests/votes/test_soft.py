import copy
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from bayes_pe import InputError, Metric, Votes
from tests import made_up

X, Y = make_classification(300, n_informative=6, n_classes=3, random_state=0)
NAMES = np.array(["9", "10", "cat"])[Y]
OF_LABELS = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1": metrics.f1_score,
    "precision": metrics.precision_score,
    "mcc": metrics.matthews_corrcoef,
}
OF_PROBABILITIES = {
    "log_loss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "auc": metrics.roc_auc_score,
}


def table(seed, members=5):
    """With probabilities of exactly 0 and 1, and means that repeat."""
    rng = np.random.default_rng(seed)
    p, truth = rng.integers(0, 4, (40, members)) / 3, np.arange(40) % 3 // 2
    below_chance = p[truth == 1].mean() < p[truth == 0].mean()
    return 1 - p if below_chance else p, truth, rng.uniform(1, 3, 40)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@given(st.integers(0, 999), st.sampled_from([None, 0.31, 0.99]), st.sampled_from(["soft", None]))
def test_scores_of_labels_equal_scikit_learns(seed, threshold, rule):
    p, truth, weights = table(seed)
    votes = Votes.from_probabilities(p, truth, weights=weights)
    predicted = (p if rule else p > 0.5).mean(axis=1) > (threshold or 0.5)
    for name, score in OF_LABELS.items():
        found = votes.accuracy(metric=name, rule=rule, threshold=threshold)
        assert found == pytest.approx(score(truth, predicted, sample_weight=weights), abs=1e-9)


@given(st.integers(0, 999), st.integers(1, 4))
def test_scores_of_probabilities_equal_scikit_learns(seed, members):
    p, truth, weights = table(seed, members)
    votes = Votes.from_probabilities(p, truth, weights=weights)
    for name, score in OF_PROBABILITIES.items():
        expected = score(truth, p.mean(axis=1).round(13), sample_weight=weights)
        assert votes.accuracy(metric=name) == pytest.approx(expected)


@pytest.mark.parametrize("name", OF_PROBABILITIES)
def test_a_baseline_is_the_score_of_the_classes_shares(name):
    truth = np.arange(40) % 4 == 0
    found = Metric.parse(name).baseline(["no", "yes"], np.array([0.75, 0.25]))
    assert found == pytest.approx(OF_PROBABILITIES[name](truth, np.full(40, 0.25)))


@pytest.mark.parametrize("asked", [{"metric": "f1:0"}, {"metric": "f1", "positive": 0}])
def test_the_metric_and_the_threshold_are_about_the_same_class(asked):
    p, truth, _ = table(1)
    expected = metrics.f1_score(truth == 0, 1 - p.mean(axis=1) > 0.31)
    found = Votes.from_probabilities(p, truth).accuracy(rule="soft", threshold=0.31, **asked)
    assert found == pytest.approx(expected)


def test_a_subsets_score_is_the_mean_over_all_subsets_and_ties_split():
    p, truth, _ = table(2, 6)
    lead = [(p[:, own].mean(axis=1) - 0.5) * (2 * truth - 1) for own in combinations(range(6), 2)]
    votes = Votes.from_probabilities(p, truth)
    lead = np.round(lead, 9)
    assert votes.accuracy(2, rule="soft") == pytest.approx(
        np.mean(np.sign(lead) + 1) / 2, abs=0.005
    )
    assert votes.accuracy(2, rule="soft", ties="wrong") == pytest.approx(
        np.mean(lead > 0), abs=0.005
    )


def test_failed_and_absent_votes_add_nothing_and_only_failures_take_a_place():
    p = np.ma.array([[0.9, np.nan, 0.0], [np.nan] * 3], mask=[[0, 0, 1], [0, 0, 0]])
    votes = Votes.from_probabilities(p, [1, 0])
    assert votes.accuracy(rule="soft") == 0.5
    assert votes.accuracy(metric="log_loss") == pytest.approx(-np.log([0.9, 0.5]).mean())
    assert votes.take([0]).accuracy(1, rule="soft") == pytest.approx(0.5, abs=0.2)
    assert votes.take([0]).accuracy(2, rule="soft") == 1


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(9, min_samples_leaf=5, random_state=0),
        # Twelve rows do not always hold every class.
        BaggingClassifier(GaussianNB(), 9, max_samples=12, max_features=0.5, random_state=1),
        VotingClassifier([("a", GaussianNB()), ("b", LogisticRegression())], voting="soft"),
    ],
)
def test_an_estimators_soft_vote_is_its_own_prediction(estimator):
    estimator.fit(X[:150], NAMES[:150])
    votes = Votes.from_estimator(estimator, X[150:], NAMES[150:])
    own = estimator.predict_proba(X[150:])
    assert votes.accuracy(rule="soft") == pytest.approx(estimator.score(X[150:], NAMES[150:]))
    assert votes.accuracy(metric="log_loss") == pytest.approx(metrics.log_loss(NAMES[150:], own))
    squares = (own - (estimator.classes_ == NAMES[150:, None])) ** 2
    assert votes.accuracy(metric="brier") == pytest.approx(squares.sum(axis=1).mean())


def test_out_of_bag_probabilities_are_the_forests_own():
    forest = RandomForestClassifier(30, min_samples_leaf=5, oob_score=True, random_state=0)
    votes = Votes.from_oob(forest.fit(X, Y), X, Y)
    assert votes.accuracy(rule="soft") == pytest.approx(forest.oob_score_)


def test_probabilities_are_not_worked_out_or_pickled_until_asked_for(monkeypatch):
    trees = [DecisionTreeClassifier(max_depth=depth).fit(X, Y) for depth in (2, 3, 4)]
    with monkeypatch.context() as patch:
        patch.setattr(DecisionTreeClassifier, "predict_proba", None)
        votes = Votes.from_estimator(trees, X, Y).select([0, 2])
        pickled = pickle.dumps(votes)
    assert len(pickled) < X.nbytes / 4
    with pytest.raises(InputError, match="probabilities=True"):
        pickle.loads(pickled).accuracy(rule="soft")
    expected = metrics.log_loss(Y, (trees[0].predict_proba(X) + trees[2].predict_proba(X)) / 2)
    kept = Votes.from_estimator(trees, X, Y, probabilities=True).select([0, 2])
    for own in (copy.deepcopy(votes), pickle.loads(pickle.dumps(kept))):
        assert own.accuracy(metric="log_loss") == pytest.approx(expected)


def test_a_source_that_changed_is_refused():
    rows, p = X.copy(), np.random.default_rng(0).dirichlet([1, 1, 1], (300, 4))
    both = Votes.from_estimator([GaussianNB().fit(X, Y)], rows, Y), Votes.from_predictions(p, Y)
    rows[:], p[:] = rows[::-1].copy(), p[::-1].copy()
    for votes in both:
        with pytest.raises(InputError, match="has changed"):
            votes.accuracy(rule="soft")


def test_the_gap_to_an_estimators_own_vote_names_the_option():
    votes = Votes.from_predictions(
        np.tile([[0.1, 0.9], [0.6, 0.4], [0.6, 0.4]], (9, 1, 1)), [1] * 9
    )
    assert any("rule='soft'" in n.message for n in votes.notes if n.code == "soft_vote_gap")


def test_every_form_of_the_same_probabilities_gives_the_same_votes():
    p, truth = made_up.soft_members(made_up.margins(30), 3)
    both, words = np.stack([1 - p, p], axis=2), np.array(["no", "yes"])[truth]
    frames = {m: pd.DataFrame({"yes": p[:, m], "no": 1 - p[:, m]}) for m in range(3)}
    forms = [
        Votes.from_probabilities(both.astype(np.float16), truth),
        Votes.from_probabilities(both.round(3).tolist(), words),
        Votes.from_probabilities(pd.DataFrame(p).assign(y=words), "y"),
        Votes.from_probabilities({m: both[:, m] for m in range(3)}, truth),
        Votes.from_probabilities({m: p[:, m] for m in range(3)}, truth),
        Votes.from_probabilities(frames, words),
        Votes.from_probabilities(logit(p), truth, logits=True),
        Votes.from_probabilities(np.log(both) + 7, truth, logits=True),
        Votes.from_predictions(both, truth),
    ]
    for votes in forms:
        np.testing.assert_allclose(votes.probabilities, both, atol=1e-3)
    listed = Votes.from_probabilities(both[..., ::-1], words, classes=["yes", "no"])
    np.testing.assert_allclose(listed.probabilities, both[..., ::-1])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda p: logit(p), "logits=True"),
        (lambda p: np.log(np.stack([p, 1 - p], 2)), "logits=True"),
        (lambda p: np.stack([p, p], 2) / 2, "member 0 on example 0.*sum to"),
        (lambda p: np.zeros((30, 3, 2)), "sum to 0"),
        (lambda p: np.c_[p[:, 0], 1 - p[:, 0]], "one member's predict_proba"),
        (lambda p: [np.c_[own, 1 - own] for own in p.T], "np.stack"),
        (lambda p: {"a": p[:, 0], "b": p[1:, 1]}, "same examples"),
        (lambda p: p[:, 0], "shape"),
        (lambda p: {}, "shape"),
        (lambda p: [["high"] * 3] * 30, "must be numbers"),
    ],
)
def test_what_is_not_probabilities_is_refused(make, words):
    p, truth = made_up.soft_members(made_up.margins(30), 3)
    with pytest.raises(InputError, match=words):
        Votes.from_probabilities(make(p), truth)


@pytest.mark.parametrize(
    ("votes", "asked", "words"),
    [
        (lambda: made_up.urn_votes(20), {"rule": "soft"}, "hold none"),
        (
            lambda: Votes.from_estimator([RidgeClassifier().fit(X, Y)], X, Y),
            {"rule": "soft"},
            "has no",
        ),
        (lambda: Votes.from_predictions(X[:, :6].reshape(-1, 2, 3), Y), {"rule": "soft"}, "logits"),
        (lambda: Votes.from_estimator([GaussianNB().fit(X, Y)], X, Y), {"metric": "auc"}, "two"),
        (lambda: Votes.from_predictions(np.c_[Y], Y), {"metric": "f1"}, "two known classes"),
        (made_up.soft_votes, {"metric": "brier", "rule": "plurality"}, "needs rule='soft'"),
        (made_up.soft_votes, {"rule": "soft", "abstain": "wrong"}, "Leave abstain= out"),
        (made_up.soft_votes, {"metric": "pass@8"}, "give n as a size"),
    ],
)
def test_a_score_that_the_votes_cannot_give_is_refused(votes, asked, words):
    with pytest.raises(InputError, match=words):
        votes().accuracy(**asked)
