"""Votes whose true accuracy is known, for the tests."""

import numpy as np
from scipy import stats

from bayes_pe import Votes


def table(rates, members, seed=0):
    """Right or wrong, for members that are right independently at each example's rate."""
    return np.random.default_rng([seed, 1]).random((len(rates), members)) < np.c_[rates]


def beta_rates(examples, a=4, b=2, seed=0):
    return np.random.default_rng([seed, 2]).beta(a, b, examples)


def typical(distribution, size):
    """A sample with no luck in it: evenly spaced quantiles of a SciPy distribution, shuffled."""
    return np.random.default_rng([0, 9]).permutation(
        distribution.ppf((np.arange(size) + 0.5) / size)
    )


def typical_counts(distribution, examples):
    """`typical` for counts, without SciPy's slow search for each discrete quantile."""
    below = np.cumsum(distribution.pmf(np.arange(distribution.support()[1] + 1)))
    return np.searchsorted(below, typical(stats.uniform, examples))


def urn_votes(examples=600, members=15, seed=0, **options):
    return Votes.from_correct(table(beta_rates(examples, seed=seed), members, seed), **options)


def mixture_votes(examples=2000, members=25):
    """60% of examples are easy and 40% hard, so accuracy peaks at a small size and then falls."""
    return Votes.from_correct(table(np.where(np.arange(examples) % 5 < 3, 0.85, 0.4), members))


def two_class_votes(common=0.9, rare=0.45, examples=800, members=15, **options):
    """One example in five is "ill", and members are right on it at the `rare` rate."""
    ill = np.arange(examples) % 5 == 0
    right = table(np.where(ill, rare, common), members)
    return Votes.from_predictions(
        np.where(right == ill[:, None], "ill", "well"), np.where(ill, "ill", "well"), **options
    )


def leaning_votes(examples, members, seed=0, lean=0.0, spread=0.6):
    """Each member leans to one of two classes by its own amount, about the mean `lean`.

    On a probit scale, an example's ease is Normal(0.4, 0.5), and each vote has unit noise.
    """
    rng = np.random.default_rng([seed, 11])
    truth = rng.integers(2, size=examples)
    leans = (1 - 2 * truth[:, None]) * rng.normal(lean, spread, members)
    right = rng.normal(rng.normal(0.4, 0.5, (examples, 1)) + leans) > 0
    return Votes.from_predictions(np.where(right, truth[:, None], 1 - truth[:, None]), truth)


def answer_chances(examples, classes, seed=0):
    """Each example's chance of each answer. Answer 0 is right, and somewhat favoured."""
    return np.random.default_rng([seed, 3]).dirichlet([2.0] + [0.5] * (classes - 1), examples)


def answers(chances, members, seed=0):
    uniform = np.random.default_rng([seed, 4]).random((len(chances), members, 1))
    return (uniform > chances.cumsum(axis=1)[:, None, :-1]).sum(axis=2)


def plurality_votes(chances, members, failing=0.0, seed=0, **options):
    classes, truth = chances.shape[1], np.arange(len(chances)) % chances.shape[1]
    given = (
        ((answers(chances, members, seed) + truth[:, None]) % classes).astype(str).astype(object)
    )
    given[np.random.default_rng([seed, 5]).random(given.shape) < failing] = "[invalid]"
    return Votes.from_predictions(given, truth.astype(str), **options)


def typical_plurality_votes(chances, examples, members):
    """Alike examples with little luck in their votes: every 50th of a sorted, larger sample."""
    rng = np.random.default_rng([0, 10])
    counts = rng.multinomial(members, chances, 50 * examples)
    order = np.lexsort([*np.sort(counts[:, 1:]).T, counts[:, 0]])
    given = [
        np.repeat(np.arange(len(chances)), row) for row in counts[rng.permutation(order[25::50])]
    ]
    truth = np.arange(examples) % len(chances)
    given = (rng.permuted(given, axis=1) + truth[:, None]) % len(chances)
    return Votes.from_predictions(given, truth, anonymous=True)


def panel(skills, examples, classes=2, seed=0):
    """The answers of independent members, each right at its own rate, and the truth."""
    rng = np.random.default_rng([seed, 8])
    truth = rng.integers(classes, size=(examples, 1))
    right = rng.random((examples, len(skills))) < skills
    return (truth + ~right * rng.integers(1, classes, right.shape)) % classes, truth[:, 0]


def panel_votes(skills, examples, classes=2, seed=0, **options):
    return Votes.from_predictions(*panel(skills, examples, classes, seed), **options)


def margins(examples, seed=0):
    """Each example's standardised margin; a soft vote of n is right with chance Φ(√n · margin)."""
    return np.random.default_rng([seed, 6]).normal(0.5, 0.6, examples)


def soft_members(margins, members, seed=0, lean=0.0):
    """Each member's probability of class 1, and the truth. `lean` is the sd of a member's skill."""
    rng, truth = np.random.default_rng([seed, 7]), np.arange(len(margins)) % 3 == 0
    noise = rng.standard_normal((len(margins), members)) + rng.normal(0, lean, members)
    right = np.clip(0.5 + 0.07 * (margins[:, None] + noise), 0, 1)
    return np.where(truth[:, None], right, 1 - right), truth.astype(int)


def soft_votes(examples=400, members=10, seed=0, **options):
    p, truth = soft_members(margins(examples, seed), members, seed)
    return Votes.from_probabilities(p, truth, **options)


def simulated_plurality(chances, size, repeats=200):
    counts = np.random.default_rng(6).multinomial(size, chances, (repeats, len(chances)))
    top = counts == counts.max(axis=-1, keepdims=True)
    return float(np.mean(top[..., 0] / top.sum(axis=-1)))


def binomial_majority(rates, size):
    tie = stats.binom.pmf(size / 2, size, rates)
    return stats.binom.sf(size // 2, size, rates) + tie / 2


def partly_labelled(answers, truth, known, **options):
    """Votes with the truth of only the `known` rows."""
    given = np.full(len(truth), None)
    given[known] = truth[known]
    return Votes.from_predictions(answers, given, **options)


def two_class_answers(rates, members, seed=0):
    """The answers of members that are right at each example's rate, and the truth."""
    truth = np.random.default_rng([seed, 11]).integers(2, size=len(rates))
    return np.where(table(rates, members, seed), truth[:, None], 1 - truth[:, None]), truth


def ladder(examples, noises=(1.6, 1.2, 0.3), seed=0):
    """Answers among four, each one's margin as its score, and the truth. Noise makes one cheap."""
    rng = np.random.default_rng([seed, 21])
    truth = rng.integers(4, size=examples)
    appeal = rng.gamma(3, 1.2, (examples, 1)) * np.eye(4)[truth] + rng.normal(size=(examples, 4))
    seen = appeal[:, None] + rng.normal(size=(examples, len(noises), 4)) * np.c_[list(noises)]
    return seen.argmax(axis=2), np.diff(np.sort(seen)[..., -2:])[..., 0], truth


def codes(result):
    return {note.code for note in result.notes}
