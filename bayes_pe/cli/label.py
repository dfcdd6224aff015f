"""``bayes-pe label``: a sheet of the examples whose truth would best settle a question."""

import argparse
import shlex
from contextlib import ExitStack

import bayes_pe as bpe
from bayes_pe.cli.console import Console
from bayes_pe.cli.input import as_flags, read_options
from bayes_pe.cli.steps import RULE, given, names_for
from bayes_pe.readers.read_votes import read_for_labels


def label(args: argparse.Namespace, console: Console) -> int:
    # Other commands should not wait for the planner's imports.
    from bayes_pe.api.labelling import check_sheet_path

    check_sheet_path(args.labels)
    several = len(args.files) > 1 and args.goal in (None, "difference") and not args.sizes
    several = several and read_options(args).get("layout") != "members"
    alone = args.files if len(args.files) > 1 else args.files[0]
    sources = dict(zip(names_for(args), args.files, strict=True)) if several else {"": alone}
    console.working("Reading")
    with ExitStack() as cleanup:
        read = {
            name: read_for_labels(source, read_options(args), cleanup)
            for name, source in sources.items()
        }
        ensembles = {name: votes for name, (votes, _) in read.items()}
        for votes in ensembles.values():
            console.tell(votes.source)
            console.warn(note for note in votes.notes if note.kind != "info")
        options = given(args, "n", "goal", "sizes", *RULE)
        plan = bpe.choose_labels(ensembles if several else ensembles[""], seed=args.seed, **options)
        plan._write_with(args.labels, next(iter(read.values()))[1])
    console.deliver(plan, more={"sheet": args.labels})
    reading = as_flags({**read_options(args), "truth": None})
    scoring = [f"--{name}={value}" for name, value in given(args, *RULE).items()]
    then = ["bayes-pe", "compare" if several else "forecast", *args.files, *reading, *scoring]
    then += ["--truth", args.labels, "--members", "these"]
    if several and len({votes.tally().max_votes for votes in ensembles.values()}) > 1:
        sizes = ",".join(f"{name}={own.tally().max_votes}" for name, own in ensembles.items())
        then += ["--names", ",".join(ensembles), "--sizes", sizes]
    console.conclude(
        f"Wrote {args.labels}. Fill in its 'truth' column from the top, then run: "
        + shlex.join(then),
        passed=True,
    )
    return 0
