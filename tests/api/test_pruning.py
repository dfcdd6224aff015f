import itertools
import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

import bayes_pe as bpe
from bayes_pe.decisions.prune import METHODS


def population(rows, members=30, seed=0):
    """Two classes, examples that differ in difficulty, and members that improve with position."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(rows) < 0.3).astype(int)
    ease = rng.normal(size=(rows, 1)) + np.linspace(-0.5, 1.5, members)
    right = ease + rng.logistic(size=ease.shape) > 0
    return np.where(right, truth[:, None], 1 - truth[:, None]), truth


def codes(result):
    return {note.code for note in result.notes}


@pytest.fixture(scope="module")
def votes():
    return bpe.Votes.from_predictions(*population(600), members=[f"m{j}" for j in range(30)])


@pytest.fixture(scope="module")
def result(votes):
    return bpe.prune(votes, [11, 3, 5, 3])


def test_the_summary_has_a_row_for_each_size(votes, result):
    summary = result.summary()
    assert summary.index.name == "size"
    assert summary.index.tolist() == [3, 5, 11]
    for size, row in summary.iterrows():
        assert result.names(size) == [f"m{j}" for j in result.members(size)]
        assert row["uncorrected"] == pytest.approx(votes.select(result.members(size)).accuracy())
        assert row["random"] == pytest.approx(votes.accuracy(size))
        assert row["lower"] < result.summary(0.5).loc[size, "lower"] < row["mean"] < row["upper"]
    assert result.baseline == pytest.approx(np.mean(votes.truth == 0))


def test_the_same_seed_gives_the_same_output_whatever_other_sizes_are_asked(votes, result):
    assert bpe.prune(votes, [3, 5, 11]).to_dict() == result.to_dict()
    pd.testing.assert_frame_equal(bpe.prune(votes, 5).summary(), result.summary().loc[[5]])
    other = bpe.prune(votes, 5, seed=1)
    assert other.members(5) == result.members(5)
    assert other.summary().loc[5, "mean"] != result.summary().loc[5, "mean"]


def test_the_best_of_coin_flippers_are_forecast_to_flip_coins():
    rows = []
    for seed in range(100):
        flips = np.random.default_rng(seed).integers(2, size=(100, 50))
        rows.append(bpe.prune(bpe.Votes.from_correct(flips), [9], seed=seed).summary().loc[9])
    table = pd.DataFrame(rows)
    assert table["uncorrected"].mean() > 0.68
    assert table["mean"].mean() == pytest.approx(0.5, abs=0.02)
    assert ((table["lower"] <= 0.5) & (table["upper"] >= 0.5)).sum() >= 80
    assert (table["upper"] - table["lower"]).mean() < 0.25
    assert (table["prob_beats_random"] > 0.9).mean() < 0.15


def test_the_interval_holds_the_chosen_subsets_score_on_new_examples():
    # The interval holds 90%. With fewer pilots, or fewer new examples, chance crosses the bounds.
    answers, truth = population(400_000)
    right, errors, held = np.ascontiguousarray(truth == answers.T), [], []
    for seed in range(1, 501):
        result = bpe.prune(bpe.Votes.from_predictions(*population(150, seed=seed)), [5])
        row = result.summary().loc[5]
        true = np.mean(right[result.members(5)].sum(axis=0, dtype=np.int8) >= 3)
        errors.append([row["mean"] - true, row["uncorrected"] - true])
        held.append(row["lower"] <= true <= row["upper"])
    corrected, uncorrected = np.mean(errors, axis=0)
    assert abs(corrected) < 0.012 < 0.03 < uncorrected
    assert 0.85 <= np.mean(held) <= 0.99


def test_copies_in_a_cluster_do_not_leak_into_the_forecast():
    tables = np.random.default_rng(0).integers(2, size=(6, 60, 80)).repeat(10, axis=1)

    def mean_row(**options):
        results = (bpe.prune(bpe.Votes.from_correct(flips, **options), 9) for flips in tables)
        return pd.DataFrame([result.summary().loc[9] for result in results]).mean()

    leaked, fair = mean_row(), mean_row(clusters=np.repeat(np.arange(60), 10))
    assert fair["lower"] < 0.5 < min(fair["upper"], leaked["lower"])


def test_weights_decide_who_is_chosen():
    table = [[1, 0]] * 30 + [[0, 1]] * 20
    assert bpe.prune(bpe.Votes.from_correct(table), 1).members(1) == [0]
    weighted = bpe.prune(bpe.Votes.from_correct(table, weights=[1] * 30 + [6] * 20), 1)
    assert weighted.members(1) == [1]
    assert weighted.summary().loc[1, "uncorrected"] == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("metric", "name", "mean"),
    [
        ("accuracy", "quiet", 0.9),
        ("balanced_accuracy", "keen", 0.9),
        ("recall:ill", "keen", 1.0),
        ({"ill": 20}, "keen", 0.18),
        ({"well": 20}, "quiet", 0.1),
    ],
)
def test_the_metric_decides_who_is_chosen(metric, name, mean):
    truth = ["ill"] * 20 + ["well"] * 180
    answers = {"loud": ["ill"] * 200, "quiet": ["well"] * 200, "keen": ["ill"] * 56 + truth[56:]}
    result = bpe.prune(bpe.Votes.from_predictions(answers, truth), 1, metric=metric)
    assert result.names(1) == [name]
    row = result.summary().loc[1]
    assert row["uncorrected"] == pytest.approx(mean)
    assert abs(row["mean"] - mean) < (row["upper"] - row["lower"]) / 2


def test_a_plurality_wins_without_a_majority():
    votes = bpe.Votes.from_predictions([list("AABCDB")] * 30, ["A"] * 30, members=list("uvwxyz"))
    named = {"five": list("uvwxy")}
    plurality = bpe.prune(votes, 3, subsets=named).candidates()
    strict = bpe.prune(votes, 3, subsets=named, rule="majority").candidates()
    assert plurality.loc[("five", 5), "mean"] == 1
    assert strict.loc[("five", 5), "mean"] == 0
    assert plurality.loc[("all", 6), "mean"] == pytest.approx(0.5)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 1000),
    classes=st.integers(2, 4),
    method=st.sampled_from(list(METHODS)),
    metric=st.sampled_from(["accuracy", "balanced_accuracy", "recall:1", "cost:0=4"]),
    rule=st.sampled_from([{}, {"ties": "wrong"}, {"rule": "majority", "abstain": "wrong"}]),
)
def test_any_table_with_gaps_is_scored_as_the_votes_score_it(seed, classes, method, metric, rule):
    rng = np.random.default_rng(seed)
    answers = rng.integers(bpe.ABSENT, classes, (24, 5)).astype(np.int8)
    weights = np.r_[np.ones(8), rng.integers(3, size=16)]
    labels, names = tuple("0123"[:classes]), tuple("abcde")
    votes = bpe.Votes("classes", answers, np.arange(24) % classes, labels, names, weights=weights)
    result = bpe.prune(votes, [2, 5], method=method, metric=metric, **rule)
    pairs = [votes.select(p) for p in itertools.combinations(range(5), 2)]
    random = np.mean([pair.accuracy(metric=metric, **rule) for pair in pairs])
    assert result.summary().loc[2, "random"] == pytest.approx(random, rel=0.2, abs=0.05)
    for entry in json.loads(json.dumps(result.to_dict(), allow_nan=False))["candidates"]:
        observed = votes.select(entry["members"]).accuracy(metric=metric, **rule)
        assert entry["uncorrected"] == pytest.approx(observed)
        assert entry["lower"] <= entry["mean"] <= entry["upper"]
    assert "absent_members" in codes(result)


def test_a_threshold_is_the_rule_that_is_scored(votes):
    result = bpe.prune(votes, 7, threshold=0.3, positive=1, metric="balanced_accuracy")
    said = votes.answers[:, result.members(7)].mean(axis=1) > 0.3
    expected = (said[votes.truth == 1].mean() + 1 - said[votes.truth == 0].mean()) / 2
    assert result.summary().loc[7, "uncorrected"] == pytest.approx(expected)


def test_named_subsets_get_p_rho_and_an_uncorrected_interval(votes):
    result = bpe.prune(votes, 5, subsets={"mine": ["m3", 7, "m20"]})
    table, right = result.candidates(), votes.right()[:, [3, 7, 20]]
    wins, row = np.sum(right.sum(axis=1) >= 2), table.loc[("mine", 3)]
    assert table.index.tolist() == [("smooth", 5), ("mine", 3), ("all", 30)]
    assert row["p"] == pytest.approx(right.mean())
    assert row["rho"] == pytest.approx(np.corrcoef(right.T)[np.triu_indices(3, 1)].mean())
    assert row["mean"] == pytest.approx(wins / 600)
    expected = stats.beta(wins + 0.5, 600.5 - wins).interval(0.9)
    assert (row["lower"], row["upper"]) == pytest.approx(expected)
    assert not row["selected"]
    assert result.members("mine") == [3, 7, 20]


def test_the_best_singly_and_the_urn_path_are_the_default_yardsticks(votes, result):
    table = result.candidates()
    assert table.index.unique("candidate").tolist() == ["smooth", "best", "pe", "all"]
    accuracy = votes.right().mean(axis=0)
    assert table.loc[("best", 5), "p"] == pytest.approx(np.sort(accuracy)[-5:].mean())
    assert result.members(5, "pe") == bpe.prune(votes, 5, method="pe").members(5)


def test_the_smallest_adequate_size_is_recommended():
    # Each of the first three is wrong on its own third, so only all three are always right.
    table = np.tile(np.c_[1 - np.eye(3), np.ones((3, 4)) - np.eye(3, 4)], (100, 1))
    table[::3, 6] = 0
    result = bpe.prune(bpe.Votes.from_correct(table))
    assert result.recommended.size == 3
    assert result.summary().loc[3, "mean"] == pytest.approx(1, abs=0.001)
    assert bpe.prune(bpe.Votes.from_correct(table), within=0.5).recommended.size == 1


def test_all_the_members_are_kept_when_no_subset_will_do():
    right = np.random.default_rng(0).random((500, 41)) < 0.7
    result = bpe.prune(bpe.Votes.from_correct(right), [1, 3])
    assert result.members() == list(range(41))
    assert "Keep all 41 members" in repr(result)


def test_with_costs_the_cheapest_adequate_candidate_is_recommended():
    right = np.c_[np.ones(300), np.tile(1 - np.eye(3), (100, 1))]
    votes = bpe.Votes.from_correct(right, costs=[10, 1, 1, 1])
    result = bpe.prune(votes, 1, subsets={"cheap": [1, 2, 3]})
    assert (result.recommended.name, result.recommended.cost) == ("cheap", 3)
    assert bpe.prune(votes, 1, subsets={"cheap": [1, 2, 3]}, costs=1).members() == [0]


def test_a_budget_buys_the_best_candidate_that_fits(votes):
    prices = np.linspace(1, 4, 30)
    result = bpe.prune(votes, [1, 3, 5, 21], costs=prices, budget=15)
    summary = result.summary()
    assert summary.index.tolist() == [1, 3, 5]
    assert "sizes_over_budget" in codes(result)
    assert summary["cost"].tolist() == pytest.approx(
        [prices[result.members(size)].sum() for size in (1, 3, 5)]
    )
    assert summary["cost"].max() <= 15
    assert result.recommended.size == summary["mean"].idxmax()
    assert bpe.prune(votes, costs=0.1, budget=0.3).summary().index.tolist() == [1, 3]


def test_costs_per_vote_are_averaged_by_member():
    costs = [[1, 4], [3, np.nan]] * 15
    result = bpe.prune(bpe.Votes.from_correct([[1, 0]] * 30, costs=costs), [1, 2])
    assert result.summary()["cost"].tolist() == [2, 6]


def test_selection_that_gains_nothing_is_a_warning(result):
    alike = np.tile(np.arange(200)[:, None] % 4 > 0, 20)
    with pytest.warns(bpe.DecisionWarning, match="random subset at size 5"):
        bpe.prune(bpe.Votes.from_correct(alike), 5)
    assert "no_better_than_random" not in codes(result)


def test_rare_and_unseen_classes_and_a_constant_that_wins_are_noted():
    votes = bpe.Votes.from_predictions([[0, 0, 1]] * 50, [0] * 47 + [1] * 3, classes=[0, 1, 2])
    assert {"rare_class", "no_better_than_constant"} <= codes(bpe.prune(votes))
    assert "class_not_seen" in codes(bpe.prune(votes, metric="balanced_accuracy"))


def test_one_member_is_kept_as_it_is():
    result = bpe.prune(bpe.Votes.from_correct([[1], [0], [1], [1]]))
    assert result.members() == [0]
    assert result.summary().loc[1, "mean"] == pytest.approx(0.75)
    assert "few_examples" in codes(result)
    assert "Keep all 1 member" in repr(result)


def test_members_that_never_vote_are_not_chosen():
    answers = np.ma.masked_array(np.ones((30, 3)), np.tile([1, 0, 1], (30, 1)))
    result = bpe.prune(bpe.Votes.from_correct(answers), 1, subsets={"idle": [0, 2]})
    idle = result.to_dict()["candidates"][1]
    assert result.members(1) == [1]
    assert (idle["mean"], idle["p"]) == (0, None)


def test_the_result_is_json_and_pickles(result):
    data = json.loads(json.dumps(result.to_dict(0.8), allow_nan=False))
    assert (data["examples"], data["members"]) == (600, 30)
    assert [row["lower"] for row in data["summary"]] == result.summary(0.8)["lower"].tolist()
    assert data["recommended"]["members"] == result.members()
    assert data["warnings"] == [note.to_dict() for note in result.notes]
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_the_page_fits_a_terminal_and_escapes_names(votes):
    subsets = {"<b>" + "long name " * 9: range(20, 30)}
    result = bpe.prune(votes, subsets=subsets, metric="cost:1=2000", costs=12_345.0)
    assert max(map(len, repr(result).splitlines())) <= 100
    assert "<b>long" not in result._repr_html_()


def test_the_page_gives_the_summarys_figures(result):
    row = result.summary(0.8).loc[5]
    line = next(s for s in result.page(0.8).text().splitlines() if s.startswith("   5"))
    figures = [f"{row[name]:.1%}" for name in ("mean", "lower", "upper", "uncorrected", "random")]
    assert line.replace(" to ", " ").split()[1:6] == figures


def test_the_plot_draws_the_path_beside_random_subsets(votes):
    result = bpe.prune(votes, [3, 5], subsets={"$mine": [1, 2, 3]})
    ax = result.plot(Figure().subplots())
    ax.figure.canvas.draw()
    drawn = [np.asarray(line.get_ydata(), float).tolist() for line in ax.lines]
    assert all(result.summary()[name].tolist() in drawn for name in ("mean", "random"))
    assert ax.get_ylabel() == "Accuracy (%)"


def test_progress_goes_to_standard_error(votes, capsys):
    bpe.prune(votes, 3, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "Pruning" in err


def test_pruning_loads_no_heavy_library():
    script = (
        "import sys, bayes_pe as bpe;"
        "repr(bpe.prune(bpe.Votes.from_correct([[1, 0, 1], [0, 1, 1]] * 20)));"
        "heavy = {'pymc', 'arviz', 'xarray', 'scipy.stats', 'sklearn', 'matplotlib'};"
        "print(sorted(heavy & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr


def test_input_without_members_says_what_is_missing(votes):
    for bad, message in [
        (votes.tally(), "is a Tally"),
        (bpe.Votes.from_counts([1, 2], 3), "are counts"),
        (replace(votes, members=None), "anonymous"),
        (votes.answers, "must be Votes"),
        (votes.take([0]), "at least 2 examples"),
        (replace(votes, clusters=np.zeros(600, int)), "at least 2 clusters"),
    ]:
        with pytest.raises(bpe.InputError, match=message):
            bpe.prune(bad)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": 31}, "sizes can be at most 30"),
        ({"sizes": [0]}, "sizes must be"),
        ({"method": "magic"}, "method must be"),
        ({"metric": "recall:7"}, "names the class"),
        ({"within": -1}, "within must be"),
        ({"prob": 90}, "prob must lie"),
        ({"budget": 5}, "budget needs"),
        ({"budget": 0.5, "costs": 1}, "Raise the budget"),
        ({"costs": [1, 2]}, "costs must be"),
        ({"costs": [np.nan] + [1] * 29}, "no price for member 'm0'"),
        ({"subsets": [[1, 2]]}, "subsets must map"),
        ({"subsets": {"a": "m1"}}, "subsets must map"),
        ({"subsets": {"a": ["nobody"]}}, r"subsets\['a'\].*nobody"),
        ({"subsets": {"a": []}}, r"subsets\['a'\]"),
        ({"subsets": {"a": [1, "m1"]}}, "twice"),
        ({"subsets": {"all": [1]}}, "is taken"),
    ],
)
def test_a_bad_argument_is_named(votes, options, message):
    with pytest.raises(bpe.InputError, match=message):
        bpe.prune(votes, **options)


def test_a_size_that_was_not_searched_is_refused(result):
    with pytest.raises(bpe.InputError, match="pass it to prune"):
        result.members(7)
    with pytest.raises(bpe.InputError, match="was not run"):
        result.members(5, "swap")
    with pytest.raises(bpe.InputError, match="ci_prob"):
        result.summary(90)
