import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_pe as bpe
from bayes_pe.cli import main
from bayes_pe.forecast.pairing import match
from tests import made_up


def counts(seed=0):
    """Two samples of one distribution."""
    return stats.betabinom.rvs(10, 2, 1, size=(2, 300), random_state=np.random.default_rng(seed))


def histogram(counts):
    """With its rows in no order."""
    table = {"correct": range(11), "n": 10, "examples": np.bincount(counts, minlength=11)}
    return pd.DataFrame(table).iloc[[3, 9, 0, 10, 5, 1, 8, 2, 7, 4, 6]]


def saved(table, path):
    bpe.fit(bpe.read_votes(table), "pe").save(path)
    return bpe.load(path)


def written(table, path):
    table.to_csv(path.with_suffix(".csv"), index=False)
    return str(path.with_suffix(".csv"))


ROUTES = {
    "frame": lambda table, path: bpe.read_votes(table),
    "file": lambda table, path: bpe.read_votes(written(table, path)),
    "stream": lambda table, path: bpe.read_tally(written(table, path)),
    "part": lambda table, path: bpe.read_votes(table).take(slice(250)),
    "pickled fit": lambda table, path: pickle.loads(
        pickle.dumps(bpe.fit(bpe.read_votes(table), "pe"))
    ),
    "saved fit": saved,
    "written out": lambda table, path: bpe.Votes.from_counts(
        np.repeat(range(11), table.sort_index()["examples"]), 10
    ),
}


@pytest.mark.parametrize("route", ROUTES)
def test_histograms_are_unpaired_and_cannot_be_mixed(route, tmp_path):
    both = {
        n: ROUTES[route](histogram(k), tmp_path / n) for n, k in zip("ab", counts(), strict=True)
    }
    with pytest.warns(bpe.DecisionWarning, match="compared unpaired"):
        result = bpe.compare(both, model="pe")
    assert not result.paired
    assert abs(np.corrcoef(result._decision.draws[:, 0].T)[0, 1]) < 0.1
    with pytest.raises(bpe.InputError, match=r"which example is which|rows|Votes"):
        bpe.mix(both)


def test_the_commands_do_not_pair_histograms(tmp_path, capsys):
    files = [written(histogram(k), tmp_path / n) for n, k in zip("ab", counts(), strict=True)]
    assert main(["compare", *files, "--model", "pe"]) == 0
    assert "unpaired, because a histogram" in capsys.readouterr().err
    assert main(["mix", *files]) == 2
    assert "cannot be in one mix, because a histogram" in capsys.readouterr().err


def test_two_histograms_of_one_distribution_seldom_have_a_winner():
    """Either wins at 95% in one pair of 20. Paired in their order, one wins in three pairs of 4."""
    winners = [
        bpe.compare(
            {n: bpe.read_votes(histogram(k)) for n, k in zip("ab", counts(seed), strict=True)},
            model="pe",
        ).winner()
        for seed in range(40)
    ]
    assert sum(winner is not None for winner in winners) <= stats.binom.isf(0.001, 40, 0.1)


def test_a_histogram_pairs_with_no_table():
    first = counts()[0]
    assert "histogram" in match(bpe.Votes.from_counts(first, 10), bpe.read_votes(histogram(first)))


def test_rows_in_their_given_order_pair_and_sorted_ones_do_by_their_ids():
    a, b = counts()
    ids = [f"q{row}" for row in range(300)]
    for rows, own in ((a, b), {}), ((np.sort(a), b), {}), (np.sort([a, b]), {"ids": ids}):
        found = match(*(bpe.Votes.from_counts(k, 10, **own) for k in rows))
        np.testing.assert_array_equal(found, [range(300)] * 2)
    few = bpe.Votes.from_counts([1, 2, 3, 5], 5)
    np.testing.assert_array_equal(match(few, few), [range(4)] * 2)


def test_ids_that_repeat_do_not_outrank_the_truth():
    right, ids = made_up.table(made_up.beta_rates(40), 3), ["x", "y"] * 20
    a, b = (bpe.Votes.from_correct(right, truth=np.arange(40) % m, ids=ids) for m in (2, 3))
    assert match(a, b) == "their truths differ"


def test_the_numbers_of_a_members_rows_are_not_matched_with_another_tables_ids(tmp_path):
    right = made_up.table(made_up.beta_rates(50), 3)
    files = [written(pd.DataFrame({"correct": right[:, j]}), tmp_path / f"m{j}") for j in range(3)]
    numbered = bpe.Votes.from_correct(right, ids=np.arange(1, 51))
    np.testing.assert_array_equal(match(bpe.read_votes(files), numbered), [range(50)] * 2)
