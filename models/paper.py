"""The model of Lim and Durrant (2020), written out in plain PyMC: ``python models/paper.py``.

    P(k of n right) = C(n, k) ∏_{i<k}(p + iψ) ∏_{j<n−k}(1 − p + jψ) / ∏_{m<n}(1 + mψ)

Start here to change the likelihood itself. The other models use `bpe.PolyaEggenberger` for it.
"""

from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import bayes_pe as bpe


def log_pmf(k, n, p, psi, most):
    i = np.arange(most)

    def log_product(share, length):
        return pm.math.sum((length[:, None] > i) * pm.math.log(share + i * psi), axis=-1)

    ways = pt.gammaln(n + 1) - pt.gammaln(k + 1) - pt.gammaln(n - k + 1)
    return ways + log_product(p, k) + log_product(1 - p, n - k) - log_product(1, n)


def draw(n, p, psi, rng, size):
    return bpe.polya_eggenberger.rvs(n, p, psi, size=size, random_state=rng)


class PaperModel(bpe.UrnModel):
    """One p and one ψ for all examples, with all but flat priors on p and on the correlation ρ."""

    name = "paper"

    def build(self, tally):
        most = max(tally.max_votes, 2)

        def urn(n, p, psi):
            logp = partial(log_pmf, most=most)
            return pm.CustomDist.dist(n, p, psi, logp=logp, random=draw, dtype="int64")

        with pm.Model() as model:
            # ArviZ cannot power-scale a prior that is exactly flat.
            p = pm.Beta("p", 1.01, 1.01)
            # Below this ρ, the urn would run out of one colour before the last vote.
            rarer = pm.math.minimum(p, 1 - p)
            least = -rarer / (most - 1 - rarer)
            rho = pm.Deterministic("rho", least + (1 - least) * pm.Uniform("rho_rank"))
            bpe.observe_counts(tally, urn, p=p, psi=pm.Deterministic("psi", rho / (1 - rho)))
        return model


def simulate(p=0.7, psi=0.25, examples=1000, members=25, seed=0):
    """A table of right and wrong votes, from a hit rate for each example."""
    rng = np.random.default_rng(seed)
    hit_rate = rng.beta(p / psi, (1 - p) / psi, (examples, 1))
    return bpe.Votes.from_correct(rng.random((examples, members)) < hit_rate)


if __name__ == "__main__":
    fit = bpe.fit(simulate(), model=PaperModel())
    print(fit)
