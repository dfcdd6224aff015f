"""Bayesian forecasts of voting-ensemble accuracy from the Pólya–Eggenberger urn.

Each public name is imported on first use, so that PyMC and ArviZ load only when they are needed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayes_pe.storage.upgrade.names import register_gone_modules as _register_gone_modules
from bayes_pe.version import __version__ as __version__

if TYPE_CHECKING:
    from bayes_pe.api.classifiers import SizedVotingClassifier as SizedVotingClassifier
    from bayes_pe.api.comparison import Comparison as Comparison
    from bayes_pe.api.comparison import compare as compare
    from bayes_pe.api.fit_result import Fit as Fit
    from bayes_pe.api.fitting import fit as fit
    from bayes_pe.api.loading import load as load
    from bayes_pe.api.majority import limit_accuracy as limit_accuracy
    from bayes_pe.api.majority import majority_accuracy as majority_accuracy
    from bayes_pe.api.mixing import BestMix as BestMix
    from bayes_pe.api.mixing import MixResult as MixResult
    from bayes_pe.api.mixing import mix as mix
    from bayes_pe.api.policy import Policy as Policy
    from bayes_pe.api.pruning import PruneResult as PruneResult
    from bayes_pe.api.pruning import prune as prune
    from bayes_pe.api.results import Check as Check
    from bayes_pe.api.results import SizeRecommendation as SizeRecommendation
    from bayes_pe.api.stopping import StoppingRule as StoppingRule
    from bayes_pe.api.vote_classifier import VoteClassifier as VoteClassifier
    from bayes_pe.api.weighing import WeighResult as WeighResult
    from bayes_pe.api.weighing import weigh as weigh
    from bayes_pe.errors import InputError as InputError
    from bayes_pe.inference.distribution import PolyaEggenberger as PolyaEggenberger
    from bayes_pe.inference.models.contract import Model as Model
    from bayes_pe.inference.models.contract import UrnModel as UrnModel
    from bayes_pe.inference.models.counts import observe_counts as observe_counts
    from bayes_pe.inference.priors import psi_prior as psi_prior
    from bayes_pe.notes import BayesPEWarning as BayesPEWarning
    from bayes_pe.notes import ConvergenceWarning as ConvergenceWarning
    from bayes_pe.notes import DecisionWarning as DecisionWarning
    from bayes_pe.notes import InputWarning as InputWarning
    from bayes_pe.notes import MemberWarning as MemberWarning
    from bayes_pe.notes import MisfitWarning as MisfitWarning
    from bayes_pe.readers import read_tally as read_tally
    from bayes_pe.readers import read_votes as read_votes
    from bayes_pe.urn import psi_lower_bound as psi_lower_bound
    from bayes_pe.urn import urn_parameters as urn_parameters
    from bayes_pe.urn.scipy_twin import polya_eggenberger as polya_eggenberger
    from bayes_pe.votes import ABSENT as ABSENT
    from bayes_pe.votes import ABSTAINED as ABSTAINED
    from bayes_pe.votes import Metric as Metric
    from bayes_pe.votes import Rule as Rule
    from bayes_pe.votes import Tally as Tally
    from bayes_pe.votes import Votes as Votes
    from bayes_pe.votes.point import PointEstimate as PointEstimate
    from bayes_pe.votes.point import point_estimate as point_estimate

_HOMES = {
    "errors": ["InputError"],
    "notes": [
        "BayesPEWarning",
        "ConvergenceWarning",
        "DecisionWarning",
        "InputWarning",
        "MemberWarning",
        "MisfitWarning",
    ],
    "votes": ["ABSENT", "ABSTAINED", "Metric", "Rule", "Tally", "Votes"],
    "urn": ["psi_lower_bound", "urn_parameters"],
    "urn.scipy_twin": ["polya_eggenberger"],
    "votes.point": ["PointEstimate", "point_estimate"],
    "readers": ["read_tally", "read_votes"],
    "inference.distribution": ["PolyaEggenberger"],
    "inference.priors": ["psi_prior"],
    "inference.models.contract": ["Model", "UrnModel"],
    "inference.models.counts": ["observe_counts"],
    "api.fit_result": ["Fit"],
    "api.majority": ["limit_accuracy", "majority_accuracy"],
    "api.fitting": ["fit"],
    "api.loading": ["load"],
    "api.results": ["Check", "SizeRecommendation"],
    "api.comparison": ["Comparison", "compare"],
    "api.pruning": ["PruneResult", "prune"],
    "api.mixing": ["BestMix", "MixResult", "mix"],
    "api.policy": ["Policy"],
    "api.stopping": ["StoppingRule"],
    "api.weighing": ["WeighResult", "weigh"],
    "api.classifiers": ["SizedVotingClassifier"],
    "api.vote_classifier": ["VoteClassifier"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'bayes_pe' has no attribute {name!r}")
    return getattr(import_module(f"bayes_pe.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def _unpickle(kind: str, version: int, form: Any) -> Any:
    """The one name of ours that a pickle holds, so it stays here in every release."""
    return import_module("bayes_pe.pickling").restore(kind, version, form)


_register_gone_modules()
