"""A saved comparison gives what the first one gave."""

import numpy as np
import pytest

import bayes_pe as bpe
from bayes_pe.compat import heavy
from bayes_pe.forecast.recipe import Recipe
from tests import made_up
from tests.storage import kinds


def counts(**options):
    fits = {name: bpe.fit(made_up.urn_votes(200, 9, seed), "pe") for seed, name in enumerate("ab")}
    return bpe.compare(fits, **options)


def soft_of_hard_fits():
    votes = made_up.soft_votes(90, 6)
    fits = {"a": bpe.fit(votes, "pe"), "b": bpe.fit(votes.select([0, 1, 2]), "pe")}
    return bpe.compare(fits, 5, rule="soft")


COMPARISONS = {
    "several sizes": lambda: counts(sizes=[5, 25]),
    "a budget": lambda: counts(budget=30, costs={"a": 1, "b": 2}, rope=0.02),
    "these members": lambda: counts(members="these", test_size=50),
    "one run": lambda: bpe.compare(
        {"a": kinds.samples(), "b": kinds.samples().take(slice(80))}, members="one"
    ),
    "pass@n": lambda: counts(metric="pass@n"),
    "pass^n": lambda: counts(metric="pass^n"),
    "a class metric": lambda: bpe.compare(
        {"a": kinds.votes(), "b": kinds.votes().select([0, 1, 2])}, metric="f1", model="pe"
    ),
}


@pytest.mark.parametrize("name", COMPARISONS)
def test_a_loaded_comparison_is_the_same_and_never_samples(name, tmp_path, monkeypatch):
    first = COMPARISONS[name]()
    first.save(tmp_path / "first.nc")
    record, page = first.to_dict(), str(first)
    monkeypatch.setattr(Recipe, "run", None)
    bpe.load(tmp_path / "first.nc").save(tmp_path / "second.nc")
    loaded = bpe.load(tmp_path / "second.nc")
    assert (loaded.to_dict(), str(loaded)) == (record, page)
    assert loaded.accuracy().identical(first.accuracy())


def test_a_soft_comparison_of_hard_fits_keeps_the_rows_for_its_curves(tmp_path):
    first = soft_of_hard_fits()
    first.save(tmp_path / "soft.nc")
    assert bpe.load(tmp_path / "soft.nc").to_dict() == first.to_dict()


def test_arviz_opens_the_file_and_each_fit_keeps_its_draws(tmp_path):
    first, az = bpe.compare({"a": kinds.votes(), "b": made_up.urn_votes(100)}), heavy("arviz")
    first.save(tmp_path / "both.nc")
    table = az.summary(az.from_netcdf(tmp_path / "both.nc"), round_to=6)
    assert list(table.index) == ["accuracy[a]", "accuracy[b]"]
    np.testing.assert_allclose(table["mean"], first.summary()["mean"], atol=1e-5)
    loaded = bpe.load(tmp_path / "both.nc").fits["b"].idata
    for group in ("posterior", "sample_stats"):
        assert loaded[group].equals(first.fits["b"].idata[group])


def test_a_function_of_the_users_goes_back_to_every_ensemble(tmp_path):
    votes = kinds.samples(normalise=kinds.first_letter)
    bpe.compare({"a": votes, "b": votes}, model="pe").save(tmp_path / "both.nc")
    for fit in bpe.load(tmp_path / "both.nc", normalise=kinds.first_letter).fits.values():
        assert fit.recommend_size().policy.matching.normalise is kinds.first_letter


@pytest.mark.compiles
def test_a_model_of_the_users_goes_back_to_its_own_ensemble(tmp_path):
    fits = {"own": bpe.fit(kinds.votes(), kinds.OwnUrn()), "pe": bpe.fit(kinds.votes(), "pe")}
    bpe.compare(fits).save(tmp_path / "both.nc")
    with pytest.raises(bpe.InputError, match="own"):
        _ = bpe.load(tmp_path / "both.nc").fits["own"].model
    graph = bpe.load(tmp_path / "both.nc", kinds.OwnUrn()).fits["own"].model
    assert [value.eval() for value in graph["p"].owner.inputs[-2:]] == [2, 2]


def test_a_model_that_no_ensemble_has_is_refused(tmp_path):
    counts().save(tmp_path / "both.nc")
    with pytest.raises(bpe.InputError, match="No ensemble"):
        bpe.load(tmp_path / "both.nc", kinds.OwnUrn())
