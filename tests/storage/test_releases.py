"""What each release pickled and saved opens whole, and today's pickles name nothing inside."""

import copy
import json
import pickle
import pickletools
import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import bayes_pe as bpe
from bayes_pe import pickling
from tests import made_up
from tests.storage import kinds

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
RELEASES = {"e81cd6f": kinds.FIRST, "b028937": kinds.FIRST | kinds.SECOND}
#: The models for these are not today's, so they are fitted again.
REFITTED = {
    "e81cd6f": ("fit", "fit of many classes", "fit of open answers", "fit that was loaded"),
    "b028937": ("soft fit",),
}
#: What a file does not keep, and `load` is given again.
OWN = {"stopping rule with a function": {"normalise": kinds.first_letter}}


@cache
def stored(release):
    with tarfile.open(Path(__file__).parent / "saved" / f"{release}.tar.xz") as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive}


def assert_as_released(result, release, name):
    expected = json.loads(stored(release)["expected.json"])[name]
    wanted, found = expected["figures"], kinds.figures(result)
    if name in REFITTED[release]:
        assert "refitted" in made_up.codes(result)
        earlier = result.idata["posterior_v1"].data_vars.values()
        assert wanted["draws"] in [draws.values.ravel().tolist() for draws in earlier]
        mean, lower, upper = found["forecast"][:3]
        # The models agree on one member's accuracy, which the pilot shows.
        assert lower < wanted["forecast"][0] < upper
        assert wanted["forecast"][1] < mean < wanted["forecast"][2]
        return
    if "predicted" in wanted:
        # Ties are drawn by another hash.
        shares = np.sort(result.predict_proba(kinds.X), axis=1)
        clear = shares[:, -1] - shares[:, -2] > 1e-6
        assert clear.mean() > 0.8
        for figures in (wanted, found):
            figures["predicted"] = np.array(figures["predicted"])[clear].tolist()
    if "forecast" in wanted:
        # A forecast adds simulated noise to the stored draws, of which there are few.
        table, before = (np.reshape(own.pop("forecast"), (-1, 3)) for own in (found, wanted))
        assert np.all((before[:, 1] < table[:, 0]) & (table[:, 0] < before[:, 2]))
    assert_alike(found, wanted)


def assert_alike(found, wanted):
    for key, value in wanted.items():
        if np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(found[key], value, atol=1e-5, err_msg=key)
        else:
            assert found[key] == value, key


def names_in(pickled):
    texts = (value for _, value, _ in pickletools.genops(pickled) if isinstance(value, str))
    return {text for text in texts if "bayes_pe" in text}


@pytest.mark.parametrize(("release", "name"), [(r, n) for r in RELEASES for n in RELEASES[r]])
def test_a_releases_pickle_and_file_open_and_pickle_again_by_public_name(release, name, tmp_path):
    result = pickle.loads(stored(release)[f"{name}.pickle"])
    assert_as_released(result, release, name)

    pickled = pickle.dumps(result)
    assert names_in(pickled) == {"bayes_pe"}
    for again in (pickle.loads(pickled), copy.deepcopy(result)):
        assert type(again) is type(result)
        assert_alike(kinds.figures(again), kinds.figures(result))

    if (file := stored(release).get(f"{name}.saved")) is not None:
        (tmp_path / "saved").write_bytes(file)
        assert_as_released(bpe.load(tmp_path / "saved", **OWN.get(name, {})), release, name)


def test_every_kind_that_pickles_is_among_the_fixtures_or_new():
    pickled = {
        json.loads(stored("b028937")["expected.json"])[n]["class"] for n in RELEASES["b028937"]
    }
    classes = {place.rpartition(".")[2] for place in pickling._KINDS.values()}
    assert classes - pickled == {
        "Policy",
        "AnyRight",
        "AllRight",
        "TextTable",
        "Settled",
        "LabelPlan",
        "EscalateResult",
        "CascadeResult",
    }


def test_the_first_releases_many_class_fit_opens_in_a_process_that_has_imported_nothing():
    code = "import pickle, sys; print(len(pickle.load(sys.stdin.buffer).by_example(9)))"
    pickled = stored("e81cd6f")["fit of many classes.pickle"]
    done = subprocess.run([sys.executable, "-c", code], input=pickled, capture_output=True)
    assert done.stdout.strip() == b"120", done.stderr


@pytest.mark.parametrize("name", ["pruning", "weighing", "stopping rule", "size"])
def test_an_earlier_decision_has_a_policy_that_deploys(name):
    policy = pickle.loads(stored("b028937")[f"{name}.pickle"]).policy
    truth = kinds.TWO if len(policy.classes) != 3 else kinds.THREE
    classifier = policy.classifier(kinds.ensemble(len(set(truth))))
    assert classifier.score(kinds.X[kinds.NEW], truth[kinds.NEW]) > 0.5


def test_a_pickled_fit_keeps_its_rows_its_function_and_how_it_was_asked_for():
    votes = kinds.samples(normalise=kinds.first_letter)
    fit = bpe.fit(votes, "pe")
    again = pickle.loads(pickle.dumps(fit))
    assert again.by_example(9).equals(fit.by_example(9))
    assert again.check().to_dict() == fit.check().to_dict()
    assert again.recommend_size().policy.matching.normalise is kinds.first_letter

    hard = bpe.fit(kinds.soft_votes())
    soft = pickle.loads(pickle.dumps(hard)).summary([5], rule="soft")
    assert soft.equals(hard.summary([5], rule="soft"))


@pytest.mark.parametrize("name", ["fit of an own model", "fit with own priors"])
def test_a_pickled_fit_keeps_the_users_own_model_or_priors(name):
    again = pickle.loads(pickle.dumps(pickle.loads(stored("b028937")[f"{name}.pickle"])))
    alpha, beta = (own.eval() for own in again.model["p"].owner.inputs[-2:])
    assert (alpha, beta) == ((2, 2) if "model" in name else (8, 2))


def test_a_pickled_rule_keeps_its_draws_and_a_lambda_is_asked_for_again():
    rule = bpe.fit(kinds.votes(), "pe").stopping_rule(9, 0.02)
    assert pickle.loads(pickle.dumps(rule)).summary(0.5).equals(rule.summary(0.5))
    votes = pickle.loads(pickle.dumps(kinds.votes(3).select([0, 1])))
    assert votes.matching == kinds.votes(3).matching
    lost = pickle.loads(pickle.dumps(kinds.samples(normalise=lambda text: text[0])))
    with pytest.raises(bpe.InputError, match="normalise=function"):
        lost.matching.keys(["ab"])
    copied = copy.deepcopy(kinds.samples(normalise=lambda text: text[0]))
    assert copied.matching.keys(["ab", "ac"]) == ["a", "a"]


def test_a_pickle_from_a_later_release_says_to_upgrade(monkeypatch):
    monkeypatch.setattr(pickling, "FORMAT", pickling.FORMAT + 1)
    later = pickle.dumps(bpe.Rule())
    monkeypatch.undo()
    with pytest.raises(bpe.InputError, match="Upgrade"):
        pickle.loads(later)


class OwnRule(bpe.Rule):
    pass


def test_a_users_subclass_stays_theirs():
    assert pickle.loads(pickle.dumps(OwnRule(ties="wrong"))) == OwnRule(ties="wrong")
