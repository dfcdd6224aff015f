"""``bayes-pe stop``: choose a stopping rule, or replay a saved one."""

import argparse
from dataclasses import replace

import bayes_pe as bpe
from bayes_pe.arguments import check_probability
from bayes_pe.cli.console import Console
from bayes_pe.cli.gates import drift_gate, exit_code
from bayes_pe.cli.steps import ASKED, FITTING, fit_input, given, outcome_of, read_for
from bayes_pe.errors import InputError
from bayes_pe.storage.policies import check_destination, format_of

_GOALS = ("max_size", "within", "prob", "budget", "per", "batch")


def stop(args: argparse.Namespace) -> int:
    console = Console(args)
    check_probability(args.ci_prob, "--ci-prob")
    if args.sizes:
        raise InputError(
            "--sizes has no use here. Give the most votes on an example in --max-size."
        )
    if format_of(file := args.files[0]):
        raise InputError(f"{file} is a saved rule. Name a log of votes, with --replay {file}.")
    if args.replay is not None:
        return _replay(args, console)
    if args.no_drift:
        raise InputError("--no-drift is for a replay. Name the saved rule in --replay.")
    if args.save is not None:
        check_destination(args.save)
    fit = fit_input(args, console)
    console.working("Choosing a rule")
    rule = fit.stopping_rule(**given(args, *_GOALS, *ASKED))
    if args.save is not None:
        rule.save(args.save)
    console.deliver(outcome_of(rule, args))
    return 0


def _replay(args: argparse.Namespace, console: Console) -> int:
    if unused := given(args, *_GOALS, *ASKED, *FITTING, "save"):
        flag = "--" + next(iter(unused)).replace("_", "-")
        raise InputError(f"{flag} is for choosing a rule, and --replay has one. Leave it out.")
    rule = bpe.StoppingRule.load(args.replay)
    replay = rule.replay(read_for(rule.policy, args.files, args, console, scored=True))
    outcome, gate = outcome_of(replay, args), drift_gate(replay) if args.no_drift else None
    record = outcome.record() | {"gate": gate and gate.to_dict()}
    console.deliver(replace(outcome, record=lambda: record))
    if gate:
        console.conclude(gate.text, gate.passed)
    return exit_code(gate)
