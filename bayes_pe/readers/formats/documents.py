"""The records in a file that is one JSON value."""

from itertools import chain
from typing import Any

from bayes_pe.errors import InputError
from bayes_pe.readers.columns.names import distinct_names, named, says_mark
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.formats.rows import as_record, as_rows, no_rows, values_at

#: Where promptfoo's command and library, and later and earlier releases of EvalPlus, keep their
#: results, with the fields by which those are known.
_TOOLS_ROWS = {
    "results.results.*": {"provider", "success"},
    "results.*": {"provider", "success", "testCase"},
    "eval.*.*": {"base_status"},
    "eval.*": {"base", "plus"},
}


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
