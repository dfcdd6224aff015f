"""Weights learn from unlabelled votes, as far as the labels bear them out."""

import numpy as np
import pytest

import bayes_pe as bpe
from tests import made_up
from tests.deployed import Column

KNOWN = np.arange(60)


def leaning(examples=3000):
    """Each member knows two of four classes, and gives its favourite for much of the rest."""
    rng = np.random.default_rng(0)
    truth, members = rng.integers(4, size=examples), np.arange(12)
    knows = (truth[:, None] - members) % 4 < 2
    right = rng.random(knows.shape) < np.where(knows, 0.7, 0.1)
    wrong = np.where(rng.random(knows.shape) < 0.7, members % 4, rng.integers(4, size=knows.shape))
    asked = np.where(right, truth[:, None], wrong)
    return asked, truth


def score(result, answers, truth):
    return np.mean(result.predict(answers, "weighted") == truth)


@pytest.mark.parametrize("open_ended", [False, True])
def test_a_crowd_that_few_labels_cannot_rank_is_ranked_by_its_agreement(open_ended):
    answers, truth = made_up.panel([0.9] * 60 + [0.25] * 240, 3000, classes=4)
    asked = np.random.default_rng(0).random(answers.shape) < 0.035
    asked[np.arange(3000), np.arange(3000) % 300] = True
    table = np.ma.masked_array(answers, ~asked)
    votes = made_up.partly_labelled(table, truth, KNOWN, open_ended=open_ended)
    helped, alone = (bpe.weigh(own) for own in (votes, votes.take(slice(None))))
    assert score(helped, table, truth) > score(alone, table, truth) + 0.02
    assert helped.to_dict()["trust"] > 0.5


def test_members_that_agree_on_their_errors_are_not_followed():
    answers, truth = made_up.panel([0.9, 0.85, 0.5], 3000, classes=4)
    answers = answers[:, [0, 1, *[2] * 8]]
    result = bpe.weigh(made_up.partly_labelled(answers, truth, np.arange(150)))
    assert result.to_dict()["trust"] < 0.15
    assert score(result, answers, truth) > 0.85


@pytest.mark.parametrize("options", [{}, {"costs": 1, "budget": 8}, {"rule": "majority"}])
def test_weights_by_class_are_scored_as_every_route_deploys_them(options, tmp_path):
    answers, truth = leaning()
    votes = made_up.partly_labelled(answers, truth, np.arange(200))
    result = bpe.weigh(votes, **options)
    by_class = result.class_weights.to_numpy()
    assert np.ptp(by_class, axis=1).max() > 0.2 * by_class.max()
    np.testing.assert_allclose(by_class.mean(axis=1), result.weights)
    totals = np.einsum("emc,mc->ec", answers[..., None] == np.arange(4), by_class)
    elected = totals.argmax(axis=1)
    decided = totals.max(axis=1) > totals.sum(axis=1) / 2 * ("rule" in options)
    scored = result.summary()["uncorrected"]["weighted"]
    assert scored == pytest.approx(np.mean(((elected == truth) & decided)[:200]))

    result.policy_for("weighted").save(tmp_path / "policy.json")
    policy = bpe.load(tmp_path / "policy.json")
    given = policy.apply(answers)["answer"].to_numpy()
    np.testing.assert_array_equal(given[decided], elected[decided])
    members = {str(at): Column(own, range(4)) for at, own in enumerate(answers.T)}
    classifier, X = policy.classifier(members), np.arange(len(truth))[:, None]
    np.testing.assert_array_equal(classifier.predict(X), elected)
    for row in np.flatnonzero(decided)[:20]:
        draws = {name: lambda own=answers[row, int(name)]: own for name in policy.members}
        assert policy.run(draws).answer == elected[row]


def test_scikit_learns_own_parts_cast_weights_by_class():
    from sklearn.datasets import make_classification
    from sklearn.ensemble import RandomForestClassifier

    X, y = make_classification(1500, n_informative=6, n_classes=3, random_state=0)
    forest = RandomForestClassifier(7, max_depth=2, random_state=0).fit(X[:300], y[:300])
    answers = bpe.Votes.from_estimator(forest, X[300:], y[300:]).answers
    result = bpe.weigh(made_up.partly_labelled(answers, y[300:], KNOWN))
    totals = np.einsum("emc,mc->ec", answers[..., None] == np.arange(3), result.class_weights)
    plain = result.classifier(forest, "weighted").to_sklearn()
    np.testing.assert_array_equal(plain.predict(X[300:]), totals.argmax(axis=1))
