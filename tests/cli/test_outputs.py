"""No output replaces a file of votes, and every output replaces itself."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_pe as bpe
from bayes_pe.cli import main
from tests import made_up
from tests.stopping import binary_rule

ANSWERS, TRUTH = made_up.panel([0.8, 0.7, 0.7, 0.6], 60)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for at, own in enumerate(ANSWERS.T):
        pd.DataFrame({"truth": TRUTH, "prediction": own}).rename_axis("id").to_csv(f"m{at}.csv")
    pd.DataFrame(ANSWERS).add_prefix("m").assign(truth=TRUTH).to_csv("all.csv", index=False)


@pytest.mark.parametrize(
    "start",
    [
        "weigh --output",
        "weigh --save",
        "weigh --save-policy",
        "prune -o",
        "forecast --per-example",
        "report --output",
        "stop --save",
        "vote --output",
    ],
)
def test_a_glob_after_a_forgotten_name_loses_no_votes(start, capsys):
    before = Path("m0.csv").read_bytes()
    assert main([*start.split(), "m0.csv", "m1.csv", "m2.csv", "m3.csv"]) == 2
    assert "m0.csv may hold votes" in capsys.readouterr().err
    assert Path("m0.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.txt", b"cat\ndog\n"),
        ("m", b"a b\r1 0\r"),
        ("m.json", b'{"q1": "cat"}'),
        ("m.json", json.dumps({"answers": [["a"]], "notes": []}, indent=2).encode()),
        ("m.csv", "id,a\n1,cat\n".encode("utf-16")),
        ("m.csv", b"mean,lower,upper\n1,0,1\n"),
        ("m.csv.gz", gzip.compress(b"a\n1\n")),
        ("m.txt", b'id,answer\n1,"It is a long answer.\n\nThe 95% interval is wide."\n'),
        ("m.html", b"a,b\n1,0\n"),
    ],
)
def test_nothing_in_python_replaces_votes_whatever_their_name(name, content):
    Path(name).write_bytes(content)
    result = bpe.weigh(bpe.read_votes("all.csv"), [1] * 4)
    for write in (result.report, result.save, result.policy.save):
        with pytest.raises(bpe.InputError, match="would be overwritten"):
            write(name)
    assert Path(name).read_bytes() == content


def test_members_files_that_look_like_our_answers_are_kept_too():
    for at, own in enumerate(ANSWERS.T):
        table = pd.DataFrame({"answer": own, "cost": 3}).rename_axis("id")
        table.to_csv(f"v{at}.csv", lineterminator="\r\n")
    assert main(["vote", "-o", "v0.csv", "v1.csv", "v2.csv", "v3.csv"]) == 2
    assert np.array_equal(pd.read_csv("v0.csv")["answer"], ANSWERS[:, 0])


@pytest.mark.parametrize(
    "line",
    [
        "forecast all.csv --model pe --per-example each.csv",
        "prune all.csv",
        "weigh all.csv",
        "stop all.csv --model pe --max-size 3",
        "stop all.csv --replay rule.json",
        "compare all.csv m0.csv --model pe",
        "mix m0.csv m1.csv",
        "escalate all.csv --risk 0.2",
        "escalate all.csv --risk 0.001",
        "cascade all.csv --costs m0=1,m1=2,m2=3,m3=4",
        "vote all.csv",
    ],
)
def test_a_command_can_be_run_again_over_its_own_output(line):
    binary_rule().save("rule.json")
    for name in ("out.csv", "out.json", "out.txt"):
        for _ in range(2):
            assert main([*line.split(), "--output", name]) == 0, name


def test_the_default_report_replaces_only_a_report_of_ours(capsys):
    theirs = "<!DOCTYPE html><html><body>Coverage</body></html>"
    Path("report.html").write_text(theirs)
    assert main(["report", "all.csv", "--model", "pe"]) == 2
    assert "--output" in capsys.readouterr().err
    assert Path("report.html").read_text() == theirs
    for flags in (["--output", "report.html"], []):
        assert main(["report", "all.csv", "--model", "pe", *flags]) == 0
