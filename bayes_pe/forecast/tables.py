"""A fit's forecasts as tables: by size, by group, by example, and by source of uncertainty."""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.rule import AnyRight
from bayes_pe.errors import InputError
from bayes_pe.forecast.predictors.predictor import Predictor, interval
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.metrics.metric import Metric
from bayes_pe.metrics.recalls import Accuracy, AnyPass

#: An example gets worse if more votes lower its chance by more than this.
WORSE = 0.02


def by_size(study: Study, sizes: NDArray[Any], target: Target, ci_prob: float) -> pd.DataFrame:
    table = pd.DataFrame(
        interval(study.draws(sizes, target), ci_prob), pd.Index(sizes, name="size")
    )
    table["plug_in"] = study.plug_in.accuracy(sizes) if target.is_plain else np.nan
    if not study.tally.two_sided and target.is_plain:
        solved = replace(target, metric=AnyPass(), rule=AnyRight())
        table["pass_at_n"] = study.draws(sizes, solved).mean(axis=0)
    if study.tally.cost_per_vote is not None:
        table["cost"] = sizes * study.tally.cost_per_vote
    table.attrs.update(target=str(target), rule=str(target.rule), ci_prob=ci_prob)
    return table


def gains(study: Study, start: int, sizes: Any, target: Target, ci_prob: float) -> pd.DataFrame:
    """The score at each size less that at `start`, in the same draws."""
    draws = study.draws([start, *sizes], target)
    return pd.DataFrame(
        interval(draws[:, 1:] - draws[:, :1], ci_prob), pd.Index(sizes, name="size")
    )


def by_group(
    study: Study, sizes: NDArray[Any], target: Target, ci_prob: float, by: str | None
) -> pd.DataFrame:
    """Accuracy in each group or class, then overall and with every one weighted alike."""
    has = dict(zip(("group", "class"), study.tally.split_by, strict=True))
    by = by or ("group" if has["group"] else "class")
    if not has.get(by):
        raise InputError.of(
            "by",
            f"must be 'group' or 'class', and the votes must have them; these have no {by!r}. "
            "Give them groups=, or the truth with a fixed set of classes.",
        )
    predictor = study.predictor(_of_credit(target), by)
    tally, shares = predictor.tally, predictor.shares
    labels = [stratum[by == "class"] for stratum in tally.strata]
    names = list(dict.fromkeys(labels))
    belongs = np.array([[label == name for name in names] for label in labels], float)
    joint = predictor.by_group(sizes, target.rule) * shares[..., None]
    each = (
        np.einsum("dgs,gn->dns", joint, belongs) / np.maximum(shares @ belongs, 1e-300)[..., None]
    )

    def of_all(metric: str) -> NDArray[np.float64]:
        return predictor.draws(sizes, replace(target, metric=Metric.parse(metric), test_size=None))

    balanced = of_all("balanced_accuracy") if by == "class" else each.mean(axis=1)
    draws = np.concatenate([each, of_all("accuracy")[:, None], balanced[:, None]], axis=1)
    rows = pd.MultiIndex.from_product(
        [[*names, "(overall)", "(balanced)"], sizes], names=[by, "size"]
    )
    table = pd.DataFrame(interval(draws.reshape(len(draws), -1), ci_prob), rows)
    examples = [*tally.by_group(tally.examples) @ belongs, *[tally.n_examples] * 2]
    return table.assign(examples=np.repeat(examples, len(sizes)).astype(int))


def by_example(study: Study, size: int, start: int, target: Target) -> pd.DataFrame:
    votes = study.rows("A result per example")
    predictor, tally = study.predictor(_of_credit(target)), study.tally
    chances = predictor.of_patterns(np.array([start, size]), target.rule)
    before, after = chances[predictor.pattern_of(votes)].T
    cell = tally.patterns.cell[votes.counted.pattern]
    if tally.has_truth:
        columns = {"right": tally.k[cell]}
    else:
        columns = {"leading": tally.ranked[votes.counted.pattern, 0]}
    columns |= {"votes": tally.n[cell], "chance": after}
    columns |= {"change": after - before, "worse": after < before - WORSE}
    ids = np.arange(len(votes)) if votes.ids is None else votes.ids
    return pd.DataFrame(columns, pd.Index(ids, name="example"))


def _of_credit(target: Target) -> Target:
    """These tables are of who wins the vote, whatever is made of its probabilities."""
    return replace(target, metric=Accuracy()) if target.metric.needs_probabilities else target


def precision(study: Study, sizes: NDArray[Any], target: Target) -> pd.DataFrame:
    """See `Fit.uncertainty`. Each part of the variance is taken to fall as one over its number."""
    predictor = study.predictor(target)
    total = predictor.draws(sizes, target).var(axis=0)
    alone = _from_examples(predictor, sizes, target)
    from_examples = np.minimum(alone / np.maximum(total, 1e-300), 1.0)

    def more(have: int, share: float) -> float:
        """To halve the interval by this part alone, the other must be under a quarter already."""
        return ceil(round(have * (share / (share - 0.75) - 1), 6)) if share > 0.76 else np.nan

    columns = {
        "sd": np.sqrt(total),
        "from_examples": from_examples,
        "from_members": 1 - from_examples,
        "more_examples": [more(study.tally.n_examples, share) for share in from_examples],
        "more_members": [more(study.tally.n_members, 1 - share) for share in from_examples],
    }
    return pd.DataFrame(columns, pd.Index(sizes, name="size"))


def variance_parts(study: Study, size: int, target: Target) -> tuple[float, float, float]:
    """A score's variance from the pilot's examples, from its members, and from luck.

    The luck is that of one ensemble or one test set, which no pilot lessens.
    """
    sizes, mean = np.array([size]), replace(target, test_size=None)
    predictor = study.predictor(mean, own_noise=False)
    pilot = float(predictor.draws(sizes, mean).var())
    examples = min(float(_from_examples(predictor, sizes, mean)[0]), pilot)
    return examples, pilot - examples, max(float(study.draws(sizes, target).var()) - pilot, 0.0)


def _from_examples(predictor: Predictor, sizes: NDArray[Any], target: Target) -> NDArray[Any]:
    """The variance that is left without the draw of members.

    Shared members also widen the posterior itself, by the design effect, and more examples do not
    narrow that part.
    """
    alone = predictor.draws(sizes, target, members=False).var(axis=0)
    if target.members == "these":
        return np.asarray(alone)
    effect = predictor.posterior_for(target.rule).internal.design_effect
    fitted = predictor.draws(sizes, replace(target, test_size=None), members=False).var(axis=0)
    return np.asarray(np.maximum(alone - fitted, 0) + fitted / effect)
