"""A policy with steps casts one vote by every route, and asks only whom it needs."""

import asyncio
import json
import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import bayes_pe as bpe
from tests import made_up
from tests.decisions.cascade.test_choose import COSTS, families, members


@cache
def results():
    return {
        "cascade": bpe.cascade(members(1500), COSTS, reference="large", within=0.04),
        "person": bpe.cascade(members(1500), COSTS, risk=0.06),
        "escalate": bpe.escalate(members(1500, groups=np.arange(1500) % 2), 0.06),
        "weigh": bpe.weigh(members(1500)),
        "families": bpe.cascade(families(600), {"small": 1, "large": 9}, within=0.04),
    }


VOTE = st.tuples(st.sampled_from([0, 1, 2, 3, None]), st.floats(-1, 9) | st.just(np.nan))


@pytest.mark.parametrize("kind", ["cascade", "person", "escalate", "weigh"])
@given(st.lists(VOTE, min_size=3, max_size=3), st.integers(2, 99))
def test_functions_get_what_a_table_gets_and_only_the_asked_are_paid_for(kind, votes, id):
    policy, called = results()[kind].policy, []
    answers, scores = (
        pd.DataFrame([own], [id], list(COSTS), object) for own in zip(*votes, strict=True)
    )
    row = policy.apply(answers.iloc[:, ::-1], scores).iloc[0]

    def draw(name):
        called.append(name)
        return answers[name][id], None, scores[name][id]

    stopped = policy.run({name: lambda name=name: draw(name) for name in COSTS}, id=id)
    assert (stopped.answer, stopped.escalated) == (row["answer"], row.get("escalated", False))
    assert stopped.chance == pytest.approx(row["chance"])
    assert row["cost"] == (sum(map(COSTS.get, called)) if policy.costs else len(called))


def test_async_families_get_what_their_tables_get():
    policy, new = results()["families"].policy, families(150, seed=3)
    table = policy.apply(new)
    assert table["cost"].nunique() > 1

    async def vote(row):
        samples = {name: iter(votes.answers[row].tolist()) for name, votes in new.items()}

        async def draw(name):
            return next(samples[name])

        return await policy.arun({name: lambda name=name: draw(name) for name in new}, id=row)

    stopped = [asyncio.run(vote(row)) for row in table.index]
    assert [own.answer for own in stopped] == table["answer"].tolist()
    np.testing.assert_allclose([own.chance for own in stopped], table["chance"])


@pytest.mark.parametrize("kind", ["cascade", "person", "escalate", "weigh", "families"])
def test_a_file_and_a_pickle_are_the_same_result(kind, tmp_path):
    result = results()[kind]
    result.save(tmp_path / "result.nc")
    result.policy.save(tmp_path / "policy.json")
    assert bpe.load(tmp_path / "policy.json") == result.policy
    for again in (bpe.load(tmp_path / "result.nc"), pickle.loads(pickle.dumps(result))):
        assert again.policy == result.policy
        assert (repr(again), again.to_dict()) == (repr(result), result.to_dict())
        assert again.accuracy().equals(result.accuracy())


@cache
def fitted():
    X, y = make_classification(3000, n_informative=6, n_classes=3, class_sep=1.5, random_state=0)
    models = {"bayes": GaussianNB(), "tree": DecisionTreeClassifier(random_state=0), "svm": SVC()}
    return {name: own.fit(X[:800], y[:800]) for name, own in models.items()}, X[800:], y[800:]


def test_a_classifier_asks_the_dear_member_only_about_the_unsure_rows(monkeypatch):
    models, X, y = fitted()
    votes = bpe.Votes.from_estimator(models, X, y)
    policy = bpe.cascade(
        votes, {"bayes": 1, "tree": 1, "svm": 40}, reference="svm", within=0.04
    ).policy
    table, seen, predict = policy.apply(votes), [], SVC.predict
    monkeypatch.setattr(SVC, "predict", lambda self, X: seen.append(len(X)) or predict(self, X))
    assert np.mean(policy.classifier(models).predict(X) == table["answer"]) > 0.995
    assert 0 < sum(seen) == np.sum(table["cost"] >= 40) < len(X) * 0.7


@pytest.mark.parametrize("rule", ["plurality", "soft"])
def test_a_classifier_leaves_undecided_what_is_handed_over(rule):
    _, X, y = fitted()
    forest = RandomForestClassifier(9, min_samples_leaf=3, random_state=0).fit(X[:500], y[:500])
    votes = bpe.Votes.from_estimator(forest, X[500:], y[500:])
    policy = bpe.escalate(votes, 0.08, rule=rule).policy
    decided = policy.classifier(forest).decided(X[500:])
    assert 0.2 < decided.mean() < 0.95
    assert np.mean(decided != policy.apply(votes)["escalated"]) > 0.995


@pytest.mark.parametrize("kind", ["cascade", "person", "escalate"])
def test_a_replay_shows_harder_examples_with_no_truth_and_wrong_ones_with_it(kind):
    policy, (answers, scores, truth) = results()[kind].policy, made_up.ladder(3000, seed=7)

    def replay(rows=slice(None), truth=None):
        log = bpe.Votes.from_predictions(answers[rows], truth, members=COSTS, scores=scores[rows])
        return pickle.loads(pickle.dumps(policy.replay(log)))

    same = replay(truth=truth).summary()
    np.testing.assert_allclose(same["mean"], same["forecast"], rtol=0.2, atol=0.025)
    assert "chance" in replay(scores[:, 0] < 2).drifted
    assert "error" in replay(truth=np.where(np.arange(3000) % 5, truth, 0)).drifted


def test_a_log_that_the_cascade_cut_short_gives_its_answers_and_a_shorter_one_warns():
    policy, (answers, scores, _) = results()["cascade"].policy, made_up.ladder(300, seed=7)
    whole = policy.apply(answers, scores)
    unasked = np.outer(whole["cost"] < COSTS["large"], [False, False, True])
    pd.testing.assert_frame_equal(policy.apply(np.ma.array(answers, mask=unasked), scores), whole)
    with pytest.warns(bpe.DecisionWarning, match="ran out"):
        policy.apply(np.ma.array(answers, mask=unasked | [False, False, True]), scores)


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (lambda policy: policy.apply([[0, 1, 2]]), "goes by each vote's score"),
        (
            lambda policy: policy.apply([[0, 1, 2]], [[1.0, 2.0, 3.0, 4.0]]),
            "a number for each vote",
        ),
        (lambda policy: policy.run([lambda: 1] * 3), r"\(answer, tokens, score\)"),
        (lambda policy: policy.classifier(fitted()[0]), "a classifier does not have"),
        (lambda policy: replace(policy, expected=()).replay(members(9)), "holds no forecast"),
    ],
)
def test_what_it_cannot_go_by_is_refused(run, words):
    with pytest.raises(bpe.InputError, match=words):
        run(results()["escalate"].policy)


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved["steps"][0]["coefficients"].pop(),
        lambda saved: saved["steps"][0].update(cut="high"),
        lambda saved: saved["steps"].reverse(),
        lambda saved: saved["steps"][0]["asks"].append(1),
        lambda saved: saved["scores"]["quantiles"][0].reverse(),
        lambda saved: saved["scores"].update(slope=1e9),
        lambda saved: saved["expected"].update(cost=[1]),
    ],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    saved = results()["cascade"].policy.to_dict()
    damage(saved)
    (tmp_path / "policy.json").write_text(json.dumps(saved))
    with pytest.raises(bpe.InputError, match="is damaged"):
        bpe.load(tmp_path / "policy.json")
