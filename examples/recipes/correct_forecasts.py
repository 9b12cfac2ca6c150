"""Learns how the bias of ensemble forecasts grows with their lead time, against analyses."""

import itertools

import torch

import common
import gridstream
import synthetic_regional
from gridstream.torch import Loader

MICROSECONDS_IN_DAY = 86_400e6


def main() -> None:
    flags = common.parser("correct_forecasts", __doc__)
    flags.set_defaults(steps=40)
    args = flags.parse_args()
    job = common.prepare("correct_forecasts", args.folder, synthetic_regional.ensemble_runs)
    loader = Loader(gridstream.open(job, device=args.device))
    drift = torch.zeros((), device=args.device, requires_grad=True)
    optimiser = torch.optim.SGD([drift], 0.1)
    for step, batch in enumerate(itertools.islice(itertools.chain.from_iterable(itertools.repeat(loader)), args.steps)):
        days = (batch["forecast.leads"] / MICROSECONDS_IN_DAY).to(args.device)[..., None, None, None]
        loss = torch.nn.functional.mse_loss(batch["forecast"] - drift * days, batch["analysis"])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        common.report(step, loss.item())
    print(f"the forecasts drift by {10 * drift.item():.2f} K a day")


if __name__ == "__main__":
    main()
