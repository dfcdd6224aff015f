"""A vote table as plain arrays and JSON, and back, for the results that need its rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.matching import Matching
from bayes_pe.answers.probabilities import Probabilities
from bayes_pe.metrics.probability import LEAST
from bayes_pe.notes import Note
from bayes_pe.storage.earlier import unit_in
from bayes_pe.storage.saved import prefixed, under
from bayes_pe.votes.soft import least_probability
from bayes_pe.votes.table import Votes

#: Each field of numbers, and its array's name. A mix has an array of `chances` of its own.
_NUMBERS = {
    **{name: name for name in ("answers", "truth", "weights", "costs", "voters", "also_right")},
    "scores": "vote_scores",
    "places": "label_places",
    "chances": "label_chances",
}
_FACTS = ("kind", "labels", "members", "source", "all_classes", "cost_unit")
_LABELS = ("ids", "groups", "clusters")


def pack(votes: Votes, soft: bool) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    """The probabilities are kept only for a `soft` vote."""
    given = {name: v for name in (*_NUMBERS, *_LABELS) if (v := getattr(votes, name)) is not None}
    arrays = {_NUMBERS[name]: value for name, value in given.items() if name in _NUMBERS}
    if soft:
        assert votes.soft_votes is not None
        # Their precision sets what log loss charges for a zero.
        kind = np.float32 if least_probability(votes) > LEAST else float
        arrays["probabilities"] = np.ma.getdata(votes.soft_votes.read()).astype(kind, copy=False)
    record = {
        "votes": {name: getattr(votes, name) for name in _FACTS},
        "per_example": {name: given[name].tolist() for name in _LABELS if name in given},
        "class_axis": votes.soft_votes.labels if soft and votes.soft_votes else None,
        "matching": votes.matching and votes.matching.to_dict(),
    }
    if votes.unlabelled is not None:
        others, record["unlabelled"] = pack(votes.unlabelled, soft)
        arrays |= prefixed("without_truth_", others)
    return arrays, record


def unpack(
    arrays: Mapping[str, NDArray[Any]], record: Mapping[str, Any], notes: tuple[Note, ...]
) -> Votes:
    fields: dict[str, Any] = {
        n: tuple(v) if isinstance(v, list) else v for n, v in record["votes"].items()
    }
    fields |= {name: np.array(labels) for name, labels in record["per_example"].items()}
    fields |= {name: arrays[stored] for name, stored in _NUMBERS.items() if stored in arrays}
    fields.setdefault("cost_unit", unit_in(fields["source"]))
    if "probabilities" in arrays:
        fields["soft_votes"] = Probabilities(arrays["probabilities"], record["class_axis"])
    matching = record["matching"] and Matching.from_dict(record["matching"])
    if "unlabelled" in record:
        others = unpack(under("without_truth_", arrays), record["unlabelled"], ())
        fields["without_truth"] = others.by_example()
    return Votes(**fields, notes=notes, matching=matching)
