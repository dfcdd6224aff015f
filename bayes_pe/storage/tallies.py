"""A tally as plain arrays and JSON, and back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.matching import Matching
from bayes_pe.storage.earlier import unit_in, with_others
from bayes_pe.storage.saved import pack_notes, prefixed, under, unpack_notes
from bayes_pe.votes.calibration import Chosen
from bayes_pe.votes.design import Clusters
from bayes_pe.votes.mistakes import WrongClasses
from bayes_pe.votes.tally import MemberTable, Patterns, Tally


def pack(tally: Tally) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    arrays: dict[str, NDArray[Any]] = {"cells": tally.cells, "mass": tally.mass}
    arrays |= {"pattern_keys": tally.patterns.keys, "pattern_mass": tally.patterns.mass}
    facts = {
        name: getattr(tally, name)
        for name in ("kind", "strata", "classes", "spending", "source", "independent")
    }
    facts |= {"all_classes": tally.all_classes, "cost_unit": tally.cost_unit}
    facts["peer_truth"] = tally.peer_truth
    facts["notes"] = pack_notes(tally.notes)
    if tally.matching is not None:
        facts["matching"] = tally.matching.to_dict()
    if tally.members is not None:
        facts["members"] = tally.members.names
        arrays |= {name: getattr(tally.members, name) for name in ("residuals", "right", "asked")}
    if tally.clusters is not None:
        facts["clusters"] = tally.clusters.names.tolist()
        arrays["cluster_sums"] = tally.clusters.sums
        if tally.clusters.patterns is not None:
            arrays["cluster_pairs"], arrays["cluster_weights"] = tally.clusters.pairs()
    if tally.patterns.also_right is not None:
        arrays["pattern_also_right"] = tally.patterns.also_right
    if tally.wrong_classes is not None:
        arrays["wrong_class_keys"] = tally.wrong_classes.keys
        arrays["wrong_class_weights"] = tally.wrong_classes.weight
    if tally.chosen is not None:
        arrays |= prefixed("chosen_", tally.chosen._asdict())
    if tally.unlabelled is not None:
        of_others, facts["unlabelled"] = pack(replace(tally.unlabelled, matching=None, notes=()))
        arrays |= prefixed("unlabelled_", of_others)
    return arrays, facts


def unpack(arrays: Mapping[str, NDArray[Any]], facts: Mapping[str, Any]) -> Tally:
    members = clusters = wrong_classes = None
    if "wrong_class_keys" in arrays:
        wrong_classes = WrongClasses(arrays["wrong_class_keys"], arrays["wrong_class_weights"])
    if "members" in facts:
        parts = (arrays[name] for name in ("residuals", "right", "asked"))
        members = MemberTable(tuple(facts["members"]), *parts)
    if "clusters" in facts:
        clusters = Clusters(np.array(facts["clusters"]), arrays["cluster_sums"])
        if "cluster_pairs" in arrays:
            pairs = arrays["cluster_pairs"], arrays["cluster_weights"]
            clusters = Clusters.of(clusters.names, clusters.sums, *pairs)
    tally = Tally(
        kind=facts["kind"],
        strata=tuple((group, label) for group, label in facts["strata"]),
        cells=arrays["cells"],
        mass=arrays["mass"],
        patterns=Patterns(
            arrays["pattern_keys"], arrays["pattern_mass"], arrays.get("pattern_also_right")
        ),
        members=members,
        clusters=clusters,
        classes=tuple(facts["classes"]),
        spending=tuple(facts["spending"]),
        notes=unpack_notes(facts["notes"]),
        source=facts["source"],
        all_classes=facts.get("all_classes", False),
        cost_unit=facts.get("cost_unit") or unit_in(facts["source"]),
        independent=facts.get("independent", False),
        matching=Matching.from_dict(facts["matching"]) if "matching" in facts else None,
        wrong_classes=wrong_classes,
        chosen=Chosen(**under("chosen_", arrays)) if "chosen_row" in arrays else None,
        peer_truth=facts.get("peer_truth", False),
    )
    if "unlabelled" in facts:
        unlabelled = unpack(under("unlabelled_", arrays), facts["unlabelled"])
        tally = replace(tally, unlabelled=replace(unlabelled, matching=tally.matching))
    if "others" not in facts:
        return tally
    return with_others(tally, unpack(under("others_", arrays), facts["others"]))
