"""Writing a file whole or not at all, and never over an input or a file of votes."""

import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bayes_pe.errors import InputError
from bayes_pe.storage.outputs import may_hold_votes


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
    if target.is_file() and may_hold_votes(target, inputs):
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
