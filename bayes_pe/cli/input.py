"""The options that say how a file of votes is read."""

import argparse
import os
from pathlib import Path
from typing import Any

# Keeps these options apart from a command's own, such as its --abstain rule.
_PREFIX = "input_"


def comma_separated(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _number_or_column(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _one(metavar: str, help: str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, **more}


def _many(metavar: str, help: str) -> dict[str, Any]:
    return _one(metavar, help, type=comma_separated, action="extend")


def _choice(choices: str, help: str) -> dict[str, Any]:
    return {"choices": choices.split(), "help": help}


def _switch(help: str) -> dict[str, Any]:
    return {"action": argparse.BooleanOptionalAction, "help": help}


def _off(help: str) -> dict[str, Any]:
    return {"action": "store_const", "const": False, "help": help}


#: For each section of the help: the flag, the keyword of `read_votes`, and argparse's settings.
_SECTIONS = {
    "input": [
        ("--truth", "truth", _one("COLUMN_OR_FILE", "where the right answers are")),
        ("--no-truth", "truth", _off("there is none; read the votes alone")),
        (
            "--out-of",
            "out_of",
            _one("N", "votes behind each count, or their column", type=_number_or_column),
        ),
        ("--group", "groups", _one("COLUMN", "groups of examples to forecast apart")),
        ("--weight", "weights", _one("COLUMN", "sampling weight of each example")),
        ("--cluster", "clusters", _one("COLUMN", "sets of related examples")),
        ("--cost-column", "costs", _one("COLUMN", "tokens or price of each vote")),
        ("--score-column", "scores", _one("COLUMN", "each vote's confidence, as in '*_logprob'")),
        ("--anonymous", "anonymous", _switch("the votes are samples, not named members")),
    ],
    "layout (guessed unless given)": [
        (
            "--layout",
            "layout",
            _choice("wide long lists counts histogram members", "how the votes are arranged"),
        ),
        (
            "--cells",
            "cells",
            _choice("answers marks counts probabilities sets", "what the cells hold"),
        ),
        ("--columns", "columns", _many("NAMES", "the members' columns, as in a,b or 'tree_*'")),
        ("--ignore", "ignore", _many("NAMES", "columns to leave out")),
        ("--id", "ids", _many("COLUMN", "what names each example")),
        ("--member-column", "member", _many("COLUMN", "who cast the vote, in a long table")),
        ("--answer", "answer", _one("COLUMN", "the answer, or the list of answers")),
        ("--mark", "mark", _one("COLUMN", "whether each vote is right, or lm-eval's metric")),
        ("--count", "count", _one("COLUMN", "the number of right votes")),
        ("--frequency", "frequency", _one("COLUMN", "examples with that count, in a histogram")),
        ("--scorer", "scorer", _one("NAME", "a log's scorer, its key, filter or set of tests")),
    ],
    "answers": [
        (
            "--failure",
            "abstain",
            _one("TEXT", "an answer that means a failed vote; may be repeated", action="append"),
        ),
        (
            "--failed-if",
            "failed_if",
            _one("COLUMN[=VALUE]", "a column that says which votes failed"),
        ),
        ("--missing", "missing", _choice("abstain absent", "an empty cell failed, or was unasked")),
        (
            "--classes",
            "classes",
            _many(
                "NAMES", "every possible answer, in order: the second of two is the positive class"
            ),
        ),
        ("--open-ended", "open_ended", _switch("answers never seen can still appear")),
        ("--exact", "normalise", _off("compare answers as written, case included")),
        (
            "--normalise",
            "normalise",
            _choice("math", "merge answers that are equal as mathematics"),
        ),
        ("--extract", "extract", _one("REGEX", "take the last match in each response")),
    ],
    "file format (guessed unless given)": [
        ("--container", "container", _choice("csv json", "the kind of a text file")),
        ("--separator", "separator", _one("CHAR", "between cells, such as ';' or tab")),
        ("--encoding", "encoding", _one("NAME", "such as cp1251 or shift_jis")),
        ("--decimal", "decimal", _one("CHAR", "the decimal mark, '.' or ','")),
        ("--header", "header", _one("ROW", "the row of column names; 0 for none", type=int)),
        ("--no-quotes", "quotes", _off("quotation marks are ordinary characters")),
        ("--sheet", "sheet", _one("NAME", "the sheet of a workbook")),
        ("--rows", "rows", _one("PATH", "where the rows are in JSON, as in 'results.items.*'")),
    ],
}


def add_input_options(parser: argparse.ArgumentParser) -> None:
    """Add a flag for each option of `bayes_pe.read_votes`."""
    for title, options in _SECTIONS.items():
        section = parser.add_argument_group(title)
        for flag, keyword, settings in options:
            section.add_argument(flag, dest=_PREFIX + keyword, **settings)


def read_options(args: argparse.Namespace) -> dict[str, Any]:
    """The flags that were given, as keyword arguments of `read_votes` and `read_tally`.

    Examples
    --------
    >>> parser = argparse.ArgumentParser()
    >>> add_input_options(parser)
    >>> read_options(parser.parse_args(["--out-of", "25", "--group", "site"]))
    {'out_of': 25, 'groups': 'site'}
    """
    keywords = [keyword for options in _SECTIONS.values() for _, keyword, _ in options]
    given = {keyword: getattr(args, _PREFIX + keyword, None) for keyword in keywords}
    return {keyword: value for keyword, value in given.items() if value is not None}


def as_flags(options: dict[str, Any]) -> list[str]:
    """The flags that `read_options` turns into these keyword arguments."""
    words = []
    for flag, keyword, settings in (option for part in _SECTIONS.values() for option in part):
        value, action = options.get(keyword), settings.get("action")
        # These two keywords have a flag for False, and another for their values.
        other = keyword in ("normalise", "truth") and (value is False) != (action == "store_const")
        if value is None or other:
            continue
        if action is argparse.BooleanOptionalAction:
            words.append(flag if value else f"--no-{flag[2:]}")
        elif action == "store_const":
            words.append(flag)
        elif action == "extend":
            # A comma would end the name; columns are matched whatever their punctuation.
            words.append(f"{flag}={','.join(name.replace(',', ' ') for name in value)}")
        else:
            words += [f"{flag}={each}" for each in (value if action == "append" else [value])]
    return words


def input_paths(args: argparse.Namespace) -> list[Path]:
    """The existing files that the options name, which no output may overwrite."""
    truth = read_options(args).get("truth")
    path = None if not truth else Path(os.path.expanduser(truth))
    return [path] if path is not None and os.path.isfile(path) else []
