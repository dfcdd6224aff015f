"""Gates, which let a command fail a pipeline. Each gives its outcome as JSON and in words."""

import argparse
from typing import Any

from bayes_pe.display.page import chance, level
from bayes_pe.display.style import score_format, tolerance_text

GATE_FAILED = 3


def floor_gate(args: argparse.Namespace, fit: Any, asked: dict[str, Any]) -> tuple[Any, list[str]]:
    """--floor is judged at the pilot's size by default."""
    if args.floor is None:
        return None, []
    sizes = args.sizes or [fit.study.tally.max_votes]
    probability, size = min((fit.prob_reaches(n, args.floor, **asked), n) for n in sizes)
    metric = fit.study.ask(**asked).metric
    claim = f"at size {size:,}, {metric} is better than {score_format(metric)(args.floor)}"
    return _judged({"floor": args.floor, "size": size}, claim, probability, args.prob)


def no_worse_gate(name: str, prob: float, comparison: Any) -> tuple[Any, list[str]]:
    rope, metric = comparison.contestants.rope, comparison.contestants.targets[0].metric
    claim = f"no other ensemble beats {name!r} by more than {tolerance_text(metric, rope)}"
    return _judged({"no_worse": name, "rope": rope}, claim, comparison.prob_no_worse(name), prob)


def _judged(
    gate: dict[str, Any], claim: str, probability: float, prob: float
) -> tuple[Any, list[str]]:
    passed = probability >= prob
    text = (
        f"Gate {'passed' if passed else 'FAILED'}: {claim} with probability "
        f"{chance(probability)}; {level(prob)} is required."
    )
    return gate | {"prob": prob, "probability": probability, "passed": passed}, [text]
