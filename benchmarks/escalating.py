"""How much `escalate` answers, whether it keeps its promise, and how well `chance` is calibrated.

python -m benchmarks.escalating DATA [--pilots 30] [--seed 1] [--labels 200,1000] [--others]

DATA holds ``pools/`` and ``panels/``. A table of up to 25 members is the population, and a pilot is
drawn from it with replacement. The risk is half of the equal vote's error. MAPIE is run if it is
installed.
"""

import warnings
from functools import cache
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import betaincinv

import bayes_pe as bpe
from benchmarks.runner import parser, rng_for, run_trials, show

MEMBERS, PROB = 25, 0.9
TABLES = (
    *(f"pools/{name}_forest" for name in ("adult", "phoneme", "spambase", "letter")),
    *(f"panels/{name}" for name in ("mmlu_pro", "emotion", "toxicity_judges")),
)


@cache
def table(path):
    return np.load(path)["votes"].astype(np.int8), np.load(path)["truth"].astype(int)


def calibration_error(chance, right):
    """The expected calibration error, in ten equal bins."""
    return np.abs(np.bincount(np.minimum(10 * chance, 9).astype(int), chance - right)).sum() / len(
        right
    )


def learn_then_test(lead, right, risk):
    """The cut of fixed-sequence Clopper–Pearson tests, from the first that could pass."""
    chosen = np.inf
    for cut in np.unique(lead)[::-1]:
        answered, wrong = np.sum(lead >= cut), np.sum(~right[lead >= cut])
        if (1 - risk) ** answered > 1 - PROB:
            continue
        if wrong == answered or betaincinv(wrong + 1, answered - wrong, PROB) > risk:
            break
        chosen = cut
    return chosen


def mapie(lead, right, risk):
    """The cut of MAPIE's control of precision, where to answer is to predict "right"."""
    from mapie.risk_control import BinaryClassificationController, precision

    def predict(x):
        return np.column_stack([1 - x[:, 0], x[:, 0]])

    controller = BinaryClassificationController(
        predict,
        precision,
        1 - risk,
        PROB,
        list_predict_params=np.arange(MEMBERS + 1) / MEMBERS - 1e-9,
    )
    with warnings.catch_warnings(action="ignore"):
        cut = controller.calibrate(lead[:, None], right.astype(int)).best_predict_param
    return np.inf if cut is None else cut


def trial(path, labels, number, seed):
    answers, truth = table(path)
    rng, classes = (
        rng_for(Path(path).name, labels, number, seed),
        max(answers.max(), truth.max()) + 1,
    )
    answers = answers[:, rng.permutation(answers.shape[1])[:MEMBERS]]
    counts = (answers[..., None] == np.arange(classes)).sum(axis=1)
    right = (counts + rng.random(counts.shape)).argmax(axis=1) == truth
    lead = np.diff(np.sort(counts, axis=1)[:, -2:])[:, 0] / answers.shape[1]
    risk, rows = (1 - right.mean()) / 2, rng.integers(len(truth), size=labels)

    def judged(method, answered, right):
        kept = not answered.any() or 1 - right[answered].mean() <= risk
        facts = {"table": Path(path).stem, "labels": labels, "method": method}
        return facts | {"answered": 100 * answered.mean(), "kept": 100.0 * kept}

    votes = bpe.Votes.from_predictions(
        answers[rows], truth[rows], abstain=-1, classes=range(classes)
    )
    result = bpe.escalate(votes, risk, prob=PROB, seed=number)
    out = result.policy.apply(answers)
    answered, ours = ~out["escalated"].to_numpy(), (out["answer"] == truth).to_numpy()
    lower, upper = result.summary().loc["answered", ["lower", "upper"]]
    more = {"held": 100.0 * (lower <= answered.mean() <= upper)}
    more["ece"] = 100 * calibration_error(out["chance"].to_numpy(), ours)
    peers = {"Learn-then-Test": learn_then_test} | ({"MAPIE": mapie} if find_spec("mapie") else {})
    cuts = {name: peer(lead[rows], right[rows], risk) for name, peer in peers.items()}
    return [judged("escalate", answered, ours) | more] + [
        judged(name, lead >= cut, right) for name, cut in cuts.items()
    ]


def main():
    options = parser(__doc__, "escalating", pilots=30)
    options.add_argument("data", type=Path)
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--labels", default="200,1000")
    options.add_argument("--others", action="store_true", help="the tables other than the seven")
    args = options.parse_args()
    paths = [args.data / f"{name}.npz" for name in TABLES]
    if args.others:
        paths = sorted({*args.data.glob("pools/*.npz"), *args.data.glob("panels/*.npz")} - {*paths})
    cells = product(range(args.pilots), map(str, paths), map(int, args.labels.split(",")))
    rows = run_trials(trial, [(path, n, at, args.seed) for at, path, n in cells], args)
    for by in (["labels", "table"], ["labels"]):
        means = rows.groupby([*by, "method"])[["answered", "kept", "held", "ece"]].mean()
        show("Escalation", means.unstack().dropna(axis=1).round(1))


if __name__ == "__main__":
    main()
