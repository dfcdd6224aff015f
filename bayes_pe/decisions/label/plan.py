"""Drawing the examples to label."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from bayes_pe.arguments import check_choice, check_seed, check_sizes, check_whole
from bayes_pe.decisions.label.examples import Examples
from bayes_pe.decisions.label.question import Question, Slots
from bayes_pe.decisions.label.strata import Spread, allocate, stratify
from bayes_pe.decisions.label.truths import guesses
from bayes_pe.errors import InputError
from bayes_pe.metrics.metric import Metric
from bayes_pe.notes import Note
from bayes_pe.seeds import stream
from bayes_pe.votes.observed import agreed, make_rule
from bayes_pe.votes.table import Votes

#: Of very many examples, a random few are enough to choose from: this many, or so many a label.
_CANDIDATES, _FOR_EACH_LABEL = 20_000, 20
#: The name of an ensemble that is given alone.
ALONE = "votes"


@dataclass(frozen=True, eq=False)
class Labelling:
    """A plan. Its rows are the `new` examples in the order to label them, and then the labelled.

    Attributes
    ----------
    given : Votes, or mapping of name to Votes
    examples, places : ndarray of int, (row,)
        Positions in `Examples`, and among the rows that the first ensemble was given.
    truths : ndarray of str, (row,)
    stratum, size : ndarray, (row,)
        As in `DesignCell`. `total` is the number of all the examples.
    lead : ndarray, (row,)
        The leading answer's share of the votes.
    errors : ndarray, (2, guess)
        The answer's standard error from these labels, and from as many random ones.
    """

    given: Votes | Mapping[str, Votes]
    question: Question
    new: int
    examples: NDArray[np.intp]
    places: NDArray[np.intp]
    truths: NDArray[Any]
    stratum: NDArray[np.intp]
    size: NDArray[np.float64]
    total: int
    lead: NDArray[np.float64]
    errors: NDArray[np.float64]
    seed: int
    notes: tuple[Note, ...]

    @property
    def ensembles(self) -> Mapping[str, Votes]:
        return {ALONE: self.given} if isinstance(self.given, Votes) else self.given

    @property
    def worth(self) -> float:
        """How many random labels each of these is expected to be worth."""
        chosen, random = np.median(self.errors, axis=1) + 1e-12
        return float((random / chosen) ** 2)

    def widths(self, ci_prob: float) -> pd.DataFrame:
        widths = 2 * ndtri((1 + ci_prob) / 2) * self.errors
        columns = np.median(widths, axis=1), widths.min(axis=1), widths.max(axis=1)
        index = pd.Index(["chosen", "random"], name="labels")
        return pd.DataFrame(dict(zip(("width", "lower", "upper"), columns, strict=True)), index)

    def strata(self) -> pd.DataFrame:
        """The closest votes first."""
        new = np.arange(len(self.stratum)) < self.new
        rows = pd.DataFrame({"examples": self.size, "lead": self.lead, "new": new, "known": ~new})
        how = {"examples": "first", "lead": "mean", "new": "sum", "known": "sum"}
        table = rows.groupby(pd.Index(self.stratum, name="stratum")).agg(how).sort_values("lead")
        return table.assign(chance=(table["new"] + table["known"]) / table["examples"])


def choose(
    given: Any, n: Any, goal: Any, sizes: Any, metric: Any, seed: Any, **rule: Any
) -> Labelling:
    """See `bayes_pe.choose_labels`."""
    several = isinstance(given, Mapping)
    if several and not given:
        raise InputError("Give votes, or a mapping of two or more names to votes.")
    ensembles = {str(name): votes for name, votes in given.items()} if several else {ALONE: given}
    examples, seed = Examples.of(ensembles), check_seed(seed)
    question = _question(examples.tables, goal, sizes, metric, rule)
    known, rng = examples.truths != "", stream(seed, "labels")
    free, n = np.flatnonzero(~known), check_whole(n, "n", least=2)
    if n > len(free):
        raise InputError.of(
            "n", f"is {n:,}, but only {len(free):,} examples have no label. Ask for no more."
        )
    # The candidates are in a random order, so a stratum's first few are a random sample of it.
    candidates = rng.permutation(free)[: max(_CANDIDATES, _FOR_EACH_LABEL * n)]
    rows = np.concatenate([candidates, np.flatnonzero(known)])
    known, chances = known[rows], examples.chances[rows]
    stands_for = np.where(known, 1, len(free) / len(candidates))
    own = examples.tables[0].weights
    weights = stands_for * (1 if own is None else own[examples.rows[0, rows]])

    slots = Slots.of(examples, rows)
    tables = guesses(slots, weights / np.nan_to_num(chances, nan=1))
    mean = np.mean(tables, axis=0)
    contributions = question.contributions(slots, mean * weights[:, None] / weights.sum())
    spread = Spread.of(weights, contributions, mean)

    notes = _notes(ensembles, contributions)
    at_random = np.isnan(chances).all() and not any(note.code == _NOT_RANDOM for note in notes)
    # Random labels are random in every stratum too. Any others keep strata of their own.
    pooled = np.full(len(rows), True) if at_random else ~known
    part = Spread(weights[pooled] / weights[pooled].sum(), *_of_rows(spread, pooled))
    stratum = np.zeros(len(rows), np.intp)
    stratum[pooled] = stratify(part, n if n < 24 else n + int(known[pooled].sum()) // 2)
    wanted = allocate(part, stratum[pooled], known[pooled], n)
    new = _first_of_each(stratum[: len(candidates)], wanted, rng)
    size = np.bincount(stratum[pooled], stands_for[pooled])[stratum]

    labels = np.bincount(stratum[pooled], known[pooled]) + wanted
    if not labels.all():
        raise InputError.of("n", f"is {n:,}, which leaves some examples no chance. Ask for more.")
    spreads = [Spread.of(weights, contributions, table) for table in tables]
    share = weights[pooled].sum() / weights.sum()
    chosen = share * np.array(
        [
            Spread(part.weights, *_of_rows(each, pooled)).error(
                stratum[pooled], labels, len(examples)
            )
            for each in spreads
        ]
    )
    if not at_random:
        earlier = np.unique(np.nan_to_num(chances[known], nan=1), return_inverse=True)[1]
        stratum[known] = stratum.max() + 1 + earlier
        kept, chosen = _with_earlier(spreads, known, chances, chosen)
        counts = np.bincount(earlier)[earlier]
        size[known] = counts * (kept / np.nan_to_num(chances[known], nan=1) + 1 - kept)
        size[~known] *= 1 - kept
    everywhere = np.zeros(len(rows), np.intp), np.array([n + known.sum()]), len(examples)
    picked = np.concatenate([new, np.flatnonzero(known)])
    return Labelling(
        given=dict(ensembles) if several else given,
        question=question,
        new=n,
        examples=rows[picked],
        places=examples.places[rows[picked]],
        truths=examples.truths[rows[picked]],
        stratum=stratum[picked] + 1,
        size=size[picked].round(4),
        total=len(examples),
        lead=slots.shares[picked].max(axis=1),
        errors=np.array([chosen, [each.error(*everywhere) for each in spreads]]),
        seed=seed,
        notes=tuple(notes),
    )


def _of_rows(spread: Spread, rows: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[Any]]:
    return spread.mean[:, rows], spread.variance[:, rows]


def _with_earlier(
    spreads: list[Spread], known: NDArray[np.bool_], chances: NDArray[Any], errors: NDArray[Any]
) -> tuple[float, NDArray[np.float64]]:
    """How much of the answer an earlier plan keeps, and the errors of both together.

    Its labels give one fair answer. The new ones give another, in which the earlier stand only for
    themselves. The two are weighed by their precision. Labels of no known design keep nothing.
    """
    if np.isnan(chances).all():
        return 0.0, errors
    variances = np.array(
        [np.max(s.variance[:, known] @ (s.weights / chances)[known] ** 2) for s in spreads]
    )
    kept = float(np.median(errors**2 / (errors**2 + variances + 1e-300)).clip(0.05, 0.95))
    return kept, np.sqrt(kept**2 * variances + (1 - kept) ** 2 * errors**2)


def _first_of_each(
    stratum: NDArray[np.intp], wanted: NDArray[np.intp], rng: np.random.Generator
) -> NDArray[np.intp]:
    """So many of each stratum, in an order whose every start is a smaller plan."""
    rank = pd.Series(stratum).groupby(stratum).cumcount().to_numpy()
    rows = np.flatnonzero(rank < wanted[stratum])
    turn = (rank[rows] + rng.random(len(rows))) / wanted[stratum[rows]]
    return rows[np.lexsort([turn, np.minimum(rank[rows], 2)])]


def _question(
    tables: list[Votes], goal: Any, sizes: Any, metric: Any, options: Mapping[str, Any]
) -> Question:
    first, several = tables[0], len(tables) > 1
    goal = goal or ("difference" if several else "score" if sizes is None else "size")
    check_choice(goal, "goal", ("difference",) if several else ("score", "size"))
    metric, rule = agreed(Metric.parse(metric), make_rule(first.kind, **options))
    if metric.rule is not None or rule.soft:
        raise InputError(
            "Labels are planned for a score of the hard vote's answer. They serve for any other "
            "score too, so leave metric= and rule= out."
        )
    if goal != "size":
        if sizes is not None:
            raise InputError.of("sizes", "is for goal='size'. Other votes are taken as cast.")
        return Question(goal, metric, rule)
    most = first.tally().max_votes
    sizes = np.unique([max(most // 3, 1), most] if sizes is None else check_sizes(sizes))
    if len(sizes) != 2 or sizes[1] > most:
        raise InputError.of(
            "sizes", f"must be two different sizes, of at most the {most:,} votes on an example."
        )
    return Question(goal, metric, rule, tuple(sizes.tolist()))


_NOT_RANDOM = "labels_not_random"


def _notes(ensembles: Mapping[str, Votes], contributions: NDArray[Any]) -> list[Note]:
    notes = []
    if any(votes.has_truth and votes.tally().labels_differ for votes in ensembles.values()):
        message = "The labels so far are not a random sample, so they stand only for themselves."
        notes.append(Note(_NOT_RANDOM, message, "info"))
    if any(votes.clusters is not None for votes in ensembles.values()):
        message = "The width leaves out that examples come in clusters, which may widen it."
        notes.append(Note("clusters_widen", message, "decision"))
    if not contributions.any():
        message = (
            "The votes give the same answer on every example, so no label can tell them apart."
        )
        notes.append(Note("same_answers", message, "decision"))
    return notes
