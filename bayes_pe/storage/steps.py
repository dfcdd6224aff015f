"""An escalation or a cascade, as a `Saved` and back. Nothing is searched or sampled again."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from bayes_pe.decisions.cascade import CascadeChoice
from bayes_pe.decisions.escalate import EscalationChoice
from bayes_pe.decisions.escalate.curve import RiskCoverage
from bayes_pe.engines.sample import Sample
from bayes_pe.models.chance import ChanceModel
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.record import from_record, to_record
from bayes_pe.storage import tables
from bayes_pe.storage.saved import Saved, pack_notes, prefixed, under, unpack_notes
from bayes_pe.votes.table import Votes

Recorder = Callable[[Procedure], dict[str, Any]]
_OF_ESCALATION = ("risk", "budget", "prob", "seed", "chosen", "labels_needed")
_OF_MODEL = ("design", "columns", "right", "wrong")
_APART = ("procedure", "draws", "stops", "judged", "notes")


def pack_escalation(choice: EscalationChoice, recorder: Recorder = to_record) -> Saved:
    arrays, table = tables.pack(choice.votes, choice.procedure.rule.soft)
    arrays |= prefixed("curve_", vars(choice.curve)) | {"by_group": choice.by_group}
    arrays |= prefixed("model_", {name: getattr(choice.model, name) for name in _OF_MODEL})
    record = {
        **table,
        "policy": recorder(choice.procedure),
        "settings": {name: getattr(choice, name) for name in _OF_ESCALATION},
        "groups": choice.groups,
        "class_scale": choice.model.class_scale,
        "notes": [pack_notes(part.notes) for part in (choice.votes, choice)],
    }
    return Saved(arrays, record, choice.sample)


def unpack_escalation(saved: Saved, votes: Votes | None = None) -> EscalationChoice:
    arrays, record, sample = saved.arrays, saved.record, saved.sample
    assert sample is not None
    of_votes, notes = map(unpack_notes, record["notes"])
    # A file's posterior also has the figures, which the curve holds.
    drawn = {"coefficient": sample.variables["coefficient"]}
    return EscalationChoice(
        votes=tables.unpack(arrays, record, of_votes) if votes is None else votes,
        procedure=from_record(record["policy"]),
        model=ChanceModel(**under("model_", arrays), class_scale=record["class_scale"]),
        sample=Sample(sample.engine, drawn, sample.diagnostics, sample.stats, sample.dims),
        curve=RiskCoverage(**under("curve_", arrays)),
        groups=tuple(record["groups"]),
        by_group=arrays["by_group"],
        notes=notes,
        **record["settings"],
    )


def pack_cascade(choice: CascadeChoice, recorder: Recorder = to_record) -> Saved:
    arrays = prefixed("draws_", choice.draws) | prefixed("judged_", choice.judged)
    record = {
        "policy": recorder(choice.procedure),
        "settings": {
            f.name: getattr(choice, f.name) for f in fields(choice) if f.name not in _APART
        },
        "figures": list(choice.draws),
        "notes": pack_notes(choice.notes),
    }
    return Saved(arrays | {"stops": choice.stops}, record)


def unpack_cascade(saved: Saved) -> CascadeChoice:
    arrays, record = saved.arrays, saved.record
    return CascadeChoice(
        procedure=from_record(record["policy"]),
        draws={name: arrays[f"draws_{name}"] for name in record["figures"]},
        stops=arrays["stops"],
        judged=under("judged_", arrays),
        notes=unpack_notes(record["notes"]),
        **record["settings"],
    )
