"""A mix as plain arrays and JSON, and back with no sampling."""

from dataclasses import replace

from bayes_pe.decisions.mix.forecast import Mixing
from bayes_pe.decisions.mix.joint import Joint
from bayes_pe.inference.models.families import Slots
from bayes_pe.inference.pilot import Pilot
from bayes_pe.inference.predictors.target import Target
from bayes_pe.notes import Note
from bayes_pe.storage import tables, tallies
from bayes_pe.storage.saved import Saved


def pack(mixing: Mixing) -> Saved:
    joint, slots = mixing.joint, mixing.joint.slots
    assert joint.examples.counts is not None
    arrays, table = tables.pack(joint.examples, soft=False)
    arrays |= {"totals": joint.examples.counts, "slots": slots.counts, "chances": mixing.chances}
    arrays |= {f"marks{at}": marks for at, marks in joint.marks.items()}
    families = []
    for at, (name, pilot) in enumerate(joint.pilots.items()):
        own, tally = tallies.pack(pilot.tally)
        arrays |= {f"family{at}_{key}": values for key, values in own.items()}
        families.append({"name": name, "tally": tally})
    record = {
        **table,
        "result": "mix",
        "families": families,
        "slots": {"rivals": slots.rivals, "strays": slots.strays, "failures": slots.failures},
        "target": mixing.target.to_dict(),
        "seed": mixing.seed,
        "notes": [note.to_dict() for note in mixing.notes],
    }
    return Saved(arrays, record)


def unpack(saved: Saved) -> Mixing:
    arrays, record = saved.arrays, saved.record
    pilots = {}
    for at, family in enumerate(record["families"]):
        prefix = f"family{at}_"
        own = {key.removeprefix(prefix): v for key, v in arrays.items() if key.startswith(prefix)}
        pilots[family["name"]] = Pilot(tallies.unpack(own, family["tally"]), None)
    joint = Joint(
        pilots,
        replace(tables.unpack(arrays, record, ()), counts=arrays["totals"]),
        Slots(arrays["slots"], **record["slots"]),
        {at: arrays[f"marks{at}"] for at in range(len(pilots)) if f"marks{at}" in arrays},
    )
    target, notes = Target.from_dict(record["target"]), (Note(**n) for n in record["notes"])
    return Mixing(joint, target, record["seed"], arrays["chances"], tuple(notes))
