"""Math-Verify in a process of its own, so that its time is limited in any thread or system."""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from bayes_pe.errors import InputError

#: What parsing one answer, or comparing two, may take.
SECONDS = 5.0


class Verifier:
    """The process, which starts when it is first needed and again after it runs out of time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._owner = os.getpid()
        atexit.register(self.stop)

    def ask(self, *texts: str) -> bool:
        """Whether one text parses, or a truth accepts an answer; False if that takes too long."""
        with self._lock:
            reply = ""
            try:
                if self._process is None or self._process.poll() is not None:
                    self._start()
                assert self._process and self._process.stdin and self._process.stdout  # noqa: PT018
                print(json.dumps([SECONDS, *texts]), file=self._process.stdin, flush=True)
                reply = self._process.stdout.readline()
            finally:
                # After an interruption too, or its late reply would pass for the next one.
                if not reply:
                    self.stop()
            return reply.strip() == "true"

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None and os.getpid() == self._owner:
            with suppress(OSError), process:
                process.kill()

    def _start(self) -> None:
        self.stop()
        if find_spec("math_verify") is None:
            raise InputError(
                "--normalise math (normalise='math') needs Math-Verify: pip install "
                "'bayes-pe[math]'."
            )
        # -P keeps the script's own folder, whose modules may hide others, off its path.
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("math_process.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            text=True,
        )
        if not (self._process.stdout and self._process.stdout.readline()):
            raise InputError(
                "--normalise math (normalise='math') could not start Math-Verify. To see why, run "
                f"{sys.executable} -c 'import math_verify'."
            )


def verifier() -> Verifier:
    """This process's own; a forked one must not share its parent's."""
    return _verifier_of(os.getpid())


@cache
def _verifier_of(process: int) -> Verifier:
    return Verifier()
