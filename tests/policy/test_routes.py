"""By every route, a policy scores on the pilot's own votes what its result says that it does."""

import pickle
import tempfile
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayes_pe as bpe
from tests import made_up
from tests.deployed import FAILED, applied, awaited, by_hand, classified, ran

REPEATS = 400


@st.composite
def pilots(draw):
    """A table, its truth, the rule and weights. Few members and small weights make many ties."""
    threshold = draw(st.sampled_from([None, None, 0.25, 0.5]))
    labels = draw(st.permutations(["no", "yes", "Ünï", "x y"]))[
        : 2 if threshold else draw(st.integers(2, 4))
    ]
    names = draw(st.permutations(["ada", "bo", "cy", "=di", "10", "9"]))[: draw(st.integers(1, 6))]
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    truth = np.resize(labels, 12)
    answers = np.where(
        rng.random((12, len(names))) < 0.4, truth[:, None], rng.choice(labels, (12, len(names)))
    )
    answers = np.where(rng.random(answers.shape) < draw(st.sampled_from([0, 0.3])), FAILED, answers)
    rule = bpe.Rule(
        draw(st.sampled_from(["plurality", "majority"])),
        draw(st.sampled_from(["split", "wrong"])),
        draw(st.sampled_from(["skip", "wrong"])),
        threshold,
        labels[0],
    )
    weights = [draw(st.integers(at == 0, 3)) for at in range(len(names))]
    return pd.DataFrame(answers, columns=names), truth, rule, weights


def saved(policy):
    with tempfile.TemporaryDirectory() as folder:
        policy.save(f"{folder}/policy.json")
        return bpe.load(f"{folder}/policy.json")


def assert_deployed_as_scored(policy, table, truth, chances, figure):
    """Each example is right by its own chance: exactly if that is 0 or 1, else within 5 errors."""
    assert np.mean(chances) == pytest.approx(figure)
    assert saved(policy) == policy == pickle.loads(pickle.dumps(policy))
    turned = table[table.columns[::-1]].assign(extra="no")
    answers = applied(policy, table, REPEATS)
    assert np.array_equal(applied(saved(policy), turned, REPEATS), answers)
    for found in (answers, classified(policy, turned, REPEATS)):
        errors = np.abs((found == truth).mean(axis=0) - chances)
        assert np.all(errors <= 5 * np.sqrt(chances * (1 - chances) / REPEATS))
    runs = ran(policy, turned)
    assert [run.answer for run in runs] == answers[0].tolist()
    assert awaited(policy, turned) == runs


def chances_of(table, weights, truth, rule):
    rows = zip(table.to_numpy(), truth, strict=True)
    return np.array([by_hand(row, weights, right, rule) for row, right in rows], float)


@given(pilots())
def test_a_weighted_vote_is_deployed_as_it_was_scored(pilot):
    table, truth, rule, weights = pilot
    result = bpe.weigh(bpe.Votes.from_predictions(table, truth, abstain=FAILED), weights, rule=rule)
    alone = [int(name == result.best_member) for name in table]
    for vote, own in {"weighted": weights, "equal": [1] * len(weights), "best": alone}.items():
        figure, chances = (
            result.summary().loc[vote, "uncorrected"],
            chances_of(table, own, truth, rule),
        )
        assert_deployed_as_scored(result.policy_for(vote), table, truth, chances, figure)


@given(pilots(), st.integers(1, 4))
def test_a_pruned_vote_is_deployed_as_it_was_scored(pilot, size):
    table, truth, rule, _ = pilot
    size = min(size, table.shape[1])
    result = bpe.prune(bpe.Votes.from_predictions(table, truth, abstain=FAILED), size, rule=rule)
    chances = chances_of(table, [int(name in result.names(size)) for name in table], truth, rule)
    figure = result.summary().loc[size, "uncorrected"]
    assert_deployed_as_scored(result.policy_for(size), table, truth, chances, figure)


@settings(max_examples=15)
@given(pilots(), st.permutations(["1", "a", "Z", "-"]))
def test_renaming_the_answers_or_the_members_changes_no_election(pilot, labels):
    table, truth, rule, weights = pilot
    new = dict(zip(sorted(set(truth)), labels, strict=False))
    renamed = table.replace(new).add_prefix("member ")
    found = []
    for answers, right, positive in (
        (table, truth, rule.positive),
        (renamed, [new[label] for label in truth], new[rule.positive]),
    ):
        votes = bpe.Votes.from_predictions(answers, right, abstain=FAILED)
        found.append(
            applied(bpe.weigh(votes, weights, rule=rule, positive=positive).policy, answers, 5)
        )
    assert [new.get(answer) for answer in found[0].ravel()] == found[1].ravel().tolist()


@cache
def stopping_case(classes, failing):
    """Seven judges, the worst first."""
    answers, truth = made_up.panel(np.linspace(0.45, 0.9, 7), 300, classes)
    labels = np.array(["no", "yes", "maybe"])
    answers = np.where(
        np.random.default_rng(0).random(answers.shape) < failing, FAILED, labels[answers]
    )
    table = pd.DataFrame(answers, columns=["ada", "bo", "cy", "di", "eve", "flo", "gus"])
    votes = bpe.Votes.from_predictions(table, labels[truth], abstain=FAILED)
    return table, labels[truth], bpe.fit(votes)


@pytest.mark.parametrize(
    ("classes", "failing", "options"),
    [
        (2, 0, {"max_size": 7}),
        (2, 0, {"max_size": 6, "batch": 2, "ties": "wrong"}),
        (2, 0, {"max_size": 4, "threshold": 0.25}),
        (3, 0.1, {"max_size": 7}),
        (3, 0.1, {"max_size": 6, "rule": "majority", "abstain": "wrong"}),
    ],
)
def test_a_stopping_rule_is_deployed_as_it_is_replayed(classes, failing, options):
    table, truth, fit = stopping_case(classes, failing)
    rule, repeats = fit.stopping_rule(within=0.03, **options), 40
    many = pd.concat([table] * repeats, ignore_index=True)
    replay = rule.replay(bpe.Votes.from_predictions(many, np.tile(truth, repeats), abstain=FAILED))
    wanted, turned = replay.summary()["mean"], table[table.columns[::-1]]
    assert replay.used.min() < rule.max_size
    assert saved(rule).policy == saved(rule.policy) == rule.policy

    found = rule.policy.apply(many[turned.columns])
    assert found["cost"].tolist() == replay.used.tolist()
    # Given the example, a vote in a random order has a deviation of at most a half.
    error = 5 * 0.5 * np.sqrt(2 / len(many))
    assert np.mean(found["answer"] == np.tile(truth, repeats)) == pytest.approx(
        wanted["score"], abs=error
    )
    assert np.mean(classified(rule.policy, turned, repeats) == truth) == pytest.approx(
        wanted["score"], abs=error
    )
    runs = ran(rule.policy, turned)
    assert [run.answer for run in runs] == found["answer"][:300].tolist()
    assert [len(run.answers) for run in runs] == replay.used[:300].tolist()
    assert awaited(rule.policy, turned[:30]) == runs[:30]


@pytest.mark.parametrize("threshold", [None, 0.3])
def test_a_soft_vote_takes_probabilities_in_any_form_and_order_of_classes(threshold):
    second, codes = made_up.soft_members(made_up.margins(200), 4)
    second[::9, 1], names, weights = np.nan, list("wxyz"), np.array([1, 2, 0, 4])
    truth, table = np.array(["well", "ill"])[codes], np.stack([1 - second, second], axis=2)
    votes = bpe.Votes.from_probabilities(table, truth, classes=["well", "ill"], members=names)
    result = bpe.weigh(votes, weights, rule="soft", threshold=threshold, positive="ill")
    mean = np.nansum(second * weights, axis=1) / (~np.isnan(second) @ weights)
    wanted = np.where(mean > (threshold or 0.5), "ill", "well")
    assert np.mean(wanted == truth) == pytest.approx(
        result.summary().loc["weighted", "uncorrected"]
    )

    frames = {
        n: pd.DataFrame({"ill": p, "well": 1 - p}) for n, p in zip(names, second.T, strict=True)
    }
    wide = pd.DataFrame(second, columns=names)[names[::-1]].assign(id="q")
    for answers in (table, second, wide, frames, votes):
        assert saved(result.policy).apply(answers)["answer"].tolist() == wanted.tolist()
    runs = ran(result.policy, pd.DataFrame(second, columns=names))
    assert [run.answer for run in runs] == wanted.tolist()


@pytest.mark.parametrize("scaled", [False, True])
def test_a_mix_takes_its_counts_from_each_family(scaled):
    X, y = make_classification(500, 8, n_informative=4, flip_y=0.1, random_state=0)
    extra = ExtraTreesClassifier(8, random_state=0)
    models = {"forest": RandomForestClassifier(8, random_state=0)}
    models["extra"] = make_pipeline(StandardScaler(), extra) if scaled else extra
    models = {name: model.fit(X[:200], y[:200]) for name, model in models.items()}
    X, y = X[200:], y[200:]
    votes = {name: bpe.Votes.from_estimator(model, X, y) for name, model in models.items()}
    best = bpe.mix(votes).best(size=7, costs={"forest": 1, "extra": 3})
    tables = {name: own.answers for name, own in reversed(votes.items())}
    taken = np.hstack([tables[name][:, :count] for name, count in best.counts.items()])
    wanted = (taken.mean(axis=1) > 0.5).astype(int).tolist()

    policy = saved(best.policy)
    wide = pd.concat({name: pd.DataFrame(own) for name, own in tables.items()}, axis=1)
    for answers in (tables, votes, wide):
        found = policy.apply(answers)
        assert (found["answer"].tolist(), set(found["cost"])) == (wanted, {best.cost})
    assert policy.classifier(models).predict(X).tolist() == wanted
    draws = ({name: iter(own[row]).__next__ for name, own in tables.items()} for row in range(300))
    assert [policy.run(draw).answer for draw in draws] == wanted
    # Which seven of the pilots' votes are taken moves the score by about a point.
    assert np.mean(wanted == y) == pytest.approx(best.uncorrected, abs=0.04)
    with pytest.raises(bpe.InputError, match="this vote takes"):
        policy.apply({name: own[:, :1] for name, own in tables.items()})
