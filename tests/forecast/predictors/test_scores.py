import numpy as np
import pytest
from scipy import stats

import bayes_pe as bpe
from tests import made_up


@pytest.mark.parametrize("threshold", [None, 0.3])
def test_f1_precision_and_mcc_follow_the_true_confusion(threshold):
    fit, size = bpe.fit(made_up.two_class_votes(0.75, 0.6, examples=2000)), 9
    bar = int((threshold or 0.5) * size)
    tp, fp = 0.2 * stats.binom.sf(bar, size, 0.6), 0.8 * stats.binom.sf(bar, size, 0.25)
    fn, tn = 0.2 - tp, 0.8 - fp
    expected = {
        "f1": 2 * tp / (2 * tp + fp + fn),
        "precision": tp / (tp + fp),
        "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * 0.2 * 0.8 * (tn + fn)),
    }
    for metric, value in expected.items():
        row = fit.summary([size], 0.99, metric=metric, threshold=threshold, positive="ill").iloc[0]
        assert row["lower"] < value < row["upper"] < row["lower"] + 0.13
    assert fit.recommend_size(target=0.9, metric="f1:ill").mean > 0.9


def test_pass_at_n_is_the_same_from_answers_marks_and_counts():
    chances = made_up.answer_chances(400, 5)
    answers = made_up.plurality_votes(chances, 8, anonymous=True)
    marks, sizes = answers.right(), [1, 4, 40]
    expected = [1 - np.mean((1 - chances[:, 0]) ** n) for n in sizes]
    exact = 1 - stats.hypergeom.pmf(0, 8, marks.sum(axis=1), 4).mean()
    for votes in (answers, bpe.Votes.from_correct(marks), bpe.Votes.from_counts(marks.sum(1), 8)):
        fit = bpe.fit(votes, metric="pass@n")
        np.testing.assert_allclose(fit.summary(sizes)["mean"], expected, atol=0.02)
        assert votes.accuracy(4, metric="pass@n") == pytest.approx(exact)
        assert fit.summary([4], members="these")["mean"][4] == pytest.approx(exact, abs=0.003)


@pytest.mark.parametrize("never", [0, 0.02])
def test_the_interval_of_pass_at_n_allows_for_questions_that_are_never_solved(never):
    shape, unsolved = (6, 0.5) if never else (0.8, 0.8), int(never * 1000)
    counts = made_up.typical_counts(stats.betabinom(8, *shape), 1000 - unsolved)
    fit = bpe.fit(bpe.Votes.from_counts(np.pad(counts, (unsolved, 0)), 8), metric="pass@n")
    table = fit.summary([8, 200, 1_000_000])
    truth = (1 - never) * stats.betabinom.sf(0, 200, *shape)
    assert table["lower"][200] < truth < table["upper"][200]
    # Eight samples cannot show that every question can be solved.
    assert table["lower"][1_000_000] < 0.985
    assert (np.diff(fit.accuracy([8, 9, 200]), axis=-1) >= 0).all()


@pytest.mark.parametrize("counts", [stats.binom(8, 0.58), stats.betabinom(8, 30, 20)])
def test_the_interval_of_pass_at_n_reaches_a_truth_that_is_all_but_certain(counts):
    fit = bpe.fit(bpe.Votes.from_counts(made_up.typical_counts(counts, 1000), 8), metric="pass@n")
    truth = 1 - counts.dist.pmf(0, 64, *counts.args[1:])
    row = fit.summary([64]).iloc[0]
    assert 0.999 < row["lower"] <= truth <= row["upper"]


@pytest.mark.parametrize(("pilot", "shape"), [(1, (2, 1)), (4, (0.4, 0.3)), (12, (90, 1))])
def test_pass_at_1_is_the_accuracy_of_one_vote_and_never_falls(pilot, shape):
    counts = made_up.typical_counts(stats.betabinom(pilot, *shape), 60)
    fit = bpe.fit(bpe.Votes.from_counts(counts, pilot, groups=np.arange(60) % 2))
    solved = fit.accuracy([1, 2, 3, 4, 5, 12, 13, 64], metric="pass@n").to_numpy()
    np.testing.assert_allclose(solved[..., :1], fit.accuracy([1]), atol=1e-9)
    assert np.diff(solved, axis=-1).min() > -1e-9


def test_with_four_samples_the_easy_questions_say_nothing_of_the_hard_ones():
    hard = np.repeat([0, 1], [20, 10])
    lower = []
    for easy in ([10, 30, 930], [100, 370, 500]):
        votes = bpe.Votes.from_counts(np.append(hard, np.repeat([2, 3, 4], easy)), 4)
        lower.append(bpe.fit(votes).summary([64], metric="pass@n")["lower"][64])
    # Nearly all of the 2% that were not solved may be beyond solving.
    np.testing.assert_allclose(lower, 0.98, atol=0.005)


def test_the_luck_of_a_few_members_does_not_spoil_a_pass_at_n_that_is_all_but_certain():
    rng, missed = np.random.default_rng(0), []
    for _ in range(6):
        rates = rng.beta(10, 7, (600, 1)) + np.linspace(-0.15, 0.15, 5)
        fit = bpe.fit(bpe.Votes.from_correct(rng.random((600, 5)) < rates), draws=200)
        missed.append(1 - fit.summary([64], metric="pass@n")["mean"][64])
    # The truth is under one in a billion.
    assert np.mean(missed) < 0.002
