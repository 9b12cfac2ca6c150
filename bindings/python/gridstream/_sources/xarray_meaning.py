"""Puts back what xarray took out of a dataset's attributes, so that the rules for files apply to it."""

import contextlib
import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray
from xarray.coders import CFDatetimeCoder, CFTimedeltaCoder

Attribute = str | list[int] | list[float]

# With decode_coords="all", xarray keeps these in a variable's encoding.
_REFERENCES = ("bounds", "climatology", "grid_mapping", "cell_measures", "formula_terms")
_SCALING = ("scale_factor", "add_offset")
# Dates and text are read whole at opening. Larger arrays of them are neither coordinates nor channels.
_MOST_LABELS = 1 << 24


def plain_text(value: object) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text.encode(errors="replace").decode()


def _plain_attribute(value: Any) -> Attribute:
    is_list = isinstance(value, list | tuple) and all(isinstance(item, int | float | np.number) for item in value)
    numbers = np.ravel(value) if is_list or isinstance(value, int | float | np.number | np.ndarray) else None
    if numbers is None or numbers.dtype.kind not in "biuf":
        return plain_text(value)
    fits_int64 = numbers.dtype.kind != "f" and all(int(number) < 2**63 for number in numbers)
    return [int(number) for number in numbers] if fits_int64 else [float(number) for number in numbers]


def plain_attributes(attributes: Mapping[Any, Any]) -> dict[str, Attribute]:
    return {plain_text(name): _plain_attribute(value) for name, value in attributes.items() if value is not None}


def _encode_times(variable: xarray.Variable, encoding: Mapping[str, Any]) -> xarray.Variable:
    """In the units and the type of their file if that loses nothing, since some rules go by those."""
    values = variable.values
    coder = CFTimedeltaCoder() if values.dtype.kind == "m" else CFDatetimeCoder(use_cftime=values.dtype.kind == "O")
    attributes = {name: value for name, value in variable.attrs.items() if name not in ("units", "calendar", "dtype")}
    stored = {name: encoding[name] for name in ("units", "calendar", "dtype") if name in encoding}
    if "units" in stored:
        stored.setdefault("calendar", "standard")  # CF's default, which is not xarray's.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with contextlib.suppress(ValueError, TypeError, OverflowError):
            encoded = coder.encode(xarray.Variable(variable.dims, values, attributes, stored))
            if np.dtype(stored.get("dtype", int)).kind == "f":
                encoded = encoded.astype(stored["dtype"], keep_attrs=True)
            if np.array_equal(coder.decode(encoded).values, values):
                return encoded
        encoded = coder.encode(xarray.Variable(variable.dims, values, attributes))
    if encoded.dtype == np.int64:
        encoded.attrs["_FillValue"] = np.iinfo(np.int64).min  # NaT.
    return encoded


def _holds_times(variable: xarray.Variable) -> bool:
    if variable.dtype.kind != "O" or variable.size == 0:
        return variable.dtype.kind in "mM"
    return hasattr(variable[(0,) * variable.ndim].values.item(), "calendar")


def _is_still_packed(variable: xarray.Variable) -> bool:
    """Floating-point values may have been unpacked by hand, with their attributes kept. Not so if their encoding shows
    that they come straight from a file, and were not unpacked by xarray."""
    if any(name in variable.encoding for name in _SCALING):
        return False
    return variable.dtype.kind != "f" or bool(variable.dtype == variable.encoding.get("dtype", "O"))


def _coordinates_of(name: Hashable, dataset: xarray.Dataset, claimed: set[str]) -> str:
    """Those that its file named, and those along its dimensions that no variable has claimed."""
    variable = dataset.variables[name]
    named = str(variable.attrs.get("coordinates") or variable.encoding.get("coordinates") or "").split()
    others = [
        str(other)
        for other in dataset.coords
        if other not in dataset.dims
        and other not in claimed
        and set(dataset.variables[other].dims) <= set(variable.dims)
    ]
    return " ".join([*named, *others])


def _with_references(dataset: xarray.Dataset) -> dict[Hashable, xarray.Variable]:
    variables = {name: variable.to_base_variable() for name, variable in dataset.variables.items()}
    claimed: set[str] = set()
    for variable in variables.values():
        variable.attrs = {
            key: variable.encoding[key] for key in _REFERENCES if key in variable.encoding
        } | variable.attrs
        for key in ("coordinates", *_REFERENCES):
            claimed.update(str(variable.attrs.get(key) or variable.encoding.get(key) or "").split())
    # Arithmetic drops the encoding that names a grid mapping, but keeps the mapping as a coordinate.
    mappings = [name for name in dataset.coords if {"grid_mapping_name", "crs_wkt"} & variables[name].attrs.keys()]
    for name in dataset.data_vars:
        if coordinates := _coordinates_of(name, dataset, claimed):
            variables[name].attrs["coordinates"] = coordinates
        if len(mappings) == 1 and variables[name].ndim >= 2:
            variables[name].attrs.setdefault("grid_mapping", mappings[0])
    return variables


def as_in_file(dataset: xarray.Dataset) -> dict[str, xarray.Variable]:
    """Variables of plain numbers or of text. Those that are neither, such as a MultiIndex, are left out."""
    variables = _with_references(dataset)
    bounded = {variable.attrs.get("bounds"): name for name, variable in variables.items()}
    found: dict[Hashable, xarray.Variable] = {}
    for name, variable in sorted(variables.items(), key=lambda item: item[0] in bounded):
        if name in dataset.indexes:
            variable = variable.copy(deep=False, data=variable.values)
        if variable.dtype.kind in "biuf":
            if not _is_still_packed(variable):
                variable.attrs = {key: value for key, value in variable.attrs.items() if key not in _SCALING}
            found[name] = variable
        elif variable.ndim > 2 or variable.size > _MOST_LABELS:
            continue
        elif variable.dtype.kind == "m" and bounded.get(name) in found:  # Bounds of leads have the leads' units.
            found[name] = _encode_times(variable, {"units": found[bounded[name]].attrs.get("units"), "dtype": float})
        elif _holds_times(variable):
            found[name] = _encode_times(variable, variable.encoding)
        elif variable.dtype.kind in "SUTO":
            variable = variable.compute()
            if all(isinstance(text, str | bytes) for text in variable.values.flat):
                found[name] = variable
    return {plain_text(name): found[name] for name in variables if name in found}
