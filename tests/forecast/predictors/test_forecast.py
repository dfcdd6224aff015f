import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import bayes_pe as bpe
from tests import made_up


@pytest.fixture(scope="module")
def fit():
    return bpe.fit(made_up.urn_votes())


@pytest.fixture(scope="module")
def classes():
    return bpe.fit(made_up.two_class_votes())


def test_the_same_seed_gives_the_same_draws_whatever_else_is_asked(fit):
    again = bpe.fit(made_up.urn_votes())
    np.testing.assert_allclose(
        again.accuracy([501, 25]).sel(size=[25]), fit.accuracy(25), atol=1e-12
    )
    assert not np.allclose(bpe.fit(made_up.urn_votes(), seed=1).accuracy(25), fit.accuracy(25))


def test_these_members_at_full_size_have_jeffreys_posterior(fit):
    right = round(fit._study.votes.accuracy() * 600)
    draws = fit.accuracy(15, members="these").to_numpy().ravel()
    assert stats.kstest(draws, stats.beta(right + 0.5, 600.5 - right).cdf).pvalue > 0.001
    with pytest.raises(bpe.InputError, match="at most 15 votes"):
        fit.summary([17], members="these")


def test_these_members_with_very_many_patterns_keep_the_standard_error():
    votes = made_up.plurality_votes(made_up.answer_chances(6000, 8), 40)
    assert len(votes.tally().patterns.cell) > 4000
    draws, accuracy = bpe.fit(votes).accuracy(40, members="these"), votes.accuracy()
    assert draws.mean() == pytest.approx(accuracy, abs=0.001)
    assert draws.std() == pytest.approx(np.sqrt(accuracy * (1 - accuracy) / 6000), rel=0.12)


def test_a_test_set_adds_binomial_noise(fit):
    plain, tested = fit.accuracy(25), fit.accuracy(25, test_size=100)
    assert tested.var() == pytest.approx(
        float(plain.var() + (plain * (1 - plain)).mean() / 100), rel=0.12
    )
    np.testing.assert_allclose(100 * tested, np.round(100 * tested), atol=1e-9)


def test_member_uncertainty_at_size_one_is_the_standard_error_over_members():
    rng = np.random.default_rng(0)
    table = rng.random((5000, 30)) < expit(rng.normal(1, 1, (5000, 1)) + rng.normal(0, 0.5, 30))
    fit = bpe.fit(bpe.Votes.from_correct(table))
    members, examples = table.mean(axis=0).var(ddof=1) / 30, table.mean(axis=1).var() / 5000
    assert fit.accuracy(1).std() == pytest.approx(np.sqrt(members + examples), rel=0.12)
    row = fit.uncertainty(1).iloc[0]
    assert row["from_members"] > 0.9
    assert 90 <= row["more_members"] < 150
    assert np.isnan(row["more_examples"])

    counts = bpe.fit(bpe.Votes.from_counts(table.sum(axis=1), 30))
    assert counts.accuracy(1).std() == pytest.approx(np.sqrt(examples), rel=0.12)
    assert "no_member_uncertainty" in made_up.codes(counts) - made_up.codes(fit)


def test_the_extra_examples_that_it_asks_for_do_halve_the_interval():
    fit = bpe.fit(made_up.urn_votes(anonymous=True))
    more = int(fit.uncertainty(15)["more_examples"].iloc[0])
    larger = bpe.fit(made_up.urn_votes(600 + more, anonymous=True))
    assert larger.accuracy(15).std() / fit.accuracy(15).std() == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("members", ["fresh", "these"])
@pytest.mark.parametrize(
    ("metric", "weights", "errors"),
    [
        ("accuracy", (0.2, 0.8), False),
        ("balanced_accuracy", (0.5, 0.5), False),
        ("recall:ill", (1, 0), False),
        ({"ill": 5, "well": 1}, (1.0, 0.8), True),
    ],
)
def test_each_metric_weighs_the_recall_of_each_class(classes, members, metric, weights, errors):
    recalls = made_up.binomial_majority(np.array([0.45, 0.9]), 9)
    draws = classes.accuracy(9, metric=metric, members=members)
    assert abs(draws.mean() - (1 - recalls if errors else recalls) @ weights) < 3 * draws.std()
    assert draws.std() < 0.06


@pytest.mark.parametrize("model", ["auto", "pe"])
def test_a_threshold_trades_one_class_for_the_other(model):
    fit = bpe.fit(made_up.two_class_votes(), model, threshold=0.3, positive="ill")
    table = fit.by_group([11])["mean"]
    assert table["ill", 11] == pytest.approx(stats.binom.sf(3, 11, 0.45), abs=0.05)
    assert table["well", 11] == pytest.approx(stats.binom.cdf(3, 11, 0.1), abs=0.01)
    assert table["(balanced)", 11] == pytest.approx((table["ill", 11] + table["well", 11]) / 2)


def test_a_small_group_borrows_from_the_others():
    groups = np.repeat(["a", "b", "c", "d", "tiny"], [300, 300, 300, 300, 3])
    table = made_up.table(made_up.beta_rates(1203), 11)
    table[-3:] = np.arange(11) < 4
    pooled = bpe.fit(bpe.Votes.from_correct(table, groups=groups)).by_group([1])
    alone = bpe.fit(bpe.Votes.from_correct(table[-3:])).summary([1])
    assert alone["mean"].iloc[0] + 0.04 < pooled["mean"]["tiny", 1] < pooled["mean"]["a", 1]
    assert pooled["examples"]["(overall)", 1] == 1203


def test_repeating_rows_in_a_cluster_adds_no_certainty():
    # Members that differ by just as much as chance usually makes them.
    tables = [made_up.table(made_up.beta_rates(600), 15, seed) for seed in range(101)]
    table = sorted(tables, key=lambda own: own.mean(axis=0).var())[50]
    repeated = bpe.Votes.from_correct(table.repeat(5, axis=0), clusters=np.arange(3000) // 5)
    clustered, fit = (bpe.fit(v, draws=1500) for v in (repeated, bpe.Votes.from_correct(table)))
    found, single = (f.uncertainty(15).iloc[0] for f in (clustered, fit))
    repeated_sd, single_sd = (row["sd"] * row["from_examples"] ** 0.5 for row in (found, single))
    assert repeated_sd == pytest.approx(single_sd, rel=0.08)
    # Repeated votes also look like differences between members, which errs on the wide side.
    assert single["sd"] < found["sd"] < 1.25 * single["sd"]


def test_weights_shift_the_forecast_and_their_scale_does_not():
    table = made_up.table(np.repeat([0.9, 0.3], 400), 9)
    weights = np.repeat([1.0, 3.0], 400)
    first, second = (
        bpe.fit(bpe.Votes.from_correct(table, weights=weights * s)).summary([1]) for s in (1, 1e4)
    )
    assert first["mean"].iloc[0] == pytest.approx(0.45, abs=0.02)
    np.testing.assert_allclose(first, second, atol=0.003)


def test_examples_may_have_different_numbers_of_votes():
    sizes = np.arange(1, 30)
    counts = np.hstack([made_up.typical_counts(stats.betabinom(n, 4, 2), 300) for n in sizes])
    fit = bpe.fit(bpe.Votes.from_counts(counts, sizes.repeat(300)))
    assert fit.accuracy(51).mean() == pytest.approx(stats.betabinom.sf(25, 51, 4, 2), abs=0.02)
    assert fit.check().passed


@pytest.mark.parametrize("model", ["auto", "pe"])
def test_an_examples_chance_is_its_posterior_predictive(model):
    table = bpe.fit(made_up.urn_votes(5000), model).by_example(51)
    expected = stats.betabinom.sf(25, 51, 4 + table["right"], 2 + 15 - table["right"])
    np.testing.assert_allclose(table["chance"], expected, atol=0.02 if model == "pe" else 0.07)


def test_a_gain_is_the_difference_within_each_draw(fit):
    before, after = fit.accuracy([8, 64]).transpose("size", ...).to_numpy()
    gain = fit.gain(8, 64, ci_prob=0.8)
    np.testing.assert_allclose(
        gain, [np.mean(after - before), *np.quantile(after - before, [0.1, 0.9])]
    )
    truth = stats.betabinom.sf(31, 63, 4, 2) - stats.betabinom.sf(3, 7, 4, 2)
    assert fit.gain(8, 64, 0.99)["lower"] < truth < fit.gain(8, 64, 0.99)["upper"]
    assert fit.gain(8, 8).tolist() == [0, 0, 0]


def test_the_gain_over_the_pilot_is_in_the_page_and_the_record(fit):
    (row,), gain = fit.to_dict([5, 101])["gain"], fit.gain(15, 101)
    assert row == {"size": 101, "over": 15, **gain.to_dict()}
    words = " ".join(fit.page([5, 101]).text().split())
    assert f"the pilot's 15 to 101 changes accuracy by {100 * gain['mean']:+.1f} points" in words
    assert fit.to_dict([15])["gain"] == []


def test_examples_of_next_to_no_weight_count_for_nothing():
    table, weights = made_up.table(np.repeat([0.9, 0.3], 400), 9), np.repeat([1, 1e-200], 400)
    fit = bpe.fit(bpe.Votes.from_correct(table, weights=weights, groups=weights < 1))
    for members in ("fresh", "these"):
        assert fit.accuracy(1, members=members).mean() == pytest.approx(0.9, abs=0.02)


def test_a_cost_of_next_to_nothing_buys_any_size(fit):
    assert fit.recommend_size(cost=1e-320, budget=1).max_size == 1_000_000


def test_costs_give_a_cost_at_each_size():
    table = bpe.fit(made_up.urn_votes(costs=np.arange(15.0))).summary([10, 100])
    assert table["cost"].tolist() == [70, 700]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit: fit.summary([0]), "sizes"),
        (lambda fit: fit.summary([5], ci_prob=90), "ci_prob"),
        (lambda fit: fit.summary([5], members="all"), "members"),
        (lambda fit: fit.summary([5], metric="recall"), "true class"),
        (lambda fit: fit.summary([5], test_size=0), "test_size"),
        (lambda fit: fit.summary([5], test_size=10**20), "test_size can be at most"),
        (lambda fit: fit.gain(0, 5), "size and to"),
        (lambda fit: made_up.urn_votes(weights=np.full(600, 1e-200)), "divide them"),
        (lambda fit: fit.by_group([5]), "groups="),
        (lambda fit: bpe.fit(np.ones((3, 3))), "from_correct"),
        (lambda fit: bpe.fit(fit._study.votes, "beta"), "'flexible'"),
        (lambda fit: bpe.fit(fit._study.votes, engine="quadrature"), "cannot run"),
        (lambda fit: bpe.fit(fit._study.votes, priors={"p": 1}), "priors"),
        (lambda fit: bpe.fit(fit._study.votes, by="group"), "needs groups"),
        (lambda fit: bpe.fit(fit._study.tally).by_example(5), "read_votes"),
    ],
)
def test_a_bad_argument_is_named_with_the_way_out(fit, call, words):
    with pytest.raises(bpe.InputError, match=words):
        call(fit)
