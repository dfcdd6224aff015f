"""A row for each example and a column for each member."""

import numpy as np

from bayes_pe.readers.columns.cells import code_table
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.layouts.assembly import amounts, assemble
from bayes_pe.votes.draft import Draft


def draft_wide(plan: Plan, batch: Batch) -> Draft:
    costs = None
    if plan.costs:
        costs = np.column_stack([amounts(batch, name) for name in plan.costs])
        costs = np.broadcast_to(costs, (len(batch), len(plan.members)))
    answers = code_table(batch, plan.members)
    return assemble(plan, batch, answers, members=plan.members, costs=costs)
