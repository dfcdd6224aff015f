"""Evaluation logs as one long table."""

from collections.abc import Sequence
from dataclasses import replace

from bayes_pe.answers.labels import quoted, spell
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.columns.options import Options, flag
from bayes_pe.readers.columns.table import Table
from bayes_pe.readers.formats.folders import member_names
from bayes_pe.readers.formats.logs.joining import joined
from bayes_pe.readers.formats.logs.log import Log, Vote, wording
from bayes_pe.readers.formats.records import records_batch

#: The options that a log's format leaves no room for.
_FIXED = (
    *("layout", "answer", "columns", "count", "frequency", "ids", "member", "out_of"),
    *("separator", "quotes", "header", "sheet", "failed_if"),
)


def logs_table(logs: Sequence[Log], name: str, options: Options) -> tuple[Table, Options]:
    """A row for each vote, and the options that read it. Each log of a task is a member."""
    logs, notes = _without_retried(logs)
    if empty := [log.file.name for log in logs if not log.votes]:
        raise InputError(f"{empty[0]} has no scored samples. Run `inspect score`, or leave it out.")
    logs, remarks = joined(logs)
    tasks = list(dict.fromkeys(log.task for log in logs))
    votes = [vote for log in logs for vote in log.votes]
    kept = [f for f in Vote._fields[:5] if any(spell(getattr(vote, f)) for vote in votes)]
    if "answer" in kept and not (options.extract or options.cells) and _unlike(logs):
        kept.remove("answer")
        message = (
            "The log's wrong answers are missing, or are whole responses, so only the marks are "
            "read. To count a plurality of text, give its pattern in --extract (extract=)."
        )
        notes.append(Note("marks_only", message))
    if "answer" not in kept and any(vote.mark is None for vote in votes):
        raise InputError(f"{name}: Some responses have no mark. Read one scored task at a time.")
    samples = {vote.sample for vote in votes}
    models = {log.model or (log.file.path.parent if log.task else log.file.path) for log in logs}
    # Under other arguments, a model on the same examples is another member.
    variants = {(log.task, log.variant) for log in logs if log.run}
    pooled = None in samples or (len(samples) > 1 == len(models) and len(variants) <= len(tasks))
    anonymous = pooled if options.anonymous is None else options.anonymous
    records, rows = [], []
    for task in tasks:
        own = [log for log in logs if log.task == task]
        for log, member in zip(own, _members(own, len(tasks) > 1), strict=True):
            for v in log.votes:
                who = f"{member}/{v.sample}" if len(samples) > 1 else member
                cells = {f: getattr(v, f) for f in kept}
                records.append({**v.details, "task": task, "member": who, **cells})
                rows.append(v.row)
    extras = options.groups, options.weights, options.clusters, options.costs, options.truth
    wanted = {extra.rpartition(".")[2] for extra in extras if isinstance(extra, str)}
    batch = records_batch(records, rows, options.decimal)
    ids = ("task", "example") if len(tasks) > 1 else ("example",)
    voter = () if anonymous else ("member",)
    used = {*kept, *ids, *voter}
    batch = batch.only([c for c in batch.columns if c in used or c.rpartition(".")[2] in wanted])
    answer, mark = (role if role in kept else None for role in ("answer", "mark"))
    fixed = replace(options, layout="long", ids=ids, member=voter, answer=answer, mark=mark)
    _check_obeyed(options, fixed, name, numbered=None not in samples)
    table = Table(name, lambda _: iter([batch]), notes={note.message: note for note in notes})
    table.remarks += remarks
    return table, replace(fixed, anonymous=anonymous)


def _check_obeyed(given: Options, fixed: Options, name: str, numbered: bool) -> None:
    obeyed = {key: getattr(fixed, key) for key in ("layout", "ids", "member", "answer")}
    flags = [flag(key) for key in _FIXED if getattr(given, key) not in (None, (), obeyed.get(key))]
    if given.cells and not {"answers": fixed.answer, "marks": fixed.mark}.get(given.cells):
        flags.append(f"--cells {given.cells} (cells=)")
    flags += ["--extract (extract=)"] * bool(given.extract and not fixed.answer)
    flags += ["--no-anonymous (anonymous=False)"] * (given.anonymous is False and not numbered)
    if flags:
        raise InputError(
            f"{name}: {flags[0]} does not apply to this log, whose format fixes what is read. "
            "Leave it out. To choose among the log's scores, use --scorer or --mark."
        )


def _without_retried(logs: Sequence[Log]) -> tuple[list[Log], list[Note]]:
    """The fullest log of each run, since a retry copies the finished samples; and their notes."""
    fullest = {log.run or log: log for log in sorted(logs, key=lambda log: len(log.votes))}
    kept = [log for log in logs if log in fullest.values()]
    notes = [note for log in kept for note in log.notes]
    if others := [log.file.name for log in logs if log not in kept]:
        message = f"Left out {quoted(others)}: another log holds the same run, or its retry."
        notes.append(Note("retried_logs", message))
    return kept, notes


def _unlike(logs: Sequence[Log]) -> bool:
    """Whether wrong answers could not agree with each other as the right ones do."""
    right = [(log.task, vote) for log in logs for vote in log.votes if vote.mark]
    wordings = {(task, str(vote.example), vote.wording) for task, vote in right}
    varied = len(wordings) > 1.1 * len({found[:2] for found in wordings})
    extracted = 2 * sum(wording(vote.answer) != vote.wording for _, vote in right) > len(right)
    for log in logs:
        wrong = [vote for vote in log.votes if vote.mark == 0 and vote.answer != ""]
        whole = 2 * sum(wording(vote.answer) == vote.wording for vote in wrong) > len(wrong)
        if (whole and (varied or extracted)) or (wrong and all(v.answer is None for v in wrong)):
            return True
    return False


def _members(logs: Sequence[Log], by_folder: bool) -> list[str]:
    """Each log's model, or else the folder or file that tells it from the others."""
    models = [log.model or log.file.path.parent.name for log in logs]
    if len(set(models)) == len(logs) and (all(models) or by_folder):
        return [model or "model" for model in models]
    if by_folder or len({log.file for log in logs}) < len(logs):
        return [f"{model} ({models[:at].count(model) + 1})" for at, model in enumerate(models)]
    return member_names([log.file.path for log in logs])
