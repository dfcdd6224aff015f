"""Each command: from its flags to the library's calls."""

import argparse
import json
from typing import Any

import bayes_pe as bpe
from bayes_pe.api.forecast import Forecast
from bayes_pe.arguments import check_choice, check_probability
from bayes_pe.cli import reading
from bayes_pe.cli.console import Console, write_picture
from bayes_pe.cli.escalate import cascade, escalate
from bayes_pe.cli.gates import check_gate, drift_gate, exit_code, floor_gate, no_worse_gate
from bayes_pe.cli.input import read_options
from bayes_pe.cli.label import label
from bayes_pe.cli.steps import (
    ASKED,
    FITTING,
    RULE,
    as_saved,
    fit_input,
    given,
    load_saved,
    names_for,
    read_for,
    read_input,
    save,
    saved_input,
)
from bayes_pe.cli.vote import vote
from bayes_pe.display.records import to_csv
from bayes_pe.errors import InputError, printable
from bayes_pe.progress import showing
from bayes_pe.readers.read_votes import read_with_plan
from bayes_pe.storage.files import write_whole
from bayes_pe.storage.netcdf import is_netcdf
from bayes_pe.storage.policies import STOPPING_RULE, check_destination, format_of

_SIZE_GOALS = ("within", "prob", "target", "price", "budget", "max_size")
_STOP_GOALS = ("max_size", "within", "prob", "budget", "per", "batch")


def run(args: argparse.Namespace) -> int:
    """Run the command that `args` names, and return its exit code."""
    commands: tuple[Any, ...] = (
        demo,
        read,
        forecast,
        report,
        compare,
        prune,
        weigh,
        stop,
        mix,
        label,
        vote,
        escalate,
        cascade,
    )
    console = Console(args)
    with showing(console.progress):
        return {command.__name__: command for command in commands}[args.command](args, console)


def demo(args: argparse.Namespace, console: Console) -> int:
    console.working("Training a forest")
    from bayes_pe.api.demo import Demo

    console.deliver(Demo.run(args.sizes, args.seed))
    return 0


def read(args: argparse.Namespace, console: Console) -> int:
    files, options = args.files, read_options(args)
    votes, source = read_with_plan(files[0] if len(files) == 1 else files, options)
    record = reading.reading_record(votes, source.own if source else None, files, options)
    page = reading.reading_page(votes, record)
    # The command stays on one line, so that it can be copied.
    text = f"{page.text(notes=False)}\n\nTo repeat it:\n{printable(reading.command(record, files))}"
    print(json.dumps(record, indent=2) if args.json else text)
    console.warn(page.notes)
    return 0


def forecast(args: argparse.Namespace, console: Console) -> int:
    return _forecast(fit_input(args, console), args, console)


def _forecast(fit: bpe.Fit, args: argparse.Namespace, console: Console) -> int:
    console.working("Forecasting")
    asked: Any = given(args, *ASKED)
    fit = bpe.Fit(fit._about(asked))
    advice = fit.recommend_size(cost=args.costs, **given(args, *_SIZE_GOALS), **asked)
    check = fit.check() if args.check or args.require_check else None
    target = fit._study.ask(**asked)
    gate = None if args.floor is None else floor_gate(args, fit._study, target)
    checked = check_gate(check) if check and args.require_check else None
    if args.per_example:
        table = fit.by_example(max(args.sizes or fit._study.default_sizes(target)), **asked)
        write_whole(args.per_example, to_csv(table).encode(errors="replace"))
    save(args, fit, lambda: advice.policy)
    findings = check and check.to_dict() | (checked.to_dict() if checked else {})
    console.deliver(
        Forecast.of(fit._study, args.sizes, target, advice, check),
        heading=gate.text if gate else "",
        more={"gate": gate and gate.to_dict(), "check": findings},
    )
    if checked:
        console.conclude(checked.text, checked.passed)
    return exit_code(gate, checked)


def report(args: argparse.Namespace, console: Console) -> int:
    """Of votes or a saved fit, the forecast; of any other saved result, that result."""
    file = args.files[0]
    if len(args.files) > 1 or not (is_netcdf(file) or format_of(file)):
        return forecast(args, console)
    result = as_saved(args, bpe.load(file), given(args, *FITTING))
    if isinstance(result, bpe.Policy):
        raise InputError(
            f"{file} is a policy, which holds no forecast. Name the result that made it."
        )
    if isinstance(result, bpe.Fit):
        return _forecast(result, args, console)
    flags = given(args, "sizes", "costs", "floor", "save", "save_policy", *_SIZE_GOALS, *ASKED)
    checks = args.check or args.require_check or args.per_example
    console.deliver(as_saved(args, result, flags.keys() - {"prob"} or checks))
    return 0


def compare(args: argparse.Namespace, console: Console) -> int:
    options = given(args, "sizes", "costs", "budget", "rope", "model", *ASKED)
    alone = len(args.files) == 1 and is_netcdf(args.files[0])
    result = bpe.load(args.files[0]) if alone else None
    if isinstance(result, bpe.Comparison):
        names = list(as_saved(args, result, options or given(args, "names", "price")).fits)
    else:
        result, names = None, names_for(args)
    if args.no_worse is not None:
        check_choice(args.no_worse, "--no-worse", names)
    elif args.prob is not None:
        raise InputError("--prob is for the gate. Name the ensemble to test with --no-worse.")
    prob = 0.9 if args.prob is None else check_probability(args.prob, "--prob")
    if result is None:
        ensembles = {
            name: load_saved(file, bpe.Fit)
            if is_netcdf(file)
            else read_input([file], args, console)
            for name, file in zip(names, args.files, strict=True)
        }
        console.working("Fitting")
        result = bpe.compare(ensembles, prices=args.price, seed=args.seed, **options)
    if args.save:
        result.save(args.save)
    gate = None if args.no_worse is None else no_worse_gate(args.no_worse, prob, result._decision)
    heading = gate.text if gate else ""
    console.deliver(result, heading=heading, more={"gate": gate and gate.to_dict()})
    return exit_code(gate)


def prune(args: argparse.Namespace, console: Console) -> int:
    options = given(args, "sizes", "method", "within", "prob", "costs", "budget", *RULE)
    result = saved_input(args, bpe.PruneResult, options or args.subset)
    if result is None:
        votes, subsets = read_input(args.files, args, console), args.subset and dict(args.subset)
        options |= {"seed": args.seed, "progress": console.progress}
        result = bpe.prune(votes, subsets=subsets, **options)
    save(args, result, result.policy_for)
    console.deliver(result)
    return 0


def weigh(args: argparse.Namespace, console: Console) -> int:
    if args.deploy and not args.save_policy:
        raise InputError("--deploy chooses the vote that --save-policy writes. Name that file.")
    options = given(args, "costs", "budget", "within", "prob", "engine", *RULE)
    result = saved_input(args, bpe.WeighResult, options or args.member_weights)
    if result is None:
        votes = read_input(args.files, args, console)
        console.working("Weighing")
        result = bpe.weigh(votes, args.member_weights, seed=args.seed, **options)
    if args.save:
        console.working("Sampling")
    save(args, result, lambda: result.policy_for(args.deploy))
    if args.save:
        console.warn(result._decision.sample.problems)
    if args.heat_map:
        write_picture(args.heat_map, result.plot_correlations)
    # The table that is worth keeping is the one with the weights.
    console.deliver(result, table=result.members)
    return 0


def stop(args: argparse.Namespace, console: Console) -> int:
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
    rule = fit.stopping_rule(**given(args, *_STOP_GOALS, *ASKED))
    if args.save is not None:
        rule.save(args.save)
    console.deliver(rule)
    return 0


def _replay(args: argparse.Namespace, console: Console) -> int:
    if unused := given(args, *_STOP_GOALS, *ASKED, *FITTING, "save"):
        flag = "--" + next(iter(unused)).replace("_", "-")
        raise InputError(f"{flag} is for choosing a rule, and --replay has one. Leave it out.")
    if format_of(args.replay) != STOPPING_RULE:
        raise InputError(
            f"{args.replay} is missing, or is not a saved stopping rule. Make one with "
            "bayes-pe stop FILE --save RULE.json, or rule.save."
        )
    rule = bpe.load(args.replay)
    replay = rule.replay(read_for(rule.policy, args.files, args, console, scored=True))
    gate = drift_gate(replay, rule.max_size) if args.no_drift else None
    console.deliver(replay, more={"gate": gate and gate.to_dict()})
    if gate:
        console.conclude(gate.text, gate.passed)
    return exit_code(gate)


def mix(args: argparse.Namespace, console: Console) -> int:
    limits = given(args, "size", "budget")
    if args.counts and limits:
        raise InputError("Give --counts to forecast a mix, or --size or --budget to find one.")
    if args.counts and args.save_policy:
        raise InputError(
            "--save-policy writes the best mix. Give --size or --budget, not --counts."
        )
    mixed = saved_input(args, bpe.MixResult, given(args, "names", *RULE))
    if mixed is None:
        if saved := next(filter(is_netcdf, args.files), None):
            raise InputError(
                f"{saved} is a saved result, and mix needs each family's votes, or one saved mix "
                "alone."
            )
        named = zip(names_for(args), args.files, strict=True)
        families = {name: read_input([file], args, console) for name, file in named}
        console.working("Fitting")
        mixed = bpe.mix(families, seed=args.seed, **given(args, *RULE))
    if args.save:
        mixed.save(args.save)
    if args.counts:
        console.deliver(mixed._listed(args.counts, args.costs, args.price))
        return 0
    console.working("Searching")
    best = mixed.best(**limits, costs=args.costs, prices=args.price)
    if args.save_policy:
        best.policy.save(args.save_policy)
    console.deliver(best)
    return 0
