"""Creates datasets with anemoi-datasets, and saves what `open_dataset` gives for them. See test_anemoi_package.py."""

from pathlib import Path

import numpy as np
from anemoi.datasets import open_dataset

from make_anemoi import create

create(Path("reduced.zarr"), "reduced_gg_pl_32_grib2", 8, [850], members=2, missing=[4], tendencies=True)
create(Path("regular.zarr"), "regular_ll_pl_grib2", 5, [500, 850], tendencies=True)
for name in ("reduced", "regular"):
    data = open_dataset(f"{name}.zarr")
    present = [step for step in range(len(data)) if step not in data.missing]
    np.savez(
        f"{name}.npz",
        values=[data[step] for step in present],
        dates=data.dates[present],
        variables=data.variables,
        latitudes=data.latitudes,
        longitudes=data.longitudes,
        field_shape=data.field_shape,
        tendency_stdev=data.statistics_tendencies()["stdev"],
        **data.statistics,
    )
