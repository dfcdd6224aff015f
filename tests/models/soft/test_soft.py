import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr
from sklearn.metrics import roc_auc_score

import bayes_pe as bpe
from bayes_pe.forecast.recipe import Recipe
from bayes_pe.models.soft.model import SoftModel
from tests import made_up

MARGINS = made_up.margins(3000)


@pytest.fixture(scope="module")
def fit():
    return bpe.fit(bpe.Votes.from_probabilities(*made_up.soft_members(MARGINS, 8)), rule="soft")


def test_the_forecast_follows_the_true_curve_past_the_pilot():
    margins = made_up.margins(120_000)
    fit = bpe.fit(bpe.Votes.from_probabilities(*made_up.soft_members(margins, 8)), rule="soft")
    truth = [ndtr(np.sqrt(n) * margins).mean() for n in (1, 2, 8, 200)]
    np.testing.assert_allclose(fit.summary([1, 2, 8, 200])["mean"], truth, atol=0.012)
    gain = fit.gain(8, 200)
    assert 0.01 < gain["lower"] < truth[3] - truth[2] < gain["upper"] < 0.07
    assert fit.check().passed


def test_the_prior_does_not_overstate_the_gain_of_normal_margins(fit):
    """The pilot's noise is kept in the likelihood, and its scores are put on the true curve."""
    own, sizes = fit._study.posterior, np.array([8, 200])

    def true_curve(sizes):
        return ndtr(0.5 / np.sqrt(0.6**2 + 1 / sizes))

    curves = replace(own.model.curves, means=np.tile(true_curve(own.model.curves.sizes), (2, 1)))
    model = SoftModel(curves, own.model.metric, own.model.rule)
    draws = replace(own, model=model, sample=Recipe().sample(model, own.tally)).draws
    gain = np.diff(curves.link.inverse(model.linked(draws, sizes))).mean()
    assert gain == pytest.approx(np.diff(true_curve(sizes))[0], abs=0.005)


def test_auc_on_a_rare_class_is_not_pulled_below_what_the_pilot_shows():
    """Members give most examples 0, and some of the 24 positives seldom more."""
    truth, gaps = np.arange(400) < 24, []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        rates = np.where(truth, rng.beta(0.6, 0.4, 400), rng.beta(0.1, 5, 400))
        p = (rng.random((400, 12)) < rates[:, None]) * rng.uniform(0.2, 1, (400, 12))
        fit = bpe.fit(bpe.Votes.from_probabilities(p, truth.astype(int)), metric="auc", draws=100)
        gaps.append(float(fit.accuracy([12]).mean()) - roc_auc_score(truth, p.mean(axis=1)))
    assert -0.028 < np.mean(gaps) < 0.005


def test_one_members_log_loss_varies_as_its_zeros_do():
    rng, truth = np.random.default_rng(0), np.arange(2000) % 2
    rates = made_up.typical(stats.uniform(0.02, 0.08), 30)
    right = np.where(rng.random((2000, 30)) < rates, 0, 0.8)
    votes = bpe.Votes.from_probabilities(np.abs(1 - truth[:, None] - right), truth)
    draws = bpe.fit(votes, metric="log_loss").accuracy([1], members="one")
    losses = rates * -np.log(np.finfo(float).eps) - (1 - rates) * np.log(0.8)
    assert float(draws.mean()) == pytest.approx(losses.mean(), rel=0.05)
    assert float(draws.std()) == pytest.approx(losses.std(), rel=0.25)
    assert draws.to_numpy().min() > 0


def test_a_few_members_zeros_do_not_inflate_the_mean_log_loss():
    rng, truth = np.random.default_rng(0), np.arange(1000) % 2
    right = np.where(rng.random((1000, 5)) < [0.1, 0.02, 0, 0, 0], 0, 0.6)
    votes = bpe.Votes.from_probabilities(np.abs(1 - truth[:, None] - right), truth)
    found = float(bpe.fit(votes, metric="log_loss").accuracy([5]).mean())
    assert found == pytest.approx(-np.log(right.mean(axis=1)).mean(), abs=0.1)


def test_scores_of_the_probabilities_follow_a_large_simulated_ensemble(fit):
    p, truth = made_up.soft_members(MARGINS, 300, seed=1)
    mean = p.mean(axis=1)
    expected = {
        "brier": np.mean((mean - truth) ** 2),
        "log_loss": -np.log(np.where(truth, mean, 1 - mean)).mean(),
        "auc": roc_auc_score(truth, mean),
    }
    for metric, value in expected.items():
        row = fit.summary([300], metric=metric).iloc[0]
        assert row["lower"] < value < row["upper"] < row["lower"] + 0.06


def test_log_loss_falls_as_more_members_give_the_truth_a_chance():
    rng, truth = np.random.default_rng(0), np.arange(1000) % 2
    counts = made_up.typical_counts(stats.betabinom(5, 2, 1.5), 1000)
    right = rng.permuted(np.arange(5) < counts[:, None], axis=1)
    votes = bpe.Votes.from_probabilities(1.0 * (right == truth[:, None]), truth)
    fit = bpe.fit(votes, metric="log_loss")
    for size in (1, 2, 40):
        k = np.arange(size + 1)
        expected = stats.betabinom.pmf(k, size, 2, 1.5) @ -np.log(np.maximum(k / size, 2.2e-16))
        row = fit.summary([size]).iloc[0]
        assert row["lower"] < expected < row["upper"]
    assert row["upper"] < 0.75 * fit._study.as_cast(fit._study.ask())


def test_members_that_are_certain_vote_as_hard_ones_do():
    rates = made_up.beta_rates(10_000)
    votes = bpe.Votes.from_probabilities(made_up.table(rates, 10), np.ones(10_000, int))
    expected = [made_up.binomial_majority(rates, n).mean() for n in (1, 2, 3, 4, 51)]
    found = bpe.fit(votes, rule="soft").summary([1, 2, 3, 4, 51])["mean"]
    np.testing.assert_allclose(found, expected, atol=0.02)
    assert found[2] - found[1] == pytest.approx(0, abs=0.003)


def test_thresholds_that_print_alike_have_fits_of_their_own():
    truth = np.arange(1000) % 10 == 0
    normal = made_up.typical(stats.norm, 1000)[:, None]
    p = np.exp(
        np.random.default_rng(0).normal(-4.7 + 2 * truth[:, None] + 0.8 * normal, 0.3, (1000, 6))
    )
    votes = bpe.Votes.from_probabilities(p.clip(0, 1), truth.astype(int))
    fit = bpe.fit(votes, rule="soft", threshold=0.006, draws=100)
    for threshold in (0.006, 0.014):
        expected = np.mean((p.mean(axis=1) > threshold) == truth)
        found = float(fit.accuracy([6], threshold=threshold).mean())
        assert found == pytest.approx(expected, abs=0.02)


def test_one_set_of_draws_gives_accuracy_cost_and_groups():
    fit = bpe.fit(made_up.soft_votes(groups=np.arange(400) % 2), rule="soft", by="none")
    accuracy = fit.accuracy([3, 50])
    np.testing.assert_allclose(1 - fit.accuracy([3, 50], metric={0: 1}), accuracy, atol=1e-6)
    np.testing.assert_allclose(fit.accuracy([50]), accuracy[..., 1:])
    overall = fit.by_group([50]).loc[("(overall)", 50), "mean"]
    assert overall == pytest.approx(float(accuracy[..., 1].mean()), abs=1e-6)


def test_many_small_groups_do_not_pull_the_whole_down():
    votes = made_up.soft_votes(1200, 7, groups=np.arange(1200) % 120)
    with warnings.catch_warnings(action="error", category=bpe.ConvergenceWarning):
        table = bpe.fit(votes, rule="soft", engine="quadrature").by_group([7])
    assert table.loc[("(overall)", 7), "mean"] == pytest.approx(
        votes.accuracy(rule="soft"), abs=0.01
    )


def test_members_that_differ_widen_the_interval_and_one_ensemble_more_so():
    p, truth = made_up.soft_members(MARGINS, 40, lean=0.3)
    fit = bpe.fit(bpe.Votes.from_probabilities(p, truth), rule="soft")
    alone = ((p > 0.5) == truth[:, None]).mean(axis=0).std()
    assert float(fit.accuracy([1], members="one").std()) == pytest.approx(alone, rel=0.15)
    assert float(fit.accuracy([1]).std()) == pytest.approx(alone / np.sqrt(40), rel=0.25)
    assert float(fit.accuracy([1], members="these").std()) < 0.5 * alone / np.sqrt(40)


def test_copies_of_an_example_in_one_cluster_count_once():
    p, truth = made_up.soft_members(MARGINS[:200], 6)
    rows = np.arange(200).repeat(6)
    both = (
        bpe.Votes.from_probabilities(p, truth),
        bpe.Votes.from_probabilities(p[rows], truth[rows], clusters=rows),
    )
    for members in ("fresh", "these"):
        once, copied = (
            float(
                bpe.fit(v, metric="brier", member_uncertainty=False)
                .accuracy([3], members=members)
                .std()
            )
            for v in both
        )
        assert copied == pytest.approx(once, rel=0.1)


def test_a_test_set_adds_its_own_noise_to_a_loss(fit):
    p, truth = made_up.soft_members(MARGINS, 8)
    expected = np.std((p.mean(axis=1) - truth) ** 2) * np.sqrt(1 / 50 + 1 / 3000)
    found = float(fit.accuracy([8], metric="brier", test_size=50).std())
    assert found == pytest.approx(expected, rel=0.1)


def test_the_guard_warns_where_small_subsets_do_not_foretell_the_whole():
    # One member in 24 is sure and right; the rest are faintly wrong, and outweigh it only together.
    p = np.full((600, 24), 0.477)
    p[np.arange(600), np.random.default_rng(0).integers(24, size=600)] = 1
    votes = bpe.Votes.from_probabilities(p, np.ones(600, int))
    fit = bpe.fit(votes, rule="soft", engine="quadrature")
    assert "misfit" in made_up.codes(fit)
    assert not fit.check().passed


def test_either_kind_of_fit_answers_for_the_other():
    votes = made_up.soft_votes()
    soft, hard = bpe.fit(votes, rule="soft"), bpe.fit(votes)
    assert hard.summary([21], rule="soft").equals(soft.summary([21]))
    assert soft.summary([21], rule="plurality").equals(hard.summary([21]))
    assert "hard_votes" in made_up.codes(hard) - made_up.codes(soft)
    assert hard.to_dict([3], rule="soft")["model"] == "soft"
    assert "different_rules" in made_up.codes(bpe.compare({"soft": soft, "hard": hard}))
    with pytest.raises(bpe.InputError, match="model of its own"):
        bpe.fit(votes, "pe", rule="soft")
    with pytest.raises(bpe.InputError, match="tally keeps only counts"):
        bpe.fit(votes.tally(), rule="soft")


def test_each_examples_chance_follows_its_margin(fit):
    chances = fit.by_example(100)["chance"]
    assert np.corrcoef(chances, ndtr(10 * MARGINS))[0, 1] > 0.65


@pytest.mark.parametrize("metric", ["accuracy", "f1", "brier", "auc"])
def test_a_comparison_pairs_soft_votes_on_their_examples(metric):
    margins = made_up.margins(1800)
    tables = {
        name: bpe.Votes.from_probabilities(*made_up.soft_members(margins + gain, 12, seed))
        for seed, (name, gain) in enumerate({"old": 0, "new": 0.25}.items())
    }
    result = bpe.compare(tables, 5, rule="soft", metric=metric)
    widths = np.diff(result.summary()[["lower", "upper"]])
    difference = result.differences().iloc[0]
    assert result.winner() == "new"
    assert difference["upper"] - difference["lower"] < 0.75 * np.hypot(*widths)


@pytest.mark.parametrize(("examples", "members"), [(1, 1), (3, 2), (40, 1), (40, 3)])
def test_tiny_pilots_give_wide_finite_intervals(examples, members):
    votes = made_up.soft_votes(examples, members)
    for metric in ("accuracy", "log_loss", "brier"):
        table = bpe.fit(votes, rule="soft", metric=metric).summary([1, 99], members="one")
        assert np.isfinite(table[["mean", "lower", "upper"]]).all(axis=None)
        assert (table["upper"] - table["lower"] > 0.02).all()
