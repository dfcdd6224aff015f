import gzip
import json
import pickle
import shutil
from functools import partial
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pytest

import bayes_pe as bpe
from bayes_pe.compat import heavy
from bayes_pe.forecast import recipe
from bayes_pe.models.flexible import model as flexible
from tests import made_up

SAVED = Path(__file__).parent / "saved"
FITS = {
    "pe": lambda: bpe.fit(made_up.urn_votes(100), "pe", ties="wrong", seed=2**70),
    "identical": lambda: bpe.fit(bpe.Votes.from_counts([8] * 7 + [0] * 3, 8)),
    "classes": lambda: bpe.fit(made_up.two_class_votes(examples=100), metric="recall:ill"),
    "soft": lambda: bpe.fit(
        made_up.soft_votes(90, 4, ids=np.arange(90) + 7, weights=np.arange(10, 100)),
        rule="soft",
        members="one",
        metric="f1",
        threshold=0.45,
    ),
    "everything": lambda: bpe.fit(
        made_up.plurality_votes(
            made_up.answer_chances(120, 4),
            6,
            failing=0.1,
            groups=["=1+1", "é/<b>"] * 60,
            weights=np.arange(1, 121),
            clusters=np.arange(120) // 3,
            costs=2.5,
        )
    ),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    FITS["pe"]().save(path)
    return path


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_fit_is_the_same_fit_and_never_samples(name, tmp_path, monkeypatch):
    fit = FITS[name]()
    fit.save(tmp_path / "first.nc")
    monkeypatch.setattr(recipe.Recipe, "sample", None)
    bpe.load(tmp_path / "first.nc").save(tmp_path / "second.nc")
    loaded = bpe.load(tmp_path / "second.nc")
    assert loaded.to_dict([3, 777]) == fit.to_dict([3, 777])
    assert loaded.recommend_size().size == fit.recommend_size().size
    for group in (
        "posterior",
        "observed_data",
        "predictions" if name == "soft" else "log_likelihood",
    ):
        assert loaded.idata[group].equals(fit.idata[group])


def test_an_earlier_soft_fit_is_fitted_again_and_keeps_the_forecast_that_it_held():
    saved = heavy("arviz").from_netcdf(SAVED / "v4-soft.nc")["predictions"]["accuracy"]
    fit = bpe.load(SAVED / "v4-soft.nc")
    assert "refitted" in made_up.codes(fit)
    np.testing.assert_array_equal(fit.idata["predictions_v1"]["accuracy"], saved)
    means = fit.summary(saved["size"].to_numpy())["mean"].to_numpy()
    lower, upper = saved.quantile([0.25, 0.75], ("chain", "draw")).to_numpy()
    assert np.all((lower < means) & (means < upper))


def test_arviz_opens_the_file_and_its_record_is_there(path):
    az = heavy("arviz")
    assert {"p", "psi"} <= set(az.summary(az.from_netcdf(path)).index)
    with h5netcdf.File(path) as file:
        attrs = dict(file.attrs)
    assert (attrs["format_version"], attrs["seed"]) == (7, str(2**70))
    assert json.loads(attrs["rule"])["ties"] == "wrong"
    assert json.loads(attrs["priors"])["p"] == "Uniform(0, 1)"
    assert json.loads(attrs["versions"])["numpy"] == np.__version__


@pytest.mark.parametrize("name", ["v1-pe", "v2-plurality"])
def test_a_file_whose_model_is_todays_gives_the_forecast_that_was_saved_in_it(name):
    fit = bpe.load(SAVED / f"{name}.nc")
    saved = heavy("arviz").from_netcdf(SAVED / f"{name}.nc")["predictions"]["accuracy"]
    means = fit.summary(saved["size"].to_numpy())["mean"]
    np.testing.assert_allclose(means, saved.mean(("chain", "draw")), atol=0.01)
    assert fit._study.tally.n_examples == 60
    assert isinstance(fit.summary([999]), pd.DataFrame)
    assert "refitted" not in made_up.codes(fit)


@pytest.mark.parametrize("name", ["v1-plurality", "v1-flexible"])
def test_a_file_whose_model_has_changed_is_fitted_again_and_keeps_its_draws(name, tmp_path):
    fit, saved = bpe.load(SAVED / f"{name}.nc"), heavy("arviz").from_netcdf(SAVED / f"{name}.nc")
    fit.save(tmp_path / "again.nc")
    for opened in (fit, bpe.load(tmp_path / "again.nc")):
        assert "refitted" in made_up.codes(opened)
        for group, variable in (("posterior", "psi"), ("latent", "z"), ("predictions", "accuracy")):
            np.testing.assert_array_equal(
                opened.idata[f"{group}_v1"][variable], saved[group][variable]
            )
        np.testing.assert_array_equal(
            opened.idata["observed_data"]["k"], saved["observed_data"]["k"]
        )
        before = saved["predictions"]["accuracy"].sel(size=1)
        assert opened.accuracy(1).mean() == pytest.approx(
            float(before.mean()), abs=float(before.std())
        )


def test_results_pickled_by_the_first_release_still_work():
    old = pickle.loads(gzip.decompress((SAVED / "v1-results.pkl.gz").read_bytes()))
    assert old["size"].to_dict()["target"]["members"] == "fresh"
    assert "Back-test" in repr(old["check"])
    assert old["pe"].accuracy(101).mean() == pytest.approx(old["mean"])
    for fit in (old["fit"], old["plurality"], old["comparison"].fits["a"]):
        assert "refitted" in made_up.codes(fit)
        # The pickle asks for 40 draws, whose mean says little. So the fit is made again by hand.
        asked = {n: getattr(fit._study.recipe, n) for n in ("by", "seed", "chains", "draws")}
        with pytest.warns(bpe.ConvergenceWarning):
            again = bpe.fit(fit._study.votes, engine="hmc", **asked)
        np.testing.assert_allclose(fit.accuracy([1, 51]), again.accuracy([1, 51]))
    assert len(old["comparison"].overtakes()) == 1


def test_a_fit_pickles():
    fit = FITS["everything"]()
    assert pickle.loads(pickle.dumps(fit)).to_dict([777]) == fit.to_dict([777])
    assert "Model: plurality" in " ".join(pickle.loads(pickle.dumps(fit.page())).details)


def test_a_fit_keeps_the_constants_that_it_was_made_with(tmp_path, monkeypatch):
    monkeypatch.setattr(flexible, "Constants", partial(flexible.Constants, nodes=40, waves=5))
    fit = bpe.fit(made_up.urn_votes(100))
    fit.save(tmp_path / "fit.nc")
    monkeypatch.undo()
    np.testing.assert_array_equal(bpe.load(tmp_path / "fit.nc").accuracy(99), fit.accuracy(99))


def test_a_newer_file_says_to_upgrade(path, tmp_path):
    with h5netcdf.File(shutil.copy(path, tmp_path), "a") as file:
        file.attrs["format_version"] = 8
    with pytest.raises(bpe.InputError, match=r"version 8.*Upgrade"):
        bpe.load(tmp_path / "fit.nc")


def test_a_damaged_or_missing_file_is_named(path, tmp_path):
    whole = path.read_bytes()
    draw = bpe.load(path)._study.posterior.draws["p"][5].tobytes()
    for content in (b"", b"a,b\n1,2\n", whole[: len(whole) // 2], whole.replace(draw, bytes(8))):
        (tmp_path / "bad.nc").write_bytes(content)
        with pytest.raises(bpe.InputError, match=r"bad\.nc is damaged"):
            bpe.load(tmp_path / "bad.nc")
    with pytest.raises(bpe.InputError, match=r"Cannot read .*gone\.nc"):
        bpe.load(tmp_path / "gone.nc")


def test_a_fit_is_never_saved_over_votes(path, tmp_path):
    (tmp_path / "votes.csv").write_text("a,truth\n1,1\n")
    with pytest.raises(bpe.InputError, match="may hold votes"):
        bpe.load(path).save(tmp_path / "votes.csv")


class Urn(bpe.UrnModel):
    name = "mine"

    def build(self, tally):
        return None


class Custom(Urn):
    def log_prob(self, draws, group, n, k):
        return super().log_prob(draws, group, n, k)


def test_a_users_urn_loads_alone_and_any_other_model_is_asked_for(tmp_path, monkeypatch):
    # The urn's own draws stand in for those of NUTS, which would have to compile.
    sample = bpe.fit(made_up.urn_votes(100), "pe")._study.posterior.sample
    monkeypatch.setattr(recipe, "sample_graph", lambda *_, **__: sample)
    for model in (Urn(), Custom()):
        fit = bpe.fit(made_up.urn_votes(100), model)
        fit.save(tmp_path / "fit.nc")
        loaded = bpe.load(tmp_path / "fit.nc", model if isinstance(model, Custom) else None)
        np.testing.assert_array_equal(loaded.accuracy(333), fit.accuracy(333))
    with pytest.raises(bpe.InputError, match=r"load\(path, model="):
        bpe.load(tmp_path / "fit.nc")


@pytest.mark.parametrize("kind", ["weighing", "mix"])
def test_a_file_of_version_5_gives_the_draws_that_it_holds(kind):
    saved = heavy("arviz").from_netcdf(SAVED / f"v5-{kind}.nc")["predictions"]["accuracy"]
    found = bpe.load(SAVED / f"v5-{kind}.nc").accuracy()
    np.testing.assert_allclose(np.sort(found, axis=None), np.sort(saved, axis=None), atol=1e-6)
