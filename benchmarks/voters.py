"""Made-up voters of many kinds, and their true accuracy by simulation.

Answer 0 is right, higher codes are wrong answers, and −1 is an abstention. Nothing here uses the
package's models or its scoring.
"""

from dataclasses import dataclass

import numpy as np

import bayes_pe as bpe

#: None stands for open answers.
CLASSES = (2, 2, 3, 4, 4, 5, 8, 10, 26, 40, 100, 1000, None, None)
RATES = ("constant", "beta", "two-point", "near a tie")
WRONG = ("even", "few rivals", "strong rival", "skewed", "random", "by hit rate")
ABSTAINING = ("never", "never", "never", "evenly", "by example", "when hard")
PILOTS = (5, 8, 8, 11, 15, 16, 25, 40)
_OPEN, _NAMED = 100_000, 12


@dataclass(frozen=True)
class Kind:
    """A population of examples and voters. `knobs` are uniform numbers that set its details."""

    classes: int | None
    rates: str
    wrong: str
    abstaining: str
    ragged: bool
    examples: int
    pilot: int
    knobs: tuple[float, ...]

    @classmethod
    def at_random(cls, rng):
        choices = [among[rng.integers(len(among))] for among in (CLASSES, RATES, WRONG, ABSTAINING)]
        examples = round(np.exp(rng.uniform(np.log(30), np.log(5000))))
        ragged, pilot = bool(rng.random() < 0.25), int(rng.choice(PILOTS))
        return cls(*choices, ragged, examples, pilot, tuple(rng.random(8)))

    @property
    def wrong_answers(self):
        return (self.classes or _OPEN) - 1

    def answers(self, examples, size, rng):
        """`size` votes on each of that many new examples."""
        hit = self._hit_rates(examples, rng)
        rivals = self._rivals(hit, rng)
        edges = np.column_stack([hit, (1 - hit[:, None]) * rivals]).cumsum(axis=1)
        uniform = rng.random((examples, size), np.float32)
        given = np.zeros(uniform.shape, np.int32)
        for edge in edges.T.astype(np.float32):
            given += uniform >= edge[:, None]
        # What the rivals leave is spread evenly over all the wrong answers.
        rest = given == edges.shape[1]
        given[rest] = rng.integers(1, self.wrong_answers + 1, rest.sum())
        if self.abstaining != "never":
            given[rng.random(given.shape) < self._abstention_rates(hit, rng)[:, None]] = -1
        return given

    def votes(self, rng):
        """A pilot, as a user would give it."""
        given = self.answers(self.examples, self.pilot, rng)
        truth = rng.integers(self.classes or _OPEN, size=self.examples)
        table = ((given + truth[:, None]) % (self.classes or _OPEN)).astype(str).astype(object)
        table[given < 0] = "[invalid]"
        kept = np.full(self.examples, self.pilot)
        if self.ragged:
            kept[1:] = rng.integers(max(self.pilot // 3, 2), self.pilot + 1, self.examples - 1)
        rows = [list(row[:n]) for row, n in zip(table, kept, strict=True)]
        return bpe.Votes.from_predictions(
            rows, truth.astype(str), anonymous=True, open_ended=self.classes is None
        )

    def accuracies(self, size, times, rng, examples=100_000):
        """The accuracy of a plurality of `size` and of so many `times` that, with ties split.

        Both come from the same simulated votes, which steadies the gain between them.
        """
        credits = []
        for _ in range(examples // 5000):
            given = self.answers(5000, size * times, rng)
            credits.append([plurality_credit(g).mean() for g in (given.reshape(-1, size), given)])
        return np.mean(credits, axis=0).tolist()

    def _hit_rates(self, examples, rng):
        a, b, c = self.knobs[:3]
        least = 0.3 if self.classes == 2 else 0.1
        mean = least + (0.85 - least) * a
        if self.rates == "constant":
            return np.full(examples, mean)
        if self.rates == "beta":
            concentration = 0.5 * 60**b
            return rng.beta(mean * concentration, (1 - mean) * concentration, examples)
        if self.rates == "two-point":
            return np.where(rng.random(examples) < 0.2 + 0.6 * c, 0.45 + 0.5 * a, 0.02 + 0.43 * b)
        # The right answer ties with the leading rival where hit = lead · (1 − hit).
        rivals = self._rivals(np.full(2000, 0.4), np.random.default_rng(0))
        lead = np.mean(rivals.max(axis=1) + (1 - rivals.sum(axis=1)) / self.wrong_answers)
        centre = lead / (1 + lead) + 0.12 * (a - 0.35)
        return np.clip(rng.normal(centre, 0.08 * b**2, examples), 0.01, 0.99)

    def _rivals(self, hit, rng):
        """The shares of the wrong votes that particular answers get, as (example, answer)."""
        a, b = self.knobs[3:5]
        named, ones = min(self.wrong_answers, _NAMED), np.ones((len(hit), 1))
        if self.wrong == "even":
            return 0 * ones
        if self.wrong == "few rivals":
            few = min(2 + int(3 * a), named)
            return ones * np.full(few, min(0.6 + 0.8 * b, 1) / few)
        if self.wrong == "strong rival":
            # On some examples or on all, one wrong answer takes most of the wrong votes.
            return (0.5 + 0.5 * a) * (rng.random(ones.shape) < 0.2 + 1.6 * b)
        if self.wrong == "skewed":
            rank = np.arange(1, named + 1.0)
            shares = rank ** -(0.7 + 1.5 * a) if b < 0.5 else (0.3 + 0.5 * a) ** rank
            return ones * shares / shares.sum()
        if self.wrong == "random":
            return rng.dirichlet(np.full(named, 0.1 * 20**a), len(hit))
        hard = 1 / (1 + np.exp((hit[:, None] - 0.4) * (4 + 16 * a)))
        return 0.9 * (hard if b < 0.7 else 1 - hard)

    def _abstention_rates(self, hit, rng):
        mean = 0.02 + 0.38 * self.knobs[5]
        if self.abstaining == "by example":
            concentration = 0.5 * 20 ** self.knobs[6]
            return rng.beta(mean * concentration, (1 - mean) * concentration, len(hit))
        return mean * (np.ones(len(hit)) if self.abstaining == "evenly" else 2 * (1 - hit))


def plurality_credit(given):
    """Each row's credit: 1 if answer 0 has the most votes, shared with any that tie with it."""
    ordered, place = np.sort(given, axis=1), np.arange(given.shape[1], dtype=np.int32)
    starts = np.ones(given.shape, bool)
    starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    so_far = (place + 1 - np.maximum.accumulate(place * starts, axis=1)) * (ordered >= 0)
    most, right = so_far.max(axis=1), (given == 0).sum(axis=1)
    return ((right == most) & (right > 0)) / (so_far == most[:, None]).sum(axis=1)
