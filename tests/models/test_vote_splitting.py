import numpy as np
import pytest

from bayes_pe.answers.rule import Rule
from bayes_pe.models.rivals import rivals_among
from bayes_pe.models.vote_splitting import WrongVotes, right_shapes
from tests import several_right as made

RIVALS = rivals_among(3)


@pytest.mark.parametrize("rule", [Rule(), Rule(ties="wrong"), Rule("majority")], ids=str)
@pytest.mark.parametrize(
    ("right", "wrong"), [(1, 0), (2, 1), (3, 2), (12, 8), (30, 40), (60, 40), (600, 500)]
)
def test_the_loss_is_that_of_a_simulated_election(rule, right, wrong):
    shapes, rng, elections = right_shapes(3), np.random.default_rng(0), 8000
    against = WrongVotes(rule, rivals=None if rule.by_share else RIVALS)
    lost = shapes.lost(rule, np.array([right]), np.array([wrong]), against)[0]
    for own, other in ((0, 0), (5, 40), (12, 70), (20, 100)):
        hits = rng.multinomial(right, shapes.by_answer()[own], elections)
        shares = RIVALS.shares[:, other].repeat(RIVALS.answers[:, other])
        misses = rng.multinomial(wrong, shares, elections)
        pooled, divided = (
            made.credit(np.hstack([votes, misses]), np.arange(6) < 3, rule.vote, rule.ties).mean()
            for votes in (0 * hits + [right, 0, 0], hits)
        )
        assert lost[own, other % lost.shape[1]] == pytest.approx(pooled - divided, abs=0.04)


def test_one_vote_loses_nothing_and_nor_do_votes_that_agree():
    right = np.array([1, 1, 9, 200])
    lost = right_shapes(4).lost(
        Rule(), right, np.array([0, 3, 7, 190]), WrongVotes(Rule(), rivals=RIVALS)
    )
    np.testing.assert_allclose(lost[:2], 0, atol=1e-12)
    np.testing.assert_allclose(lost[:, -1], 0, atol=1e-12)
