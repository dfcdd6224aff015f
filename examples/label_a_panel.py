"""From two panels of judges and no labels to a choice between them that can be defended.

The judges are made up, so that the answer can be checked against the truth of every example.
"""

import numpy as np
import pandas as pd

import bayes_pe as bpe

rng = np.random.default_rng(0)
grades = np.array(["poor", "fair", "good"])
truth = rng.integers(3, size=5000)
# Something in each example misleads every judge in the same way.
appeal = 2.2 * np.eye(3)[truth] + rng.normal(size=(len(truth), 3))


def panel(name, noise, judges=5):
    seen = appeal + rng.normal(0, noise, (judges, *appeal.shape))
    table = pd.DataFrame(grades[seen.argmax(axis=2).T]).add_prefix(f"{name}_")
    return bpe.Votes.from_predictions(table)


panels = {"cheap": panel("cheap", 1.8), "dear": panel("dear", 0.6)}

print("With no labels, the votes show only how settled an answer is.")
print(bpe.fit(panels["cheap"], metric="stability").summary([5, 15, 45]).round(3), end="\n\n")

plan = bpe.choose_labels(panels, n=150)
print(plan, end="\n\n")

# In practice, plan.write("to_label.csv") gives a person a sheet to fill in.
labelled = plan.labelled(grades[truth[plan.rows]])
comparison = bpe.compare(labelled, members="these")
print(comparison, end="\n\n")

answers = {name: bpe.Policy().apply(votes)["answer"] for name, votes in panels.items()}
for name, given in answers.items():
    print(f"On all {len(truth):,} examples, {name} scores {np.mean(given == grades[truth]):.1%}.")
