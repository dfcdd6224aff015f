"""A row for each example and a column for each member."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayes_pe.build.draft import Draft
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import code_table, failed_cells
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.layouts.layout import Cast, Layout, amounts, without_failed


class Wide(Layout):
    def draft(self, batch: Batch) -> Draft:
        answers, marks, costs = self._tables(batch)
        return self.assemble(batch, answers, members=self._members, marks=marks, costs=costs)

    def cast(self, batch: Batch) -> Cast:
        *tables, costs = self._tables(batch)
        answers, marks = (table and replace(table, codes=table.codes.ravel()) for table in tables)
        row, member = np.divmod(np.arange(answers.codes.size), len(self._members))
        costs = None if costs is None else costs.ravel()
        return Cast(row, answers, marks, costs, self._members, member)

    def _tables(self, batch: Batch) -> tuple[Any, Any, Any]:
        plan, costs = self.plan, None
        if plan.costs:
            costs = np.column_stack([amounts(batch, name) for name in plan.costs])
            costs = np.broadcast_to(costs, (len(batch), len(plan.members)))
        marks = code_table(batch, plan.marks) if plan.marks else None
        votes = code_table(batch, plan.members)
        for name in plan.failed:
            # A flag that starts with a member's name is that member's alone.
            owner = names.owner(name, plan.members)
            flagged = np.array([owner in (member, None) for member in plan.members])
            failed = failed_cells(batch[name], str(plan.options.failed_if))
            votes = without_failed(votes, failed[:, None] & flagged)
        return votes, marks, costs

    @property
    def _members(self) -> tuple[str, ...]:
        """The columns' names, less a field that they all end in."""
        stems, _, fields = zip(*(name.rpartition(".") for name in self.plan.members), strict=True)
        shared = (
            len(stems) > 1 and all(stems) and len(set(fields)) == 1 and names.has_role(fields[0])
        )
        return stems if shared else self.plan.members
