import json

import numpy as np
import pytest

import bayes_pe as bpe
from tests import made_up
from tests.stopping import (
    CHANCES,
    RATES,
    binary_fit,
    binary_rule,
    plurality_rule,
    run_on,
    two_answers,
)


def test_a_replay_takes_the_votes_and_tokens_that_running_the_rule_does():
    answers = made_up.answers(CHANCES[:200], 20, seed=3).astype(object)
    answers[::3, 1], costs = None, np.random.default_rng(0).integers(1, 99, answers.shape)
    votes = bpe.Votes.from_predictions(answers, [0] * 200, costs=costs, anonymous=True)
    replay, runs = plurality_rule().replay(votes), run_on(plurality_rule(), answers)
    used = [len(run.answers) for run in runs]
    stopped = bpe.Votes.from_predictions([run.answers for run in runs], [0] * 200).accuracy()
    full = bpe.Votes.from_predictions(answers[:, :16], [0] * 200).accuracy()
    tokens = np.mean([row[:n].sum() for row, n in zip(costs, used, strict=True)])
    assert replay.used.tolist() == used
    np.testing.assert_allclose(
        replay.summary()["mean"], [stopped, full - stopped, np.mean(used), tokens], atol=1e-12
    )


@pytest.mark.parametrize("metric", ["balanced_accuracy", {"yes": 3}])
def test_a_replay_by_class_scores_the_rules_own_metric(metric):
    rule = binary_fit().stopping_rule(21, metric=metric, threshold=0.3)
    votes = two_answers(RATES[-150:], 21, anonymous=True)
    labels = np.array(votes.labels)
    runs = [run.answers for run in run_on(rule, labels[votes.answers])]
    stopped = bpe.Votes.from_predictions(runs, labels[votes.truth], open_ended=False)
    wanted = stopped.accuracy(metric=metric, threshold=0.3)
    assert rule.replay(votes).summary().loc["score", "mean"] == pytest.approx(wanted)
    with pytest.raises(bpe.InputError, match="same classes"):
        rule.replay(made_up.two_class_votes())


def test_harder_examples_show_as_drift_and_like_ones_do_not():
    assert binary_rule().replay(two_answers(RATES[-2000:], 21, anonymous=True)).drifted == ()
    with pytest.warns(bpe.DecisionWarning, match="Drifted"):
        replay = binary_rule().replay(two_answers(0.15 + 0.7 * RATES[-2000:], 21, anonymous=True))
    assert "votes" in replay.drifted
    assert json.loads(json.dumps(replay.to_dict()))["drifted"] == list(replay.drifted)
    assert len(replay.plot().lines) == 2


def test_the_luck_of_which_members_come_first_is_not_drift():
    right = made_up.table(RATES[-3000:], 21)
    right[:, :2] = made_up.table(np.full(3000, 0.5), 2, seed=1)
    named, samples = (bpe.Votes.from_correct(right, anonymous=a) for a in (False, True))
    errors = [
        binary_rule().replay(votes)._decision.estimates["votes"][1] for votes in (named, samples)
    ]
    assert errors[0] > 2 * errors[1]


def test_a_log_that_is_too_short_gives_no_verdict_and_a_stopped_one_no_loss():
    votes = two_answers(RATES[-500:], 21)
    short = binary_rule().replay(votes.select(range(5)))
    assert (short.drifted, "ran_out" in made_up.codes(short)) == (None, True)
    labels = np.array(votes.labels)
    runs = [run.answers for run in run_on(binary_rule(), labels[votes.answers])]
    logged = binary_rule().replay(bpe.Votes.from_predictions(runs, labels[votes.truth]))
    assert (logged.ran_out, logged.drifted, list(logged._decision.estimates)) == (
        0,
        (),
        ["score", "votes"],
    )


def test_counts_cannot_be_replayed():
    with pytest.raises(bpe.InputError, match="answers in order"):
        binary_rule().replay(bpe.Votes.from_counts([3, 4], n=5))
