"""Each candidate's posterior, and the recommendation that rests on them."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

import bayes_pe as bpe
from bayes_pe.compat import heavy
from bayes_pe.decisions.prune import selection
from bayes_pe.decisions.prune.search import Search
from bayes_pe.decisions.prune.urns import Urn
from tests import made_up

SAVED = Path(__file__).parents[2] / "storage" / "saved"


def unlike(rows, seed=0):
    return bpe.Votes.from_correct(
        np.random.default_rng(seed).random((rows, 13)) < [0.85] * 5 + [0.55] * 8
    )


@pytest.fixture(scope="module")
def result():
    return bpe.prune(unlike(3000))


def test_the_recommendation_is_set_against_the_best_candidate(result):
    assert result.members() == [0, 1, 2, 3, 4]
    table = result.candidates()
    assert table.loc[("smooth", 3), "prob_within"] > 0.9
    assert table.loc[("smooth", 3), "prob_near_best"] < 0.01


def test_the_tables_intervals_and_probabilities_are_those_of_the_draws(result):
    draws, table = result.accuracy(), result.candidates(0.8)
    assert draws.dims == ("chain", "draw", "candidate")
    assert draws["size"].to_numpy().tolist() == table.index.get_level_values("size").tolist()
    np.testing.assert_allclose(
        draws.quantile([0.1, 0.9], ("chain", "draw")).T, table[["lower", "upper"]]
    )
    within = (draws >= draws.sel(candidate="all") - 0.01).mean(("chain", "draw"))
    np.testing.assert_allclose(within, table["prob_within"])


def test_the_draws_are_joint_as_a_bootstrap_of_the_examples_is():
    votes, subsets = unlike(1500), {"a": [0, 1, 5], "b": [0, 1, 6], "c": [7, 8, 9]}
    results = (bpe.prune(votes, 1, subsets=subsets, seed=seed) for seed in range(8))
    draws = np.array([result.accuracy().sel(candidate=list(subsets)) for result in results])
    credit = [votes.right()[:, members].sum(axis=1) >= 2 for members in subsets.values()]
    np.testing.assert_allclose(np.corrcoef(draws.reshape(-1, 3).T), np.corrcoef(credit), atol=0.1)


def test_arviz_takes_the_candidates(result):
    az, idata = heavy("arviz"), result.idata
    assert {"p[smooth 5]", "psi[all]"} <= set(az.summary(idata).index)
    az.plot_forest(idata, var_names=["p", "psi"], combined=True)
    pyplot.close("all")
    right, point = unlike(3000).right()[:, :5], idata["constant_data"].sel(candidate="smooth 5")
    rho = np.corrcoef(right.T)[np.triu_indices(5, 1)].mean()
    assert point["sneath_sokal_rho"] == pytest.approx(rho)
    row = bpe.prune(unlike(20_000), [5]).candidates().loc[("smooth", 5)]
    assert (row["urn"], row["plug_in"]) == pytest.approx(
        [stats.binom.sf(2, 5, 0.85)] * 2, abs=0.005
    )


def test_selection_flatters_neither_p_nor_the_candidates_fit():
    rows = []
    for seed in range(30):
        flips = np.random.default_rng(seed).integers(2, size=(100, 50))
        result = bpe.prune(bpe.Votes.from_correct(flips), [9], subsets={"any": [0]}, seed=seed)
        row = result.candidates().loc[("smooth", 9)]
        fitted = result.fit(9, model="pe").summary([9])["mean"].item()
        rows.append({"fit": fitted, **row[["p", "p_mean", "urn", "plug_in"]]})
    means = pd.DataFrame(rows).mean()
    assert means["p"] > 0.54
    assert means["p_mean"] == pytest.approx(0.5, abs=0.015)
    assert means[["fit", "urn", "plug_in"]].tolist() == pytest.approx([0.5] * 3, abs=0.035)


@pytest.mark.parametrize(("p", "psi"), [(0.7, 0.2), (0.6, -0.06)])
def test_a_named_subsets_intervals_hold_the_urn_that_made_its_votes(p, psi):
    rng, held = np.random.default_rng(0), []
    for _ in range(100):
        counts = bpe.polya_eggenberger(6, p, psi).rvs(400, random_state=rng)
        table = rng.permuted(np.arange(6) < counts[:, None], axis=1)
        votes = bpe.Votes.from_correct(table)
        row = bpe.prune(votes, 1, subsets={"a": range(5)})._decision.named[0].urn.row(0.9)
        held.append(
            [row["p_lower"] < p < row["p_upper"], row["psi_lower"] < psi < row["psi_upper"]]
        )
    assert np.mean(held, axis=0) == pytest.approx([0.9, 0.9], abs=0.07)


def test_members_chosen_for_diversity_show_a_negative_psi():
    rng = np.random.default_rng(0)
    counts = bpe.polya_eggenberger(3, 0.65, -0.15).rvs(1500, random_state=rng)
    diverse = rng.permuted(np.arange(3) < counts[:, None], axis=1)
    alike = rng.random((1500, 9)) < rng.beta(1.2, 0.8, (1500, 1))
    result = bpe.prune(bpe.Votes.from_correct(np.hstack([alike, diverse])), 3)
    psi = result.idata["posterior"]["psi"].sel(candidate="smooth 3")
    assert result.members(3) == [9, 10, 11]
    assert psi.quantile(0.005) < -0.15 < psi.quantile(0.995) < 0


def test_allowing_for_the_choice_among_sizes_makes_the_advice_hold_more_often(monkeypatch):
    def votes(rows, seed):
        rng = np.random.default_rng(seed)
        return bpe.Votes.from_correct(rng.random((rows, 60)) < rng.beta(3, 1.5, (rows, 1)))

    def regret():
        # The members are alike, so a subset's true score depends on its size alone.
        sizes = np.array([bpe.prune(votes(200, seed)).recommended.size for seed in range(40)])
        scores = stats.betabinom.sf(sizes // 2, sizes - (sizes == 60), 3, 1.5)
        scores[sizes == 60] = stats.betabinom.sf(29, 59, 3, 1.5)
        return np.mean(scores.max() - scores)

    allowed = regret()
    monkeypatch.setattr(selection, "OWN_SPREAD", 1e3)
    assert allowed < 0.7 * regret()


def test_a_choice_that_is_not_sure_says_so():
    with pytest.warns(bpe.DecisionWarning, match="only the likeliest"):
        result = bpe.prune(unlike(40), within=0.001)
    chances = result.candidates()["prob_near_best"]
    assert chances[result.recommended.name, result.recommended.size] == chances.max() < 0.9


@pytest.mark.parametrize(
    "options", [{}, {"subsets": {"é": [0, 3]}, "metric": {"1": 3}, "budget": 9}]
)
def test_a_loaded_result_is_the_same_result_and_never_searches(options, tmp_path, monkeypatch):
    chances, extras = made_up.answer_chances(90, 3), {"clusters": [f"c{i // 3}" for i in range(90)]}
    votes = made_up.plurality_votes(chances, 7, 0.1, weights=np.arange(1, 91), costs=2.5, **extras)
    result = bpe.prune(votes, **options)
    result.save(tmp_path / "first.nc")
    text = repr(result)
    monkeypatch.setattr(Search, "run", None)
    bpe.load(tmp_path / "first.nc").save(tmp_path / "second.nc")
    loaded = bpe.load(tmp_path / "second.nc")
    assert (loaded.to_dict(), repr(loaded)) == (result.to_dict(), text)
    assert loaded.accuracy().equals(result.accuracy())
    assert "p" in heavy("arviz").from_netcdf(tmp_path / "second.nc")["posterior"]


def test_a_saved_result_opens_with_the_draws_that_it_holds():
    saved = heavy("arviz").from_netcdf(SAVED / "v3-pruning.nc")["predictions"]["accuracy"]
    loaded = bpe.load(SAVED / "v3-pruning.nc").accuracy()
    np.testing.assert_allclose(loaded.mean(("chain", "draw")), saved.mean(("chain", "draw")))


def test_a_result_pickled_by_the_first_release_keeps_its_members():
    old = pickle.loads(gzip.decompress((SAVED / "v1-pruning.pkl.gz").read_bytes()))
    result = old["result"]
    assert result.members() == old["members"]
    assert "earlier_advice" in made_up.codes(result)
    np.testing.assert_allclose(
        result.summary()[["mean", "lower", "upper"]], old["figures"], atol=1e-5
    )
    assert result.accuracy().sizes["candidate"] == len(result.candidates())


def test_the_interval_for_p_allows_for_which_members_the_search_happened_to_pick():
    # Once the vote is nearly always right, a greedy search adds members almost at random.
    skills, held = np.random.default_rng(0).uniform(0.6, 0.95, 30), []
    for seed in range(120):
        rng = np.random.default_rng(seed)
        votes = bpe.Votes.from_correct(rng.random((400, 30)) < skills)
        kept = bpe.prune(votes, 15, method="greedy")._decision.path[0]
        true = skills[list(kept.members)].mean()
        rows = (urn.row(0.9) for urn in (kept.urn, Urn.of(kept.fair_votes(), 0)))
        held.append([row["p_lower"] < true < row["p_upper"] for row in rows])
    widened, alone = np.mean(held, axis=0)
    assert alone < 0.8 <= widened
