"""Every route scores the election that is held where examples have several right answers."""

import json
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_pe as bpe
from bayes_pe.errors import InputError
from bayes_pe.votes.standings import ALSO_RIGHT, TRUTH, standings
from bayes_pe.votes.table import observed_score
from tests import several_right as made

CHANCES, RIGHT = made.population(4000)
#: Few examples, so that they can be enumerated.
TABLE, SOME = made.cast(CHANCES[:60], 5, failing=0.1), RIGHT[:60]
GOLDS = [made.ANSWERS[own].tolist() for own in SOME]
RULES = [
    {},
    {"ties": "wrong"},
    {"rule": "majority"},
    {"rule": "majority", "ties": "wrong", "abstain": "wrong"},
]


def enumerated(table, right, size, abstain="skip", **rule):
    subsets = table[:, list(combinations(range(table.shape[1]), size))].swapaxes(0, 1)
    failed = np.sum(subsets == "ERR", axis=-1) * (abstain == "wrong")
    return made.credit(made.counted(subsets), right, failed=failed, **rule).mean()


def write(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.fixture(scope="module")
def fit():
    return bpe.fit(made.votes(CHANCES, RIGHT, 12, anonymous=True), draws=200)


@given(
    st.lists(st.lists(st.sampled_from([*"abcde", "ERR"]), min_size=5, max_size=5), min_size=1),
    st.sampled_from(RULES),
)
def test_the_tally_scores_every_subset_as_the_election_does(rows, rule):
    table = np.array([*rows, list("abcde")])
    right = np.arange(8) < (3 - np.arange(len(table))[:, None] % 3)
    votes = bpe.Votes.from_predictions(table, [set(made.ANSWERS[own]) for own in right])
    tally = votes.take([0]).tally() + votes.take(slice(1, None)).tally()
    expected = [enumerated(table, right, size, **rule) for size in range(1, 6)]
    np.testing.assert_allclose(observed_score(tally, range(1, 6), **rule), expected, atol=1e-9)
    assert votes.accuracy(**rule) == pytest.approx(expected[-1])
    solved = np.any((made.counted(table) > 0) & right, axis=1)
    assert votes.accuracy(metric="pass@n") == pytest.approx(solved.mean())


@given(st.lists(st.integers(-1, 5), min_size=1, max_size=9), st.sampled_from(RULES[:3]))
def test_the_standings_of_a_sequence_are_the_election_s(answers, rule):
    codes = np.array([TRUTH, ALSO_RIGHT, ALSO_RIGHT + 1, 2, 3, 4, -1])[answers]
    found = standings(
        codes[:, None], bpe.Rule(rule.get("rule", "plurality"), rule.get("ties", "split"))
    )
    counts = np.cumsum(np.array(answers)[:, None] == np.arange(8), axis=0)
    expected = made.credit(counts, np.arange(8) < 3, **rule)
    np.testing.assert_allclose([now.credit[0] for now in found], expected)


def test_files_of_every_layout_and_streams_give_the_same_score(tmp_path):
    rows = list(zip(range(60), GOLDS, TABLE.tolist(), strict=True))
    lists = [{"id": f"q{i}", "gold": gold, "answers": own} for i, gold, own in rows]
    wide = [{"gold": gold, **{f"m{j}": a for j, a in enumerate(own)}} for _, gold, own in rows]
    long = [
        {"id": f"q{i}", "gold": gold, "model": f"m{j}", "answer": answer}
        for i, gold, own in rows
        for j, answer in enumerate(own)
    ]
    marked = [row | {"correct": row["answer"] in row["gold"]} for row in long]
    sources = [
        write(tmp_path / f"{at}.jsonl", own) for at, own in enumerate([lists, wide, long, marked])
    ]
    sources += [[write(tmp_path / f"m{j}.jsonl", long[j::5]) for j in range(5)]]
    expected = [enumerated(TABLE, SOME, size) for size in (1, 3, 5)]
    for source in sources:
        np.testing.assert_allclose(bpe.read_votes(source).accuracy([1, 3, 5]), expected)
        np.testing.assert_allclose(observed_score(bpe.read_tally(source), [1, 3, 5]), expected)


def test_right_answers_are_compared_as_any_answers_are():
    pytest.importorskip("math_verify")
    votes = bpe.Votes.from_predictions(
        [["0.5", ".5", r"\frac{6}{2}", "3.0", "7", "7"]], [{"1/2", "0.5", "3"}], normalise="math"
    )
    assert votes.accuracy([1, 6]) == pytest.approx([2 / 3, 2 / 3])


def test_the_final_answer_is_picked_out_of_each_right_one():
    rows = [{"gold": ["so #1", "or #2"], "answers": ["it is #1", "#2", "#2", "no, #3"]}] * 2
    assert bpe.read_votes(rows, extract=r"#(\d)").accuracy([1, 4]) == pytest.approx([0.75, 1])


def test_a_right_answer_may_be_a_word_that_often_means_failure():
    votes = bpe.Votes.from_predictions([["none", "none", "zero", "x"]], [["zero", "none"]])
    assert votes.accuracy([1, 4]) == pytest.approx([0.75, 1])


def test_one_hot_truths_and_probabilities_are_not_taken_for_them():
    with pytest.raises(InputError, match="holds a list"):
        bpe.Votes.from_predictions([[0, 1, 1], [0, 0, 1]], [[0, 1], [1, 0]])
    with pytest.raises(InputError, match="several right answers"):
        bpe.Votes.from_predictions(np.full((1, 2, 3), 1 / 3), [{0, 1}])


@pytest.mark.parametrize("rule", RULES[:3])
def test_fresh_members_are_forecast_as_they_are_elected(fit, rule):
    sizes = [1, 2, 5, 12, 60, 301]
    truth = [made.simulated(CHANCES, RIGHT, size, 15, **rule).mean() for size in sizes]
    table = fit.summary(sizes, 0.999, **rule)
    assert ((table["lower"] < truth) & (truth < table["upper"])).all()
    assert (table["upper"] - table["lower"]).max() < 0.16
    assert not {"misfit", "several_right"} & {note.code for note in fit.notes}


def test_any_right_answer_counts_for_one_vote_and_for_pass_at_n(fit):
    solved = 1 - (1 - np.sum(CHANCES * RIGHT, axis=1, keepdims=True)) ** [1, 4]
    table = fit.summary([1, 4], metric="pass@n")
    np.testing.assert_allclose(table["mean"], solved.mean(axis=0), atol=0.015)
    np.testing.assert_allclose(fit.accuracy([1], metric="pass@n"), fit.accuracy([1]), atol=1e-9)


def test_the_limit_in_idata_is_that_of_the_election(fit):
    truth = RIGHT[np.arange(len(RIGHT)), CHANCES.argmax(axis=1)].mean()
    lower, upper = np.quantile(fit.idata.posterior["limit"], [0.001, 0.999])
    assert lower < truth < upper < lower + 0.2


def test_these_members_and_each_example_are_scored_by_the_election(fit):
    table = made.cast(CHANCES, 12)
    exact = made.credit(made.counted(table), RIGHT).mean()
    assert fit.summary([12], members="these")["mean"][12] == pytest.approx(exact, abs=0.003)
    chance, truth = fit.by_example(25)["chance"], made.simulated(CHANCES, RIGHT, 25, 40)
    divided = np.sum((made.counted(table) > 1) & RIGHT, axis=1) > 1
    for part in (divided, ~divided):
        assert chance[part].mean() == pytest.approx(truth[part].mean(), abs=0.04)


@pytest.mark.parametrize("model", ["auto", "flexible", "pe"])
def test_three_equal_right_answers_seldom_have_a_majority_whatever_the_model(model):
    chances, right = np.tile([0.3, 0.3, 0.3, 0.1, 0, 0, 0, 0], (500, 1)), RIGHT[:500] | True
    right[:, 3:] = False
    fit = bpe.fit(made.votes(chances, right, 15, anonymous=True), model=model, rule="majority")
    truth = [made.simulated(chances, right, n, 100, rule="majority").mean() for n in (1, 3, 15)]
    np.testing.assert_allclose(fit.summary([1, 3, 15])["mean"], truth, atol=0.04)


def test_each_group_loses_what_its_own_right_answers_cost_it():
    chances = np.repeat([[0.3, 0.3, 0.4], [0.6, 0, 0.4]], 300, axis=0) @ np.eye(3, 8)
    right, groups = np.tile(np.arange(8) < 2, (600, 1)), np.repeat(["two", "one"], 300)
    fit = bpe.fit(made.votes(chances, right, 15, anonymous=True, groups=groups))
    truth = made.simulated(chances, right, 15, 100)
    for group in ("one", "two"):
        found = fit.by_group([15])["mean"][group, 15]
        assert found == pytest.approx(truth[groups == group].mean(), abs=0.06)


def test_a_saved_or_pickled_fit_forecasts_the_same(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    for again in (bpe.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(again.summary([5, 40]), fit.summary([5, 40]))


def test_a_stopping_rule_does_on_new_votes_what_was_forecast(fit):
    rule, table = (
        fit.stopping_rule(max_size=24, within=0.02),
        made.cast(CHANCES.repeat(3, 0), 24, 5),
    )
    right = RIGHT.repeat(3, axis=0)
    log = bpe.Votes.from_predictions(table, [set(made.ANSWERS[r]) for r in right], anonymous=True)
    replay, promised = rule.replay(log), rule.summary()["mean"]
    asked = np.where(np.arange(24) < np.asarray(replay.used)[:, None], table, "")
    score, full = (made.credit(made.counted(own), right).mean() for own in (asked, table))
    assert replay.summary()["mean"]["score"] == pytest.approx(score)
    assert promised["score"] == pytest.approx(score, abs=0.025)
    assert promised["loss"] == pytest.approx(full - score, abs=0.007)
    assert promised["votes"] == pytest.approx(np.mean(replay.used), rel=0.05)


@pytest.mark.filterwarnings("ignore::bayes_pe.DecisionWarning")
@pytest.mark.parametrize("rule", RULES[:3])
def test_subsets_and_weights_are_scored_by_the_election(rule, tmp_path):
    table, weights = made.cast(CHANCES, 6, failing=0.1), np.array([3, 2, 2, 1, 1, 1])
    votes = made.votes(CHANCES, RIGHT, 6, failing=0.1, anonymous=False)
    pruned = bpe.prune(votes, sizes=[3], subsets={"four": [0, 2, 3, 5]}, **rule)
    exact = made.credit(made.counted(table[:, [0, 2, 3, 5]]), RIGHT, **rule).mean()
    assert pruned.candidates()["mean"]["four", 4] == pytest.approx(exact, abs=0.003)
    bpe.weigh(votes, weights=weights, **rule).save(tmp_path / "weights.nc")
    exact = made.credit(made.counted(table, weights), RIGHT, **rule).mean()
    assert bpe.load(tmp_path / "weights.nc").summary()["mean"]["weighted"] == pytest.approx(
        exact, abs=0.003
    )


def test_a_member_is_not_weighed_down_for_giving_another_right_answer():
    hit = np.random.default_rng(0).random((400, 4)) < [0.6, 0.6, 0.6, 0.9]
    table = np.where(hit, list("aaab"), list("wxyz"))
    weights = bpe.weigh(
        bpe.Votes.from_predictions(table, [{"a", "b"}] * 400, anonymous=False)
    ).weights
    assert np.argmax(weights) == 3


def test_families_that_favour_different_right_answers_do_not_pool_in_a_mix():
    chances = {"x": CHANCES[:400], "y": CHANCES[:400, [1, 0, *range(2, 8)]]}
    right = RIGHT[:400] | (np.arange(8) < 2)
    pilots = {
        name: made.votes(own, right, 10, seed, anonymous=True, ids=np.arange(400))
        for seed, (name, own) in enumerate(chances.items())
    }
    rng = np.random.default_rng(0)
    counts = sum(rng.multinomial(6, own, (100, 400)) for own in chances.values())
    # Which answer each family favours is slow to change, and the sampler says so.
    with pytest.warns(bpe.ConvergenceWarning):
        mixed = bpe.mix(pilots, draws=100)
    found = mixed.summary({"x": 6, "y": 6})["mean"].item()
    assert found == pytest.approx(made.credit(counts, right).mean(), abs=0.04)
