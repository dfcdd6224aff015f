"""One answer, whichever way it is asked for."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import bayes_pe as bpe
from tests import made_up


def leaning(seed, classes=2, examples=300, members=25, rare=0.5):
    """Weak members, each of which leans to some class, as random subspaces do."""
    rng = np.random.default_rng(seed)
    truth = np.where(rng.random(examples) < rare, 0, rng.integers(1, classes, examples))
    truth[:classes] = np.arange(classes)
    lean = rng.normal(0, 1.5, (classes, members))
    right = rng.random((examples, members)) < expit(
        rng.normal(0.4, 0.7, (examples, 1)) + (lean - lean.mean(axis=0))[truth]
    )
    other = (truth[:, None] + rng.integers(1, classes, right.shape)) % classes
    return np.where(right, truth[:, None], other), truth


@settings(max_examples=10)
@given(
    st.integers(0, 1000),
    st.sampled_from([(2, 0.5), (2, 0.02), (3, 0.3)]),
    st.sampled_from([("auto", "auto"), ("auto", "none"), ("pe", "auto")]),
)
def test_accuracy_is_one_less_unit_cost_the_mean_of_recalls_and_an_even_threshold(seed, kind, how):
    classes, rare = kind
    answers, truth = leaning(seed, classes, members=9, rare=rare)
    fit = bpe.fit(bpe.Votes.from_predictions(answers, truth), how[0], by=how[1])
    for sizes, members in (([1, 8, 101], "fresh"), ([1, 8], "these")):

        def draws(sizes=sizes, members=members, **asked):
            return fit.accuracy(sizes, members=members, **asked).to_numpy()

        accuracy = draws()
        np.testing.assert_allclose(1 - draws(metric={0: 1}), accuracy, atol=1e-6)
        if classes == 2:
            np.testing.assert_allclose(draws(threshold=0.5), accuracy, atol=1e-6)
        recalls = np.array([draws(metric=f"recall:{c}").mean(axis=(0, 1)) for c in range(classes)])
        shares = np.bincount(truth) / len(truth)
        np.testing.assert_allclose(shares @ recalls, accuracy.mean(axis=(0, 1)), atol=0.003)
        table = fit.by_group(sizes, members=members)["mean"]
        np.testing.assert_allclose(table[: recalls.size], recalls.ravel(), atol=1e-9)
        np.testing.assert_allclose(table["(overall)"], accuracy.mean(axis=(0, 1)), atol=1e-6)


def test_what_is_asked_of_fit_does_not_change_the_default_models_draws():
    votes = bpe.Votes.from_predictions(*leaning(0, rare=0.02))
    plain, asked = (bpe.fit(votes, metric=m) for m in ("accuracy", "recall"))
    np.testing.assert_array_equal(plain.accuracy(101), asked.accuracy(101, metric="accuracy"))


@settings(max_examples=3)
@given(st.integers(0, 1000))
def test_one_blank_vote_in_7500_moves_no_forecast(seed):
    answers, truth = leaning(seed)
    blanked = answers.astype(object)
    blanked[seed % 300, seed % 25] = ""
    fits = [
        bpe.fit(bpe.Votes.from_predictions(t, truth, missing="abstain")) for t in (answers, blanked)
    ]
    assert [fit.to_dict([1])["model"] for fit in fits] == ["flexible", "plurality"]
    whole, less = (fit.accuracy([1, 24, 101, 1001]).to_numpy().reshape(-1, 4) for fit in fits)
    error = whole.std(axis=0) * np.sqrt(sum(1 / fit.diagnostics["ess"] for fit in fits))
    assert np.all(np.abs(whole.mean(axis=0) - less.mean(axis=0)) < 0.003 + 2 * error)


def test_classes_that_the_fit_merged_keep_their_own_recall():
    truth = np.arange(1500) % 3
    rates = np.array([0.9, 0.6, 0.3])[truth]
    answers = np.where(made_up.table(rates, 11), truth[:, None], (truth[:, None] + 1) % 3)
    fit = bpe.fit(bpe.Votes.from_predictions(answers, truth, anonymous=True), draws=200)
    table = fit.by_group([11], ci_prob=0.995).iloc[:3]
    expected = made_up.binomial_majority(rates[:3], 11)
    np.testing.assert_allclose(table["mean"], expected, atol=0.03)
    assert (table["upper"] - table["lower"]).max() < 0.12
