"""How often do real ensembles' counts follow each component of the flexible model's prior?

Pilots of each ensemble give each component's evidence. The shares are those with the most evidence
over all of them, found by EM with each ensemble counted once. The ensembles are of few kinds, so
each component also gets a few imagined ones.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_pe as bpe
from bayes_pe.models.choice import grouped
from bayes_pe.models.flexible.constants import Constants
from bayes_pe.models.flexible.model import FlexibleModel
from bayes_pe.models.flexible.simple_cases import PLACES
from benchmarks import runner
from benchmarks.plurality import draw_votes
from benchmarks.pools import load_pools

COMPONENTS = [*PLACES, "tilted urn"]
EXAMPLES, MEMBERS = (200, 1000), (8, 25)
IMAGINED = 4
ENSEMBLES = {}


def read_ensembles(data):
    pools = load_pools(data / "pools") | load_pools(data / "panels") | load_pools()
    found = {
        name: bpe.Votes.from_predictions(np.where(votes < 0, None, votes), truth)
        for name, (votes, truth) in pools.items()
    }
    found |= {path.stem: bpe.read_votes(path) for path in sorted(data.glob("files/llm_*.jsonl"))}
    return found


def trial(name, examples, members, number):
    rng, votes = runner.rng_for(name, examples, members, number), ENSEMBLES[name]
    votes = votes.take(rng.choice(len(votes), min(examples, len(votes)), replace=False))
    pilot = draw_votes(votes, min(members, votes.n_members), rng, with_replacement=False)
    tally = grouped(pilot.tally(), "auto", "auto", False)
    model = FlexibleModel(tally, Constants(most_unanswered=np.inf))
    evidence = model.simple_posterior.shares / model.simple_cases.prior_shares
    return [{"ensemble": name} | dict(zip(COMPONENTS, evidence / evidence.sum(), strict=True))]


def main(argv=None):
    parser = runner.parser(__doc__, "prior_shares", pilots=3)
    parser.add_argument("data", type=Path, help="a folder with pools/, panels/ and files/")
    args = parser.parse_args(argv)
    ENSEMBLES.update(read_ensembles(args.data))
    keys = list(product(ENSEMBLES, EXAMPLES, MEMBERS, range(args.pilots)))
    evidence = runner.run_trials(trial, keys, args).set_index("ensemble")
    shares = pd.Series(1 / len(COMPONENTS), COMPONENTS)
    for _ in range(500):
        chances = (evidence * shares).div(evidence @ shares, axis=0).groupby("ensemble").mean()
        shares = (chances.sum() + IMAGINED) / (len(chances) + IMAGINED * len(COMPONENTS))
    runner.show("Each ensemble's mean posterior shares", chances)
    runner.show(f"The prior's shares, from {len(chances)} ensembles", shares)


if __name__ == "__main__":
    main()
