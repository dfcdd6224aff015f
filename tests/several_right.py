"""Examples with several right answers, and their election by plain counting."""

import numpy as np

import bayes_pe as bpe

#: The first answers of each example are the right ones.
ANSWERS = np.array(list("abcdefgh"))


def population(examples, seed=0, most=3, lift=1.0, spread=1.2):
    """Each answer's chance, and whether it is right. The surer examples favour one answer."""
    rng = np.random.default_rng(seed)
    right = np.arange(len(ANSWERS)) < rng.integers(1, most + 1, (examples, 1))
    logits = rng.normal(lift * right, spread) * rng.lognormal(0, 0.4, (examples, 1))
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True), right


def cast(chances, size, seed=0, failing=0.0):
    """Each vote's answer as text."""
    rng = np.random.default_rng(seed)
    drawn = (rng.random((len(chances), size, 1)) > chances.cumsum(axis=1)[:, None, :-1]).sum(axis=2)
    return np.where(rng.random(drawn.shape) < failing, "ERR", ANSWERS[drawn])


def votes(chances, right, size, seed=0, failing=0.0, **options):
    truth = [set(ANSWERS[own]) for own in right]
    return bpe.Votes.from_predictions(cast(chances, size, seed, failing), truth, **options)


def counted(table, weights=1):
    return np.sum((table[..., None] == ANSWERS) * np.reshape(weights, (-1, 1)), axis=-2)


def credit(counts, right, rule="plurality", ties="split", failed=0):
    """The chance that a right answer is elected. `failed` votes count against a majority."""
    top = counts.max(axis=-1, keepdims=True)
    leads = np.isclose(counts, top) & (top > 0)
    leaders, hits = leads.sum(axis=-1), np.sum(leads & right, axis=-1)
    if rule == "majority":
        ahead = 2 * top[..., 0] - counts.sum(axis=-1) - failed
        return hits * np.where(ahead > 0, 1, (ahead == 0) * (ties == "split") / 2)
    return hits / np.maximum(leaders, 1) * ((leaders == 1) | (ties == "split"))


def simulated(chances, right, size, repeats, failing=0.0, abstain="skip", **rule):
    """Each example's accuracy with fresh votes."""
    rng = np.random.default_rng(1)
    asked = rng.binomial(size, 1 - failing, (repeats, len(chances)))
    failed = (size - asked) * (abstain == "wrong")
    return credit(rng.multinomial(asked, chances), right, failed=failed, **rule).mean(axis=0)
