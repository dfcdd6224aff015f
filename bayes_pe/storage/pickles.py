"""What a pickle holds: plain values, other public objects, and whatever is the user's own.

This has the kinds that open without pandas or SciPy, and `pickled_results` the rest. Each function
goes between an object's attributes and its form.
"""

import pickle
from typing import Any

from bayes_pe.answers.matching import Matching
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.record import from_record, to_record, with_lists
from bayes_pe.storage import rules

Form = dict[str, Any]
#: Their attributes are public, and are plain or public themselves.
_AS_THEY_ARE = (
    "note",
    "rule",
    "pass@n",
    "pass^n",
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
        return of_procedure(Procedure(**state))
    if kind == "stopping rule" and state["choice"] is None:
        return {"terms": of_terms(state["terms"]), "choice": None}
    from bayes_pe.storage.pickled_results import FORMS

    return FORMS[kind][0](state)


def unpack(kind: str, form: Form) -> Form:
    if kind in _AS_THEY_ARE:
        return form
    if kind == "policy":
        return vars(from_record(form))
    if kind == "stopping rule" and form["choice"] is None:
        return {"terms": rules.unpack(form["terms"]), "choice": None}
    from bayes_pe.storage.pickled_results import FORMS

    return FORMS[kind][1](form)


def of_matching(matching: Matching | None) -> Form | None:
    """With the user's function, unless it cannot be pickled: a lambda is asked for again."""
    if matching is None:
        return None
    saved = with_lists(matching.to_dict())
    try:
        pickle.dumps(matching.normalise)
    except (pickle.PicklingError, AttributeError, TypeError):
        return saved
    return saved | {"normalise": matching.normalise}


def of_procedure(procedure: Procedure) -> Form:
    return to_record(procedure) | {"answers": of_matching(procedure.matching)}


def of_terms(terms: Any) -> Form:
    return rules.pack(terms) | {"answers": of_matching(terms.procedure.matching)}
