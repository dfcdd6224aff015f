"""Files that can be misread are read rightly, or refused with options that then read them."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest

from bayes_pe import InputError, Votes, read_tally, read_votes
from bayes_pe.cli import main
from bayes_pe.readers.layouts import assemble

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(0, 3, 60)
RIGHT = RNG.random((60, 3)) < 0.75
ANSWERS = np.where(RIGHT, TRUTH[:, None], (TRUTH[:, None] + 1) % 3)
#: The wrong votes agree, so the vote is a majority's.
ACCURACY = np.mean(RIGHT.sum(axis=1) >= 2)
WORDS = np.array(["cat", "dog", "fox"])
ROWS = [(i, str(WORDS[t]), WORDS[ANSWERS[i]].tolist()) for i, t in enumerate(TRUTH)]


def lines(records):
    return "\n".join(map(json.dumps, records))


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def members(table, prefix="m"):
    return {f"{prefix}{j}": column for j, column in enumerate(np.transpose(table))}


def codes(votes):
    return {note.code for note in votes.notes}


NESTED = [
    {
        "data": {"gold": gold},
        "work": [{"by": f"w{j}", "pick": {"v": [a]}} for j, a in enumerate(cast)],
    }
    for _, gold, cast in ROWS
]
LONG = {"id": np.repeat(range(60), 3), "worker": np.tile(list("abc"), 60)}
LONG |= {"answer": WORDS[ANSWERS.ravel()], "gold": WORDS[TRUTH].repeat(3)}
TWO = TRUTH % 2
VERDICTS = np.where(RIGHT, TWO[:, None], 1 - TWO[:, None])
COUNTS = (ANSWERS[..., None] == range(3)).sum(axis=1)

#: A file, the options that it is read with, and those that it must ask for.
FILES = {
    "an object for each member": (
        lines(
            {
                "q": i,
                **{
                    f"m{j}": {"is_correct": a == gold, "solution": f"I think it is {a} {j}"}
                    for j, a in enumerate(cast)
                },
            }
            for i, gold, cast in ROWS
        ),
        {},
        {},
    ),
    "paths": (lines(NESTED), {"answer": "work.*.pick.v.0", "member": "work.*.by"}, {}),
    "paths as columns": (lines(NESTED), {"columns": "work.*.pick.v", "truth": "data.gold"}, {}),
    "paths in Parquet": (pd.DataFrame(NESTED).to_parquet(), {"answer": "work.*.pick.v.*"}, {}),
    "paths in cells of text": (
        pd.DataFrame(NESTED).map(json.dumps).to_csv(),
        {"answer": "work.*.pick.v", "truth": "data.gold"},
        {},
    ),
    "class counts": (csv(truth=TRUTH, **members(COUNTS, "")), {}, {"cells": "counts"}),
    "a human among judges": (csv(Human=TWO == 1, **members(VERDICTS == 1)), {}, {"truth": "Human"}),
    "constant columns": (
        csv(session=1, condition=0, kind=WORDS[TRUTH], **members(WORDS[ANSWERS], "said")),
        {},
        {"truth": "kind"},
    ),
    "an id for each vote too": (
        csv(AssignmentId=range(180), HITId=LONG["id"], says=LONG["answer"], gold=LONG["gold"]),
        {},
        {},
    ),
    "one prompt for all": (
        csv(input="Which?", gts=np.repeat(range(60), 3), pred=LONG["id"] + 100 * ~RIGHT.ravel()),
        {},
        {"ids": ["input", "gts"]},
    ),
    "no label": (csv(label=[*TRUTH, -1], **members([*ANSWERS, [0, 1, 2]])), {}, {"abstain": -1}),
    "no vote": (
        csv(truth=TRUTH, **members(np.c_[ANSWERS, [-1] * 59 + [TRUTH[-1]]])),
        {},
        {"abstain": -1},
    ),
    "probabilities": (
        csv(target=TWO, fold=TRUTH, **members(0.6 * VERDICTS + 0.39 * RNG.random((60, 3)))),
        {},
        {"cells": "probabilities"},
    ),
    "whole responses": (
        lines(
            {"gold": g, "generated_answer": [f"On reflection it must be {a}" for a in c]}
            for _, g, c in ROWS
        ),
        {},
        {"extract": r"be (\w+)"},
    ),
    "thousands": (
        csv(truth=[f"{t + 1},200" for t in TRUTH], **members(1200 + 1000 * ANSWERS)),
        {},
        {},
    ),
    "signed marks": (csv(**members(2 * RIGHT - 1)), {}, {}),
    "write.table": (
        '"truth" "a" "b" "c"\n'
        + "".join(f'"{i}" "{g}" "{c[0]}" "{c[1]}" "{c[2]}"\n' for i, g, c in ROWS),
        {},
        {},
    ),
    "maps by example": (
        json.dumps(
            {"scored": {f"q{i}": r for i, r in enumerate(RIGHT.tolist())}, "pass_at_1": 0.7}
        ),
        {},
        {},
    ),
    "columns that every row lacks": (csv(**LONG).replace("gold", "gold,Approve,Reject"), {}, {}),
}
FLAGS = {"cells": "--cells", "truth": "--truth", "columns": "--columns", "ids": "--id"}
FLAGS |= {
    "abstain": "--failure",
    "extract": "--extract",
    "answer": "--answer",
    "member": "--member-column",
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_read_rightly_or_asks_for_what_then_reads_it(save, name):
    content, options, asked = FILES[name]
    path = save(content, "votes")
    for keyword in asked:
        with pytest.raises(InputError, match=f"{keyword}="):
            read_votes(path, **options)
    votes = read_votes(path, **options, **asked)
    assert (len(votes), votes.accuracy()) == (60, pytest.approx(ACCURACY))
    assert "short_rows" not in codes(votes)
    assert read_tally(path, **options, **asked).k.tolist() == votes.tally().k.tolist()


@pytest.mark.parametrize("name", FILES)
def test_read_prints_the_flags_that_repeat_the_reading(save, name, capsys):
    content, options, asked = FILES[name]
    flags = [f"{FLAGS[k]}={','.join(map(str, np.ravel(v)))}" for k, v in (options | asked).items()]
    assert main(["read", str(save(content, "votes")), *flags]) == 0
    first = capsys.readouterr().out
    assert main(shlex.split(first.splitlines()[-1])[1:]) == 0
    again = capsys.readouterr().out
    assert f"accuracy {ACCURACY:.1%}" in " ".join(first.split())
    assert again[again.index("The first examples") :] == first[first.index("The first examples") :]


def test_an_array_of_class_counts_asks_too():
    with pytest.raises(InputError, match="cells='counts'"):
        read_votes(COUNTS, truth=TRUTH)
    assert read_votes(COUNTS, truth=TRUTH, cells="counts").accuracy() == pytest.approx(ACCURACY)


def test_a_member_is_never_left_out_for_being_weak(save):
    weak = {"Fox-2": RNG.integers(3, size=60)}
    assert read_votes(save(csv(truth=TRUTH, **members(ANSWERS), **weak))).n_members == 4


def test_a_column_of_codes_is_named(save):
    votes = read_votes(save(csv(truth=WORDS[TRUTH], **members(WORDS[ANSWERS]), svm=TRUTH + 1)))
    assert re.search("'svm'.*codes, not labels", votes.notes[0].message)


def test_marks_decide_in_members_files_with_or_without_ids(save):
    for ids in ({"problem": range(60)}, {}):
        for j in range(3):
            answers = np.where(RIGHT[:, j], "0.5", "3")
            path = save(
                csv(**ids, expected="1/2", pred=answers, ok=RIGHT[:, j]), f"{len(ids)}/{j}.csv"
            )
        assert read_votes(path.parent, answer="pred", mark="ok").accuracy() == pytest.approx(
            ACCURACY
        )


def test_an_example_whose_truth_the_files_dispute_is_left_out_and_named(save):
    for j in range(3):
        truth = np.where((np.arange(60) == 7) & (j == 2), "owl", WORDS[TRUTH])
        path = save(csv(id=range(60), label=truth, pred=WORDS[ANSWERS[:, j]]), f"runs/{j}.csv")
    votes = read_votes(path.parent)
    assert votes.ids.tolist() == [i for i in range(60) if i != 7]
    assert any("example '7'" in note.message for note in votes.notes)


def test_two_models_samples_on_the_same_ids_are_joined(save):
    paths = [
        save(
            lines(
                {"id": i, "gold": gold, "answers": [[a, 5] for a in cast[part]]}
                for i, gold, cast in ROWS
            ),
            name,
        )
        for name, part in (("a.jsonl", slice(2)), ("b.jsonl", slice(2, 3)))
    ]
    votes = read_votes(paths, cells="answers")
    assert (votes.members, votes.accuracy()) == (("a/1", "a/2", "b/1"), pytest.approx(ACCURACY))
    assert "costs from the numbers in 'answers'" in votes.source


def test_equal_mathematics_is_one_answer_when_asked_for(save):
    cast = ["0.5", "1/2", r"\dfrac{1}{2}", r"\sqrt{9}", "3", r"\frac{6}{2}", "$3"]
    path = save(lines([{"gold": r"\frac{1}{2}", "answers": cast[:n]} for n in (5, 7)]))
    assert any("--normalise math" in note.message for note in read_votes(path).notes)
    assert read_votes(path, normalise="math").right().sum() == 6
    assert read_votes(path, normalise="math").accuracy() == 0.5


def test_a_sparse_crowd_keeps_only_its_votes_and_gives_the_same_tally(
    monkeypatch, assert_same_tally
):
    workers = np.argsort(RNG.random((60, 400)))[:, :3].ravel()
    frame = pd.DataFrame(LONG).assign(
        worker=workers, tokens=range(180), w=np.repeat(range(1, 61), 3)
    )
    dense = read_votes(frame, weights="w")
    monkeypatch.setattr(assemble, "_DENSE_CELLS", 0)
    sparse = read_votes(frame, weights="w")
    assert (sparse.answers.shape, sparse.n_members) == ((60, 3), len(set(workers)))
    assert_same_tally(sparse.tally(), dense.tally())
    for field in ("answers", "costs"):
        np.testing.assert_array_equal(*(getattr(v.select([9, 2]), field) for v in (sparse, dense)))


def test_merged_cells_in_a_long_workbook_are_filled_in(tmp_path):
    pd.DataFrame(LONG).set_index(["id", "gold", "worker"]).to_excel(tmp_path / "votes.xlsx")
    assert read_votes(tmp_path / "votes.xlsx").accuracy() == pytest.approx(ACCURACY)


def test_a_partition_is_not_a_member(tmp_path):
    frame = pd.DataFrame({"truth": TRUTH, "part": TRUTH[::-1], **members(ANSWERS)})
    frame.to_parquet(tmp_path / "votes", partition_cols=["part"])
    assert read_votes(tmp_path / "votes").members == ("m0", "m1", "m2")
    assert len(set(read_votes(tmp_path / "votes", groups="part").groups)) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (csv(**LONG).replace("\n7,", "\nNaN,"), "has no id"),
        (csv(**(LONG | {"answer": ""})), "Every answer is empty"),
        (csv(truth=TRUTH, **members(ANSWERS), m3=""), "'m3' may be a member"),
        ("correct,n,examples\n1,3,\n2,3,\n", "'examples' is zero"),
        ("id,correct,n\n1,3,1000001\n", "has 1,000,001"),
    ],
)
def test_what_cannot_be_votes_is_refused(save, content, message):
    with pytest.raises(InputError, match=message):
        read_votes(save(content))


FLAG = np.arange(60) % 2
WIDE = pd.DataFrame({"id": range(60), "truth": TRUTH, **members(ANSWERS), "note": 1, "flag": FLAG})
SOURCES = {
    "wide": WIDE,
    "long": pd.DataFrame(LONG).assign(note=1, flag=FLAG.repeat(3)),
    "lists": WIDE[["id", "truth", "note", "flag"]].assign(answers=ANSWERS.tolist()),
    "counts": WIDE[["id", "note", "flag"]].assign(correct=RIGHT.sum(axis=1), n=3),
}
FORMATS = {"frame": lambda frame: frame, "csv": lambda frame: frame.to_csv(index=False)}
FORMATS |= {
    "json": lambda frame: frame.to_json(orient="records"),
    "parquet": pd.DataFrame.to_parquet,
}
#: Each of these would change the reading of any of those tables, were it obeyed.
OPTIONS = [{name: "flag"} for name in ("mark", "count", "frequency", "costs", "groups", "weights")]
OPTIONS += [
    {"sheet": "x"},
    {"scorer": "x"},
    {"separator": "|"},
    {"header": 5},
    {"extract": "[01cd]"},
]
OPTIONS += [{"out_of": 9}, {"member": "flag"}, {"cells": "probabilities"}, {"layout": "histogram"}]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("name", SOURCES)
def test_an_option_is_obeyed_or_refused(save, name, form):
    def seen(votes):
        return votes.source, votes.accuracy(), votes.groups is None, votes.weights is None

    source = FORMATS[form](SOURCES[name])
    source = source if form == "frame" else save(source, "votes")
    plain, ignored = seen(read_votes(source)), []
    for option in OPTIONS:
        try:
            ignored += [option] * (seen(read_votes(source, **option)) == plain)
        except InputError:
            continue
    assert ignored == []


def test_a_frame_gives_the_same_votes_by_either_door():
    frame = (
        WIDE.drop(columns=["id", "note", "flag"]).astype("Int64").mask(RNG.random((60, 4)) < 0.1)
    )
    read, built = read_votes(frame), Votes.from_predictions(frame, "truth")
    assert (read.answers.tolist(), read.labels) == (built.answers.tolist(), built.labels)
