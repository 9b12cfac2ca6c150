"""The Python package, with NumPy alone."""

import ctypes
import datetime
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import gridstream
from helpers import channels, cli, faulty, run, weather


@pytest.fixture
def source():
    data = weather()
    data.to_netcdf("a.nc")
    return data


def epoch_of(data, number=0):
    return [batch["data"].numpy() for batch in data.stream().epoch(number)]


def test_batches_hold_the_cells_times_and_coordinates_that_their_keys_name(source):
    stream = gridstream.open("*.nc", patch=(8, 10), batch=4, steps=2, mask=True).stream()
    count = 0
    for batch in stream.epoch(0):
        field = batch["data"]
        assert field.channels == ["t[level=500]", "t[level=850]", "sst"]
        for i, (step, row, column) in enumerate(batch.samples["key"]):
            expected = channels(source)[step : step + 2, :, row : row + 8, column : column + 10]
            np.testing.assert_array_equal(np.from_dlpack(field)[i], expected)
            np.testing.assert_array_equal(np.asarray(field.mask)[i], ~np.isnan(expected))
            np.testing.assert_array_equal(field.dates[i], source.time[step : step + 2])
            np.testing.assert_array_equal(field.y[i], source.lat[row : row + 8])
        count += 1
    assert count == len(stream) == 15
    assert stream.current_epoch == 1


def test_a_file_a_dict_and_keywords_are_the_same_job_and_it_pickles(source, monkeypatch):
    Path("job.toml").write_text(
        "batch = 9\npatch = [4, 6]\n[field.data]\nfiles = 'a.nc'\nvars = { air = 't' }\ntimes = ['0h', '6h']\n"
        "transform = [{ normalise = 'mean_std' }]\ndtype = 'float16'\n[split.train]\ntime = ['2020-01-01T06', '']"
    )
    field = {"vars": {"air": "t"}, "times": [np.timedelta64(0, "h"), datetime.timedelta(hours=6)], "dtype": np.float16}
    time = (np.datetime64("2020-01-01T06:00"), None)
    as_dict = {
        "field": {"data": {"files": Path("a.nc"), "transform": [{"normalize": "mean_std"}], **field}},
        "split": {"train": {"time": time}},
    }
    datasets = [
        gridstream.open("job.toml", batch=2),
        gridstream.open(as_dict, batch=2, patch=np.array([4, 6])),
        gridstream.open(["a.nc"], batch=2, patch=(4, 6), normalise=True, time=time, **field),
    ]
    expected = epoch_of(datasets[0])
    monkeypatch.chdir("/")
    for data in datasets:
        np.testing.assert_array_equal(epoch_of(pickle.loads(pickle.dumps(data))), expected)
    assert "field data: float16[2, 2, 2, 4, 6] of 'air[level=500]'" in repr(datasets[2])


@pytest.mark.parametrize("name", ["job.TOML", "job.txt", "job"])
def test_a_job_file_is_known_as_on_the_command_line(source, name):
    Path(name).write_text("[field.air]\nfiles = 'a.nc'")
    assert list(next(iter(gridstream.open(name, batch=2).stream()))) == ["air"]
    assert "air" in cli("check", name).stdout


def test_beside_files_any_key_of_a_field_or_a_split_is_an_option(source):
    data = gridstream.open("a.nc", vars="sst", transform="sqrt", normalise="min_max", may_overlap=True, margin=0)
    assert data.statistics()[0].max == pytest.approx(np.sqrt(float(source.sst.max())))
    for options in ({"steps": 0}, {"steps": 2, "times": [0]}, {"steps": 1.5}):
        with pytest.raises(gridstream.JobError, match=r"^steps: is a count"):
            gridstream.open("a.nc", **options)


def test_text_and_numbers_reach_the_job_as_they_are(source):
    name = 'a "b"\\ \t\n\x7f \u00e9 = \U0001f327.nc'
    os.rename("a.nc", name)
    transform = [{"clip": [-np.inf, 1e30]}, {"scale": 2.0**64}]
    data = gridstream.open(
        {"field": {"z": {"files": name, "vars": "sst", "transform": transform}, "a": {"files": name}}}, patch="full"
    )
    batch = data.batch([(0, 0, 0)])
    assert list(batch) == ["z", "a"]
    np.testing.assert_array_equal(batch["z"].numpy()[0, 0, 0], source.sst[0].astype("f4") * np.float32(2.0**64))


def test_an_array_is_shared_not_copied_and_outlives_its_dataset(source):
    data = gridstream.open("a.nc", patch=8, batch=2)
    stream = data.stream()
    batch = next(iter(stream))
    kept, expected = np.from_dlpack(batch["data"]), batch["data"].numpy()
    assert np.shares_memory(kept, np.asarray(batch["data"]))
    assert not np.shares_memory(kept, np.from_dlpack(batch["data"], copy=True))
    del batch
    assert sum(1 for _ in stream.epoch(1)) == len(stream)
    del stream, data
    gc.collect()
    epoch_of(gridstream.open("a.nc", patch=8, batch=2, seed=5))
    np.testing.assert_array_equal(kept, expected)


def test_capsules_follow_max_version_and_free_their_slot_if_unused(source):
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    for batch in gridstream.open("a.nc", patch=8, batch=2).stream():
        assert name_of(batch["data"].__dlpack__()) == b"dltensor"
        assert name_of(batch["data"].__dlpack__(max_version=(1, 1))) == b"dltensor_versioned"


def test_a_state_resumes_exactly(source):
    data = gridstream.open("a.nc", patch=8, batch=2)
    stream = data.stream()
    batches = stream.epoch(4)
    for _ in range(3):
        next(batches)
    resumed = data.stream()
    resumed.restore(stream.state())
    np.testing.assert_array_equal([batch["data"].numpy() for batch in resumed], epoch_of(data, 4)[3:])


def test_statistics_and_the_inverse(source):
    data = gridstream.open("a.nc", vars="sst", patch="full", batch=6, normalise=True, shuffle="none", dtype="bfloat16")
    (channel,) = data.statistics()
    assert (channel.mean, channel.std) == pytest.approx((float(source.sst.mean()), float(source.sst.std())))
    (batch,) = data.stream()
    np.testing.assert_allclose(data.invert(batch, "data", batch["data"])[:, 0, 0], source.sst, atol=0.1)
    with pytest.raises(ValueError, match="shape"):
        data.invert(batch, "data", np.zeros((6, 1, 1, 36, 19)))


@pytest.mark.parametrize(
    "index", [np.s_[:], -1, np.s_[1:4, 2], np.s_[..., 3], np.s_[::-2, :, 17:2:-3, ::5], np.s_[2:2]]
)
def test_a_reader_indexes_as_numpy_does(source, index):
    np.testing.assert_array_equal(gridstream.open("a.nc").reader()[index], channels(source)[index], strict=True)


def test_dates_of_other_calendars_are_text(source):
    source["time"] = np.arange(58, 64)
    source.time.attrs = {"units": "days since 2000-01-01", "calendar": "360_day"}
    source.to_netcdf("b.nc")
    dates = gridstream.open("b.nc").reader().dates
    assert (len(dates), dates[1]) == (6, "2000-02-30T00:00:00")


def test_errors_are_fitting_exceptions(source):
    Path("page.nc").write_text("<html>Sign in</html>")
    for kind, words, action in [
        (FileNotFoundError, "absent.nc", lambda: gridstream.open("absent.nc")),
        (FileNotFoundError, "absent.toml", lambda: gridstream.open("absent.toml")),
        (OSError, "HTML", lambda: gridstream.open("page.nc")),
        (ValueError, "did you mean 'batch'", lambda: gridstream.open("a.nc", bacth=2)),
        (ValueError, "^field.data.subsample", lambda: gridstream.open("a.nc", subsample={"mean": 0})),
        (MemoryError, "least that works", lambda: gridstream.open("a.nc", memory="1KiB")),
        (LookupError, "'train'", lambda: gridstream.open("a.nc").stream("trian")),
        (RuntimeError, "copy those that you keep", lambda: list(gridstream.open("a.nc", patch=4).stream())),
    ]:
        with pytest.raises(kind, match=words) as caught:
            action()
        assert isinstance(pickle.loads(pickle.dumps(caught.value)), gridstream.Error)
    assert next(iter(gridstream.open("a.nc").stream())).get("absent") is None


def test_a_forked_child_is_refused_and_ends(source):
    stream = gridstream.open("a.nc", batch=1).stream()
    batch = next(iter(stream))
    if (child := os.fork()) == 0:
        try:
            next(iter(stream))
        except gridstream.MisuseError:
            del stream, batch
            os._exit(7)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_other_threads_run_during_a_wait_and_ctrl_c_ends_it():
    cli("synth", "data", "--layout", "flat", "--files", "1", "--steps", "8")
    cli("inspect", "data")
    script = """
import os, signal, threading, gridstream
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs start with it ignored.
stream = gridstream.open("data", patch="full", batch=8, threads=1).stream()
threading.Timer(0.2, lambda: print("waiting", flush=True)).start()
try:
    next(iter(stream))
except KeyboardInterrupt:
    os._exit(7)
"""
    stuck = faulty(READ_US=10**9, READS_FROM_BYTES=64 * 1024)  # Metadata is read in smaller pieces.
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=stuck) as child:
        try:
            assert child.stdout.readline() == b"waiting\n"
            child.send_signal(signal.SIGINT)
            assert child.wait() == 7
        finally:
            child.kill()


@pytest.mark.parametrize("order", ["gridstream, h5py, netCDF4", "netCDF4, h5py, gridstream"])
def test_it_reads_at_the_same_time_as_h5py_and_netcdf4(order):
    weather().to_netcdf("a.nc", encoding={"sst": {"zlib": True}})
    assert run(sys.executable, Path(__file__).with_name("beside_others.py"), order).stdout == "all agree\n"


def test_two_threads_may_share_a_dataset(source):
    data = gridstream.open("a.nc", patch=8, batch=2)
    results = {}
    threads = [threading.Thread(target=lambda n=n: results.update({n: epoch_of(data)})) for n in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    np.testing.assert_array_equal(results[0], results[1])
