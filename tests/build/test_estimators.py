import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import ensemble as sk
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier

from bayes_pe import (
    ABSENT,
    InputError,
    InputWarning,
    MemberWarning,
    SizedVotingClassifier,
    Votes,
    prune,
)
from bayes_pe.build.estimators import unpack

X, Y = make_classification(160, 6, flip_y=0.2, random_state=0)
WORDS = np.array(["no", "yes"])[Y]


def codes(votes):
    return {note.code for note in votes.notes}


def said(votes):
    return np.array(votes.labels)[votes.answers]


def forest(trees=5, **options):
    return sk.RandomForestClassifier(trees, random_state=0, **options)


@pytest.mark.parametrize("labels", [Y + 1, WORDS, Y.astype(bool), Y * 2.0 - 1])
def test_a_forest_gives_the_same_votes_whatever_its_labels(labels):
    plain, named = (
        Votes.from_estimator(forest().fit(X[:80], y[:80]), X[80:], y[80:]) for y in (Y, labels)
    )
    assert np.array_equal(plain.right(), named.right())
    assert 0.6 < named.accuracy() < 1


def test_a_voting_classifier_names_its_members_and_its_weights():
    members = [("linear", LogisticRegression()), ("gone", "drop"), ("bayes", GaussianNB())]
    voting = sk.VotingClassifier(members, weights=[2, 1, 1]).fit(X, WORDS)
    with pytest.warns(MemberWarning):
        votes = Votes.from_estimator(voting, X, WORDS)
    assert votes.members == ("linear", "bayes")
    assert said(votes)[:, 1].tolist() == GaussianNB().fit(X, WORDS).predict(X).tolist()
    assert codes(votes) >= {"weighted_members", "mixed_members"}


def test_the_weight_of_a_dropped_member_does_not_count():
    members = [("a", GaussianNB()), ("gone", "drop"), ("b", GaussianNB())]
    voting = sk.VotingClassifier(members, weights=[1, 5, 1]).fit(X, Y)
    assert not codes(Votes.from_estimator(voting, X, Y))


def test_boosted_members_keep_their_labels_and_are_named_as_boosted():
    boost = sk.AdaBoostClassifier(n_estimators=4, random_state=0).fit(X, Y + 1)
    votes = Votes.from_estimator(boost, X, Y + 1)
    assert said(votes).astype(int).T.tolist() == [m.predict(X).tolist() for m in boost.estimators_]
    assert [note.kind for note in votes.notes if note.code == "boosted_members"] == ["member"]


def test_a_search_over_a_pipeline_is_looked_through():
    frame = pd.DataFrame(X * 100 + 7, columns=list("abcdef"))
    pipeline = make_pipeline(StandardScaler(), forest())
    search = GridSearchCV(pipeline, {"randomforestclassifier__max_depth": [None]}, cv=2)
    search.fit(frame, WORDS)
    scaler, trees = search.best_estimator_
    expected = [trees.classes_[t.predict(scaler.transform(frame)).astype(int)] for t in trees]
    assert np.array_equal(said(Votes.from_estimator(search, frame, WORDS)).T, expected)


def test_each_bagged_member_gets_its_own_columns_in_its_own_order():
    mirrored = np.column_stack([Y, 1 - Y])
    bagging = sk.BaggingClassifier(n_estimators=20, bootstrap_features=True, random_state=0)
    assert Votes.from_estimator(bagging.fit(mirrored, Y), mirrored, Y).right().all()


def test_the_gap_to_a_forests_own_soft_vote_is_measured():
    stumps = forest(9, max_depth=1, max_features=1).fit(X, Y)
    votes = Votes.from_estimator(stumps, X, Y)
    (gap,) = [note.message for note in votes.notes if note.code == "soft_vote_gap"]
    assert f"scores {stumps.score(X, Y):.1%}" in gap
    assert f"{votes.accuracy():.1%}" in gap
    assert "soft_vote_gap" not in codes(Votes.from_estimator(forest().fit(X, Y), X, Y))


def test_rows_that_every_tree_saw_are_left_out_and_counted():
    trees = forest(3).fit(X, Y)
    unseen = np.column_stack([~np.isin(range(160), rows) for rows in trees.estimators_samples_])
    votes = Votes.from_oob(trees, X, Y)
    assert np.array_equal(votes.answers != ABSENT, unseen[unseen.any(axis=1)])
    lost = next(note.message for note in votes.notes if note.code == "no_votes")
    assert f"{(~unseen.any(axis=1)).sum()} of 160" in lost
    assert votes.weights is None


def test_selected_members_predict_as_they_did_in_the_ensemble():
    bagging = sk.BaggingClassifier(n_estimators=6, max_features=3, random_state=0).fit(X, WORDS)
    whole = unpack(bagging)
    assert np.array_equal(whole.select([4, 1]).predict(X), whole.predict(X)[:, [4, 1]])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Votes.from_estimator(forest(), X, Y), "not a fitted"),
        (lambda: Votes.from_estimator(DecisionTreeClassifier().fit(X, Y), X, Y), "not an ensemble"),
        (lambda: Votes.from_estimator(sk.RandomForestRegressor(2).fit(X, Y), X, Y), "regressor"),
        (
            lambda: unpack(sk.GradientBoostingClassifier(n_estimators=2).fit(X, Y)),
            "gradient boosting",
        ),
        (lambda: Votes.from_estimator(forest().fit(X, Y), X[:, :3], Y), "needs 6 columns"),
        (lambda: Votes.from_estimator(forest().fit(X, Y), X, WORDS), "never matches"),
        (lambda: Votes.from_estimator(forest().fit(X, Y), X[:0], Y[:0]), "cannot predict"),
        (lambda: Votes.from_oob(forest().fit(X, Y), X[:50], Y[:50]), "training rows"),
        (lambda: Votes.from_oob(forest(bootstrap=False).fit(X, Y), X, Y), "bootstrap=True"),
    ],
)
def test_what_cannot_vote_is_refused_with_its_cause(build, message):
    with pytest.raises(InputError, match=message):
        build()


def skewed(rows, rare):
    return make_classification(rows, 6, weights=[1 - rare], flip_y=0, class_sep=0.1, random_state=0)


def favouring_the_rare_class(estimator, X, y):
    estimator.fit(X, y, sample_weight=1 / np.bincount(y)[y])
    if y[estimator.estimators_samples_[0]].mean() < 0.35:
        pytest.skip("this scikit-learn does not draw its samples by weight")
    return estimator


@pytest.mark.parametrize("estimator", [forest(12), sk.BaggingClassifier(None, 12, random_state=0)])
@pytest.mark.parametrize("weights", [None, 1 + np.arange(600) % 3])
def test_classes_that_lose_rows_unevenly_keep_their_share_of_y(estimator, weights):
    X, y = skewed(600, 0.22)
    fitted = favouring_the_rare_class(estimator, X, y)
    with pytest.warns(InputWarning, match="share of y"):
        votes = Votes.from_oob(fitted, X, y, weights=weights)
    assert votes.truth.mean() < y.mean() - 0.03
    share = np.average(votes.truth, weights=votes.weights)
    assert share == pytest.approx(np.average(y, weights=weights))


def test_reweighted_out_of_bag_votes_score_as_held_out_ones_do():
    X, y = skewed(16_000, 0.2)
    trees = favouring_the_rare_class(forest(14, max_features=1), X[:6000], y[:6000])
    held_out = np.mean([tree.score(X[6000:], y[6000:]) for tree in trees])
    votes = Votes.from_oob(trees, X[:6000], y[:6000])
    right = votes.right().sum(axis=1) / (votes.answers != ABSENT).sum(axis=1)
    assert abs(votes.accuracy(1) - held_out) < 0.01 < right.mean() - held_out


def test_a_class_that_is_hardly_ever_out_of_bag_is_refused():
    X, y = skewed(600, 0.08)
    with pytest.raises(InputError, match=r"class .1. were in nearly every.*validation set"):
        Votes.from_oob(favouring_the_rare_class(forest(30), X, y), X, y)


@pytest.mark.parametrize("trees", [1, 3, 30])
def test_a_rare_class_alone_is_no_reason_to_reweight(trees):
    X, y = skewed(600, 0.02)
    assert Votes.from_oob(forest(trees).fit(X, y), X, y).weights is None


def test_regressors_in_a_stack_are_left_out_by_name():
    members = [("ridge", make_pipeline(StandardScaler(), Ridge())), ("bayes", GaussianNB())]
    stack = sk.StackingClassifier([("gone", "drop"), *members], cv=2).fit(X, WORDS)
    with pytest.warns(InputWarning, match="ridge"):
        votes = Votes.from_estimator(stack, X, WORDS)
    assert votes.members == ("bayes",)
    assert said(votes)[:, 0].tolist() == GaussianNB().fit(X, WORDS).predict(X).tolist()
    with pytest.raises(InputError, match="only regressors"):
        unpack(sk.StackingClassifier(members[:1], cv=2).fit(X, WORDS))


HOLED = np.column_stack([X[:, 0], np.round(X[:, 1] * 3), X[:, 2] > 0])
HOLED[np.random.default_rng(0).random(HOLED.shape) < 0.1] = np.nan
NULLABLE = pd.DataFrame(HOLED, columns=list("abc")).astype(
    {"a": "Float64", "b": "Int64", "c": "boolean"}
)
TABLES = [pd.DataFrame, pa.table, pl.from_pandas]


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    "estimator",
    [
        forest(),
        sk.BaggingClassifier(n_estimators=3, max_features=2, random_state=0),
        sk.VotingClassifier([("a", forest(1)), ("b", forest(3))]),
    ],
)
def test_frames_with_missing_values_give_the_votes_of_arrays(table, estimator):
    expected = Votes.from_estimator(estimator.fit(HOLED, Y), HOLED, Y)
    votes = Votes.from_estimator(estimator.fit(NULLABLE, Y), table(NULLABLE), Y)
    assert np.array_equal(votes.answers, expected.answers)


@pytest.mark.parametrize("table", TABLES)
def test_a_frame_with_its_columns_out_of_order_is_refused(table):
    with pytest.raises(InputError, match="in that order"):
        Votes.from_estimator(forest().fit(NULLABLE, Y), table(NULLABLE[list("cba")]), Y)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("dtype", ["Int64", "Float64", "boolean", "string"])
@pytest.mark.parametrize("pick", [lambda frame: frame["y"], lambda frame: frame])
def test_a_nullable_column_is_a_truth(table, dtype, pick):
    y = pd.DataFrame({"y": Y}).astype(dtype)
    trees = forest().fit(X, y["y"])
    y.loc[0, "y"] = pd.NA
    expected = np.column_stack([tree.predict(X) == Y for tree in trees])[1:]
    assert np.array_equal(Votes.from_estimator(trees, X, pick(table(y))).right(), expected)


def xgboost_forest(**options):
    xgboost = pytest.importorskip("xgboost")
    sampling = {"subsample": 0.6, "colsample_bynode": 0.6, "learning_rate": 1, "n_jobs": 1}
    return xgboost.XGBClassifier(**{"n_estimators": 1, **sampling, **options}, num_parallel_tree=7)


def lightgbm_forest(**options):
    lightgbm = pytest.importorskip("lightgbm")
    sampling = {"subsample": 0.6, "subsample_freq": 1, "n_jobs": 1, "verbose": -1}
    return lightgbm.LGBMClassifier(**{"boosting_type": "rf", **sampling, **options}, n_estimators=7)


def likeliest(scores):
    return scores.argmax(axis=-1) if scores.shape[-1] > 1 else (scores[..., 0] > 0).astype(int)


def uneven_classes(number):
    return np.digitize(X[:, 0] + X[:, 1] + Y, [-0.5, 1.5][: number - 1])


@pytest.mark.filterwarnings("ignore:.*XGBRFClassifier")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("named", [False, True])
def test_each_tree_of_an_xgboost_forest_votes_by_its_own_leaves(classes, named):
    xgboost, y = pytest.importorskip("xgboost"), uneven_classes(classes)
    model = xgboost.XGBRFClassifier(n_estimators=7, n_jobs=1) if named else xgboost_forest()
    leaves = model.fit(X, y).get_booster().trees_to_dataframe().set_index(["Tree", "Node"])["Gain"]
    reached = enumerate(model.apply(X).astype(int).T)
    steps = np.array([leaves[tree][nodes] for tree, nodes in reached], float)
    steps = steps.reshape(-1, 7, len(X)).T
    start = model.predict(X, output_margin=True).reshape(len(X), 1, -1) - steps.sum(1)[:, None]
    assert np.ptp(start, axis=0).max() < 1e-4
    assert np.array_equal(Votes.from_estimator(model, X, y).answers, likeliest(start + 7 * steps))


@pytest.mark.parametrize("classes", [2, 3])
def test_each_tree_of_a_lightgbm_forest_votes_by_its_own_leaves(classes):
    words = np.array(["ant", "bee", "cat"])
    y = words[uneven_classes(classes)]
    model = lightgbm_forest().fit(X, y)
    scores = [
        model.predict(X, raw_score=True, start_iteration=j, num_iteration=1) for j in range(7)
    ]
    expected = words[likeliest(np.reshape(scores, (7, len(X), -1)))].T
    assert np.array_equal(said(Votes.from_estimator(model, X, y)), expected)


@pytest.mark.parametrize("build", [xgboost_forest, lightgbm_forest])
def test_a_pruned_forest_of_a_boosting_library_survives_pickling(build):
    model = make_pipeline(StandardScaler(), build()).fit(X * 9, Y)
    votes = Votes.from_estimator(model, X * 9, Y)
    small = pickle.loads(pickle.dumps(prune(votes, 3).classifier(model, 3)))
    assert small.score(X * 9, Y) == pytest.approx(votes.select(small.ensemble.names).accuracy())


@pytest.mark.parametrize("build", [xgboost_forest, lightgbm_forest])
@pytest.mark.parametrize("table", TABLES)
def test_forests_of_boosting_libraries_take_frames(build, table):
    expected = Votes.from_estimator(build().fit(HOLED, Y), HOLED, Y)
    votes = Votes.from_estimator(build().fit(NULLABLE, Y), table(NULLABLE), Y)
    assert np.array_equal(votes.answers, expected.answers)


@pytest.mark.parametrize(
    "build",
    [lambda: xgboost_forest(n_estimators=2), lambda: lightgbm_forest(boosting_type="gbdt")],
)
def test_boosting_libraries_are_refused_when_they_boost(build):
    with pytest.raises(InputError, match="gradient boosting"):
        unpack(build().fit(X, Y))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("BalancedRandomForestClassifier", {}),
        ("BalancedRandomForestClassifier", {"bootstrap": True, "replacement": False}),
        ("BalancedRandomForestClassifier", {"bootstrap": True, "max_samples": 0.1}),
        ("BalancedBaggingClassifier", {}),
    ],
)
def test_balanced_members_vote_on_exactly_the_rows_that_they_did_not_see(name, options):
    build = getattr(pytest.importorskip("imblearn.ensemble"), name)
    y, seen, fit = (np.arange(160) % 4 == 0).astype(int), [], BaseDecisionTree._fit

    def recording(tree, rows, truth, sample_weight=None, **rest):
        seen.append(rows[slice(None) if sample_weight is None else sample_weight > 0, 0])
        return fit(tree, rows, truth, sample_weight=sample_weight, **rest)

    numbered, words = np.column_stack([np.arange(160), X]), np.array(["no", "yes"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BaseDecisionTree, "_fit", recording)
        model = build(n_estimators=8, random_state=0, **options).fit(numbered, words[y])
    unseen = np.column_stack([~np.isin(range(160), rows) for rows in seen])
    kept = unseen.any(axis=1)
    votes = Votes.from_oob(model, numbered, words[y])
    assert np.array_equal(votes.answers != ABSENT, unseen[kept])
    own = np.column_stack([member.predict(numbered) for member in model.estimators_]).astype(int)
    assert np.array_equal(said(votes)[unseen[kept]], words[own][unseen])


def test_members_that_all_saw_the_whole_rare_class_are_refused():
    build, (X, y) = (
        pytest.importorskip("imblearn.ensemble").BalancedBaggingClassifier,
        skewed(200, 0.2),
    )
    with pytest.raises(InputError, match="nearly every member"):
        Votes.from_oob(build(bootstrap=False).fit(X, y), X, y)


def test_xgboost_trees_that_score_every_class_at_once_are_refused():
    with pytest.raises(InputError, match="multi_strategy"):
        unpack(xgboost_forest(multi_strategy="multi_output_tree").fit(X, uneven_classes(3)))


def test_a_balanced_forest_with_a_weighted_bootstrap_never_votes_on_a_row_that_it_saw():
    build = pytest.importorskip("imblearn.ensemble").BalancedRandomForestClassifier
    rng = np.random.default_rng(0)
    noise, y = rng.random((4000, 3)), rng.integers(2, size=4000)
    model = build(10, bootstrap=True, random_state=0).fit(noise, y, rng.uniform(0.5, 2, 4000))
    assert Votes.from_oob(model, noise, y).accuracy(1) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("build", [xgboost_forest, lightgbm_forest])
def test_forests_of_boosting_libraries_refuse_a_frame_that_lacks_a_column(build):
    with pytest.raises(InputError, match="cannot predict"):
        Votes.from_estimator(build().fit(NULLABLE, Y), NULLABLE[["a", "b"]], Y)


@pytest.mark.parametrize(
    ("build", "form"),
    [
        (sk.RandomForestClassifier, "numbers"),
        (sk.ExtraTreesClassifier, "words"),
        (sk.RandomForestClassifier, "frame"),
    ],
)
def test_a_forest_with_categories_votes_as_its_own_trees_do(build, form):
    if "categorical_features" not in build().get_params():
        pytest.skip("this scikit-learn's forests take no categories")
    kinds = 10 * ((3 * Y + np.arange(160) % 4) % 7) + 5
    table = pd.DataFrame({"size": X[:, 0], "kind": kinds})
    if form != "numbers":
        table["kind"] = pd.Categorical([f"kind {kind}" for kind in kinds])
    table = table if form == "frame" else table.to_numpy()
    model = build(30, categorical_features=[1], bootstrap=True, oob_score=True, random_state=0)
    leaves = model.set_params(min_samples_leaf=3).fit(table, WORDS).apply(table)
    own = [tree.tree_.value[at, 0].argmax(axis=1) for tree, at in zip(model, leaves.T, strict=True)]
    votes = Votes.from_estimator(model, table, WORDS)
    assert np.array_equal(said(votes), model.classes_[np.transpose(own)])
    assert votes.probabilities.mean(axis=1) == pytest.approx(model.predict_proba(table))
    out_of_bag = Votes.from_oob(model, table, WORDS)
    assert out_of_bag.accuracy(rule="soft") == pytest.approx(model.oob_score_)

    kept = prune(votes, sizes=[3])
    deployed = kept.classifier(model, 3)
    expected = np.mean([own[member] for member in kept.members(3)], axis=0) > 0.5
    assert np.array_equal(deployed.predict(table), model.classes_[expected.astype(int)])
    assert np.array_equal(deployed.to_sklearn().predict(table), deployed.predict(table))


def test_an_xgboost_forest_is_sized_by_its_parallel_trees():
    sized = SizedVotingClassifier(xgboost_forest(), strategy="size", random_state=0).fit(X, Y)
    assert sized.refitted_
    assert len(sized.classifier_.ensemble) == sized.size_ == sized.result_.size
