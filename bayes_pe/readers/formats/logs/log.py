"""Evaluation logs as one long table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.columns.table import Table
from bayes_pe.readers.formats.containers import File
from bayes_pe.readers.formats.folders import member_names
from bayes_pe.readers.formats.records import records_batch
from bayes_pe.votes.labels import quoted, spell


class Vote(NamedTuple):
    """One response. `mark` is None where the log has no verdict on it."""

    example: Any
    answer: Any
    mark: int | None
    truth: Any
    tokens: float | None
    details: dict[str, Any]
    row: int


@dataclass(frozen=True, eq=False)
class Log:
    file: File
    votes: list[Vote]
    task: str = ""
    model: str = ""
    notes: list[Note] = field(default_factory=list)


def details(prefix: str, fields: Any) -> dict[str, Any]:
    """An example's short fields, by which the user may want to group it."""
    items = fields.items() if isinstance(fields, dict) else ()
    return {
        f"{prefix}.{name}": value
        for name, value in items
        if isinstance(value, int | float) or (isinstance(value, str) and len(value) <= 200)
    }


def choose_scorer(found: list[str], wanted: str | None, what: str) -> tuple[str, list[Note]]:
    """The scorer or filter to read: the one that the user named, or else the first."""
    if wanted is not None and wanted not in found:
        raise InputError(f"--scorer (scorer=) is {wanted!r}, but the {what} are {quoted(found)}.")
    if wanted is not None or len(found) == 1:
        return wanted or found[0], []
    message = (
        f"The log has the {what} {quoted(found)}, and the first is read. Name another in "
        "--scorer (scorer=)."
    )
    return found[0], [Note("several_scorers", message)]


def logs_table(logs: Sequence[Log], name: str, options: Options) -> tuple[Table, Options]:
    """A row for each vote, and the options that read it. Each log of a task is a member."""
    tasks = list(dict.fromkeys(log.task for log in logs))
    votes = [vote for log in logs for vote in log.votes]
    if not votes:
        raise InputError(f"{name}: There are no responses in the log. Check that the run finished.")
    filled = {f for f in Vote._fields if any(spell(getattr(vote, f)) for vote in votes)}
    kept = [f for f in ("example", "answer", "mark", "truth", "tokens") if f in filled]
    records, sampled = [], False
    for task in tasks:
        own = [log for log in logs if log.task == task]
        for log, member in zip(own, _members(own, len(tasks) > 1), strict=True):
            sampled |= max(Counter(str(vote.example) for vote in log.votes).values(), default=0) > 1
            common = {"task": task, "member": member}
            records += [
                {**v.details, **common, **{f: getattr(v, f) for f in kept}} for v in log.votes
            ]
    rows = [vote.row for task in tasks for log in logs if log.task == task for vote in log.votes]
    extras = options.groups, options.weights, options.clusters, options.costs, options.truth
    wanted = {extra.rpartition(".")[2] for extra in extras if isinstance(extra, str)}
    batch = records_batch(records, rows)
    ids = ("task", "example") if len(tasks) > 1 else ("example",)
    anonymous = options.anonymous or sampled
    used = {*kept, *ids, *(() if anonymous else ("member",))}
    batch = batch.only([c for c in batch.columns if c in used or c.rpartition(".")[2] in wanted])
    notes = {note.message: note for log in logs for note in log.notes}
    return Table(name, lambda _: iter([batch]), notes=notes), replace(
        options,
        layout="long",
        ids=ids,
        member=() if anonymous else ("member",),
        answer="answer" if "answer" in kept else None,
        mark="mark" if "mark" in kept else None,
        anonymous=anonymous,
    )


def _members(logs: Sequence[Log], by_folder: bool) -> list[str]:
    """Each log's model, or else the folder or file that tells it from the others."""
    models = [log.model or log.file.path.parent.name for log in logs]
    if len(set(models)) == len(logs) and (all(models) or by_folder):
        return [model or "model" for model in models]
    if by_folder:
        return [f"{model} ({models[:at].count(model) + 1})" for at, model in enumerate(models)]
    return member_names([log.file.path for log in logs])
