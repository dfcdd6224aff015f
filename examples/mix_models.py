"""I drew 8 samples a question from each of three models. Which mix should a budget buy?

Name a file of answers for each model, with their tokens. Without any, answers are simulated.
"""

import sys
from pathlib import Path

import numpy as np

import bayes_pe as bpe

PRICE, BUDGET = 2e-6, 0.05  # dollars a token, and dollars a question


def simulated(questions=200, samples=8):
    """Models that partly share each question's difficulty and its tempting wrong answers."""
    rng, models = np.random.default_rng(0), {}
    shared = rng.dirichlet([1.2, 0.5, 0.2, 0.1], questions)
    for name, skill, tokens in (("small", 0.1, 300), ("medium", 0.4, 700), ("large", 0.7, 2000)):
        chances = [rng.dirichlet(2 * own + [skill, 0.1, 0.1, 0.1]) for own in shared]
        answers = [rng.choice(["42", "41", "24", "7"], samples, p=own) for own in chances]
        models[name] = bpe.Votes.from_predictions(
            answers, ["42"] * questions, costs=tokens, anonymous=True, open_ended=True
        )
    return models


models = {Path(file).stem: bpe.read_votes(file) for file in sys.argv[1:]} or simulated()
mixed = bpe.mix(models, seed=0)
best = mixed.best(budget=BUDGET, prices=PRICE)
print(best, end="\n\n")

doubled = {name: 2 * count for name, count in best.counts.items()}
gain = mixed.accuracy([best.counts, doubled]).diff("composition")
print(f"Twice the budget would add {100 * float(gain.mean()):.1f} points.")
