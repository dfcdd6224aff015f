"""Ask a cheap model first and a dear one only when unsure, paying for no more calls than that.

The models are made up: each sees a question through its own noise, and says how sure it is.
"""

from collections import Counter
from functools import partial

import numpy as np

import bayes_pe as bpe

rng = np.random.default_rng(0)
NOISES, COSTS = {"small": 1.5, "medium": 0.9, "large": 0.3}, {"small": 1, "medium": 4, "large": 40}
truth = rng.integers(4, size=1500)
questions = rng.gamma(3, 1.2, (1500, 1)) * np.eye(4)[truth] + rng.normal(size=(1500, 4))
calls = Counter()


def ask(model, question):
    """The answer, its tokens and its score."""
    calls[model] += 1
    seen = question + rng.normal(0, NOISES[model], 4)
    return int(seen.argmax()), None, float(seen.max() - np.logaddexp.reduce(seen))


pilot = [[ask(model, question) for model in COSTS] for question in questions[:1000]]
answers, scores = ([[vote[part] for vote in row] for row in pilot] for part in (0, 2))
votes = bpe.Votes.from_predictions(answers, truth[:1000], members=COSTS, scores=scores)
result = bpe.cascade(votes, COSTS, reference="large", within=0.02)
print(result)

calls.clear()
policy = result.policy
given = [policy.run({m: partial(ask, m, own) for m in COSTS}).answer for own in questions[1000:]]
print(f"\nOn 500 new questions it scores {np.mean(given == truth[1000:]):.1%}, with {dict(calls)}.")
