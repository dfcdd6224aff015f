"""What a chosen label is worth, and what unlabelled votes add to random labels and to weights.

python -m benchmarks.few_labels DATA [--pilots 40] [--seed 1] [--only chosen,misled,peers,weights]

DATA holds ``pools/``, ``panels/`` and ``files/``. A table is the population: a pilot is 4,000 of
its rows, drawn with replacement, and the truth is the table's score. In ``misled``, a tenth of the
unanimous votes are made wrong. ``peers`` needs ``ppi-python``, and ``weights`` ``crowd-kit``.
"""

from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

import bayes_pe as bpe
from benchmarks.runner import parser, rng_for, run_trials, show

EXAMPLES, LABELS, MEMBERS = 4000, (50, 150, 300), 25
#: The members at hand need no model, so the quickest will do.
AT_HAND = {"members": "these", "model": "binomial"}


@cache
def table(path):
    """The answers, with −1 for a failed vote and −2 for none, and the truth."""
    if path.endswith(".npz"):
        return np.load(path)["votes"].astype(np.int8), np.load(path)["truth"].astype(int)
    votes = bpe.read_votes(path, truth=path.replace("_label", "_truth"))
    return votes.select(range(votes.n_members)).answers, votes.truth.astype(int)


def votes_of(answers, truth, known=None):
    classes = range(max(answers.max(), truth.max()) + 1)
    given = truth if known is None else np.where(np.isin(range(len(truth)), known), truth, np.nan)
    cast = np.ma.masked_equal(answers, -2)
    return bpe.Votes.from_predictions(cast, given, abstain=-1, classes=classes)


def ensembles(path, rng, misled=False):
    """Two of the same size with no member in common, and the truth."""
    answers, truth = table(path)
    members = rng.permutation(answers.shape[1])
    size = min(MEMBERS, len(members) // 2)
    a, b = answers[:, members[:size]], answers[:, members[size : 2 * size]]
    if misled:
        unanimous = (a == a[:, :1]).all(axis=1) & (a[:, 0] >= 0)
        wrong = (a[:, 0] + 1) % (truth.max() + 1)
        truth = np.where(unanimous, np.where(rng.random(len(a)) < 0.1, wrong, a[:, 0]), truth)
    return a, b, truth


def interval(goal, a, b, sizes):
    if goal == "difference":
        return bpe.compare({"a": a, "b": b}, **AT_HAND).differences().iloc[0]
    fit = bpe.fit(a, **AT_HAND)
    return fit.gain(*sizes) if goal == "size" else fit.summary(sizes[1:]).iloc[0]


def judged(found, truth, **facts):
    held = found["lower"] - 1e-9 <= truth <= found["upper"] + 1e-9
    return facts | {"held": 100 * float(held), "width": 100 * (found["upper"] - found["lower"])}


def chosen_trial(part, path, labels, number, seed):
    rng = rng_for(part, Path(path).name, labels, number, seed)
    a, b, truth = ensembles(path, rng, part == "misled")
    sizes = [max(a.shape[1] // 3, 1), a.shape[1]]
    small, score = votes_of(a, truth).accuracy(sizes)
    truths = {"score": score, "size": score - small}
    truths["difference"] = score - votes_of(b, truth).accuracy()
    rows = rng.integers(len(truth), size=EXAMPLES)
    a, b, truth = a[rows], b[rows], truth[rows]
    blank = {"a": votes_of(a, truth, []), "b": votes_of(b, truth, [])}
    random = [votes_of(own[:labels], truth[:labels]) for own in (a, b)]
    for goal, true in truths.items():
        plan = bpe.choose_labels(blank if goal == "difference" else blank["a"], labels, goal=goal)
        given = plan.labelled(truth[plan.rows])
        chosen = given.values() if goal == "difference" else (given, None)
        facts = {"table": Path(path).stem, "labels": labels, "goal": goal}
        plain = judged(interval(goal, *random, sizes), true)
        facts |= {"random": plain["width"], "random held": plain["held"]}
        facts["said"] = 100 * plan.summary()["width"]["chosen"]
        yield judged(interval(goal, *chosen, sizes), true, **facts)


def peers_trial(part, path, labels, number, seed):
    from ppi_py import ppi_mean_ci

    rng = rng_for(part, Path(path).name, labels, number, seed)
    answers, _, truth = ensembles(path, rng)
    true, size = votes_of(answers, truth).accuracy(), [answers.shape[1]] * 2
    rows = rng.integers(len(truth), size=EXAMPLES)
    answers, truth = answers[rows], truth[rows]
    counts = (answers[..., None] == np.arange(max(answers.max(), truth.max()) + 1)).sum(axis=1)
    leads = (counts == counts.max(axis=1, keepdims=True)) & (counts > 0)
    credit = leads[np.arange(EXAMPLES), truth] / np.maximum(leads.sum(axis=1), 1)
    guess = counts.max(axis=1) / answers.shape[1]
    lower, upper = ppi_mean_ci(credit[:labels], guess[:labels], guess[labels:], alpha=0.1)
    plan = bpe.choose_labels(votes_of(answers, truth, []), labels)
    found = {
        "labels alone": interval("score", votes_of(answers[:labels], truth[:labels]), None, size),
        "ours": interval("score", votes_of(answers, truth, range(labels)), None, size),
        "PPI++": {"lower": lower.item(), "upper": upper.item()},
        "ours, chosen": interval("score", plan.labelled(truth[plan.rows]), None, size),
        "active": active(credit, guess, labels, rng),
    }
    for method, own in found.items():
        yield judged(own, true, table=Path(path).stem, labels=labels, method=method)


def active(credit, guess, labels, rng):
    """Active inference (Zrnic and Candès, 2024), with half spread evenly and power tuning."""
    doubt = np.sqrt(guess * (1 - guess))
    chance = np.minimum(labels / len(guess) * (doubt / (doubt.mean() + 1e-12) + 1) / 2, 1)
    inverse = (rng.random(len(guess)) < chance) / chance
    odds = 1 / chance - 1
    power = np.clip((inverse * credit * guess) @ odds / (guess**2 @ odds), 0, 1)
    terms = power * guess + (credit - power * guess) * inverse
    half = ndtri(0.95) * terms.std() / np.sqrt(len(terms))
    return {"lower": terms.mean() - half, "upper": terms.mean() + half}


def weights_trial(part, path, labels, number, seed):
    from crowdkit.aggregation import DawidSkene

    answers, truth = table(path)
    rng = rng_for(part, Path(path).name, labels, number, seed)
    rows = rng.permutation(len(truth))[:EXAMPLES]
    answers, truth = answers[rows], truth[rows]
    rest = np.ma.masked_equal(answers[labels:], -2)

    def score(given):
        return 100 * np.mean(np.asarray(given) == truth[labels:])

    result = bpe.weigh(votes_of(answers, truth, range(labels)))
    alone = bpe.weigh(votes_of(answers, truth).take(slice(labels)))
    task, worker = np.nonzero(answers >= 0)
    long = pd.DataFrame({"task": task, "worker": worker, "label": answers[task, worker]})
    rival = DawidSkene(30).fit_predict(long, true_labels=pd.Series(truth[:labels]))
    scores = {"weigh": score(result.predict(rest)), "labels alone": score(alone.predict(rest))}
    scores["Dawid–Skene"] = score(rival.reindex(range(labels, len(truth))))
    found = result.summary().loc[result.to_dict()["deployed"]]
    yield judged(found, scores["weigh"] / 100, table=Path(path).stem, **scores)


def trial(part, *key):
    trials = {"peers": peers_trial, "weights": weights_trial}
    return list(trials.get(part, chosen_trial)(part, *key))


def show_chosen(title, rows):
    figures = ["held", "width", "random", "random held", "said"]
    cells = rows.groupby(["goal", "labels", "table"])[figures].mean()
    cells["worth"] = 2 * np.log(cells["random"] / cells["width"])
    cells["said ÷ width"] = np.log(cells["said"] / cells["width"])
    for by in (["goal", "labels"], ["goal", "table"], ["goal"]):
        means = cells.groupby(by)[["held", "random held", "worth", "said ÷ width"]].mean()
        show(title, means.apply(lambda own: own if "held" in own.name else np.exp(own)))


def show_peers(title, rows):
    cells = rows.groupby(["labels", "table", "method"])[["held", "width"]].mean().unstack()
    ratios = np.log(cells["width"].div(cells["width"]["PPI++"], axis=0))
    show(f"{title}: width ÷ PPI++'s", np.exp(ratios.groupby("labels").mean()))
    show(f"{title}: held", cells["held"].groupby("labels").mean())
    show(f"{title}: held on the worst table", cells["held"].groupby("table").mean().min())


def show_weights(title, rows):
    means = rows.groupby("table").mean()
    show(title, pd.concat([means, means.mean().to_frame("mean").T]))


def main():
    options = parser(__doc__, "few_labels", pilots=40)
    options.add_argument("data", type=Path)
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--only", default="chosen,misled,peers,weights")
    args = options.parse_args()
    pools, panels, crowds = (
        sorted(map(str, args.data.glob(pattern)))
        for pattern in ("pools/*.npz", "panels/*.npz", "files/crowd_*_label.csv")
    )
    for part in args.only.split(","):
        paths, labels = (panels + crowds, [100]) if part == "weights" else (pools + panels, LABELS)
        keys = list(product([part], paths, labels, range(args.pilots), [args.seed]))
        shown = {"peers": show_peers, "weights": show_weights}.get(part, show_chosen)
        shown(part, run_trials(trial, keys, args))


if __name__ == "__main__":
    main()
