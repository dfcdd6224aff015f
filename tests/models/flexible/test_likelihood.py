import numpy as np
import pytest

import bayes_pe as bpe
from bayes_pe.models.flexible.likelihood import CountDensity
from bayes_pe.models.flexible.model import FlexibleModel


@pytest.mark.parametrize("groups", [1, 2, 8])
@pytest.mark.parametrize("weighted", [False, True])
def test_it_is_the_posterior_of_the_general_likelihood(groups, weighted):
    rng = np.random.default_rng(groups)
    right = rng.random((400, 15)) < rng.beta(2.5, 1.2, (400, 1))
    weights = rng.uniform(0.5, 2, 400) if weighted else None
    votes = bpe.Votes.from_correct(right, groups=rng.integers(groups, size=400), weights=weights)
    model = FlexibleModel(votes.tally())
    prior, likelihood = model.support.prior(model.scales), model.support.likelihood
    points = rng.standard_normal((len(prior.scales), 5))
    found, expected = CountDensity(prior, likelihood)(points), prior.posterior(likelihood, points)
    for own, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(own, other, rtol=1e-8, atol=1e-8)
