"""Do 90% intervals hold on voters of kinds drawn at random, and does a miss come with a warning?

Each trial draws a kind from `benchmarks.voters`, fits one pilot, and forecasts the pilot's size, 8
times it, and the gain between them. Seed 0 is for tuning; report another.
"""

import time

import bayes_pe as bpe
from benchmarks import runner
from benchmarks.voters import Kind

#: A hundredth of a point is below anything printed, and lets a simulated truth of 1 be met.
SLACK = 1e-4


def draw_case(seed, number, simulated=100_000):
    """A kind, a pilot of it, the sizes to forecast, and the true accuracy at each."""
    rng = runner.rng_for("made up", seed, number)
    kind = Kind.at_random(rng)
    votes, sizes = kind.votes(rng), [kind.pilot, 8 * kind.pilot]
    return kind, votes, sizes, kind.accuracies(kind.pilot, 8, rng, simulated)


def judge(kind, votes, sizes, truths, number, **options):
    start = time.perf_counter()
    fit = bpe.fit(votes, engine="hmc", seed=number, **options)
    draws = fit.accuracy(sizes).to_numpy().reshape(-1, 2).T
    kinds = {note.kind for note in fit.notes}
    facts = {name: getattr(kind, name) for name in ("rates", "wrong", "abstaining", "ragged")}
    facts |= {
        "classes": "open" if kind.classes is None else "2" if kind.classes == 2 else "many",
        "examples": "30–299" if kind.examples < 300 else "300–5,000",
        "pilot": str(number),
        "misfit": "misfit" in kinds,
        "converged": "convergence" not in kinds,
        "seconds": time.perf_counter() - start,
    }
    cases = zip(
        ("N", "8N", "gain"),
        (*draws, draws[1] - draws[0]),
        (*truths, truths[1] - truths[0]),
        strict=True,
    )
    return [facts | {"n": n, "truth": truth} | runner.of_draws(own) for n, own, truth in cases]


def trial(seed, number):
    return judge(*draw_case(seed, number), number)


def warnings_and_misses(rows):
    """Shares of the fits, each judged at both sizes."""
    rows = rows[rows["n"] != "gain"]
    miss = runner.miss(rows) - SLACK
    fits = rows.assign(missed=miss > 0, far=miss > rows["upper90"] - rows["lower90"])
    fits = fits.groupby("pilot")[["missed", "far", "misfit", "converged"]].any()
    warned = fits["misfit"] | ~fits["converged"]
    return {
        "miss by more than the width": fits["far"].mean(),
        "do so with no warning": (fits["far"] & ~warned).mean(),
        "raise misfit, of those that hold": fits["misfit"][~fits["missed"]].mean(),
        "pass their diagnostics": fits["converged"].mean(),
    }


def report(rows):
    for trait in ("classes", "rates", "wrong", "abstaining", "ragged", "examples"):
        table = runner.score(rows, [trait, "n"], SLACK)[["cover90", "score"]].unstack()
        runner.show(f"By {trait}", table)
    runner.show("All kinds", runner.score(rows, ["n"], SLACK))
    for name, share in warnings_and_misses(rows).items():
        print(f"Fits that {name}: {share:.1%}")
    print(f"Seconds a fit: median {rows['seconds'].median():.2f}, most {rows['seconds'].max():.1f}")


def main(argv=None):
    parser = runner.parser(__doc__, "made_up", pilots=240)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args(argv)
    report(runner.run_trials(trial, [(args.seed, n) for n in range(args.pilots)], args))


if __name__ == "__main__":
    main()
