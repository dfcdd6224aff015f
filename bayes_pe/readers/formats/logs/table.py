"""Evaluation logs as one long table, in which an id names the same example in every log."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from bayes_pe.answers.labels import quoted, spell
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.columns.options import Options, flag
from bayes_pe.readers.columns.table import Table
from bayes_pe.readers.errors import naming
from bayes_pe.readers.formats.containers import File, member_names
from bayes_pe.readers.formats.logs.evalplus import is_evalplus_record, read_evalplus_log
from bayes_pe.readers.formats.logs.harness import is_harness_record, read_harness_log
from bayes_pe.readers.formats.logs.inspect import (
    is_inspect_record,
    read_inspect_archive,
    read_inspect_log,
)
from bayes_pe.readers.formats.logs.log import Log, Vote, wording
from bayes_pe.readers.formats.logs.promptfoo import is_promptfoo_record, read_promptfoo_logs
from bayes_pe.readers.formats.records import each_record, records_batch

#: With any of these, results that are a plain table of records are read as one.
_OWN_ROLES = ("layout", "ids", "member", "columns", "answer", "count", "failed_if")
#: The options that a log's format leaves no room for.
_FIXED = (
    *("layout", "answer", "columns", "count", "frequency", "ids", "member", "out_of"),
    *("separator", "quotes", "header", "sheet", "failed_if"),
)
_LETTERS = re.compile(r"[A-Z](?:, ?[A-Z])*|")


def _logs_in(file: File) -> list[Log]:
    with naming(file.name):
        if file.kind == "eval":
            return [read_inspect_archive(file)]
        if file.kind != "json":
            return []
        with closing(each_record(file.path, file.options)) as records:
            first = next((record for record, _ in records), None)
        if isinstance(first, dict) and is_inspect_record(first):
            samples = first.get("samples")
            return [read_inspect_log(file, first, samples if isinstance(samples, list) else [])]
        if is_harness_record(first):
            return [read_harness_log(file)]
        if any(getattr(file.options, role) for role in _OWN_ROLES):
            return []
        if is_promptfoo_record(first) and file.options.mark in (None, "success"):
            return read_promptfoo_logs(file)
        return [read_evalplus_log(file)] if is_evalplus_record(first) else []


def open_logs(
    files: Sequence[File], name: str, options: Options
) -> tuple[Table, Options, str] | None:
    """A row for each vote, the options that read it and the tool's name; None for other files."""
    if not (logs := _logs_in(files[0])):
        return None
    for file in files[1:]:
        if not (more := _logs_in(file)):
            raise InputError(
                f"{file.name} is not an evaluation log, unlike the rest. Leave it out."
            )
        logs += more
    return *_logs_table(logs, name, options), " and ".join(dict.fromkeys(log.tool for log in logs))


def _logs_table(logs: Sequence[Log], name: str, options: Options) -> tuple[Table, Options]:
    """A row for each vote, and the options that read it. Each log of a task is a member."""
    logs, notes = _without_retried(logs)
    if empty := [log.file.name for log in logs if not log.votes]:
        raise InputError(f"{empty[0]} has no scored samples. Run `inspect score`, or leave it out.")
    logs, remarks = _with_common_ids(logs)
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
    extras = options.groups, options.weights, options.clusters, options.truth
    wanted = {
        extra.rpartition(".")[2]
        for extra in (*extras, options.costs, options.scores)
        if isinstance(extra, str)
    }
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


def _with_common_ids(logs: Sequence[Log]) -> tuple[list[Log], list[str]]:
    """Logs in which a task and an id name one example, and a remark if that took a change."""
    if len(logs) == 1 or any(vote.question is None for log in logs for vote in log.votes):
        return list(logs), []
    orders: dict[Any, tuple[str, ...]] = {}
    found = _tasks_apart([_in_one_order(log, orders) for log in logs])
    remarks = []
    for task in dict.fromkeys(log.task for log in found):
        places = [at for at, log in enumerate(found) if log.task == task]
        own = [found[at] for at in places]
        if _ids_hold(own):
            continue
        remarks = ["logs joined on their input"]
        for at, log in zip(places, _by_input(own), strict=True):
            found[at] = log
    return found, remarks


def _in_one_order(log: Log, orders: dict[Any, tuple[str, ...]]) -> Log:
    """With each letter as it was in the first log that has the question. Runs shuffle choices."""
    votes = []
    for vote in log.votes:
        first = orders.setdefault(vote.question, vote.choices)
        if first != vote.choices:
            # A stable sort pairs choices whose texts are equal, too.
            own, theirs = (
                sorted(zip(c, ascii_uppercase, strict=False)) for c in (vote.choices, first)
            )
            letters = {old: new for (_, old), (_, new) in zip(own, theirs, strict=True)}
            answer, truth = (_relettered(text, letters, log) for text in (vote.answer, vote.truth))
            vote = vote._replace(answer=answer, truth=truth)
        votes.append(vote)
    return replace(log, votes=votes)


def _relettered(text: Any, letters: dict[str, str], log: Log) -> Any:
    if isinstance(text, list):
        return [_relettered(each, letters, log) for each in text]
    if not isinstance(text, str):
        return text
    if _LETTERS.fullmatch(text):
        return ", ".join(sorted(letters.get(each, each) for each in re.findall("[A-Z]", text)))
    if log.file.options.extract is not None:
        raise InputError(
            f"{log.file.name} has its choices in another order than the first log, so the letters "
            "in their responses do not match. Leave out --extract (extract=)."
        )
    return text


def _tasks_apart(logs: Sequence[Log]) -> list[Log]:
    """Variants of a task are tasks of their own, unless they share an example."""
    examples: dict[tuple[str, str], set[Any]] = {}
    for log in logs:
        own = {(vote.question, str(vote.truth)) for vote in log.votes}
        examples.setdefault((log.task, log.variant), set()).update(own)
    firsts: dict[tuple[str, str], str] = {}
    for (task, variant), own in examples.items():
        alike = (key for key in firsts if key[0] == task and not own.isdisjoint(examples[key]))
        firsts[task, variant] = next((firsts[key] for key in alike), variant)
    parts = Counter(task for task, _ in {(task, first) for (task, _), first in firsts.items()})
    return [
        replace(log, task=f"{log.task}({firsts[log.task, log.variant]})")
        if parts[log.task] > 1
        else log
        for log in logs
    ]


def _ids_hold(logs: Sequence[Log]) -> bool:
    """Whether each id is one example in all the logs, if perhaps in other words."""
    seen = {(str(v.example), v.question, str(v.truth)) for log in logs for v in log.votes}
    ids = {example for example, _, _ in seen}
    moved = len({each[:2] for each in seen}) > len({question for _, question, _ in seen})
    if any(log.numbered for log in logs):
        return len(seen) == len(ids) and not moved
    same_truths = len({(example, truth) for example, _, truth in seen}) == len(ids)
    return len(seen) == len(ids) or (same_truths and not moved)


def _by_input(logs: Sequence[Log]) -> list[Log]:
    """With each example under the id that it had when it was first seen."""
    examples = [{str(vote.example): vote for vote in log.votes} for log in logs]
    counts = [Counter(vote.question for vote in own.values()) for own in examples]
    shared = {question for own in counts for question, count in own.items() if count > 1}
    ids: dict[Any, Any] = {}
    taken: set[str] = set()
    found = []
    for number, (log, own) in enumerate(zip(logs, examples, strict=True), 1):
        keys = _keys(own, shared)
        for name, key in keys.items():
            if key not in ids:
                ids[key] = f"{name} ({number})" if name in taken else own[name].example
                taken.add(str(ids[key]))
        votes = [vote._replace(example=ids[keys[str(vote.example)]]) for vote in log.votes]
        found.append(replace(log, votes=votes))
    return found


def _keys(examples: dict[str, Vote], shared: set[Any]) -> dict[str, Any]:
    """Examples that have one input are told apart by their truth, and then by their details."""
    seen: Counter[Any] = Counter()
    keys = {}
    for name, vote in sorted(examples.items(), key=lambda item: str(item[1].details)):
        key = vote.question, str(vote.truth) if vote.question in shared else ""
        seen[key] += 1
        keys[name] = key, seen[key]
    return keys
