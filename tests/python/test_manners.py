"""The Python package as a guest in a trainer's process."""

import json
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

import gridstream
from helpers import BUILD, run, weather

ON_STAND_IN = BUILD / "tests/python_on_stand_in"


@pytest.fixture(autouse=True)
def source():
    weather().to_netcdf("a.nc", encoding={"t": {"zlib": True}})


@pytest.mark.skipif(not ON_STAND_IN.exists(), reason="this build has no CUDA back end")
@pytest.mark.parametrize(
    ("consumer", "intact", "waits"),
    [
        ("jax", True, True),
        ("jax, wrongly declared", False, False),
        ("named stream", True, False),
        ("legacy stream", True, False),
        ("per-thread stream", True, False),
        ("use_on", True, False),
        ("numpy", True, False),
    ],
)
def test_a_batch_on_the_gpu_is_safe_by_default_and_costs_no_wait_once_streams_are_declared(consumer, intact, waits):
    script = Path(__file__).with_name("on_stand_in.py")
    found = json.loads(run(sys.executable, script, consumer, env={**os.environ, "PYTHONPATH": str(ON_STAND_IN)}).stdout)
    assert (found["intact"], found["waits"] > 0) == (intact, waits)


@pytest.mark.parametrize("work", ["for batch in stream: pass", "data.reader()[:]", "gridstream.open('a.nc')"])
def test_the_interpreter_may_exit_while_a_daemon_thread_reads(work):
    script = f"""
import threading, time, gridstream
data = gridstream.open("a.nc", patch=8, batch=2)
stream = data.stream()
started = threading.Event()
def read():
    while True:
        {work}
        started.set()
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)  # So that the thread is sure to ask for the GIL while the interpreter shuts down.
time.slow = Slow()
threading.Thread(target=read, daemon=True).start()
started.wait()
"""
    assert run(sys.executable, "-c", script, status=None).returncode == 0


def test_pinning_by_openmp_leaves_the_workers_every_core():
    script = """
import ctypes, json, os, gridstream
ctypes.CDLL("libgomp.so.1")
data = gridstream.open("a.nc", patch=8)
batch = next(iter(data.stream()))
cores = [len(os.sched_getaffinity(int(thread))) for thread in os.listdir("/proc/self/task")]
print(json.dumps([data.describe()["threads"], len(os.sched_getaffinity(0)), max(cores)]))
"""
    binding = {**os.environ, "OMP_PROC_BIND": "true", "OPENBLAS_NUM_THREADS": "1"}
    found = json.loads(run(sys.executable, "-c", script, env=binding).stdout)
    assert found == [gridstream.open("a.nc").describe()["threads"], 1, len(os.sched_getaffinity(0))]


def test_each_pass_is_a_new_epoch_unless_one_was_chosen_or_restored():
    data = gridstream.open("a.nc", patch=8, batch=2)
    stream = data.stream()

    def first_keys(batches):
        return next(iter(batches)).samples["key"].tolist()

    starts = [first_keys(data.stream().epoch(number)) for number in range(3)]
    assert [first_keys(stream) for _ in range(3)] == starts
    stream.epoch(1)
    assert first_keys(stream) == starts[1]
    second = stream.epoch(0)
    next(second)
    state = stream.state()
    expected = first_keys(second)
    stream.restore(state)
    assert first_keys(stream) == expected
    assert first_keys(stream) == starts[1]


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_field_is_an_array_that_knows_its_units(dtype):
    field = next(iter(gridstream.open("a.nc", dtype=dtype, mask=True).stream()))["data"]
    assert field.units == ["K", "K", "K"]
    np.testing.assert_array_equal(np.asarray(field), field.numpy(), strict=True)
    np.testing.assert_array_equal(np.array(field, np.float64), field.numpy().astype(np.float64), strict=True)
    np.testing.assert_array_equal(np.isnan(field), ~np.asarray(field.mask))


@pytest.mark.parametrize("keys", [{"mask": "perhaps"}, {"varz": "t"}, {"times": "soon"}, {"subsample": {"mean": 0}}])
def test_an_error_in_a_dict_cites_its_key_and_no_file_or_line(keys):
    with pytest.raises(gridstream.JobError, match=rf"^field\.data\.{next(iter(keys))}[.:]"):
        gridstream.open({"field": {"data": {"files": "a.nc", **keys}}})


def test_an_unpickled_dataset_opens_when_it_is_first_used():
    pickled = pickle.dumps(gridstream.open("a.nc"))
    os.rename("a.nc", "b.nc")
    data = pickle.loads(pickled)
    os.rename("b.nc", "a.nc")
    assert data.reader().shape == (6, 3, 19, 36)
