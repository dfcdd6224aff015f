"""The script that runs Math-Verify for `maths`. It imports nothing of this package.

Each line in is a time limit and one text to parse, or a truth and an answer to compare. Each line
out is true or false. The process ends when it runs past a limit, or its input is closed.
"""

import faulthandler
import json
import os
import re
import sys
from functools import lru_cache
from typing import Any

_DELIMITED = re.compile(r"(?<!\\)\$.*?(?<!\\)\$|\\\(.*?\\\)|\\\[.*?\\\]", re.DOTALL)
_WORD = re.compile(r"(?<![\\\w])(?!(?:and|or)\b)[A-Za-z]{2,}")
_ANNOUNCED = re.compile(r"\\boxed|\banswer\b", re.IGNORECASE)


@lru_cache(maxsize=1 << 14)
def parsed(text: str) -> Any:
    """Math-Verify finds the answer in a sentence, and must be shown where a bare one ends."""
    from math_verify import parse

    outside, spans = _DELIMITED.subn(" ", text.replace("$$", "$"))
    if _ANNOUNCED.search(text) or (spans and _WORD.search(outside)):
        return parse(text)
    bare = text.replace("\\$", "").replace("$", "")
    return parse(f"\\boxed{{{bare}}}")


def accepts(truth: str, answer: str) -> bool:
    """Math-Verify matches an inequality with its interval only if the inequality comes first."""
    from math_verify import verify
    from sympy import Set

    gold, given = parsed(truth), parsed(answer)
    inequality = isinstance(next(iter(gold), None), Set) and re.search(r"[<>≤≥]|\\[lg][et]", answer)
    return bool(verify(gold, given) or (inequality and verify(given, gold)))


def serve() -> None:
    from math_verify import grader, parser

    # Its own limits are an alarm signal, which cannot stop a long multiplication, and on Windows a
    # process that fails to start. The watchdog below needs neither.
    grader.timeout = parser.timeout = lambda *_, **__: lambda function: function
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    sys.stdout = sys.stderr
    print("true", file=replies, flush=True)
    for line in sys.stdin:
        seconds, *texts = json.loads(line)
        faulthandler.dump_traceback_later(seconds, exit=True)
        reply = accepts(*texts) if len(texts) == 2 else bool(parsed(*texts))
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve()
