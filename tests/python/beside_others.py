"""Imports the libraries in the order given, and reads a.nc with all of them at once."""

import importlib
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

modules = {name: importlib.import_module(name) for name in sys.argv[1].split(", ")}


def with_h5py():
    with modules["h5py"].File("a.nc") as file:
        return file["sst"][:]


def with_netcdf4():
    with modules["netCDF4"].Dataset("a.nc") as file:
        return file["sst"][:].filled(np.nan)


def with_gridstream():
    return modules["gridstream"].open("a.nc", vars="sst", device="cpu").reader()[:, 0]


with ThreadPoolExecutor(3) as pool:
    results = pool.map(lambda read: [read() for _ in range(30)], [with_h5py, with_netcdf4, with_gridstream])
    first, *others = results
for other in others:
    np.testing.assert_array_equal(other, first)
print("all agree")
