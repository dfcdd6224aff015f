import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits, make_classification, make_hastie_10_2
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import bayes_pe as bpe
from bayes_pe.api.classifiers import keep_members

X, CODES = make_classification(600, 8, n_informative=4, flip_y=0.1, random_state=0)
Y = np.array(["9", "10"])[CODES]


def forest(trees=15):
    return RandomForestClassifier(trees, random_state=0)


def voting():
    trees = [(f"tree{d}", DecisionTreeClassifier(max_depth=d, random_state=0)) for d in (1, 3, 5)]
    others = [("gone", "drop"), ("bayes", GaussianNB()), ("linear", LogisticRegression())]
    return VotingClassifier(trees + others)


def constants(*answers):
    """Members that each give one answer, whatever the example."""
    rows, labels = np.zeros((3, 1)), ["a", "b", "c"]
    return [DummyClassifier(strategy="constant", constant=a).fit(rows, labels) for a in answers]


@pytest.fixture(scope="module")
def fitted():
    return forest().fit(X[:300], Y[:300])


@pytest.mark.parametrize(
    "estimator",
    [
        forest(),
        BaggingClassifier(n_estimators=9, max_features=4, bootstrap_features=True, random_state=0),
        voting(),
        make_pipeline(StandardScaler(), forest()),
    ],
    ids=["forest", "bagging", "voting", "pipeline"],
)
def test_the_classifier_scores_what_its_members_were_scored(estimator):
    estimator.fit(X[:300], Y[:300])
    result = bpe.prune(bpe.Votes.from_estimator(estimator, X[300:], Y[300:]), 3)
    small = pickle.loads(pickle.dumps(result.classifier(estimator, 3)))
    assert isinstance(small, bpe.VoteClassifier)
    assert len(small.estimators_) == 3
    assert small.score(X[300:], Y[300:]) == pytest.approx(result.summary().loc[3, "uncorrected"])


def test_the_pickle_holds_only_the_kept_members(fitted):
    assert len(pickle.dumps(keep_members(fitted, [0, 1, 2]))) < len(pickle.dumps(fitted)) / 3


@pytest.mark.parametrize(("positive", "label"), [(None, "10"), ("9", "9")])
def test_the_classifier_votes_by_the_scored_threshold(fitted, positive, label):
    votes = bpe.Votes.from_estimator(fitted, X[300:], Y[300:])
    result = bpe.prune(votes, 5, threshold=0.3, positive=positive)
    trees = [fitted.estimators_[j] for j in result.members(5)]
    for_label = sum(fitted.classes_[tree.predict(X).astype(int)] == label for tree in trees)
    small = result.classifier(fitted, 5)
    assert np.array_equal(small.predict(X) == label, for_label >= 2)
    assert small.score(X[300:], Y[300:]) == pytest.approx(result.summary().loc[5, "uncorrected"])


def test_a_tie_is_fair_and_the_same_in_any_batch_or_container():
    model = keep_members(constants("a", "c", "c", "a", "b"), range(5))
    rows = np.random.default_rng(0).integers(0, 50, (8000, 4))
    answers = model.predict(rows)
    assert set(answers) == {"a", "c"}
    assert np.mean(answers == "a") == pytest.approx(0.5, abs=0.04)
    assert np.array_equal(model.predict(rows[::-7]), answers[::-7])
    assert np.array_equal(model.classes_[model.predict_proba(rows).argmax(axis=1)], answers)
    assert model.predict_proba(rows[:1])[0] == pytest.approx([0.4, 0.2, 0.4])
    for container in (pd.DataFrame, sparse.csr_array, np.ndarray.tolist, np.float32):
        assert np.array_equal(model.predict(container(rows[:50])), answers[:50])
    texts = model.predict([f"text {j}" for j in range(8000)])
    assert np.mean(texts == "a") == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(
    ("answers", "rule", "decided"),
    [
        ("ab", bpe.Rule(), True),
        ("ab", bpe.Rule(ties="wrong"), False),
        ("aabbc", bpe.Rule("majority"), False),
        ("aaabc", bpe.Rule("majority"), True),
    ],
)
def test_decided_marks_the_examples_that_the_rule_answers(answers, rule, decided):
    model = keep_members(constants(*answers), range(len(answers)), rule)
    assert model.decided([[0]]).tolist() == [decided]


def test_cloning_and_fitting_leave_the_scored_members_alone(fitted):
    small = keep_members(fitted, [4, 2, 9])
    assert np.array_equal(clone(small).fit(X[:9], Y[::-1][:9]).predict(X), small.predict(X))


def test_members_are_found_by_name_in_votes_that_were_cut_down(fitted):
    votes = bpe.Votes.from_estimator(fitted, X[300:], Y[300:]).select([12, 4, 9, 7])
    result = bpe.prune(votes, 1)
    tree = fitted.estimators_[int(result.names(1)[0])]
    assert result.classifier(fitted, 1).estimators_ == [tree]


def test_another_estimator_than_the_one_that_voted_is_refused(fitted):
    result = bpe.prune(bpe.Votes.from_estimator(fitted, X[300:], Y[300:]), 3)
    with pytest.raises(bpe.InputError, match="has 20 members"):
        result.classifier(forest(20).fit(X[:50], Y[:50]))
    with pytest.raises(bpe.InputError, match="has the classes"):
        result.classifier(forest().fit(X[:50], CODES[:50]))


@pytest.mark.parametrize("positions", [[], [15], [-1], [1, 1], [0.5], 3])
def test_positions_must_be_distinct_members(fitted, positions):
    with pytest.raises(bpe.InputError, match="positions must be"):
        keep_members(fitted, positions)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_meta_estimator_passes_scikit_learns_checks():
    reason = "As in a forest, repeating rows moves the random choices that weights leave alone."
    forms = ("dense", "sparse")
    excused = {f"check_sample_weight_equivalence_on_{form}_data": reason for form in forms}
    check_estimator(
        bpe.SizedVotingClassifier(RandomForestClassifier(5)), expected_failed_checks=excused
    )


def test_selected_members_are_kept_where_they_make_up_for_the_rows_held_out():
    """Few of these members see a feature that matters, so the best few beat any new bag."""
    rows, labels = make_classification(
        1600,
        12,
        n_informative=1,
        n_redundant=0,
        n_clusters_per_class=1,
        class_sep=2,
        random_state=0,
    )
    bag = BaggingClassifier(GaussianNB(), 40, max_features=1, random_state=0)
    model = bpe.SizedVotingClassifier(bag, rule="plurality", random_state=0).fit(
        rows[:800], labels[:800]
    )
    assert (model.size_, model.refitted_) == (model.result_.recommended.size, False)
    assert model.result_.to_dict()["examples"] in (200, 201)
    assert model.score(rows[800:], labels[800:]) > 0.95


def test_a_forest_that_needs_all_its_rows_is_refitted_on_them():
    rows, labels = load_digits(return_X_y=True)
    model = bpe.SizedVotingClassifier(forest(40), within=0.02, random_state=0).fit(
        rows[:300], labels[:300]
    )
    # Fully grown trees are all but perfect on the rows that they were trained on.
    assert model.result_.candidates().loc[("all", 40), "mean"] < 0.99
    regrown = forest(model.size_).fit(rows[:300], labels[:300])
    assert model.refitted_
    clear = np.sort(model.predict_proba(rows), axis=1)[:, -2:] @ [-1, 1] > 1e-6
    assert np.array_equal(model.to_sklearn().predict(rows[clear]), model.predict(rows[clear]))
    for kept, tree in zip(model.classifier_.estimators_, regrown.estimators_, strict=True):
        assert np.array_equal(kept.tree_.threshold, tree.tree_.threshold)


def test_a_voting_classifiers_chosen_members_are_refitted_on_every_row():
    model = bpe.SizedVotingClassifier(voting(), size=1, random_state=0).fit(X, Y)
    whole = voting().fit(X, Y).named_estimators_[model.result_.names(1)[0]]
    assert np.array_equal(model.predict(X), model.classes_[whole.predict(X)])


def test_an_estimator_whose_own_vote_is_soft_or_weighted_is_held_to_that():
    shallow = RandomForestClassifier(15, max_depth=2, random_state=0)
    assert bpe.SizedVotingClassifier(shallow, random_state=0).fit(X, Y).classifier_.rule.soft
    assert not bpe.SizedVotingClassifier(forest(), random_state=0).fit(X, Y).classifier_.rule.soft
    rows, labels = make_hastie_10_2(1500, random_state=0)
    boosted = AdaBoostClassifier(n_estimators=60, random_state=0)
    model = bpe.SizedVotingClassifier(boosted, random_state=0).fit(rows, labels)
    assert np.array_equal(model.predict(rows), boosted.fit(rows, labels).predict(rows))


@pytest.mark.parametrize("piped", [False, True])
def test_sample_weights_reach_the_members_and_the_decision(piped):
    flipped = np.arange(600) % 3 > 0
    labels, weights = np.where(flipped, np.array(["10", "9"])[CODES], Y), np.where(flipped, 1e-6, 1)
    panel = VotingClassifier([("bayes", GaussianNB()), ("linear", LogisticRegression())])
    model = bpe.SizedVotingClassifier(
        make_pipeline(StandardScaler(), panel) if piped else panel, random_state=0
    )
    assert model.fit(X, labels, sample_weight=weights).score(X, Y) > 0.55
    assert model.result_.summary()["mean"].min() > 0.55
    assert model.fit(X, labels).score(X, Y) < 0.5


def test_groups_are_held_out_whole():
    """The labels are noise, and each example is there four times."""
    rows, labels = (
        X[:150].repeat(4, axis=0),
        np.random.default_rng(0).integers(2, size=150).repeat(4),
    )
    model = bpe.SizedVotingClassifier(forest(), random_state=0)
    assert model.fit(rows, labels).result_.summary()["mean"].iloc[-1] > 0.85
    model.fit(rows, labels, groups=np.arange(600) // 4)
    assert model.result_.summary()["mean"].iloc[-1] < 0.8
    assert model.result_.to_dict()["examples"] == 152
    with pytest.raises(bpe.InputError, match="groups must hold one value"):
        model.fit(rows, labels, groups=[1, 2])


def test_the_meta_estimator_works_in_a_pipeline_and_a_grid_search():
    model = bpe.SizedVotingClassifier(forest(9), random_state=0)
    grid = {"sizedvotingclassifier__size": [1, 5], "sizedvotingclassifier__method": ["pe"]}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2, error_score="raise")
    search.fit(pd.DataFrame(X).add_prefix("x"), pd.Series(Y))
    assert search.best_estimator_[-1].size_ == 5


def test_the_meta_estimator_takes_a_pipeline_on_text():
    texts, labels = [f"{w} film {j}" for j in range(30) for w in ("good", "bad")], [1, 0] * 30
    inner = make_pipeline(CountVectorizer(), BaggingClassifier(n_estimators=5))
    model = bpe.SizedVotingClassifier(inner, size=3, random_state=0).fit(texts, labels)
    assert model.predict(["bad play", "good play"]).tolist() == [0, 1]


def test_sizing_refits_a_forest_at_the_recommended_size():
    options = {"strategy": "size", "within": 0.02, "max_size": 61, "random_state": 0}
    model = bpe.SizedVotingClassifier(forest(), **options).fit(X, Y)
    assert 1 < model.size_ == model.result_.size <= 61
    regrown = forest(model.size_).fit(X, Y)
    for kept, tree in zip(model.classifier_.estimators_, regrown.estimators_, strict=True):
        assert np.array_equal(kept.tree_.threshold, tree.tree_.threshold)


def test_sizing_keeps_some_of_a_voting_classifiers_own_members():
    model = bpe.SizedVotingClassifier(voting(), strategy="size", within=0.3, random_state=0)
    assert model.fit(X, Y).size_ == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "guess"}, "strategy must be"),
        ({"strategy": "size", "size": 3}, "size has no effect"),
        ({"max_size": 3}, "max_size has no effect"),
        ({"validation_fraction": 1}, "validation_fraction must"),
        ({"size": 99}, "at most 3"),
    ],
)
def test_a_bad_setting_is_named_when_fitting(options, message):
    with pytest.raises(bpe.InputError, match=message):
        bpe.SizedVotingClassifier(forest(3), **options).fit(X, Y)
