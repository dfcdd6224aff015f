"""The decisions' results as plain arrays and JSON, and back with no sampling and no search.

Where a function takes `votes`, they are the rows as they were, of which a file keeps only what the
result needs.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_pe.answers.rule import Rule
from bayes_pe.decisions.compare import JointScores
from bayes_pe.decisions.mix.fits import FamilyFits
from bayes_pe.decisions.mix.forecast import MixPosterior
from bayes_pe.decisions.mix.pilots import AlignedPilots
from bayes_pe.decisions.prune import Problem, Pruning
from bayes_pe.decisions.prune.candidates import SubsetScorer
from bayes_pe.decisions.prune.outcome import decide
from bayes_pe.decisions.weigh import Weighing, WeighProblem
from bayes_pe.decisions.weigh.learn import Learned
from bayes_pe.engines.sample import Sample
from bayes_pe.errors import InputError
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.metrics.metric import Metric
from bayes_pe.models.families.model import AnswerCounts
from bayes_pe.policy.scores import ScoreScale
from bayes_pe.scoring.weights import Scores
from bayes_pe.storage import fits, steps, tables, tallies
from bayes_pe.storage.saved import Saved, pack_notes, prefixed, under, unpack_notes
from bayes_pe.votes.observed import agreed
from bayes_pe.votes.table import Votes

_COMPARISON_SETTINGS = ("costs", "budget", "rope", "paired", "unit", "seed")
_PRUNING_SETTINGS = ("method", "budget", "within", "prob", "seed", "pooled")
_WEIGHING_SETTINGS = ("budget", "within", "prob", "engine", "seed", "pooled")
_BY_MEMBER = ("given", "prices")


def pack_comparison(scores: JointScores) -> Saved:
    arrays: dict[str, Any] = {"sizes": scores.sizes, "draws": scores.draws}
    ensembles = []
    for at, (name, study) in enumerate(scores.studies.items()):
        target = scores.targets[at]
        of_fit, fit = _pack_fit(study)
        arrays |= prefixed(f"fit{at}_", of_fit)
        ensembles.append({"name": name, "fit": fit, "target": target.to_dict()})
        if target.rule.soft and not study.posterior.needs_rows:
            # Its curve is fitted from the rows, which the file of a hard vote's fit does not keep.
            rows, ensembles[at]["table"] = tables.pack(study.rows("A soft vote"), soft=True)
            arrays |= prefixed(f"rows{at}_", rows)
    record = {
        "ensembles": ensembles,
        "settings": {name: getattr(scores, name) for name in _COMPARISON_SETTINGS},
        "notes": pack_notes(scores.notes),
    }
    return Saved(arrays, record)


def unpack_comparison(saved: Saved, own_model: Any = None) -> JointScores:
    """The user's `own_model` goes to each ensemble that was fitted with one of its name."""
    arrays, record = saved.arrays, saved.record
    models = [ensemble["fit"]["model"] for ensemble in record["ensembles"]]
    name = getattr(own_model, "name", None)
    is_own = [model["form"] != "built_in" and model["name"] == name for model in models]
    if own_model is not None and not any(is_own):
        raise InputError(
            "No ensemble of this comparison was fitted with that model. Give model= only for a "
            "model of your own, as an instance with its name."
        )
    studies, targets = {}, []
    for at, ensemble in enumerate(record["ensembles"]):
        votes = None
        if "table" in ensemble:
            votes = tables.unpack(under(f"rows{at}_", arrays), ensemble["table"], ())
        model = own_model if is_own[at] else None
        study = _unpack_fit(under(f"fit{at}_", arrays), ensemble["fit"], model, votes)
        studies[ensemble["name"]] = study
        target = Target.from_dict(ensemble["target"])
        targets.append(target.resolved(study.tally.members is None, study.tally.classes))
    return JointScores(
        studies=studies,
        targets=targets,
        sizes=arrays["sizes"],
        draws=arrays["draws"],
        notes=unpack_notes(record["notes"]),
        **record["settings"],
    )


def pack_pruning(pruning: Pruning) -> Saved:
    problem, votes = pruning.problem, pruning.problem.votes
    arrays, table = tables.pack(votes, problem.rule.soft)
    arrays |= {} if problem.prices is None else {"prices": problem.prices}
    paths = {c.name: c for c in (*pruning.path, *pruning.yardsticks)}
    for at, method in enumerate(paths):
        # A method's subsets of every size, side by side.
        picks = [c.picks for c in pruning.candidates if c.name == method and c.picks]
        arrays[f"picks_{at}"] = np.hstack([pick.members for pick in picks])
        arrays["fold"] = picks[0].fold
    record = {
        **table,
        "settings": {name: getattr(problem, name) for name in _PRUNING_SETTINGS},
        "sizes": problem.sizes,
        "subsets": problem.subsets,
        "metric": problem.metric.spec,
        "rule": problem.rule.to_dict(),
        "paths": list(paths),
        "recommended": pruning.candidates.index(pruning.recommended),
        "reason": pruning.reason,
        "notes": [pack_notes(part.notes) for part in (votes, problem, pruning)],
    }
    return Saved(arrays, record)


def unpack_pruning(saved: Saved, votes: Votes | None = None) -> Pruning:
    arrays, record = saved.arrays, saved.record
    of_votes, of_problem, notes = map(unpack_notes, record["notes"])
    votes = tables.unpack(arrays, record, of_votes) if votes is None else votes
    metric, rule = Metric.parse(record["metric"]), Rule(**record["rule"])
    metric, rule = agreed(metric, rule, classes=votes.classes)
    problem = Problem(
        votes=votes,
        sizes=tuple(record["sizes"]),
        subsets={name: tuple(members) for name, members in record["subsets"].items()},
        metric=metric,
        rule=rule,
        prices=arrays.get("prices"),
        notes=of_problem,
        **record["settings"],
    )
    subsets, ends = SubsetScorer(problem), np.cumsum(problem.sizes)[:-1]
    path, *others = (
        subsets.scored(method, np.split(arrays[f"picks_{at}"], ends, axis=1), arrays["fold"])
        for at, method in enumerate(record["paths"])
    )
    yardsticks, pruning = tuple(c for other in others for c in other), decide(subsets, path)
    kept = (*pruning.path, *yardsticks, *pruning.named, pruning.full)[record["recommended"]]
    pruning = replace(pruning, recommended=kept, reason=record["reason"], notes=notes)
    vars(pruning)["yardsticks"] = yardsticks
    return pruning


def pack_weighing(weighing: Weighing) -> Saved:
    """The posterior is kept if it has been sampled."""
    problem, votes = weighing.problem, weighing.problem.votes
    arrays, table = tables.pack(votes, problem.rule.soft)
    arrays |= prefixed(
        "learned_", {n: v for n, v in vars(weighing.learned).items() if v is not None}
    )
    arrays |= {name: v for name in _BY_MEMBER if (v := getattr(problem, name)) is not None}
    record = {
        **table,
        "settings": {name: getattr(problem, name) for name in _WEIGHING_SETTINGS},
        "metric": problem.metric.spec,
        "rule": problem.rule.to_dict(),
        "notes": [pack_notes(part.notes) for part in (votes, problem)],
    }
    if problem.scores is not None:
        arrays["score_quantiles"] = np.array(problem.scores.scale.quantiles)
        arrays["score_slopes"] = problem.scores.slopes
    return Saved(arrays, record, vars(weighing).get("sample"))


def unpack_weighing(saved: Saved, votes: Votes | None = None) -> Weighing:
    arrays, record = saved.arrays, saved.record
    of_votes, of_problem = map(unpack_notes, record["notes"])
    votes = tables.unpack(arrays, record, of_votes) if votes is None else votes
    problem = WeighProblem(
        votes=votes,
        given=arrays.get("given"),
        metric=Metric.parse(record["metric"]).with_class(votes.classes),
        rule=Rule(**record["rule"]).with_class(votes.classes),
        prices=arrays.get("prices"),
        notes=of_problem,
        **record["settings"],
    )
    if (slopes := arrays.get("score_slopes")) is not None:
        scale = ScoreScale(tuple(map(tuple, arrays["score_quantiles"].tolist())), float(slopes[0]))
        problem = replace(problem, scores=Scores.of(votes, scale, slopes))
    learned = Learned(**under("learned_", arrays))
    weighing = Weighing(problem, learned)
    if saved.sample is not None:
        vars(weighing)["sample"] = saved.sample
    return weighing


def pack_mix(posterior: MixPosterior) -> Saved:
    pilots, slots = posterior.pilots, posterior.pilots.slots
    assert pilots.examples.counts is not None
    arrays, table = tables.pack(pilots.examples, soft=False)
    arrays |= {
        "totals": pilots.examples.counts,
        "slots": slots.counts,
        "chances": posterior.chances,
    }
    arrays |= {f"marks{at}": marks for at, marks in pilots.marks.items()}
    families = []
    for at, (name, tally) in enumerate(pilots.tallies.items()):
        part, facts = tallies.pack(tally)
        arrays |= prefixed(f"family{at}_", part)
        families.append({"name": name, "tally": facts})
    record = {
        **table,
        "families": families,
        "slots": {
            name: getattr(slots, name) for name in ("rivals", "strays", "failures", "also_right")
        },
        "target": posterior.target.to_dict(),
        "seed": posterior.seed,
        "notes": pack_notes(posterior.notes),
    }
    if posterior.fits is not None:
        arrays["order"] = posterior.fits.order
        record |= {"salted_seed": posterior.fits.seed, "diagnostics": posterior.diagnostics}
        for at, study in enumerate(posterior.fits.studies):
            part, families[at]["fit"] = _pack_fit(study)
            arrays |= prefixed(f"fit{at}_", part)
    return Saved(arrays, record)


def unpack_mix(saved: Saved) -> MixPosterior:
    arrays, record = saved.arrays, saved.record
    by_family = {}
    for at, family in enumerate(record["families"]):
        part = under(f"family{at}_", arrays)
        by_family[family["name"]] = tallies.unpack(part, family["tally"])
    pilots = AlignedPilots(
        by_family,
        replace(tables.unpack(arrays, record, ()), counts=arrays["totals"]),
        AnswerCounts(arrays["slots"], **record["slots"]),
        {at: arrays[f"marks{at}"] for at in range(len(by_family)) if f"marks{at}" in arrays},
    )
    target, notes = Target.from_dict(record["target"]), unpack_notes(record["notes"])
    posterior = MixPosterior(pilots, target, record["seed"], arrays["chances"], notes)
    if "order" not in arrays:
        return posterior
    studies = [
        _unpack_fit(under(f"fit{at}_", arrays), family["fit"])
        for at, family in enumerate(record["families"])
    ]
    fitted = FamilyFits(studies, arrays["order"], record["salted_seed"])
    return replace(posterior, fits=fitted, diagnostics=record["diagnostics"])


def _pack_fit(study: Study) -> tuple[dict[str, Any], dict[str, Any]]:
    """With its draws among the arrays, since ArviZ's groups are the whole result's."""
    saved, sample = fits.pack(study), study.posterior.sample
    facts = {"engine": sample.engine, "diagnostics": sample.diagnostics, "dims": sample.dims}
    arrays = prefixed("array_", saved.arrays) | prefixed("draws_", sample.variables)
    return arrays | prefixed("stats_", sample.stats), {**saved.record, "sample": facts}


def _unpack_fit(
    arrays: Mapping[str, Any],
    record: dict[str, Any],
    own_model: Any = None,
    votes: Votes | None = None,
) -> Study:
    variables, stats = under("draws_", arrays), under("stats_", arrays)
    sample = Sample(variables=variables, stats=stats, **record["sample"])
    return fits.unpack(Saved(under("array_", arrays), record, sample), own_model, votes=votes)


#: By the ``result`` that a file says it is: the decision to its saved form, and back.
FORMS: dict[str, tuple[Any, Any]] = {
    "comparison": (pack_comparison, unpack_comparison),
    "pruning": (pack_pruning, unpack_pruning),
    "weighing": (pack_weighing, unpack_weighing),
    "mix": (pack_mix, unpack_mix),
    "escalation": (steps.pack_escalation, steps.unpack_escalation),
    "cascade": (steps.pack_cascade, steps.unpack_cascade),
}
