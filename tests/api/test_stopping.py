import asyncio
import pickle
from itertools import cycle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayes_pe as bpe
from tests.stopping import binary_fit, binary_rule, plurality_rule, run_on


@given(st.lists(st.sampled_from(["0", "1", "2", None]), max_size=18), st.randoms())
def test_the_order_and_the_names_of_the_answers_do_not_matter(answers, random):
    renamed = [{"0": "b", "1": "c", "2": "a", None: "ERR"}[answer] for answer in answers]
    random.shuffle(renamed)
    assert plurality_rule().should_stop(answers) is plurality_rule().should_stop(renamed)


def test_run_draws_until_the_rule_stops_and_gives_the_winner_as_it_was_written():
    rule, supply = binary_rule(), iter(["9", "07", None, *["7.0"] * 30])
    answer, answers = rule.run(supply.__next__)
    stops = [rule.should_stop(answers[:n]) for n in range(len(answers) + 1)]
    assert (answer, stops.count(True), stops[-1]) == ("07", 1, True)
    assert len(answers) + len(list(supply)) == 33
    assert len(rule.run(cycle("ab").__next__).answers) <= 21
    assert rule.run(lambda: None).answer is None


def test_a_rule_compares_answers_as_its_fit_did_after_both_are_saved(tmp_path):
    rows = [[f"So: {'a' if (i + j) % 4 else 'A'}" for j in range(5)] for i in range(40)]
    frame = pd.DataFrame({"gold": ["a", "a", "a", "A"] * 10, "answers": rows})
    votes = bpe.read_votes(frame, extract=r"So: (\w+)", normalise=False, abstain="skip")
    bpe.fit(votes, "pe").save(tmp_path / "fit.nc")
    bpe.load(tmp_path / "fit.nc").stopping_rule(9).save(tmp_path / "rule.json")
    answers = ["So: a", "So: A", "Hm. So: A", *["So: skip", "a"] * 3]
    assert bpe.load(tmp_path / "rule.json").winner(answers) == "A"


def test_arun_awaits_a_batch_at_once_and_cancels_it_if_a_draw_fails():
    rule, waiting, most = binary_rule(batch=4), [], []

    async def draw():
        waiting.append(1)
        await asyncio.sleep(0)
        most.append(len(waiting))
        waiting.pop()
        return "yes"

    assert asyncio.run(rule.arun(draw)) == rule.run(lambda: "yes")
    assert max(most) == 4

    async def failing():
        delays = iter([None, 60, 60, 60])
        with pytest.raises(TypeError):
            await rule.arun(lambda: asyncio.sleep(next(delays)))
        await asyncio.sleep(0)
        return len(asyncio.all_tasks())

    assert asyncio.run(failing()) == 1


def test_a_wrong_kind_of_answer_or_draw_is_refused():
    rule = binary_rule()
    for call, words in [
        (lambda: rule.should_stop("yes"), "must be a list"),
        (lambda: rule.should_stop({"yes": 3}), "must be a list"),
        (lambda: rule.should_stop([["yes", "no"]]), "one text or number"),
        (lambda: rule.run(object), "one text or number"),
        (lambda: rule.run(["yes"]), "draw must be a function"),
        (lambda: rule.run(lambda: asyncio.sleep(0)), "use arun"),
        (lambda: asyncio.run(rule.arun(lambda: "yes")), "use run"),
    ]:
        with pytest.raises(bpe.InputError, match=words):
            call()


def test_the_plot_sets_the_rule_beside_fixed_sizes_and_the_beta_rule():
    rule = pickle.loads(pickle.dumps(binary_rule()))
    lines = {line.get_label().split()[0]: line.get_xydata() for line in rule.plot().lines}
    sizes, scores = lines["fixed"].T
    np.testing.assert_allclose(scores, binary_fit().summary(sizes.round())["mean"], atol=1e-4)
    for votes, score in lines["beta"]:
        assert score <= np.interp(votes, *lines["rules"].T) + 1e-3


def data(labels):
    X, y = make_classification(400, 6, n_informative=4, n_classes=len(labels), random_state=0)
    return X, np.array(labels)[y]


@pytest.mark.parametrize(
    ("make_rule", "labels", "estimator", "form"),
    [
        (binary_rule, ["no", "yes"], RandomForestClassifier(25), np.asarray),
        (binary_rule, ["no", "yes"], RandomForestClassifier(21), sparse.csr_matrix),
        (lambda: binary_rule(batch=4), ["no", "yes"], RandomForestClassifier(21), pd.DataFrame),
        (lambda: binary_rule(threshold=0.27), ["no", "yes"], RandomForestClassifier(21), list),
        (plurality_rule, [0, 1, 2, 3], BaggingClassifier(None, 16, max_features=3), np.asarray),
    ],
)
def test_the_classifier_votes_as_running_the_rule_on_each_row_does(
    make_rule, labels, estimator, form
):
    rule, (X, y) = make_rule(), data(labels)
    estimator = clone(estimator).set_params(random_state=0)
    model = make_pipeline(StandardScaler(with_mean=False), estimator).fit(X[:200], y[:200])
    votes = bpe.Votes.from_estimator(model, X[200:], y[200:])
    runs = run_on(rule, np.array(labels)[votes.answers])
    early, rows = clone(rule.classifier(model)), form(X[200:])
    assert early.votes_used(rows).tolist() == [len(run.answers) for run in runs]
    for predicted, (answer, answers) in zip(early.predict(rows), runs, strict=True):
        assert answers.count(predicted) == answers.count(answer)


def test_the_classifier_refuses_an_ensemble_or_rows_that_do_not_fit():
    X, y = data(["no", "yes"])
    forest = RandomForestClassifier(21, max_depth=2).fit(X, y)
    with pytest.raises(bpe.InputError, match="Grow it to 21"):
        binary_rule().classifier(forest.estimators_[:5])
    with pytest.raises(bpe.InputError, match="the rule is for"):
        plurality_rule().classifier(forest)
    for rows in (X[:, :3], X * np.inf):
        with pytest.raises(bpe.InputError, match="cannot predict"):
            binary_rule().classifier(forest).predict(rows)
