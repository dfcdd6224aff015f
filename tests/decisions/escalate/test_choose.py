"""What is answered, the promise on its error, and each answer's chance."""

from functools import cache

import arviz as az
import numpy as np
import pytest
from scipy import stats

import bayes_pe as bpe
from tests import made_up

A, B, MEMBERS = 2.4, 1.0, 9


def beta_votes(examples, seed=0, **options):
    rates = np.random.default_rng([seed, 5]).beta(A, B, examples)
    return bpe.Votes.from_predictions(*made_up.two_class_answers(rates, MEMBERS, seed), **options)


def exactly(policy):
    """The share answered and its error, over every count of right votes and either truth."""
    right = np.arange(MEMBERS + 1)
    mass = np.tile(stats.betabinom.pmf(right, MEMBERS, A, B), 2) / 2
    marks = np.arange(MEMBERS) < right[:, None]
    out = policy.apply(np.vstack([1 - marks, 1 * marks]))
    answered = mass * ~out["escalated"]
    wrong = out["answer"] != np.repeat([0, 1], len(right))
    return answered.sum(), answered @ wrong / max(answered.sum(), 1e-12)


@cache
def result():
    return bpe.escalate(beta_votes(6000), risk=0.06)


def test_the_chance_is_what_bayes_rule_gives():
    lead = np.arange(5, 10)
    right, wrong = (stats.betabinom.pmf(k, MEMBERS, A, B) for k in (lead, MEMBERS - lead))
    chance = result().policy.apply(1 * (np.arange(MEMBERS) < lead[:, None]))["chance"]
    np.testing.assert_allclose(chance, right / (right + wrong), atol=0.06)


def test_the_forecast_is_what_the_policy_does():
    summary, (answered, error) = result().summary(), exactly(result().policy)
    assert summary["mean"].tolist() == pytest.approx([answered, error], abs=0.025)
    assert 0.035 < error < 0.068
    posterior = az.summary(result().idata, var_names=["answered", "error"], round_to="none")
    np.testing.assert_allclose(posterior["mean"].astype(float), summary["mean"], rtol=1e-5)


def test_the_promise_holds_where_a_cut_at_the_estimate_breaks_it():
    kept = []
    for seed in range(24):
        answers, scores, truth = made_up.ladder(20_300, (1.0,), seed)
        votes = bpe.Votes.from_predictions(answers[:300], truth[:300], scores=scores[:300])
        out = bpe.escalate(votes, risk=0.08).policy.apply(answers[300:], scores[300:])
        answered = ~out["escalated"]
        assert answered.mean() > 0.1
        kept.append(np.mean((out["answer"] != truth[300:])[answered]) <= 0.08)
    assert sum(kept) >= 17


@pytest.mark.parametrize("budget", [0.3, 600])
def test_a_budget_hands_over_about_so_many(budget):
    answers, scores, truth = made_up.ladder(22_000)
    votes = bpe.Votes.from_predictions(answers[:2000], truth[:2000], scores=scores[:2000])
    out = bpe.escalate(votes, budget=budget).policy.apply(answers[2000:], scores[2000:])
    wrong = out["answer"] != truth[2000:]
    assert 0.245 < out["escalated"].mean() < 0.325
    assert wrong[~out["escalated"]].mean() < wrong.mean() / 2


def test_with_too_few_labels_nothing_is_answered_and_it_says_how_many_would_do():
    few = bpe.escalate(beta_votes(30), risk=0.01)
    assert exactly(few.policy)[0] == few.summary().loc["answered", "upper"] == 0
    assert few.labels_needed >= np.log(0.1) / np.log(0.99) - 5
    assert f"{few.labels_needed:,} labels" in repr(few).replace("\n", " ")
    assert "nothing_promised" in made_up.codes(few)


def test_where_even_clear_votes_err_no_labels_are_asked_for():
    hopeless = bpe.escalate(made_up.panel_votes([0.6] * 3, 2000), risk=0.05)
    assert (hopeless.cut, hopeless.labels_needed) == (1, None)


def test_a_class_that_is_surer_is_answered_sooner():
    rng = np.random.default_rng(0)
    truth = 1 * (rng.random(3000) < 0.15)
    answers = np.where(rng.random((3, 3000)) < 0.75, truth, 1 - truth).T
    policy = bpe.escalate(bpe.Votes.from_predictions(answers, truth), risk=0.04).policy
    assert policy.apply([[0, 0, 0], [1, 1, 1]])["escalated"].tolist() == [False, True]


def test_unlike_members_are_weighted_unless_told():
    votes = made_up.panel_votes([0.93, 0.55, 0.55, 0.55, 0.55], 1000, classes=3)
    learned, equal = (bpe.escalate(votes, 0.04, weights=own) for own in (None, "equal"))
    assert np.argmax(learned.policy.weights) == 0
    assert equal.policy.weights is None
    assert learned.summary()["mean"]["answered"] > equal.summary()["mean"]["answered"] + 0.1
    assert bpe.escalate(votes, 0.04, weights=[4, 1, 1, 0, 0]).policy.members == ("0", "1", "2")


def test_each_group_has_its_own_figures():
    rng = np.random.default_rng(0)
    misled = np.arange(3000) % 3 == 0
    answers, truth = made_up.two_class_answers(rng.beta(6, 0.7, 3000), MEMBERS)
    truth = np.where(misled & (rng.random(3000) < 0.2), 1 - truth, truth)
    votes = bpe.Votes.from_predictions(answers, truth, groups=np.where(misled, "odd", "plain"))
    escalation = bpe.escalate(votes, 0.12)
    out = escalation.policy.apply(votes).assign(group=votes.groups, truth=truth)
    answered = out[~out["escalated"]]
    counted = (answered["answer"] != answered["truth"]).groupby(answered["group"]).mean()
    errors = escalation.by_group()["mean"].xs("error", level="figure")
    np.testing.assert_allclose(errors, counted, atol=0.003)
    assert errors["odd"] > errors["plain"] + 0.1


def test_chosen_labels_stand_for_all_the_examples():
    whole = beta_votes(8000)
    plan = bpe.choose_labels(whole.all_examples(), 2500)
    chosen = bpe.escalate(plan.labelled(whole.truth[plan.rows]), risk=0.1)
    assert chosen.summary()["mean"].tolist() == pytest.approx(exactly(chosen.policy), abs=0.025)


def test_copies_in_a_cluster_count_once():
    once = beta_votes(300)
    rows = np.arange(300).repeat(8)
    copied = bpe.Votes.from_predictions(once.answers[rows], once.truth[rows], clusters=rows)
    widths = [
        bpe.escalate(v, budget=0.01).accuracy().std(["chain", "draw"]) for v in (once, copied)
    ]
    np.testing.assert_allclose(*widths, rtol=0.3)


def open_samples(answers, scores, truth):
    texts = [[f"{row}:{a}" for a in own[: 3 + row % 3]] for row, own in enumerate(answers)]
    return bpe.Votes.from_predictions(texts, [f"{row}:{t}" for row, t in enumerate(truth)])


def crowd(answers, scores, truth):
    table = np.ma.masked_all((len(truth), 20), int)
    workers = np.random.default_rng(0).random(table.shape).argsort(axis=1)[:, :5]
    table[np.arange(len(truth))[:, None], workers] = answers
    return bpe.Votes.from_predictions(table, truth)


def soft(answers, scores, truth):
    sure = 1 - 0.75 * np.exp(-scores)[..., None]
    chances = np.where(np.eye(4)[answers], sure, (1 - sure) / 3)
    return bpe.Votes.from_probabilities(chances, truth)


@pytest.mark.parametrize(("make", "rule"), [(open_samples, None), (crowd, None), (soft, "soft")])
def test_other_kinds_of_vote_are_forecast_as_they_turn_out(make, rule):
    pilot, new = (make(*made_up.ladder(n, [1.5] * 5, seed)) for n, seed in ((2000, 0), (6000, 1)))
    escalation = bpe.escalate(pilot, 0.06, rule=rule)
    replay = escalation.replay(new).summary()
    np.testing.assert_allclose(replay["mean"], replay["forecast"], atol=0.045)
    assert replay["mean"]["error"] < 0.08
    assert replay["mean"]["answered"] > 0.4


def test_more_fresh_members_answer_what_the_urn_says():
    table = bpe.escalate(beta_votes(6000, anonymous=True), risk=0.06).by_size([9, 51])
    for size in (9, 51):
        lead = np.arange(size, size // 2, -1)
        right, wrong = (stats.betabinom.pmf(k, size, A, B) for k in (lead, size - lead))
        shares, errors = np.cumsum(right + wrong), np.cumsum(wrong)
        exact = np.interp(0.06, errors / shares, shares)
        assert table["mean"][size, "answered"] == pytest.approx(exact, abs=0.07)
    assert table["mean"][51, "answered"] > table["mean"][9, "answered"] + 0.04


def test_more_samples_of_many_answers_answer_what_simulation_gives():
    answers, _, truth = made_up.ladder(3000, [2.0] * 6)
    votes = bpe.Votes.from_predictions(answers, truth, anonymous=True)
    forecast = bpe.escalate(votes, budget=0.3).by_size([24])["mean"][24, "error"]
    answers, _, truth = made_up.ladder(20_000, [2.0] * 24, seed=1)
    counts = (answers[..., None] == np.arange(4)).sum(axis=1)
    clearest = np.argsort(-np.diff(np.sort(counts)[:, -2:])[:, 0])[:14_000]
    assert forecast == pytest.approx(np.mean((counts.argmax(axis=1) != truth)[clearest]), abs=0.025)


@pytest.mark.compiles
def test_the_graph_is_the_density_that_is_sampled():
    model, graph = result()._decision.model, result().model
    points = model.mode[:, None] + np.random.default_rng(0).normal(0, 0.1, (len(model.mode), 3))
    logp, slope = (own(mode="FAST_COMPILE") for own in (graph.compile_logp, graph.compile_dlogp))
    values, gradients = model.log_density(points)
    assert np.ptp([logp({"coefficient": own}) for own in points.T] - values) < 1e-6
    np.testing.assert_allclose(slope({"coefficient": points[:, 0]}), gradients[:, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (lambda: bpe.escalate(beta_votes(50)), "Give risk="),
        (lambda: bpe.escalate(beta_votes(50), 0.1, budget=0.2), "not both"),
        (lambda: bpe.escalate(beta_votes(50), 5), "between 0 and 1"),
        (lambda: bpe.escalate(beta_votes(50), budget=50), "under these 50 examples"),
        (lambda: bpe.escalate(beta_votes(50).all_examples(), 0.1), "bayes-pe label"),
        (lambda: bpe.escalate(beta_votes(50).tally(), 0.1), "got Tally"),
        (lambda: bpe.escalate(made_up.urn_votes(), 0.1), "each vote's answer"),
        (lambda: bpe.escalate(beta_votes(50, anonymous=True), 0.1, weights=[1] * 9), "samples"),
        (lambda: bpe.escalate(beta_votes(50), 0.3, weights=range(9)).by_size([5]), "'equal'"),
        (lambda: result().by_group(), "no groups"),
    ],
)
def test_bad_input_is_refused_with_its_cause(run, words):
    with pytest.raises(bpe.InputError, match=words):
        run()
