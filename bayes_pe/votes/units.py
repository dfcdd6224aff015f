"""What a cost is counted in, as far as that is known."""

import re

TOKENS = "tokens"
#: Whatever the user's own costs are in.
GIVEN = "the units of the members' costs"


def cost_unit(source: str, cost: object = None, price: object = None) -> str:
    """The unit of a vote's cost, where `source` is the line that says how the votes were read.

    Examples
    --------
    >>> cost_unit("log.csv: long; costs from column 'output_tokens'; 0 abstentions")
    'tokens'
    """
    if price is not None:
        return "the price's currency"
    logged = re.search(r"; costs from (the numbers in|[^;]*token)", source, re.IGNORECASE)
    return TOKENS if logged and cost is None else GIVEN
