"""``bayes-pe vote``: each example's answer, by a policy or by an equal vote."""

import argparse
import io
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayes_pe as bpe
from bayes_pe.answers.probabilities import notes_for
from bayes_pe.arguments import check_seed
from bayes_pe.cli.console import Console
from bayes_pe.cli.input import read_options
from bayes_pe.cli.steps import COUNTING, given, read_logs
from bayes_pe.display.page import count
from bayes_pe.display.records import to_csv, to_json, with_notes
from bayes_pe.errors import InputError
from bayes_pe.notes import BayesPEWarning
from bayes_pe.policy.procedure import Procedure
from bayes_pe.readers.read_votes import read_own_columns
from bayes_pe.storage.files import write_whole
from bayes_pe.votes.observed import make_rule


def vote(args: argparse.Namespace, console: Console) -> int:
    form = Path(args.output or "").suffix.lower()
    if form in (".html", ".png", ".svg", ".pdf"):
        raise InputError(f"--output cannot write the answers to {args.output}. Use .csv or .json.")
    if args.queue is not None and Path(args.queue).suffix.lower() != ".csv":
        raise InputError(f"The queue is written as CSV, so {args.queue} must end in .csv.")
    policy = _policy(args)
    if args.queue is not None and not policy.hands_over:
        raise InputError(
            "--queue is for a policy that hands examples over: that of escalate, or of cascade "
            "with --risk. Leave it out."
        )
    answers = read_logs(policy, args, console, scored=False)
    read = answers if isinstance(answers, dict) else {"": answers}
    for file, votes in zip(args.files, read.values(), strict=False):
        if votes.kind == "graded":
            raise InputError(
                f"{file} says only which votes are right, so there is no answer to elect. Give the "
                "members' answers; for whole responses, the pattern of the answer in --extract."
            )
    with warnings.catch_warnings(record=True, action="always", category=BayesPEWarning) as caught:
        table = _as_read(policy, next(iter(read.values())), args).apply(answers)
    raised = [one.message.note for one in caught if isinstance(one.message, BayesPEWarning)]
    if isinstance(table.index, pd.RangeIndex):
        table.index += 1
    table = table.rename_axis("id")
    notes = [
        *notes_for(policy.rule, (note for votes in read.values() for note in votes.notes)),
        *raised,
    ]

    def as_text(as_json: bool) -> str:
        if not as_json:
            return to_csv(table)
        return to_json(with_notes({"examples": len(table), "answers": table}, notes))

    printed = as_text(args.json) if args.json or args.output is None else ""
    if args.output is not None:
        write_whole(args.output, as_text(form == ".json").encode(errors="replace"))
        console.tell(f"Wrote the answers on {count(len(table), 'example')} to {args.output}")
    if policy.hands_over:
        handed = count(int(table["escalated"].sum()), "example")
        where = f"they are in {args.queue}" if args.queue else "--queue FILE writes them apart"
        console.tell(f"Escalated {handed}, whose answers are only suggestions; {where}.")
    if args.queue is not None:
        _write_queue(table, policy, args)
    if unanswered := int(table["answer"].isna().sum()):
        console.tell(f"The vote gives no answer on {count(unanswered, 'example')}.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The answers are data, and must not lose a letter to the terminal's encoding.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")
    console.finish(printed, notes)
    return 0


def _policy(args: argparse.Namespace) -> Any:
    """The saved one, or else an equal vote of all the members."""
    rule = given(args, *COUNTING)
    if args.policy is None:
        return bpe.Policy(make_rule("classes", **rule), seed=check_seed(args.seed or 0))
    if rule:
        raise InputError(
            f"--{next(iter(rule))} is for an equal vote, and --with has its own rule. Leave it out."
        )
    loaded = bpe.load(args.policy)
    if isinstance(loaded, bpe.Fit | bpe.Comparison | bpe.MixResult):
        raise InputError(
            f"{args.policy} holds forecasts of many votes, and not one to deploy. Write that with "
            "--save-policy, and name its file in --with."
        )
    policy = loaded if isinstance(loaded, bpe.Policy) else loaded.policy
    return policy if args.seed is None else replace(policy, seed=check_seed(args.seed))


def _write_queue(table: pd.DataFrame, policy: Procedure, args: argparse.Namespace) -> None:
    """The examples that are handed over, the least sure first, with the input's own columns."""
    places = np.flatnonzero(table["escalated"])
    places = places[np.argsort(table["chance"].to_numpy()[places], kind="stable")]
    queue = table.iloc[places][["answer", "chance"]].rename(columns={"answer": "suggestion"})
    # Standard input has been used up, and a family's file has its own order.
    if policy.counts is None and "-" not in args.files and len(places):
        source = args.files[0] if len(args.files) == 1 else args.files
        own = read_own_columns(source, read_options(args), policy, places, table.index)
        taken = {"id", *queue}
        own = own.rename(columns={name: f"input {name}" for name in taken})
        queue = pd.concat([queue, own.set_axis(queue.index)], axis=1)
    write_whole(args.queue, to_csv(queue).encode("utf-8-sig", errors="replace"))


def _as_read(policy: Any, votes: Any, args: argparse.Namespace) -> Any:
    """The policy, comparing answers as the flags and the file had them compared."""
    if args.policy is None:
        return replace(policy, matching=votes.matching, classes=votes.classes)
    changed = read_options(args).keys() & {"normalise", "classes"}
    return replace(
        policy,
        matching=replace(
            policy.matching, **{name: getattr(votes.matching, name) for name in changed}
        ),
    )
