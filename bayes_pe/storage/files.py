"""Writing a file whole or not at all, and never over an input or a file of votes."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bayes_pe.errors import InputError

#: How much of each end of a file is looked at.
_ENDS = 1 << 16
#: Pictures, pages and netCDF files, from none of which votes are read.
_NOT_TABLES = re.compile(rb"\x89PNG|%PDF|\x89HDF|\s*<(?:[?]xml|svg|!doctype|html)", re.IGNORECASE)
_REPORT = re.compile(
    rb'<!DOCTYPE html>.*<link rel="icon" href="data:,">.*<div class="answer">', re.S
)
_OURS = (
    # A table: of intervals, of weights, or of each example's chance.
    rb"\A[^\n]*(?:,mean,lower,upper|,weight,loss_without|,chance,change)[,\r]",
    # Each example's answer.
    rb"\Aid,answer,cost(?:,chance)?(?:,escalated)?\r\n",
    # JSON: a policy or a rule, or the warnings at the top level of any other result.
    rb'\A{\s*"format": "bayes-pe |\A{\n  "[\s\S]*\n  "warnings": \[',
    # A page: a paragraph that no table's cell could hold, and later some intervals.
    rb'\A(?>[^"{\t]{20,2000}?\.\n\n)[\s\S]*(?:\d%\sinterval|this log \(\d)',
)


def check_output(path: Any, inputs: Iterable[Any] = ()) -> Path:
    """Refuse a path that cannot be written, that is or lies in one of `inputs`, or has votes."""
    inputs = list(map(Path, inputs))
    if not isinstance(path, str | os.PathLike) or not str(path):
        raise InputError(f"The output must be a file's path; got {path!r}.")
    target = Path(path).expanduser()
    if target.is_symlink() and os.path.islink(os.path.realpath(target)):
        raise InputError(f"Cannot write {path}: it is a loop of links. Remove it, or name another.")
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Make it first.")
    for source in inputs:
        inside = source.is_dir() and source.resolve() in target.resolve().parents
        if target.exists() and source.exists() and (inside or target.samefile(source)):
            raise InputError(f"{path} is an input, and would be overwritten. Name another file.")
    if target.is_file() and _may_hold_votes(target, inputs):
        raise InputError(
            f"{path} may hold votes, and would be overwritten. Name another file for the output, "
            "or delete this one first."
        )
    return target


def write_whole(path: Any, content: bytes) -> None:
    """Write beside the file and then rename, so that a kill or a full disk leaves the old one."""
    target = check_output(path)
    try:
        if target.exists() and not target.is_file():
            # A device or a pipe must not be replaced.
            target.write_bytes(content)
        else:
            _replace(target.resolve(), content)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file is unchanged; "
            "make room, or name another place."
        ) from error


def _replace(target: Path, content: bytes) -> None:
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink(missing_ok=True)


def _may_hold_votes(file: Path, inputs: Iterable[Path] = ()) -> bool:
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
