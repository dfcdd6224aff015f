"""A stopping rule's JSON of an earlier version, as today's would be."""

from typing import Any

from bayes_pe.notes import UNLIKE_MEMBERS


def upgraded(saved: dict[str, Any]) -> dict[str, Any]:
    """Version 1 named no members, and only its warnings say what kind of pilot it had."""
    if saved["version"] > 1:
        return saved
    warned = {note["code"] for note in saved["forecast"]["notes"]}
    unlike, rule = not warned.isdisjoint(UNLIKE_MEMBERS), saved["rule"]
    if "one_wrong_answer" in warned and rule["abstain"] == "skip":
        rule = rule | {"vote": "plurality"}
    return saved | {
        **dict.fromkeys(("members", "weights", "counts", "costs", "newcomer")),
        "pilot": [],
        "order": "random" if unlike else "given",
        "unlike": unlike,
        "seed": 0,
        "answers": saved["answers"] | {"missing": "abstain"},
        "rule": rule,
        "forecast": saved["forecast"] | {"members": "fresh"},
    }
