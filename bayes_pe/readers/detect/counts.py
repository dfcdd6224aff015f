"""Tables of right votes out of n: a row for each example, or a histogram."""

import re
from dataclasses import replace

from bayes_pe.answers.labels import is_number, normalise, quoted
from bayes_pe.errors import InputError
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import code_column, distinct, is_nested
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.doubt import Doubt
from bayes_pe.readers.detect.plan import Plan


def looks_counted(plan: Plan, sample: Batch) -> bool:
    """Whether the columns are named for counts, and hold more than one member's marks."""
    numeric = _numeric(plan, sample)
    if not (found := names.named(numeric, "count")):
        return False
    rest = [name for name in numeric if name != found[0]]
    if names.named(rest, "out_of") or names.named(rest, "frequency") or _stated_total(found[0]):
        return True
    keys = {normalise(text) for text in code_column(sample[found[0]]).texts}
    telling = len(found[0]) > 1 or not rest
    return telling and any(is_number(key) and float(key) > 1 for key in keys)


def plan_counts(plan: Plan, sample: Batch) -> Plan:
    """Choose the columns of the count, the total and, in a histogram, the frequency."""
    layout, given = plan.options.layout, plan.out_of
    numeric = _numeric(plan, sample)
    plain = [c for c in numeric if not names.has_role(c) and not names.is_metadata(c)]
    lone = plain if len(plain) == 1 or (layout == "histogram" and len(plain) == 2) else []
    count = plan.count or next(iter(names.named(numeric, "count") or lone), None)
    if count is None:
        reason = f"It is not clear which of {quoted(sample.columns, 12)} counts the right votes."
        raise Doubt(reason, *({"count": name} for name in plain), about=["votes"])
    rest = [name for name in numeric if name != count]
    frequency = plan.frequency
    if frequency is None and layout != "counts":
        spare = rest if layout == "histogram" and len(rest) == 1 else []
        # One that is empty is refused later, and not taken for a table with no such column.
        empty = [
            c
            for c in plan.free(sample.columns)
            if not is_nested(sample[c]) and not any(code_column(sample[c]).texts)
        ]
        frequency = next(iter(names.named(rest + empty, "frequency") or spare), None)
    totals = names.named([name for name in rest if name != frequency], "out_of")
    out_of = given or next(iter(totals), None) or _stated_total(count)
    if out_of is None:
        reason = f"{count!r} counts right votes. Say out of how many in --out-of (out_of=)."
        raise Doubt(reason, *({"out_of": name} for name in rest))
    unread = [name for name in rest if name != out_of and (name in plain or name in totals)]
    # A histogram has each count once; the examples of any larger table share theirs.
    cell = [count, out_of] if isinstance(out_of, str) else [count]
    once = distinct(sample, cell) == len(sample) > 1
    unread = [name for name in unread if once or (name in totals and distinct(sample, [name]) > 1)]
    if frequency is None and (layout == "histogram" or (unread and layout is None)):
        raise Doubt(
            f"One of {quoted(unread or sample.columns)} may count the examples with each count.",
            *({"frequency": name} for name in unread or rest),
            {"layout": "counts"},
        )
    if plan.costs:
        raise InputError("--cost-column (costs=) needs each vote, not counts. Leave it out.")
    plan = replace(plan, count=count, out_of=out_of, frequency=frequency, graded=True)
    return (
        replace(plan, layout="histogram", ids=()) if frequency else replace(plan, layout="counts")
    )


def _stated_total(name: str) -> int | None:
    """The 100 of "correct (out of 100)"."""
    stated = re.search(r"(?:^|_)of_([1-9][0-9]{0,5})$", names.key(name))
    return int(stated[1]) if stated else None


def _numeric(plan: Plan, sample: Batch) -> list[str]:
    """The free columns that hold mostly numbers."""
    found = []
    for name in plan.free(sample.columns):
        if not is_nested(sample[name]):
            texts = [text for text in code_column(sample[name]).texts[:50] if text]
            if texts and 2 * sum(text[-1].isdigit() for text in texts) >= len(texts):
                found.append(name)
    return found
