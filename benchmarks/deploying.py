"""Whether the vote that is deployed keeps what was forecast, and how quickly it is cast.

python -m benchmarks.deploying DATA [--pilots 40] [--only panels,choices,wrapper,speed]

DATA holds ``panels/`` and ``tabular/``. A decision is made on a pilot of 1,000 rows, and its policy
is applied to the rest of the panel, whose columns are shuffled. ``choices`` is ``panels``
without the stopping rule, which takes most of the time.
"""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_pe as bpe
from bayes_pe.decisions.stop.choose import is_panel
from bayes_pe.votes.observed import pattern_credit
from benchmarks.runner import parser, rng_for, run_trials, seconds, show

PILOT, WITHIN, TRAINING = 1000, 0.005, 4000
#: The rest is voted on this many times, under other ids, to average over the orders and the ties.
REPEATS = 8


@cache
def panel(path):
    saved = np.load(path)
    return pd.DataFrame(saved["votes"], columns=saved["members"]), saved["truth"]


def credit(policy, table, truth, rng):
    """Each example's share of right answers, and the mean cost."""
    repeated = pd.concat([table[rng.permutation(table.columns)]] * REPEATS, ignore_index=True)
    found = policy.apply(repeated)
    right = found["answer"].to_numpy().reshape(REPEATS, -1) == truth
    return right.mean(axis=0), found["cost"].mean()


def equal_credit(table, truth):
    votes = bpe.Votes.from_predictions(table, truth, abstain=-1)
    return pattern_credit(votes.tally(), bpe.Rule())[votes.counted.pattern, 0]


def holds(row, right):
    """Whether the interval holds the rest's score; and its chance to, were the rest endless."""
    width, noise = (row["upper"] - row["lower"]) / 3.29, right.std() / np.sqrt(len(right))
    spread = np.hypot(width, noise) / width
    ends = (row[["lower", "upper"]] - row["mean"]) * spread + row["mean"]
    return {
        "holds": float(row["lower"] <= right.mean() <= row["upper"]),
        "with the rest's noise": float(ends["lower"] <= right.mean() <= ends["upper"]),
        "bias": row["mean"] - right.mean(),
    }


def stopping(votes, new, truth, number, rng):
    # A rule for unlike members is the same under any model, so the quickest will do.
    fit = bpe.fit(votes, "binomial", seed=number)
    these = is_panel(fit._study, votes.n_members)
    rule = (fit if these else bpe.fit(votes, seed=number)).stopping_rule(votes.n_members, WITHIN)
    right, cost = credit(rule.policy, new, truth, rng)
    loss = bpe.Votes.from_predictions(new, truth, abstain=-1).accuracy() - right.mean()
    found = {"holds": float(loss <= WITHIN), "loss": loss, "asked": cost / votes.n_members}
    return found | {"for these members": float(these)}


def panel_trial(path, number, stop):
    rng, (table, truth) = rng_for("deploying", Path(path).name, number), panel(path)
    pilot, rest = np.split(rng.permutation(len(truth)), [PILOT])
    votes = bpe.Votes.from_predictions(table.iloc[pilot], truth[pilot], abstain=-1)
    new, truth = table.iloc[rest], truth[rest]
    rows = {"stop": stopping(votes, new, truth, number, rng)} if stop else {}

    pruned, weighed = bpe.prune(votes, seed=number), bpe.weigh(votes, seed=number)
    forecasts = {
        "prune": (pruned.policy, pd.Series(pruned.recommended.row(0.9))),
        "weigh": (weighed.policy, weighed.summary().loc[weighed.to_dict()["deployed"]]),
    }
    for name, (policy, row) in forecasts.items():
        rows[name] = holds(row, credit(policy, new, truth, rng)[0])
    # The equal vote chose nothing, so it shows what a finite rest leaves of any interval's 90%.
    rows["equal vote"] = holds(weighed.summary().loc["equal"], equal_credit(new, truth))
    return [{"table": Path(path).stem, "decision": name} | row for name, row in rows.items()]


def wrapper_trial(path, number):
    from sklearn.ensemble import RandomForestClassifier

    rng, X = rng_for("wrapper", Path(path).name, number), pd.read_csv(path)
    y = X.pop("label")
    train, test = np.split(rng.permutation(len(y)), [min(TRAINING, 2 * len(y) // 3)])
    sized = bpe.SizedVotingClassifier(RandomForestClassifier(100), random_state=number)
    whole = RandomForestClassifier(100, random_state=number)
    scores = [
        model.fit(X.iloc[train], y.iloc[train]).score(X.iloc[test], y.iloc[test])
        for model in (whole, sized)
    ]
    found = {
        "loss": 100 * (scores[0] - scores[1]),
        "trees": sized.size_,
        "refitted": 1.0 * sized.refitted_,
    }
    return [{"table": Path(path).name.partition(".")[0]} | found]


def trial(kind, path, number):
    if kind == "wrapper":
        return wrapper_trial(path, number)
    return panel_trial(path, number, stop=kind == "panels")


def speed():
    """A million rows of 25 members, against a script that only counts."""
    rng, rows = np.random.default_rng(0), {}
    for classes, weighted in ((2, False), (2, True), (4, False), (10, False), (10, True)):
        truth = rng.integers(classes, size=(1_000_000, 1))
        guesses = rng.integers(classes, size=(len(truth), 25))
        answers = np.where(rng.random(guesses.shape) < 0.3, truth, guesses)
        weights = rng.random(25) if weighted else np.ones(25)
        frame = pd.DataFrame(answers).add_prefix("judge_")
        policy = bpe.weigh(bpe.Votes.from_predictions(frame[:500], truth[:500]), weights).policy

        def script(answers=answers, classes=classes, weights=weights, weighted=weighted):
            cells = answers + classes * np.arange(len(answers))[:, None]
            each = np.tile(weights, len(answers)) if weighted else None
            totals = np.bincount(cells.ravel(), each, classes * len(answers))
            return totals.reshape(-1, classes).argmax(axis=1)

        baseline = seconds(script, 3)
        rows[classes, weighted] = {"script (s)": baseline} | {
            f"{name} / script": seconds(lambda t=table, p=policy: p.apply(t), 3) / baseline
            for name, table in (("array", answers), ("frame", frame))
        }
    show("apply, by classes and weights", pd.DataFrame(rows).T)


def main(argv=None):
    made = parser(__doc__, "deploying", pilots=40)
    made.add_argument("data", type=Path)
    made.add_argument("--only", default="panels,wrapper,speed")
    args = made.parse_args(argv)
    warnings.simplefilter("ignore", bpe.BayesPEWarning)
    patterns = {"panels": "panels/*.npz", "choices": "panels/*.npz", "wrapper": "tabular/*.csv.gz"}
    for kind in args.only.split(","):
        if kind == "speed":
            speed()
            continue
        paths = sorted(map(str, args.data.glob(patterns[kind])))
        keys = [(kind, path, number) for number in range(args.pilots) for path in paths]
        rows = run_trials(trial, keys, args)
        if kind == "wrapper":
            table = rows.groupby("table").agg(
                {"loss": ["mean", "sem"], "trees": ["mean", "max"], "refitted": "mean"}
            )
            show("SizedVotingClassifier against 100 trees on all the rows (loss in points)", table)
            continue
        for decision, own in rows.groupby("decision"):
            table = 100 * own.dropna(axis=1).drop(columns="decision").groupby("table").mean()
            table.loc["mean"] = table.mean()
            show(f"{decision}, in percent and points", table)


if __name__ == "__main__":
    main()
