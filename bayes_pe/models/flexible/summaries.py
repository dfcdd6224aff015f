"""What the flexible model's posterior reports about a mix of types."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from bayes_pe.models.flexible.space import Space

#: Each summary, and the trait that it varies with beside the hit rate.
SUMMARIES = {
    "p": "abstention",
    "split": "abstention",
    "limit": "rivals",
    "wrong_agreement": "rivals",
    "abstention": "abstention",
}
DIMS = {"z": ("coordinate",), "member_rank": ("luck",)} | dict.fromkeys(
    ("group_p", "group_psi", "group_share", "share_rank"), ("stratum",)
)


def by_type(space: Space) -> dict[str, NDArray[np.float64]]:
    """Each summary by (group, hit rate, abstention, rivals); the last two may have length 1."""
    groups, rivals, rates = range(space.groups), space.rivals, space.grid.rates[:, None, None]
    # One vote is right; two votes split.
    tables = {
        name: np.array([space.pmf(group, votes, 1).T[..., None] for group in groups])
        for name, votes in (("p", 1), ("split", 2))
    }
    lead = 1.0 if rivals is None else rivals.shares[0]
    spread = np.sqrt(space.grid.psi[:, None, None] * rates * (1 - rates)) + 1e-12
    shared = {"limit": ndtr((rates - lead / (1 + lead)) / spread)}
    if rivals is not None:
        shared["wrong_agreement"] = 0 * rates + rivals.agreement
    if len(space.abstaining) > 1:
        shared["abstention"] = 0 * rates + space.abstaining[:, None]
    return tables | {name: np.array([table] * space.groups) for name, table in shared.items()}


def log_sizes(sizes: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Logistic distributions' centres and scales, for the logs of gammas of these shapes."""
    variance = np.log1p(1 / sizes)
    return np.log(sizes) - variance / 2, np.sqrt(3 * variance) / np.pi


def shares_at_rank(rank: Any, centre: Any, scale: Any) -> Any:
    """The groups' shares of all examples, with about a Dirichlet's moments; arrays or tensors.

    The Dirichlet itself would double the time to compile. It also stands for what the pilot shows,
    so power-scaling must not count it as prior, and a uniform rank gives that nothing to scale.
    """
    sizes = np.exp(centre + scale * np.log(rank / (1 - rank)))
    return sizes / sizes.sum(axis=-1, keepdims=True)


def reported(means: Mapping[str, Any], share: Any, groups: int) -> dict[str, Any]:
    """The posterior's variables, from each summary's mean by group; arrays or tensors alike."""

    def psi(p: Any, split: Any) -> Any:
        # Two votes split with chance 2p(1 − p)/(1 + ψ).
        return 2 * p * (1 - p) / split - 1

    found = {name: (mean * share).sum(axis=-1) for name, mean in means.items()}
    found = {"p": found["p"], "psi": psi(found["p"], found.pop("split"))} | found
    if "abstention" in found:
        found["abstention"] = found["abstention"] / (1 - found["p"])
    if groups > 1:
        found |= {"group_p": means["p"], "group_psi": psi(means["p"], means["split"])}
    return found
