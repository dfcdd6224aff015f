"""Where a command's words go: results to standard output and files, the rest to standard error."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_pe.cli.input import input_paths
from bayes_pe.display.page import Page, note_text, printable
from bayes_pe.display.records import to_csv
from bayes_pe.display.report import Plot, document, picture
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.storage.files import check_output, write_whole

_PICTURES = (".png", ".svg", ".pdf")
_OUTPUTS = ("output", "plot", "save", "per_example")


@dataclass(frozen=True)
class Outcome:
    """A result in each form that a command can give. Only those asked for are worked out."""

    page: Callable[[], Page]
    record: Callable[[], dict[str, Any]]
    table: Callable[[], pd.DataFrame]
    plot: Plot


class Console:
    """Checks the output paths before any work is done, and writes to them after."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.progress = sys.stderr.isatty() and not args.quiet
        if (
            args.command in ("forecast", "report", "prune", "mix")
            and _suffix(args.output) == ".nc"
            and not args.save
        ):
            args.output, args.save = None, args.output
        if args.command == "report":
            args.output = args.output or "report.html"
        inputs = [Path(name).expanduser() for name in getattr(args, "files", ())] + input_paths(
            args
        )
        inputs += [Path(args.replay).expanduser()] if getattr(args, "replay", None) else []
        if "-" in getattr(args, "files", ()) or getattr(args, "input_truth", None) == "-":
            inputs += filter(os.path.isfile, [Path("/dev/stdin")])
        given = [path for name in _OUTPUTS if (path := getattr(args, name, None)) is not None]
        if len({check_output(path, inputs).resolve() for path in given}) < len(given):
            raise InputError("Two outputs name the same file. Give each its own.")
        if args.plot and _suffix(args.plot) not in _PICTURES:
            raise InputError(f"--plot {args.plot} must end in .png, .svg or .pdf.")
        if _suffix(args.output) in (".nc", ".xlsx", ".parquet"):
            raise InputError(
                f"--output cannot write {args.output}. Use .csv, .json, .html or .txt."
            )

    def tell(self, text: str) -> None:
        if not self.args.quiet:
            print(printable(text), file=sys.stderr)

    def fail(self, text: str) -> None:
        print(text, file=sys.stderr)

    def working(self, text: str) -> None:
        if self.progress:
            print(f"{text}…", file=sys.stderr)

    def warn(self, notes: Iterable[Note]) -> None:
        for note in notes:
            if note.kind != "info" or not self.args.quiet:
                print(note_text(note), file=sys.stderr)

    def deliver(self, outcome: Outcome, output: bool = True) -> None:
        args, page = self.args, outcome.page()
        forms = {
            ".json": lambda: json.dumps(outcome.record(), indent=2, allow_nan=False) + "\n",
            ".txt": lambda: page.text(notes=False) + "\n",
            ".csv": lambda: to_csv(outcome.table()),
            ".html": lambda: document(page.title, page.html("h1")),
        }
        printed = forms[".json" if args.json else ".txt"]()
        for path in filter(None, (args.plot, args.output if output else None)):
            if _suffix(path) in _PICTURES:
                write_whole(path, picture(outcome.plot, _suffix(path)[1:]))
            else:
                write_whole(
                    path, forms.get(_suffix(path), lambda: printed)().encode(errors="replace")
                )
        sys.stdout.write(printed)
        sys.stdout.flush()
        self.warn(page.notes)


def _suffix(path: str | None) -> str:
    return Path(path or "").suffix.lower()
