import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import bayes_pe as bpe
from bayes_pe.cli import main
from tests.deployed import Column
from tests.made_up import codes, panel, panel_votes

X, y = make_classification(900, n_informative=5, n_classes=3, random_state=0)
NAMES, SKILLS = ["ada", "=bo", "cy", "di"], [0.85, 0.6, 0.55, 0.4]


def voting(kind):
    members = [
        ("linear", LogisticRegression()),
        ("gone", "drop"),
        ("bayes", GaussianNB()),
        ("tree", DecisionTreeClassifier(max_depth=5, random_state=0)),
    ]
    return VotingClassifier(members, voting=kind, weights=[2, 9, 1.5, 3]).fit(X[:400], y[:400])


@pytest.mark.parametrize(
    "make",
    [
        lambda: voting("hard"),
        lambda: voting("soft"),
        lambda: AdaBoostClassifier().fit(X[:400], y[:400]),
    ],
)
def test_an_ensembles_own_weights_score_and_predict_as_it_does(make):
    ensemble = make()
    result = bpe.weigh(bpe.Votes.from_estimator(ensemble, X[400:], y[400:]), weights=ensemble)
    assert result.summary().loc["weighted", "mean"] == pytest.approx(
        ensemble.score(X[400:], y[400:])
    )
    np.testing.assert_array_equal(result.classifier(ensemble).predict(X), ensemble.predict(X))
    assert not codes(result) & {"weighted_members", "boosted_members"}


@pytest.mark.parametrize("rule", ["plurality", "soft"])
def test_the_classifier_and_predict_cast_the_vote_that_was_scored(rule):
    members = dict(voting("hard").named_estimators_)
    del members["gone"]
    votes = bpe.Votes.from_estimator(members, X[400:], y[400:])
    result = bpe.weigh(votes, rule=rule)
    classifier = clone(pickle.loads(pickle.dumps(result.classifier(members))))
    predicted = classifier.predict(X[400:])
    assert np.mean(predicted == y[400:]) == pytest.approx(result.summary()["uncorrected"].iloc[0])
    answers = votes.probabilities if rule == "soft" else votes.answers
    np.testing.assert_array_equal(result.predict(answers), predicted)
    by_name = dict(reversed(list(zip(members, answers.swapaxes(0, 1), strict=True))))
    np.testing.assert_array_equal(result.predict(by_name), predicted)


def test_predict_matches_columns_by_name_and_answers_as_the_votes_did():
    pilot = pd.DataFrame({"a": ["7", "x", "9"], "b": ["7", "8", "1"], "c": ["2", "8", "9"]})
    votes = bpe.Votes.from_predictions(pilot, ["7", "8", "9"], open_ended=True, abstain="pass")
    result = bpe.weigh(votes, {"c": 2, "a": 3, "b": 2})
    new = pd.DataFrame(
        {
            "id": [1, 2, 3, 4],
            "c": ["5.0", "Rome", "pass", None],
            "b": ["05", "Oslo", "Kyiv", "[invalid]"],
            "a": ["6", "Bern", "PASS", ""],
        }
    )
    assert result.predict(new).tolist() == ["05", "Bern", "Kyiv", None]
    with pytest.raises(bpe.InputError, match="no column for member 'a'"):
        result.predict(new.drop(columns="a"))
    with pytest.raises(bpe.InputError, match="2 columns"):
        result.predict([["1", "2"]])


def test_predict_keeps_a_threshold():
    votes = panel_votes([0.8] * 4, 40)
    assert bpe.weigh(votes, [1] * 4, threshold=0.2).predict([[1, 0, 0, 0]]).tolist() == [1]


def test_the_member_that_is_advised_alone_is_deployed_unless_the_weights_are_the_users():
    answers, truth = panel([0.6, 0.6, 0.95, 0.6], 600)
    votes = bpe.Votes.from_predictions(answers, truth, members=NAMES)
    result, failed = bpe.weigh(votes), [[0, 0, None, 0]]
    assert (result.recommended, result.policy.members) == ("best", ("cy",))
    assert "Use cy alone" in repr(result)
    assert result.idata["constant_data"]["deployed"].values.tolist() == [0, 0, 1, 0]
    assert (result.predict(failed)[0], result.predict(failed, "weighted")[0]) == (None, 0)
    members = {name: Column(own, [0, 1]) for name, own in zip(NAMES, answers.T, strict=True)}
    assert result.classifier(members).estimators_ == [members["cy"]]
    assert len(result.classifier(members, "equal").estimators_) == 4

    own = bpe.weigh(votes, [1, 1, 1.5, 1])
    assert (own.recommended, own.to_dict()["deployed"]) == ("best", "weighted")
    assert own.predict([[0, 0, 1, 0]])[0] == 0
    with pytest.raises(bpe.InputError, match="vote must be one of"):
        result.policy_for("mine")


def test_weights_that_are_not_sure_to_help_are_deployed_with_their_own_forecast():
    result = bpe.weigh(panel_votes([0.7] * 4, 200), prob=0.999)
    assert (result.recommended, result.policy) == ("equal", result.policy_for("weighted"))
    assert result.policy.weights == tuple(result.weights)
    assert f"{result.summary().loc['weighted', 'mean']:.1%}" in result.page().answer
    assert "not sure to help" in result.page().answer


def test_a_crowds_new_worker_votes_with_a_warning():
    answers, truth = panel([0.8] * 9, 200)
    absent = np.arange(9) % 3 != np.arange(200)[:, None] % 3
    names = [f"w{j}" for j in range(9)]
    votes = bpe.Votes.from_predictions(np.ma.array(answers, mask=absent), truth, members=names)
    with pytest.warns(bpe.MemberWarning, match="'new'"):
        predicted = bpe.weigh(votes).predict({"w1": [1, None], "new": [None, 0]})
    assert predicted.tolist() == [1, 0]


@pytest.mark.parametrize("options", [{"costs": [1, 2, 3, 9]}, {"weights": [3, 2, 1, 0]}])
def test_a_saved_result_does_all_that_it_did(options, tmp_path):
    answers, truth = panel(SKILLS, 60, 3)
    votes = bpe.Votes.from_predictions(answers, truth, members=NAMES, normalise=lambda t: t[:1])
    result = bpe.weigh(votes, **options)
    result.save(tmp_path / "w.nc")
    loaded = bpe.load(tmp_path / "w.nc", normalise=lambda t: t[:1])
    assert loaded.to_dict() == result.to_dict() == pickle.loads(pickle.dumps(result)).to_dict()
    assert loaded.idata["posterior"]["weight"].equals(result.idata["posterior"]["weight"])
    assert loaded.predict([["2!"] * 4]).tolist() == [2]
    with pytest.raises(bpe.InputError, match="normalise=function"):
        bpe.load(tmp_path / "w.nc").predict(answers)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"weights": [1, 2]}, "each of the 4 members"),
        ({"weights": [1, -1, 1, 1]}, "from 0 up"),
        ({"weights": {"ada": 1}}, "lacks '=bo'"),
        ({"weights": {"eve": 1}}, "names 'eve'"),
        ({"weights": [1] * 4, "costs": 1, "budget": 2}, "as given"),
        ({"costs": 5, "budget": 2}, "cheapest member costs 5"),
        ({"metric": "pass@n"}, "cannot change it"),
        ({"rule": "soft"}, "probabilities"),
        ({"engine": "fast"}, "'hmc'"),
    ],
)
def test_bad_arguments_are_refused_with_the_way_out(options, words):
    with pytest.raises(bpe.InputError, match=words):
        bpe.weigh(panel_votes(SKILLS, 30, members=NAMES), **options)


@pytest.mark.parametrize("table", [[[1]] * 5, [[1, 1]] * 5, [[0, 0]] * 5, [[1, 0], [0, 1]]])
def test_tables_with_nothing_to_learn_get_equal_weights(table):
    result = bpe.weigh(bpe.Votes.from_correct(table))
    np.testing.assert_allclose(result.weights, 1 / len(table[0]), atol=1e-3)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["recommended"] == "equal"


def test_the_command_gives_the_librarys_result_and_its_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    answers, truth = (np.array(["cat", "dog", "fox"])[codes] for codes in panel(SKILLS, 150, 3))
    pd.DataFrame(answers, columns=NAMES).assign(truth=truth).to_csv("votes.csv", index=False)
    flags = "--json -o members.csv --heat-map map.png --plot plot.png --save w.nc"
    assert main(["weigh", "votes.csv", *flags.split()]) == 0
    wanted = bpe.weigh(bpe.read_votes("votes.csv"))
    assert json.loads(capsys.readouterr().out) == wanted.to_dict()
    written = pd.read_csv("members.csv")
    assert written["member"].tolist() == ["ada", "'=bo", "cy", "di"]
    np.testing.assert_allclose(written["weight"], wanted.weights)
    assert (tmp_path / "map.png").read_bytes() != (tmp_path / "plot.png").read_bytes()
    assert main(["weigh", "w.nc"]) == 0
    assert " ".join(wanted.page().answer.split()) in " ".join(capsys.readouterr().out.split())
    assert main(["weigh", "votes.csv", "--member-weights", "1,1,2,0", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["weights"]["cy"] == 0.5
    assert main(["forecast", "w.nc"]) == 2
    assert "is a saved weighting" in capsys.readouterr().err


def test_the_heat_map_sets_members_that_err_together_side_by_side():
    answers, truth = panel([0.7] * 3, 300)
    votes = bpe.Votes.from_predictions(
        answers[:, [0, 1, 2, 0, 1, 2]], truth, members=list("abcABC")
    )
    ax = bpe.weigh(votes).plot_correlations()
    order = [label.get_text()[0].lower() for label in ax.get_yticklabels()]
    assert order[::2] == order[1::2]
