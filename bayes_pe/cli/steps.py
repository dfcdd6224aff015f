"""The steps that commands share: reading the input, loading it or fitting it, and saving."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bayes_pe as bpe
from bayes_pe.cli.console import Console
from bayes_pe.cli.input import read_options
from bayes_pe.errors import InputError
from bayes_pe.readers.read_votes import read_with_plan
from bayes_pe.storage.netcdf import is_netcdf

COUNTING = ("rule", "ties", "abstain", "threshold", "positive")
RULE = ("metric", *COUNTING)
ASKED = (*RULE, "members", "test_size")
FITTING = ("model", "by", "engine")
_KINDS = {
    "Fit": "fit",
    "Comparison": "comparison",
    "PruneResult": "pruning result",
    "WeighResult": "weighting",
    "MixResult": "mix",
    "EscalateResult": "escalation",
    "CascadeResult": "cascade",
    "StoppingRule": "stopping rule",
    "Policy": "policy",
}
_STREAM_BYTES = 256 * 2**20


def load_saved(file: str, kind: type) -> Any:
    loaded = bpe.load(file)
    if not isinstance(loaded, kind):
        raise InputError(
            f"{file} is a saved {_KINDS[type(loaded).__name__]}, and this command needs the "
            "votes. Name their file."
        )
    return loaded


def saved_input(args: argparse.Namespace, kind: type, options: Any) -> Any:
    """The saved result that a command was given, if it was; then no `options` can apply."""
    if len(args.files) > 1 or not is_netcdf(args.files[0]):
        return None
    return as_saved(args, load_saved(args.files[0], kind), options)


def as_saved(args: argparse.Namespace, loaded: Any, options: Any) -> Any:
    """A loaded result, unless there are `options` that would need it to be worked out again."""
    if options or read_options(args):
        raise InputError(
            f"{args.files[0]} is a saved {_KINDS[type(loaded).__name__]}, so options for reading "
            "and fitting cannot apply. Leave them out, or name the file of votes."
        )
    return loaded


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def names_for(args: argparse.Namespace) -> list[str]:
    """A different name for each of two or more files: those given, or else the files' own."""
    files = args.files
    names = args.names or [Path(file).name.removesuffix(".gz").rsplit(".", 1)[0] for file in files]
    if not args.names and len(set(names)) < len(files):
        names = [
            f"{file} ({at})" if files.count(file) > 1 else file for at, file in enumerate(files, 1)
        ]
    if len(files) < 2 or len(set(names)) != len(files) or len(names) != len(files):
        raise InputError(
            f"{args.command} needs two or more files, and with --names, a different name for each."
        )
    return names


def save(args: argparse.Namespace, result: Any, policy: Callable[[], Any]) -> None:
    """Obey --save-policy and --save. Not every result has a policy, so it is made only then."""
    if args.save_policy:
        policy().save(args.save_policy)
    if args.save:
        result.save(args.save)


def read_input(
    files: list[str], args: argparse.Namespace, console: Console, stream: bool = False
) -> Any:
    source, options = files[0] if len(files) == 1 else files, read_options(args)
    if _is_soft(args):
        options = {"cells": "probabilities", **options}
    if args.metric and not bpe.Metric.parse(args.metric).needs_truth:
        options = {"truth": False, **options}
    if stream:
        votes: Any = bpe.read_tally(source, progress=console.progress, **options)
    else:
        console.working("Reading")
        votes = bpe.read_votes(source, **options)
    console.tell(votes.source)
    return votes


def read_for(
    policy: Any, files: list[str], args: argparse.Namespace, console: Console, scored: bool
) -> Any:
    """Votes that need no truth, compared as the policy's pilot was unless a flag says otherwise."""
    console.working("Reading")
    source = files[0] if len(files) == 1 else files
    votes = read_with_plan(source, read_options(args), policy, scored)[0]
    console.tell(votes.source)
    return votes


def read_logs(policy: Any, args: argparse.Namespace, console: Console, scored: bool) -> Any:
    """The files as one table; or for a policy of families, a mapping from each to its own."""
    files, given_names = args.files, getattr(args, "names", None)
    if given_names and policy.counts is None:
        raise InputError("--names is for a policy of families. Leave it out.")
    if policy.counts is None or len(files) == 1 < len(policy.counts):
        return read_for(policy, files, args, console, scored)
    named = zip(names_for(args) if len(files) > 1 else policy.members, files, strict=True)
    return {name: read_for(policy, [file], args, console, scored) for name, file in named}


def fit_input(args: argparse.Namespace, console: Console) -> Any:
    options = given(args, *FITTING)
    if (saved := saved_input(args, bpe.Fit, options)) is not None:
        return saved
    needs_rows = args.check or args.require_check or args.per_example or args.command == "report"
    needs_rows = needs_rows or _is_soft(args)
    stream = args.stream or (not needs_rows and _is_large(args.files))
    votes = read_input(args.files, args, console, stream)
    console.working("Fitting")
    return bpe.fit(
        votes, seed=args.seed, progress=console.progress, **options, **given(args, *ASKED)
    )


def _is_soft(args: argparse.Namespace) -> bool:
    return bool(
        args.rule == "soft" or (args.metric and bpe.Metric.parse(args.metric).needs_probabilities)
    )


def _is_large(files: list[str]) -> bool:
    path = Path(files[0])
    try:
        parts = list(path.rglob("*.parquet")) if path.is_dir() else [path]
        # A Parquet file packs votes into a tenth of the room that text takes.
        size = sum(p.stat().st_size * (10 if p.suffix in (".parquet", ".gz") else 1) for p in parts)
    except OSError:
        return False
    return len(files) == 1 and size > _STREAM_BYTES
