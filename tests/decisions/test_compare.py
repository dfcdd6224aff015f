import json

import numpy as np
import pytest
from scipy import stats

import bayes_pe as bpe
from tests import made_up

RATES = made_up.beta_rates(1000, 0.6, 0.3)
A, B = made_up.table(RATES, 15, 1), made_up.table(RATES * 0.92, 15, 2)
IDS = np.array([f"q{row}" for row in range(1000)])


def votes(table, rows=slice(None), **options):
    return bpe.Votes.from_correct(table[rows], ids=IDS[rows], **options)


def width(result):
    row = result.differences().iloc[0]
    return row["upper"] - row["lower"]


@pytest.fixture(scope="module")
def paired():
    return bpe.compare({"a": votes(A), "b": votes(B)})


@pytest.mark.parametrize(("members", "size"), [("these", 15), ("these", 1), ("fresh", 1)])
def test_the_paired_interval_has_the_paired_standard_error(members, size):
    # Neither is an urn, whose fit estimates the mean by more than the mean and has its own error.
    first, second = made_up.table(RATES * 0.92, 15, 1), made_up.table(RATES * 0.85, 15, 2)
    credit = [t.mean(axis=1) if size == 1 else 1.0 * (t.sum(axis=1) > 7) for t in (first, second)]
    gaps = credit[0] - credit[1]
    tables = {"a": votes(first, anonymous=True), "b": votes(second, anonymous=True)}
    seeds = range(5 if members == "fresh" else 1)
    results = [bpe.compare(tables, size, members=members, seed=seed) for seed in seeds]
    assert results[0].differences()["mean"].iloc[0] == pytest.approx(gaps.mean(), abs=0.002)
    assert np.mean([width(result) for result in results]) == pytest.approx(
        2 * 1.645 * stats.sem(gaps), rel=0.25
    )


def test_rows_are_matched_by_id_in_any_order(paired):
    shuffled = bpe.compare(
        {"a": votes(A), "b": votes(B, np.random.default_rng(0).permutation(1000))}
    )
    assert shuffled.paired
    assert width(shuffled) == pytest.approx(width(paired), rel=0.01)
    assert paired.winner() == "a"


def test_different_rows_are_unpaired_and_say_so(paired):
    with pytest.warns(bpe.DecisionWarning, match="unpaired, because most of their ids differ"):
        apart = bpe.compare(
            {"a": votes(A), "b": bpe.Votes.from_correct(B, ids=np.char.add(IDS, "x"))}
        )
    assert not apart.paired
    assert width(apart) > 2 * width(paired)
    assert "partly_paired" in made_up.codes(bpe.compare({"a": votes(A), "b": votes(B, slice(990))}))


def test_rows_with_other_truths_are_not_paired_by_position():
    first = made_up.two_class_votes()
    assert not bpe.compare({"a": first, "b": first.take(np.roll(np.arange(800), 1))}).paired


def test_an_ensemble_compared_with_itself_has_no_winner():
    result = bpe.compare({"a": votes(A), "again": votes(A)}, [5, 101])
    assert result.winner(0.6) is None
    np.testing.assert_allclose(result.summary()["prob_best"], 0.5)
    np.testing.assert_allclose(
        result.differences()[["mean", "prob_equivalent"]], [[0, 1]] * 2, atol=1e-9
    )


def test_regret_and_the_chance_of_being_best_agree_with_the_difference(paired):
    table, gap = paired.summary(), paired.differences().iloc[0]
    assert table["prob_best"]["a"] == pytest.approx(gap["prob_a_better"])
    assert np.diff(table["expected_regret"])[0] == pytest.approx(gap["mean"])
    assert json.loads(json.dumps(paired.to_dict()))["best"]["ensemble"] == "a"


@pytest.fixture(scope="module")
def rivals():
    shapes = {"strong": (3, 1), "diverse": (13, 7)}
    return {
        name: bpe.fit(
            bpe.Votes.from_counts(made_up.typical_counts(stats.betabinom(25, *ab), 8000), 25), "pe"
        )
        for name, ab in shapes.items()
    }


def test_diverse_members_overtake_strong_ones_where_the_true_curves_cross(rivals):
    sizes = np.arange(1, 1001, 2)
    lead = stats.betabinom.sf(sizes // 2, sizes, 13, 7) - stats.betabinom.sf(
        sizes // 2, sizes, 3, 1
    )
    row = bpe.compare(rivals).overtakes().iloc[0]
    assert (row["ahead"], row["behind"]) == ("diverse", "strong")
    assert row["size"] == pytest.approx(sizes[lead > 0][0], rel=0.25)
    assert row["paper_rule"] == np.ceil((1 - 1 / 21) / (1 / 5 - 1 / 21))


def test_a_budget_buys_the_best_ensemble_and_size(rivals):
    costs = {"strong": 10, "diverse": 1}
    assert bpe.compare(rivals, costs=costs, budget=200).best == ("diverse", 199)
    assert bpe.compare(rivals, costs=1, budget=9).best == ("strong", 9)
    stated = bpe.compare(rivals, {"strong": 3, "diverse": 51}, costs=costs).summary()
    assert stated[["size", "cost"]].to_numpy().tolist() == [[3, 30], [51, 51]]


def test_pluralities_are_paired_too():
    chances = made_up.answer_chances(400, 5)
    tables = {str(s): made_up.plurality_votes(chances, 16, seed=s, anonymous=True) for s in (1, 2)}
    result = bpe.compare(tables, 32)
    apart = bpe.compare({name: table.tally() for name, table in tables.items()}, 32)
    assert width(result) < 0.85 * width(apart)
    assert result.winner(0.99) is None


def test_bad_arguments_are_named(rivals):
    for options, words in [
        ({"sizes": {"strong": 3}}, "must name each"),
        ({"sizes": 5, "budget": 9, "costs": 1}, "not both"),
        ({"budget": 9}, "needs the cost"),
    ]:
        with pytest.raises(bpe.InputError, match=words):
            bpe.compare(rivals, **options)
    with pytest.raises(bpe.InputError, match="two or more"):
        bpe.compare({"a": rivals["strong"]})


def test_the_draws_are_joint_and_labelled_by_ensemble(paired):
    draws = paired.accuracy()
    assert draws.dims == ("chain", "draw", "ensemble")
    assert draws["size"].values.tolist() == [15, 15]
    lead = draws.sel(ensemble="a") - draws.sel(ensemble="b")
    won = [table.sum(axis=1) > 7 for table in (A, B)]
    assert float(lead.mean()) == pytest.approx(won[0].mean() - won[1].mean(), abs=0.015)
    assert float(lead.quantile(0.95) - lead.quantile(0.05)) == pytest.approx(width(paired))
    assert paired.idata["predictions"]["accuracy"].equals(draws)


def test_several_sizes_are_a_dimension_of_the_draws_and_unequal_ones_a_coordinate(paired):
    draws = bpe.compare(paired.fits, [1, 101]).accuracy()
    assert draws.dims == ("chain", "draw", "ensemble", "size")
    assert float(draws.sel(ensemble="b", size=1).mean()) == pytest.approx(B.mean(), abs=0.01)
    unequal = bpe.compare(paired.fits, {"a": 1, "b": 101}).accuracy()
    assert unequal["size"].values.tolist() == [1, 101]
    assert float(unequal.sel(ensemble="a").mean()) == pytest.approx(A.mean(), abs=0.01)
