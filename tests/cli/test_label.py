"""`bayes-pe label`, and its sheet as people give it back."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

import bayes_pe as bpe
from bayes_pe.cli import main
from tests import made_up

ANSWERS, TRUTH = made_up.two_class_answers(made_up.beta_rates(400, 2, 0.7), 10)
WORDS, IDS = np.array(["-ve", "sí"]), [f"{row:05}" for row in range(400)]
TEXTS = [f"=SUM(A{row}) is what the customer wrote to us about, at length" for row in range(400)]
WIDE = pd.DataFrame({"id": IDS, "text": TEXTS} | {f"m{m}": WORDS[ANSWERS[:, m]] for m in range(5)})


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WIDE.to_csv("votes.csv", index=False)


def run(line, capsys, code=0):
    assert main(shlex.split(line)) == code
    return capsys.readouterr()


def filled(line, capsys, name="to_label.csv"):
    """The sheet with every truth, and the plan's record."""
    record = json.loads(run(f"label {line} -n 60 -o {name} --json", capsys).out)
    sheet = pd.read_csv(name, dtype=str, keep_default_na=False)
    assert (sheet["truth"] == "").sum() == 60
    sheet.loc[:59, "truth"] = WORDS[TRUTH[record["rows"]]]
    sheet.to_csv(name, index=False)
    return sheet, record


def expected(sheet):
    """The mean of the strata's scores, weighted by their sizes."""
    cells = pd.DataFrame(map(json.loads, sheet["bayes_pe_design"]))
    right = (ANSWERS[:, :5].mean(axis=1) > 0.5) == TRUTH
    strata = cells.assign(right=right[cells["row"] - 1]).groupby("stratum")
    return strata["right"].mean() @ strata["size"].first() / 400


def save_members():
    for member in WIDE.columns[2:]:
        WIDE[["id", member]].rename(columns={member: "prediction"}).to_csv(
            f"{member}.csv", index=False
        )


@pytest.mark.parametrize(
    ("files", "save"),
    [
        ("votes.csv", lambda: None),
        ("votes.csv", lambda: WIDE.drop(columns="id").to_csv("votes.csv", index=False)),
        ("votes.csv", lambda: WIDE.assign(truth="").to_csv("votes.csv", index=False)),
        ("votes.npy", lambda: np.save("votes.npy", WORDS[ANSWERS[:, :5]])),
        (
            "votes.jsonl",
            lambda: (
                WIDE[["id", "text"]]
                .assign(answers=WORDS[ANSWERS[:, :5]].tolist())
                .to_json("votes.jsonl", orient="records", lines=True)
            ),
        ),
        (
            "votes.csv",
            lambda: WIDE.melt(["id", "text"], var_name="worker", value_name="label").to_csv(
                "votes.csv", index=False
            ),
        ),
        ("m0.csv m1.csv m2.csv m3.csv m4.csv --goal score", save_members),
    ],
    ids=["wide", "no ids", "empty truth", "array", "lists", "long", "members"],
)
def test_a_sheet_from_any_layout_gives_the_plans_score(files, save, capsys):
    save()
    sheet, record = filled(files, capsys)
    if "text" in sheet:
        assert list(sheet["text"]) == [f"'{TEXTS[row]}" for row in record["rows"]]
    paths = files.partition(" --")[0].split()
    source = paths if len(paths) > 1 else paths[0]
    votes, stream = (
        read(source, truth="to_label.csv") for read in (bpe.read_votes, bpe.read_tally)
    )
    assert (len(votes), len(votes.unlabelled), votes.n_members) == (60, 340, 5)
    assert votes.accuracy() == pytest.approx(expected(sheet))
    np.testing.assert_allclose(stream.effective, votes.tally().effective)


def as_heading(name):
    return name.replace("_", " ").title()


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv", lambda sheet, path: sheet.sort_values("truth").to_csv(path)),
        ("a.xlsx", lambda sheet, path: sheet.astype({"id": int}).to_excel(path, index=False)),
        ("a.csv", lambda sheet, path: sheet.to_csv(path, sep=";", encoding="cp1252", index=False)),
        (
            "a.txt",
            lambda sheet, path: sheet.iloc[:, ::-1].to_csv(path, sep="\t", encoding="utf-16"),
        ),
        (
            "a.csv",
            lambda sheet, path: sheet.assign(truth=sheet["truth"].str.upper(), why="x").to_csv(
                path
            ),
        ),
        ("a.csv", lambda sheet, path: pd.concat([sheet, sheet[:9].assign(truth="")]).to_csv(path)),
        ("a.csv", lambda sheet, path: sheet.rename(columns=as_heading).to_csv(path)),
    ],
    ids=["sorted", "workbook", "semicolons", "utf-16", "capitals", "repeats", "headings"],
)
def test_a_sheet_as_people_save_it_gives_the_same_score(name, save, capsys):
    sheet = filled("votes.csv", capsys)[0]
    save(sheet, name)
    WIDE[::-1].to_csv("votes.csv", index=False)
    assert bpe.read_votes("votes.csv", truth=name).accuracy() == pytest.approx(expected(sheet))


def test_a_sheet_is_never_scored_as_a_random_sample_of_votes(capsys):
    filled("votes.csv", capsys)
    assert main(["forecast", "to_label.csv"]) == 2
    assert "the sheet as --truth" in capsys.readouterr().err


def test_half_a_sheet_stands_for_all_and_a_slip_is_reported(capsys):
    sheet = filled("votes.csv", capsys)[0]
    sheet.loc[30:, "truth"] = ["", "?"] * 15
    sheet.loc[0, "truth"] = "ssí"
    sheet.to_csv("half.csv")
    votes = bpe.read_votes("votes.csv", truth="half.csv")
    assert (len(votes), votes.weights.sum()) == (30, pytest.approx(400))
    assert made_up.codes(votes) >= {"labels_missing", "unvoted_label"}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda sheet: sheet.assign(truth=""), "No example has a label"),
        (lambda sheet: sheet[:1], "No label stands for"),
        (lambda sheet: sheet.drop(columns="truth"), "lost its column 'truth'"),
        (
            lambda sheet: sheet.assign(bayes_pe_design=sheet["bayes_pe_design"].str[:30]),
            "Row 2 has no",
        ),
        (lambda sheet: pd.concat([sheet, sheet[:1].assign(truth="x")]), "Row 62 repeats"),
        (
            lambda sheet: sheet.assign(truth=["NA", *sheet["truth"][1:]]),
            "has 60 labels, and they label 59",
        ),
    ],
)
def test_a_sheet_that_cannot_be_fair_is_refused(change, words, capsys):
    change(filled("votes.csv", capsys)[0]).to_csv("bad.csv", index=False)
    assert words in run("forecast votes.csv --truth bad.csv", capsys, 2).err


def test_a_sheet_is_never_written_over(capsys):
    sheet = filled("votes.csv", capsys)[0]
    assert "to_label.csv" in run("label votes.csv", capsys, 2).err
    assert list(pd.read_csv("to_label.csv")["truth"]) == list(sheet["truth"])


def test_the_files_own_labels_and_an_earlier_sheets_are_carried_over(capsys):
    WIDE.assign(label=np.where(np.arange(400) % 10, "", WORDS[TRUTH])).to_csv(
        "votes.csv", index=False
    )
    filled("votes.csv", capsys)
    filled("votes.csv --truth to_label.csv --seed 1", capsys, "more.csv")
    votes = bpe.read_votes("votes.csv", truth="more.csv")
    assert (len(votes), votes.n_members) == (160, 5)
    np.testing.assert_array_equal(votes.truth, TRUTH[votes.places])


def test_the_command_that_it_prints_compares_and_a_policy_then_labels_the_file(capsys):
    WIDE.assign(**{f"m{m}": WORDS[ANSWERS[:, m + 5]] for m in range(5)}).to_csv(
        "b.csv", index=False
    )
    then = run("label votes.csv b.csv -o first.csv", capsys).err.partition("run: bayes-pe ")[2]
    filled("votes.csv b.csv", capsys)
    record = json.loads(run(then.replace("first", "to_label") + " --json", capsys).out)
    true = np.subtract(
        *(np.mean((own.mean(axis=1) > 0.5) == TRUTH) for own in np.hsplit(ANSWERS, 2))
    )
    assert record["differences"][0]["mean"] == pytest.approx(true, abs=0.035)
    run("weigh votes.csv --truth to_label.csv --save-policy policy.json", capsys)
    run("vote votes.csv --with policy.json -o answers.csv", capsys)
    assert len(pd.read_csv("answers.csv").dropna()) == 400


def test_a_file_with_no_truth_is_read_only_on_request_or_for_stability(capsys):
    assert "bayes-pe label" in run("forecast votes.csv", capsys, 2).err
    assert "bayes-pe label" in run("prune votes.csv --no-truth", capsys, 2).err
    assert "--no-truth" in run("read votes.csv --no-truth", capsys).out
    assert "not accuracy" in run("forecast votes.csv --metric stability --stream", capsys).out
