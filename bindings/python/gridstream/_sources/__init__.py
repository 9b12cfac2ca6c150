"""Sources that the program brings in place of files: xarray objects, and stores of zarr-python."""
