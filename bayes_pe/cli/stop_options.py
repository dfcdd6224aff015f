"""The flags of ``bayes-pe stop``."""

import argparse


def add_stop_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("choosing a rule").add_argument
    add("--max-size", type=int, metavar="N", help="the most votes on an example (default 101)")
    add(
        "--within",
        type=float,
        metavar="GAP",
        help="the cheapest rule this near the full vote (default 0.005)",
    )
    add("--budget", type=float, help="the best rule whose mean cost on an example is at most this")
    add("--per", choices=["vote", "token"], help="the unit of cost (default token, if logged)")
    add("--prob", type=float, metavar="P", help="how sure to be (default 0.9)")
    add("--batch", type=int, metavar="N", help="votes are drawn this many at a time (default 1)")
    add("--by", choices=["auto", "none", "class", "group", "both"], help="examples to fit apart")
    add("--engine", choices=["auto", "quadrature", "hmc", "nutpie", "pymc"], help="the sampler")
    add("--save", metavar="RULE", help="save the rule as JSON")
    add = command.add_argument_group("replaying a rule").add_argument
    add("--replay", metavar="RULE", help="apply this saved rule to FILE, and look for drift")
    add("--no-drift", action="store_true", help="exit 3 unless the replay shows no drift")
    # A rule is chosen from the rows whatever their number, as they alone hold each vote's cost.
    command.set_defaults(stream=False, check=True)
