"""A class is known by its name, and not by its place: from the input to the deployed vote."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score, log_loss, precision_score, recall_score

import bayes_pe as bpe
from bayes_pe import Votes
from bayes_pe.cli import main
from bayes_pe.votes.table import observed_score

RNG = np.random.default_rng(0)
FRAUD = RNG.random(200) < 0.25
TRUTH = np.where(FRAUD, "fraud", "legit")
#: Each of five members' probability of fraud, and its hard vote.
P = RNG.beta(2 + 4 * FRAUD[:, None], 4, (200, 5))
SAID = np.where(P > 0.5, "fraud", "legit")
ORDER, MEMBERS = ["legit", "fraud"], ["svm", "knn", "gbm", "net", "lda"]
WORDS = ["ham", "Spam", "eggs", "not ham", "Zebra", "é"]
LABELS = st.one_of(st.permutations(WORDS), st.permutations(["0", "1", "2", "5", "10", "-3"]))


def csv(frame, **options):
    return bpe.read_votes(io.StringIO(frame.to_csv(index=False)), **options)


def members_of(classes, examples=90):
    """Probabilities as (example, member, class), and the truth."""
    rng = np.random.default_rng(classes)
    truth = np.arange(examples) % classes
    lift = 1 + np.arange(classes) * np.eye(classes)[truth] + 2 * np.eye(classes)[truth]
    draws = rng.gamma(lift[:, None, :], size=(examples, 3, classes))
    return draws / draws.sum(axis=2, keepdims=True), truth


def every_form(scores, truth, labels, listed):
    """The same votes in each form. `labels` is the scores' axis, and `listed` is ``classes=``."""
    in_order = scores[..., [labels.index(label) for label in listed]]
    frames = {m: pd.DataFrame(scores[:, j], columns=labels) for j, m in enumerate(MEMBERS[:3])}
    flat = pd.concat([own.add_prefix(f"{m}_p_") for m, own in frames.items()], axis=1)
    labelled = xr.DataArray(scores, {"class": labels}, ("example", "member", "class"))
    yield Votes.from_probabilities(in_order, truth, classes=listed)
    yield Votes.from_predictions(in_order, truth, classes=listed)
    yield bpe.read_votes(in_order, truth=truth, classes=listed)
    for classes in (listed, None):
        for table in (frames, flat, labelled):
            yield Votes.from_probabilities(table, truth, classes=classes)
        yield Votes.from_predictions(labelled, truth, classes=classes)
        yield csv(flat.assign(truth=truth), cells="probabilities", classes=classes)
        if len(labels) == 2:
            for columns in ([0, 2, 4], [1, 3, 5], [0, 3, 4]):
                table = flat.iloc[:, columns]
                yield Votes.from_probabilities(table, truth, classes=classes)
                yield csv(table.assign(truth=truth), cells="probabilities", classes=classes)


@settings(max_examples=12, deadline=None)
@given(st.data(), st.integers(2, 4), LABELS)
def test_renaming_or_reordering_the_classes_changes_no_figure(data, size, names):
    scores, true = members_of(size)
    names, axis = names[:size], data.draw(st.permutations(range(size)))
    listed, mean = data.draw(st.permutations(names)), scores.mean(axis=1)
    truth, labels = np.array(names)[true], [names[at] for at in axis]
    for votes in every_form(scores[..., axis], truth, labels, listed):
        assert votes.accuracy(1) == pytest.approx(np.mean(scores.argmax(2) == true[:, None]))
        assert votes.accuracy(metric="log_loss") == pytest.approx(log_loss(true, mean))
        recall = votes.accuracy(metric=f"recall:{names[0]}", rule="soft")
        assert recall == pytest.approx(recall_score(true == 0, mean.argmax(1) == 0))
        if size == 2:
            f1 = votes.accuracy(metric="f1", rule="soft", threshold=0.3, positive=names[0])
            assert f1 == pytest.approx(f1_score(true == 0, mean[:, 0] > 0.3))


@settings(max_examples=12, deadline=None)
@given(st.data(), st.integers(2, 4), LABELS)
def test_renaming_or_reordering_columns_of_counts_changes_no_figure(data, size, names):
    scores, true = members_of(size)
    counts = np.random.default_rng(0).multinomial(9, scores[:, 0])
    leads = counts == counts.max(axis=1, keepdims=True)
    right = np.mean(leads[np.arange(len(true)), true] / leads.sum(axis=1))
    axis, listed = data.draw(st.permutations(range(size))), data.draw(st.permutations(names[:size]))
    truth, labels, counts = np.array(names)[true], [names[at] for at in axis], counts[:, axis]
    forms = [bpe.read_votes(counts, truth=truth, cells="counts", classes=labels)]
    for columns, classes in [
        (labels, listed),
        ([f"votes_{label}" for label in labels], listed),
        ([f"votes_{label}" for label in labels], None),
        (list("wxyz"[:size]), labels),
    ]:
        frame = pd.DataFrame(counts, columns=columns).assign(truth=truth)
        forms.append(csv(frame, cells="counts", columns=columns, classes=classes))
    assert [votes.accuracy() for votes in forms] == pytest.approx([right] * len(forms))


def test_counts_with_no_header_take_their_classes_in_order_or_ask(tmp_path, capsys):
    (file := tmp_path / "counts.csv").write_text("0,8,1,1\n1,2,7,1\n2,0,3,7\n2,6,4,0\n")
    asked = ["read", str(file), "--header", "0", "--truth", "column1", "--cells", "counts"]
    asked += ["--columns", "column2,column3,column4", "--json"]
    assert main([*asked, "--classes", "0,1,2"]) == 0
    assert json.loads(capsys.readouterr().out)["observed_accuracy"] == 0.75
    assert main(asked) != 0
    assert "--classes" in capsys.readouterr().err


@pytest.mark.parametrize("order", [ORDER, ORDER[::-1]])
def test_the_second_of_classes_is_the_positive_one_in_every_form(order):
    positive, voted = order[1] == TRUTH, (order[1] == SAID).mean(axis=1)
    table = pd.DataFrame(SAID, columns=MEMBERS).assign(truth=TRUTH)
    counts = np.column_stack([(label == SAID).sum(axis=1) for label in order])
    hard = Votes.from_predictions(SAID, TRUTH, classes=order)
    for votes in (
        hard,
        hard.tally().regroup(groups=False, classes=True),
        hard.take(slice(50)).tally() + hard.take(slice(50, None)).tally(),
        Votes.from_probabilities(P if order == ORDER else 1 - P, TRUTH, classes=order),
        csv(table, classes=order),
        bpe.read_tally(table, classes=order, progress=False),
        bpe.read_votes(counts, truth=TRUTH, cells="counts", classes=order),
    ):
        assert votes.classes == tuple(order)
        for name, score in {"f1": f1_score, "precision": precision_score}.items():
            assert observed_score(votes, metric=name) == pytest.approx(score(positive, voted > 0.5))
        recall = observed_score(votes, metric="recall", threshold=0.3)
        assert recall == pytest.approx(recall_score(positive, voted > 0.3))


def test_a_set_of_classes_has_no_order_of_its_own():
    votes = Votes.from_predictions([["a"]], ["a"], classes=set("hgfedcba"))
    assert votes.classes == tuple("abcdefgh")


def test_the_spelling_of_a_label_does_not_move_its_class():
    truth = np.where(FRAUD, "spam", "ham")
    truth[FRAUD.argmax()] = "Spam"
    table, right = pd.DataFrame(P, columns=MEMBERS), f1_score(FRAUD, P.mean(axis=1) > 0.5)
    for typed in (truth, np.where(FRAUD, "Spam", "ham")):
        for votes in (
            Votes.from_probabilities(P, typed),
            csv(table.assign(truth=typed), cells="probabilities"),
        ):
            assert votes.accuracy(metric="f1", rule="soft") == pytest.approx(right)


def test_an_estimators_classes_are_in_the_order_of_their_labels():
    truth = np.where(FRAUD, "Spam", "ham")
    forest = RandomForestClassifier(5, random_state=0).fit(P[:100], truth[:100])
    found = Votes.from_estimator(forest, P[100:], truth[100:]).accuracy(metric="f1")
    assert found == pytest.approx(f1_score(FRAUD[100:], forest.predict(P[100:]) == "Spam"))


def test_a_members_tie_falls_alike_in_either_order():
    level = np.full((4, 1, 2), 0.5)
    for order in (ORDER, ORDER[::-1]):
        assert Votes.from_probabilities(level, ["fraud"] * 4, classes=order).accuracy() == 1


def test_tallies_add_by_name_and_must_agree_on_the_positive_class():
    lower, upper = (
        Votes.from_predictions(SAID, TRUTH),
        Votes.from_predictions(SAID, np.char.title(TRUTH)),
    )
    both = lower.tally() + upper.tally()
    assert both.classes == ("fraud", "legit")
    assert both.by_class(both.examples).tolist() == [2 * FRAUD.sum(), 2 * (~FRAUD).sum()]
    with pytest.raises(bpe.InputError, match="different orders"):
        lower.tally() + Votes.from_predictions(SAID, TRUTH, classes=ORDER).tally()


@pytest.fixture(scope="module")
def votes():
    return Votes.from_predictions(SAID, TRUTH, members=MEMBERS, classes=ORDER)


@pytest.fixture(scope="module")
def fit(votes):
    return bpe.fit(votes, metric="recall", threshold=0.3)


def test_every_result_names_the_positive_class(votes, fit):
    asked, rule = {"metric": "recall", "threshold": 0.3}, fit.stopping_rule(max_size=5)
    families = {"a": votes.select([0, 1, 2]), "b": votes.select([3, 4])}
    for result in (
        fit,
        fit.recommend_size(),
        rule,
        rule.replay(votes),
        bpe.compare({"a": fit, "b": fit}),
        bpe.prune(votes, **asked),
        bpe.weigh(votes, **asked),
        bpe.mix(families, **asked),
    ):
        for page in (result.page().text(), result.page().html()):
            assert "recall of class fraud" in " ".join(page.lower().split()), type(result)
            assert "second class" not in page
        record = json.dumps(result.to_dict())
        assert '"recall:fraud"' in record, type(result)
        assert '"positive": "fraud"' in record, type(result)


def test_a_saved_fit_keeps_the_positive_class(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    alarm = (SAID == "fraud").mean(axis=1) > 0.3
    for again in (bpe.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert again.to_dict()["observed"] == pytest.approx(recall_score(FRAUD, alarm))


@pytest.mark.parametrize("rule", ["plurality", "soft"])
def test_a_deployed_threshold_is_on_the_positive_class(rule, tmp_path):
    table = pd.DataFrame(P, columns=MEMBERS)
    votes = Votes.from_probabilities(table, TRUTH, classes=ORDER)
    bpe.weigh(votes, [1] * 5, rule=rule, threshold=0.3).policy.save(tmp_path / "policy.json")
    policy = bpe.load(tmp_path / "policy.json")
    shares, new = (P, table) if rule == "soft" else (P > 0.5, pd.DataFrame(SAID, columns=MEMBERS))
    assert "class fraud above 30%" in policy.page().text()
    assert (policy.apply(new)["answer"] == "fraud").tolist() == (shares.mean(axis=1) > 0.3).tolist()


def test_a_rule_replays_on_its_own_class_whatever_the_logs_order(votes, fit):
    rule = fit.stopping_rule(max_size=5)
    other = Votes.from_predictions(SAID, TRUTH, members=MEMBERS, classes=ORDER[::-1])
    ours, theirs = (rule.replay(log).summary().loc["score", "mean"] for log in (votes, other))
    assert ours == pytest.approx(theirs)


def test_fits_are_not_compared_on_different_positive_classes(fit):
    other = bpe.fit(Votes.from_predictions(SAID, TRUTH), metric="recall", threshold=0.3)
    for asked in ({}, {"metric": "accuracy"}):
        with pytest.raises(bpe.InputError, match="'fraud' for a, 'legit' for b"):
            bpe.compare({"a": fit, "b": other}, **asked)
    named = bpe.compare({"a": fit, "b": other}, metric="f1", positive="fraud")
    assert np.ptp(named.summary()["mean"]) < 0.03


def test_a_soft_policy_reads_new_columns_as_it_read_the_pilots():
    alarm = (P.mean(axis=1) > 0.5).tolist()
    of_fraud = pd.DataFrame(P, columns=MEMBERS).add_suffix("_p_fraud")
    both = of_fraud.join(pd.DataFrame(1 - P, columns=MEMBERS).add_suffix("_p_legit"))
    mixed = both.iloc[:, [0, 1, 2, 8, 9]]
    for pilot, news in (
        (of_fraud, [of_fraud, P]),
        (mixed, [mixed, mixed.to_numpy()]),
        (both, [both, both.iloc[:, ::-1].assign(n=1)]),
    ):
        policy = bpe.weigh(Votes.from_probabilities(pilot, TRUTH), [1] * 5, rule="soft").policy
        for new in news:
            assert (policy.apply(new)["answer"] == "fraud").tolist() == alarm


def test_a_member_numbered_like_a_class_is_still_a_member_when_deployed_alone(tmp_path, capsys):
    table = pd.DataFrame(P).add_prefix("prob_")
    votes = Votes.from_probabilities(table, FRAUD.astype(int))
    policy = bpe.weigh(votes, [1, 0, 0, 0, 0], rule="soft").policy
    expected = (P[:, 0] > 0.5).astype(int).tolist()
    assert policy.apply(table)["answer"].astype(int).tolist() == expected
    policy.save(saved := tmp_path / "policy.json")
    table.to_csv(new := tmp_path / "new.csv", index=False)
    assert main(["vote", str(new), "--with", str(saved)]) == 0
    assert pd.read_csv(io.StringIO(capsys.readouterr().out))["answer"].tolist() == expected
