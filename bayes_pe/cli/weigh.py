"""``bayes-pe weigh``: learn the members' weights, or score the user's own."""

import argparse
from dataclasses import replace
from functools import partial

import bayes_pe as bpe
from bayes_pe.cli.console import Console, write_picture
from bayes_pe.cli.steps import RULE, given, outcome_of, read_input, saved_input
from bayes_pe.errors import InputError


def weigh(args: argparse.Namespace) -> int:
    console = Console(args)
    if args.deploy and not args.save_policy:
        raise InputError("--deploy chooses the vote that --save-policy writes. Name that file.")
    options = given(args, "costs", "budget", "within", "prob", "engine", *RULE)
    result = saved_input(args, bpe.WeighResult, options or args.member_weights)
    if result is None:
        votes = read_input(args.files, args, console)
        console.working("Weighing")
        result = bpe.weigh(votes, args.member_weights, seed=args.seed, **options)
    if args.save_policy:
        result.policy_for(args.deploy).save(args.save_policy)
    if args.save:
        console.working("Sampling")
        result.save(args.save)
        console.warn(result.weighing.sample.problems)
    if args.heat_map:
        write_picture(args.heat_map, result.plot_correlations)
    # The table that is worth keeping is the one with the weights.
    console.deliver(replace(outcome_of(result, args), table=partial(result.members, args.ci_prob)))
    return 0
