import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_pe as bpe
from bayes_pe.answers.matching import Matching
from tests.stopping import binary_rule, plurality_rule

SAVED = Path(__file__).parent / "saved" / "v1-rule.json"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rule.json"


@pytest.mark.parametrize("make", [plurality_rule, lambda: binary_rule(threshold=0.27)])
def test_a_loaded_rule_is_the_one_that_was_saved(make, path):
    make().save(path)
    loaded = bpe.load(path)
    assert (loaded.to_dict(), repr(loaded)) == (make().to_dict(), repr(make()))
    with pytest.raises(bpe.InputError, match="needs the fit's draws"):
        loaded.summary(0.5)


@given(st.lists(st.sampled_from(["a", "b", "c", "d", None]), min_size=1, max_size=18))
def test_the_manuals_steps_apply_the_table(answers):
    saved, n = plurality_rule().to_dict(), len(answers)
    a, b = [*sorted(Counter(filter(None, answers)).values(), reverse=True), 0, 0][:2]
    row = saved["stop_at"][min(n, saved["max_size"]) - 1]
    stops = a - b >= row[len(row) * (n - max(a + b, 1)) // n]
    assert plurality_rule().should_stop(answers) == stops


def test_a_file_of_version_1_runs_without_the_heavy_libraries(path):
    code = (
        "import sys, bayes_pe; rule = bayes_pe.load(sys.argv[1]); repr(rule);"
        "rule.save(sys.argv[2]); print(rule.should_stop(['7', '9']), rule.run(lambda: 7).answer,"
        "sorted({'pandas', 'scipy', 'pymc', 'sklearn', 'matplotlib'} & sys.modules.keys()))"
    )
    done = subprocess.run([sys.executable, "-c", code, SAVED, path], capture_output=True, text=True)
    assert done.stdout.strip() == "False 7 []", done.stderr


def test_a_function_of_the_users_must_be_given_again(path):
    rule = binary_rule()
    own = replace(rule._decision.procedure, matching=Matching(lambda text: text[0]))
    replace(rule, _decision=replace(rule._decision, procedure=own)).save(path)
    with pytest.raises(bpe.InputError, match="normalise=function"):
        bpe.load(path)
    answers = [f"y{n}" for n in range(9)]
    assert bpe.load(path, normalise=lambda text: text[0]).should_stop(answers)
    assert not rule.should_stop(answers)


def test_a_rule_replaces_only_another_rule(path):
    binary_rule().save(path)
    binary_rule(batch=4).save(path)
    assert bpe.load(path).batch == 4
    path.write_text('[{"gold": "a", "answers": ["a"]}]')
    with pytest.raises(bpe.InputError, match="would be overwritten"):
        binary_rule().save(path)
    assert "gold" in path.read_text()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 1', '"version": 3', "Upgrade"),
        ('"stop_at": [[2], ', '"stop_at": [', "21 rows"),
        ('"stop_at": [[2]', '"stop_at": [[-2]', "row 1 of stop_at"),
        ("[0]]", "[1]]", "last row"),
        ('"cut": null', '"cut": 0.3', "cut must be"),
        ('"batch"', '"lot"', "lacks 'batch'"),
        ('"extract": null', '"extract": "("', "damaged"),
        ("\n}", "", "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_by_name(old, new, words, path):
    path.write_text(SAVED.read_text().replace(old, new))
    with pytest.raises(bpe.InputError, match=rf"rule\.json.*{words}"):
        bpe.load(path)


def test_any_part_of_the_wrong_kind_is_refused_or_harmless(path):
    def changed(value, junk):
        yield junk
        if isinstance(value, dict):
            for key, part in value.items():
                yield from (value | {key: new} for new in changed(part, junk))

    saved, refused = json.loads(SAVED.read_text()), 0
    for damaged in (d for junk in (None, "x", [[]], -1) for d in changed(saved, junk)):
        path.write_text(json.dumps(damaged))
        try:
            rule = bpe.load(path)
        except bpe.InputError:
            refused += 1
        else:
            assert (len(rule.run(lambda: "yes").answers) <= 21, bool(repr(rule))) == (True, True)
    assert refused > 150


def test_a_rule_of_version_1_has_a_policy_and_one_that_warned_of_unlike_members_shuffles(path):
    assert (bpe.load(SAVED).policy.order, bpe.load(SAVED).policy.max_size) == ("given", 21)
    saved = json.loads(SAVED.read_text())
    saved["forecast"]["notes"] = [{"code": "unlike_members", "message": "", "kind": "member"}]
    path.write_text(json.dumps(saved))
    assert bpe.load(path).policy.order == "random"
    with pytest.raises(bpe.InputError, match="shuffled=True"):
        bpe.load(path).run(lambda: "yes")


def test_a_policy_of_version_1_loads_runs_and_pickles_with_numpy_alone():
    code = (
        "import pickle, sys, bayes_pe; policy = bayes_pe.load(sys.argv[1]); repr(policy);"
        "policy = pickle.loads(pickle.dumps(policy));"
        "print(policy.run({'ada': lambda: 'x', 'bo': lambda: 'y', 'cy': lambda: 'Y'}).answer,"
        "sorted({'pandas', 'scipy', 'pymc', 'sklearn', 'matplotlib'} & sys.modules.keys()))"
    )
    file = SAVED.with_name("v1-policy.json")
    done = subprocess.run([sys.executable, "-c", code, file], capture_output=True, text=True)
    assert done.stdout.strip() == "x []", done.stderr


def test_any_part_of_a_policy_of_the_wrong_kind_is_refused_or_harmless(path):
    saved, refused = json.loads(SAVED.with_name("v1-policy.json").read_text()), 0
    for key, junk in product(saved, (None, "x", [[]], -1, [1], 3)):
        path.write_text(json.dumps(saved | {key: junk}))
        try:
            policy = bpe.load(path)
            assert repr(policy)
            assert policy.apply({"ada": ["x"], "bo": ["x"], "cy": ["x"]})["answer"][0] == "x"
        except bpe.InputError:
            refused += 1
    assert refused > 80


def test_a_policy_is_a_value_that_cannot_be_changed():
    policy = binary_rule().policy
    assert len({policy, binary_rule().policy, binary_rule(batch=4).policy}) == 2
    with pytest.raises(AttributeError):
        policy.max_size = 3
    with pytest.raises(ValueError, match="read-only"):
        policy.boundary.needed[0] = 0
