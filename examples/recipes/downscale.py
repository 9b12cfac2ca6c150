"""Trains a small network to downscale 0.25 degree fields to a projected 3 km grid, and stitches its prediction."""

import itertools
from collections.abc import Mapping

import torch

import common
import gridstream
import synthetic_regional
from gridstream.torch import Loader


class Network(torch.nn.Module):
    """The interpolated temperature, corrected by the terrain and by the weather around the patch."""

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.local = torch.nn.Conv2d(3, width, 3, padding=1)
        self.context = torch.nn.Conv2d(2, width, 3)
        self.last = torch.nn.Conv2d(width, 1, 1)

    def forward(self, batch: Mapping[str, torch.Tensor]) -> torch.Tensor:
        coarse = batch["coarse"][:, 0]
        features = self.local(torch.cat([coarse, batch["orography"][:, 0]], dim=1))
        around = self.context(batch["context"][:, 0]).mean(dim=(2, 3), keepdim=True)
        prediction: torch.Tensor = coarse[:, :1] + self.last(torch.relu(features + around))
        return prediction[:, None]


def main() -> None:
    flags = common.parser("downscale", __doc__)
    flags.set_defaults(steps=80)
    args = flags.parse_args()
    data = gridstream.open(common.prepare("downscale", args.folder, synthetic_regional.downscaling), device=args.device)
    torch.manual_seed(0)
    model = Network().to(args.device)
    optimiser = torch.optim.Adam(model.parameters(), 1e-2)
    epochs = itertools.chain.from_iterable(itertools.repeat(Loader(data, "train")))
    for step, batch in enumerate(itertools.islice(epochs, args.steps)):
        loss = torch.nn.functional.mse_loss(model(batch), batch["target"])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        common.report(step, loss.item())

    path = args.folder / "prediction.nc"
    with torch.no_grad(), data.writer(path, like="target", blend=True) as out:
        for batch in Loader(data, "test"):
            out.write(batch, model(batch))
    print(f"wrote {path}")


if __name__ == "__main__":
    main()
