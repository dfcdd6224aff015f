"""Simulation-based calibration of the PE model: ``python -m benchmarks.sbc``.

Parameters are drawn from the prior and counts from the urn. If the posterior is right, the rank of
the true value among posterior draws is uniform (Talts et al., 2018). The command exits with 1 if
any test rejects that, or if the control, which counts every example twice, is not rejected.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

from bayes_pe import Votes
from bayes_pe.forecast.recipe import Recipe
from bayes_pe.models.urn.model import PEModel
from bayes_pe.urn import clip_psi, log_pmf, majority_accuracy

#: (examples, members)
DESIGNS = [(1, 25), (20, 1), (20, 3), (200, 10), (1000, 25), (10_000, 100)]
#: The chance that a right posterior fails any of the tests.
LEVEL = 0.01
BINS = 10


def draw_prior(rng, n, size=None):
    """p and ψ as the notes of `psi_prior` describe them, with none of its code."""
    n = max(n, 2)
    p = rng.random(size)
    bound = -np.minimum(p, 1 - p) / (n - 1)
    least = bound / (1 + bound)
    rho = least + (1 - least) * rng.beta(np.log(0.2) / -np.log(2 * n - 2), 1, size)
    return p, rho / (1 - rho)


def draw_counts(rng, examples, n, p, psi):
    """Run the urn, one vote at a time."""
    right = np.zeros(examples, int)
    for asked in range(n):
        right += rng.random(examples) < (p + right * psi) / (1 + asked * psi)
    return right


def simulate(examples, n, runs, engine="quadrature", seed=0, copies=1):
    """Each run's ranks, scaled to (0, 1), and whether its true ψ was negative."""
    rng = np.random.default_rng([seed, examples, n])
    ranks, negative = [], []
    for run in range(runs):
        true_p, true_psi = draw_prior(rng, n)
        counts = draw_counts(rng, examples, n, true_p, true_psi)
        tally = Votes.from_counts(np.tile(counts, copies), n).tally()
        draws = Recipe(engine=engine, seed=run).fit(PEModel(), tally).draws
        # Thinning leaves NUTS draws close to independent.
        p, psi = np.append(true_p, draws["p"][::10]), np.append(true_psi, draws["psi"][::10])
        quantities = {
            "p": p,
            "psi": psi,
            "accuracy": majority_accuracy(5, p, clip_psi(p, psi, 5)),
            # Ranks of parameters alone would also pass a posterior that ignored the counts.
            "likelihood": log_pmf(tally.k, n, p[:, None], psi[:, None]) @ tally.weight,
        }
        ranks.append({name: _rank_of_first(v, rng) for name, v in quantities.items()})
        negative.append(true_psi < 0)
    return pd.DataFrame(ranks), np.array(negative)


def _rank_of_first(values, rng):
    return (np.sum(values < values[0]) + rng.random() * np.sum(values == values[0])) / len(values)


def p_values(ranks):
    """A chi-squared test of uniformity for each quantity."""
    return {
        name: stats.chisquare(np.histogram(values, BINS, (0, 1))[0]).pvalue
        for name, values in ranks.items()
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sbc", description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="simulations of each design")
    parser.add_argument("--engine", choices=["quadrature", "nutpie"], default="quadrature")
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args())
    if options["runs"] < 20 * BINS:
        parser.error(f"--runs must be at least {20 * BINS}, or the tests have little power.")

    rows, negative_share = {}, {}
    for examples, n in DESIGNS:
        ranks, negative = simulate(examples, n, **options)
        name = f"{examples:,} × {n}"
        rows[name], negative_share[name] = p_values(ranks), negative.mean()
    table = pd.DataFrame(rows).T
    control = min(p_values(simulate(200, 10, copies=2, **options)[0]).values())
    threshold = LEVEL / table.size
    passed = table.min(axis=None) > threshold > control

    print("p-values of uniform ranks, by examples × members")
    print(table.assign(share_with_negative_psi=negative_share).round(3).to_string())
    print(f"Control, every example counted twice: {control:.1e}. Threshold: {threshold:.1e}.")
    print("Passed." if passed else "Failed.")
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
