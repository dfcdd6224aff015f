"""Whether the figures that a reading gives are believable."""

from collections.abc import Sequence

import numpy as np

from bayes_pe.answers.coding import Coded
from bayes_pe.answers.labels import normalise
from bayes_pe.notes import Note
from bayes_pe.readers.columns import names
from bayes_pe.readers.detect.doubt import Doubt, Topic
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.votes.tally import Tally

#: Fewer examples than this cannot show that votes are no better than chance.
TELLING = 20
AT_CHANCE = "The members are right no more often than by chance."
ANYTHING: tuple[Topic, ...] = ("cells", "truth", "votes", "text")


def believe_tally(tally: Tally, plan: Plan | None = None, scored: bool = True) -> list[Note]:
    """Test the reading against all the votes, and return what is left to warn of."""
    found = {note.code: note.message for note in tally.notes if note.kind == "input"}
    for code in ("no_answers", "unvoted_truth", "stray_answers"):
        if code in found:
            raise Doubt(found[code], about=["labels"])
    if "whole_responses" in found:
        raise Doubt("The votes are whole responses, which seldom agree.", about=["text", "votes"])
    if tally.kind == "graded" or not scored:
        return []
    unstated = plan is not None and not plan.stated and (plan.implied or not plan.classes)
    if plan and unstated and "labels_never_match" in found and tally.n_examples >= 8:
        raise Doubt("The votes never match the truth.", plan.spelled_out, about=ANYTHING)
    if tally.n_examples < TELLING or _beats_chance(tally, plan):
        return []
    if plan and unstated:
        rivals = names.named(plan.ignored, "truth") + names.named(plan.ignored, "answer")
        if plan.guessed or rivals or "labels_differ" in found:
            raise Doubt(AT_CHANCE, plan.spelled_out, about=ANYTHING)
    advice = "Check that the columns are votes, and that they line up with the truth's labels."
    return [Note("chance_level", f"{AT_CHANCE} {advice}")]


def _beats_chance(tally: Tally, plan: Plan | None) -> bool:
    """However members guess, their mean recall is at most one over the number of truths."""
    right, asked = (tally.weight * votes for votes in (tally.k, tally.n))
    recall = right.sum() / asked.sum()
    truths = plan.n_truths if plan and plan.n_truths and not plan.aliased else np.inf
    if tally.classes:
        right, asked = tally.by_class(right), tally.by_class(asked)
        recall = np.mean(right[asked > 0] / asked[asked > 0])
        truths = int(np.count_nonzero(asked))
    abstained = tally.patterns.abstained @ tally.patterns.mass[:, 0] / (tally.n @ tally.mass[:, 0])
    chance = (1 - abstained) / truths
    # A guess must beat chance by more than independent votes would, one time in twenty.
    margin = 1.645 * np.sqrt(chance * (1 - chance) / (tally.n @ tally.mass[:, 0]))
    unnamed = plan and plan.guessed and not all(names.hints(c, "model") for c in plan.vote_columns)
    return bool(truths < 2 or recall > chance + max(margin if unnamed else 0, 0.015))


def not_class_counts(table: Coded, columns: Sequence[str], truth: Coded | None) -> None:
    """Doubt whole numbers that have one total, or whose largest points to the truth."""
    keys = [normalise(text) or "0" for text in table.texts]
    if truth is None or table.gaps or not all(key.isdecimal() and len(key) < 7 for key in keys):
        return
    values = np.array(keys, int)[table.codes]
    true = np.array(list(map(normalise, truth.texts)))[truth.codes[: len(values)]]
    if not 8 <= len(values) == len(true) or len(columns) < len(set(true)) or values.max() < 2:
        return
    even = np.ptp(values.sum(axis=1)) == 0 and np.ptp(values, axis=0).any()
    largest = np.array([normalise(name) for name in columns])[values.argmax(axis=1)]
    as_answers = np.mean(np.array(keys)[table.codes] == true[:, None])
    if even or np.mean(largest == true) > max(2 * as_answers, 0.5):
        reason = "Each row may hold the number of votes for each class, and not members' answers."
        raise Doubt(reason, {"cells": "counts"}, {"cells": "answers"})
