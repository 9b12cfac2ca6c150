"""Stores of zarr-python in place of files."""

import asyncio
import os
import pickle
import sys
import textwrap
import zipfile
from pathlib import Path

import fsspec
import icechunk
import kerchunk.hdf
import numpy as np
import obstore.store
import pytest
import zarr
from zarr.storage import FsspecStore, LocalStore, ObjectStore, ZipStore

import gridstream
from helpers import ROOT, all_batches, channels, run, weather
from zarr_stores import guarded, in_memory

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

OPTIONS = {"patch": (8, 12), "vars": ["t", "sst", "height"], "normalise": True, "shuffle": "full"}


def in_icechunk(data, **how):
    repository = icechunk.Repository.open_or_create(icechunk.local_filesystem_storage(os.path.abspath("ice")))
    session = repository.writable_session("main")
    data.to_zarr(session.store, mode="w", consolidated=False, **how)
    session.commit("synthetic")
    return repository.readonly_session("main").store


def in_zip(data, **how):
    data.to_zarr("a.zarr", **how)
    with zipfile.ZipFile("a.zip", "w") as archive:
        for path in Path("a.zarr").rglob("*"):
            archive.write(path, path.relative_to("a.zarr"))
    return ZipStore("a.zip")


def in_folder(make_store):
    def write(data, **how):
        data.to_zarr("a.zarr", consolidated=False, **how)
        return make_store(os.path.abspath("a.zarr"))

    return write


def references_to(path):
    references = kerchunk.hdf.SingleHdf5ToZarr(os.path.abspath(path)).translate()
    files = fsspec.filesystem("reference", fo=references, asynchronous=True, skip_instance_cache=True)
    return FsspecStore(files, path="", read_only=True)


STORES = {
    "icechunk": in_icechunk,
    "memory": in_memory,
    "zip": in_zip,
    "obstore": in_folder(lambda path: ObjectStore(obstore.store.LocalStore(path), read_only=True)),
    "fsspec": in_folder(lambda path: FsspecStore.from_url(f"file://{path}", read_only=True)),
    "local": in_folder(LocalStore),
}


@pytest.mark.parametrize("write", STORES.values(), ids=STORES.keys())
def test_a_store_gives_the_batches_of_a_file(write):
    data = weather()
    data.sst[2] = np.nan  # Its chunk is left out.
    data.to_netcdf("a.nc")
    opened = gridstream.open(write(data, encoding={"sst": {"chunks": (1, 19, 36)}}), **OPTIONS)
    assert all_batches(opened) == all_batches(gridstream.open("a.nc", **OPTIONS))
    assert all_batches(pickle.loads(pickle.dumps(opened))) == all_batches(opened)


@pytest.mark.parametrize("write", STORES.values(), ids=STORES.keys())
def test_shards_and_large_chunks_are_read_by_ranges(write):
    data = weather(2, rows=300, columns=400)
    blosc = {"chunks": (2, 2, 300, 400), "compressors": zarr.codecs.BloscCodec(cname="lz4", blocksize=1 << 15)}
    store = write(data, encoding={"t": blosc, "sst": {"chunks": (1, 100, 100), "shards": (1, 300, 400)}})
    opened = gridstream.open(store, vars=["t", "sst"], patch=(20, 30), per_step=3, batch=2)
    for batch in opened.stream():
        for cells, (step, row, column) in zip(batch["data"].numpy(), batch.samples["key"], strict=True):
            np.testing.assert_array_equal(cells[0], channels(data)[step, :, row : row + 20, column : column + 30])


@pytest.mark.parametrize("version", [2, 3])
def test_a_group_of_a_store_is_a_source(version):
    store = in_memory(weather(), group="a/b", zarr_format=version, consolidated=False)
    opened = gridstream.open(zarr.open_group(store, path="a/b", mode="r"), vars=["t", "sst"])
    np.testing.assert_array_equal(opened.reader()[:], channels(weather()))


def test_references_give_the_batches_of_their_file_and_fail_without_it():
    encoding = {name: {"zlib": True, "shuffle": True} for name in ("t", "sst")}
    encoding["sst"]["chunksizes"] = (1, 5, 5)  # So small that they are held in the references themselves.
    weather().to_netcdf("a.nc", encoding=encoding)
    store = references_to("a.nc")
    assert all_batches(gridstream.open(store, **OPTIONS)) == all_batches(gridstream.open("a.nc", **OPTIONS))
    opened = gridstream.open(store, vars=["t"])
    os.remove("a.nc")
    with pytest.raises(gridstream.StorageError, match=r"t/0\.0\.0\.0"):
        opened.reader()[:]


def test_a_lost_chunk_of_icechunk_is_not_fill():
    opened = gridstream.open(in_icechunk(weather(), encoding={"t": {"chunks": (1, 2, 19, 36)}}), vars=["t"])
    for path in Path("ice/chunks").iterdir():
        path.unlink()
    with pytest.raises(gridstream.StorageError):
        opened.reader()[-1]


def test_a_zip_for_writing_is_refused_untouched():
    in_zip(weather())
    before = Path("a.zip").read_bytes()
    with pytest.raises(gridstream.JobError, match="mode='r'"):
        gridstream.open(ZipStore("a.zip", mode="w"))
    assert Path("a.zip").read_bytes() == before


def test_only_a_snapshot_keeps_its_statistics():
    def saved():
        return sorted(Path(".cache").glob("statistics/*.json"))

    def mean(store):
        return gridstream.open(store, vars=["sst"], normalise=True).statistics()[0].mean

    first = mean(in_memory(weather()))
    assert not saved()
    snapshot = in_icechunk(weather())
    assert mean(snapshot) == first
    assert len(saved()) == 1
    again = gridstream.open(pickle.loads(pickle.dumps(snapshot)), vars=["sst"], normalise=True)
    assert not again.describe()["passes"]
    assert mean(in_icechunk(weather() + 1)) == pytest.approx(first + 1)


@pytest.mark.parametrize("kind", [PermissionError, SystemExit, asyncio.CancelledError])
def test_an_exception_arrives_in_order_with_its_cause(kind):
    async def fail_at_step_3(key):
        if key == "sst/c/3/0/0":
            raise kind("no luck")

    batches = iter(gridstream.open(guarded(fail_at_step_3), shuffle="none", batch=1).stream())
    assert [next(batches).samples["key"][0][0] for _ in range(3)] == [0, 1, 2]
    with pytest.raises(gridstream.StorageError, match=f"sst/c/3/0/0: .*{kind.__name__}: no luck") as raised:
        next(batches)
    assert isinstance(raised.value.__cause__, kind)


def test_many_chunks_are_fetched_at_once():
    asked, enough = set(), asyncio.Event()

    async def wait_for_others(key):
        asked.add(key)
        if len(asked) >= 8:
            enough.set()
        await asyncio.wait_for(enough.wait(), 60)

    cells = gridstream.open(guarded(wait_for_others, 16), threads=1).reader()[:, 0]
    np.testing.assert_array_equal(cells, weather(16).sst)


# Each source hangs in the reads of step 4, and sets `hanging` when it does.
HANGING = {
    "store": """
        from zarr_stores import guarded
        async def hang(key):
            if key == "sst/c/4/0/0":
                hanging.set()
                await asyncio.Event().wait()
        source = guarded(hang)
    """,
    "dask": """
        def hang(block, block_id=None):
            if block_id[0] == 4:
                hanging.set()
                threading.Event().wait()
            return block
        source = weather().sst.chunk(time=1)
        source = source.copy(data=source.data.map_blocks(hang, meta=numpy.empty((0, 0, 0), "f4")))
    """,
}
ENDINGS = """
    def take_all(data):
        for _ in data.stream():
            pass

    def interrupt_once_it_hangs():
        hanging.wait()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    for consume in (take_all, lambda data: data.reader()[:], gridstream.Dataset.statistics):
        data = gridstream.open(source, shuffle="none", batch=1, threads=2)
        hanging.clear()
        try:
            threading.Thread(target=interrupt_once_it_hangs).start()
            consume(data)
        except KeyboardInterrupt:
            print("interrupted")
        del data
    print("dropped", flush=True)

    hanging.clear()
    threading.Thread(target=take_all, args=[gridstream.open(source)], daemon=True).start()
    hanging.wait()
    if (child := os.fork()) == 0:
        try:
            gridstream.open(source)
        except gridstream.MisuseError:
            sys.exit(7)
    print("child", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


def run_with_hanging_source(source, ending, first=""):
    start = f"""
        import asyncio, os, signal, sys, threading, numpy, gridstream
        sys.path.append("{ROOT}/tests/support")
        from helpers import weather
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs start with it ignored.
        hanging = threading.Event()
        gridstream._sources.serving._SECONDS_TO_WAIT_AT_EXIT = 0.01
    """
    return run(sys.executable, "-c", "".join(map(textwrap.dedent, (first, start, source, ending))), timeout=120)


@pytest.mark.parametrize("source", HANGING.values(), ids=HANGING.keys())
def test_a_source_that_hangs_stops_neither_ctrl_c_nor_a_drop_nor_a_fork_nor_the_exit(source):
    done = run_with_hanging_source(source, ENDINGS)
    assert done.stdout.split("\n") == [*["interrupted"] * 3, "dropped", "child 7", ""]


def test_the_interpreter_may_exit_while_a_daemon_thread_asks_for_the_gil_to_look_for_ctrl_c():
    last_handler = """
        import atexit, sys, time
        @atexit.register
        def keep_the_gil():
            sys.setswitchinterval(1)
            end = time.monotonic() + 0.2
            while time.monotonic() < end:
                pass
    """
    ending = """
        threading.Thread(target=gridstream.open(source).statistics, daemon=True).start()
        hanging.wait()
        time.sleep(0.2)  # The other reads end, so that the exit does not fail them.
    """
    assert run_with_hanging_source(HANGING["dask"], ending, last_handler).returncode == 0
