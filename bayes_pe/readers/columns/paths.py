"""Nested fields as dotted paths, in which ``*`` is any key or position."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bayes_pe.answers.coding import objects

#: Objects with more keys than this are maps of answers or members, not records.
_MOST_FIELDS, _DEEPEST = 64, 4


def follow(columns: Mapping[str, Any], path: str) -> Any:
    """The column at a path, or None if no cell has it. A ``*`` makes each cell a list or a map."""
    steps, found = path.split("."), {}
    for name, column in columns.items():
        head = name.split(".")
        pairs = list(zip(steps, head, strict=False))
        if len(head) <= len(steps) and all(step in ("*", own) for step, own in pairs):
            cells = [_walk(cell, steps[len(head) :]) for cell in as_objects(column)]
            if any(cell is not None for cell in cells):
                found[".".join(own for step, own in pairs if step == "*")] = cells
    if "" in found or not found:
        return objects(found[""]) if found else None
    return objects(
        [dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True)]
    )


def paths_in(name: str, cells: Any, steps: list[str] | None = None) -> Iterator[str]:
    """The paths to the fields of a column's objects; or those, lists too, that fit `steps`."""
    if steps == [] or (steps is None and name.count(".") >= _DEEPEST):
        return
    children: dict[str, list[Any]] = {}
    for cell in cells:
        cell = from_text(cell) if steps and isinstance(cell, str) else cell
        for key, value in _items(cell) if steps or isinstance(cell, dict) else ():
            children.setdefault(key, []).append(value)
    for key, values in children.items() if steps or len(children) <= _MOST_FIELDS else ():
        if steps is None or steps[0] in ("*", key):
            if len(steps or ()) <= 1:
                yield f"{name}.{key}"
            yield from paths_in(f"{name}.{key}", values, steps and steps[1:])


def _items(cell: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(cell, dict | list | tuple | np.ndarray):
        for key, value in cell.items() if isinstance(cell, dict) else enumerate(cell):
            yield str(key), value


def _walk(cell: Any, steps: list[str]) -> Any:
    if not steps:
        return cell
    cell = from_text(cell) if isinstance(cell, str) else cell
    items = dict(_items(cell))
    if steps[0] != "*":
        last = str(len(items) - 1) if steps[0] == "-1" and "-1" not in items else steps[0]
        return _walk(items.get(last), steps[1:])
    found = {key: _walk(value, steps[1:]) for key, value in items.items()}
    if all(value is None for value in found.values()):
        return None
    if isinstance(cell, dict):
        return found
    inner = "*" in steps[1:]
    return [
        v for part in found.values() for v in (part if inner and isinstance(part, list) else [part])
    ]


def as_objects(column: Any) -> NDArray[Any]:
    """A column's cells as Python objects."""
    if isinstance(column, np.ndarray):
        return column
    if pa.types.is_map(column.type):
        return objects([cell if cell is None else dict(cell) for cell in column.to_pylist()])
    return objects(column.to_pylist())


_ITEM = r"'[^'\\]*+'|-?\d[\d.e+-]*+|True|False"


_PRINTED_ARRAY = re.compile(rf"\[\s*+(?:(?:{_ITEM})\s*+)++\]")


def from_text(cell: Any) -> Any:
    """The list or mapping that a text spells in JSON or, as pandas saves it, in Python."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "{")):
        return None
    try:
        return json.loads(cell, parse_float=str)
    except (ValueError, RecursionError):
        pass
    # NumPy writes no commas, and Python would then join the neighbouring texts into one.
    if _PRINTED_ARRAY.fullmatch(cell := cell.strip()):
        return [item.strip("'") for item in re.findall(_ITEM, cell)]
    if "," not in cell and re.search(r"""['"]\s+['"]""", cell):
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.literal_eval(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None
