"""A fit's model as JSON, and back. No code is ever saved or loaded."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, get_args

from numpy.typing import NDArray

from bayes_pe.engines.sample import Draws
from bayes_pe.errors import InputError
from bayes_pe.forecast.posterior import CountPosterior, Posterior, SoftPosterior
from bayes_pe.forecast.target import Target
from bayes_pe.models.choice import ModelName
from bayes_pe.models.contract import Model, UrnModel
from bayes_pe.models.flexible.constants import Constants
from bayes_pe.models.flexible.model import FlexibleModel, PluralityModel
from bayes_pe.models.priors import not_saved
from bayes_pe.models.soft.curves import ObservedCurves
from bayes_pe.models.soft.model import SoftModel
from bayes_pe.models.soft.terms import SoftConstants
from bayes_pe.models.urn.model import PEModel
from bayes_pe.storage.saved import Saved
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

if TYPE_CHECKING:
    import pymc as pm


class SavedUrn(UrnModel):
    """The p and ψ of an urn model whose own code or priors stayed behind."""

    def __init__(self, facts: Mapping[str, Any], p: NDArray[Any], psi: NDArray[Any]) -> None:
        self.name, self.member_uncertainty = facts["name"], facts["member_uncertainty"]
        self._settings, self._urn = facts["settings"], {"p": p, "psi": psi}

    def build(self, tally: Tally) -> "pm.Model":
        raise not_saved(self.name)

    def urn(self, draws: Draws) -> tuple[NDArray[Any], NDArray[Any]]:
        return self._urn["p"], self._urn["psi"]

    def settings(self) -> dict[str, Any]:
        return dict(self._settings)


def pack(posterior: Posterior) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    model = posterior.model
    facts = {"name": model.name, "member_uncertainty": model.member_uncertainty}
    facts["settings"] = model.settings()
    if posterior.internal.is_restorable:
        return {}, facts | {"form": "built_in"}
    if isinstance(model, UrnModel) and all(
        getattr(type(model), name) is getattr(UrnModel, name) for name in ("log_prob", "accuracy")
    ):
        p, psi = model.urn(posterior.draws)
        return {"urn_p": p, "urn_psi": psi}, facts | {"form": "urn"}
    return {}, facts | {"form": "custom"}


def unpack(
    saved: Saved,
    tally: Tally,
    votes: Votes | None,
    target: Target,
    given: Any,
    priors: Mapping[str, Any] | None,
) -> Posterior:
    """`given` is the user's own model, and `priors` theirs for a built-in one."""
    assert saved.sample is not None
    facts, seed = saved.record["model"], saved.record["salted_seed"]
    name = facts["name"]
    if given is not None:
        if facts["form"] == "built_in" or not isinstance(given, Model) or given.name != name:
            raise InputError(
                f"This fit is of model {name!r}. Give model= only for a model of your own, as an "
                "instance with that name."
            )
        return CountPosterior(given, tally, saved.sample, seed)
    target = target.resolved(anonymous=False, classes=tally.classes)
    if (metric := target.soft_metric) is None:
        model = _count_model(saved.arrays, facts, tally, priors)
        return CountPosterior(model, tally, saved.sample, seed)
    # A soft vote's curves are worked out again from the rows; its draws are not.
    assert votes is not None
    curves = ObservedCurves.of(votes, tally, metric, target.rule)
    constants = SoftConstants(**_constants(facts))
    soft = SoftModel(curves, metric, target.rule, constants, facts["settings"]["draws_members"])
    return SoftPosterior(soft, tally, saved.sample, seed)


def argument(name: str) -> Any:
    """The ``model=`` that gives the built-in model of this name."""
    return name if name in get_args(ModelName) else "auto"


def _count_model(
    arrays: Mapping[str, NDArray[Any]],
    facts: Mapping[str, Any],
    tally: Tally,
    priors: Mapping[str, Any] | None,
) -> Model:
    name = facts["name"]
    if facts["form"] == "urn" and priors is None:
        return SavedUrn(facts, arrays["urn_p"], arrays["urn_psi"])
    if facts["form"] == "custom":
        raise InputError(
            f"This fit is of your own model {name!r}, whose code is not saved with it. "
            "Pass an instance: load(path, model=...)."
        )
    if name in ("pe", "binomial"):
        return PEModel(priors or {}, dispersed=name == "pe")
    settings = facts["settings"]
    kind = PluralityModel if name == "plurality" else FlexibleModel
    described = {name: words for name, words in settings["priors"].items() if name in ("p", "psi")}
    constants, priors = Constants(**_constants(facts)), priors or described
    return kind(tally, constants, settings["scales"], priors, settings["draws_members"])


def _constants(facts: Mapping[str, Any]) -> dict[str, Any]:
    saved = facts["settings"]["constants"]
    return {name: tuple(v) if isinstance(v, list) else v for name, v in saved.items()}
