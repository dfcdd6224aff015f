"""Right votes out of n: a row for each example, or a histogram."""

from dataclasses import replace

import numpy as np

from bayes_pe.build.draft import Draft
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_HISTOGRAM, MAX_SIZE
from bayes_pe.readers.columns.cells import whole_numbers
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.layouts.layout import Layout


class Counts(Layout):
    def draft(self, batch: Batch) -> Draft:
        plan = self.plan
        assert plan.count is not None
        right = whole_numbers(batch, plan.count, MAX_SIZE)
        if isinstance(plan.out_of, str):
            total = whole_numbers(batch, plan.out_of, MAX_SIZE)
        else:
            total = np.full(len(batch), plan.out_of, float)
        if (over := np.flatnonzero(right > total)).size:
            raise InputError(
                f"Row {batch.rows[over[0]]} has {right[over[0]]:.0f} right out of "
                f"{total[over[0]]:.0f}. Correct it, or give the number of votes on an example in "
                "--out-of (out_of=)."
            )
        # An example with no count has no votes, and is then left out with a note.
        counts = np.column_stack([right, total])
        counts = np.where(np.isnan(counts).any(axis=1, keepdims=True), 0, counts).astype(np.int32)
        if plan.frequency is None:
            return self.assemble(batch, counts=counts)
        times = np.nan_to_num(whole_numbers(batch, plan.frequency, MAX_HISTOGRAM)).astype(np.int64)
        if times.sum() > MAX_HISTOGRAM:
            raise InputError(
                f"The histogram stands for {times.sum():,} examples; the limit is "
                f"{MAX_HISTOGRAM:,}. Divide its frequencies by a common factor."
            )
        if not (rows := np.flatnonzero(times)).size:
            raise InputError(f"There are no examples: {plan.frequency!r} is zero on every row.")
        draft = self.assemble(batch.take(rows), counts=counts[rows])
        return replace(draft, extras={**draft.extras, "times": times[rows]})
