"""A policy in words."""

from bayes_pe.display.page import Page, TextTable, count, number, percent, short
from bayes_pe.policy.procedure import Procedure

_LISTED = 15


def policy_page(procedure: Procedure) -> Page:
    members, columns = procedure.members or (), {}
    if procedure.weights is not None:
        columns["weight"] = [percent(w / sum(procedure.weights)) for w in procedure.weights]
    if procedure.counts is not None:
        columns["votes"] = [f"{votes:,}" for votes in procedure.counts]
    if procedure.costs is not None:
        columns["cost"] = list(map(number, procedure.costs))
    names = {"member" if procedure.counts is None else "family": [short(m, 40) for m in members]}
    shown = {name: cells[:_LISTED] for name, cells in (names | columns).items()}
    caption = f"The first {_LISTED}:" if len(members) > _LISTED else ""
    parts = [TextTable.of(shown, caption)] if members else []
    return Page("", parts, answer=f"{_asking(procedure)} Rule: {procedure.rule}.")


def order_text(procedure: Procedure) -> str:
    """What a user who asks the members themselves must do."""
    return "Each example must ask the members in a random order." if procedure.unlike else ""


def _asking(procedure: Procedure) -> str:
    if procedure.counts is not None:
        return f"Ask for {count(sum(procedure.counts), 'vote')} on each example."
    if procedure.max_size is None:
        who = (
            "every member" if procedure.members is None else count(len(procedure.members), "member")
        )
        return f"Ask {who}{', and weight their votes' * (procedure.weights is not None)}."
    votes = count(procedure.max_size, "vote")
    order = ", in a random order for each example" * (procedure.order == "random")
    if procedure.boundary is None:
        return f"Ask for {votes}{order}."
    batches = f", {procedure.batch:,} at a time" * (procedure.batch > 1)
    return f"Ask for up to {votes}{batches}{order}, and stop once the lead is enough."
