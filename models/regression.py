"""p and ψ as functions of a setting, in order to choose it: ``python models/regression.py``.

Members that see more features are more accurate and also more alike, so the best subspace size is
often in the middle. Run a small pilot at a few sizes, and give each example's as ``groups=``. The
model takes the pilots as independent, so score each on its own examples.
"""

import numpy as np
import pandas as pd
import pymc as pm
from scipy.special import expit

import bayes_pe as bpe


class RegressionModel(bpe.UrnModel):
    """logit p and log ψ are quadratic in the log of a setting between `low` and `high`.

    ψ is kept positive, as it is for members that share their training data.
    """

    name = "regression"

    def __init__(self, low, high):
        self.low, self.high = low, high

    def features(self, settings):
        """1, x and x² as (power, setting), with x from −1 at `low` to 1 at `high`."""
        x = 2 * np.log(np.asarray(settings, float) / self.low) / np.log(self.high / self.low) - 1
        return x ** np.arange(3)[:, None]

    def build(self, tally):
        features = self.features(tally.group_names)
        with pm.Model(coords={"stratum": tally.group_names, "power": range(3)}) as model:
            a = pm.Normal("logit_p_terms", [0.5, 0, 0], [1.5, 1, 0.5], dims="power")
            b = pm.Normal("log_psi_terms", [-1.5, 0, 0], [1.5, 2, 1], dims="power")
            logit_p, log_psi = ((terms * features.T).sum(axis=1) for terms in (a, b))
            p = pm.Deterministic("p", pm.math.invlogit(logit_p), dims="stratum")
            psi = pm.Deterministic("psi", pm.math.exp(log_psi), dims="stratum")
            bpe.observe_counts(tally, p=p, psi=psi)
        return model

    def choose(self, fit, settings, size):
        """For any settings: accuracy at `size`, its 90% interval, its chance to be best."""
        logit_p, log_psi = (
            fit.idata["posterior"][name].to_numpy().reshape(-1, 3) @ self.features(settings)
            for name in ("logit_p_terms", "log_psi_terms")
        )
        accuracy = bpe.majority_accuracy(size, expit(logit_p), np.exp(log_psi))
        lower, upper = np.quantile(accuracy, [0.05, 0.95], axis=0)
        best = np.bincount(accuracy.argmax(axis=1), minlength=len(settings)) / len(accuracy)
        columns = {"mean": accuracy.mean(axis=0), "lower": lower, "upper": upper, "best": best}
        return pd.DataFrame(columns, index=pd.Index(settings, name="setting"))


def simulate(settings=(2, 4, 16, 32, 128), examples=1000, members=15, seed=1):
    """From 2 features to 128, p climbs from 0.55 to 0.77 and ψ from 0.02 to 1.6."""
    setting = np.repeat(settings, examples)
    x = np.log(setting / 16) / np.log(8)
    p, psi = expit(0.9 + 0.5 * x - 0.2 * x**2), np.exp(-2.2 + 2.2 * x + 0.5 * x**2)
    counts = bpe.polya_eggenberger(members, p, psi).rvs(random_state=seed)
    return bpe.Votes.from_counts(counts, members, groups=setting)


if __name__ == "__main__":
    model = RegressionModel(low=2, high=128)
    fit = bpe.fit(simulate(), model=model)
    print(model.choose(fit, [2, 4, 8, 16, 32, 64, 128], size=101).round(3))
