"""The records in a JSON value: at its top, or at a dotted path, in which ``*`` is any step."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple

from bayes_pe.answers.labels import quoted
from bayes_pe.errors import InputError
from bayes_pe.readers.columns.names import distinct_names, named, says_mark
from bayes_pe.readers.columns.options import Options

#: Where promptfoo's command and library, and later and earlier releases of EvalPlus, keep their
#: results, with the fields by which those are known.
_TOOLS_ROWS = {
    "results.results.*": {"provider", "success"},
    "results.*": {"provider", "success", "testCase"},
    "eval.*.*": {"base_status"},
    "eval.*": {"base", "plus"},
}
#: How deep, and into how many keys and entries, a document is searched for rows.
_DEEPEST, _WIDEST = 6, 50


def unfold(document: Any, options: Options) -> list[Any]:
    """The records at the path that the user or a known tool gives, or else at the top."""
    path = options.rows or _tools_rows(document)
    if path is None:
        return _records(document, options)
    found = list(values_at(document, path))
    if "*" in path.split("."):
        records: list[Any] = as_rows(found, options)
    else:
        whole = found and isinstance(found[0].value, dict | list)
        records = _records(found[0].value, options) if whole else []
    if not records:
        raise no_rows(document, path)
    return records


def _tools_rows(document: Any) -> str | None:
    for path, fields in _TOOLS_ROWS.items() if isinstance(document, dict) else ():
        first = next((found.value for found in values_at(document, path)), None)
        if isinstance(first, dict) and fields <= first.keys():
            return path
    return None


def _records(document: Any, options: Options) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    # A path that starts at one of the document's own keys makes it a single record.
    roots = {
        path.partition(".*")[0] for path in (options.answer or "", *options.columns) if ".*" in path
    }
    if isinstance(document.get("eval"), dict) or not values or roots & document.keys():
        return [document] if values else []
    if isinstance(document.get("columns"), list) and _all(document.get("data"), list):
        header = distinct_names(map(str, document["columns"]))
        if all(len(row) == len(header) for row in document["data"]):
            return [dict(zip(header, row, strict=True)) for row in document["data"]]
    keyed = bool(named(document, "truth") or named(document, "id")) or (
        isinstance(options.truth, str) and options.truth in document
    )
    # Lists by example under each of several names, beside totals, are that many columns.
    maps = {
        k: v for k, v in document.items() if isinstance(v, dict) and _all(list(v.values()), list)
    }
    if len({frozenset(v) for v in maps.values()}) == 1 and any(map(says_mark, maps)):
        document, values, keyed = maps, list(maps.values()), True
    if not keyed and len(lists := [value for value in values if _all(value, dict)]) == 1:
        return list(lists[0])
    by_column = keyed or options.layout == "wide"
    if by_column and _all(values, dict):
        ids = dict.fromkeys(chain.from_iterable(values))
        return [{"index": i, **{k: column.get(i) for k, column in document.items()}} for i in ids]
    if _all(values, list) and len(set(map(len, values))) == 1:
        if by_column:
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        if options.layout is None and options.truth is None and not named(document, "answer"):
            raise InputError(
                "Each key may be a member or an example. Give --layout wide (layout='wide') if "
                "they are members, or --layout lists if they are examples."
            )
    if keyed:
        return [document]
    return [{"id": key, **as_record(value)} for key, value in document.items()]


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(v, kind) for v in values)


class Found(NamedTuple):
    """A value at the end of a path.

    Attributes
    ----------
    keys : tuple
        What each ``*`` stood for: text for a key, and a number for a position.
    parents : tuple of dict
        The other fields of the objects that a ``*`` led through, outermost first.
    """

    value: Any
    keys: tuple[Any, ...] = ()
    parents: tuple[dict[str, Any], ...] = ()


def values_at(value: Any, path: str, repeated: bool = False) -> Iterator[Found]:
    """Whatever is at a path. `repeated` says that `value` is one of many, as a line is."""
    if not path:
        yield Found(value)
        return
    step, _, rest = path.partition(".")
    if step == "*":
        for key, child in _children(value):
            for found in values_at(child, rest, repeated=True):
                yield found._replace(keys=(key, *found.keys))
        return
    if isinstance(value, list) and step.isdecimal() and len(step) < 19 and int(step) < len(value):
        yield from values_at(value[int(step)], rest, repeated)
    # A key may have dots of its own, as a model's name often does.
    for key in accumulate(path.split("."), "{}.{}".format) if isinstance(value, dict) else ():
        if key not in value:
            continue
        others = [{name: field for name, field in value.items() if name != key}] if repeated else []
        for found in values_at(value[key], path[len(key) + 1 :], repeated):
            yield found._replace(parents=(*others, *found.parents))


def as_rows(found: Sequence[Found], options: Options) -> list[dict[Any, Any]]:
    """A record for each value, with its parents' fields and the keys that led to it.

    The keys are `key1`, `key2` and so on. Positions are left out unless an option names them.
    """
    rows = [as_record(each.value) for each in found]
    taken = set(chain.from_iterable(rows))
    for level in reversed(range(max((len(each.parents) for each in found), default=0))):
        parents: list[dict[str, Any]] = [dict(*each.parents[level : level + 1]) for each in found]
        fields = dict.fromkeys(chain.from_iterable(parents))
        columns = {field: _free_name(field, taken) for field in fields}
        for row, parent in zip(rows, parents, strict=True):
            row.update((columns[field], cell) for field, cell in parent.items())
    named = {*options.ids, *options.member, options.groups, options.clusters}
    for at, keys in enumerate(zip(*(each.keys for each in found), strict=False), 1):
        name = f"key{at}"
        # Where the rows are one object's values, its keys are what the examples are called.
        if len(found[0].keys) == 1 and not found[0].parents and not named & {name}:
            name = name if "id" in taken else "id"
        if name in named or any(isinstance(key, str) for key in keys):
            name = _free_name(name, taken)
            for row, key in zip(rows, keys, strict=True):
                row[name] = key
    return rows


def as_record(value: Any) -> dict[Any, Any]:
    """A value that is a bare list or answer is an example's answers."""
    if not isinstance(value, dict):
        return {"answers" if isinstance(value, list) else "answer": value}
    return dict(value)


def row_paths(document: Any) -> list[str]:
    """The paths to a document's lists and maps of records, the one with most records first."""
    sizes = dict(_collections([document], "", _DEEPEST))
    return sorted(sizes, key=lambda path: -sizes[path])


def no_rows(document: Any, path: str) -> InputError:
    """The error for a path that leads to no rows."""
    paths = [other for other in row_paths(document) if other != path]
    keys = quoted(key for key, _ in _children(document))
    hint = f"Records are at {quoted(paths)}" if paths else f"Its keys are {keys or 'none'}"
    return InputError(
        f"--rows (rows=) is {path!r}, and the document has no rows there. {hint}. Give the keys "
        "from the top down, with dots between them and * for any key or position."
    )


def _children(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict):
        return ((str(key), child) for key, child in value.items())
    return enumerate(value if isinstance(value, list) else ())


def _free_name(name: Any, taken: set[Any]) -> Any:
    """A name that no inner field has; it is then taken too."""
    while name in taken:
        name = f"parent_{name}"
    taken.add(name)
    return name


def _collections(values: list[Any], path: str, depth: int) -> Iterator[tuple[str, int]]:
    """(path, records) under some values that all stand at one path."""
    values = [value for value in values if isinstance(value, dict | list)]
    first = [pair for value in values[:_WIDEST] for pair in islice(_children(value), _WIDEST)]
    if not depth or not first:
        return
    children = [child for _, child in first]
    if isinstance(values[0], list) or (len(dict(first)) > 1 and _alike(children)):
        if all(isinstance(child, dict) for child in children) and len(children) > 1:
            yield f"{path}*", sum(map(len, values))
        yield from _collections(children, f"{path}*.", depth - 1)
        return
    for name in dict.fromkeys(key for key, _ in first):
        own = [child for key, child in first if key == name]
        yield from _collections(own, f"{path}{name}.", depth - 1)


def _alike(values: list[Any]) -> bool:
    """Whether values are records with fields in common, or lists of such, and not unlike parts."""
    firsts = [value[0] if isinstance(value, list) and value else value for value in values]
    if not all(isinstance(first, dict) for first in firsts):
        return False
    return 2 * len(set.intersection(*map(set, firsts))) > max(map(len, firsts))
