import csv
import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bayes_pe as bpe
from bayes_pe.cli import main
from tests import made_up

TRUTH = np.array(["cat", "dog"] * 150)
COMMAND = [sys.executable, "-m", "bayes_pe"]


def write_votes(name, skill, **columns):
    right = made_up.table(made_up.beta_rates(300) * skill, 9)
    answers = np.where(right == (TRUTH == "cat")[:, None], "cat", "dog")
    pd.DataFrame(answers).add_prefix("m").assign(truth=TRUTH, **columns).to_csv(name, index=False)
    return np.mean(right.sum(axis=1) > 4)


@pytest.fixture(autouse=True)
def accuracy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_votes("votes.csv", 1.0)


@pytest.fixture
def run(capsys):
    def run(line, code=0):
        assert main(line.split()) == code
        return capsys.readouterr()

    return run


def test_forecast_prints_json_with_the_librarys_figures(run, accuracy):
    printed = run("forecast votes.csv --sizes 25,101 --seed 3 --within 0.05 --json")
    record = json.loads(printed.out)
    assert (record["examples"], record["members"], record["warnings"]) == (300, 9, [])
    assert record["observed_accuracy"] == pytest.approx(accuracy)
    expected = bpe.fit(bpe.read_votes("votes.csv"), seed=3).summary([25, 101])
    pd.testing.assert_frame_equal(
        pd.DataFrame(record["forecast"]).set_index("size")[list(expected)], expected
    )
    assert "300 examples" in printed.err


def test_the_table_names_its_target_and_rule_and_fits_a_terminal(run):
    text = run("forecast votes.csv --members these --ties wrong --metric recall:dog --check").out
    for words in (
        "Recall of class dog of a random choice",
        "ties are wrong",
        "Back-test",
        "one class",
    ):
        assert words in " ".join(text.split())
    assert max(map(len, text.splitlines())) <= 100


def test_counts_need_only_their_n(run, tmp_path):
    (tmp_path / "counts.csv").write_text("right\n5\n4\n1\n3\n")
    record = json.loads(run("forecast counts.csv --out-of 5 --json").out)
    assert record["observed_accuracy"] == 0.75
    assert "no_member_uncertainty" in {note["code"] for note in record["notes"]}


def test_a_report_of_a_saved_fit_holds_its_check_once(run, tmp_path):
    run("forecast votes.csv --save fit.nc")
    assert "Exact score: passed" in run("report fit.nc --check").out
    assert (tmp_path / "report.html").read_text().count("Exact score: passed") == 1
    assert "is a saved fit" in run("report fit.nc --model pe", 2).err


def test_a_saved_or_streamed_fit_gives_the_same_forecast(run):
    lines = ["votes.csv --save fit.nc", "fit.nc", "votes.csv --stream"]
    means = [
        json.loads(run(f"forecast {line} --sizes 77 --json").out)["forecast"][0]["mean"]
        for line in lines
    ]
    assert means == pytest.approx([means[0]] * 3)
    assert "saved fit" in run("forecast fit.nc --model pe", 2).err


def test_the_table_and_json_have_the_likely_size_and_then_the_sure_one(run, accuracy):
    line = f"forecast votes.csv --model pe --target {accuracy - 0.02}"
    record = json.loads(run(f"{line} --json").out)
    likely, sure = (record["recommendation"][name] for name in ("likely", "size"))
    assert likely < sure
    assert {likely, sure} < {row["size"] for row in record["forecast"]}
    text = run(line).out
    assert text.startswith(f"{likely} members are probably enough")
    assert re.search(rf"^ *{likely} .* probably enough\n(.*\n)* *{sure} .* 90% sure$", text, re.M)
    assert "advice" not in run(f"{line} --sizes 500").out


def test_outputs_take_their_form_from_their_name(run, tmp_path):
    run("forecast votes.csv --sizes 5 -o table.csv --plot plot.png --per-example rows.csv")
    assert list(pd.read_csv("table.csv")) == ["size", "mean", "lower", "upper", "plug_in"]
    assert len(pd.read_csv("rows.csv")) == 300
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    printed = run("forecast votes.csv --model pe --json -o result.json").out
    assert (tmp_path / "result.json").read_text() == printed


def test_labels_stay_text_in_a_spreadsheet(run):
    write_votes("named.csv", 1.0, id=[f"=1+{row}" for row in range(300)])
    run("forecast named.csv --model pe --per-example rows.csv")
    run("compare votes.csv named.csv --model pe --names @a,-b -o table.csv")
    for name, first in (("rows.csv", "'=1+0"), ("table.csv", "'@a")):
        with open(name, newline="") as file:
            assert list(csv.reader(file))[1][0] == first


def test_prune_and_compare_answer_in_json(run):
    record = json.loads(run("prune votes.csv --sizes 3 --subset mine=m0,m1,m2 --json").out)
    assert (record["examples"], record["members"]) == (300, 9)
    assert "mine" in run("prune votes.csv --subset mine=m0,m1,m2 --plot p.svg").out
    write_votes("weak.csv", 0.8)
    record = json.loads(run("compare votes.csv weak.csv --sizes votes=5,weak=25 --json").out)
    assert (record["winner"], record["paired"], record["baseline"]) == ("votes", True, 0.5)
    assert (
        "budget of 40" in run("compare votes.csv weak.csv --costs votes=4,weak=1 --budget 40").out
    )


def test_the_demo_is_borne_out(run):
    for row in json.loads(run("demo --sizes 5,41 --ci-prob 0.99 --json").out)["forecast"]:
        assert row["lower"] < row["happened"] < row["upper"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("forecast missing.csv", "missing.csv"),
        ("forecast votes.csv -o votes.csv", "is an input"),
        ("report votes.csv --save ./votes.csv", "is an input"),
        ("forecast votes.csv -o a.png --plot a.png", "same file"),
        ("forecast votes.csv --plot a.doc", ".png"),
        ("forecast votes.csv --metric jaccard", "balanced_accuracy"),
        ("forecast votes.csv --seed -1", "seed"),
        ("forecast votes.csv --members these --sizes 11", "at most 9"),
        ("compare votes.csv", "two or more"),
        ("prune votes.csv --sizes 99", "9"),
    ],
)
def test_bad_input_exits_2_and_loses_nothing(run, tmp_path, line, words):
    before = (tmp_path / "votes.csv").read_bytes()
    printed = run(line, 2)
    assert words in printed.err
    assert not printed.out
    assert (tmp_path / "votes.csv").read_bytes() == before


@pytest.mark.parametrize("sizes", ["0", "2.5", "many", "", "9" * 5000])
def test_bad_sizes_are_refused_by_the_parser(sizes, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["forecast", "votes.csv", "--sizes", sizes])
    assert "as in 25,101" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], {"numpy", "pymc"}),
        (["forecast", "votes.csv"], {"pymc", "nutpie", "arviz", "sklearn", "matplotlib"}),
    ],
)
def test_the_default_path_imports_no_sampler(words, unwanted):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *words],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "bayes_pe.cli" in imported
    assert not imported & unwanted


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [*COMMAND, "forecast", "votes.csv", "--quiet"], stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_ends_quietly(run, monkeypatch):
    monkeypatch.setattr(bpe, "fit", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert not run("forecast votes.csv --quiet", 130).err
    finally:
        signal.signal(signal.SIGINT, previous)


def test_a_terminal_that_is_not_unicode_still_gets_the_table():
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    with open("votes.csv") as votes:
        done = subprocess.run(
            [*COMMAND, "forecast", "-"],
            stdin=votes,
            env=ascii_only,
            capture_output=True,
            check=True,
        )
    assert b"90% interval" in done.stdout


@pytest.mark.parametrize(("name", "code"), [("new", 0), ("old", 3)])
def test_compare_fails_a_pipeline_unless_the_named_ensemble_is_no_worse(
    name, code, tmp_path, capsys
):
    rng, files = np.random.default_rng(0), [str(tmp_path / f"{n}.csv") for n in ("old", "new")]
    ease = rng.beta(4, 2, (400, 1))
    for file, shift in zip(files, (0.15, 0), strict=True):
        pd.DataFrame(1 * (rng.random((400, 9)) < ease - shift)).add_prefix("m").assign(
            truth=1
        ).to_csv(file, index=False)
    assert main(["compare", *files, "--no-worse", name, "--json", "--model", "pe"]) == code
    made = json.loads(capsys.readouterr().out)
    assert made["gate"]["passed"] == (code == 0)
    assert made["gate"]["probability"] == pytest.approx(float(code == 0), abs=0.01)
    assert main(["compare", *files, "--no-worse", "newer"]) == 2
    assert "--no-worse must be" in capsys.readouterr().err


@pytest.mark.parametrize(("model", "code"), [("auto", 0), ("pe", 3)])
def test_forecast_fails_a_pipeline_when_its_check_fails(model, code, tmp_path, capsys):
    file = str(tmp_path / "votes.csv")
    pd.DataFrame(1 * made_up.mixture_votes(800).right()).add_prefix("m").assign(truth=1).to_csv(
        file, index=False
    )
    assert main(["forecast", file, "--require-check", "--model", model, "--quiet"]) == code
    assert ("Gate FAILED" in capsys.readouterr().err) == (code == 3)


def test_a_pruning_result_is_saved_shown_again_and_not_taken_for_a_fit(tmp_path, capsys):
    file, saved = str(tmp_path / "votes.csv"), str(tmp_path / "pruned.nc")
    pd.DataFrame(1 * made_up.urn_votes(100).right()).add_prefix("m").assign(truth=1).to_csv(
        file, index=False
    )
    assert main(["prune", file, "--sizes", "3", "--output", saved]) == 0
    shown = capsys.readouterr().out.replace(file, saved).split()
    assert (main(["prune", saved]), capsys.readouterr().out.split()) == (0, shown)
    assert main(["forecast", saved]) == 2
    assert "is a saved pruning result" in capsys.readouterr().err


def test_an_output_is_never_the_redirected_input_or_a_loop_of_links(tmp_path, capsys):
    file = tmp_path / "in.csv"
    file.write_text(text := "truth,a,b\n1,1,0\n0,0,0\n")
    with file.open() as stdin:
        words = [*COMMAND, "forecast", "-", "--output", str(file)]
        done = subprocess.run(words, stdin=stdin, capture_output=True, text=True)
    assert (done.returncode, file.read_text()) == (2, text)
    (tmp_path / "loop.csv").symlink_to("loop.csv")
    assert main(["forecast", str(file), "--output", str(tmp_path / "loop.csv")]) == 2
    assert "loop of links" in capsys.readouterr().err


def test_control_characters_do_not_reach_a_page(tmp_path):
    (tmp_path / "in.csv").write_text("truth,a\x1b[31m,b\n" + "1,1,0\n0,0,0\n1,1,1\n" * 4)
    assert main(["prune", str(tmp_path / "in.csv"), "--output", str(tmp_path / "out.html")]) == 0
    assert "a\\x1b[31m" in (tmp_path / "out.html").read_text()
