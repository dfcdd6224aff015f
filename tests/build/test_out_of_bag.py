import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble as sk
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder

from bayes_pe import InputError, Votes

X, Y = make_classification(300, 8, n_informative=5, n_classes=3, flip_y=0.2, random_state=0)
NAMES = np.array(["9", "10", "cat"])[Y]
HOLED = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
ORDER = np.random.default_rng(0).permutation(len(Y))
OWN = {"n_estimators": 40, "bootstrap": True, "oob_score": True, "random_state": 0}


def forest(**options):
    return sk.RandomForestClassifier(**OWN | {"min_samples_leaf": 3} | options)


class Centred:
    def fit(self, X, y=None):
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        return X - self.mean_


class CentredOnAClass(Centred):
    def fit(self, X, y):
        return super().fit(X[y == y[0]])


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (forest(), X),
        (forest(), HOLED),
        (forest(), sparse.coo_array(X)),
        (
            forest(max_samples=0.3, class_weight="balanced_subsample"),
            pd.DataFrame(X).add_prefix("x"),
        ),
        (forest(class_weight={"9": 1, "10": 1.2, "cat": 1}, ccp_alpha=0.01), X),
        (sk.ExtraTreesClassifier(min_samples_leaf=3, **OWN), HOLED),
        (sk.BaggingClassifier(GaussianNB(), max_features=0.5, **OWN), X),
        (make_pipeline(SimpleImputer(), StandardScaler(), "passthrough", PCA(4), forest()), HOLED),
        (make_pipeline(make_union(VarianceThreshold(), KMeans(2, random_state=0)), forest()), X),
        (make_pipeline(Centred(), FunctionTransformer(np.tanh), forest()), X),
        (make_pipeline(FrozenEstimator(SelectKBest(k=4).fit(-X, Y[ORDER])), forest()), X),
    ],
)
def test_out_of_bag_figures_are_the_ensembles_own(model, table):
    votes = Votes.from_oob(model.fit(table, NAMES), table, NAMES)
    core = model[-1] if hasattr(model, "steps") else model
    assert votes.accuracy(rule="soft") == pytest.approx(core.oob_score_)
    expected = metrics.log_loss(NAMES, core.oob_decision_function_)
    assert votes.accuracy(metric="log_loss") == pytest.approx(expected)


def test_members_without_probabilities_vote_as_their_ensemble_counts_them():
    model = sk.BaggingClassifier(RidgeClassifier(), **OWN).fit(X, Y)
    shares = model.oob_decision_function_
    leads = shares == shares.max(axis=1, keepdims=True)
    expected = np.mean(leads[np.arange(len(Y)), Y] / leads.sum(axis=1))
    assert Votes.from_oob(model, X, Y).accuracy() == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB", "ignore:invalid value")
@pytest.mark.parametrize("model", [forest(n_estimators=3), sk.BaggingClassifier(**OWN)])
def test_weights_and_rows_with_no_vote_do_not_pass_for_other_rows(model):
    weights = np.arange(len(Y)) % 3
    model.set_params(n_estimators=3).fit(X, Y, sample_weight=weights)
    voted = np.nan_to_num(model.oob_decision_function_).sum(axis=1) > 0
    assert len(Votes.from_oob(model, X, Y)) == voted.sum() < len(Y)


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (SelectKBest(k=3), "SelectKBest"),
        (RFE(LogisticRegression()), "RFE"),
        (SelectFromModel(LogisticRegression()), "SelectFromModel"),
        (LinearDiscriminantAnalysis(), "LinearDiscriminantAnalysis"),
        (make_column_transformer((TargetEncoder(), [0]), remainder="passthrough"), "TargetEncoder"),
        (make_column_transformer(("drop", [0]), remainder=SelectKBest(k=2)), "SelectKBest"),
        (make_union(PCA(2), make_pipeline(StandardScaler(), SelectKBest(k=2))), "SelectKBest"),
        (CentredOnAClass(), "CentredOnAClass"),
    ],
)
def test_a_pipeline_whose_steps_saw_the_truth_has_no_out_of_bag_votes(step, name):
    pipeline = make_pipeline(step, forest(n_estimators=5, oob_score=False))
    search = GridSearchCV(pipeline, {}, cv=2).fit(X, Y)
    for model in (search, search.best_estimator_):
        with pytest.raises(InputError, match=f"'{name}' was fitted to the truth.*validation set"):
            Votes.from_oob(model, X, Y)
    assert Votes.from_estimator(search, X, Y).n_members == 5


def test_a_sampler_is_a_step_that_saw_the_truth():
    pipeline = pytest.importorskip("imblearn.pipeline")
    sampler = pytest.importorskip("imblearn.over_sampling").SMOTE(random_state=0)
    with pytest.raises(InputError, match="'SMOTE' was fitted to the truth"):
        Votes.from_oob(pipeline.make_pipeline(sampler, forest()).fit(X, Y), X, Y)


@pytest.mark.parametrize(
    "model", [forest(), forest(oob_score=False), sk.BaggingClassifier(GaussianNB(), **OWN)]
)
def test_the_training_rows_in_another_order_are_refused(model):
    with pytest.raises(InputError, match="in their order"):
        Votes.from_oob(model.fit(X, Y), X[ORDER], Y[ORDER])


def test_a_truth_that_does_not_give_the_forests_score_is_refused():
    model = forest().fit(X, Y)
    with pytest.raises(InputError, match=f"own is {model.oob_score_:.1%}"):
        Votes.from_oob(model, X, Y[ORDER])
