import pickle
from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import get_scorer

import bayes_pe as bpe
from bayes_pe.metrics.metric import _BY_NAME

OF_MANY = "accuracy balanced_accuracy f1_macro f1_micro f1_weighted recall_macro matthews_corrcoef"
OF_TWO = "f1 precision recall roc_auc neg_brier_score neg_log_loss"


@pytest.mark.parametrize(("classes", "names"), [(3, OF_MANY), (2, f"{OF_MANY} {OF_TWO}")])
def test_scikit_learns_scorer_names_give_its_scores(classes, names):
    x, y = make_classification(400, n_informative=6, n_classes=classes, random_state=0)
    model = RandomForestClassifier(15, min_samples_leaf=5, random_state=0).fit(x[:200], y[:200])
    each = np.stack([tree.predict_proba(x[200:]) for tree in model.estimators_], axis=1)
    votes = bpe.Votes.from_probabilities(each, y[200:])
    for name in names.split():
        signed = bpe.Metric.parse(name).sign * votes.accuracy(metric=name, rule="soft")
        assert signed == pytest.approx(get_scorer(name)(model, x[200:], y[200:])), name


@pytest.mark.parametrize("spec", [*sorted(_BY_NAME.keys() - {"cost"}), "cost:a=2", "f1:ill"])
def test_a_metric_comes_back_from_its_spec_and_from_a_pickle(spec):
    metric = bpe.Metric.parse(spec)
    assert bpe.Metric.parse(metric.spec) == metric
    assert pickle.loads(pickle.dumps(metric)) == metric


@pytest.mark.parametrize(
    ("spec", "message"),
    [("f2", "'f1_macro', "), ("kappa:ill", "got 'kappa:ill'"), ("pass^8", r"as 'pass\^n'")],
)
def test_an_unknown_metric_is_refused_with_the_way_out(spec, message):
    with pytest.raises(bpe.InputError, match=message):
        bpe.Metric.parse(spec)


def test_the_base_class_is_no_metric():
    with pytest.raises(bpe.InputError, match="parse"):
        bpe.Metric("f1")


def test_an_error_carries_its_argument():
    with pytest.raises(bpe.InputError) as caught:
        bpe.Metric.parse("f2")
    assert pickle.loads(pickle.dumps(caught.value)).argument == "metric"


def test_pass_hat_n_is_the_share_of_subsets_that_are_all_right():
    answers = np.random.default_rng(0).choice(["a", "b", None], (200, 6), p=[0.8, 0.1, 0.1])
    votes = bpe.Votes.from_predictions(answers, ["a"] * 200, open_ended=True, missing="abstain")
    for size in (1, 3, 6):
        chosen = [answers[:, at] == "a" for at in combinations(range(6), size)]
        assert votes.accuracy(size, metric="pass^n") == pytest.approx(np.all(chosen, axis=2).mean())


@pytest.mark.parametrize("model", ["auto", "pe"])
def test_pass_hat_n_is_forecast_as_the_hit_rates_nth_moment(model):
    rng, rates = np.random.default_rng(0), stats.beta(3, 0.7)
    votes = bpe.Votes.from_counts(rng.binomial(12, rates.rvs(4000, rng)), 12)
    draws = bpe.fit(votes, model, metric="pass^n").accuracy([1, 8, 24])
    for size in (1, 8, 24):
        forecast = draws.sel(size=size).to_numpy()
        assert forecast.std() < 0.02
        assert forecast.mean() == pytest.approx(rates.moment(size), abs=4 * forecast.std())


def test_pruning_for_pass_hat_n_scores_the_members_that_it_keeps():
    right = np.random.default_rng(0).random((300, 7)) < np.linspace(0.6, 0.95, 7)
    pruned = bpe.prune(bpe.Votes.from_correct(right), [3], metric="pass^n")
    kept = right[:, pruned.members(3)]
    assert pruned.summary()["uncorrected"].item() == pytest.approx(kept.all(axis=1).mean())
    with pytest.raises(bpe.InputError, match="no vote can be deployed"):
        _ = pruned.policy
