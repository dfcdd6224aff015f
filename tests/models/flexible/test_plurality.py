import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize

import bayes_pe as bpe
from bayes_pe.models.flexible.model import PluralityModel
from tests import made_up

CHANCES = made_up.answer_chances(12_000, 6)


@pytest.fixture(scope="module")
def fit():
    return bpe.fit(made_up.plurality_votes(CHANCES, 8, anonymous=True))


def test_it_forecasts_a_plurality_that_counts_alone_would_miss(fit):
    sizes = [1, 8, 64, 1000]
    truth = [made_up.simulated_plurality(CHANCES, size, 20) for size in sizes]
    table = fit.summary(sizes)
    # Far past the pilot, one pilot's luck is worth over a point.
    others = [
        bpe.fit(made_up.plurality_votes(CHANCES, 8, seed=s, anonymous=True)) for s in (1, 2, 3)
    ]
    means = [own.summary(sizes)["mean"] for own in (fit, *others)]
    np.testing.assert_allclose(np.mean(means, axis=0), truth, atol=0.025)
    assert truth[2] - table["plug_in"].iloc[2] > 0.15
    # Two wrong votes agree with chance (a + 1)/(5a + 1) under a Dirichlet(a) on five answers.
    assert fit._study.posterior.draws["wrong_agreement"].mean() == pytest.approx(
        1.5 / 3.5, abs=0.02
    )


def test_a_strict_majority_and_pass_at_n_follow_the_right_answers_share(fit):
    table, rates = fit.summary([9, 32], rule="majority"), CHANCES[:, 0]
    truth = [made_up.binomial_majority(rates, size).mean() for size in (9, 32)]
    np.testing.assert_allclose(table["mean"], truth, atol=0.025)
    np.testing.assert_allclose(
        table["pass_at_n"], [1 - np.mean((1 - rates) ** n) for n in (9, 32)], atol=0.015
    )


def test_the_curve_is_smooth_where_the_exact_sum_gives_way_to_the_normal(fit):
    for rule in ({}, {"ties": "wrong"}):
        assert (
            np.abs(np.diff(fit.summary([63, 64, 65, 256, 257], **rule)["mean"])[[0, 1, 3]]).max()
            < 0.003
        )


def test_per_example_chances_are_calibrated_and_flag_examples_that_get_worse(fit):
    table = fit.by_example(301)
    wins = CHANCES.argmax(axis=1) == 0
    for low in (0, 0.25, 0.5, 0.75):
        among = table["chance"].between(low, low + 0.25).to_numpy()
        assert wins[among].mean() == pytest.approx(table["chance"][among].mean(), abs=0.08)
    assert wins[table["worse"]].mean() < 0.3 < 0.7 < wins[~table["worse"]].mean()


def test_answers_that_never_repeat_lose_to_a_rare_right_one():
    right = made_up.table(np.full(400, 0.2), 8)
    given = np.where(right, "gold", np.arange(right.size).reshape(right.shape).astype(str))
    fit = bpe.fit(
        bpe.Votes.from_predictions(given, ["gold"] * 400, open_ended=True, anonymous=True)
    )
    assert fit.summary([128])["mean"].iloc[0] > 0.9


def test_wrong_answers_that_are_spread_evenly_are_seen_to_be():
    chances = np.tile([0.16] + [0.84 / 9] * 9, (1500, 1))
    fit = bpe.fit(made_up.plurality_votes(chances, 16, anonymous=True))
    assert fit.accuracy(16).mean() == pytest.approx(
        made_up.simulated_plurality(chances, 16), abs=0.025
    )
    assert fit._study.posterior.draws["wrong_agreement"].mean() == pytest.approx(1 / 9, abs=0.006)


def test_failures_cast_no_vote_unless_they_count_as_wrong():
    chances = np.tile([0.7, 0.3], (1500, 1))
    fit = bpe.fit(made_up.plurality_votes(chances, 12, failing=0.5, anonymous=True))
    skipped = fit.summary([25], rule="majority")["mean"].iloc[0]
    cast = np.arange(26)
    truth = stats.binom.pmf(cast, 25, 0.5) @ [made_up.binomial_majority(0.7, n) for n in cast]
    assert skipped == pytest.approx(truth, abs=0.04)
    counted = fit.summary([25], rule="majority", abstain="wrong")["mean"].iloc[0]
    assert counted == pytest.approx(made_up.binomial_majority(0.35, 25), abs=0.02)


def test_with_two_answers_it_is_the_binary_model():
    votes = made_up.two_class_votes()
    np.testing.assert_array_equal(
        *(bpe.fit(votes, m).accuracy(25) for m in ("plurality", "flexible"))
    )


def test_the_papers_model_says_that_it_scores_a_strict_majority(fit):
    pe = bpe.fit(fit._study.votes, "pe")
    assert "strict_majority" in made_up.codes(pe)
    assert "strict majority" in pe.accuracy(9).attrs["rule"]
    with pytest.raises(bpe.InputError, match="model='auto'"):
        pe.summary([9], rule="plurality")


def test_the_order_of_an_examples_votes_never_matters():
    given = made_up.answers(CHANCES[:200], 8)
    shuffled = np.random.default_rng(0).permuted(given, axis=1)
    first, second = (
        bpe.fit(bpe.Votes.from_predictions(t, [0] * 200, anonymous=True)) for t in (given, shuffled)
    )
    np.testing.assert_array_equal(first.accuracy(32), second.accuracy(32))


def voters(chances, members=15, examples=3000):
    return made_up.plurality_votes(
        np.resize(chances, (examples, len(chances[0]))), members, anonymous=True
    )


KINDS = {
    "even over eight": [[0.35] + [0.65 / 7] * 7],
    "two equal rivals": [[0.37, 0.315, 0.315, 0, 0, 0]],
    "three equal rivals": [[0.31, 0.23, 0.23, 0.23, 0, 0]],
    "a strong rival on hard examples only": [[0.25, 0.65] + [0.025] * 4, [0.5] + [0.1] * 5],
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_shape_of_wrong_answers_is_forecast_at_and_far_beyond_the_pilot(kind):
    fit, chances = bpe.fit(voters(KINDS[kind], examples=30_000)), np.array(KINDS[kind])
    truth = np.array([made_up.simulated_plurality(chances, n, 200_000) for n in (15, 64)])
    table = fit.summary([15, 64], ci_prob=0.99)
    assert np.all(np.abs(table["mean"] - truth) < [0.015, 0.035])
    assert np.all((table["lower"] - 0.002 < truth) & (truth < table["upper"] + 0.002))
    assert fit.gain(15, 64)["mean"] == pytest.approx(truth[1] - truth[0], abs=0.025)
    assert "misfit" not in made_up.codes(fit)


@pytest.mark.parametrize("kind", KINDS)
def test_the_engine_starts_from_the_mode_that_bfgs_finds(kind):
    tally = voters(KINDS[kind]).tally().regroup(groups=False, classes=False)
    density = PluralityModel(tally).fast_density(tally)

    def depth(z):
        value, gradient = density.evaluate(z[:, None])
        return -value[0], -gradient[:, 0]

    with np.errstate(all="ignore"):
        found = minimize(depth, 0 * density.mode, jac=True, method="BFGS")
    assert depth(density.mode)[0] < found.fun + 1


def test_four_equal_rivals_are_not_taken_for_a_leader_and_three_runners_up():
    chances = np.array([0.25] + [0.75 / 4] * 4 + [0] * 5)
    fit = bpe.fit(made_up.typical_plurality_votes(chances, 2000, 32), draws=250)
    truth = made_up.simulated_plurality(chances[None], 256, 100_000)
    # A leader would cost 30 points.
    row = fit.summary([256], 0.95).iloc[0]
    assert row["mean"] == pytest.approx(truth, abs=0.06)
    assert row["lower"] < truth < row["upper"]


def test_groups_with_different_rivals_get_their_own():
    chances = np.resize([[0.35, 0.59] + [0.015] * 4, [0.35] + [0.13] * 5], (4800, 6))
    votes = made_up.plurality_votes(chances, 12, anonymous=True, groups=["a", "b"] * 2400)
    truth = [made_up.simulated_plurality(chances[[g]], 12, 100_000) for g in (0, 1)]
    np.testing.assert_allclose(bpe.fit(votes).by_group([12])["mean"][:2], truth, atol=0.04)


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([list("abc")], {}),
        ([["a"], ["b"], ["c"]] * 10, {}),
        ([list("aaaa")] * 30, {"open_ended": True}),
        ([list("bcde")] * 30, {"open_ended": True}),
        ([["[invalid]"] * 4] * 29 + [list("abca")], {}),
        ([["a", "[invalid]", "[invalid]"]] * 30, {}),
        ([list("aabc" * 50)] * 30, {}),
    ],
)
def test_the_smallest_and_most_extreme_tables_give_a_forecast_near_their_own_score(rows, options):
    votes = bpe.Votes.from_predictions(rows, ["a"] * len(rows), anonymous=True, **options)
    fit = bpe.fit(votes, engine="hmc")
    table = fit.summary([1, len(rows[0]), 300, 10**6])
    assert (
        (table["lower"] >= 0) & (table["lower"] <= table["upper"]) & (table["upper"] <= 1)
    ).all()
    assert table["mean"].iloc[0] == pytest.approx(
        votes.accuracy(1), abs=0.1 if len(rows) > 1 else 0.3
    )
    assert fit.by_example(300)["chance"].between(0, 1 + 1e-9).all()


@pytest.mark.parametrize("classes", [2, 6])
def test_examples_that_get_no_vote_are_wrong_in_the_limit_too(classes):
    answers, truth = made_up.panel([0.85] * 8, 300, classes)
    answers = answers.astype(object)
    answers[:90] = "[invalid]"
    fit = bpe.fit(bpe.Votes.from_predictions(answers, truth, anonymous=True), engine="hmc")
    limit = float(fit.idata["posterior"]["limit"].mean())
    assert limit == pytest.approx(0.7, abs=0.03)
    assert limit == pytest.approx(float(fit.accuracy(100_000).mean()), abs=0.005)
