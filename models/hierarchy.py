"""The urn across data sets or folds, partly pooled: ``python models/hierarchy.py``.

Give each example's data set as ``groups=`` on the votes. Small groups borrow from the others, and
the spread between groups gives a forecast for one that has not been seen.
"""

import numpy as np
import pymc as pm
from scipy.special import expit

import bayes_pe as bpe


class HierarchicalModel(bpe.UrnModel):
    """logit p and log ψ are normal across groups. ψ is measured from its bound."""

    name = "hierarchy"

    def build(self, tally):
        def pooled(name, prior_mean):
            centre = pm.Normal(f"{name}_centre", prior_mean, 1.5)
            spread = pm.HalfNormal(f"{name}_spread", 0.5)
            # Standardised offsets still sample well when the groups turn out to be alike.
            return centre + spread * pm.Normal(f"{name}_offset", dims="stratum")

        with pm.Model(coords={"stratum": tally.group_names}) as model:
            p = pm.Deterministic("p", pm.math.invlogit(pooled("logit_p", 0.5)), dims="stratum")
            excess = pm.math.exp(pooled("log_excess", -1.5))
            bound = bpe.psi_lower_bound(p, tally.max_votes)
            psi = pm.Deterministic("psi", bound + excess, dims="stratum")
            bpe.observe_counts(tally, p=p, psi=psi)
        return model


def new_group_accuracy(fit, members, size, seed=0):
    """Draws of the accuracy at `size` in an unseen group; the votes fitted had `members`."""
    posterior, rng = fit.idata["posterior"], np.random.default_rng(seed)
    logit_p, log_excess = (
        rng.normal(posterior[f"{name}_centre"], posterior[f"{name}_spread"]).ravel()
        for name in ("logit_p", "log_excess")
    )
    p = expit(logit_p)
    psi = bpe.psi_lower_bound(p, members) + np.exp(log_excess)
    return bpe.majority_accuracy(size, p, np.maximum(psi, bpe.psi_lower_bound(p, size)))


def simulate(p, psi, examples, members=15, seed=0):
    """A group for each p and ψ, with that many `examples`."""
    group = np.repeat(np.arange(len(p)), examples)
    counts = bpe.polya_eggenberger(members, p[group], psi[group]).rvs(random_state=seed)
    return bpe.Votes.from_counts(counts, members, groups=group)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    p, psi = expit(rng.normal(0.8, 0.3, 8)), rng.lognormal(-1.5, 0.3, 8)
    votes = simulate(p, psi, examples=[20, 100] * 4)
    fit = bpe.fit(votes, model=HierarchicalModel(), draws=1500, target_accept=0.99)
    print(fit.by_group([101]).round(3))
    lower, upper = np.quantile(new_group_accuracy(fit, votes.n_members, 101), [0.05, 0.95])
    print(f"A new group at 101 members, 90% interval: {lower:.3f} to {upper:.3f}")
