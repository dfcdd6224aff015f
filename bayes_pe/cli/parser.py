"""The commands and their flags."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from bayes_pe.cli.input import add_input_options, comma_separated
from bayes_pe.errors import printable
from bayes_pe.limits import MAX_SIZE
from bayes_pe.version import __version__

_COMMANDS = {
    "demo": "forecast a forest from a small pilot, then grow it and see what happened",
    "read": "how a file of votes is understood, and the flags that repeat that",
    "forecast": "the accuracy to expect at each size, and how many members are enough",
    "prune": "which members to keep, and what they will score on new examples",
    "weigh": "how much each member's vote should count, and whether that is worth it",
    "compare": "which of several ensembles is best, and from what size on",
    "stop": "when to stop voting on each example, and what that costs in accuracy",
    "mix": "the accuracy of a vote that mixes several models, and the best mix for a budget",
    "escalate": "which answers are sure enough, with a promise on their error, and which to review",
    "cascade": "whom to ask first, and when to go on to a dearer member",
    "label": "which examples to label, as a sheet to fill in and give back as --truth",
    "vote": "each example's answer, by a saved policy or an equal vote; no truth is needed",
    "report": "a forecast or any saved result, with its plots, as one HTML file",
}
_FILES = {
    "forecast": "votes (one file, one for each member, or - for standard input), or a saved fit",
    "prune": "votes (one file, one for each member, or - for standard input), or a saved result",
    "weigh": "votes (one file, one for each member, or - for standard input), or a saved result",
    "report": "votes, as for forecast, or any saved result",
    "read": "votes: one file, one for each member, or - for standard input",
    "vote": "votes: one file, one for each member or a mix's family, or - for standard input",
    "label": "votes with few labels or none; or a file for each ensemble to compare",
    "escalate": "votes (one file, one for each member, or - for standard input), or a saved result",
    "cascade": "votes of priced members, a file for each family, or a saved result",
    "compare": "a file of votes, or a saved fit, for each ensemble; or a saved result",
    "mix": "a file of votes for each family, on the same examples, or a saved result",
}
_EPILOG = (
    "Exit codes: 0 done, 2 bad input, 3 a gate (--floor, --require-check, --no-worse, --no-drift) "
    "failed or could not tell."
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="bayes-pe",
        description="Forecast the accuracy of a voting ensemble, with intervals that hold.",
        epilog=_EPILOG,
    )
    parser.add_argument("--version", action="version", version=f"bayes-pe {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, text in _COMMANDS.items():
        usage = f"%(prog)s {'' if name == 'demo' else 'FILE... '}[options]"
        command = commands.add_parser(
            name,
            prog=f"bayes-pe {name}",
            usage=usage,
            help=text,
            description=text,
            allow_abbrev=False,
        )
        command.set_defaults(parser=command)
        _add_common(command, name)
        if name == "demo":
            continue
        command.add_argument(
            "files", nargs="+", metavar="FILE", help=_FILES.get(name, _FILES["forecast"])
        )
        if name == "vote":
            _add_vote(command)
        elif name in ("escalate", "cascade"):
            (_add_escalate if name == "escalate" else _add_cascade)(command)
            _add_handing_over(command)
        elif name != "read":
            _add_question(command, name)
            adders = {
                "prune": _add_prune,
                "compare": _add_compare,
                "stop": _add_stop,
                "weigh": _add_weigh,
                "mix": _add_mix,
                "label": _add_label,
            }
            adders.get(name, _add_forecast)(command)
        add_input_options(command)
    return parser


def _add_common(command: argparse.ArgumentParser, name: str) -> None:
    add = command.add_argument
    if name == "read":
        add("--json", action="store_true", help="print JSON in place of tables")
        command.set_defaults(output=None, plot=None, quiet=False)
        return
    if name == "vote":
        add("--json", action="store_true", help="print JSON in place of CSV")
        add("--output", "-o", metavar="FILE", help="write the answers here, as .csv or .json")
        add("--seed", type=int, help="of the lots for ties and orders (default the policy's, or 0)")
        add("--quiet", action="store_true", help="no progress or notes; warnings still show")
        command.set_defaults(plot=None)
        return
    stated = ", or one each, as in a=25,b=101" if name == "compare" else ""
    kind = _sizes_or_named if name == "compare" else _sizes
    if name not in ("weigh", "mix", "cascade"):
        add("--sizes", type=kind, metavar="N,N", help=f"ensemble sizes, as in 25,101{stated}")
    add("--seed", type=int, default=0, help="the same seed gives the same output (default 0)")
    add("--ci-prob", type=float, default=0.9, metavar="P", help="interval level (default 0.9)")
    add("--json", action="store_true", help="print JSON in place of tables")
    written = "also write the result here; .json, .csv, .html, .png and .nc set the form"
    report = "the HTML file to write (default report.html)"
    if name == "label":
        sheet = "the CSV sheet to write (default to_label.csv)"
        add("--output", "-o", dest="labels", default="to_label.csv", metavar="FILE", help=sheet)
        command.set_defaults(output=None)
    else:
        add("--output", "-o", metavar="FILE", help=report if name == "report" else written)
    add("--plot", metavar="FILE", help="write a plot, as .png, .svg or .pdf")
    add("--verbose", "-v", action="store_true", help="also print the detail behind the answer")
    add("--quiet", action="store_true", help="no progress or notes; warnings still show")


def _add_question(command: argparse.ArgumentParser, name: str) -> None:
    add = command.add_argument_group("what to score").add_argument
    add(
        "--metric",
        help="accuracy, balanced_accuracy, recall:CLASS, f1, f1_macro, f1_weighted, precision, "
        "mcc, kappa, log_loss, brier, auc, pass@n, pass^n, stability, or cost:CLASS=5,CLASS=1",
    )
    _add_rule(add)
    if name in ("prune", "weigh", "mix", "label"):
        return
    whose = "the mean over new ensembles (default), one new ensemble or run, or these members"
    add("--members", choices=["fresh", "one", "these"], help=whose)
    add("--test-size", type=int, metavar="M", help="the score on a test set of M examples")
    models = ["auto", "flexible", "plurality", "pe", "binomial"]
    add("--model", choices=models, help="pe is the paper's model (default auto)")


def _add_rule(add: Callable[..., Any]) -> None:
    wins = "what wins (default plurality); soft averages the members' probabilities"
    add("--rule", choices=["plurality", "majority", "soft"], help=wins)
    add("--ties", choices=["split", "wrong"], help="what a tie earns (default split)")
    add("--abstain", choices=["skip", "wrong"], help="what a failed vote counts as (default skip)")
    add(
        "--threshold",
        type=float,
        metavar="SHARE",
        help="share of votes, or mean probability, that the positive class needs",
    )
    add("--positive", metavar="CLASS", help="that class (default the second)")


def _add_vote(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("how to vote").add_argument
    saved = "a saved policy or stopping rule, or a saved result that has one policy"
    add("--with", dest="policy", metavar="POLICY", help=f"{saved} (default an equal vote)")
    add("--names", type=comma_separated, metavar="A,B", help="each file's family, if it has them")
    add("--queue", metavar="FILE", help="write the escalated examples here for review, as CSV")
    _add_rule(add)


def _add_policy(add: Callable[..., Any], vote: str) -> None:
    add("--save-policy", metavar="FILE", help=f"save {vote} as JSON, for vote --with")


def _add_several(add: Callable[..., Any], what: str) -> None:
    """For a command that takes a file for each of several pilots."""
    names = f"the {what}' names (default the files')"
    add("--names", type=comma_separated, metavar="A,B", help=names)
    add("--costs", "--cost", type=_amounts, metavar="COST", help="of a member, or as in a=1,b=5")
    add("--price", type=_amounts, help="of a token, or as in a=1,b=5")


def _add_member_costs(add: Callable[..., Any]) -> None:
    add("--costs", "--cost", type=_amounts, metavar="COST", help="one for all, or as in a=1,b=5")
    add("--budget", type=float, help="the most that the kept members may cost on an example")


def _add_forecast(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("how many members").add_argument
    add("--within", type=float, metavar="GAP", help="the fewest this near the best (default 0.005)")
    add("--target", type=float, metavar="SCORE", help="the fewest that reach this score")
    add("--prob", type=float, default=0.9, metavar="P", help="how sure to be (default 0.9)")
    add("--costs", "--cost", type=float, metavar="COST", help="the cost of a member")
    add("--price", type=float, help="the cost of a token, where votes carry them")
    add("--budget", type=float, help="the most to spend on an example")
    add("--max-size", type=int, metavar="N", help="the largest size to consider (default 1001)")
    add(
        "--floor",
        type=float,
        metavar="SCORE",
        help="exit 3 unless each of --sizes clears this with --prob",
    )
    add = command.add_argument_group("fitting").add_argument
    _add_sampling(add)
    add("--check", action="store_true", help="back-test the forecast, and give a verdict")
    add("--require-check", action="store_true", help="--check, and exit 3 if it fails")
    add("--save", metavar="FILE", help="save the fit as netCDF")
    _add_policy(add, "the vote of the recommended size")
    add(
        "--per-example",
        metavar="FILE",
        help="write each example's chance at the largest size, as CSV",
    )
    add("--stream", action="store_true", help="read in bounded memory (the default past 256 MB)")


def _add_prune(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("pruning").add_argument
    add("--method", metavar="NAME", help="smooth (default), greedy, swap, pe or best")
    add("--subset", action="append", type=_subset, metavar="NAME=A,B", help="a subset to score too")
    add(
        "--within", type=float, metavar="GAP", help="tolerance of the best candidate (default 0.01)"
    )
    add("--prob", type=float, metavar="P", help="how sure to be (default 0.9)")
    _add_member_costs(add)
    add("--save", metavar="FILE", help="save the result as netCDF")
    _add_policy(add, "the recommended members' vote")


def _add_weigh(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("weighting").add_argument
    text = "score these, in place of learning any: a=2,b=1 or, in column order, 2,1"
    add("--member-weights", type=_weights, metavar="A=W,B=W", help=text)
    add("--prob", type=float, metavar="P", help="how sure to be that weights help (default 0.9)")
    _add_member_costs(add)
    add("--within", type=float, metavar="GAP", help="what dropping them may lose (default 0.005)")
    add("--engine", choices=["hmc", "nutpie", "pymc"], help="the sampler of a saved posterior")
    add("--heat-map", metavar="FILE", help="plot which members err together")
    add("--save", metavar="FILE", help="save the result as netCDF")
    _add_policy(add, "the vote to deploy")
    add("--deploy", choices=["weighted", "equal", "best"], help="that vote (default as advised)")


def _add_compare(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("comparing").add_argument
    _add_several(add, "ensembles")
    add("--budget", type=float, help="compare at this cost of an example")
    add(
        "--rope", type=float, metavar="GAP", help="a difference too small to matter (default 0.005)"
    )
    add("--no-worse", metavar="NAME", help="exit 3 unless no other beats this one by over --rope")
    add("--prob", type=float, metavar="P", help="how sure --no-worse must be (default 0.9)")
    add("--save", metavar="FILE", help="save the result as netCDF")


def _add_mix(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("mixing").add_argument
    _add_several(add, "families")
    add("--counts", action="append", type=_counts, metavar="A=24,B=40", help="a mix to forecast")
    add("--size", type=_size, metavar="N", help="find the best mix of this many members")
    add("--budget", type=float, help="find the best mix at this cost of an example")
    add("--save", metavar="FILE", help="save the result as netCDF")
    _add_policy(add, "the best mix")


def _add_label(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("choosing labels").add_argument
    add("--n", "-n", type=int, metavar="N", help="how many examples to label (default 100)")
    goals = "the vote's score; its gain between two --sizes; or, for several files, which is better"
    add("--goal", choices=["score", "size", "difference"], help=goals)
    add("--names", type=comma_separated, metavar="A,B", help="the ensembles' names")


def _add_escalate(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("escalating").add_argument
    add("--risk", type=float, metavar="ERROR", help="the most error among the answers, as in 0.05")
    add("--budget", type=float, help="or the share, or number, of examples that people can review")
    text = "equal, or as in a=2,b=1 (default learned, if that helps)"
    add("--member-weights", type=_weights_or_equal, metavar="A=W,B=W", help=text)
    add("--engine", choices=["hmc", "nutpie", "pymc"], help="the sampler")


def _add_cascade(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("cascading").add_argument
    _add_several(add, "families")
    text = "the vote to match: a, or a,b, or of families a=5 (default the best)"
    add("--reference", type=_reference, metavar="NAME", help=text)
    add("--within", type=float, metavar="GAP", help="the cheapest this near it (default 0.01)")
    add("--budget", type=float, help="or the best at this mean cost of an example")
    add("--risk", type=float, metavar="ERROR", help="or end with a person, and err at most this")
    add("--review-cost", type=float, metavar="COST", help="the person's (default 10 × reference)")


def _add_handing_over(command: argparse.ArgumentParser) -> None:
    """What escalate and cascade share."""
    add = command.add_argument_group("the policy").add_argument
    add("--prob", type=float, metavar="P", help="how sure to be (default 0.9)")
    _add_rule(add)
    add("--save", metavar="FILE", help="save the result as netCDF")
    _add_policy(add, "the policy")
    add("--replay", metavar="POLICY", help="apply this saved policy to FILE, and look for drift")
    add("--no-drift", action="store_true", help="exit 3 unless the replay shows no drift")
    command.set_defaults(metric=None)


def _add_stop(command: argparse.ArgumentParser) -> None:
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
    _add_sampling(add)
    add("--save", metavar="RULE", help="save the rule as JSON")
    add = command.add_argument_group("replaying a rule").add_argument
    add("--replay", metavar="RULE", help="apply this saved rule to FILE, and look for drift")
    add("--no-drift", action="store_true", help="exit 3 unless the replay shows no drift")
    # A rule is chosen from the rows whatever their number, as they alone hold each vote's cost.
    command.set_defaults(stream=False, check=True)


def _add_sampling(add: Callable[..., Any]) -> None:
    add("--by", choices=["auto", "none", "class", "group", "both"], help="examples to fit apart")
    add("--engine", choices=["auto", "quadrature", "hmc", "nutpie", "pymc"], help="the sampler")


def _size(text: str) -> int:
    if not text.strip().isdecimal() or not 1 <= float(text) <= MAX_SIZE:
        raise argparse.ArgumentTypeError(
            f"give whole numbers from 1 to {MAX_SIZE:,}, as in 25,101; got {text!r}"
        )
    return int(text)


def _sizes(text: str) -> list[int]:
    return [_size(part) for part in comma_separated(text) or [text]]


def _named(text: str, convert: Callable[[str], Any]) -> dict[str, Any]:
    pairs = [part.rpartition("=") for part in comma_separated(text)]
    return {name.strip(): convert(value) for name, _, value in pairs}


def _sizes_or_named(text: str) -> list[int] | dict[str, int]:
    return _named(text, _size) if "=" in text else _sizes(text)


def _counts(text: str) -> dict[str, int]:
    if not comma_separated(text) or not all("=" in part for part in comma_separated(text)):
        raise argparse.ArgumentTypeError(f"give each family's count, as in a=24,b=0; got {text!r}")
    return _named(text, lambda count: 0 if count.strip() == "0" else _size(count))


def _amounts(text: str) -> float | dict[str, float]:
    try:
        return _named(text, float) if "=" in text else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"give a number, or as in a=1,b=5; got {text!r}") from None


def _weights(text: str) -> list[float] | dict[str, float]:
    try:
        return _named(text, float) if "=" in text else list(map(float, comma_separated(text)))
    except ValueError:
        raise argparse.ArgumentTypeError(f"give them as in a=2,b=1 or 2,1; got {text!r}") from None


def _weights_or_equal(text: str) -> Any:
    return text if text == "equal" else _weights(text)


def _reference(text: str) -> list[str] | dict[str, int]:
    return _named(text, _size) if "=" in text else comma_separated(text)


def _subset(text: str) -> tuple[str, list[str]]:
    name, _, members = text.partition("=")
    if not comma_separated(members):
        raise argparse.ArgumentTypeError(f"give a name and members, as in small=a,b; got {text!r}")
    return name.strip(), comma_separated(members)
