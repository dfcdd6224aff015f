"""The Bayesian workflow on the default fit, in PyMC and ArviZ. It writes its plots here."""

import arviz as az
import numpy as np
import pymc as pm
from matplotlib import pyplot

import bayes_pe as bpe

NEW_ARVIZ = not az.__version__.startswith("0.")


def save(name):
    pyplot.savefig(f"{name}.png", bbox_inches="tight")
    pyplot.close("all")


# Examples are easy or hard, which no urn can fit, and members differ a little in skill.
rng = np.random.default_rng(0)
hit_rates = rng.choice([0.85, 0.4], size=(1000, 1), p=[0.6, 0.4]) + np.linspace(-0.1, 0.1, 25)
votes = bpe.Votes.from_correct(rng.random((1000, 25)) < hit_rates)
fit = bpe.fit(votes)
idata = fit.idata

print("1. Prior predictive: the 5%, 50% and 95% points of accuracy before the votes are seen")
prior = fit.prior_accuracy([1, 25, 1001]).quantile([0.05, 0.5, 0.95], ("chain", "draw"))
print(prior.to_pandas().round(2))
fit.plot_prior()
save("prior")

print("\n2. The fit")
print(fit.summary([1, 5, 25, 1001]).round(3))

print("\n3. Convergence")
print(az.summary(idata, var_names=["p", "psi", "limit"]))
az.plot_energy(idata)
save("energy")

print("\n4. Posterior predictive: the share of examples that the vote of 25 gets right")
replicated = pm.sample_posterior_predictive(idata, fit.model, random_seed=0, progressbar=False)
won = (replicated["posterior_predictive"]["k"] > 12).mean("example")
print(f"observed {votes.accuracy():.3f}, replicated {won.mean():.3f} ± {won.std():.3f}")
fit.plot_counts()
save("counts")

print("\n5. Sensitivity to the prior; above 0.05, it matters")
sensitivity = az.psense(idata, group="prior") if NEW_ARVIZ else az.psens(idata, component="prior")
print({name: round(float(sensitivity[name]), 3) for name in ("p", "psi", "limit")})

print("\n6. Comparison with the paper's model and the binomial")
fits = {"flexible": fit} | {model: bpe.fit(votes, model) for model in ("pe", "binomial")}
print(az.compare({model: own.loo() for model, own in fits.items()}))
print(f"pe: {fits['pe'].check().verdict}")

print("\n7. Pruning candidates")
result = bpe.prune(votes, [3, 5, 11], subsets={"first five": range(5)})
print(az.summary(result.idata))
draws = result.accuracy()
ahead = (draws.sel(candidate="smooth 5") > draws.sel(candidate="first five")).mean()
print(f"The chosen five beat the first five with probability {ahead:.2f}")
az.plot_forest(result.idata, var_names=["p", "psi"], combined=True)
save("candidates")
