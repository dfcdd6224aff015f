"""``bayes-pe escalate`` and ``bayes-pe cascade``, and the replay of either's policy."""

import argparse
from typing import Any

import bayes_pe as bpe
from bayes_pe.cli.console import Console
from bayes_pe.cli.gates import drift_gate, exit_code
from bayes_pe.cli.input import read_options
from bayes_pe.cli.steps import COUNTING, given, names_for, read_input, read_logs, save, saved_input
from bayes_pe.errors import InputError

_OF_ESCALATE = ("risk", "budget", "prob", "engine", *COUNTING)
_OF_CASCADE = ("costs", "reference", "within", "budget", "risk", "review_cost", "prob", *COUNTING)


def escalate(args: argparse.Namespace, console: Console) -> int:
    options = given(args, *_OF_ESCALATE)
    if _replays(args, given(args, *options, "member_weights", "sizes")):
        return _replay(args, console)
    result = saved_input(args, bpe.EscalateResult, options or args.member_weights)
    if result is None:
        votes = read_input(args.files, args, console)
        console.working("Fitting")
        result = bpe.escalate(votes, weights=args.member_weights, seed=args.seed, **options)
    # Other commands should not wait for these imports.
    from bayes_pe.display.escalation import size_table

    sizes = result.by_size(args.sizes, args.ci_prob) if args.sizes else None
    save(args, result, lambda: result.policy)
    parts = [] if sizes is None else [size_table(sizes, args.ci_prob)]
    console.deliver(result, more={"sizes": sizes}, parts=parts)
    return 0


def cascade(args: argparse.Namespace, console: Console) -> int:
    options = given(args, *_OF_CASCADE)
    if _replays(args, given(args, *options, "price")):
        return _replay(args, console)
    result = saved_input(args, bpe.CascadeResult, options or given(args, "names", "price"))
    if result is None:
        if len(args.files) > 1 and read_options(args).get("layout") != "members":
            named = zip(names_for(args), args.files, strict=True)
            votes: Any = {name: read_input([file], args, console) for name, file in named}
        elif args.names:
            raise InputError("--names is for a file of each family's votes. Leave it out.")
        else:
            votes = read_input(args.files, args, console)
        console.working("Searching")
        result = bpe.cascade(votes, prices=args.price, seed=args.seed, **options)
    save(args, result, lambda: result.policy)
    console.deliver(result)
    return 0


def _replays(args: argparse.Namespace, options: dict[str, Any]) -> bool:
    if args.replay is None and args.no_drift:
        raise InputError("--no-drift is for a replay. Name the saved policy in --replay.")
    if args.replay is not None and (unused := options | given(args, "save", "save_policy")):
        flag = "--" + next(iter(unused)).replace("_", "-")
        raise InputError(f"{flag} is for choosing a policy, and --replay has one. Leave it out.")
    return args.replay is not None


def _replay(args: argparse.Namespace, console: Console) -> int:
    loaded = bpe.load(args.replay)
    policy = loaded.policy if isinstance(loaded, bpe.EscalateResult | bpe.CascadeResult) else loaded
    if not (isinstance(policy, bpe.Policy) and policy.expected):
        raise InputError(
            f"{args.replay} is not from escalate or cascade. Write one with their --save-policy."
        )
    replay = policy.replay(read_logs(policy, args, console, scored=True))
    gate = drift_gate(replay, policy.most_votes) if args.no_drift else None
    console.deliver(replay, more={"gate": gate and gate.to_dict()})
    if gate:
        console.conclude(gate.text, gate.passed)
    return exit_code(gate)
