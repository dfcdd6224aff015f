"""`to_sklearn` casts the same vote with nothing of this package."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import bayes_pe as bpe

ARRAY, CODES = make_classification(500, 6, n_informative=4, n_classes=3, random_state=0)
FRAME = pd.DataFrame(ARRAY).add_prefix("x")
THREE, TWO = np.array(["9", "10", "x"])[CODES], np.array(["9", "10", "10"])[CODES]
TEXTS = [
    " ".join(f"w{at}_{round(value)}".replace("-", "m") for at, value in enumerate(row))
    for row in ARRAY
]


def forest():
    return RandomForestClassifier(9, max_depth=4, random_state=0)


def panel():
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    return {"weights": SVC(), "a__b": GaussianNB(), "tree": tree}


CASES = {
    "forest on a frame": (forest, FRAME, THREE, {}),
    "soft forest": (forest, ARRAY, CODES, {"rule": "soft"}),
    "threshold": (forest, FRAME, TWO, {"threshold": 0.23}),
    "soft threshold": (forest, ARRAY, TWO, {"rule": "soft", "threshold": 0.7, "positive": "9"}),
    "bagged columns": (
        lambda: BaggingClassifier(
            GaussianNB(), 9, max_features=3, bootstrap_features=True, random_state=0
        ),
        FRAME,
        THREE,
        {"rule": "soft"},
    ),
    "pipeline": (lambda: make_pipeline(StandardScaler(), forest()), FRAME, THREE, {}),
    "text": (lambda: make_pipeline(CountVectorizer(), forest()), TEXTS, THREE, {}),
    "voting": (
        lambda: VotingClassifier([("svm", SVC()), ("bayes", GaussianNB())]),
        FRAME,
        THREE,
        {},
    ),
    "mapping": (panel, FRAME, THREE, {}),
}


def deployed(name):
    make, X, y, rule = CASES[name]
    model = make()
    for own in model.values() if isinstance(model, dict) else [model]:
        own.fit(X[:200], y[:200])
    votes = bpe.Votes.from_estimator(model, X[200:], y[200:])
    # No two sets of these weights have the same sum, so nothing ties.
    weights = np.log([2, 3, 5, 7, 11, 13, 17, 19, 23][: votes.n_members])
    return bpe.weigh(votes, weights, **rule).classifier(model), X


@pytest.mark.parametrize("name", CASES)
def test_the_plain_estimator_gives_the_same_answers_and_shares(name):
    classifier, X = deployed(name)
    plain = classifier.to_sklearn()
    assert b"bayes_pe" not in pickle.dumps(plain)
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert np.array_equal(plain.predict(X), classifier.predict(X))
    assert np.array_equal(plain.classes_, classifier.classes_)
    np.testing.assert_allclose(plain.predict_proba(X), classifier.predict_proba(X), atol=1e-8)


def test_it_unpickles_and_predicts_where_this_package_cannot_be_imported():
    classifier, X = deployed("forest on a frame")
    code = (
        "import pickle, sys; sys.modules['bayes_pe'] = None;"
        "model, X = pickle.load(sys.stdin.buffer); print(*model.predict(X))"
    )
    given = pickle.dumps((classifier.to_sklearn(), X))
    done = subprocess.run([sys.executable, "-c", code], input=given, capture_output=True)
    assert done.stdout.decode().split() == classifier.predict(X).tolist(), done.stderr


def test_it_says_where_it_can_differ_and_is_silent_where_it_cannot():
    model = forest().fit(ARRAY[:200], TWO[:200])
    votes = bpe.Votes.from_estimator(model, ARRAY[200:], TWO[200:])
    result = bpe.prune(votes, [2, 3])
    with warnings.catch_warnings(action="error", category=bpe.DecisionWarning):
        odd = result.classifier(model, 3)
        assert np.array_equal(odd.to_sklearn().predict(ARRAY), odd.predict(ARRAY))
    with pytest.warns(bpe.DecisionWarning, match="every tie to the first"):
        result.classifier(model, 2).to_sklearn()
    with pytest.warns(bpe.DecisionWarning, match="asks all 9 members"):
        bpe.fit(votes, "pe").stopping_rule(9).classifier(model).to_sklearn()


@pytest.mark.parametrize(
    "name", ["forest on a frame", "pipeline", "voting", "mapping", "soft forest"]
)
def test_a_classifier_knows_the_features_that_its_estimator_was_fitted_on(name):
    classifier, X = deployed(name)
    assert classifier.n_features_in_ == 6
    assert list(getattr(classifier, "feature_names_in_", ())) == list(getattr(X, "columns", ()))
