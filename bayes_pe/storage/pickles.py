"""What a pickle holds: plain values, other public objects, and whatever is the user's own.

This has the kinds that open without pandas or SciPy, and `pickled_results` the rest. Each function
goes between an object's attributes and its form.
"""

from typing import Any

from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.record import from_record
from bayes_pe.storage.policies import pickled_policy, pickled_rule, unpack_rule

Form = dict[str, Any]
#: Their attributes are public, and are plain or public themselves.
_AS_THEY_ARE = (
    "note",
    "rule",
    "pass@n",
    "pass^n",
    "stability",
    "metric",
    "point estimate",
    "table",
    "page",
    "sized classifier",
)


def pack(kind: str, state: Form) -> Form:
    if kind in _AS_THEY_ARE:
        return state
    if kind == "policy":
        return pickled_policy(Procedure(**state))
    if kind == "stopping rule" and state["_choice"] is None:
        return {"rule": pickled_rule(state["_decision"]), "choice": None}
    from bayes_pe.storage.pickled_results import FORMS

    return FORMS[kind][0](state)


def unpack(kind: str, form: Form) -> Form:
    if kind in _AS_THEY_ARE:
        return form
    if kind == "policy":
        return vars(from_record(form))
    if kind == "stopping rule" and form["choice"] is None:
        return {"_decision": unpack_rule(form["rule"]), "_choice": None}
    from bayes_pe.storage.pickled_results import FORMS

    return FORMS[kind][1](form)
