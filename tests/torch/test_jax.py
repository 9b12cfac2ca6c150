"""Real JAX, on the CPU."""

import numpy as np
import pytest

import gridstream
from helpers import weather


@pytest.fixture
def jax():
    import jax  # Only here, since its threads make the forks of other tests unsafe.

    weather().to_netcdf("a.nc")
    return jax


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_field_and_its_mask_are_jax_arrays(jax, dtype):
    field = next(iter(gridstream.open("a.nc", dtype=dtype, mask=True).stream()))["data"]
    for array in (jax.numpy.asarray(field), jax.numpy.from_dlpack(field)):
        assert array.dtype == dtype
        np.testing.assert_array_equal(array.astype("float32"), field.numpy())
    np.testing.assert_array_equal(jax.numpy.asarray(field.mask), field.mask.numpy(), strict=True)


def test_training_that_runs_behind_the_loop_ends_with_the_weights_that_copies_give(jax):
    data = gridstream.open("a.nc", vars="t", patch=8, batch=4, steps=2, normalise=True)

    def loss(weights, x):
        return ((jax.numpy.einsum("bchw,cd->bdhw", x[:, 0], weights) - x[:, 1]) ** 2).mean()

    @jax.jit
    def step(weights, x):
        return weights - 0.1 * jax.grad(loss)(weights, x)

    def train(convert):
        weights = jax.numpy.ones((2, 2))
        for batch in data.stream():
            weights = step(weights, convert(batch["data"]))
        return np.asarray(weights)

    trained = train(jax.numpy.asarray)
    np.testing.assert_array_equal(trained, train(lambda field: field.numpy()))
    assert np.abs(trained).max() < 0.5  # The data is noise, so the best weights are 0.
