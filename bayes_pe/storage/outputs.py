"""Telling a file that we wrote, which may be written again, from one that may hold votes."""

import re
from collections.abc import Iterable
from pathlib import Path

#: How much of each end of a file is looked at.
_ENDS = 1 << 16
#: Pictures, pages and netCDF files, from none of which votes are read.
_NOT_TABLES = re.compile(rb"\x89PNG|%PDF|\x89HDF|\s*<(?:[?]xml|svg|!doctype|html)", re.IGNORECASE)
_REPORT = re.compile(
    rb'<!DOCTYPE html>.*<link rel="icon" href="data:,">.*<div class="answer">', re.S
)
_OURS = (
    # A table: of intervals, of weights, of each example's chance, or of each example's answer.
    rb"\A[^\n]*(?:,mean,lower,upper|,weight,loss_without|,chance,change)[,\r]|\Aid,answer,cost\r\n",
    # JSON: a policy or a rule, or the warnings at the top level of any other result.
    rb'\A{\s*"format": "bayes-pe |\A{\n  "[\s\S]*\n  "warnings": \[',
    # A page: a paragraph that no table's cell could hold, and later some intervals.
    rb'\A(?>[^"{\t]{20,2000}?\.\n\n)[\s\S]*(?:\d%\sinterval|this log \(\d)',
)


def may_hold_votes(file: Path, inputs: Iterable[Path] = ()) -> bool:
    """Whether a file is data that we did not write, or starts just as one of `inputs` does.

    Votes come in more layouts than can be told at a glance, so any other table or list counts.
    """
    content = _ends(file)
    if _NOT_TABLES.match(content):
        return False
    if any(re.search(pattern, content) for pattern in _OURS):
        header = content.splitlines()[:1]
        alike = (_ends(other).splitlines()[:1] == header for other in inputs if other.is_file())
        return b"," in header[0] and any(alike)
    lines = content.strip().splitlines()
    return len(lines) > 1 or re.search(rb"[\[{\0]", content) is not None


def is_our_report(file: Path) -> bool:
    return _REPORT.match(_ends(file)) is not None


def _ends(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            start = stream.read(_ENDS)
            stream.seek(max(file.stat().st_size - _ENDS, len(start)))
            return start + stream.read()
    except OSError:
        # What cannot be read cannot be shown to be ours.
        return b"\0"
