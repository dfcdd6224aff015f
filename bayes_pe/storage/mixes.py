"""A mix as plain arrays and JSON, and back with no sampling."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayes_pe.decisions.mix.fits import FamilyFits
from bayes_pe.decisions.mix.forecast import Mixing
from bayes_pe.decisions.mix.joint import Joint
from bayes_pe.engines.sample import Sample
from bayes_pe.forecast.pilot import Pilot
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.models.families.model import AnswerCounts
from bayes_pe.notes import Note
from bayes_pe.storage import fits, tables, tallies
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
        arrays |= _prefixed(f"family{at}_", own)
        families.append({"name": name, "tally": tally})
    record = {
        **table,
        "result": "mix",
        "families": families,
        "slots": {
            name: getattr(slots, name) for name in ("rivals", "strays", "failures", "also_right")
        },
        "target": mixing.target.to_dict(),
        "seed": mixing.seed,
        "notes": [note.to_dict() for note in mixing.notes],
    }
    if mixing.fits is not None:
        arrays["order"] = mixing.fits.order
        record |= {"salted_seed": mixing.fits.seed, "diagnostics": mixing.diagnostics}
        for at, study in enumerate(mixing.fits.studies):
            own, families[at]["fit"] = _pack_fit(study)
            arrays |= _prefixed(f"fit{at}_", own)
    return Saved(arrays, record)


def unpack(saved: Saved) -> Mixing:
    arrays, record = saved.arrays, saved.record
    pilots = {}
    for at, family in enumerate(record["families"]):
        own = _under(f"family{at}_", arrays)
        pilots[family["name"]] = Pilot(tallies.unpack(own, family["tally"]), None)
    joint = Joint(
        pilots,
        replace(tables.unpack(arrays, record, ()), counts=arrays["totals"]),
        AnswerCounts(arrays["slots"], **record["slots"]),
        {at: arrays[f"marks{at}"] for at in range(len(pilots)) if f"marks{at}" in arrays},
    )
    target, notes = Target.from_dict(record["target"]), (Note(**n) for n in record["notes"])
    mixing = Mixing(joint, target, record["seed"], arrays["chances"], tuple(notes))
    if "order" not in arrays:
        return mixing
    studies = [
        _unpack_fit(_under(f"fit{at}_", arrays), family["fit"])
        for at, family in enumerate(record["families"])
    ]
    fitted = FamilyFits(studies, arrays["order"], record["salted_seed"])
    return replace(mixing, fits=fitted, diagnostics=record["diagnostics"])


def _pack_fit(study: Study) -> tuple[dict[str, Any], dict[str, Any]]:
    """With its draws among the arrays, since ArviZ's groups are the mix's."""
    saved, sample = fits.pack(study), study.posterior.sample
    facts = {"engine": sample.engine, "diagnostics": sample.diagnostics, "dims": sample.dims}
    arrays = _prefixed("array_", saved.arrays) | _prefixed("draws_", sample.variables)
    return arrays, {**saved.record, "sample": facts}


def _unpack_fit(arrays: Mapping[str, Any], record: dict[str, Any]) -> Study:
    sample = Sample(variables=_under("draws_", arrays), **record["sample"])
    return fits.unpack(Saved(_under("array_", arrays), record, sample))


def _prefixed(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {prefix + name: values for name, values in arrays.items()}


def _under(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(prefix): v for name, v in arrays.items() if name.startswith(prefix)}
