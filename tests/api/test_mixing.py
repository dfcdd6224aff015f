import json
import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy import stats

import bayes_pe as bpe
from bayes_pe.cli import main
from bayes_pe.compat import heavy
from bayes_pe.decisions.mix import search
from bayes_pe.engines.gibbs import Chains
from benchmarks import mixing as made
from tests import made_up

EVEN = {"a": 32, "b": 32}


@pytest.fixture(autouse=True, scope="module")
def _closed_plots():
    yield
    pyplot.close("all")


def graded(*rates, votes=8, seed=0, **options):
    rng, options = np.random.default_rng(seed), {"anonymous": True, **options}
    tables = (rng.random((len(own), votes)) < own.reshape(len(own), -1) for own in rates)
    return dict(zip("abcdef", (bpe.Votes.from_correct(t, **options) for t in tables), strict=False))


def specialists():
    rates = np.tile([0.9, 0.35], 100)
    return graded(rates, rates[::-1], costs=100, anonymous=False)


@pytest.fixture(scope="module")
def mixed():
    return bpe.mix(specialists())


def holds(row, truth):
    """Within about three standard deviations, of an interval that says something."""
    return abs(row["mean"] - truth) < row["upper"] - row["lower"] < 0.15


def assert_forecast_at_four_times_the_pilots(kind, **options):
    rng = np.random.default_rng(3)
    chances = made.made_up(kind, 600, rng)
    result = bpe.mix(dict(zip("ab", made.cast(chances, 8, rng), strict=True)), **options)
    assert holds(result.summary(EVEN).iloc[0], made.simulated(chances, (32, 32), rng, 20_000))
    assert result.check()["passed"].all()


@pytest.mark.parametrize("kind", ["identical", "complementary"])
def test_made_up_families_are_forecast_at_four_times_their_pilots(kind):
    assert_forecast_at_four_times_the_pilots(kind)


@pytest.mark.parametrize("kind", ["shared wrong", "own wrong"])
def test_families_with_a_favourite_wrong_answer_warn_and_are_still_forecast(kind):
    # Their chains disagree at the default number of draws too, which takes far longer to find.
    with pytest.warns(bpe.ConvergenceWarning):
        assert_forecast_at_four_times_the_pilots(kind, draws=150)


@pytest.mark.parametrize(
    ("make", "asked"),
    [
        (lambda seed: made_up.urn_votes(150, 8, seed), {}),
        (lambda seed: made_up.two_class_votes(examples=150, members=5 + seed), {"metric": "f1"}),
        (
            lambda seed: made_up.two_class_votes(examples=150, members=5 + seed),
            {"metric": {"ill": 5}, "threshold": 0.3},
        ),
    ],
)
def test_a_family_alone_gets_the_draws_of_fit(make, asked):
    found = bpe.mix({"a": make(0), "b": make(1)}, **asked)
    fit = bpe.fit(make(1), **asked)
    draws = found.accuracy({"b": 64}).values[..., 0]
    np.testing.assert_allclose(np.sort(draws), np.sort(fit.accuracy([64]).values[..., 0]))
    columns = ["mean", "lower", "upper"]
    np.testing.assert_allclose(found.summary({"b": 64})[columns], fit.summary([64])[columns])


def test_a_mix_that_is_nearly_one_family_is_near_its_fit_where_the_joint_model_is_not():
    pilots = graded(*np.random.default_rng(0).beta(3, 2, (2, 400)))
    result = bpe.mix(pilots)
    # States in which every hit rate is too low stand for a joint model that errs.
    chances = result._decision.chances.copy()
    chances[:, 0] *= 0.85
    chances[:, 1] = 1 - chances[:, 0]
    posterior = replace(result._decision, chances=chances)
    wanted = bpe.fit(pilots["a"]).summary([64]).iloc[0]
    assert posterior.modelled((63, 1)).estimate.mean < wanted["mean"] - 0.04
    found = posterior.forecast((63, 1))
    assert found.estimate.mean == pytest.approx(wanted["mean"], abs=0.015)
    assert np.ptp(found.interval(0.9)) == pytest.approx(wanted["upper"] - wanted["lower"], rel=0.2)


def test_the_search_goes_by_the_fits_where_the_joint_model_errs():
    rates = np.random.default_rng(0).beta(3, 2, 400)
    result = bpe.mix(graded(rates, 0.85 * rates))
    swapped = replace(result._decision, chances=result._decision.chances[::-1])
    assert search.search(swapped, 1, None, None, None).best.counts == (1, 0)


def test_two_pilots_of_one_family_mix_as_the_family_votes_and_err_together():
    rates = made_up.typical(stats.beta(1.2, 0.8), 500)
    pilots = graded(rates, rates, votes=9)
    result = bpe.mix(pilots)
    assert holds(result.summary(EVEN).iloc[0], made_up.binomial_majority(rates, 63).mean())
    draws = result.accuracy([{"a": 9}, {"b": 9}]).values.reshape(-1, 2)
    won = [votes.right().sum(axis=1) > 4 for votes in pilots.values()]
    assert np.corrcoef(draws.T)[0, 1] == pytest.approx(np.corrcoef(won)[0, 1], abs=0.2)


def test_the_diagnostics_are_arvizs_of_the_draws_that_are_reported():
    mixed = bpe.mix(graded(*[made_up.beta_rates(100, 1, 0.7)] * 2))
    arviz, idata, found = heavy("arviz"), mixed.idata, mixed.diagnostics
    draws = idata["predictions"]["accuracy"]
    np.testing.assert_array_equal(draws, mixed.accuracy())
    np.testing.assert_allclose(draws.mean(["chain", "draw"]), mixed.summary()["mean"])
    np.testing.assert_array_equal(idata["posterior"]["p"], mixed.accuracy([{"a": 1}, {"b": 1}]))
    mixes = draws.sel(composition=["a=8,b=8", "a=32,b=32"]).to_dataset()
    assert found["r_hat"] == pytest.approx(float(arviz.rhat(mixes)["accuracy"].max()), abs=1e-3)
    assert found["ess"] == pytest.approx(float(arviz.ess(mixes)["accuracy"].min()), rel=0.05)
    assert found["r_hat"] <= 1.01
    assert found["ess"] >= 400
    assert set(found["families"]) == {"a", "b"}
    assert not {"r_hat", "low_ess"} & set(made_up.codes(mixed))


def test_chains_that_never_move_are_run_on_and_then_warned_of(monkeypatch):
    monkeypatch.setattr(Chains, "sweep", lambda self: None)
    with pytest.warns(bpe.ConvergenceWarning):
        result = bpe.mix(specialists(), draws=200)
    assert {"r_hat", "low_ess"} <= set(made_up.codes(result))
    assert result.diagnostics["r_hat"] > 1.02
    assert result.diagnostics["effort"] > 1


def test_unrelated_mixes_have_independent_draws_under_one_seed():
    rates = np.tile([0.9, 0.35], 100)
    first, second = (
        bpe.mix(graded(rates, rates[::-1], seed=seed, anonymous=False))
        .accuracy([EVEN, {"a": 9}])
        .values.reshape(-1, 2)
        for seed in (1, 2)
    )
    # The chains' own autocorrelation is taken out, which would add to the chance correlation.
    steps = np.diff(first, axis=0), np.diff(second, axis=0)
    assert np.abs(np.corrcoef(*steps, rowvar=False)[:2, 2:]).max() < 0.2


def test_the_luck_of_named_members_widens_the_interval_as_their_spread_says():
    skill = np.linspace(0.45, 0.85, 8) * np.ones((500, 1))
    widths = []
    for anonymous in (True, False):
        row = bpe.mix(graded(skill, skill, anonymous=anonymous)).summary({"a": 1}).iloc[0]
        widths.append(row["upper"] - row["lower"])
    student = 2 * stats.t.ppf(0.95, 7) * stats.sem(skill[0])
    assert widths[0] < student / 2
    assert widths[1] == pytest.approx(student, rel=0.25)


def test_weights_metrics_and_a_threshold_are_honoured():
    truth = np.arange(1200) % 4 == 0
    rates, weights = np.where(truth, 0.4, 0.9), np.where(truth, 3.0, 1.0)
    pilots = graded(rates, rates, truth=truth * 1)
    recall = bpe.mix(pilots, metric="recall:1", threshold=0.3).summary({"a": 5, "b": 4}).iloc[0]
    assert recall["mean"] == pytest.approx(stats.binom.sf(2, 9, 0.4), abs=0.06)
    weighted = bpe.mix(graded(rates, rates, weights=weights)).summary({"a": 1}).iloc[0]
    assert holds(weighted, 0.65)
    strong = graded(np.full(600, 0.95), truth=truth[:600] * 1)["a"]
    cheapest = bpe.mix({"a": pilots["a"].take(slice(600)), "b": strong}, metric={1: 5})
    assert cheapest.best(size=3).counts == {"a": 0, "b": 3}


def test_copies_of_an_example_in_one_cluster_add_no_certainty():
    rates = np.tile([0.02, 0.98, 0.98], 20).repeat(5)
    row = bpe.mix(graded(rates, rates, clusters=np.arange(300) // 5)).summary(EVEN).iloc[0]
    wanted = np.diff(stats.beta.interval(0.9, 40.5, 20.5))[0]
    assert row["upper"] - row["lower"] == pytest.approx(wanted, rel=0.15)


def test_members_that_take_turns_to_be_wrong_fail_the_check_with_one_warning():
    turns = (np.arange(200)[:, None] + np.arange(8)) % 8 < 5
    pilots = {"a": bpe.Votes.from_correct(turns), "b": bpe.Votes.from_correct(turns[::-1])}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = bpe.mix(pilots)
        result.summary(EVEN)
    assert [w.category for w in caught].count(bpe.MisfitWarning) == 1
    assert result.check()["observed"].tolist() == pytest.approx([1, 1, 1])
    assert "mix_misfit" in [note.code for note in result.notes]


def test_the_best_mix_of_specialists_uses_both_within_the_budget(mixed):
    best = mixed.best(budget=0.01, prices={"a": 2e-6, "b": 1e-6})
    a, b = best.counts.values()
    assert best.cost == pytest.approx(2e-4 * a + 1e-4 * b)
    assert best.cost <= 0.01 + 1e-12
    assert 0.3 < a / best.size < 0.7
    assert best.summary()["prob_best_better"].iloc[1:].min() > 0.99
    assert best.uncorrected == pytest.approx(mixed.summary(best.counts)["mean"].iloc[0])


def test_the_best_of_many_coins_gets_no_credit_for_the_search():
    gaps = []
    for seed in range(3):
        coins = np.random.default_rng(seed).integers(2, size=(5, 60))
        best = bpe.mix(graded(*coins, votes=3)).best(size=5)
        gaps.append(best.uncorrected - best.mean)
    assert np.mean(gaps) > 0.02


@settings(max_examples=10)
@given(st.lists(st.floats(1e-4, 1), min_size=2, max_size=5), st.integers(1, 300))
def test_every_candidate_can_be_deployed_within_its_limits(costs, size):
    each = np.full((1, len(costs)), 1 / size)
    assert {sum(counts) for counts in search._candidates(each, True, False)} == {size}
    tried = np.array(search._candidates(np.vstack([each, costs]), False, True))
    assert tried.min() >= 0
    assert tried.sum(axis=1).min() >= 1
    assert tried.sum(axis=1).max() <= size
    assert (tried @ costs).max() <= 1 + 1e-9


def test_draws_are_joint_and_match_the_table(mixed):
    asked = [{"a": 20, "b": 3}, {"a": 22, "b": 3}]
    draws, table = mixed.accuracy(asked), mixed.summary(asked, ci_prob=0.5)
    assert draws.dims == ("chain", "draw", "composition")
    assert draws.quantile(0.25, ["chain", "draw"]).values == pytest.approx(table["lower"], abs=1e-3)
    assert draws.diff("composition").std() < 0.5 * draws.std()


def test_the_same_seed_a_file_and_a_pickle_give_the_same_answers(mixed, tmp_path):
    mixed.save(tmp_path / "mix.nc")
    loaded = bpe.load(tmp_path / "mix.nc")
    for other in (loaded, pickle.loads(pickle.dumps(mixed)), bpe.mix(specialists())):
        pd.testing.assert_frame_equal(other.summary(EVEN), mixed.summary(EVEN))
    assert loaded.diagnostics == mixed.diagnostics
    assert loaded.to_dict() == json.loads(json.dumps(mixed.to_dict(), allow_nan=False))
    assert float(loaded.idata["posterior"]["p"].mean()) == pytest.approx(0.625, abs=0.03)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: m.summary({"c": 3}), "some of the families"),
        (lambda m: m.summary([]), "some of the families"),
        (lambda m: m.summary({"a": 0}), "size must be a whole number from 1"),
        (lambda m: m.summary({"a": 2.5}), "count of a"),
        (lambda m: m.best(budget=1), "buys no member"),
        (lambda m: m.best(budget=1, costs={"a": 0, "b": 1}), "costs nothing"),
        (lambda m: m.best(budget=1, costs={"a": 1}), "costs must name each"),
        (lambda m: bpe.mix({"a": specialists()["a"]}), "two or more"),
        (lambda m: bpe.mix({n: v.tally() for n, v in specialists().items()}), "a is a Tally"),
        (lambda m: bpe.mix(specialists(), draws=3), "draws must be"),
        (lambda m: bpe.mix(specialists(), rule="soft"), "not a soft vote"),
        (lambda m: bpe.mix(specialists(), metric="pass@n"), "not pass@n"),
        (lambda m: bpe.mix(specialists(), metric="f1"), "two known classes"),
    ],
)
def test_bad_arguments_are_refused_with_the_way_out(mixed, call, words):
    with pytest.raises(bpe.InputError, match=words):
        call(mixed)


def test_the_page_opens_with_the_decision_and_the_legend_covers_nothing(mixed):
    best = mixed.best(size=9)
    assert str(best).startswith("For 9 members, use {a} of a and {b} of b.".format(**best.counts))
    ax = best.plot()
    ax.figure.canvas.draw()
    assert not ax.get_legend().get_window_extent().overlaps(ax.bbox)


def test_the_command_gives_the_librarys_answer_and_reads_what_it_saved(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    for name, votes in specialists().items():
        pd.DataFrame(votes.right() * 1).add_prefix("m").to_csv(f"{name}.csv", index=False)
    flags = "--budget 9 --costs a=1,b=2 --json --save m.nc"
    assert main(["mix", "a.csv", "b.csv", *flags.split()]) == 0
    wanted = bpe.load("m.nc").best(budget=9, costs={"a": 1, "b": 2})
    assert json.loads(capsys.readouterr().out) == wanted.to_dict()
    assert main(["mix", "m.nc", "--counts", "a=3,b=4", "--counts", "a=7", "-o", "out.csv"]) == 0
    assert "Of these 2, use 3 of a and 4 of b." in capsys.readouterr().out
    assert pd.read_csv("out.csv")["composition"].tolist() == ["a=3,b=4", "a=7"]
    for words in ("a.csv", "m.nc a.csv", "m.nc --ties wrong", "m.nc --size 3 --counts a=1"):
        assert main(["mix", *words.split()]) == 2
