"""Any store of zarr-python as a source of bytes. Python only fetches them; the library decodes them."""

import asyncio
import contextlib
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from zarr.abc.store import RangeByteRequest, Store
from zarr.core.buffer import cpu
from zarr.core.sync import sync
from zarr.storage import LocalStore, StorePath, ZipStore

from .. import _core
from ..errors import JobError
from .serving import fail, finish

_DOCUMENTS = ("zarr.json", ".zarray", ".zattrs", ".zgroup", ".zmetadata")


class _Bytes:
    """Its calls run side by side on zarr's own event loop, to which a store's connections may be bound already."""

    def __init__(self, store: Store, folder: str) -> None:
        self._store = store
        self._prefix = folder and folder + "/"
        self._tasks: set[asyncio.Task[None]] = set()  # A loop holds its tasks only weakly.
        self._loop = sync(self._open())

    async def _open(self) -> asyncio.AbstractEventLoop:
        await self._store._ensure_open()
        return asyncio.get_running_loop()

    def serve(self, call: _core.Call) -> None:
        self._loop.call_soon_threadsafe(self._start, call)

    def _start(self, call: _core.Call) -> None:
        task = self._loop.create_task(self._answer(call))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _answer(self, call: _core.Call) -> None:
        key = self._prefix + call.key
        try:
            if call.method == "list":
                finish(call, await self._list(key))
            elif call.method == "find_size":
                finish(call, await self._find_size(key))
            else:
                wanted = RangeByteRequest(call.start[0], call.start[0] + call.count[0]) if call.start else None
                finish(call, await self._get(key, wanted))
        except BaseException as error:
            fail(call, error)

    async def _get(self, key: str, wanted: RangeByteRequest | None) -> NDArray[np.uint8] | None:
        found = await self._store.get(key, cpu.buffer_prototype, wanted)
        return None if found is None else np.ascontiguousarray(found.as_numpy_array()).reshape(-1).view(np.uint8)

    async def _find_size(self, key: str) -> int | None:
        # Only `get` says for certain that a key is absent. Here stores give 0, or raise what a lost target raises too.
        with contextlib.suppress(FileNotFoundError, KeyError, NotImplementedError):
            if size := await self._store.getsize(key):
                return int(size)
        whole = await self._get(key, None)
        return None if whole is None else whole.size

    async def _list(self, folder: str) -> list[str]:
        if not self._store.supports_listing:
            return []
        names = {name.strip("/") async for name in self._store.list_dir(folder)}
        return [name if name in _DOCUMENTS else name + "/" for name in names]


def _version_of(store: Store) -> str:
    """Empty unless the contents can be named for good. Those of virtual chunks lie in files that may change."""
    icechunk: Any = sys.modules.get("icechunk")
    if icechunk is None or not isinstance(store, icechunk.IcechunkStore):
        return ""
    session = store.session
    return (
        f"icechunk {session.snapshot_id}" if session.read_only and not session.config.virtual_chunk_containers else ""
    )


class ZarrSource:
    """A store, or a group in one."""

    def __init__(self, given: Any) -> None:
        place = StorePath(given) if isinstance(given, Store) else getattr(given, "store_path", given)
        self._store: Store = place.store
        self._folder: str = place.path.strip("/")
        if isinstance(self._store, ZipStore) and not self._store.read_only:
            # To open it, or to unpickle it, would empty its file.
            raise JobError(f"{self._store.path}: its ZipStore is for writing; close it, and give one with mode='r'")

    def mount(self, number: str) -> list[_core.Mount | str]:
        store = self._store
        if type(store) is LocalStore:  # Read directly, it is quicker, and its changes are seen.
            return [str(store.root.absolute() / self._folder)]
        version = _version_of(store)
        name = number + type(store).__name__
        return [_core.mount_bytes(_Bytes(store, self._folder), name, version and f"{version}/{self._folder}")]
