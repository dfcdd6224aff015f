"""I drew 8 samples a question. When can I stop sampling, and still match a vote of 32?

Name a file of answers, such as sample_a_model.py writes. Without one, answers are simulated.
The rule is saved as rule.json.
"""

import asyncio
import sys

import numpy as np

import bayes_pe as bpe

ANSWERS = ["42", "41", "24", "7"]
rng = np.random.default_rng(0)


def simulated(questions=200, samples=8):
    """The model writes more on the questions that it is unsure of."""
    chances = rng.dirichlet([0.9, 0.2, 0.1, 0.05], questions)
    answers = [rng.choice(ANSWERS, samples, p=p) for p in chances]
    tokens = rng.poisson(300 + 3000 * (1 - chances.max(axis=1)), (samples, questions)).T
    return bpe.Votes.from_predictions(answers, ["42"] * questions, costs=tokens, anonymous=True)


async def ask_the_model():
    """Stands for one call to your model, and returns its final answer."""
    await asyncio.sleep(0)
    return rng.choice(ANSWERS, p=[0.6, 0.3, 0.05, 0.05])


votes = bpe.read_votes(sys.argv[1]) if len(sys.argv) > 1 else simulated()
rule = bpe.fit(votes, seed=0).stopping_rule(max_size=32, within=0.01, batch=2)
print(rule)
rule.save("rule.json")

# The service needs only the file.
answer, answers = asyncio.run(bpe.load("rule.json").arun(ask_the_model))
print(f"\nA new question: the answer is {answer}, after {len(answers)} samples.")
