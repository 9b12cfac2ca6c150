"""Prints whether a consumer saw its batches intact, and how often the loader waited for the whole GPU.

It runs in the package that is built on the stand-in CUDA runtime, and plays the consumer through ctypes.
"""

import ctypes
import json
import sys
import types

import numpy as np

import gridstream

DEVICE_TO_HOST, DEVICE_TO_DEVICE, NON_BLOCKING = 2, 3, 1
Pointer = ctypes.c_void_p

cuda = ctypes.CDLL(gridstream._core.__file__)
pointer_in = ctypes.PYFUNCTYPE(Pointer, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


def new_stream():
    stream = Pointer()
    assert cuda.cudaStreamCreateWithFlags(ctypes.byref(stream), NON_BLOCKING) == 0
    return stream.value


def consume(batches, expected, *, named, computing, declare=None):
    """Names one stream to DLPack, queues its reads on another, and lets go of each batch at once."""
    seen = Pointer()
    assert cuda.cudaMalloc(ctypes.byref(seen), ctypes.c_size_t(expected.nbytes)) == 0
    size = expected[0].nbytes
    for number, batch in enumerate(batches):
        assert batch["data"].__dlpack_device__() == (2, 0)
        if declare is not None:
            batch.use_on(declare)
        capsule = batch["data"].__dlpack__(stream=named)
        cells = Pointer.from_address(pointer_in(capsule, b"dltensor"))  # A DLTensor begins with its data.
        to = Pointer(seen.value + number * size)
        assert cuda.cudaMemcpyAsync(to, cells, ctypes.c_size_t(size), DEVICE_TO_DEVICE, Pointer(computing)) == 0
    assert cuda.cudaStreamSynchronize(Pointer(computing)) == 0
    out = np.empty_like(expected)
    assert cuda.cudaMemcpy(Pointer(out.ctypes.data), seen, ctypes.c_size_t(out.nbytes), DEVICE_TO_HOST) == 0
    return bool(np.array_equal(out, expected, equal_nan=True))


def main(consumer):
    expected = np.stack(
        [batch["data"].numpy() for batch in gridstream.open("a.nc", patch=8, batch=2, device="cpu").stream()]
    )
    data = gridstream.open("a.nc", patch=8, batch=2, device="cuda")
    side, main = new_stream(), new_stream()
    stream = data.stream(cuda_stream=None if consumer in ("jax", "numpy") else 0)
    if consumer == "numpy":
        copies = [(np.asarray(batch["data"]), np.from_dlpack(batch["data"], device="cpu")) for batch in stream]
        intact = all(np.array_equal(copy, expected, equal_nan=True) for copy in zip(*copies, strict=True))
    else:
        options = {
            "jax": {"named": side, "computing": main},
            "jax, wrongly declared": {"named": side, "computing": main},
            "named stream": {"named": main, "computing": main},
            "legacy stream": {"named": 1, "computing": 0},
            "per-thread stream": {"named": 2, "computing": 2},
            "use_on": {"named": side, "computing": main, "declare": types.SimpleNamespace(cuda_stream=main)},
        }
        intact = consume(stream, expected, **options[consumer])
    return {"intact": intact, "waits": cuda.standInCallsOf(b"cudaDeviceSynchronize")}


print(json.dumps(main(sys.argv[1])))
