"""An option is obeyed or refused, never ignored."""

import os
from collections.abc import Collection, Sequence

from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.options import Options, flag, refuse
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.formats.containers import is_path

#: The kinds of file that each option is for.
_KINDS = {
    "separator": {"csv"},
    "quotes": {"csv"},
    "header": {"csv", "xlsx"},
    "sheet": {"xlsx"},
    "encoding": {"csv", "json"},
    "container": {"csv", "json"},
    "decimal": {"csv", "json", "xlsx", "parquet", "frame", "records"},
    "rows": {"json", "records"},
    "scorer": {"log"},
}
_COLUMNS = ("answer", "mark", "count", "frequency", "costs", "member", "columns")


def obey_format(options: Options, kinds: Collection[str]) -> None:
    """Refuse an option that none of these kinds of source has a use for."""
    for name, suited in _KINDS.items():
        for_truth = name in ("encoding", "decimal") and is_path(options.truth)
        for_truth = for_truth and os.path.isfile(options.truth)
        if getattr(options, name) is not None and suited.isdisjoint(kinds) and not for_truth:
            refuse(name, f"the source is not {' or '.join(sorted(suited))}")


def obey_roles(options: Options, plan: Plan, columns: Sequence[str]) -> None:
    """Refuse an option that the plan makes no use of."""
    counted_ = plan.layout in ("counts", "histogram")
    why = (
        f"the votes are read as {plan.layout}{', right or wrong' * (plan.graded and not counted_)}"
    )
    for name in _COLUMNS:
        given = getattr(options, name) or ()
        asked = names.find_all(columns, [given] if isinstance(given, str) else given, flag(name))
        if not set(plan.columns).issuperset(asked):
            refuse(name, why)
    cells = {"answers": not plan.graded, "marks": plan.graded and not counted_}
    cells |= {"counts": plan.tallied or counted_, "probabilities": bool(plan.classes)}
    cells["sets"] = cells["answers"]
    obeyed = {
        "layout": plan.layout == options.layout or (options.layout == "counts" and counted_),
        "cells": cells.get(str(options.cells)),
        "out_of": counted_,
        "failed_if": not (counted_ or plan.tallied),
        "extract": not plan.graded,
        "ids": plan.layout != "histogram",
        "anonymous": options.anonymous or not (counted_ or plan.tallied),
    }
    for name, done in obeyed.items():
        if getattr(options, name) not in (None, ()) and not done:
            refuse(name, why)
