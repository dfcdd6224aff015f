"""A fit's model as JSON, and back. No code is ever saved or loaded."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from bayes_pe.engines.sample import Draws
from bayes_pe.errors import InputError
from bayes_pe.forecast.posterior import Posterior
from bayes_pe.forecast.target import Target
from bayes_pe.models.contract import Model, UrnModel
from bayes_pe.models.flexible.constants import Constants
from bayes_pe.models.flexible.model import FlexibleModel, PluralityModel
from bayes_pe.models.soft.curves import Curves
from bayes_pe.models.soft.model import SoftModel
from bayes_pe.models.soft.terms import SoftConstants
from bayes_pe.models.urn.model import PEModel
from bayes_pe.models.user_priors import not_saved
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
    if type(model) in (FlexibleModel, PluralityModel, SoftModel) or (
        type(model) is PEModel and not model.priors
    ):
        return {}, facts | {"form": "built_in"}
    methods = ("log_prob", "accuracy", "example_accuracy", "worth")
    if isinstance(model, UrnModel) and all(
        getattr(type(model), m) is getattr(UrnModel, m) for m in methods
    ):
        p, psi = model.urn(posterior.draws)
        return {"urn_p": p, "urn_psi": psi}, facts | {"form": "urn"}
    return {}, facts | {"form": "custom"}


def unpack(
    arrays: Mapping[str, NDArray[Any]],
    facts: Mapping[str, Any],
    tally: Tally,
    given: Any,
    priors: Mapping[str, Any] | None,
) -> Model:
    """`given` is the user's own model, and `priors` theirs for a built-in one."""
    name = facts["name"]
    if given is not None:
        if facts["form"] == "built_in" or not isinstance(given, Model) or given.name != name:
            raise InputError(
                f"This fit is of model {name!r}. Give model= only for a model of your own, as an "
                "instance with that name."
            )
        return given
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


def unpack_soft(facts: Mapping[str, Any], votes: Votes, tally: Tally, target: Target) -> Model:
    """Its curves are worked out again from the rows; its draws are not."""
    target = target.resolved(anonymous=False, classes=tally.classes)
    assert target.soft_metric is not None
    curves = Curves.of(votes, tally, target.soft_metric, target.rule)
    constants = SoftConstants(**_constants(facts))
    draws_members = facts["settings"]["draws_members"]
    return SoftModel(curves, target.soft_metric, target.rule, constants, draws_members)


def _constants(facts: Mapping[str, Any]) -> dict[str, Any]:
    saved = facts["settings"]["constants"]
    return {name: tuple(v) if isinstance(v, list) else v for name, v in saved.items()}
