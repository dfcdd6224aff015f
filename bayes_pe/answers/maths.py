"""Answers that are equal as mathematics, by Math-Verify."""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

from bayes_pe.answers.labels import is_number, normalise
from bayes_pe.errors import InputError

#: What parsing one answer, or comparing two, may take.
SECONDS = 5.0


def spellings(answers: Sequence[str], known: Iterable[str] = ()) -> dict[str, str]:
    """For each answer, the `known` one that accepts it, or else the first answer of its value.

    Acceptance is neither symmetric nor transitive, so the answers are grouped shortest first,
    whatever their order.
    """
    known = list(known)
    found: dict[str, str] = {}
    leaders: list[str] = []
    for text in sorted(set(answers), key=lambda text: (len(text), text)):
        same = next((truth for truth in known if accepts(truth, text)), None)
        same = same or next((leader for leader in leaders if accepts(leader, text)), None)
        if same is None:
            leaders.append(text)
        found[text] = same or text
    firsts = {truth: truth for truth in known}
    return {text: firsts.setdefault(found[text], text) for text in answers}


@lru_cache(maxsize=1 << 16)
def accepts(truth: str, answer: str) -> bool:
    """Whether an answer is right for a truth. "1 + 1 = 2" is for "2", but not the reverse."""
    keys = normalise(truth), normalise(answer)
    if keys[0] == keys[1] or all(map(is_number, keys)):
        return keys[0] == keys[1]
    pair = zip(keys, (truth, answer), strict=True)
    texts = [key if is_number(key) else text for key, text in pair]
    return all(map(_parses, texts)) and verifier().ask(*texts)


@lru_cache(maxsize=1 << 16)
def _parses(text: str) -> bool:
    """Asked apart, so that a text too hard to parse uses up the time limit only once."""
    return verifier().ask(text)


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
