"""One of everything that a user can pickle or save, and the figures to know each by.

Run with a release installed, this writes that release's fixture:

    python -m tests.storage.kinds tests/storage/saved/COMMIT.tar.xz

Use the lowest versions that pyproject.toml allows, whose pickles the later ones open too.
"""

import json
import pickle
import sys
import tarfile
import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.ensemble import BaggingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayes_pe as bpe

SHORT = {"chains": 2, "draws": 50}
#: A generator whose stream NumPy never changes.
_RANDOM = np.random.RandomState(0)
_CODES = _RANDOM.randint(3, size=240)
X = _RANDOM.normal(size=(240, 6)) + 0.9 * np.eye(3).repeat(2, axis=1)[_CODES]
THREE, TWO = np.array(["ant", "bee", "cat"])[_CODES], np.where(_CODES, "well", "ill")
TRAIN, PILOT, NEW = slice(0, 80), slice(80, 200), slice(200, None)
ANSWERS = ["well", "ill", "Well", "ERR", "well", "well", "ill", "well", "well"]


class OwnUrn(bpe.UrnModel):
    name = "own"

    def build(self, tally):
        import pymc as pm

        with pm.Model() as model:
            p, psi = pm.Beta("p", 2, 2), pm.HalfNormal("psi", 1)
            counts = tally.k.repeat(tally.examples)
            pm.BetaBinomial(
                "k", n=tally.max_votes, alpha=p / psi, beta=(1 - p) / psi, observed=counts
            )
        return model


def own_prior(name):
    import pymc as pm

    return pm.Beta(name, 8, 2)


def first_letter(text):
    return text[0].lower()


def bagging():
    return BaggingClassifier(GaussianNB(), 9, max_features=2, random_state=0)


@cache
def ensemble(classes):
    truth = TWO if classes == 2 else THREE
    return make_pipeline(StandardScaler(), bagging()).fit(X[TRAIN], truth[TRAIN])


def votes(classes=2, **options):
    truth = TWO if classes == 2 else THREE
    return bpe.Votes.from_estimator(ensemble(classes), X[PILOT], truth[PILOT], **options)


def soft_votes():
    return votes(probabilities=True)


def dressed_votes():
    rows = np.arange(120)
    extras = {"ids": [f"q{row}" for row in rows], "groups": np.where(rows % 2, "=1+1", "é")}
    return votes(3, weights=1 + rows % 3, clusters=rows // 2, costs=np.arange(1, 10), **extras)


def samples(**options):
    cast = votes(3)
    answers = np.array(cast.labels, object)[cast.answers]
    answers[::7, 2] = "[invalid]"
    costs = 10 + np.arange(answers.size).reshape(answers.shape) % 17
    return bpe.Votes.from_predictions(
        answers, THREE[PILOT], anonymous=True, open_ended=True, costs=costs, **options
    )


@cache
def fit(make=votes, **options):
    # With so few draws, the first release would otherwise fall back on NUTS.
    return bpe.fit(
        make(),
        engine="quadrature" if "model" in options or "rule" in options else "hmc",
        **SHORT,
        **options,
    )


@cache
def own_fit():
    return bpe.fit(votes(), OwnUrn(), **SHORT)


def loaded(result):
    with tempfile.TemporaryDirectory() as folder:
        result.save(f"{folder}/saved")
        return bpe.load(f"{folder}/saved")


def sized(strategy):
    return bpe.SizedVotingClassifier(bagging(), strategy=strategy, random_state=0).fit(
        X[:200], TWO[:200]
    )


def pruning(make=votes, **options):
    return bpe.prune(make(), [1, 3, 5], **options)


@cache
def mixed():
    pilot = votes(3).take(slice(40))
    return bpe.mix({"a": pilot.select([0, 1, 2]), "b": pilot.select([3, 4, 5, 6])})


def rule(**options):
    return fit().stopping_rule(9, 0.02, **options)


FIRST = {
    "rule of voting": lambda: bpe.Rule("majority", "wrong", threshold=0.3, positive="ill"),
    "metric": lambda: bpe.Metric.parse({"ill": 5}),
    "point estimate": lambda: bpe.point_estimate(votes()),
    "votes": dressed_votes,
    "counts": lambda: bpe.Votes.from_counts([5, 2, 2], n=[5, 5, 4]),
    "tally": lambda: dressed_votes().tally(),
    "fit": fit,
    "fit of pe": lambda: fit(model="pe", ties="wrong"),
    "fit of binomial": lambda: fit(model="binomial"),
    "fit of a tally": lambda: fit(lambda: votes().tally(), model="pe"),
    "fit of many classes": lambda: fit(dressed_votes, by="none"),
    "fit of open answers": lambda: fit(samples),
    "fit that was loaded": lambda: loaded(fit()),
    "fit of an own model": own_fit,
    "fit of an own model, loaded": lambda: loaded(own_fit()),
    "fit with own priors": lambda: bpe.fit(votes(), "pe", priors={"p": own_prior}, **SHORT),
    "check": lambda: fit(model="pe").check(),
    "size": lambda: fit().recommend_size(0.05, max_size=9, threshold=0.3),
    "note": lambda: fit(samples).notes[0],
    "page": lambda: fit(model="pe").page([5]),
    "comparison": lambda: bpe.compare(
        {"all": fit(model="pe"), "few": fit(lambda: votes().select([0, 1, 2]), model="pe")}, [3, 9]
    ),
    "comparison of many classes": lambda: bpe.compare(
        {"named": fit(dressed_votes, by="none"), "samples": fit(samples)}, 5
    ),
    "pruning": pruning,
    "pruning with costs": lambda: pruning(dressed_votes, subsets={"two": [0, 1]}, budget=20),
    "candidate": lambda: pruning().recommended,
    "classifier": lambda: pruning(threshold=0.3).classifier(ensemble(2), 5),
    "classifier that prunes": lambda: sized("prune"),
    "classifier that sizes": lambda: sized("size"),
}
SECOND = {
    "votes with probabilities": soft_votes,
    "votes with probabilities left behind": votes,
    "votes with a function": lambda: samples(normalise=first_letter),
    "soft fit": lambda: fit(soft_votes, rule="soft", metric="brier"),
    "soft pruning": lambda: pruning(soft_votes, rule="soft"),
    "pruning that was loaded": lambda: loaded(pruning()),
    "soft classifier": lambda: pruning(soft_votes, rule="soft").classifier(ensemble(2), 3),
    "weighing": lambda: bpe.weigh(dressed_votes()),
    "weighing as given": lambda: bpe.weigh(soft_votes(), np.arange(1.0, 10) ** 0.5, rule="soft"),
    "weighted classifier": lambda: bpe.weigh(votes(3), np.arange(9) ** 0.5).classifier(ensemble(3)),
    "mix": mixed,
    "best mix": lambda: mixed().best(budget=12, costs={"a": 1, "b": 2}),
    "stopping rule": rule,
    "stopping rule with a threshold": lambda: rule(threshold=0.3, batch=2),
    "stopping rule with a function": lambda: fit(
        lambda: samples(normalise=first_letter)
    ).stopping_rule(9, 0.02),
    "stopping rule that was loaded": lambda: loaded(rule()),
    "stopping classifier": lambda: rule().classifier(ensemble(2)),
    "replay": lambda: rule().replay(votes(anonymous=True)),
}


def _means(table):
    return table[["mean", "lower", "upper"]].to_numpy().ravel().tolist()


def _of_fit(result):
    # Not from idata, which the fit would keep, and whose pickle only the same ArviZ opens.
    draws = result._study.posterior.sample.variables
    first = "p" if "p" in draws else min(draws)
    return {"forecast": _means(result.summary([1, 9, 51])), "draws": draws[first].ravel()}


def _of_classifier(model):
    kept = getattr(model, "classifier_", model)
    found = {"classes": model.classes_, "members": len(kept.estimators_)}
    found |= {"used": model.votes_used(X)} if hasattr(model, "votes_used") else {}
    return found | {"predicted": model.predict(X)}


def _of_rule(result):
    stops = [result.should_stop(ANSWERS[:asked]) for asked in range(10)]
    return {"figures": _means(result.summary()), "stops": stops, "winner": result.winner(ANSWERS)}


#: By class: what a user reads off one. Using it also fills its caches, as a user's would be.
FIGURES = {
    "Rule": lambda own: {"text": str(own)},
    "Metric": lambda own: {"spec": str(own.spec)},
    "PointEstimate": lambda own: {"accuracy": own.accuracy([1, 9])},
    "Note": lambda own: {"text": own.code + own.message},
    "Page": lambda own: {"text": own.text()},
    "Votes": lambda own: {"accuracy": own.accuracy([1, 3]), "text": repr(own), "ids": own.ids},
    "Tally": lambda own: {"cells": own.cells, "effective": own.effective, "text": repr(own + own)},
    "Fit": _of_fit,
    "Check": lambda own: {"verdict": own.verdict, "backtest": own.backtest.observed},
    "SizeRecommendation": lambda own: {
        "size": own.size,
        "figures": [own.mean, own.lower, own.probability],
        "rule": str(own.target.rule),
    },
    "Comparison": lambda own: {
        "figures": _means(own.summary()) + _means(own.differences()),
        "paired": own.paired,
        "overtakes": len(own.overtakes()),
    },
    "PruneResult": lambda own: {
        "figures": _means(own.summary()),
        "members": own.members(),
        "candidates": len(own.candidates()),
    },
    "Candidate": lambda own: {"names": own.names, "figures": own.estimate.interval(0.9)},
    "WeighResult": lambda own: {
        "figures": _means(own.summary()),
        "weights": own.weights.to_numpy(),
        "recommended": own.recommended,
    },
    "MixResult": lambda own: {"figures": _means(own.summary({"a": 5, "b": 9}))},
    "BestMix": lambda own: {"figures": _means(own.summary()), "counts": str(own.counts)},
    "StoppingRule": _of_rule,
    "Replay": lambda own: {"figures": _means(own.summary()), "used": own.used},
    "VoteClassifier": _of_classifier,
    "StoppingClassifier": _of_classifier,
    "SizedVotingClassifier": _of_classifier,
}


def figures(result):
    found = FIGURES["Metric" if isinstance(result, bpe.Metric) else type(result).__name__](result)
    return {name: np.asarray(value).tolist() for name, value in found.items()}


class _Pickler(pickle.Pickler):
    def reducer_override(self, value):
        """Only caches hold arrays this large, and as zeros they take no room."""
        large = isinstance(value, np.ndarray) and value.nbytes > 50_000 and value.dtype != "f4"
        return np.zeros_like(value).__reduce__() if large else NotImplemented


def write(path):
    expected = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, make in (FIRST | SECOND if hasattr(bpe, "weigh") else FIRST).items():
            result = make()
            expected[name] = {"class": type(result).__name__, "figures": figures(result)}
            with Path(folder, f"{name}.pickle").open("wb") as file:
                _Pickler(file).dump(result)
            if hasattr(result, "save") and "loaded" not in name:
                result.save(Path(folder, f"{name}.saved"))
        Path(folder, "expected.json").write_text(json.dumps(expected))
        with tarfile.open(path, "w:xz") as archive:
            for file in sorted(Path(folder).iterdir()):
                archive.add(file, file.name)


if __name__ == "__main__":
    # The pickles must name this module, and not __main__.
    from tests.storage import kinds

    warnings.simplefilter("ignore")
    kinds.write(sys.argv[1])
