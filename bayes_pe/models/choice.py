"""Which model to fit, and which groups of examples it should tell apart."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

import numpy as np

from bayes_pe.arguments import check_choice
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_GROUPS
from bayes_pe.metrics.metric import Metric
from bayes_pe.models.contract import Model
from bayes_pe.models.flexible.constants import OF_PEERS, WITH_RIVALS
from bayes_pe.models.flexible.model import FlexibleModel, PluralityModel, wrong_answers
from bayes_pe.models.priors import check_priors
from bayes_pe.models.urn.model import PEModel
from bayes_pe.votes.tally import Tally

ModelName = Literal["auto", "flexible", "plurality", "pe", "binomial"]
Grouping = Literal["auto", "none", "class", "group", "both"]
#: A class with fewer examples adds more prior than information.
_ENOUGH_OF_A_CLASS = 10


def make_model(
    model: Any,
    priors: Mapping[str, Any] | None,
    tally: Tally,
    member_uncertainty: bool | None,
    of_peers: bool = False,
) -> Model:
    """The model that ``model=`` names, for a tally that is already grouped."""
    if isinstance(model, type) and issubclass(model, Model):
        raise InputError.of(
            "model", f"must be an instance: write {model.__name__}(), with brackets."
        )
    if not isinstance(model, Model):
        check_choice(model, "model, if not a bayes_pe.Model,", get_args(ModelName))
    if isinstance(model, Model):
        if priors is not None:
            raise InputError("priors are for the built-in models. Put yours in its build().")
        return model
    if model in ("pe", "binomial"):
        return PEModel(priors or {}, dispersed=model == "pe")
    kind = FlexibleModel if model == "flexible" or tally.two_sided else PluralityModel
    check_priors({} if priors is None else priors, ("p", "psi"), kind.name)
    has_rivals = kind is PluralityModel and wrong_answers(tally) > 1
    return kind(
        tally,
        OF_PEERS if of_peers else WITH_RIVALS if has_rivals else None,
        priors=priors,
        draws_members=member_uncertainty is not False,
    )


def grouped(tally: Tally, by: Grouping, model: Any, need_classes: bool) -> Tally:
    """The tally that the model is fitted to."""
    _check_grouping(tally, by)
    has_groups, has_classes = tally.split_by
    groups = has_groups and by in ("auto", "group", "both")
    classes = has_classes and (by in ("class", "both") or need_classes)
    if by == "auto" and has_classes and model in ("auto", "flexible", "plurality"):
        # The default does not depend on what is asked, so that every metric has the same draws.
        classes = tally.n_groups <= 8 and _classes_help(tally)
    fitted = tally.regroup(groups=groups, classes=classes)
    if fitted.n_groups > MAX_GROUPS:
        raise InputError(
            f"These votes fall into {fitted.n_groups:,} groups and classes, and at most "
            f"{MAX_GROUPS} can be fitted. Merge some, or use by='none' and metric='accuracy'."
        )
    return fitted.without_peer()


def grouped_softly(tally: Tally, by: Grouping, metric: Metric) -> Tally:
    """The tally of a soft vote's main fit.

    Each group's curve is pulled a little by its own prior, and over many small groups that adds
    up. So the main fit has at most the two classes, and finer ones are conditioned on it.
    """
    _check_grouping(tally, by)
    usual = grouped(tally, "none" if by == "none" else "auto", "auto", False)
    return usual.regroup(groups=False, classes=not metric.needs_probabilities)


def _check_grouping(tally: Tally, by: Grouping) -> None:
    check_choice(by, "by", get_args(Grouping))
    has_groups, has_classes = tally.split_by
    if by in ("group", "both") and not has_groups:
        raise InputError(f"by={by!r} needs groups, and these votes have none. Give them groups=.")
    if by in ("class", "both") and not has_classes:
        raise InputError(
            f"by={by!r} needs each example's true class, and these votes have none. "
            "Give the truth, with a fixed set of classes."
        )


def _classes_help(tally: Tally) -> bool:
    """With two classes, a member that leans to one is right more on it and less on the other."""
    examples = tally.regroup(groups=False, classes=True)
    sizes = examples.by_group(examples.effective)
    return len(tally.classes) == 2 and len(sizes) == 2 and bool(np.min(sizes) >= _ENOUGH_OF_A_CLASS)
