"""``bayes-pe vote``: each example's answer, by a policy or by an equal vote."""

import argparse
import io
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

import bayes_pe as bpe
from bayes_pe.answers.probabilities import notes_for
from bayes_pe.arguments import check_seed
from bayes_pe.cli.console import Console
from bayes_pe.cli.input import read_options
from bayes_pe.cli.steps import given, names_for, read_for
from bayes_pe.display.page import count
from bayes_pe.display.records import to_csv, to_json, with_notes
from bayes_pe.errors import InputError
from bayes_pe.notes import BayesPEWarning
from bayes_pe.policy.procedure import Procedure
from bayes_pe.storage.files import write_whole
from bayes_pe.votes.observed import make_rule

_RULE = ("rule", "ties", "abstain", "threshold", "positive")


def vote(args: argparse.Namespace, console: Console) -> int:
    form = Path(args.output or "").suffix.lower()
    if form in (".html", ".png", ".svg", ".pdf"):
        raise InputError(f"--output cannot write the answers to {args.output}. Use .csv or .json.")
    policy = _policy(args)
    if args.names and policy.counts is None:
        raise InputError("--names is for the families of a mix's policy. Leave it out.")
    if policy.counts is not None and (len(args.files) > 1 or len(policy.counts) == 1):
        names = names_for(args) if len(args.files) > 1 else policy.members
        read = {
            name: _read(policy, [file], args, console)
            for name, file in zip(names, args.files, strict=True)
        }
        answers: Any = read
    else:
        answers = _read(policy, args.files, args, console)
        read = {"": answers}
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
    if unanswered := int(table["answer"].isna().sum()):
        console.tell(f"The vote gives no answer on {count(unanswered, 'example')}.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The answers are data, and must not lose a letter to the terminal's encoding.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")
    console.finish(printed, notes)
    return 0


def _policy(args: argparse.Namespace) -> Any:
    """The saved one, or else an equal vote of all the members."""
    rule = given(args, *_RULE)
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


def _read(policy: Procedure, files: list[str], args: argparse.Namespace, console: Console) -> Any:
    votes = read_for(policy, files, args, console, scored=False)
    if votes.kind == "graded":
        raise InputError(
            f"{files[0]} says only which votes are right, so there is no answer to elect. Give the "
            "members' answers; for whole responses, the pattern of the answer in --extract."
        )
    return votes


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
