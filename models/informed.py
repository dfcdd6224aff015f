"""The urn with a prior from an earlier ensemble: ``python models/informed.py``.

Use it when a retrained ensemble has few labelled examples and its predecessor had many. The two
sets of examples must be different ones, or they are counted twice.
"""

import numpy as np
import pymc as pm
from scipy.special import logit

import bayes_pe as bpe


class InformedModel(bpe.UrnModel):
    """logit p and log ψ are normal about their earlier values. ψ is measured from its bound.

    `drift` is the standard deviation of the change in each that retraining could bring. In logit p,
    0.15 is about 3 points of accuracy at p = 0.7.
    """

    name = "informed"

    def __init__(self, earlier_votes, drift=0.15):
        posterior = bpe.fit(earlier_votes, model="pe", by="none").idata["posterior"]
        p, psi = (posterior[name].to_numpy() for name in ("p", "psi"))
        excess = psi - bpe.psi_lower_bound(p, earlier_votes.n_members)
        self.priors = {
            name: {"mu": float(draws.mean()), "sigma": float(np.hypot(draws.std(), drift))}
            for name, draws in {"logit_p": logit(p), "log_excess": np.log(excess)}.items()
        }

    def settings(self):
        return {"priors": self.priors}

    def build(self, tally):
        with pm.Model() as model:
            logit_p, log_excess = (pm.Normal(name, **prior) for name, prior in self.priors.items())
            p = pm.Deterministic("p", pm.math.invlogit(logit_p))
            bound = bpe.psi_lower_bound(p, tally.max_votes)
            psi = pm.Deterministic("psi", bound + pm.math.exp(log_excess))
            bpe.observe_counts(tally, p=p, psi=psi)
        return model


def simulate(p, psi, examples, members=25, seed=0):
    counts = bpe.polya_eggenberger(members, p, psi).rvs(examples, random_state=seed)
    return bpe.Votes.from_counts(counts, members)


if __name__ == "__main__":
    earlier, votes = simulate(0.70, 0.25, examples=5000), simulate(0.72, 0.25, examples=30, seed=1)
    fit = bpe.fit(votes, model=InformedModel(earlier))
    print("From the new examples alone:", bpe.fit(votes, model="pe").summary([101]), sep="\n")
    print("With the earlier ensemble:", fit.summary([101]), sep="\n")
