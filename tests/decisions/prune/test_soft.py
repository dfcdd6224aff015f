import pickle

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import bayes_pe as bpe
from tests import made_up

SCORES = {
    "accuracy": lambda y, p: np.mean(y == (p > 0.5)),
    "f1": lambda y, p: metrics.f1_score(y, p > 0.5),
    "precision": lambda y, p: metrics.precision_score(y, p > 0.5),
    "mcc": lambda y, p: metrics.matthews_corrcoef(y, p > 0.5),
    "log_loss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "auc": metrics.roc_auc_score,
}
P, TRUTH = made_up.soft_members(made_up.margins(500), 9)


@pytest.mark.parametrize("metric", SCORES)
def test_a_named_subset_has_scikit_learns_score_and_a_bootstraps_spread(metric):
    votes, score = bpe.Votes.from_probabilities(P, TRUTH), SCORES[metric]
    result = bpe.prune(votes, [2], subsets={"mine": [0, 4, 5]}, metric=metric, rule="soft")
    mean, mine = P[:, [0, 4, 5]].mean(axis=1), result._decision.find("mine")
    rows = np.random.default_rng(0).integers(500, size=(300, 500))
    assert mine.estimate.mean == pytest.approx(score(TRUTH, mean))
    # The prior's one bad miss is large beside these members' timid log losses.
    most = 4 if metric == "log_loss" else 1.25
    assert 0.8 < mine.draws.std() / np.std([score(TRUTH[r], mean[r]) for r in rows]) < most
    chosen = P[:, result.members(2)].mean(axis=1)
    assert result.summary()["uncorrected"][2] == pytest.approx(score(TRUTH, chosen))


@pytest.mark.parametrize("metric", SCORES)
@pytest.mark.parametrize("method", ["smooth", "swap", "best"])
def test_the_search_finds_the_members_that_know(metric, method):
    p = P.copy()
    p[:, 3:] = np.random.default_rng(0).uniform(0.3, 0.7, (500, 6))
    votes = bpe.Votes.from_probabilities(p, TRUTH)
    assert bpe.prune(votes, [3], metric=metric, rule="soft", method=method).members(3) == [0, 1, 2]


@pytest.mark.parametrize("asked", [{"metric": "auc"}, {"metric": "mcc"}])
def test_members_that_guess_only_seem_good(asked):
    tables = np.random.default_rng(0).random((24, 200, 30))
    pilots = [bpe.Votes.from_probabilities(p, TRUTH[:200], classes=[0, 1]) for p in tables]
    results = [bpe.prune(votes, [7], **asked) for votes in pilots]
    row, chance = (
        sum(r.summary().loc[7] for r in results) / 24,
        {"auc": 0.5, "mcc": 0}[asked["metric"]],
    )
    assert row["mean"] == pytest.approx(chance, abs=(row["upper"] - row["lower"]) / 4)
    assert row["uncorrected"] > row["upper"]


def test_the_deployed_classifier_averages_the_kept_members_probabilities():
    x, y = make_classification(500, random_state=0)
    forest = RandomForestClassifier(12, min_samples_leaf=9, random_state=0).fit(x[:250], y[:250])
    votes = bpe.Votes.from_estimator(forest, x[250:], y[250:])
    result = bpe.prune(votes, [4], rule="soft", threshold=0.3)
    small = pickle.loads(pickle.dumps(result.classifier(forest, 4)))
    mean = np.mean([forest.estimators_[j].predict_proba(x) for j in result.members(4)], axis=0)
    np.testing.assert_allclose(small.predict_proba(x), mean, atol=1e-8)
    np.testing.assert_array_equal(small.predict(x), mean[:, 1] > 0.3)
    assert small.score(x[250:], y[250:]) == pytest.approx(result.summary()["uncorrected"][4])
    fair = result.fit(4).summary([4], members="these")["mean"][4]
    assert fair == pytest.approx(result.summary()["mean"][4], abs=0.015)
    sized = bpe.SizedVotingClassifier(forest, strategy="size", metric="brier", random_state=0)
    assert sized.fit(x, y).classifier_.rule.soft
    with pytest.raises(bpe.InputError, match="no vote can be deployed"):
        bpe.prune(votes, [2], metric="pass@n").classifier(forest)


@pytest.mark.parametrize("asked", [{"metric": "log_loss"}, {"metric": "f1"}, {"metric": "pass@n"}])
def test_a_saved_result_is_the_same_result(asked, tmp_path):
    result = bpe.prune(made_up.soft_votes(60, 4), [2], **asked)
    result.save(tmp_path / "kept.nc")
    assert bpe.load(tmp_path / "kept.nc").to_dict() == result.to_dict()
