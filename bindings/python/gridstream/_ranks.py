"""What `torch.distributed` knows of the other ranks, without importing PyTorch."""

import multiprocessing
import sys
import uuid

from .errors import JobError


def rank_and_world() -> tuple[int, int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def group_of_slice(number: int, count: int) -> tuple[int, int]:
    """The rank and world of a stream, where each `count` neighbouring ranks take the slices of the same samples."""
    rank, world = rank_and_world()
    if world > 1 and (world % count != 0 or rank % count != number):
        raise JobError(
            f"stream: rank {rank} of {world} has slice {number} of {count}, so neighbouring ranks do not share a "
            "sample; give the rank and world of its group"
        )
    return rank // count, max(world // count, 1)


def name_of_run() -> str:
    """The same on all ranks of one launch, and never again. No rank waits for another. Empty for a lone process."""
    if rank_and_world()[1] == 1:
        return ""
    store = sys.modules["torch.distributed"].distributed_c10d._get_default_store()
    name: bytes = store.compare_set("gridstream/run", "", uuid.uuid4().hex)
    return name.decode()


def ranks_spawned_here() -> int:
    """How many ranks `torch.multiprocessing.spawn` has started on this machine, which it does not tell them.

    A script starts one for each GPU. Without several GPUs, all ranks are taken to be here.
    """
    _, world = rank_and_world()
    if world == 1 or multiprocessing.parent_process() is None:
        return 1
    gpus: int = sys.modules["torch"].cuda.device_count()
    return min(world, gpus) if gpus > 1 else world
