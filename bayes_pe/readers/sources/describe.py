"""The one line that says what was read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_pe.answers.labels import counted, quoted
from bayes_pe.votes.counting import count_votes
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally


def tally_to_describe(votes: Votes, times: Any = None) -> Tally:
    """Votes with no truth are tallied against any, since `describe` reads only their shape."""
    if not votes.has_truth:
        votes = replace(votes, truth=np.zeros(len(votes), np.int8))
    return count_votes(votes, times).tally


def describe(
    name: str,
    layout: str,
    tally: Tally,
    truth: str | None,
    ignored: Sequence[str],
    remarks: Sequence[str] = (),
    costs: str | None = None,
) -> str:
    """Word the layout, examples, members, truth, abstentions and ignored columns."""
    fewest, most = int(tally.n.min()), tally.max_votes
    each = counted(most, "vote") if fewest == most else f"{fewest:,} to {most:,} votes"
    who = each
    if tally.members is not None:
        members = tally.members.names
        shown = quoted(members, 6) if len(members) <= 6 else f"{quoted(members, 2)} {members[-1]!r}"
        who = f"{counted(len(members), 'member')} ({shown})"
        who += "" if fewest == len(members) else f", {each} each"
    held = {"graded": "right or wrong", "open": "open-ended answers"}.get(tally.kind)
    abstentions = int(tally.patterns.abstained @ tally.patterns.mass[:, 0])
    parts = [
        ", ".join([layout, *remarks]),
        f"{counted(tally.n_examples, 'example')} × {who}",
        held or f"{len(tally.classes):,} class{'es' * (len(tally.classes) != 1)}",
        f"truth from {truth}" + ", by a plan" * (tally.chosen is not None) if truth else "",
        f"costs from {costs}" if costs else "",
        counted(abstentions, "abstention"),
        f"ignored {quoted(ignored, 8)}" if ignored else "",
    ]
    return " ".join(f"{name}: {'; '.join(filter(None, parts))}".split())
