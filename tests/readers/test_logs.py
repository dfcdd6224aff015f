import json
import random
import struct
import zipfile

import pyarrow as pa
import pytest

from bayes_pe import InputError, read_votes

STAMP = "2025-01-31T12-00-00.000001"


def codes(votes):
    return {note.code for note in votes.notes}


def choice_record(doc, chosen, gold, choices=("aa", "bb", "cc"), target=None):
    scores = [[str(-1.0 if at == chosen else -5.0 - at), "False"] for at in range(len(choices))]
    return {
        "doc_id": doc,
        "doc": {"subject": "xy"[doc % 2]},
        "target": str(gold) if target is None else target,
        "arguments": {
            f"gen_args_{at}": {"arg_0": "Q", "arg_1": f" {text}"} for at, text in enumerate(choices)
        },
        "resps": [[score] for score in scores],
        "filtered_resps": scores,
        "filter": "none",
        "metrics": ["acc"],
        "acc": float(chosen == gold),
    }


def text_record(doc, responses, kept, target, right, name="strict"):
    record = {"doc_id": doc, "target": target, "resps": [responses], "filtered_resps": [kept]}
    return record | {"filter": name, "metrics": ["exact_match"], "exact_match": float(right)}


@pytest.fixture
def harness(save):
    def write(records, model="model", task="task"):
        return save(
            "\n".join(map(json.dumps, records)), f"out/{model}/samples_{task}_{STAMP}.jsonl"
        )

    return write


def test_each_models_likeliest_choice_is_its_vote(harness, save):
    for model, chosen in {"a": [0, 1], "b": [0, 2], "c": [2, 2]}.items():
        path = harness([choice_record(doc, at, doc) for doc, at in enumerate(chosen)], model)
        save("{}", f"out/{model}/results_{STAMP}.json")
    votes = read_votes(path.parents[1], groups="subject")
    assert votes.members == ("a", "b", "c")
    assert votes.answers.tolist() == [[0, 0, 2], [1, 2, 2]]
    assert (votes.truth.tolist(), votes.groups.tolist()) == ([0, 1], ["x", "y"])


def test_a_target_that_is_the_text_of_a_numbered_choice_is_not_its_position(harness):
    records = [choice_record(doc, doc, 0, choices="120", target="1") for doc in range(3)]
    assert read_votes(harness(records)).right()[:, 0].tolist() == [True, False, False]


def test_tasks_are_kept_apart(harness):
    for task in ("one", "two"):
        paths = [harness([choice_record(0, 1, 1), choice_record(1, 0, 0)], m, task) for m in "ab"]
    votes = read_votes(paths[0].parents[1], groups="task")
    assert votes.ids.tolist() == ["one/0", "one/1", "two/0", "two/1"]
    assert votes.members == ("a", "b")


def test_the_harness_decides_what_is_right_under_the_chosen_filter(harness):
    strict = text_record(0, ["It is $18"], "[invalid]", "Sum it. #### 18", right=False)
    path = harness([strict, text_record(0, ["It is $18"], "$18", "Sum it. #### 18", True, "loose")])
    assert read_votes(path).accuracy() == 0
    assert "several_scorers" in codes(read_votes(path))
    assert read_votes(path, scorer="loose").accuracy() == 1
    with pytest.raises(InputError, match="the filters are 'strict', 'loose'"):
        read_votes(path, scorer="lax")


def test_repeated_responses_become_votes_with_a_pattern(harness):
    responses = ["1 + 1 = 3", "so 2", "no idea", "1 + 1 = 2"]
    path = harness([text_record(0, responses, "3", "#### 2", right=False)])
    assert "unused_responses" in codes(read_votes(path))
    votes = read_votes(path, extract=r"\d+")
    assert (votes.n_members, votes.members, votes.accuracy()) == (4, None, 1)


def inspect_log(grades, model="provider/model"):
    samples = [
        {
            "id": example,
            "epoch": epoch,
            "target": "A",
            "scores": grade and {"choice": {"value": grade[0], "answer": grade[1:] or None}},
            "model_usage": {model: {"total_tokens": 10 * epoch}},
        }
        for example, row in enumerate(grades, 1)
        for epoch, grade in enumerate(row, 1)
    ]
    return {"status": "success", "eval": {"task": "t", "model": model}, "samples": samples}


def write_archive(path, log):
    """A .eval file. `zipfile` stores the Zstandard frames, and the method is then corrected."""
    entries = {f"samples/{s['id']}_epoch_{s['epoch']}.json": s for s in log["samples"]}
    entries["header.json"] = {key: value for key, value in log.items() if key != "samples"}
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in entries.items():
            data = json.dumps(value).encode()
            halves = data[:20], data[20:]
            archive.writestr(name, b"".join(pa.compress(h, "zstd", asbytes=True) for h in halves))
            entry = archive.getinfo(name)
            entry.compress_type, entry.file_size = 93, len(data)
    assert struct.pack("<H", 93) in path.read_bytes()
    return path


GRADES = [["CA", "CA", "IB", "IC", "ID"], ["CA", "IB", "IB", "N", None]]


@pytest.mark.parametrize("archived", [False, True])
def test_inspects_epochs_are_anonymous_votes_with_tokens(save, tmp_path, archived):
    log = inspect_log(GRADES)
    path = write_archive(tmp_path / "a.eval", log) if archived else save(json.dumps(log, indent=2))
    votes = read_votes(path)
    assert (votes.members, votes.ids.tolist(), votes.accuracy()) == (None, [1, 2], 0.5)
    assert votes.costs[0].tolist() == [10, 20, 30, 40, 50]
    assert "1 abstention" in votes.source


def test_inspects_logs_of_one_epoch_are_members_named_by_model(save):
    logs = {"x/a": [["C"], ["I"]], "x/b": [["C"], ["P"]]}
    paths = [save(json.dumps(inspect_log(g, m)), f"{m[-1]}.json") for m, g in logs.items()]
    votes = read_votes(paths)
    assert (votes.kind, votes.members, votes.accuracy()) == ("graded", ("x/a", "x/b"), 0.5)
    assert "partial_credit" in codes(votes)


def test_a_log_without_usable_scores_is_refused(save):
    with pytest.raises(InputError, match="no scored samples"):
        read_votes(save(json.dumps(inspect_log([[None]]))))
    with pytest.raises(InputError, match="sample 1 the value '7'"):
        read_votes(save(json.dumps(inspect_log([["7"]]))))


def read_log(save, log, name="log.json", **options):
    return read_votes(save(json.dumps(log), name), **options)


def scored_log(rows, **spec):
    """A log whose epochs are given as (value, the scorer's answer, completion)."""
    log = inspect_log([["C"] * len(row) for row in rows])
    cells = [cell for row in rows for cell in row]
    for sample, (value, answer, text) in zip(log["samples"], cells, strict=True):
        sample.update(scores={"judge": {"value": value, "answer": answer}})
        sample.update(output={"completion": text})
    log["eval"].update(spec)
    return log


def test_a_key_of_a_score_that_is_a_mapping_is_asked_for_and_read(save):
    log = scored_log([[({"right": int(at == 0), "polite": 1}, None, "") for at in range(4)]])
    for scorer, accuracy in {"right": 0.25, "judge.right": 0.25, "polite": 1}.items():
        assert read_log(save, log, scorer=scorer).accuracy(1) == pytest.approx(accuracy)
    for scorer in (None, "judge"):
        with pytest.raises(InputError, match=r"'judge\.right', 'judge\.polite'.*--scorer"):
            read_log(save, log, scorer=scorer)
    with pytest.raises(InputError, match=r"'rude', but the scorers are 'judge\.right'"):
        read_log(save, log, scorer="rude")


UNLIKE = {
    "all whole": [("C", t, t) for t in ("so A", "say A")]
    + [("I", t, t) for t in ("so B", "say B", "try B")],
    "wrong whole": [("C", "A", "so A")] * 2 + [("I", t, t) for t in ("so B", "say B", "try B")],
    "wrong missing": [("C", "A", "so A")] * 2 + [("I", None, "so B")] * 3,
}


@pytest.mark.parametrize("kind", UNLIKE)
def test_wrong_answers_that_could_not_agree_are_read_as_marks(save, kind):
    votes = read_log(save, scored_log([UNLIKE[kind]]))
    assert (votes.kind, votes.accuracy(), "marks_only" in codes(votes)) == ("graded", 0, True)
    votes = read_log(save, scored_log([UNLIKE[kind]]), extract=r" ([AB])$")
    assert (votes.kind, votes.accuracy()) == ("classes", 0)


def test_a_log_without_completions_shows_whole_responses_by_its_explanations(save):
    log = scored_log([UNLIKE["all whole"]])
    for sample in log["samples"]:
        sample["scores"]["judge"]["explanation"] = sample.pop("output")["completion"]
    assert read_log(save, log).accuracy() == 0


@pytest.mark.parametrize(
    "row",
    [
        [("C", "A", "A")] * 2 + [("I", text, text) for text in "BCD"],
        [("C", "A", "so A"), ("C", "A", "say A")] + [("I", t, f"so {t}") for t in "BCD"],
        [("C", "A", "so A")] * 2 + [("N", None, "No idea")] * 3,
    ],
)
def test_answers_of_one_form_are_counted_as_a_plurality(save, row):
    assert read_log(save, scored_log([row])).accuracy() == 1


def test_samples_that_failed_or_have_no_score_are_left_out_and_counted(save):
    log = inspect_log([["CA", "CA"], ["CA", None], [None, None], ["CA", "IB"]])
    log["samples"][-1]["scores"]["choice"]["value"] = float("nan")
    votes = read_log(save, log)
    assert (votes.ids.tolist(), votes.accuracy(1)) == ([1, 2, 4], 1)
    assert any("Left out 4 samples" in note.message for note in votes.notes)


@pytest.mark.parametrize("first", [[["CA", None]], [[None, None]]])
def test_a_retry_replaces_the_log_that_it_copied(save, first):
    logs = inspect_log([["CA", "IB"]]), inspect_log(first) | {"status": "error"}
    for log in logs:
        log["eval"]["task_id"] = "same"
    votes = read_votes([save(json.dumps(log), f"{at}.json") for at, log in enumerate(logs)])
    assert (votes.n_members, votes.accuracy(1)) == (2, 0.5)
    assert codes(votes) & {"retried_logs", "unfinished_log", "unscored_samples"} == {"retried_logs"}


def test_separate_runs_of_one_model_are_pooled(save):
    logs = {run: scored_log([[("C", "A", "A")] * 2], task_id=run) for run in "ab"}
    votes = read_votes([save(json.dumps(log), f"{run}.json") for run, log in logs.items()])
    assert (votes.n_members, votes.members) == (4, None)


def test_two_models_epochs_are_members_named_by_model_and_sample(save):
    logs = {"a": inspect_log([["CA", "IB"]], "a"), "b": inspect_log([[None, "CA"]], "b")}
    logs["a"]["samples"].reverse()
    paths = [save(json.dumps(log), f"{model}.json") for model, log in logs.items()]
    votes = read_votes(paths)
    assert (votes.members, votes.right().tolist()) == (("a/1", "a/2", "b/2"), [[True, False, True]])
    assert read_votes(paths, anonymous=True).members is None
    assert read_votes(paths[0], anonymous=False).members == ("a/1", "a/2")


def test_two_models_repeats_are_members_named_by_model_and_sample(harness):
    paths = [harness([text_record(0, ["1", "2"], "1", "2", right=False)], m) for m in "ab"]
    assert read_votes(paths, extract=r"\d").members == ("a/1", "a/2", "b/1", "b/2")


def picking_record(gold, **metrics):
    """acc picks choice 0, acc_norm 1, acc_bytes 2 and acc_mutual_info 3."""
    record = choice_record(0, 0, gold, choices=("a", "bbbb", "ééé", "d"))
    scores = [-2, -4, -4, -3] + [-2, -4, -4, -9] * ("acc_mutual_info" in metrics)
    record["filtered_resps"] = [[str(score), "False"] for score in scores]
    del record["acc"]
    return record | {"metrics": list(metrics)} | metrics


PICKS = ("acc", "acc_norm", "acc_bytes", "acc_mutual_info")


@pytest.mark.parametrize(("picked", "metric"), list(enumerate(PICKS)))
def test_the_vote_is_the_choice_that_the_metric_picks(harness, picked, metric):
    marks = [{name: float(at == gold) for at, name in enumerate(PICKS)} for gold in range(4)]
    every = [picking_record(gold, **marks[gold]) | {"doc_id": gold} for gold in range(4)]
    alone = [picking_record(g, **{metric: marks[g][metric]}) | {"doc_id": g} for g in range(4)]
    for votes in (read_votes(harness(every), mark=metric), read_votes(harness(alone))):
        assert (votes.answers[:, 0].tolist(), votes.truth.tolist()) == ([picked] * 4, [0, 1, 2, 3])


def test_a_choice_that_the_targets_do_not_bear_out_is_read_as_its_mark(harness):
    records = [picking_record(1, own=float(doc == 0)) | {"doc_id": doc} for doc in range(4)]
    votes = read_votes(harness(records))
    assert (votes.kind, votes.accuracy(), "marks_only" in codes(votes)) == ("graded", 0.25, True)


def test_a_mark_that_is_no_metric_of_each_response_is_refused(harness):
    with pytest.raises(InputError, match=r"'f1', but the metrics .* are: 'acc'"):
        read_votes(harness([choice_record(0, 0, 0)]), mark="f1")
    path = harness([text_record(0, ["1", "2"], "1", "2", right=False)])
    with pytest.raises(InputError, match=r"'exact_match', but the metrics .* are: none"):
        read_votes(path, mark="exact_match", extract=r"\d")


def test_a_task_with_only_fractional_metrics_is_refused(harness):
    with pytest.raises(InputError, match=r"metrics \('acc'\) marks a response"):
        read_votes(harness([choice_record(0, 1, 0) | {"acc": 0.97}]))
    path = harness([text_record(0, ["x"], "x", "x", right=0.5)])
    with pytest.raises(InputError, match="--cells answers"):
        read_votes(path)
    assert read_votes(path, cells="answers").accuracy() == 1


def program_record(doc, metric, value):
    programs = [f"return {at}" for at in range(4)]
    record = {"doc_id": doc, "target": "assert f()", "resps": [programs], metric: value}
    return record | {"filtered_resps": [programs], "metrics": [metric]}


def test_a_pass_rate_is_a_count_of_right_programs_in_no_order(harness):
    records = [program_record(doc, "pass@1", share) for doc, share in enumerate([0.75, 0.0, 0.25])]
    paths = [harness(records, model) for model in "ab"]
    votes = read_votes(paths)
    assert (votes.members, votes.right().sum(axis=1).tolist()) == (None, [6, 0, 2])
    for options, flag in ({"anonymous": False}, "--no-anonymous"), ({"extract": "x"}, "--extract"):
        with pytest.raises(InputError, match=flag):
            read_votes(paths, **options)
    with pytest.raises(InputError, match=r"metrics \('pass@4'\) marks a response"):
        read_votes(harness([program_record(0, "pass@4", 1.0)]))


def test_unmarked_responses_are_refused_beside_a_task_that_has_only_marks(harness):
    unmarked = text_record(0, ["1", "2"], ["1", "2"], "2", right=False)
    paths = [harness([program_record(0, "pass@1", 0.5)]), harness([unmarked], task="sums")]
    with pytest.raises(InputError, match="Some responses have no mark"):
        read_votes(paths)


def test_repeated_responses_match_a_target_whatever_their_thousands_separators(harness):
    pairs = [("1,000", "1000"), ("2000", "2,000")]
    records = [
        text_record(doc, [f"#### {said}"] * 3, said, f"Add. #### {target}", right=True)
        for doc, (said, target) in enumerate(pairs)
    ]
    assert read_votes(harness(records), extract=r"#### ([\d,]+)").accuracy() == 1


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        *(("layout", "wide"), ("ids", "task"), ("member", "task"), ("answer", "truth")),
        *(("mark", "other"), ("columns", "answer"), ("count", "mark"), ("out_of", 3)),
        *(("frequency", "mark"), ("cells", "counts"), ("separator", ";"), ("header", 0)),
        *(("quotes", False), ("sheet", "one")),
    ],
)
def test_an_option_that_a_log_cannot_obey_is_refused(save, harness, keyword, value):
    for path in (save(json.dumps(inspect_log(GRADES))), harness([choice_record(0, 0, 0)])):
        with pytest.raises(InputError, match=f"{keyword}=|not --{keyword}"):
            read_votes(path, **{keyword: value})


def test_options_that_need_text_are_refused_where_a_log_has_none(save, harness, tmp_path):
    with pytest.raises(InputError, match="--extract"):
        read_votes(harness([choice_record(0, 0, 0)]), extract="a")
    for keyword, value in {"extract": "a", "cells": "answers"}.items():
        with pytest.raises(InputError, match=f"--{keyword}"):
            read_log(save, inspect_log([["C", "I"]]), **{keyword: value})
    with pytest.raises(InputError, match="--encoding"):
        read_votes(write_archive(tmp_path / "a.eval", inspect_log(GRADES)), encoding="cp1251")


def test_options_that_repeat_a_logs_own_reading_are_obeyed(save):
    same = {"layout": "long", "ids": "example", "answer": "answer", "mark": "mark"}
    assert read_log(save, inspect_log(GRADES), **same).accuracy() == 0.5
    assert read_log(save, inspect_log(GRADES), cells="marks").kind == "graded"


def run_of(questions, run, **spec):
    """A run whose ids are positions. The model is right on questions that end in 0 to 6."""
    log = inspect_log([["CA" if question % 10 < 7 else "IB"] for question in questions])
    for sample, question in zip(log["samples"], questions, strict=True):
        sample["input"] = [{"id": f"{run}{question}", "role": "user", "content": f"Q{question}"}]
    log["eval"].update(task_id=str(run), **spec)
    return log


def read_logs(save, logs, **options):
    paths = [save(json.dumps(log), f"{at}.json") for at, log in enumerate(logs)]
    return read_votes(paths, **options)


@pytest.mark.parametrize("seed_is_an_argument", [False, True])
def test_shuffled_runs_are_joined_on_their_input(save, seed_is_an_argument):
    logs = [
        run_of(random.Random(run).sample(range(20), 20), run, task_args={"seed": seed})
        for run in range(5)
        for seed in [run if seed_is_an_argument else 0]
    ]
    votes = read_logs(save, logs)
    assert sorted(votes.right().sum(axis=1).tolist()) == [0] * 6 + [5] * 14
    assert "joined on their input" in votes.source


def test_shuffled_runs_of_a_few_samples_each_do_not_share_their_ids(save):
    shuffled = {"dataset": {"shuffled": True}}
    votes = read_logs(save, [run_of([0, 7], "a", **shuffled), run_of([8, 1], "b", **shuffled)])
    assert (len(votes), votes.accuracy()) == (4, 0.5)


def test_samples_with_one_input_stay_apart_when_runs_are_joined(save):
    logs = [run_of([0, 0, 7], "a"), run_of([7, 0, 0], "b")]
    assert read_logs(save, logs).right().sum(axis=1).tolist() == [2, 2, 0]


def test_ids_hold_where_only_the_wording_of_the_input_changes(save):
    votes = read_logs(save, [run_of([0, 7], "a"), run_of([10, 17], "b")])
    assert (votes.ids.tolist(), votes.right().sum(axis=1).tolist()) == ([1, 2], [2, 0])


def test_a_task_whose_arguments_choose_its_samples_is_several_tasks(save):
    logs = [run_of(range(at, at + 10), at, task_args={"start": at}) for at in (0, 10)]
    votes = read_logs(save, logs, groups="task")
    assert (len(votes), votes.n_members, votes.accuracy()) == (20, 1, pytest.approx(0.7))
    assert set(votes.groups) == {"t(start=0)", "t(start=10)"}


def test_runs_that_shuffle_the_choices_vote_on_what_the_letters_stand_for(save):
    # Three of the five runs choose "dog", each under another letter, and "cat" is right.
    orders = ["cat dog fox", "dog cat fox", "fox cat dog", "cat fox dog", "fox dog cat"]
    logs = []
    for run, (order, said) in enumerate(zip(orders, ["dog"] * 3 + ["cat"] * 2, strict=True)):
        letter = dict(zip(order.split(), "ABC", strict=True))
        log = inspect_log([["IC"[said == "cat"] + letter[said]]])
        log["samples"][0].update(input="Q", choices=order.split(), target=letter["cat"])
        log["samples"][0].update(output={"completion": f"ANSWER: {letter[said]}"})
        log["eval"]["task_id"] = str(run)
        logs.append(log)
    votes = read_logs(save, logs)
    assert [votes.labels[code] for code in votes.answers[0]] == list("BBBAA")
    with pytest.raises(InputError, match="choices in another order"):
        read_logs(save, logs, extract="ANSWER: (.)")


def call(tokens, span=None):
    return {"event": "model", "span_id": span, "output": {"usage": {"total_tokens": tokens}}}


def span(name, kind, parent=None):
    return {"event": "span_begin", "id": name, "type": kind, "parent_id": parent}


def step(action):
    return {"event": "step", "type": "scorer", "action": action}


SOLVED = [span("s", "solver"), call(4, "s"), call(6, "s")]


@pytest.mark.parametrize(
    ("usage", "events"),
    [
        ({"m": 410}, [*SOLVED, span("g", "scorers"), span("t", "tool", "g"), call(400, "t")]),
        ({"m": 10, "judge": 400}, [*SOLVED, span("g", "scorer"), call(400, "g")]),
        ({"m": 410}, [call(10), step("begin"), call(400), step("end")]),
        ({"m": 10, "judge": 400}, []),
        ({"m": 4, "critic": 6}, SOLVED),
    ],
)
def test_a_vote_costs_the_tokens_of_its_answer_and_not_of_its_grading(save, usage, events):
    log = inspect_log([["CA"]], "m")
    usage = {model: {"total_tokens": tokens} for model, tokens in usage.items()}
    log["samples"][0].update(model_usage=usage, events=events)
    assert read_log(save, log).costs.tolist() == [[10]]


def test_any_of_a_list_of_targets_is_right(save):
    log = scored_log([[("C", "A", "A")], [("C", "B", "B")], [("I", "C", "C")], [("C", "B", "B")]])
    for sample in log["samples"][1:]:
        sample["target"] = ["A", "B"]
    assert read_log(save, log, cells="answers").accuracy() == 0.75


def test_the_choice_scorer_wants_all_of_its_targets(save):
    log = inspect_log([["CA, C"], ["IA"]])
    for sample in log["samples"]:
        sample["target"] = ["C", "A"]
    assert read_log(save, log, cells="answers").right()[:, 0].tolist() == [True, False]


def test_invalidated_samples_are_left_out_and_counted(save):
    log = inspect_log([["CA", "IB"], ["IB", "IB"]])
    for sample in log["samples"][1:]:
        sample["invalidation"] = {"author": "a", "reason": "The sandbox was down."}
    votes = read_log(save, log)
    assert (len(votes), votes.accuracy(1)) == (1, 1)
    assert any("Left out 3 invalidated samples" in note.message for note in votes.notes)
    log["samples"] = log["samples"][1:]
    with pytest.raises(InputError, match="Every sample has been invalidated"):
        read_log(save, log)


def test_any_of_the_harnesss_printed_list_of_targets_is_right(harness):
    target = str(["Paris", "the City of Light", "l'Île"])
    said = [["Paris", "Paris", "Rome"], ["l'Île", "Rome", "l'Île"], ["Rome", "Rome", "Paris"]]
    records = [text_record(at, row, row[0], target, right=at < 2) for at, row in enumerate(said)]
    assert read_votes(harness(records), extract="(.+)").accuracy() == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("said", "doc", "accuracy"), [("[1, 2]", {}, 1), ("1", {"sorted": "[1, 2]"}, 0)]
)
def test_a_target_is_one_answer_where_the_task_is_to_write_a_list(harness, said, doc, accuracy):
    record = text_record(0, [said] * 3, said, "[1, 2]", right=accuracy) | {"doc": doc}
    assert read_votes(harness([record]), extract="(.+)").accuracy() == accuracy
