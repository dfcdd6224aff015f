"""A reading must explain its file; where it does not, the question's commands have been tried."""

import io
import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest

from bayes_pe import InputError, read_tally, read_votes
from bayes_pe.cli import main
from bayes_pe.readers.sources import ask
from tests.readers.test_any_columns import Panel, plurality

JUDGES = ("svm", "knn", "forest")
TWO = Panel(1, ("0", "1"), JUDGES)
WORDS = Panel(2, ("cat", "dog", "fox"), JUDGES)
ROWS = np.arange(120).repeat(3)
FAILED = np.random.default_rng(3).random((120, 3)) < 0.25
DESPITE_FAILURES = plurality(np.where(FAILED, None, WORDS.answers), WORDS.truth)


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def lines(**columns):
    return pd.DataFrame(columns).to_json(orient="records", lines=True)


def by_vote(panel, **columns):
    return {"id": ROWS, "judge": np.tile(JUDGES, 120), "gold": panel.truth[ROWS], **columns}


def figures(accuracy, examples=120, members=3):
    return examples, members, pytest.approx(accuracy)


def chances(panel):
    """Probabilities of the second class, whose likelier class is each member's answer."""
    noise = np.random.default_rng(4).random(panel.answers.shape)
    return (0.51 * (panel.answers == "1") + 0.49 * noise).round(3)


def vote_of(panel):
    return ((panel.answers == "1").sum(axis=1) > 1) * 1


@pytest.mark.parametrize("name", ["passed", "success", "correct"])
def test_verdicts_are_not_read_as_marks_beside_a_truth_that_they_follow(name, save, readings):
    asked, found = readings(save(csv(**by_vote(TWO, **{name: TWO.answers.ravel() == "1"}))))
    assert (asked, found[0]) == (True, figures(TWO.by_plurality))


def test_marks_beside_a_truth_of_two_classes_are_still_marks(save, readings):
    path = save(csv(**by_vote(TWO, correct=TWO.right.ravel())))
    assert readings(path) == (False, [figures(TWO.by_majority)])


def test_a_flag_beside_the_named_marks_is_not_their_answer(save, readings):
    path = save(csv(item=ROWS, kiwi=TWO.right.ravel(), cached=FAILED.ravel()))
    assert readings(path, "--mark", "kiwi") == (False, [figures(TWO.by_majority)])


@pytest.mark.parametrize("extra", ["flag", "blend"])
def test_a_member_with_an_odd_name_is_kept_when_another_column_goes(extra, save, readings):
    panel = Panel(616, ("0", "1"), ("m1", "lime", "m3", "m4", "m5"))
    other = FAILED[:, 0] if extra == "flag" else (panel.answers == "1").sum(axis=1) > 2
    path = save(csv(**panel.each(panel.answers), kiwi=other * 1, plum=panel.truth))
    assert figures(panel.by_plurality, members=5) in readings(path)[1]


def test_other_ideas_for_the_truth_do_not_crowd_out_a_weak_member(save, readings):
    panel = Panel(5, ("0", "1"), ("ann", "bob", "cyd", "dee", "eli"))
    answers = panel.answers.copy()
    answers[20:, 0] = np.random.default_rng(0).choice(panel.labels, 100)
    path = save(csv(**panel.each(answers), kiwi=panel.truth))
    assert figures(plurality(answers, panel.truth), members=5) in readings(path)[1]


def test_two_flags_do_not_hide_a_truth_that_comes_last(save, readings):
    panel = Panel(7, tuple("ABCD"), ("ann", "bob", "cyd", "dee", "eli", "fay", "gus"))
    flags = {"kiwi": FAILED[:, 0], "lime": FAILED[:, 1]}
    path = save(csv(**flags, **panel.each(panel.answers), plum=panel.truth))
    assert figures(panel.by_plurality, members=7) in readings(path)[1]


@pytest.mark.parametrize("renamed", ["gold", "id"])
def test_a_blend_in_a_long_table_is_not_a_second_member(renamed, save, readings):
    panel = Panel(1, ("0", "1", "2"), JUDGES)
    blend = np.sort(panel.answers, axis=1)[ROWS, 1]
    columns = by_vote(panel, kiwi=panel.answers.ravel(), lime=blend)
    columns["plum"] = columns.pop(renamed)
    columns["request_id"] = [f"r{at}" for at in range(360)]
    assert figures(panel.by_plurality) in readings(save(csv(**columns)))[1]


@pytest.mark.parametrize("shared", [True, False], ids=["shared ids", "own ids"])
def test_a_column_that_every_members_file_repeats_is_not_a_vote(shared, save, readings):
    for name, said in TWO.each(TWO.answers).items():
        ids = TWO.ids if shared else [name + id for id in TWO.ids]
        path = save(csv(id=ids, gold=TWO.truth, kiwi=said, lime=vote_of(TWO)), f"a/{name}.csv")
    asked, found = readings(path.parent)
    # Files that share no id are likelier to be the parts of one table.
    assert asked
    assert figures(TWO.by_plurality) in (found[:1] if shared else found)


def test_files_get_both_their_truth_and_their_id_from_one_question(save, readings):
    for name, said in TWO.each(TWO.answers).items():
        own = csv(passage_id=np.arange(120) // 4, pred=said, kiwi=TWO.ids, plum=TWO.truth)
        path = save(own, f"a/{name}.csv")
    assert figures(TWO.by_plurality) in readings(path.parent)[1]


def test_a_truth_under_an_unknown_name_is_not_the_only_member(save, readings):
    asked, found = readings(save(csv(Defaulted=TWO.truth, **TWO.each(chances(TWO)))))
    assert (asked, found[0]) == (True, figures(TWO.by_plurality))


def test_columns_named_as_probabilities_are_read_as_them(save, readings):
    named = {f"oof_{name}": column for name, column in TWO.each(chances(TWO)).items()}
    path = save(csv(id=range(120), target=TWO.truth, **named, tier=WORDS.truth))
    assert readings(path) == (False, [figures(TWO.by_plurality)])


@pytest.mark.parametrize("name", ["testIdx", "kiwi"])
def test_an_id_that_repeats_is_asked_about_whatever_its_name(name, save, readings):
    path = save(csv(**{name: ROWS}, repeatIndex=np.tile(range(3), 120), success=TWO.right.ravel()))
    asked, found = readings(path)
    assert (asked, found[0]) == (True, figures(TWO.by_majority))


@pytest.mark.parametrize("prefix", ["", ".pred_"], ids=["caret", "tidymodels"])
def test_a_long_table_of_classes_and_probabilities_is_offered_the_latter(prefix, save, readings):
    truth, said = (np.where(own == "1", "Yes", "No") for own in (TWO.truth[ROWS], TWO.answers))
    second = chances(TWO).ravel()
    columns = {f"{prefix}No": (1 - second).round(3), f"{prefix}Yes": second}
    path = save(csv(**by_vote(TWO, gold=truth, pred=said.ravel(), **columns)))
    assert readings(path, "--cells", "probabilities") == (True, [figures(TWO.by_plurality)])


def test_a_long_table_of_three_classes_probabilities_is_read_as_advised(save, readings):
    said = WORDS.answers.ravel()
    columns = {str(label): np.where(said == label, 0.6, 0.2) for label in WORDS.labels}
    frame = pd.DataFrame(by_vote(WORDS, pred=said, **columns))
    with pytest.raises(InputError, match="Save a file for each member"):
        read_votes(frame, cells="probabilities")
    for name, rows in frame.groupby("judge"):
        path = save(rows.drop(columns="judge").to_csv(index=False), f"a/{name}.csv")
    found = readings(path.parent, "--cells", "probabilities")
    assert found == (False, [figures(WORDS.by_plurality)])


def test_an_id_with_gaps_yields_to_a_whole_one(save, readings):
    original = [at if at < 100 else None for at in range(120)]
    for name, said in WORDS.each(WORDS.answers).items():
        own = lines(original_id=original, pair_id=WORDS.ids, label=WORDS.truth, decision=said)
        path = save(own, f"judges/{name}.jsonl")
    assert readings(path.parent, "--answer", "decision") == (False, [figures(WORDS.by_plurality)])


def test_a_flag_does_not_hide_a_long_table_whose_id_and_answer_are_unknown(save, readings):
    panel = Panel(1, ("0", "1", "2"), JUDGES)
    columns = {"kiwi": ROWS, "lime": FAILED[ROWS, 0] * 1, "plum": panel.answers.ravel()}
    assert figures(panel.by_plurality) in readings(save(csv(gold=panel.truth[ROWS], **columns)))[1]


def test_a_probability_is_never_an_id(save, readings):
    columns = by_vote(TWO, pred=TWO.answers.ravel(), No=chances(TWO).ravel().round(1))
    columns["kiwi"] = columns.pop("id")
    assert readings(save(csv(**columns)))[1][0] == figures(TWO.by_plurality)


def test_files_that_share_no_id_are_not_joined_on_it(save, readings):
    for name, said in WORDS.each(WORDS.answers).items():
        own = csv(uuid=[name + id for id in WORDS.ids], gold=WORDS.truth, pred=said)
        path = save(own, f"runs/{name}.csv")
    asked, found = readings(path.parent)
    assert (asked, found[0]) == (True, figures(WORDS.by_plurality))


def test_files_that_dispute_many_truths_are_named(save):
    for name, truth in zip(JUDGES, (WORDS.truth, WORDS.truth, WORDS.truth[::-1]), strict=True):
        path = save(csv(id=WORDS.ids, gold=truth, pred=truth), f"runs/{name}.csv")
    with pytest.raises(InputError, match=r"files of 'forest', 'knn' give example .*examples\. See"):
        read_votes(path.parent)


def test_counts_whose_totals_vary_are_not_read_as_answers(tmp_path, readings):
    rng = np.random.default_rng(5)
    truth = rng.integers(12, size=96)
    counts = (
        rng.poisson(0.5, (96, 12)) + rng.integers(3, 45, (96, 1)) * np.eye(12, dtype=int)[truth]
    )
    np.save(tmp_path / "counts.npy", counts)
    np.save(tmp_path / "truth.npy", truth)
    asked, found = readings(tmp_path / "counts.npy", "--truth", tmp_path / "truth.npy")
    accuracy = plurality([np.repeat(range(12), row) for row in counts], truth)
    assert (asked, found[0]) == (True, figures(accuracy, 96, counts.sum(axis=1).max()))


def test_other_whole_numbers_beside_counts_of_classes_are_asked_about(save, readings):
    counts = {label: (WORDS.answers == label).sum(axis=1) for label in WORDS.labels}
    table = pd.DataFrame(counts).assign(gold=WORDS.truth).set_axis(range(100001, 100121))
    assert readings(save(table.to_csv())) == (False, [figures(WORDS.by_plurality)])
    asked, found = readings(save(table.assign(loudness=70).to_csv()))
    assert (asked, found[0]) == (True, figures(WORDS.by_plurality))


def test_one_example_with_no_label_is_asked_about_beside_a_single_truth(save, readings):
    path = save(lines(gold=["red"] * 7 + ["-"], labels=[["red", "red", "blue"]] * 8))
    assert readings(path) == (True, [figures(1, examples=7), figures(7 / 8, examples=8)])


@pytest.mark.parametrize(
    "flag",
    [
        {"errored": FAILED},
        {"error_message": np.where(FAILED, "Rate limit", "")},
        {"status": np.where(FAILED, "timeout", "done")},
        {"is_valid": ~FAILED},
        {"kiwi": FAILED * 1},
    ],
    ids=lambda flag: min(flag),
)
def test_a_column_that_says_a_vote_failed_is_asked_about(flag, save, readings):
    columns = {"answer": np.where(FAILED, "cat", WORDS.answers), **flag}
    path = save(lines(**by_vote(WORDS, **{name: c.ravel() for name, c in columns.items()})))
    asked, found = readings(path)
    assert (asked, found[0]) == (True, figures(DESPITE_FAILURES))
    assert found[1] == figures(plurality(columns["answer"], WORDS.truth))


def test_failures_are_flagged_for_each_member_or_each_vote_of_a_list(save, readings):
    flags = {f"{name}_error": column for name, column in WORDS.each(FAILED).items()}
    asked, found = readings(save(csv(truth=WORDS.truth, **WORDS.each(WORDS.answers), **flags)))
    assert (asked, found[0]) == (True, figures(DESPITE_FAILURES))
    path = save(lines(gold=WORDS.truth, answers=WORDS.answers.tolist(), errors=FAILED.tolist()))
    asked, found = readings(path)
    assert (asked, found[0]) == (True, figures(DESPITE_FAILURES))


def test_a_vote_may_say_in_its_own_object_that_it_failed(save, readings):
    votes = [
        [{"label": str(said), "was_cancelled": bool(flag)} for said, flag in zip(*row, strict=True)]
        for row in zip(WORDS.answers, FAILED, strict=True)
    ]
    asked, found = readings(save(lines(gold=WORDS.truth, annotations=votes)))
    assert (asked, found[0]) == (True, figures(DESPITE_FAILURES))


def test_a_flag_on_votes_that_are_empty_anyway_is_not_asked_about(save, readings):
    answers = np.where(FAILED, "", WORDS.answers).ravel()
    path = save(csv(**by_vote(WORDS, answer=answers, errored=FAILED.ravel())))
    assert readings(path) == (False, [figures(DESPITE_FAILURES)])


def test_a_call_that_succeeded_is_not_a_right_answer(save, readings):
    path = save(csv(**by_vote(WORDS, answer=WORDS.answers.ravel(), success=True)))
    asked, found = readings(path)
    assert (asked, found[0]) == (True, figures(WORDS.by_plurality))


@pytest.mark.parametrize(("name", "asks"), [("WeightedEnsemble_L2", False), ("kiwi", True)])
def test_the_members_own_blend_is_not_one_of_them(name, asks, save, readings):
    path = save(csv(**TWO.each(TWO.answers), **{name: vote_of(TWO)}, label=TWO.truth))
    asked, found = readings(path)
    assert (asked, found[0]) == (asks, figures(TWO.by_plurality))


def test_a_mean_of_the_probabilities_and_a_copy_of_the_best_are_not_members(save, readings):
    extra = {"kiwi": chances(TWO) @ [0.5, 0.3, 0.2], "best_model": chances(TWO)[:, 0]}
    path = save(csv(**TWO.each(chances(TWO)), **extra, label=TWO.truth))
    asked, found = readings(path, "--cells", "probabilities")
    assert (asked, found[0]) == (True, figures(TWO.by_plurality))


def test_a_member_that_is_only_named_like_a_blend_is_asked_about(save, readings):
    names = ("svm", "knn", "tree_ensemble")
    asked, found = readings(save(csv(**dict(zip(names, TWO.answers.T, strict=True)), y=TWO.truth)))
    assert asked
    assert figures(TWO.by_plurality) in found


def test_the_options_of_a_question_and_a_members_response_are_not_members(save, readings):
    columns = {"gold": WORDS.truth}
    columns |= {f"option_{at}": label for at, label in enumerate(WORDS.labels)}
    for name, said in WORDS.each(WORDS.answers).items():
        columns |= {f"{name}_answer": said, f"{name}_response": said}
    assert readings(save(csv(**columns))) == (False, [figures(WORDS.by_plurality)])


def test_each_members_marks_are_asked_about_where_they_overrule_the_truth(save, readings):
    columns = {"gold": WORDS.truth}
    for name, said, right in zip(JUDGES, WORDS.answers.T, WORDS.right.T, strict=True):
        spelt = np.where(right & (np.arange(120) % 2 == 0), np.char.add(said, "s"), said)
        columns |= {f"{name}_answer": spelt, f"{name}_correct": right}
    asked, found = readings(save(csv(**columns)))
    assert (asked, found[0]) == (True, figures(WORDS.by_plurality))


def test_an_id_that_starts_again_in_each_data_set_is_asked_about(save, readings):
    columns = {"dataset": ROWS // 60, "id": ROWS % 60, "sample": np.tile(range(3), 120)}
    asked, found = readings(save(csv(**columns, correct=TWO.right.ravel())))
    assert (asked, found[0]) == (True, figures(TWO.by_majority))


def test_a_members_other_columns_are_not_members(save, readings):
    columns = {"label": TWO.truth}
    for name, said, chance in zip(JUDGES, TWO.answers.T, chances(TWO).T, strict=True):
        columns |= {f"{name}_pred": said, f"{name}_proba": chance, f"{name}_raw": said == "1"}
    assert readings(save(csv(**columns))) == (False, [figures(TWO.by_plurality)])


@pytest.mark.parametrize("written", [list, ", ".join], ids=["lists", "text"])
def test_sets_of_labels_are_compared_in_any_order(written, save, readings):
    sets = {"cat": ["red", "green"], "dog": ["blue"], "fox": ["pink", "red", "blue"]}
    rng = np.random.default_rng(6)
    columns = by_vote(WORDS, label=WORDS.answers.ravel())
    for name in ("label", "gold"):
        columns[name] = [written(rng.permutation(sets[word]).tolist()) for word in columns[name]]
    asked, found = readings(save(lines(**columns)))
    assert (asked, found[0]) == (True, figures(WORDS.by_plurality))


@pytest.mark.parametrize("form", ["json", "csv"])
def test_a_row_for_each_member_is_known_by_the_truths_ids(form, save, readings):
    table = pd.DataFrame(WORDS.answers.T, JUDGES, WORDS.ids)
    path = save(table.to_json(orient="index") if form == "json" else table.to_csv(), "votes")
    key = save(csv(id=WORDS.ids, truth=WORDS.truth), "key.csv")
    assert readings(path, "--truth", key) == (False, [figures(WORDS.by_plurality)])


def test_the_texts_being_judged_are_not_offered_as_the_votes(save, readings, capsys):
    for name, said in TWO.each(TWO.answers.astype(int) + 1).items():
        records = [
            {
                "output_1": f"The first of the two replies to request {at} runs on for a while.",
                "output_2": f"The second of the two replies to request {at} runs on for longer.",
                "label": int(true) + 1,
                "results": [{"forward": {"winner": str(winner)}}],
            }
            for at, (true, winner) in enumerate(zip(TWO.truth, said, strict=True))
        ]
        path = save(json.dumps(records), f"judges/{name}.json")
    asked, found = readings(path.parent)
    assert (asked, found[0]) == (True, figures(TWO.by_plurality))
    main(["read", str(path.parent)])
    assert "--extract" not in capsys.readouterr().err


def test_a_mark_on_every_truth_is_taken_off_by_a_wider_pattern(save, readings):
    replies = [[f'So "answer": "{answer}"' for answer in row] for row in TWO.answers]
    path = save(lines(answer=[f"# {true}" for true in TWO.truth], outputs=replies))
    asked, found = readings(path, "--extract", r'"answer": "(\d+)')
    assert (asked, found[0]) == (True, figures(TWO.by_plurality))


def test_examples_inside_a_document_are_offered_as_rows(save, readings):
    rows = json.loads(
        pd.DataFrame(by_vote(WORDS, pred=WORDS.answers.ravel())).to_json(orient="records")
    )
    document = {"id": "run 7", "finished": True, "report": {"cases": rows}}
    asked, found = readings(save(json.dumps(document)))
    assert (asked, found[0]) == (True, figures(WORDS.by_plurality))


def test_options_that_name_the_truth_and_the_votes_end_the_questions(save, readings):
    path = save(csv(**by_vote(WORDS, answer=WORDS.answers.ravel(), errored=FAILED.ravel())))
    assert readings(path, "--answer", "answer")[0]
    stated = readings(path, "--answer", "answer", "--truth", "gold")
    assert stated == (False, [figures(WORDS.by_plurality)])


def test_a_question_names_no_option_that_was_given():
    frame = pd.DataFrame({"gold": WORDS.truth, "note": "none of this is a vote"})
    with pytest.raises(InputError) as refusal:
        read_votes(frame, truth="gold", cells="answers")
    assert not re.search("truth=|cells=", str(refusal.value))


@pytest.mark.parametrize("read", [read_votes, read_tally])
def test_a_stream_and_its_truth_are_read_once_and_python_is_offered_keywords(read):
    votes = io.StringIO(csv(**TWO.each(TWO.answers), kiwi=vote_of(TWO)))
    with pytest.raises(InputError) as refusal:
        read(votes, truth=io.StringIO(csv(truth=TWO.truth)))
    offer = f"ignore=['kiwi'])\n      120 examples × 3 members, accuracy {TWO.by_plurality:.1%}"
    assert offer in str(pickle.loads(pickle.dumps(refusal.value)))


def test_a_truth_in_an_array_and_a_name_with_an_escape_still_get_a_clean_question():
    frame = pd.DataFrame({"kiwi\x1b[2J": TWO.answers[:, 0], "note": "none of this is a vote"})
    with pytest.raises(InputError, match="passes for votes") as refusal:
        read_votes(frame, truth=TWO.truth)
    assert "\x1b" not in str(refusal.value)


def test_columns_named_as_probabilities_must_still_beat_chance(save, readings):
    named = {f"{name}_proba": 0.6 + 0.3 * c for name, c in TWO.each(chances(TWO)).items()}
    assert readings(save(csv(target=TWO.truth, **named)))[0]


def test_a_large_table_is_tried_on_its_first_rows(monkeypatch):
    monkeypatch.setattr(ask, "_CELLS", 1)
    frame = pd.concat([pd.DataFrame(TWO.each(TWO.answers)).assign(kiwi=vote_of(TWO))] * 3)
    accuracy = plurality(frame[list(JUDGES)].to_numpy()[:200], np.tile(TWO.truth, 2)[:200])
    with pytest.raises(InputError, match=f"(?s)a sample.*200 examples × 3 members.*{accuracy:.1%}"):
        read_votes(frame.reset_index(drop=True), truth=np.tile(TWO.truth, 3))


def test_an_empty_column_beside_class_counts_raises_no_question():
    counts = {label: (WORDS.answers == label).sum(axis=1) for label in ("cat", "dog", "fox")}
    text = csv(truth=WORDS.truth, **counts).replace("\n", ",\n")
    votes = read_votes(io.StringIO(text))
    assert votes.accuracy() == pytest.approx(plurality(WORDS.answers, WORDS.truth))
