"""A policy or a stopping rule as a JSON file. Nothing here needs pandas, SciPy or PyMC."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from bayes_pe.answers.matching import CUSTOM
from bayes_pe.arguments import check_whole
from bayes_pe.errors import InputError
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.record import to_record
from bayes_pe.storage.files import check_output, write_whole

POLICY, RULE = "bayes-pe policy", "bayes-pe stopping rule"
VERSIONS = {POLICY: 1, RULE: 2}
#: No such file is larger, so nothing larger is read to find out.
_MOST_BYTES = 2**24
Read = TypeVar("Read")


def pack(procedure: Procedure, form: str = POLICY) -> dict[str, Any]:
    return {"format": form, "version": VERSIONS[form], **to_record(procedure)}


def format_of(path: Any) -> str | None:
    """Which of `VERSIONS` a file is meant as, however damaged; None if neither."""
    try:
        file = Path(path).expanduser()
        if not file.is_file() or file.stat().st_size > _MOST_BYTES:
            return None
        found = re.search(rf'"format"\s*:\s*"({POLICY}|{RULE})"'.encode(), file.read_bytes())
    except (OSError, TypeError, ValueError):
        return None
    return None if found is None else found[1].decode()


def check_destination(path: Any) -> None:
    """Such a file replaces only another: logs of votes are JSON too."""
    target = check_output(path)
    if target.is_file() and target.stat().st_size and format_of(target) is None:
        raise InputError(
            f"{path} is not a saved policy or rule, and would be overwritten. Name another file."
        )


def write(record: dict[str, Any], path: Any) -> None:
    check_destination(path)
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]
    write_whole(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def read(path: Any, unpack: Callable[[dict[str, Any]], Read], normalise: Any) -> Read:
    """`unpack` of a file that has a `format_of`, with the user's function if it needs one."""
    try:
        saved = json.loads(Path(path).expanduser().read_bytes())
        version, latest = check_whole(saved["version"], "version"), VERSIONS[saved["format"]]
        custom = version <= latest and saved["answers"]["normalise"] == CUSTOM
        if custom and callable(normalise):
            saved["answers"]["normalise"] = normalise
        found = unpack(saved) if version <= latest else None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, re.error) as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path} is damaged: {why}. Save it again.") from None
    except RecursionError:
        raise InputError(f"{path} is damaged: it nests too deep. Save it again.") from None
    if found is None:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {latest}. "
            "Upgrade bayes-pe."
        )
    if custom and not callable(normalise):
        raise InputError(
            f"{path} compares answers with a function of your own, which is not saved. "
            "Open it in Python with bayes_pe.load(path, normalise=function)."
        )
    if normalise is not None and not custom:
        raise InputError(f"{path} says how it compares answers. Leave out normalise.")
    return found
