"""Has anemoi-datasets create a dataset from synthetic GRIB. It needs the Python of .envs/anemoi."""

import datetime
import itertools
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

FIRST = datetime.datetime(2020, 1, 1)
PARAMETERS = {"q": (0.005, 0.001), "t": (260, 15), "u": (5, 10), "v": (0, 10), "z": (50000, 3000)}  # Mean, spread.


def write_grib(
    path: Path, sample: str, dates: Sequence[datetime.datetime], levels: Sequence[int], members: int
) -> None:
    """Smooth maps with a little noise, in 16 bits as ERA5 is. `sample` is one of ecCodes', and gives the grid."""
    import eccodes

    random = np.random.default_rng(0)
    message = eccodes.codes_grib_new_from_samples(sample)
    lat, lon = (np.radians(eccodes.codes_get_array(message, key)) for key in ("latitudes", "longitudes"))
    waves = np.array([np.cos(lat) * np.sin(n * lon + n) * np.cos(n * lat) for n in range(1, 13)], "f4")
    if members > 1:
        eccodes.codes_set(message, "productDefinitionTemplateNumber", 1)
    with path.open("wb") as file:
        for date, name, level, member in itertools.product(dates, PARAMETERS, levels, range(members)):
            keys = {"shortName": name, "level": level, "dataDate": int(f"{date:%Y%m%d}"), "dataTime": date.hour * 100}
            eccodes.codes_set_key_vals(
                message, keys | {"bitsPerValue": 16} | ({"number": member} if members > 1 else {})
            )
            pattern = random.standard_normal(len(waves), "f4") @ waves + 0.01 * random.standard_normal(len(lat), "f4")
            mean, spread = PARAMETERS[name]
            eccodes.codes_set_values(message, mean + spread * pattern.astype("f8"))
            eccodes.codes_write(message, file)


def create(
    path: Path,
    sample: str,
    steps: int,
    levels: Sequence[int],
    members: int = 1,
    missing: Sequence[int] = (),
    tendencies: bool = False,
) -> None:
    """Six-hourly. All that the recipe does not say is anemoi's default, the chunks and their codec too."""
    from anemoi.datasets.create.tasks import run_task

    dates = [FIRST + datetime.timedelta(hours=6 * step) for step in range(steps)]
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        grib, recipe = Path(folder, "source.grib"), Path(folder, "recipe.json")
        write_grib(grib, sample, [date for step, date in enumerate(dates) if step not in missing], levels, members)
        span = {"start": dates[0], "end": dates[-1], "frequency": "6h", "missing": [dates[step] for step in missing]}
        settings = {
            "dates": span,
            "input": {"grib": {"path": grib}},
            "statistics": {"tendencies": [6] if tendencies else False},
        }
        recipe.write_text(json.dumps(settings, default=str))
        additions = ["init_additions", "load_additions", "finalise_additions"]
        for task in ["init", "load", "finalise", *additions, "patch", "cleanup", "verify"]:  # As its `create` does.
            run_task(task, recipe=str(recipe), path=str(path))
