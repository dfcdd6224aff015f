"""Where a command's words go: results to standard output and files, the rest to standard error."""

import argparse
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_pe.api.result import Result, check_level
from bayes_pe.cli.flags import with_flags
from bayes_pe.cli.input import input_paths
from bayes_pe.display.page import TextTable, note_text
from bayes_pe.display.records import plain, to_csv, to_json
from bayes_pe.display.report import Plot, picture
from bayes_pe.errors import InputError, printable
from bayes_pe.notes import Note
from bayes_pe.storage import policies
from bayes_pe.storage.files import check_output, is_our_report, write_whole

_PICTURES = (".png", ".svg", ".pdf")
_NAMED_FILES = 6
_OUTPUTS = ("output", "plot", "save", "per_example", "heat_map", "save_policy", "labels", "queue")
_REPORT = "report.html"


class Console:
    """Checks the output paths before any work is done, and writes to them after."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self._told: list[str] = []
        if hasattr(args, "ci_prob"):
            check_level(args.ci_prob)
        self.progress = sys.stderr.isatty() and not args.quiet
        saves = args.command != "stop" and not getattr(args, "save", True)
        if saves and _suffix(args.output) == ".nc":
            args.output, args.save = None, args.output
        self._outputs = {path: _suffix(path) for path in (args.plot, args.output) if path}
        if args.command == "report":
            args.output = args.output or _free(_REPORT)
            self._outputs[args.output] = ".html"
        inputs = input_paths(args) + [
            Path(name).expanduser() for name in getattr(args, "files", ())
        ]
        inputs += [Path(name).expanduser() for name in _given(args, "replay", "policy")]
        if "-" in getattr(args, "files", ()) or getattr(args, "input_truth", None) == "-":
            inputs += filter(os.path.isfile, [Path("/dev/stdin")])
        given = _given(args, *_OUTPUTS)
        if len({check_output(path, inputs).resolve() for path in given}) < len(given):
            raise InputError("Two outputs name the same file. Give each its own.")
        for policy in _given(args, "save_policy"):
            policies.check_destination(policy)
        for flag, path in (("--plot", args.plot), ("--heat-map", getattr(args, "heat_map", None))):
            if path and _suffix(path) not in _PICTURES:
                raise InputError(f"{flag} {path} must end in .png, .svg or .pdf.")
        if _suffix(args.output) in (".nc", ".xlsx", ".parquet"):
            raise InputError(
                f"--output cannot write {args.output}. Use .csv, .json, .html or .txt."
            )

    def tell(self, text: str) -> None:
        """Say something on standard error, once the answer is out."""
        if not self.args.quiet:
            self._told.append(printable(text))

    def conclude(self, text: str, passed: bool) -> None:
        """A gate's outcome, after the answer. --quiet hides only a pass."""
        if not (passed and self.args.quiet):
            print(printable(text), file=sys.stderr)

    def working(self, text: str) -> None:
        if self.progress:
            print(f"{text}…", file=sys.stderr)

    def warn(self, notes: Iterable[Note]) -> None:
        for note in notes:
            if note.kind != "info" or not self.args.quiet:
                flagged = replace(note, message=with_flags(note.message, self.args))
                print(note_text(flagged), file=sys.stderr)

    def deliver(
        self,
        result: Result[Any],
        *,
        heading: str = "",
        more: Mapping[str, Any] | None = None,
        table: Callable[[float], pd.DataFrame] | None = None,
        parts: Sequence[TextTable] = (),
    ) -> None:
        """Print and write a result. Only the forms that were asked for are worked out.

        The `heading` opens the page and the `parts` end it. `more` ends the JSON, and `table`
        replaces the summary as CSV.
        """
        args, ci_prob = self.args, self.args.ci_prob
        page = result.page(ci_prob)
        page = replace(page, parts=[*page.parts, *parts])
        if heading:
            page = replace(page, answer=f"{heading}\n\n{page.answer}")
        if files := getattr(args, "files", ()):
            shown = ["standard input" if file == "-" else file for file in files[:_NAMED_FILES]]
            rest = f" and {len(files) - _NAMED_FILES:,} more" * (len(files) > _NAMED_FILES)
            page = replace(page, title=f"{page.title} ({', '.join(shown)}{rest})")
        command = {"command": shlex.join(["bayes-pe", *args.words])}
        forms = {
            ".json": lambda: to_json({**result.to_dict(ci_prob), **plain(more or {})}),
            ".txt": lambda: page.text(notes=False, details=args.verbose) + "\n",
            ".csv": lambda: to_csv((table or result.summary)(ci_prob)),
            ".html": lambda: result._html(page, ci_prob, command),
        }
        printed = forms[".json" if args.json else ".txt"]()
        for path, form in self._outputs.items():
            if form in _PICTURES:
                if not (plots := list(result._plots(ci_prob).values())):
                    raise InputError(f"This saved result has no plot to write to {path}.")
                write_picture(path, plots[0])
            else:
                write_whole(path, forms.get(form, lambda: printed)().encode(errors="replace"))
        if args.command == "report":
            self.tell(f"Wrote {args.output}")
        self.finish(printed, page.notes)

    def finish(self, printed: str, notes: Iterable[Note]) -> None:
        sys.stdout.write(printed)
        sys.stdout.flush()
        sys.stderr.writelines(f"{text}\n" for text in self._told)
        self.warn(notes)


def write_picture(path: str, plot: Plot) -> None:
    write_whole(path, picture(plot, _suffix(path)[1:]))


def _free(default: str) -> str:
    """The user did not choose this name, so it replaces only a report of ours."""
    if os.path.lexists(default) and not is_our_report(Path(default)):
        raise InputError(
            f"{default} is here already, and is not a report of ours. Name the file to write in "
            "--output."
        )
    return default


def _given(args: argparse.Namespace, *names: str) -> list[str]:
    return [path for name in names if (path := getattr(args, name, None)) is not None]


def _suffix(path: str | None) -> str:
    return Path(path or "").suffix.lower()
