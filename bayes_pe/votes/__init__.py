"""The vote table, its tally and the voting rules.

Each name is imported on first use, so that a saved stopping rule loads without pandas or SciPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayes_pe.votes.codes import ABSENT, ABSTAINED

if TYPE_CHECKING:
    from bayes_pe.votes.metric import Metric
    from bayes_pe.votes.rule import Rule
    from bayes_pe.votes.table import Votes
    from bayes_pe.votes.tally import Tally

__all__ = ["ABSENT", "ABSTAINED", "Metric", "Rule", "Tally", "Votes"]
_HOMES = {"Metric": "metric", "Rule": "rule", "Tally": "tally", "Votes": "table"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
