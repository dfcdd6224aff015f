"""Probabilities whose classes are in doubt are read rightly or refused."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_pe as bpe
from bayes_pe import InputError, Votes
from bayes_pe.build.class_axis import _separation

RNG = np.random.default_rng(0)
SECOND = RNG.random(150) < 0.3
P = RNG.beta(2 + 4 * SECOND[:, None], 4, (150, 3))
RIGHT = np.mean((P.mean(axis=1) > 0.5) == SECOND)


def read(frame, **options):
    return bpe.read_votes(io.StringIO(frame.to_csv(index=False)), cells="probabilities", **options)


def in_python(frame, **options):
    return Votes.from_probabilities(frame, "truth", **options)


def scores_for(truth):
    """As scikit-learn orders them, with their classes and one member's accuracy."""
    classes, true = np.unique(truth, return_inverse=True)
    draws = np.random.default_rng(1).gamma(1 + 5 * np.eye(len(classes))[true][:, None].repeat(3, 1))
    accuracy = np.mean(draws.argmax(axis=2) == true[:, None])
    return draws / draws.sum(axis=2, keepdims=True), classes, accuracy


@pytest.mark.parametrize(
    "labels", [["1", "5", "10"], list(map(str, range(12))), ["Spam", "ham"], ["a", "B", "c"]]
)
def test_an_array_whose_axis_could_be_in_two_orders_is_refused(labels):
    truth = np.resize(labels, 120)
    scores, classes, right = scores_for(truth)
    for make in (Votes.from_probabilities, Votes.from_predictions, bpe.read_votes):
        for given in (truth, list(truth), pd.Series(truth, dtype="category")):
            with pytest.raises(InputError, match=r"two orders.*classes="):
                make(scores, truth=given)
        assert make(scores, truth=truth, classes=classes).accuracy(1) == pytest.approx(right)
    with pytest.raises(InputError, match="two orders"):
        bpe.read_votes(np.rint(9 * scores[:, 0]), truth=truth, cells="counts")


@pytest.mark.parametrize("labels", [[1, 5, 10], range(12), range(60)])
def test_numbers_have_one_order_even_from_a_file(labels, tmp_path):
    truth = np.resize(labels, 120)
    scores, _, right = scores_for(truth)
    pd.DataFrame({"truth": truth}).to_csv(tmp_path / "truth.csv", index=False)
    for given in (truth, tmp_path / "truth.csv"):
        assert bpe.read_votes(scores, truth=given).accuracy(1) == pytest.approx(right)
    with pytest.raises(InputError, match="two orders"):
        bpe.read_votes(scores_for(truth.astype(str))[0], truth=tmp_path / "truth.csv")


def test_na_is_a_class_if_the_axis_has_a_place_for_it():
    votes = Votes.from_probabilities(P, np.where(SECOND, "NA", "EU"))
    assert votes.accuracy(rule="soft") == pytest.approx(RIGHT)


def test_single_precision_is_kept():
    single = P.astype(np.float32)
    for given in (single, pd.DataFrame(single), dict(enumerate(single.T))):
        assert Votes.from_probabilities(given, SECOND).soft_votes.read().dtype == np.float32
    mixed = {"a": single[:, 0], "b": P[:, 1]}
    np.testing.assert_array_equal(
        Votes.from_probabilities(mixed, SECOND).soft_votes.read()[:, 1, 1], P[:, 1]
    )


def test_an_archives_classes_name_its_axis(tmp_path):
    truth = np.resize(["1", "5", "10"], 120)
    scores, classes, right = scores_for(truth)
    np.savez(tmp_path / "votes.npz", votes=scores, truth=truth, classes=classes)
    for order in (None, ["5", "10", "1"]):
        votes = bpe.read_votes(tmp_path / "votes.npz", classes=order)
        assert votes.accuracy(1) == pytest.approx(right)
        assert votes.classes == tuple(order or ["1", "5", "10"])


@pytest.mark.parametrize("make", [read, in_python])
def test_one_column_in_two_orders_is_read_only_if_the_truth_rules_the_other_out(make):
    truth = np.where(SECOND, "Spam", "ham")
    for values in (1 - P, P[::-1]):
        with pytest.raises(InputError, match="two orders"):
            make(pd.DataFrame(values, columns=list("xyz")).assign(truth=truth))
    frame = pd.DataFrame(1 - P, columns=list("xyz")).assign(truth=truth)
    assert make(frame, classes=["Spam", "ham"]).accuracy(rule="soft") == pytest.approx(RIGHT)


@pytest.mark.parametrize("make", [read, in_python])
def test_probabilities_below_chance_are_refused_and_the_advice_works(make):
    frame = pd.DataFrame(P, columns=list("xyz")).assign(truth=np.where(SECOND, "fraud", "legit"))
    for classes in (None, ["fraud", "legit"]):
        with pytest.raises(InputError, match=r"below chance.*classes="):
            make(frame, classes=classes)
    assert make(frame, classes=["legit", "fraud"]).accuracy(rule="soft") == pytest.approx(RIGHT)
    with pytest.raises(InputError, match=r"below chance.*named after"):
        make(frame.rename(columns={name: f"{name}_p_legit" for name in "xyz"}))


def test_two_swapped_classes_are_found_among_many_that_are_right():
    truth = np.arange(200) % 10
    scores = scores_for(truth)[0][..., [0, 1, 2, 7, 4, 5, 6, 3, 8, 9]]
    with pytest.raises(InputError, match="favour '7' where the truth is '3'"):
        Votes.from_probabilities(scores, truth)


def test_members_that_never_vote_for_the_rare_class_are_not_below_chance():
    assert Votes.from_probabilities(P / 3, SECOND).accuracy() == pytest.approx(1 - SECOND.mean())
    constant = Votes.from_probabilities(np.full_like(P, 0.1), SECOND)
    assert constant.accuracy() == pytest.approx(1 - SECOND.mean())


def test_the_separation_of_two_classes_is_their_correlation_scaled():
    truth = np.arange(60) % 3
    means = scores_for(truth)[0][:, 0]
    pair = truth != 1
    r = stats.pearsonr(means[pair, 0] - means[pair, 2], 1.0 * (truth[pair] == 0)).statistic
    assert _separation(means, truth)[1][0, 2] == pytest.approx(r * np.sqrt(pair.sum() - 1))


@pytest.mark.parametrize("make", [read, in_python])
@pytest.mark.parametrize(
    ("form", "labels"),
    [
        ("m{}_p_fraud", ["legit", "fraud"]),
        ("m{}_fraud", ["legit", "fraud"]),
        ("fraud_prob_m{}", ["legit", "fraud"]),
        ("m{} P(Fraud)", ["legit", "fraud"]),
        ("m{}_p_not_spam", ["spam", "not spam"]),
        ("m{}_proba_0", [1, 0]),
        ("m{}_p_False", [True, False]),
    ],
)
def test_a_column_names_its_own_class(make, form, labels):
    frame = pd.DataFrame(P, columns=[form.format(j) for j in range(3)])
    votes = make(frame.assign(truth=np.array(labels)[SECOND.astype(int)]))
    assert votes.accuracy(rule="soft") == pytest.approx(RIGHT)


@pytest.mark.parametrize("make", [read, in_python])
@pytest.mark.parametrize(
    ("columns", "labels"),
    [
        (["prob_0", "prob_1", "prob_2"], [0, 1]),
        (["svm_0", "knn_0", "net_0"], [0, 1]),
        (["oof_lgb", "oof_xgb", "oof_cat"], ["cat", "dog"]),
        (["prob_lgb", "prob_xgb", "prob_cat"], ["cat", "dog"]),
        (["judge_a", "judge_b", "judge_c"], ["a", "b"]),
    ],
)
def test_a_member_named_like_a_class_is_a_member(make, columns, labels):
    votes = make(pd.DataFrame(P, columns=columns).assign(truth=np.array(labels)[1 * SECOND]))
    np.testing.assert_allclose(votes.probabilities[..., 1], P)


def test_a_long_tables_one_column_names_the_class():
    wide = pd.DataFrame(P, columns=list("xyz")).assign(truth=np.where(SECOND, "fraud", "legit"))
    long = wide.reset_index(names="id").melt(["id", "truth"], None, "model", "p_fraud")
    assert read(long, answer="p_fraud").accuracy(rule="soft") == pytest.approx(RIGHT)


@pytest.mark.parametrize("make", [read, in_python])
def test_columns_are_not_read_as_different_classes_unless_all_say_so(make):
    frame = pd.DataFrame(P, columns=["svm_p_fraud", "knn", "net"])
    frame["truth"] = np.where(SECOND, "fraud", "legit")
    with pytest.raises(InputError, match="'svm_p_fraud' names its class"):
        make(frame)
    assert make(frame, classes=["legit", "fraud"]).accuracy(rule="soft") == pytest.approx(RIGHT)


@pytest.mark.parametrize("make", [read, in_python])
def test_a_members_two_named_columns_are_never_two_members(make):
    frame = pd.DataFrame({"svm_fraud": P[:, 0], "svm_legit": 1 - P[:, 1]})
    frame["truth"] = np.where(SECOND, "fraud", "legit")
    with pytest.raises(InputError, match="sum to"):
        make(frame)
    with pytest.raises(InputError, match="one member's classes"):
        make(frame.assign(knn=P[:, 2]))


def test_each_members_table_may_have_its_own_order_and_prefix():
    truth = np.resize(["cat", "dog", "fox"], 60)
    scores, classes, _ = scores_for(truth)
    frames = {j: pd.DataFrame(scores[:, j], columns=classes) for j in range(3)}
    frames[1], frames[2] = frames[1][["fox", "cat", "dog"]], frames[2].add_prefix("p_")
    np.testing.assert_allclose(Votes.from_probabilities(frames, truth).probabilities, scores)
    with pytest.raises(InputError, match="'fox' names a class"):
        Votes.from_probabilities({"svm": frames[1].rename(columns={"cat": "kitten"})}, truth)
