"""Members are found by name, and by place only where one side has no names."""

import numpy as np
import pandas as pd
import pytest

import bayes_pe as bpe
from tests import made_up
from tests.deployed import Column
from tests.stopping import binary_rule, panel_rule

ANSWERS, TRUTH = made_up.panel([0.55, 0.99, 0.55], 300)
NAMES = ["bayes", "SVM", "stump"]
TABLE = pd.DataFrame(ANSWERS, columns=NAMES)


def best_alone(table=TABLE):
    return bpe.prune(bpe.Votes.from_predictions(table, TRUTH), 1).policy


def routes(policy, table):
    yield lambda: policy.apply(table)["answer"].tolist()
    yield lambda: policy.apply(bpe.Votes.from_predictions(table))["answer"].tolist()
    members = {name: Column(table[name], [0, 1]) for name in table}
    yield lambda: policy.classifier(members).predict(np.arange(300)[:, None]).tolist()
    draws = {name: iter(table[name]).__next__ for name in table}
    yield lambda: [policy.run(draws).answer for _ in range(300)]


def test_a_name_that_differs_is_refused_with_both_sides_names():
    for route in routes(best_alone(), TABLE.rename(columns=str.lower)):
        with pytest.raises(bpe.InputError, match=r"member 'SVM'.*'svm', 'stump'.*'SVM', 'stump'"):
            route()
    rule = panel_rule()
    table = pd.DataFrame(made_up.panel([0.7] * 9, 300)[0], columns=rule.policy.members)
    for route in routes(rule.policy, table.rename(columns=str.upper)):
        with pytest.raises(bpe.InputError, match=r"'ADA'.*pilot had 'ada'"):
            route()


@pytest.mark.parametrize(
    ("pilot", "table"),
    [
        (TABLE, TABLE[["stump", "SVM", "bayes"]]),
        (TABLE, TABLE[["SVM"]]),
        (TABLE, pd.DataFrame(ANSWERS)),
        (ANSWERS, TABLE),
        (ANSWERS, pd.DataFrame(ANSWERS)[[2, 0, 1]]),
        # Its kept member is "2", which is not the column numbered 2.
        (TABLE.set_axis([1, 2, 3], axis=1), pd.DataFrame(ANSWERS)),
    ],
)
def test_the_kept_member_is_found_by_name_or_else_in_the_pilots_order(pilot, table):
    for route in routes(best_alone(pilot), table):
        assert route() == ANSWERS[:, 1].tolist()


def test_votes_that_do_not_say_who_cast_them_are_refused():
    for answers, words in [
        (ANSWERS[:, :2], "2 columns with no names"),
        (bpe.Votes.from_predictions(ANSWERS, anonymous=True), "anonymous"),
        (bpe.Votes.from_counts([1], 3), "counts of right votes"),
        ([[1, 0, 1], [1]], "examples × members"),
        ([1, 0, 1], "list of votes"),
    ]:
        with pytest.raises(bpe.InputError, match=words):
            best_alone().apply(answers)


def test_samples_in_a_series_of_columns_leave_out_the_id_and_the_truth():
    table = pd.DataFrame(made_up.panel([0.8] * 12, 300)[0]).add_prefix("sample_")
    truth = made_up.panel([0.8] * 12, 300)[1]
    rule = bpe.fit(bpe.Votes.from_predictions(table.iloc[:, :5], truth), "pe").stopping_rule(11)
    dressed = table.assign(truth=1 - truth, id=7)
    for policy in (rule.policy, binary_rule(max_size=11).policy):
        assert policy.apply(dressed[dressed.columns[np.r_[-2:12]]]).equals(policy.apply(table))


def test_a_crowd_whose_workers_are_numbered_from_zero_is_still_matched_by_name():
    answers, truth = made_up.panel([0.8] * 9, 200)
    absent = np.arange(9) % 3 != np.arange(200)[:, None] % 3
    votes = bpe.Votes.from_predictions(np.ma.array(answers, mask=absent), truth)
    policy = bpe.weigh(votes, [1, 9, 1, 1, 1, 1, 1, 1, 1]).policy
    assert policy.apply(pd.DataFrame([[0, 1, 0]] * 2))["answer"].tolist() == [1, 1]
