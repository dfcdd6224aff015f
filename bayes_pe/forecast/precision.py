"""Where an interval's width comes from, and what would halve it."""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.forecast.predictors.predictor import Predictor
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target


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
