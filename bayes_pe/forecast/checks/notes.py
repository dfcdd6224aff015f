"""What a fit must say about itself: that it misfits, or what it leaves out."""

from bayes_pe.forecast.checks.counts import CountCheck
from bayes_pe.forecast.checks.exact import ExactCheck
from bayes_pe.forecast.posterior import Posterior
from bayes_pe.metrics.recalls import rare_class_notes
from bayes_pe.models.contract import InternalModel
from bayes_pe.notes import Note
from bayes_pe.votes.tally import Tally


def misfit_notes(posterior: Posterior, counts: CountCheck | None, exact: ExactCheck) -> list[Note]:
    model = posterior.internal
    if not exact.passed:
        where = "" if exact.group is None else f" in {exact.group}"
        fault = (
            f"forecasts {posterior.describe(exact.text(exact.forecast))} at size {exact.size:,}"
            f"{where}, where these votes score exactly {exact.text(exact.observed)}"
        )
        advice = "Up to the pilot's size, use members='these', which needs no model."
    elif counts is not None and not counts.passed:
        fault = (
            f"does not fit these counts: {counts.distance:.1%} of examples are out of place "
            f"(p = {counts.p_value:.1g})"
        )
        advice = "Run the check, whose back-test shows whether that reaches the forecast."
    else:
        return []
    advice = advice if model.is_default else "Use model='auto'."
    message = f"Model {model.name!r} {fault}, so its intervals may not hold. {advice}"
    return [Note("misfit", message, "misfit")]


def class_notes(tally: Tally) -> list[Note]:
    if not tally.split_by[1]:
        return []
    return rare_class_notes(tally.classes, tally.by_class(tally.examples).astype(int))


def scope_notes(
    model: InternalModel, tally: Tally, member_uncertainty: bool, voting: bool
) -> list[Note]:
    notes = []
    if tally.members is None and tally.kind == "graded":
        message = (
            "Counts do not say which member cast each vote, so the uncertainty from the draw of "
            "members is left out. That is right only if each vote is a new sample."
        )
        notes.append(Note("no_member_uncertainty", message, "info"))
    elif tally.members is not None and not member_uncertainty:
        message = (
            "The uncertainty from the draw of members is left out, so intervals for fresh "
            "members are too narrow. Add it with member_uncertainty=True, or use model='auto'."
        )
        notes.append(Note("no_member_uncertainty", message, "info"))
    blind = not tally.two_sided and not model.scores_plurality
    if voting and (blind or (tally.kind == "graded" and len(tally.classes) != 2)):
        message = (
            "This forecast sees only right and wrong, so it is for a strict majority. With more "
            "than two possible answers, that is a lower bound on a plurality."
        )
        notes.append(Note("strict_majority", message, "info"))
    return notes
