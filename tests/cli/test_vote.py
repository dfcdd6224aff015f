"""`bayes-pe vote`, and reading votes that have no truth."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_pe as bpe
from bayes_pe.cli import main
from tests import made_up
from tests.stopping import RATES, binary_rule, two_answers

NAMES, SKILLS = ["ada", "bo", "cy", "di", "eve"], [0.9, 0.7, 0.7, 0.7, 0.7]
CODES, TRUTH = made_up.panel(SKILLS, 80)
IDS = [f"q{at}" for at in range(80)]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def vote(capsys):
    def run(*words):
        code, said = main(["vote", *words]), capsys.readouterr()
        assert code == 0, said.err
        return pd.read_csv(io.StringIO(said.out), dtype=str, keep_default_na=False)

    return run


def lines(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return [name]


def saved(table, name="votes.csv", **options):
    table.to_csv(name, **options)
    return [name]


def long(wide):
    return wide.melt(var_name="worker", value_name="label", ignore_index=False).rename_axis("item")


def members(wide, column):
    return [saved(wide[name].rename(column), f"{name}.csv")[0] for name in wide]


def arrays(wide):
    np.savez("votes.npz", votes=wide.to_numpy(str), ids=np.array(IDS), members=np.array(NAMES))
    return ["votes.npz"]


def rows(wide):
    return zip(IDS, wide.to_dict("records"), strict=True)


LAYOUTS = {
    "wide": saved,
    "wide with text beside it": lambda wide: saved(
        wide.assign(blurb=[f"on {at}" for at in IDS], run="v1")
    ),
    "wide with a few truths": lambda wide: saved(wide.assign(truth=wide["eve"][:9])),
    "wide with a truth called label": lambda wide: saved(wide.assign(label=wide["eve"])),
    "long": lambda wide: saved(long(wide)),
    "long with marks": lambda wide: saved(long(wide).assign(correct=[1, 0] * 200)),
    "a file for each member": lambda wide: members(wide, "prediction"),
    "a file of labels for each member": lambda wide: members(wide, "label"),
    "arrays": arrays,
    "mappings": lambda wide: lines("votes.jsonl", ({"id": i, "votes": r} for i, r in rows(wide))),
    "lists": lambda wide: lines(
        "votes.jsonl", ({"id": i, "answers": list(r.values())} for i, r in rows(wide))
    ),
    "lists under any name": lambda wide: lines(
        "votes.jsonl", ({"id": i, "drawn": list(r.values())} for i, r in rows(wide))
    ),
    "counts by answer": lambda wide: lines(
        "votes.jsonl",
        ({"id": i, "counts": wide.loc[i].value_counts().to_dict()} for i in IDS),
    ),
}


def wide_table(labels):
    return pd.DataFrame(np.array(labels)[CODES], pd.Index(IDS, name="id"), NAMES)


@pytest.mark.parametrize("labels", [["0", "1"], ["no", "yes"], ["cat", "dog"]])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_each_examples_plurality_with_no_truth(layout, labels, vote):
    found = vote(*LAYOUTS[layout](wide_table(labels)))
    assert list(found) == ["id", "answer", "cost"]
    assert (found["id"].tolist(), set(found["cost"])) == (IDS, {"5"})
    assert found["answer"].tolist() == np.array(labels)[1 * (CODES.mean(axis=1) > 0.5)].tolist()


@pytest.mark.parametrize("layout", ["wide", "long", "a file for each member", "arrays", "mappings"])
def test_saved_weights_find_their_members_in_any_layout(layout, vote, capsys):
    wide = wide_table(["none", "dog"])
    saved(wide.assign(truth=np.array(["none", "dog"])[TRUTH]), "pilot.csv")
    flags = "--member-weights 5,1,1,1,0 --save-policy policy.json --save weights.nc"
    assert main(["weigh", "pilot.csv", *flags.split()]) == 0
    capsys.readouterr()
    files = LAYOUTS[layout](wide if layout == "arrays" else wide[NAMES[::-1]])
    for policy in ("policy.json", "weights.nc"):
        found = vote(*files, "--with", policy)
        assert (found["answer"].tolist(), set(found["cost"])) == (wide["ada"].tolist(), {"4"})


def test_neither_the_columns_order_nor_the_terminals_encoding_changes_an_answer(vote, monkeypatch):
    even = wide_table(["émeu", "猫"])[NAMES[:4]]
    wanted = vote(*saved(even))
    assert vote(*saved(even[["cy", "ada", "di", "bo"]])).equals(wanted)
    printed = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr("sys.stdout", printed)
    assert main(["vote", "votes.csv"]) == 0
    assert pd.read_csv(io.BytesIO(printed.buffer.getvalue()), dtype=str).equals(wanted)


def test_each_decisions_command_saves_its_policy(vote, capsys):
    saved(wide_table(["cat", "dog"]).assign(truth=np.array(["cat", "dog"])[TRUTH]), "a.csv")
    votes = bpe.read_votes("a.csv")
    others = pd.DataFrame(np.array(["cat", "dog"])[CODES[:, ::-1]], IDS, NAMES).rename_axis("id")
    saved(others.assign(truth=np.array(["cat", "dog"])[TRUTH]), "b.csv")
    wanted = {
        "prune a.csv": bpe.prune(votes).policy,
        "weigh a.csv --deploy equal": bpe.weigh(votes).policy_for("equal"),
        "forecast a.csv --model pe --max-size 5": bpe.fit(votes, "pe")
        .recommend_size(max_size=5)
        .policy,
        "mix a.csv b.csv --size 3": bpe.mix({"a": votes, "b": bpe.read_votes("b.csv")})
        .best(size=3)
        .policy,
    }
    for line, policy in wanted.items():
        assert main([*line.split(), "--save-policy", "policy.json"]) == 0
        assert bpe.load("policy.json") == policy
    capsys.readouterr()
    assert set(vote("a.csv", "b.csv", "--with", "policy.json")["cost"]) == {"3"}


def test_probabilities_are_averaged_against_a_threshold(vote):
    second = made_up.soft_members(made_up.margins(60), 3)[0].round(3)
    saved(pd.DataFrame(second, columns=NAMES[:3]), index=False)
    found = vote(
        "votes.csv",
        "--rule",
        "soft",
        "--classes",
        "well,ill",
        "--threshold",
        "0.4505",
        "--positive",
        "ill",
    )
    assert (
        found["answer"].tolist() == np.where(second.mean(axis=1) > 0.4505, "ill", "well").tolist()
    )
    assert found["id"].tolist() == list(map(str, range(1, 61)))


def test_every_example_keeps_its_row_and_its_text_stays_text(vote, capsys):
    answers = [["-3", "-3", "x"], [], ["ERR", ""], ["=1+1", "=1+1"]]
    lines("log.jsonl", ({"id": f"@{at}", "answers": own} for at, own in enumerate(answers)))
    found = vote("log.jsonl")
    assert found["answer"].tolist() == ["-3", "", "", "'=1+1"]
    assert (
        main(["vote", "log.jsonl", "-o", "out.csv"])
        == main(["vote", "log.jsonl", "-o", "out.json"])
        == 0
    )
    assert not capsys.readouterr().out
    assert pd.read_csv("out.csv", dtype=str, keep_default_na=False).equals(found)
    assert json.loads(Path("out.json").read_text())["answers"][3] == {
        "id": "@3",
        "answer": "=1+1",
        "cost": 2,
    }


@pytest.mark.parametrize(
    ("table", "flags", "words"),
    [
        (pd.DataFrame(CODES).add_suffix("_correct"), "", "only which votes are right"),
        (pd.DataFrame(np.linspace(0, 1, 400).reshape(80, 5), columns=NAMES), "", "probabilities"),
        (
            pd.DataFrame({m: [f"I think it is {m} {i}" for i in IDS] for m in NAMES}),
            "",
            "--extract",
        ),
        (wide_table(["a", "b"]).rename(columns={"bo": "human"}), "", "--ignore human"),
        (wide_table(["0", "1"]).assign(session=1), "", "--ignore session"),
        (wide_table(["a", "b"]).rename(columns=str.upper), "--with policy.json", "pilot had 'ada'"),
        (wide_table(["a", "b"]), "--with policy.json --ties wrong", "has its own rule"),
        (wide_table(["a", "b"]), "--with fit.nc", "--save-policy"),
        (wide_table(["a", "b"]), "--with policy.json -o policy.json", "is an input"),
        (wide_table(["a", "b"]), "--threshold 0.3 --classes a,b,c", "two known classes"),
    ],
)
def test_what_cannot_be_voted_on_is_refused_with_the_way_out(table, flags, words, capsys):
    votes = bpe.Votes.from_predictions(CODES, TRUTH, members=NAMES)
    bpe.weigh(votes, [1] * 5).policy.save("policy.json")
    if "fit.nc" in flags:
        bpe.fit(votes, "pe").save("fit.nc")
    assert main(["vote", *saved(table, index=False), *flags.split()]) == 2
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("wide", [False, True])
def test_a_replay_with_no_truth_still_finds_drift_in_the_votes_used(wide, capsys):
    binary_rule().save("rule.json")
    for rates, drifted in ((RATES[-1500:], []), (0.3 + 0.4 * RATES[-1500:], ["votes"])):
        answers = np.array(["no", "yes"])[two_answers(rates, 21).answers]
        if wide:
            files = saved(pd.DataFrame(answers).add_prefix("sample_"), index=False)
        else:
            files = lines("log.jsonl", ({"answers": row} for row in answers.tolist()))
        assert main(["stop", *files, "--replay", "rule.json", "--json", "--no-drift"]) == 3 * bool(
            drifted
        )
        record = json.loads(capsys.readouterr().out)
        assert (record["drifted"], list(record["figures"])) == (drifted, ["votes"])
