"""Batches as xarray datasets."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import SAMPLE
from .labelled import LabelledArray

if TYPE_CHECKING:
    import xarray


def _unwrapped(longitudes: NDArray[np.float64], *, in_order: bool) -> NDArray[np.float64]:
    """Each sample's longitudes without a jump: 350 to 10 becomes -10 to 10, and 170 to -170 becomes 170 to 190."""
    result = longitudes.copy()
    for row in result:
        known = ~np.isnan(row)
        if in_order:
            row[:] = np.unwrap(row, period=360)
        elif known.sum() > 1:
            # Points begin east of their widest gap.
            rising = np.sort(row[known])
            gaps = np.diff(rising, prepend=rising[-1] - 360)
            west = rising[0] if gaps.max() <= 180 else rising[gaps.argmax()]
            row[row < west] += 360
        if known.any() and row[known].max() >= 360 and row[known].min() > 0:
            row -= 360
    return result


def _in_place(maps: NDArray[Any], samples: NDArray[np.void]) -> NDArray[Any]:
    back = (np.rot90(own, -int(sample["turns"]), axes=(-2, -1)) for own, sample in zip(maps, samples, strict=True))
    return np.stack([own[..., ::-1] if flip else own for own, flip in zip(back, samples["flip"], strict=True)])


def field_to_xarray(field: LabelledArray, *, physical: bool) -> "xarray.Dataset":
    import xarray

    name, origin, sample_set = field._tensor.name, field._origin, field._batch.sample_set()
    samples = np.frombuffer(sample_set.samples(), SAMPLE)
    values = origin.converter.convert("invert", sample_set, name, field) if physical else field.numpy()
    if physical and field.mask is not None:
        values[~field.mask.numpy()] = np.nan
    if physical:
        values[origin.converter.unknown_cells(sample_set, name, field.shape)] = np.nan
    has_points = len(field.shape) == 4
    core = field.core[:, 0, :, 0] if has_points else field.core[:, 0, 0]
    y, x = field.y, field.x
    if sample_set.augments:
        with_vectors = origin.put_back(sample_set, name, values)  # It refuses what has no place.
        if physical:
            values = with_vectors
        elif not has_points:
            values = _in_place(values, samples)
        core = core if has_points else _in_place(core, samples)
        y = np.frombuffer(field._tensor.y_in_place, np.float64).reshape(y.shape)
        x = np.frombuffer(field._tensor.x_in_place, np.float64).reshape(x.shape)
    cell_axes = ("point",) if has_points else ("row", "column")
    if origin.core.has_positions(name) and not has_points:
        values, core, cell_axes = values[..., 0, :], core[:, 0], ("cell",)
    y_axis, x_axis = cell_axes[0], cell_axes[-1]

    coordinates: dict[str, Any] = {"valid_time": (("sample", "time"), field.dates)}
    if origin.core.is_geographic(name) or origin.core.has_positions(name):
        coordinates["lat"] = (("sample", y_axis), y, {"units": "degrees_north"})
        longitudes = x if origin.core.has_positions(name) else _unwrapped(x, in_order=not has_points)
        coordinates["lon"] = (("sample", x_axis), longitudes, {"units": "degrees_east"})
    else:
        coordinates["y"], coordinates["x"] = (("sample", y_axis), y), (("sample", x_axis), x)
    coordinates["core"] = (("sample", *cell_axes), core)
    for axis, part in enumerate(("step", "row", "column")):
        coordinates[f"key_{part}"] = ("sample", samples["key"][:, axis])

    coordinates |= {label: ("sample", texts) for label, texts in field._batch.labels().items()}
    if field.runs is not None:
        coordinates["run"], coordinates["lead"] = (("sample", "time"), field.runs), (("sample", "time"), field.leads)

    by_channel = np.moveaxis(values, -1 if has_points else 2, 0)
    variables = {
        channel: (("sample", "time", *cell_axes), cells, {"units": units} if physical and units else {})
        for channel, units, cells in zip(field.channels, field.units, by_channel, strict=True)
    }
    return xarray.Dataset(variables, coordinates)


def fields_to_xarray(fields: Mapping[str, LabelledArray], *, physical: bool) -> "xarray.Dataset":
    import xarray

    parts = {name: field_to_xarray(field, physical=physical) for name, field in fields.items()}
    first = next(iter(parts.values()))
    if len(parts) == 1:
        return first
    renamed = []
    for name, part in parts.items():
        own = [str(channel) for channel in part.data_vars]
        # A field shares the first one's times and cells only if they are the same.
        times = [str(key) for key in part.coords if key in ("valid_time", "run", "lead")]
        cells = [str(key) for key in part.coords if key in ("lat", "lon", "y", "x", "core")]
        for group in (times, cells):
            if not all(key in first.coords and part[key].variable.equals(first[key].variable) for key in group):
                own += {*group, *(str(axis) for key in group for axis in part[key].dims)} - {"sample"}
        renamed.append(part.rename({key: f"{name}.{key}" for key in own}))
    return xarray.merge(renamed, compat="override", join="exact")
