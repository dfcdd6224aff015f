"""A fit or another result as a netCDF file that ArviZ opens. The layout is in docs/saving.md."""

import hashlib
import io
import json
import platform
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.matching import CUSTOM
from bayes_pe.engines.sample import Sample
from bayes_pe.errors import InputError
from bayes_pe.forecast.idata import attributes, small_groups
from bayes_pe.forecast.study import Study
from bayes_pe.pickling import FORMAT
from bayes_pe.storage import fits
from bayes_pe.storage.files import write_whole
from bayes_pe.storage.saved import Saved
from bayes_pe.storage.upgrade.files import SUFFIX, upgraded
from bayes_pe.version import __version__


def versions() -> dict[str, str]:
    """The packages that a result can depend on."""
    used = {name: metadata.version(name) for name in ("numpy", "scipy", "pymc", "arviz", "nutpie")}
    return {"bayes-pe": __version__, "python": platform.python_version(), **used}


def is_netcdf(path: Any) -> bool:
    """Whether a file starts as netCDF-4 does."""
    try:
        # Opening a pipe to look would use up its first bytes.
        if not Path(path).is_file():
            return False
        with open(path, "rb") as file:
            return file.read(4) == b"\x89HDF"
    except OSError:
        return False


def save_fit(study: Study, path: Any) -> None:
    saved = fits.pack(study)
    attrs = attributes(study) | {
        "priors": json.dumps(saved.record["model"]["settings"].get("priors", {}), default=str),
        "rule": json.dumps(study.target.rule.to_dict()),
    }
    _write(path, saved, small_groups(study), attrs)


def save_result(kind: str, decision: Any, path: Any, groups: Any, attrs: Any) -> None:
    # This brings in every decision, which a forecast should not wait for.
    from bayes_pe.storage.results import FORMS

    saved = FORMS[kind][0](decision)
    _write(path, replace(saved, record=saved.record | {"result": kind}), groups, attrs)


def load(path: Any, own_model: Any = None, normalise: Any = None) -> tuple[str, Any]:
    """The kind of result, and its fit or decision."""
    groups, version = _read(path)
    arrays = _arrays(groups["bayes_pe"])
    record = json.loads(arrays.pop("record").tobytes())
    sample = _sample(groups, record) if "sample" in record else None
    earlier = {name: group for name, group in groups.items() if name.endswith(SUFFIX)}
    saved = upgraded(Saved(arrays, record, sample, earlier), version, groups)
    if normalise is not None:
        _give_back(normalise, saved.record, path)
    if "tally" in record:
        return "fit", fits.unpack(saved, own_model)
    from bayes_pe.storage.results import FORMS

    # Pruning was the first decision to be saved, and its earlier files do not name it.
    kind = record.get("result", "pruning")
    if own_model is None:
        return kind, FORMS[kind][1](saved)
    if kind != "comparison":
        raise InputError(f"{path} is not a fit, and takes no model. Leave model= out.")
    return kind, FORMS[kind][1](saved, own_model)


def _write(path: Any, saved: Saved, groups: dict[str, Any], attrs: Mapping[str, Any]) -> None:
    """`groups` are ArviZ's, and hold the draws of `saved`."""
    import xarray as xr

    record = dict(saved.record)
    if saved.sample is not None:
        record["sample"] = {"engine": saved.sample.engine, "diagnostics": saved.sample.diagnostics}
    text = json.dumps(record, default=str).encode()
    arrays = {**saved.arrays, "record": np.frombuffer(text, np.uint8)}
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


def _give_back(normalise: Any, record: dict[str, Any], path: Any) -> None:
    """Put the user's function wherever the record says that one compared the answers."""
    if not (custom := [part for part in _parts(record) if part.get("normalise") == CUSTOM]):
        raise InputError(f"{path} was not read with a function of your own. Leave out normalise.")
    for matching in custom:
        matching["normalise"] = normalise


def _parts(value: Any) -> Iterator[dict[str, Any]]:
    """Every object in some JSON, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _parts(item)


def _sample(groups: Mapping[str, Any], record: Mapping[str, Any]) -> Sample:
    drawn = [groups[name] for name in ("posterior", "latent") if name in groups]
    return Sample(
        variables={name: v for group in drawn for name, v in _arrays(group).items()},
        stats=_arrays(groups["sample_stats"]),
        dims={name: v.dims[2:] for group in drawn for name, v in group.data_vars.items()},
        **record["sample"],
    )


def _read(path: Any) -> tuple[dict[str, Any], int]:
    """The file's groups and its version, once that and the checksum have passed."""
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
    return groups, version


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
