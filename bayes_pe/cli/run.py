"""Running a command, and ending it quietly however it goes."""

import argparse
import atexit
import gc
import io
import os
import shlex
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from bayes_pe.cli.flags import with_flags
from bayes_pe.cli.input import as_flags
from bayes_pe.cli.parser import make_parser
from bayes_pe.errors import InputError, printable
from bayes_pe.notes import BayesPEWarning

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``bayes-pe`` and return its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    args = make_parser().parse_args(argv)
    args.words = list(sys.argv[1:] if argv is None else argv)
    try:
        # Importing the numerical libraries takes a moment, which --help should not wait for.
        with _uncollected() if argv is None else nullcontext():
            from bayes_pe.cli import commands

        with warnings.catch_warnings():
            # Results carry their own notes, which the commands print.
            warnings.simplefilter("ignore", BayesPEWarning)
            code = commands.run(args)
        sys.stdout.flush()
    except InputError as error:
        return _fail(_worded(error, args))
    except MemoryError:
        return _fail("There is not enough memory for this input. Use forecast --stream.")
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        # Python flushes standard output once more as it exits, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED if isinstance(error, BrokenPipeError) else _fail(str(error))
    return code


@contextmanager
def _uncollected() -> Iterator[None]:
    """Spare the collector what is made here, and whatever is left at exit.

    Modules are never garbage, and searching them is slow. This is for a process that runs one
    command, and not for a program that calls `main` with arguments.
    """
    atexit.register(gc.freeze)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _worded(error: InputError, args: argparse.Namespace) -> str:
    """An error's message in flags; a question's readings as whole commands."""
    if (worded := getattr(error, "worded", None)) is None:
        return with_flags(str(error), args, error.argument)

    def command(way: dict[str, Any]) -> str:
        words, flags = list(args.words), as_flags(way)
        for flag in {word.partition("=")[0] for word in flags} & {"--extract", "--id"}:
            # These replace what was typed, which the reading has widened.
            while flag in words:
                del words[words.index(flag) : words.index(flag) + 2]
            words = [word for word in words if not word.startswith(f"{flag}=")]
        # A value that starts with a dash must stay joined to its flag.
        flags = [part for f in flags for part in ([f] if "=-" in f else f.split("=", 1))]
        end = words.index("--") if "--" in words else len(words)
        return shlex.join(["bayes-pe", *words[:end], *flags, *words[end:]])

    return str(worded(command))


def _fail(message: str) -> int:
    lines = map(printable, message.split("\n"))
    print("bayes-pe: error:", "\n".join(lines), file=sys.stderr)
    return BAD_INPUT
