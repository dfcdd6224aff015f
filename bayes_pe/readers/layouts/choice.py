"""The layout that a plan names."""

from bayes_pe.build.draft import Draft
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.errors import naming
from bayes_pe.readers.layouts.counts import Counts
from bayes_pe.readers.layouts.layout import Layout
from bayes_pe.readers.layouts.lists import Lists
from bayes_pe.readers.layouts.long import Long
from bayes_pe.readers.layouts.wide import Wide

_LAYOUTS: dict[str, type[Layout]] = {"wide": Wide, "long": Long, "lists": Lists}


def layout_of(plan: Plan) -> Layout:
    return _LAYOUTS.get(plan.layout, Counts)(plan)


def make_draft(plan: Plan, batch: Batch) -> Draft:
    """The votes in a batch."""
    with naming(batch.origin):
        return layout_of(plan).draft(batch)
