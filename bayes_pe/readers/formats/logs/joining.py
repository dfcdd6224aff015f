"""Which samples of several logs are the same example, where their ids cannot be trusted."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from bayes_pe.errors import InputError
from bayes_pe.readers.formats.logs.log import Log, Vote

_LETTERS = re.compile(r"[A-Z](?:, ?[A-Z])*|")


def joined(logs: Sequence[Log]) -> tuple[list[Log], list[str]]:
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
