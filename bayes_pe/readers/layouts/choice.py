"""The layout that a plan names."""

from collections.abc import Callable

from bayes_pe.readers.columns.table import Batch, naming
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.layouts.counts import draft_counts
from bayes_pe.readers.layouts.lists import draft_lists
from bayes_pe.readers.layouts.long import draft_long
from bayes_pe.readers.layouts.wide import draft_wide
from bayes_pe.votes.draft import Draft

_DRAFTS: dict[str, Callable[[Plan, Batch], Draft]] = {
    "wide": draft_wide,
    "long": draft_long,
    "lists": draft_lists,
    "counts": draft_counts,
    "histogram": draft_counts,
}


def make_draft(plan: Plan, batch: Batch) -> Draft:
    """The votes in a batch."""
    with naming(batch.origin):
        return _DRAFTS[plan.layout](plan, batch)
