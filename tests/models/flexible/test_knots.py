"""A mean over the types is the plain sum over every type, however it is arranged."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_pe as bpe
from bayes_pe.answers.rule import Rule
from bayes_pe.models.flexible.knots import Knot
from tests import made_up

SIZES = st.integers(1, 4)


@given(st.integers(0, 99), SIZES, SIZES, SIZES, st.booleans(), st.booleans())
def test_the_parts_add_up_to_the_sum_over_every_type(seed, rates, leads, packings, flat, alike):
    rng = np.random.default_rng(seed)
    weights = [rng.dirichlet(np.ones(levels), 9).T for levels in (6, rates, leads, packings)]
    hat, table = np.array([0, 0.2, 1, 0.5, 0, 0]), rng.random((6, rates, leads, packings))
    table = table[:, :1] if flat else table
    table = table[:, :, :1, :1] if alike else table
    expected = np.einsum("n,nalp,nd,ad,ld,pd->d", hat, table, *weights)

    knot, table = Knot(hat, *weights), table.reshape(*table.shape[:2], -1)
    both = min(table.shape[1:]) > 1
    found = knot.mean(table) + (knot.interplay(table, slice(None)) if both else 0)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("of_prior", [False, True])
def test_the_interplay_is_left_out_only_where_it_is_negligible(of_prior):
    votes = made_up.plurality_votes(made_up.answer_chances(150, 6), 9, failing=0.2, anonymous=True)
    posterior = bpe.fit(votes)._study.posterior
    mixture = (posterior._prior if of_prior else posterior.predictive).mixture
    table = mixture._wins(Rule(), 0, 12, 0.5)
    rates, lead, packing = (weights[..., :100] for weights in mixture.ordinals(0).values())
    expected = np.einsum(
        "nalp,nk,nd,kad,kld,kpd->d",
        table.reshape(*table.shape[:2], *mixture.support.rivals.shape),
        *(mixture.support.hats, mixture.hit_rates[0, :, :100], rates, lead, packing),
        optimize="optimal",
    )
    # The 16 draws that are tried can halve it. In the prior's draws it is 0.026.
    assert np.sqrt(np.mean((mixture.mean(0, table)[:100] - expected) ** 2)) < 1e-3
