"""What a cascade costs and whether it keeps its promise, and what scores add to `weigh`.

python -m benchmarks.cascading DATA [--pilots 40] [--seed 1] [--only CASE]

DATA holds ``cascades/``. A table is the population, and a pilot is drawn from it with replacement.
A family's samples are shuffled, in the pilot and in each of several copies of the table. Weights
are learned on half of their table and scored on the rest.
"""

from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

import bayes_pe as bpe
from benchmarks.escalating import calibration_error
from benchmarks.runner import parser, rng_for, run_trials, show

WITHIN, COPIES, RISK = 0.02, 10, 0.05
PRICES = {"llama2-13b": 0.2, "gpt-3.5": 1, "gpt-4": 25}
#: Each case's table, the pilot's rows, and what differs from the usual.
CASES = {
    "ladder": ("mmlu_ladder", 1000, {}),
    "ladder, 300 rows": ("mmlu_ladder", 300, {}),
    "ladder, no scores": ("mmlu_ladder", 1000, {"scored": False}),
    "ladder, no truth": ("mmlu_ladder", 1000, {"labelled": False, "within": 0.05}),
    "ladder, a person": ("mmlu_ladder", 1000, {"risk": RISK}),
    "judges": ("pairwise_judges", 300, {}),
    "dates": ("dates", 300, {}),
    "gsm": ("gsm", 300, {}),
}


@cache
def table(folder, name):
    found = dict(np.load(Path(folder, "cascades", f"{name}.npz")))
    if name == "pairwise_judges":
        found |= {"answers": found["votes"], "models": found["members"]}
        found |= {"scores": found["outputs"].max(axis=2), "costs": np.tile([0.2, 1, 25], (500, 1))}
    return found


def members(found, rows, rng, truth, scored):
    """The votes, the options of `cascade`, and the reference's answers."""
    answers = found["answers"]
    best = int(np.argmax(np.mean(answers == found["truth"][:, None], axis=0)))
    extras = {"costs": found["costs"][rows], "scores": found["scores"][rows] if scored else None}
    votes = bpe.Votes.from_predictions(
        answers[rows], truth, members=found["models"], abstain=-1, **extras
    )
    reference = answers[rows, best], found["costs"][rows, best].mean()
    return votes, {"reference": found["models"][best]}, *reference


def families(found, rows, rng, truth, scored):
    samples = {
        str(name): rng.permuted(found["answers"][rows][:, found["model"] == at], axis=1)[:, :16]
        for at, name in enumerate(found["models"])
    }
    reading = {"anonymous": True, "abstain": -1, "open_ended": True}
    votes = {
        name: bpe.Votes.from_predictions(own, truth, **reading) for name, own in samples.items()
    }
    options = {"reference": {"gpt-4": 5}, "costs": {name: PRICES[name] for name in votes}}
    five = bpe.Votes.from_predictions(samples["gpt-4"][:, :5], **reading)
    return votes, options, bpe.Policy().apply(five)["answer"].to_numpy(), 5 * PRICES["gpt-4"]


def cascade_trial(folder, case, number, seed):
    name, size, asked = CASES[case]
    asked = {"scored": True, "labelled": True, "within": WITHIN} | asked
    found, rng = table(folder, name), rng_for(case, number, seed)
    make = families if "model" in found else members
    rows = rng.integers(len(found["truth"]), size=size)
    truth = found["truth"][rows] if asked["labelled"] else None
    votes, options, *_ = make(found, rows, rng, truth, asked["scored"])
    goal = {"risk": RISK} if "risk" in asked else {"within": asked["within"]}
    result = bpe.cascade(votes, **options, **goal, seed=number)

    rows = np.tile(np.arange(len(found["truth"])), COPIES if make is families else 1)
    new, _, reference, full_cost = make(found, rows, rng, None, asked["scored"])
    truth = found["truth"][rows] if asked["labelled"] else reference
    out = result.policy.apply(new)
    right, answered = (out["answer"] == truth).to_numpy(), ~out["escalated"].to_numpy()
    loss = np.mean(reference == truth) - right.mean()
    if "risk" in goal:
        loss = np.sum(~right & answered) / max(answered.sum(), 1)
    figures = {"cost": out["cost"].mean() / full_cost, "kept": 100.0 * (loss <= min(goal.values()))}
    figures |= {"loss or error": 100 * loss, "answered": 100 * answered.mean()}
    figures["ece"] = 100 * calibration_error(out["chance"].to_numpy(), right)
    lower, upper = result.summary().loc["error" if "risk" in goal else "loss", ["lower", "upper"]]
    figures["held"] = 100.0 * (lower - 1e-9 <= loss <= upper + 1e-9)
    return [{"case": case, **figures, "saves little": 100.0 * (not result.worthwhile)}]


def weigh_trial(folder, case, number, seed):
    found, rng = table(folder, "math_verified"), rng_for(case, number, seed)
    answers, truth, scores = (found[name] for name in ("answers", "truth", "scores"))
    if case == "shuffled scores":
        scores = rng.permutation(scores.ravel()).reshape(scores.shape)
    halves = [
        bpe.Votes.from_predictions(
            answers[rows],
            truth[rows],
            scores=scores[rows],
            anonymous=True,
            abstain=-1,
            open_ended=True,
        )
        for rows in np.split(rng.permutation(len(truth)), 2)
    ]
    rows = []
    for pilot, rest in (halves, halves[::-1]):
        result = bpe.weigh(pilot, seed=number)
        given = result.policy.apply(rest)["answer"].astype(str)
        score = np.mean(given == np.array(rest.labels)[rest.truth])
        figures = {"weigh": 100 * score, "plain": 100 * rest.accuracy()}
        rows.append({"case": case, **figures, "scores count": 100.0 * (result.score_slope != 0)})
    return rows


def main():
    options = parser(__doc__, "cascading", pilots=40)
    options.add_argument("data")
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--only", action="append", choices=[*CASES, "scores", "shuffled scores"])
    args = options.parse_args()
    for trial, cases in ((cascade_trial, CASES), (weigh_trial, ("scores", "shuffled scores"))):
        cases = [case for case in cases if case in (args.only or cases)]
        keys = [(args.data, case, at, args.seed) for at, case in product(range(args.pilots), cases)]
        if keys:
            show("Means", run_trials(trial, keys, args).groupby("case", sort=False).mean())


if __name__ == "__main__":
    main()
