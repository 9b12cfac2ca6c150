"""Which samples a batch holds, as plain arrays. They survive when a framework moves, copies or pickles the batch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays import SAMPLE, to_host
from ..errors import MisuseError
from .batch import Batch

_NEEDED = ("keys", "keys.core", "keys.padding", "keys.split", "keys.job")


def to_arrays(batch: Batch) -> dict[str, NDArray[Any]]:
    """Each has the samples along its first axis."""
    own = batch._core.sample_set()
    samples = np.frombuffer(own.samples(), SAMPLE)
    arrays = {"keys": np.array(samples["key"])}
    arrays |= {f"keys.{part}": np.array(samples[part]) for part in ("core", "probability", "padding")}
    if own.augments:
        arrays |= {f"keys.{part}": np.array(samples[part]) for part in ("flip", "turns")}
    arrays["keys.split"] = np.full(len(samples), own.split, np.int64)
    arrays["keys.job"] = np.full(len(samples), batch._origin.digest, np.int64)
    arrays["keys.rank"] = np.full((len(samples), 2), (own.rank, own.world), np.int64)
    if batch._origin.part_number is not None:
        arrays["keys.part"] = np.full(len(samples), batch._origin.part_number, np.int64)
    if members := batch._core.members():
        arrays["keys.member"] = np.array(members, np.int64)
    for field, cells in own.point_cells().items():
        arrays[f"{field}.cells"] = np.frombuffer(cells, np.int64).reshape(len(samples), -1)
    return arrays


def part_number(batch: Any) -> int:
    """Among the parts of the mixture that a batch, or a copy of one, is from."""
    if isinstance(batch, Batch):
        number = batch._origin.part_number
    else:
        number = int(to_host(batch["keys.part"])[0]) if isinstance(batch, Mapping) and "keys.part" in batch else None
    if number is None:
        raise MisuseError("this is not a batch of a mixture; pass one, or a copy that keeps keys.part")
    return number


def _require_job(digests: Any, job_digest: int) -> None:
    if np.any(digests != job_digest):
        raise MisuseError("the batch is from another dataset; use the one that it came from")


def sample_set(batch: Any, job_digest: int) -> _core.SampleSet:
    """From a batch, or from what `gridstream.torch.Loader` yields, or any copy of that."""
    if isinstance(batch, Batch):
        _require_job(batch._origin.digest, job_digest)
        return batch._core.sample_set()
    if not isinstance(batch, Mapping) or any(name not in batch for name in _NEEDED):
        raise MisuseError(f"this is not a batch; pass one, or a copy that keeps {', '.join(_NEEDED)}")
    _require_job(to_host(batch["keys.job"]), job_digest)
    splits = np.unique(to_host(batch["keys.split"]))
    if len(splits) != 1:
        raise MisuseError(f"the batch holds samples of {len(splits)} splits; pass those of one")
    samples = np.zeros(len(batch["keys"]), SAMPLE)
    samples["key"] = to_host(batch["keys"])
    samples["core"] = to_host(batch["keys.core"])
    samples["padding"] = to_host(batch["keys.padding"])
    augments = "keys.flip" in batch and "keys.turns" in batch
    if augments:
        samples["flip"], samples["turns"] = to_host(batch["keys.flip"]), to_host(batch["keys.turns"])
    found = _core.SampleSet(int(splits[0]), samples.tobytes())
    found.augments = augments
    if "keys.rank" in batch:
        found.rank, found.world = to_host(batch["keys.rank"])[0].tolist()
    for name, cells in batch.items():
        if isinstance(name, str) and name.endswith(".cells"):
            found.set_point_cells(name.removesuffix(".cells"), to_host(cells).astype(np.int64).tobytes())
    return found
