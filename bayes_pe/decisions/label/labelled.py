"""The votes that a plan was made from, with its labels and its design."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT, ABSTAINED
from bayes_pe.answers.coding import Coded, code_array, code_type, objects
from bayes_pe.answers.matching import Matching
from bayes_pe.answers.scheme import Reading
from bayes_pe.build.design_cells import chances_of
from bayes_pe.build.golds import joined, lists_golds, matched
from bayes_pe.build.raw_votes import RawVotes, votes_fields
from bayes_pe.decisions.label.examples import Examples
from bayes_pe.decisions.label.plan import Labelling
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.votes.table import Votes


def labelled(plan: Labelling, truths: Any) -> dict[str, Votes]:
    """See `LabelPlan.labelled`."""
    truths = joined(truths) if lists_golds(truths) else truths
    if not isinstance(truths, np.ndarray | pd.Series):
        truths = objects(list(truths) if isinstance(truths, list | tuple) else [truths])
    if truths.shape != (plan.new,):
        raise InputError.of(
            "truths",
            f"must hold one for each of the plan's {plan.new:,} rows, in their order, with None "
            f"where there is none; got shape {truths.shape}.",
        )
    texts = np.concatenate([code_array(truths).values(), plan.truths[plan.new :]])
    chances, notes = chances_of(plan.stratum, plan.size, plan.total, texts != "")
    examples = Examples.of(plan.ensembles)
    return {
        name: _with_labels(table, rows[plan.examples], code_array(texts), chances, notes)
        for name, table, rows in zip(plan.ensembles, examples.tables, examples.rows, strict=True)
    }


def _with_labels(
    votes: Votes, rows: NDArray[Any], labels: Coded, chances: NDArray[Any], notes: list[Note]
) -> Votes:
    """The labels are compared with the answers as a truth that came with them would have been."""
    matching = votes.matching or Matching.usual(votes.labels)
    matching.require_function()
    reading = Reading(
        open_ended=votes.kind == "open" or None,
        abstain=matching.abstain,
        normalise=matching.normalise,
        classes=matching.classes,
        missing="abstain",
    )
    extras = votes.by_example()
    extras.update(costs=votes.costs, chances=np.ones(len(votes)))
    extras["chances"][rows] = chances
    codes = np.full(len(votes), len(labels.texts), code_type(len(labels.texts) + 1))
    codes[rows] = labels.codes
    answers = extras.pop("answers").astype(code_type(len(votes.labels) + 1))
    answers[answers == ABSTAINED] = len(votes.labels)
    coded = Coded(answers, [*votes.labels, ""], gaps=bool(answers.min() == ABSENT)).compact()
    coded, truth, also_right = matched(coded, Coded(codes, [*labels.texts, ""]).compact(), reading)
    if also_right is not None:
        extras["also_right"] = also_right
        reading = replace(reading, open_ended=True, classes=None)
    extras = {name: value for name, value in extras.items() if value is not None}
    raw = RawVotes(coded, None, truth, votes.members, extras=extras, notes=tuple(notes))
    fields = votes_fields(raw, reading)
    fields["matching"] = replace(matching, words=fields["matching"].words)
    fields["notes"] += tuple(note for note in votes.notes if note.kind == "member")
    fields.update({name: getattr(votes, name) for name in ("source", "independent", "cost_unit")})
    return Votes(**fields)
