"""GRIB to test on, written and read by Python's own ecCodes."""

import itertools
from pathlib import Path

import eccodes
import numpy as np

MISSING = 1e30


def message(cells=None, edition=2, sample="regular_ll_sfc", packing="grid_simple", bits=16, **keys):
    """`cells` are in the order of the message, with NaN for missing ones. Keys are set in their order."""
    cells = np.arange(12.0).reshape(3, 4) if cells is None else np.asarray(cells, "f8")
    handle = eccodes.codes_grib_new_from_samples(f"{sample}_grib{edition}")
    if sample.startswith("regular_ll") and not {"gridType", "gridDefinitionTemplateNumber"} & set(keys):
        keys = corners(*cells.shape) | keys
    for key, value in ({"dataDate": 20200101, "dataTime": 0} | keys).items():
        (eccodes.codes_set_array if isinstance(value, list) else eccodes.codes_set)(handle, key, value)
    eccodes.codes_set(handle, "missingValue", MISSING)
    if np.isnan(cells).any() and "bitmapPresent" not in keys:
        eccodes.codes_set(handle, "bitmapPresent", 1)
    values = np.nan_to_num(cells, nan=MISSING).ravel()
    if edition == 1:  # It changes packing only for values that it has.
        eccodes.codes_set(handle, "bitsPerValue", bits)
        eccodes.codes_set_values(handle, values)
    eccodes.codes_set(handle, "packingType", packing)
    if packing != "grid_ieee":
        eccodes.codes_set(handle, "bitsPerValue", bits)
    eccodes.codes_set_values(handle, values)
    made = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return made


def corners(rows, columns, north=60, west=0, northwards=False, westwards=False):
    """Cells of an eighth of a degree."""
    latitudes = (north, north - (rows - 1) / 8)[:: -1 if northwards else 1]
    longitudes = (west, west + (columns - 1) / 8)[:: -1 if westwards else 1]
    return {
        "Nj": rows,
        "Ni": columns,
        "iScansNegatively": int(westwards),
        "jScansPositively": int(northwards),
        "iDirectionIncrementInDegrees": 0.125,
        "jDirectionIncrementInDegrees": 0.125,
        "latitudeOfFirstGridPointInDegrees": latitudes[0],
        "latitudeOfLastGridPointInDegrees": latitudes[1],
        "longitudeOfFirstGridPointInDegrees": longitudes[0],
        "longitudeOfLastGridPointInDegrees": longitudes[1],
    }


def decoded(made, key="values"):
    handle = eccodes.codes_new_from_message(made)
    eccodes.codes_set(handle, "missingValue", MISSING)
    values = eccodes.codes_get_array(handle, key)
    eccodes.codes_release(handle)
    return np.where(values == MISSING, np.nan, values) if key == "values" else values


def write(path, messages):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(b"".join(messages))
    return str(path)


def sections(made):
    """Of a message of edition 2 with one map, by their numbers."""
    found, at = {}, 16
    while at < len(made) - 4:
        length = int.from_bytes(made[at : at + 4], "big")
        found[made[at + 4]] = made[at : at + length]
        at += length
    return found


def joined(parts, discipline=0):
    """A message of edition 2 from any sections."""
    body = b"".join(parts) + b"7777"
    return b"GRIB\0\0" + bytes([discipline, 2]) + (16 + len(body)).to_bytes(8, "big") + body


def offsets(messages):
    return [0, *itertools.accumulate(map(len, messages))][:-1]
