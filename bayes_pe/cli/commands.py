"""Each command: from its flags to the library's calls."""

import argparse
import json
from dataclasses import replace
from functools import partial
from typing import Any

import bayes_pe as bpe
from bayes_pe.api.fit_report import advised_sizes, fit_figures, fit_settings
from bayes_pe.arguments import check_choice, check_probability
from bayes_pe.cli import reading
from bayes_pe.cli.console import Console, Outcome
from bayes_pe.cli.gates import check_gate, exit_code, floor_gate, headed, no_worse_gate
from bayes_pe.cli.input import read_options
from bayes_pe.cli.mix import mix as mix
from bayes_pe.cli.steps import (
    ASKED,
    FITTING,
    RULE,
    as_saved,
    fit_input,
    given,
    load_saved,
    names_for,
    outcome_of,
    read_input,
    saved_input,
)
from bayes_pe.cli.stop import stop as stop
from bayes_pe.cli.vote import vote as vote
from bayes_pe.cli.weigh import weigh as weigh
from bayes_pe.display.forecast import forecast_page
from bayes_pe.display.page import Page, printable
from bayes_pe.display.records import to_csv
from bayes_pe.errors import InputError
from bayes_pe.readers.read_votes import read_with_plan
from bayes_pe.storage.files import write_whole
from bayes_pe.storage.netcdf import is_saved_fit
from bayes_pe.storage.policies import format_of

_GOALS = ("within", "prob", "target", "price", "budget", "max_size")


def demo(args: argparse.Namespace) -> int:
    console = Console(args)
    console.working("Training a forest")
    from bayes_pe.api.demo import Demo

    console.deliver(outcome_of(Demo.run(args.sizes, args.seed), args))
    return 0


def read(args: argparse.Namespace) -> int:
    console, files, options = Console(args), args.files, read_options(args)
    votes, source = read_with_plan(files[0] if len(files) == 1 else files, options)
    record = reading.reading_record(votes, source.own if source else None, files, options)
    page = reading.reading_page(votes, record)
    # The command stays on one line, so that it can be copied.
    text = f"{page.text(notes=False)}\n\nTo repeat it:\n{printable(reading.command(record, files))}"
    print(json.dumps(record, indent=2) if args.json else text)
    console.warn(page.notes)
    return 0


def forecast(args: argparse.Namespace) -> int:
    console = Console(args)
    return _forecast(fit_input(args, console), args, console)


def _forecast(fit: Any, args: argparse.Namespace, console: Console) -> int:
    console.working("Forecasting")
    goals, asked = given(args, *_GOALS), given(args, *ASKED)
    advice = fit.recommend_size(cost=args.costs, **goals, **asked)
    check = fit.check() if args.check or args.require_check else None
    sizes, target = fit._ask(advised_sizes(fit, args.sizes, advice), asked)
    gate = None if args.floor is None else floor_gate(args, fit.study, target)
    checked = check_gate(check) if args.require_check else None
    shown = {"sizes": sizes, "ci_prob": check_probability(args.ci_prob, "ci_prob"), **asked}

    def page() -> Page:
        made = forecast_page(fit.study, sizes, target, args.ci_prob, advice)
        if check is not None:
            parts = (*made.parts, *check.page().parts)
            made = replace(made, answer=f"{check.verdict} {made.answer}", parts=parts)
        return headed(made, gate)

    def record() -> dict[str, Any]:
        made = fit.to_dict(**shown) | {
            "recommendation": advice.to_dict(),
            "gate": gate and gate.to_dict(),
        }
        made["warnings"] += [note.to_dict() for note in advice.notes]
        outcome = checked.to_dict() if checked else {}
        findings = None if check is None else check.to_dict() | outcome
        return made | {"check": findings}

    if args.per_example:
        table = fit.by_example(fit._ask(args.sizes, asked)[0].max(), **asked)
        write_whole(args.per_example, to_csv(table).encode(errors="replace"))
    if args.save_policy:
        advice.policy.save(args.save_policy)
    if args.save:
        fit.save(args.save)
    console.deliver(
        Outcome(
            page,
            record,
            partial(fit.summary, **shown),
            partial(fit_figures, fit, args.sizes, args.ci_prob, advice, asked),
            lambda: (check or fit.check()).page(),
            partial(fit_settings, fit.study, target),
        )
    )
    if checked:
        console.conclude(checked.text, checked.passed)
    return exit_code(gate, checked)


def report(args: argparse.Namespace) -> int:
    """Of votes or a saved fit, the forecast; of any other saved result, that result."""
    console, file = Console(args), args.files[0]
    if len(args.files) > 1 or not (is_saved_fit(file) or format_of(file)):
        return _forecast(fit_input(args, console), args, console)
    result = as_saved(args, bpe.load(file), given(args, *FITTING))
    if isinstance(result, bpe.Policy):
        raise InputError(
            f"{file} is a policy, which holds no forecast. Name the result that made it."
        )
    if isinstance(result, bpe.Fit):
        return _forecast(result, args, console)
    flags = given(
        args, "sizes", "costs", "floor", "save", "save_policy", *_GOALS, *ASKED
    ).keys() - {"prob"}
    checks = args.check or args.require_check or args.per_example
    console.deliver(outcome_of(as_saved(args, result, flags or checks), args))
    return 0


def prune(args: argparse.Namespace) -> int:
    console = Console(args)
    options = given(args, "sizes", "method", "within", "prob", "costs", "budget", *RULE)
    result = saved_input(args, bpe.PruneResult, options or args.subset)
    if result is None:
        votes, subsets = read_input(args.files, args, console), args.subset and dict(args.subset)
        options |= {"seed": args.seed, "progress": console.progress}
        result = bpe.prune(votes, subsets=subsets, **options)
    if args.save_policy:
        result.policy.save(args.save_policy)
    if args.save:
        result.save(args.save)
    console.deliver(outcome_of(result, args))
    return 0


def compare(args: argparse.Namespace) -> int:
    console, files = Console(args), args.files
    names = names_for(args)
    if args.no_worse is not None:
        check_choice(args.no_worse, "--no-worse", names)
    elif args.prob is not None:
        raise InputError("--prob is for the gate. Name the ensemble to test with --no-worse.")
    prob = 0.9 if args.prob is None else check_probability(args.prob, "--prob")
    ensembles = {
        name: load_saved(file, bpe.Fit) if is_saved_fit(file) else read_input([file], args, console)
        for name, file in zip(names, files, strict=True)
    }
    console.working("Fitting")
    options = given(args, "costs", "budget", "rope", "model", *ASKED)
    result = bpe.compare(ensembles, args.sizes, prices=args.price, seed=args.seed, **options)
    outcome = outcome_of(result, args)
    gate = None if args.no_worse is None else no_worse_gate(args.no_worse, prob, result.contestants)
    console.deliver(
        replace(
            outcome,
            page=lambda: headed(outcome.page(), gate),
            record=lambda: outcome.record() | {"gate": gate and gate.to_dict()},
        )
    )
    return exit_code(gate)
