"""A fit or another result as a netCDF file that ArviZ opens. The layout is in docs/saving.md."""

import hashlib
import io
import json
import platform
from collections.abc import Mapping
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.errors import InputError
from bayes_pe.inference.idata import attributes, small_groups
from bayes_pe.inference.posterior import Posterior
from bayes_pe.inference.predictors.target import Target
from bayes_pe.inference.recipe import Recipe
from bayes_pe.inference.sample import Sample
from bayes_pe.inference.study import Study
from bayes_pe.notes import Note
from bayes_pe.storage import models, tables, tallies, upgrade
from bayes_pe.storage.files import check_output, write_whole
from bayes_pe.version import __version__
from bayes_pe.votes.point import PointEstimate

if TYPE_CHECKING:
    from bayes_pe.decisions.prune import Pruning

FORMAT = 5
_VOTE_FILES = (".csv", ".tsv", ".json", ".jsonl", ".gz", ".parquet", ".xlsx", ".npy", ".npz")
_RECIPE = ("by", "engine", "member_uncertainty", "seed", "chains", "draws", "tune", "target_accept")


def versions() -> dict[str, str]:
    """The packages that a result can depend on."""
    found = {name: metadata.version(name) for name in ("numpy", "scipy", "pymc", "arviz", "nutpie")}
    return {"bayes-pe": __version__, "python": platform.python_version(), **found}


def is_saved_fit(path: Any) -> bool:
    """Whether a file starts as netCDF-4 does."""
    try:
        # Opening a pipe to look would use up its first bytes.
        if not Path(path).is_file():
            return False
        with open(path, "rb") as file:
            return file.read(4) == b"\x89HDF"
    except OSError:
        return False


def save(study: Study, path: Any) -> None:
    posterior, sample = study.posterior, study.posterior.sample
    arrays, tally = tallies.pack(study.tally)
    urn, model = models.pack(posterior)
    record = {
        "tally": tally,
        "model": model,
        "recipe": {name: getattr(study.recipe, name) for name in _RECIPE},
        "told_apart": posterior.tally.split_by,
        "target": study.target.to_dict(),
        "sample": {"engine": sample.engine, "diagnostics": sample.diagnostics},
        "plug_in": asdict(study.plug_in),
        "notes": [note.to_dict() for note in study.notes],
    }
    if study.soft:
        rows, record["table"] = tables.pack(study.rows("Saving a soft fit"), soft=True)
        arrays |= rows
    if study.listed is not None:
        arrays["listed"] = study.listed
        if study.patterns is not None:
            arrays["patterns"] = study.patterns
    attrs = attributes(study) | {
        "priors": json.dumps(model["settings"].get("priors", {}), default=str),
        "rule": json.dumps(study.target.rule.to_dict()),
    }
    write(path, small_groups(study), arrays | urn, record, attrs)


def save_pruning(pruning: "Pruning", path: Any) -> None:
    from bayes_pe.decisions.prune import idata as pruning_idata
    from bayes_pe.storage import prunings

    attrs = pruning_idata.attributes("pruning", pruning.problem.seed)
    write(path, pruning_idata.groups(pruning), *prunings.pack(pruning), attrs)


def write(
    path: Any,
    groups: dict[str, Any],
    arrays: Mapping[str, NDArray[Any]],
    record: Mapping[str, Any],
    attrs: Mapping[str, Any],
) -> None:
    import xarray as xr

    target = check_output(path)
    if target.exists() and target.suffix.lower() in _VOTE_FILES and not is_saved_fit(target):
        raise InputError(f"{path} may hold votes, and would be overwritten. Save to a .nc file.")
    arrays = {**arrays, "record": np.frombuffer(json.dumps(record, default=str).encode(), np.uint8)}
    groups["bayes_pe"] = xr.Dataset(
        {name: ([f"{name}_{axis}" for axis in range(v.ndim)], v) for name, v in arrays.items()}
    )
    attrs = {**attrs, "format_version": FORMAT, "versions": json.dumps(versions())}
    attrs["checksum"] = _checksum(groups)
    # HDF5 can crash on a full disk, so it writes to memory.
    buffer = io.BytesIO()
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})
    tree.to_netcdf(buffer, engine="h5netcdf")
    write_whole(path, buffer.getvalue())


def load(path: Any, given: Any = None) -> Any:
    # These bring in their decisions, which a forecast should not wait for.
    from bayes_pe.storage import mixes, prunings, weighings

    groups = _read(path)
    arrays = _arrays(groups["bayes_pe"])
    record = json.loads(arrays["record"].tobytes())
    if "tally" not in record and given is not None:
        raise InputError(f"{path} is not a fit, and takes no model. Leave model= out.")
    if record.get("result") == "mix":
        return mixes.unpack(arrays, record)
    if "paths" in record:
        return prunings.unpack(arrays, record)
    if record.get("result") == "weighing":
        return weighings.unpack(arrays, record, _sample(groups, record))
    tally = tallies.unpack(arrays, record["tally"])
    by_group, by_class = record["told_apart"]
    fitted, facts = tally.regroup(groups=by_group, classes=by_class), record["model"]
    saved = {
        "plug_in": PointEstimate(**record["plug_in"]),
        "notes": [Note(**n) for n in record["notes"]],
        "earlier": {name: group for name, group in groups.items() if name.endswith(upgrade.SUFFIX)},
    }
    saved |= {name: arrays[name] for name in ("listed", "patterns") if name in arrays}
    target = Target.from_dict(record["target"])
    if given is None and facts["form"] == "built_in" and "fields" in facts["settings"]:
        recipe = Recipe(facts["name"], **record["recipe"])
        earlier = {name: group for name, group in groups.items() if name in upgrade.DRAWN}
        return upgrade.refitted(tally, None, fitted, recipe, target, saved, earlier)

    votes = tables.unpack(arrays, record["table"], tally.notes) if "table" in record else None
    if votes is None or given is not None:
        model = models.unpack(arrays, facts, fitted, given)
    else:
        model = models.unpack_soft(facts, votes, fitted, target)
    sample = _sample(groups, record)
    named: Any = "auto" if votes is not None else facts["name"]
    recipe = Recipe(named if facts["form"] == "built_in" else model, **record["recipe"])
    posterior = upgrade.with_todays_variables(Posterior(model, fitted, sample, recipe.seed))
    return Study(tally, votes, recipe, target, posterior, saved)


def _sample(groups: Mapping[str, Any], record: Mapping[str, Any]) -> Sample:
    drawn = [groups[name] for name in ("posterior", "latent") if name in groups]
    return Sample(
        variables={name: v for group in drawn for name, v in _arrays(group).items()},
        stats=_arrays(groups["sample_stats"]),
        dims={name: v.dims[2:] for group in drawn for name, v in group.data_vars.items()},
        **record["sample"],
    )


def _read(path: Any) -> dict[str, Any]:
    """The file's groups, once its version and checksum have passed."""
    import xarray as xr

    try:
        content = Path(path).expanduser().read_bytes()
    except (OSError, TypeError) as error:
        reason = getattr(error, "strerror", "it is not a path")
        raise InputError(
            f"Cannot read {path}: {reason}. Name a file that fit.save wrote."
        ) from error
    damaged = f"{path} is damaged, or is not a file that fit.save wrote. Restore it, or fit again."
    try:
        with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as tree:
            attrs = dict(tree.attrs)
            groups = {name: node.to_dataset().load() for name, node in tree.children.items()}
        version = int(attrs["format_version"])
    except Exception as error:  # HDF5 and its wrappers raise a dozen kinds on a bad file.
        raise InputError(damaged) from error
    if version > FORMAT:
        raise InputError(
            f"{path} has format version {version}, and this bayes-pe reads up to {FORMAT}. "
            "Upgrade bayes-pe to open it."
        )
    if attrs.get("checksum") != _checksum(groups):
        raise InputError(damaged)
    return groups


def _arrays(group: Any) -> dict[str, NDArray[Any]]:
    return {name: variable.to_numpy() for name, variable in group.data_vars.items()}


def _checksum(groups: Mapping[str, Any]) -> str:
    digest = hashlib.sha256()
    for group in sorted(groups):
        for name, values in sorted(_arrays(groups[group]).items()):
            digest.update(f"{group}/{name}{values.shape}".encode())
            if values.dtype.kind in "OUT":
                digest.update(json.dumps(values.tolist()).encode())
            else:
                digest.update(np.nan_to_num(values.astype("<f8")).tobytes())
    return digest.hexdigest()
