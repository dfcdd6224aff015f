"""The results of promptfoo and EvalPlus."""

import json

import pytest

from bayes_pe import InputError, read_votes

#: By provider, its answer to each test. The right one is "a", and most say it on three of four.
SAID = {"big": "aaab", "mid": "aabb", "small": "baac"}


def codes(votes):
    return {note.code for note in votes.notes}


def result(test, column, provider, output, question=None, prompt="{{q}}"):
    variables = {"q": f"Question {test if question is None else question}"}
    right = output == "a"
    record = {"id": f"{test}-{column}", "testIdx": test, "promptIdx": column}
    record |= {"provider": {"id": provider, "label": ""}, "prompt": {"label": prompt}}
    record["testCase"] = {"vars": variables, "metadata": {"topic": "uv"[test % 2]}}
    record["vars"] = variables | {"sessionId": record["id"]}
    record["response"] = {"output": output, "tokenUsage": {"total": 10 + column}}
    record["gradingResult"] = {"pass": right, "reason": "Checked", "tokensUsed": {"total": 400}}
    record |= {"success": right, "score": 0.9, "failureReason": int(not right)}
    record["namedScores"] = {"brief": 1, "polite": 0.5}
    return record | ({} if right else {"error": "Expected a"})


def results():
    return [
        result(test, column, provider, output)
        for column, (provider, said) in enumerate(SAID.items())
        for test, output in enumerate(said)
    ]


def as_file(records):
    summary = {"version": 3, "prompts": [{"label": "{{q}}"}], "results": records}
    return json.dumps({"evalId": "e", "results": summary, "config": {"tests": [{}, {}]}}, indent=1)


FORMS = {
    "command": as_file,
    "library": lambda records: json.dumps({"prompts": [{"label": "p"}], "results": records}),
    "lines": lambda records: "\n".join(map(json.dumps, records)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_of_promptfoos_providers_is_a_member(save, form):
    votes = read_votes(save(FORMS[form](results()[::-1]), "out.json"), groups="topic")
    assert (votes.members, votes.ids.tolist(), votes.accuracy()) == (
        tuple(SAID),
        [0, 1, 2, 3],
        0.75,
    )
    assert (votes.costs[0].tolist(), votes.groups.tolist()) == ([10, 11, 12], list("uvuv"))


def test_promptfoos_results_can_be_read_by_path_and_by_column(save):
    path = save(as_file(results()), "out.json")
    roles = {"ids": "testIdx", "member": "provider.id", "mark": "success"}
    for options in ({"rows": "results.results.*"}, {"mark": "success"}, roles):
        votes = read_votes(path, **options)
        assert (len(votes), votes.members, votes.accuracy()) == (4, tuple(SAID), 0.75)


def test_a_test_that_promptfoo_repeats_is_one_example(save):
    records = [result(at, 0, "big", said, at // 3) for at, said in enumerate("aababb")]
    votes = read_votes(save(as_file(records), "out.json"))
    assert (len(votes), votes.n_members, votes.members, votes.accuracy()) == (2, 3, None, 0.5)


def test_a_providers_prompts_are_members(save):
    records = [result(0, at, "big", "a", prompt=text) for at, text in enumerate(["Ask", "Beg"])]
    assert read_votes(save(as_file(records), "out.json")).members == ("big: Ask", "big: Beg")


def test_promptfoos_errors_and_tests_without_assertions_are_left_out_and_counted(save):
    records = results()
    records[3] |= {"failureReason": 2, "error": "timeout", "gradingResult": None}
    records[7] |= {"success": True, "gradingResult": {"pass": True, "reason": "No assertions"}}
    votes = read_votes(save(as_file(records), "out.json"))
    assert votes.right().sum(axis=1).tolist() == [2, 3, 2, 0]
    assert any("Left out 2 results" in note.message for note in votes.notes)


def test_a_named_metric_of_promptfoo_can_mark_the_votes(save):
    path = save(as_file(results()), "out.json")
    assert read_votes(path, scorer="brief").accuracy() == 1
    votes = read_votes(path, scorer="polite")
    assert (votes.accuracy(), "partial_credit" in codes(votes)) == (0, True)
    with pytest.raises(InputError, match="the scores are 'brief', 'polite', 'success'"):
        read_votes(path, scorer="kind")


def test_runs_of_promptfoo_are_joined_on_their_tests(save):
    forward = [result(at, 0, "big", said) for at, said in enumerate("aab")]
    backward = [result(at, 0, "mid", said, 2 - at) for at, said in enumerate("baa")]
    votes = read_votes([save(as_file(forward), "a.json"), save(as_file(backward), "b.json")])
    assert (votes.members, votes.right().sum(axis=1).tolist()) == (("big", "mid"), [2, 2, 0])


STATUS = {
    "P": ("pass", "pass"),
    "B": ("pass", "fail"),
    "T": ("timeout", "pass"),
    "O": ("pass", None),
}


def evalplus(tasks, early=False):
    """Each task's solutions as letters of `STATUS`."""
    found = {}
    for at, letters in enumerate(tasks):
        name, statuses = f"HumanEval/{at}", [STATUS[letter] for letter in letters]
        found[name] = [
            {"task_id": name, "solution": f"return {n}", "base_status": base, "plus_status": plus}
            for n, (base, plus) in enumerate(statuses)
        ]
        if early:
            words = [[{"pass": "success"}.get(s, s), [True]] for pair in statuses for s in pair]
            found[name] = {"nfiles": len(letters), "base": words[::2], "plus": words[1::2]}
    return json.dumps({"date": "2025-01-31", "hash": "abc", "eval": found})


@pytest.mark.parametrize("early", [False, True])
def test_a_solution_must_pass_both_of_evalpluss_sets_of_tests(save, early):
    path = save(evalplus(["PPB", "PBT", "TTB"], early), "samples_eval_results.json")
    votes = read_votes(path)
    assert (votes.members, votes.right().sum(axis=1).tolist()) == (None, [2, 1, 0])
    for options in ({"scorer": "base"}, {"mark": "base_status"}):
        assert read_votes(path, **options).right().sum(axis=1).tolist() == [3, 2, 1]
    with pytest.raises(InputError, match="--scorer"):
        read_votes(path, mark="solution")


@pytest.mark.parametrize("name", ["{}_eval_results.json", "{}/eval_results.json", "{}.json"])
def test_each_of_evalpluss_files_is_a_member(save, tmp_path, name):
    for model, tasks in {"a": "PPB", "b": "PBB", "c": "TPP"}.items():
        save(evalplus(tasks), f"out/{name.format(model)}")
    votes = read_votes(tmp_path / "out")
    assert (len(votes), votes.members) == (3, ("a", "b", "c"))
    assert votes.accuracy() == pytest.approx(2 / 3)


def test_a_run_of_the_base_tests_alone_says_so(save):
    path = save(evalplus(["O", "O"]), "a.json")
    votes = read_votes(path)
    assert (votes.accuracy(), "base_tests_only" in codes(votes)) == (1, True)
    with pytest.raises(InputError, match="the sets of tests are 'base'"):
        read_votes(path, scorer="plus")
