"""Files as h5py writes them, with the newer HDF5 that it carries."""

import h5py
import numpy as np

from helpers import cli

CELLS = np.arange(2 * 3 * 4 * 5, dtype="f4").reshape(2, 3, 4, 5)


def test_a_file_from_a_newer_library_is_read_or_called_newer_and_never_damaged():
    with h5py.File("a.h5", "w", libver="latest") as file:
        file.create_dataset("v", data=CELLS, chunks=(1, 1, 4, 5), compression="gzip")
    done = cli("read", "a.h5", "-o", "a.npy", status=None)
    if done.returncode == 0:
        np.testing.assert_array_equal(np.load("a.npy"), CELLS)
    else:
        assert "newer HDF5" in done.stderr
        assert "damaged" not in done.stderr
