"""Fine-tunes Aurora on regional patches of ERA5. With --whole it streams whole grids instead, without the model.

The small model starts from random weights here. Call model.load_checkpoint() for the published ones.
"""

import itertools

import torch

import common
import gridstream
import synthetic
from gridstream.torch import Loader, Tensors

LEVELS = tuple(sorted(synthetic.LEVELS))


def by_variable(batch: Tensors, field: str) -> dict[str, torch.Tensor]:
    """Channels such as "t[pressure_level=500]" come grouped by variable."""
    assert batch.batch is not None
    names = list(dict.fromkeys(channel.split("[")[0] for channel in batch.batch[field].channels))
    return dict(zip(names, batch[field].unflatten(2, (len(names), -1)).unbind(2), strict=True))


def fine_tune(loader: Loader, device: str, steps: int) -> None:
    from aurora import AuroraSmallPretrained, Batch, Metadata
    from aurora.normalisation import normalise_atmos_var, normalise_surf_var

    model = AuroraSmallPretrained().to(device).train()
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-5)
    for step, batch in enumerate(itertools.islice(loader, steps)):
        assert batch.batch is not None
        surface = {name: values[:, :, 0] for name, values in by_variable(batch, "surface").items()}
        air = by_variable(batch, "air")
        inputs = Batch(
            surf_vars={name: values[:, :2] for name, values in surface.items()},
            atmos_vars={name: values[:, :2] for name, values in air.items()},
            static_vars={name: values[0, 0, 0] for name, values in by_variable(batch, "static").items()},
            metadata=Metadata(
                lat=batch["surface.y"][0],
                lon=batch["surface.x"][0],
                time=tuple(batch.batch["surface"].dates[:, 1].tolist()),
                atmos_levels=LEVELS,
            ),
        )
        forecast = model(inputs)
        errors = [
            normalise_surf_var(values, name) - normalise_surf_var(surface[name][:, 2:], name)
            for name, values in forecast.surf_vars.items()
        ] + [
            normalise_atmos_var(values, name, LEVELS) - normalise_atmos_var(air[name][:, 2:], name, LEVELS)
            for name, values in forecast.atmos_vars.items()
        ]
        loss = torch.stack([error.abs().mean() for error in errors]).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        common.report(step, loss.item())


def stream_whole_grids(data: gridstream.Dataset) -> None:
    before = common.peak_mib()
    for batch in data.stream().epoch(0):
        print(batch["surface"].dates[0, 1], batch)
    budget = data.describe()["memory"]["budget_bytes"] >> 20
    print(f"peak memory rose by {common.peak_mib() - before} MiB, for a budget of {budget} MiB")


def main() -> None:
    flags = common.parser("aurora_finetune", __doc__)
    flags.add_argument("--whole", action="store_true")
    flags.add_argument("--grid", type=int, nargs=2, default=(721, 1440), help="of the synthetic files")
    args = flags.parse_args()
    job = common.prepare("aurora_finetune", args.folder, lambda folder: synthetic.era5(folder, args.grid))
    if args.whole:
        stream_whole_grids(gridstream.open(job, patch="full", batch=1, device=args.device))
    else:
        fine_tune(Loader(job, device=args.device), args.device, args.steps)


if __name__ == "__main__":
    main()
