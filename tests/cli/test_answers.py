"""Every command answers in the same way."""

import re

import numpy as np
import pandas as pd
import pytest

import bayes_pe as bpe
from bayes_pe.cli import main
from tests import made_up


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    first = made_up.table(made_up.beta_rates(150), 7)
    # The same rows in another order, so that neither file wins by luck.
    for name, right in {"a": first, "b": first[::-1]}.items():
        pd.DataFrame(right).add_prefix("m").to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture
def run(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def run(line, code=0):
        assert main(line.split()) == code
        return capsys.readouterr()

    return run


def opening(text):
    return " ".join(text.split("\n\n")[0].split())


@pytest.mark.parametrize(
    ("line", "decision"),
    [
        (
            "forecast a.csv --model pe --save fit.nc",
            r"(Use \d+ members|\d+ members are probably enough)",
        ),
        ("prune a.csv --save pruned.nc", "Keep "),
        (
            "weigh a.csv --member-weights 1,1,1,1,1,1,2 --save weights.nc",
            "The weights are not sure to help",
        ),
        ("compare a.csv b.csv --model pe --save both.nc", "No clear winner"),
        ("stop a.csv --model pe --max-size 21 --save rule.json", "Stop"),
        ("mix a.csv b.csv --save mix.nc", "For 14 members, use"),
    ],
)
def test_a_command_opens_with_its_decision_and_risk_and_reports_it(line, decision, run, folder):
    brief = run(f"{line} -o page.html").out
    assert re.match(decision, opening(brief))
    assert re.search(r"90% interval|probability \d+%", opening(brief))
    assert "a.csv" in brief
    full, page = run(f"{line} --verbose").out, (folder / "page.html").read_text()
    assert full.startswith(brief.rstrip())
    assert "Rule: " in full
    assert "Rule: " not in brief
    assert all(part in page for part in ('class="answer"', "<img", "Rule: "))
    if "--save" in line:
        assert opening(run(f"report {line.split()[-1]}").out) == opening(brief)
        assert 'class="answer"' in (folder / "report.html").read_text()


def test_a_saved_comparison_is_shown_and_gated_but_not_changed_or_deployed(run):
    gate = "--no-worse a --prob 0.99 --json"
    first = run(f"compare a.csv b.csv --model pe {gate} -o kept.nc", 3).out
    assert run(f"compare kept.nc {gate}", 3).out == first
    assert "is a saved comparison, so" in run("compare kept.nc --sizes 9", 2).err
    assert "is a saved comparison, and" in run("forecast kept.nc", 2).err
    assert "not one to deploy" in run("vote a.csv --with kept.nc", 2).err


def test_a_cost_has_its_unit(run, folder):
    answers = np.where(made_up.table(made_up.beta_rates(60), 5), "a", "b").tolist()
    rows = [{"gold": "a", "answers": [[answer, 300] for answer in row]} for row in answers]
    pd.DataFrame(rows).to_json(folder / "log.jsonl", orient="records", lines=True)
    assert "for 300 tokens an example" in opening(
        run("forecast log.jsonl --model pe --budget 300").out
    )
    priced = run("forecast log.jsonl --model pe --budget 3 --price 0.01").out
    assert "for 3 an example (in the price's currency)" in opening(priced)


def test_advice_says_when_it_takes_more_members_than_exist():
    right = made_up.table(made_up.beta_rates(400), 20)
    asked = np.arange(20) % 4 == np.arange(400)[:, None] % 4
    crowd = bpe.fit(bpe.Votes.from_correct(np.ma.array(right, mask=~asked)), "pe")
    with pytest.warns(bpe.DecisionWarning, match="more members than the 20"):
        assert "more than the 20 that exist" in " ".join(str(crowd.recommend_size()).split())
    assert "exist" not in str(crowd.recommend_size(max_size=19))
    assert "beyond_members" in made_up.codes(crowd.stopping_rule(21))
    assert "beyond_members" in made_up.codes(bpe.compare({"a": crowd, "b": crowd}, sizes=21))
    samples = bpe.fit(bpe.Votes.from_correct(right[:, :5], anonymous=True), "pe")
    assert "exist" not in str(samples.recommend_size())


def test_a_warning_that_undermines_the_answer_stands_in_it():
    assert "does not quite fit" in opening(str(bpe.fit(made_up.mixture_votes(), "pe")))
    unlike = bpe.fit(made_up.panel_votes([0.95, 0.8, 0.6, 0.5], 500), "pe")
    assert "weigh" in opening(str(unlike))
    assert "weigh" not in opening(unlike.page(members="these").text())


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("forecast --ci-prob 90", "--ci-prob must"),
        ("forecast --cost -1", "--cost must"),
        ("forecast --costs -1", "--costs must"),
        ("forecast --target 0.9 --within 0.1", "both --target and --within"),
        ("forecast --budget 5", "--budget needs"),
        ("forecast --members these --sizes 99", "size 99 is out of reach"),
        ("forecast --by group", "Give them --group"),
        ("forecast --metric max_size", "got 'max_size'"),
        ("forecast --weight nope", "--weight (weights=) names"),
        ("stop --max-size 9999", "--max-size can be"),
        ("stop --members these", "--members fresh"),
    ],
)
def test_an_error_names_the_flag_that_was_typed(flags, words, run):
    assert words in run(f"{flags} --model pe a.csv", 2).err
