"""The examples run, and so does the code in the manual."""

import inspect
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

import bayes_pe as bpe
from bayes_pe.cli import main
from bayes_pe.cli.parser import make_parser
from tests import made_up

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES.append(ROOT / "examples/README.md")
MARKS = {"own-models.md": pytest.mark.compiles}
#: This one downloads a language model.
OPTIONAL = "sample_a_model.py"
EXAMPLES = [path for path in sorted(ROOT.glob("examples/*.py")) if path.name != OPTIONAL]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def tolerance(before, figure, after):
    """What other draws would move a figure by. Whatever was asked for, or counted, stays."""
    number = as_number(figure)
    # An advised size or cost is where a flat curve crosses a line.
    if re.match(" members (are|to)| (votes|tokens) an example", after):
        return number / 3
    if figure.endswith(",") or after.startswith(" of the cheapest"):
        return number / 3
    if before.endswith("probability "):
        return 5
    if re.search(r"\.\d%", figure):
        return 0.5
    is_rounded = figure.endswith("%") and not re.match(" (interval|sure)", after)
    return 2 if is_rounded else 0.1 * number if re.search(r"\.\d$", figure) and number > 1 else 0


def as_number(figure):
    return float(figure.strip(",%").replace(",", ""))


def assert_reads_as(printed, shown):
    """The words exactly, and each figure within its `tolerance`."""
    figure = r"(\d[\d,]*(?:\.\d+)?%?)"
    real, manual = (re.split(figure, " ".join(text.split())) for text in (printed, shown))
    assert real[::2] == manual[::2]
    for at in range(1, len(manual), 2):
        allowed = tolerance(*manual[at - 1 : at + 2])
        assert as_number(real[at]) == pytest.approx(as_number(manual[at]), abs=allowed), printed


@pytest.mark.parametrize("wrong", ["Use 9 members to get 81.0%", "Use 9 trees to get 80.0%"])
def test_other_words_or_figures_are_noticed(wrong):
    assert_reads_as("Use 11 members to\nget 80.3%", "Use 9 members to get 80.0%")
    with pytest.raises(AssertionError):
        assert_reads_as(wrong, "Use 9 members to get 80.0%")


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_each_example_runs_and_prints_a_result(path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(path)])
    runpy.run_path(str(path), run_name="__main__")
    assert re.search(r"\d", capsys.readouterr().out)


@pytest.mark.parametrize(
    "path", [pytest.param(path, marks=MARKS.get(path.name, ()), id=path.name) for path in PAGES]
)
def test_each_pages_code_prints_what_it_shows_and_its_links_lead_somewhere(path, capsys):
    text, names, printed = path.read_text(), {"__name__": "__main__"}, ""
    for language, block in re.findall(r"^```(python|console|text)\n(.*?)^```", text, re.S | re.M):
        if language == "python":
            exec(compile(block, path.name, "exec"), names)
            printed = capsys.readouterr().out
        elif language == "text":
            assert_reads_as(printed, block)
        for line, shown in re.findall(r"^\$ bayes-pe (.*)\n((?:[^$].*\n)*)", block, re.M):
            assert main(shlex.split(line)) == (2 if "error:" in shown else 0), line
            printed = "".join(capsys.readouterr())
            if shown:
                assert_reads_as(printed, shown)
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = path.parent / (file or path.name)
        assert target.exists(), file
        assert not heading or heading in anchors(target), (file, heading)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_of_the_readmes_questions_is_answered_by_its_line():
    lines = re.findall(r"^\| .*\? \| `(.*?)` \|", (ROOT / "README.md").read_text(), re.M)
    votes, other = (made_up.panel_votes([0.7] * 5, 80, seed=0), made_up.panel_votes([0.8] * 4, 80))
    names = {"bpe": bpe, "votes": votes, "other": other, "unlabelled": votes.all_examples()}
    assert len(lines) >= 11
    for line in lines:
        assert re.search(r"\d", repr(eval(line, names))), line


def test_help_shows_every_keyword():
    kinds = (bpe.Fit, bpe.Votes, bpe.PruneResult)
    functions = [getattr(kind, name) for kind in kinds for name in vars(kind) if name[0] != "_"]
    for function in filter(
        callable, (*functions, bpe.fit, bpe.compare, bpe.read_votes, bpe.read_tally)
    ):
        assert "**" not in str(inspect.signature(function)), function
    assert {"metric", "threshold"} < inspect.signature(bpe.Fit.summary).parameters.keys()


def test_the_reference_names_every_public_name_and_flag():
    api = (ROOT / "docs/api.md").read_text()
    methods = [name for kind in (bpe.Fit, bpe.Comparison) for name in vars(kind) if name[0] != "_"]
    assert [name for name in (*bpe.__all__, *methods) if not re.search(rf"\b{name}\b", api)] == []

    pages = (ROOT / "docs/commands.md").read_text() + (ROOT / "docs/input.md").read_text()
    commands = make_parser()._subparsers._group_actions[0].choices.values()
    flags = {
        action.option_strings[0] for c in commands for action in c._actions if action.option_strings
    }
    assert sorted(flag for flag in flags - {"-h"} if flag not in pages) == []
