"""How good the learned weights are, whether their interval holds, and how long they take.

python -m benchmarks.weighing DATA [--pilots 60] [--only panels,few,crowds,own,speed]

DATA holds ``panels/``, ``files/`` and ``tabular/``. Weights are learned on some rows and scored on
the rest. ``few`` tries the advice of `weigh` and `prune` on few labels. The crowds need
``crowd-kit``.
"""

from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logsumexp

import bayes_pe as bpe
from benchmarks.runner import parser, rng_for, run_trials, seconds, show

ROWS, FEW_ROWS, CROWDS = (200, 1000), (50, 200), ("rte", "dog", "web")
METHODS = ["equal", "best one", "Caruana", "prototype", "weigh"]


@cache
def panel(path):
    """Each vote as one-hot (example, member, class), and the votes."""
    saved = trained_panel(path) if path.endswith(".csv.gz") else np.load(path)
    answers, truth = saved["votes"].astype(int), saved["truth"].astype(int)
    classes = np.arange(max(answers.max(), truth.max()) + 1)
    votes = bpe.Votes.from_predictions(answers, truth, abstain=-1, classes=classes)
    return (answers[..., None] == classes).astype(np.int8), votes


def trained_panel(path):
    """Nine unlike classifiers, trained on 600 rows of a table and voting on up to 5,000 others."""
    from sklearn import discriminant_analysis, ensemble, linear_model, naive_bayes, neighbors, svm
    from sklearn.preprocessing import scale
    from sklearn.tree import DecisionTreeClassifier

    table = pd.read_csv(path).sample(frac=1, random_state=0)[:5600]
    y = pd.factorize(table.pop("label"))[0]
    X = scale(table.to_numpy(float))
    members = [
        linear_model.LogisticRegression(max_iter=1000),
        discriminant_analysis.LinearDiscriminantAnalysis(),
        naive_bayes.GaussianNB(),
        neighbors.KNeighborsClassifier(1),
        neighbors.KNeighborsClassifier(25),
        svm.SVC(),
        DecisionTreeClassifier(max_depth=2, random_state=0),
        DecisionTreeClassifier(random_state=0),
        ensemble.RandomForestClassifier(30, random_state=0),
    ]
    answers = [member.fit(X[:600], y[:600]).predict(X[600:]) for member in members]
    return {"votes": np.transpose(answers), "truth": y[600:]}


def credit(totals, truth):
    """From totals as (example, ..., class). Ties are split, and no vote is wrong."""
    leads = (totals >= totals.max(axis=-1, keepdims=True) - 1e-9) & (totals > 0)
    return leads[np.arange(len(truth)), ..., truth] / np.maximum(leads.sum(axis=-1), 1)


def caruana(said, truth, steps=25):
    """Forward selection with replacement (Caruana et al., 2004)."""
    weights, totals = np.zeros(said.shape[1]), 0 * said[:, :1]
    for _ in range(steps):
        member = credit(totals + said, truth).sum(axis=0).argmax()
        weights[member] += 1
        totals += said[:, [member]]
    return weights


def prototype(said, truth):
    """The mode of the same likelihood, under a normal prior around scaled log-odds."""
    right = said[np.arange(len(truth)), :, truth].sum(axis=0)
    odds = (right + 0.5) / (said.sum(axis=(0, 2)) - right + 0.5) * (said.shape[2] - 1)
    centre, table = np.log(odds).clip(min=0), said.swapaxes(1, 2).astype(float)
    centre *= 3 / centre.sum()

    def loss(weights):
        totals = table @ weights
        whole = logsumexp(totals, axis=1, keepdims=True)
        slope = np.tensordot(np.exp(totals - whole), table) - right + 4 * (weights - centre)
        return whole.sum() - right @ weights + 2 * np.sum((weights - centre) ** 2), slope

    return minimize(loss, centre, jac=True, bounds=[(0, None)] * len(centre)).x


def panel_trial(path, rows, pilot):
    said, votes = panel(path)
    order = rng_for("weighing", Path(path).name, rows, pilot).permutation(len(votes))
    seen, rest = order[:rows], order[rows:]
    result = bpe.weigh(votes.take(seen), seed=pilot)
    known, members = (said[seen], votes.truth[seen]), np.eye(votes.n_members)
    weights = {
        "equal": members.sum(axis=0),
        "best one": members[credit(*known).sum(axis=0).argmax()],
        "Caruana": caruana(*known),
        "prototype": prototype(*known),
        "weigh": result.weights.to_numpy(),
    }
    true = {name: credit(w @ said[rest], votes.truth[rest]).mean() for name, w in weights.items()}
    row = result.summary().loc["weighted"]
    # The rest is a finite sample too; "net" allows for its own noise.
    reach = (row[["lower", "upper"]].to_numpy() - row["mean"]) * np.sqrt(1 + rows / len(rest))
    miss = true["weigh"] - row["mean"]
    found = {"uncorrected": row["uncorrected"] - true["weigh"], "bias": -miss}
    found |= {"holds": row["lower"] <= true["weigh"] <= row["upper"]}
    found |= {"net": reach[0] <= miss <= reach[1]}
    return [{"panel": Path(path).name.split(".")[0], "rows": rows, **true, **found}]


def panels(title, paths, args):
    keys = [(str(path), n, pilot) for path in paths for n in ROWS for pilot in range(args.pilots)]
    for rows, trials in run_trials(panel_trial, keys, args).groupby("rows"):
        trials = trials.drop(columns="rows").set_index("panel").astype(float)
        table = 100 * trials.groupby("panel").mean()
        table.insert(5, "over best of 3", table["weigh"] - table[METHODS[:3]].max(axis=1))
        table.loc["mean"] = table.mean()
        errors = 100 * trials.assign(lead=trials["weigh"] - trials["prototype"]).sem()
        show(f"{title}, learned on {rows:,} rows (%)", table)
        print("Standard errors:", errors[["lead", "bias", "holds"]].round(2).to_dict())


def few_trial(kind, path, rows, pilot):
    """The rows are drawn with replacement, so the whole panel's score is the truth."""
    said, votes = panel(path)
    seen = votes.take(rng_for(kind, Path(path).name, rows, pilot).integers(len(votes), size=rows))
    weighed, pruned = bpe.weigh(seen, seed=pilot), bpe.prune(seen, seed=pilot)
    table, kept = weighed.summary(), pruned.recommended
    equal_error = table.loc["equal", "mean"] - votes.accuracy()
    choices = {
        name: (table.loc[name], weighed._decision.weights_of(name), weighed.recommended == name)
        for name in ("best", "weighted")
    }
    is_kept = np.isin(np.arange(votes.n_members), kept.members)
    choices["pruned"] = kept.row(0.9), 1.0 * is_kept, kept.selected
    found = []
    for name, (row, weights, advised) in choices.items():
        true = credit(weights @ said, votes.truth).mean()
        flattery = row["mean"] - true - equal_error
        found.append(
            {"vote": name, "rows": rows, "panel": Path(path).stem}
            | {"lead's bias": flattery, "lead's error": abs(flattery)}
            | {"holds": float(row["lower"] <= true <= row["upper"]), "advised": float(advised)}
            | {"bias when advised": flattery if advised else np.nan}
        )
    return found


def few_labels(args):
    paths = sorted(map(str, args.data.glob("panels/*.npz")))
    # The word keeps these trials apart from the panels' in the file of results.
    keys = [("few", *key) for key in product(paths, FEW_ROWS, range(args.pilots))]
    trials = run_trials(few_trial, keys, args)
    show("By panel (%)", 100 * trials.groupby(["vote", "rows", "panel"]).mean())
    show("All panels (%)", 100 * trials.drop(columns="panel").groupby(["vote", "rows"]).mean())


def crowd_trial(folder, name, pilot):
    from crowdkit.aggregation import DawidSkene

    labels, truth = (
        pd.read_csv(f"{folder}/crowd_{name}_{part}.csv") for part in ("label", "truth")
    )
    labels.columns, truth = ["task", "worker", "label"], truth.set_index(truth.columns[0]).squeeze()
    wide = labels.pivot_table("label", "task", "worker", "first").loc[truth.index]
    order = rng_for("weighing", name, pilot).permutation(truth.index)
    seen, rest = order[: len(order) // 3], order[len(order) // 3 :]
    known, new = (
        bpe.Votes.from_predictions(wide.loc[rows], truth[rows], missing="absent")
        for rows in (seen, rest)
    )
    result = bpe.weigh(known, seed=pilot)
    row, true = (
        result.summary().loc["weighted"],
        np.mean(result.predict(wide.loc[rest], vote="weighted") == truth[rest]),
    )
    inferred = DawidSkene(n_iter=100).fit(labels, truth[seen]).labels_
    found = {"majority": new.accuracy(), "Dawid–Skene": np.mean(inferred[rest] == truth[rest])}
    found |= {"weigh": true, "bias": row["mean"] - true}
    return [{"crowd": name, **found, "holds": float(row["lower"] <= true <= row["upper"])}]


def crowds(args):
    keys = [(str(args.data / "files"), c, pilot) for c in CROWDS for pilot in range(args.pilots)]
    table = 100 * run_trials(crowd_trial, keys, args).groupby("crowd").mean()
    show("Crowds, with the truth of a third of the items (%)", table)


def speed():
    rng, table = np.random.default_rng(0), {}
    for classes in (2, 4):
        truth = rng.integers(classes, size=(10_000, 1))
        knows = rng.random((10_000, 100)) < rng.beta(3, 2, truth.shape) * rng.uniform(0.3, 1, 100)
        answers = np.where(knows, truth, rng.integers(classes, size=knows.shape))
        votes = bpe.Votes.from_predictions(answers, truth)
        # A copy of the votes has no cached tally.
        table[f"{classes} classes"] = {
            "prune": seconds(lambda v=votes: bpe.prune(replace(v)).summary(), 3),
            "weigh": seconds(lambda v=votes: bpe.weigh(replace(v)).summary(), 3),
            "with its members": seconds(lambda v=votes: bpe.weigh(replace(v)).members(), 3),
            "with its posterior": seconds(lambda v=votes: bpe.weigh(replace(v)).idata, 1),
        }
    table = pd.DataFrame(table)
    show("10,000 examples × 100 members, in seconds", table)
    show("As multiples of prune", table / table.loc["prune"])


def main():
    made = parser(__doc__, "weighing", pilots=60)
    made.add_argument("data", type=Path)
    made.add_argument("--only", default="panels,few,crowds,own,speed")
    args = made.parse_args()
    parts = {
        "panels": lambda: panels("Panels", sorted(args.data.glob("panels/*.npz")), args),
        "few": lambda: few_labels(args),
        "crowds": lambda: crowds(args),
        "own": lambda: panels("Trained panels", sorted(args.data.glob("tabular/*.csv.gz")), args),
        "speed": speed,
    }
    for part in args.only.split(","):
        parts[part]()


if __name__ == "__main__":
    main()
