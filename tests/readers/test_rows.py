import json

import numpy as np
import pandas as pd
import pytest

from bayes_pe import InputError, read_tally, read_votes
from bayes_pe.readers.columns.options import parse_options
from bayes_pe.readers.formats.records import json_table

GOLD = ["x", "y", "x", "y"]
#: The majority is right on the first three examples.
SAID = {"ann": "xyxx", "bob": "xyyx", "cy": "yyxy"}
WIDE = [
    {"id": f"q{at}", "truth": gold} | {who: said[at] for who, said in SAID.items()}
    for at, gold in enumerate(GOLD)
]
TASKS = [
    {
        "id": f"q{at}",
        "truth": gold,
        "work": [{"worker": who, "answer": said[at]} for who, said in SAID.items()],
    }
    for at, gold in enumerate(GOLD)
]
RUNS = [
    {
        "model": who,
        "out": {"items": [{"id": at, "truth": GOLD[at], "answer": a} for at, a in enumerate(said)]},
    }
    for who, said in SAID.items()
]
BY_ID = {row["id"]: {name: cell for name, cell in row.items() if name != "id"} for row in WIDE}
AS_COLUMNS = {name: [row[name] for row in WIDE] for name in WIDE[0]}


def assert_read(votes):
    assert (len(votes), votes.members, votes.accuracy()) == (4, tuple(SAID), 0.75)


@pytest.mark.parametrize(
    ("document", "rows"),
    [
        ({"id": "run", "report": {"items": WIDE, "totals": [{"n": 4}]}}, "report.items.*"),
        ({"id": "run", "report": {"items": WIDE}}, "report.items"),
        ({"report": {"items": BY_ID}, "when": 1}, "report.items.*"),
        ({"report": {"table": AS_COLUMNS}}, "report.table"),
        ({"v1.2": {"items": WIDE}, "v1": {"items": []}}, "v1.2.items.*"),
        ([{"items": []}, {"items": WIDE}], "1.items.*"),
        ({"shards": [WIDE[:1], WIDE[1:]]}, "shards.*.*"),
        ({"tasks": TASKS}, "tasks.*.work.*"),
        ({"runs": RUNS}, "runs.*.out.items.*"),
    ],
)
def test_rows_are_read_wherever_the_path_says(save, document, rows):
    path = save(json.dumps(document, indent=1), "run.json")
    assert_read(read_votes(path, rows=rows))
    assert read_tally(path, rows=rows).n_examples == 4


@pytest.mark.parametrize("rows", ["work.*", "work"])
def test_a_path_leads_into_each_line(save, small_batches, rows):
    assert_read(read_votes(save("\n".join(map(json.dumps, TASKS)), "tasks.jsonl"), rows=rows))


def test_keys_and_positions_can_name_the_member_and_the_example(save):
    path = save(json.dumps({"said": {who: list(said) for who, said in SAID.items()}}), "a.json")
    truth = dict(enumerate(GOLD))
    assert_read(read_votes(path, rows="said.*.*", member="key1", ids="key2", truth=truth))


def test_a_parents_field_gives_way_to_the_rows_own(save):
    tasks = [
        task | {"work": [vote | {"id": f"{task['id']}{vote['worker']}"} for vote in task["work"]]}
        for task in TASKS
    ]
    votes = read_votes(save(json.dumps(tasks), "a.json"), rows="*.work.*", ids="parent_id")
    assert_read(votes)
    assert votes.ids.tolist() == ["q0", "q1", "q2", "q3"]


@pytest.mark.parametrize("rows", ["report.item.*", "report.when", "report.when.*", "*.*.*.*.*"])
def test_a_path_to_no_rows_is_refused_with_one_that_has_some(save, rows):
    document = json.dumps({"report": {"when": 1, "items": WIDE}})
    for text in (document, f"{document}\n{document}"):
        with pytest.raises(InputError, match=r"a\.json: --rows .* at 'report\.items\.\*'"):
            read_votes(save(text, "a.json"), rows=rows)


@pytest.mark.parametrize("rows", [3, "", [0, 1]])
def test_rows_must_be_a_path(save, rows):
    with pytest.raises(InputError, match="must be a dotted path"):
        read_votes(save(json.dumps(WIDE), "a.json"), rows=rows)


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        (json.dumps(WIDE), []),
        (json.dumps({"about": {"n": 4}, "runs": RUNS}), ["runs.*.out.items.*", "runs.*"]),
        ("\n".join(map(json.dumps, TASKS)), ["work.*"]),
    ],
)
def test_a_table_lists_the_paths_to_records_further_in(save, text, paths):
    assert json_table(save(text), "a.json", parse_options({})).row_paths() == paths


def test_rows_are_read_from_a_document_in_memory():
    assert_read(read_votes({"report": {"items": WIDE}}, rows="report.items.*"))
    assert_read(read_votes(TASKS, rows="*.work.*"))


def test_rows_are_refused_for_what_is_no_document(save):
    frame = pd.DataFrame(WIDE)
    for source in (frame, save(frame.to_csv(index=False)), np.eye(3)):
        with pytest.raises(InputError, match=r"--rows \(rows=\) has no use"):
            read_votes(source, rows="*")


@pytest.mark.parametrize("beside", [{"id": "run"}, {"about": {"n": 40}}])
def test_a_document_whose_rows_lie_further_in_is_asked_about(save, beside):
    items = [row | {"id": f"q{at}"} for at, row in enumerate(WIDE * 10)]
    path = save(json.dumps(beside | {"report": {"items": items}}), "run.json")
    with pytest.raises(InputError, match="Choose a reading") as asked:
        read_votes(path)
    offered = [choice.options for choice in asked.value.choices]
    assert offered[0]["rows"] == "report.items.*"
    votes = next(read_votes(path, **way) for way in offered if "ignore" not in way)
    assert (len(votes), votes.members, votes.accuracy()) == (40, tuple(SAID), 0.75)
