"""The mix command."""

import argparse
from functools import partial
from typing import Any

import bayes_pe as bpe
from bayes_pe.cli.console import Console, Outcome
from bayes_pe.cli.steps import RULE, given, names_for, outcome_of, read_input, saved_input
from bayes_pe.errors import InputError
from bayes_pe.storage.netcdf import is_saved_fit


def mix(args: argparse.Namespace) -> int:
    console, limits = Console(args), given(args, "size", "budget")
    if args.counts and limits:
        raise InputError("Give --counts to forecast a mix, or --size or --budget to find one.")
    if args.counts and args.save_policy:
        raise InputError(
            "--save-policy writes the best mix. Give --size or --budget, not --counts."
        )
    mixed = saved_input(args, bpe.MixResult, given(args, "names", *RULE))
    if mixed is None:
        mixed = _fitted(args, console)
    if args.save:
        mixed.save(args.save)
    priced = {"costs": args.costs, "prices": args.price}
    if args.counts:
        shown = {"ci_prob": args.ci_prob, "compositions": args.counts}
        page, record, table = (
            partial(form, **shown, **priced) for form in (mixed.page, mixed.to_dict, mixed.summary)
        )
        plots = {mixed.caption: partial(mixed.plot, **shown)}
        console.deliver(Outcome(page, record, table, lambda: plots))
    else:
        console.working("Searching")
        best = mixed.best(**limits, **priced)
        if args.save_policy:
            best.policy.save(args.save_policy)
        console.deliver(outcome_of(best, args))
    return 0


def _fitted(args: argparse.Namespace, console: Console) -> Any:
    if saved := next(filter(is_saved_fit, args.files), None):
        raise InputError(
            f"{saved} is a saved result, and mix needs each family's votes, or one saved mix alone."
        )
    named = zip(names_for(args), args.files, strict=True)
    families = {name: read_input([file], args, console) for name, file in named}
    console.working("Fitting")
    return bpe.mix(families, seed=args.seed, **given(args, *RULE))
