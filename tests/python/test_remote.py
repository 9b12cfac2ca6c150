"""Sources named by URLs, on the tests' own server."""

import json
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray

import gridstream
from helpers import GRIDSTREAM, ROOT, cli, cli_json, tree, weather
from serving import point_at, sampled, serve, serve_over_tls, write_each_format

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


@pytest.fixture
def server(monkeypatch):
    with serve(".") as running:
        point_at(monkeypatch, running.url)
        yield running


def write_like_arco(path, steps):
    """Zarr 2 under blosc-lz4, with all 37 levels of a step in one chunk. Each map is 4 of its blocks."""
    noise = np.random.default_rng(0).integers(0, 256, (1, 37, 512, 1024), "u1")
    cells = np.broadcast_to(noise.astype("f4") + np.arange(37, dtype="f4")[:, None, None], (steps, *noise.shape[1:]))
    coordinates = {
        "time": xarray.date_range("2020-01-01", periods=steps, freq="1D"),
        "level": np.arange(37),
        "latitude": np.linspace(90, -90, 512),
        "longitude": np.arange(1024) * 360 / 1024,
    }
    data = xarray.Dataset({"t": (tuple(coordinates), cells)}, coordinates)
    data.to_zarr(path, zarr_format=2, consolidated=True, encoding={"t": {"chunks": noise.shape}})
    return Path(path, "t/0.0.0.0").stat().st_size


def test_each_format_gives_the_bytes_of_its_copy_on_disk_while_requests_fail(server):
    flags = ["--patch", "8x8", "--steps", 2, "--batch", 4, "--normalise"]
    server.count(fail_period=10)
    for name in write_each_format(weather(), Path("b/x")):
        expected = sampled(f"b/x/{name}", *flags)
        for start in (f"{server.url}/b", "s3://b", "gs://b"):
            assert sampled(f"{start}/x/{name}", *flags) == expected, (start, name)


def test_a_plain_web_server_will_do_if_its_certificate_is_trusted(server, monkeypatch):
    weather().to_zarr("a.zarr", zarr_format=2)
    with serve_over_tls(".") as (url, certificate):
        assert "certificate cannot be verified" in cli("inspect", f"{url}/a.zarr", status=1).stderr
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert sampled(f"{url}/a.zarr", "--batch", 2) == sampled("a.zarr", "--batch", 2)


def test_a_patch_of_one_level_fetches_under_3_percent_of_its_chunk(server):
    chunk_bytes = write_like_arco("b/arco.zarr", 2)
    flags = ["--select", "level=20", "--batch", 1, "--shuffle", "full", "--time", "2020-01-02,"]
    patch = ["--region", "lat=0:45,lon=0:45", "--patch", "full"]
    server.count()
    remote = sampled("gs://b/arco.zarr", *flags, *patch)
    assert server.count()[1] < 0.03 * chunk_bytes
    assert remote == sampled("b/arco.zarr", *flags, *patch)


def test_the_jobs_in_the_docs_run_on_small_copies_of_their_stores(server):
    def noise(first, shape, **axes):
        grid = {"latitude": np.linspace(90, -90, 145), "longitude": np.arange(288) * 1.25}
        coordinates = {"time": xarray.date_range(first, periods=13, freq="h"), **axes, **grid}
        return xarray.DataArray(np.random.default_rng(0).integers(99, size=shape).astype("f4"), coordinates)

    levels = noise("1979", (13, 7, 145, 288), level=[100, 250, 300, 500, 700, 850, 1000])
    names = ["temperature", "specific_humidity"]
    xarray.Dataset(dict.fromkeys(names, levels)).to_zarr(
        "gcp-public-data-arco-era5/ar/full_37-1h-0p25deg-chunk-1.zarr-v3",
        zarr_format=2,
        encoding={name: {"chunks": (1, *levels.shape[1:])} for name in names},
    )
    month = Path("nsf-ncar-era5/e5.oper.an.sfc/202001")
    month.mkdir(parents=True)
    for code in ("167_2t", "165_10u", "166_10v"):
        name = "VAR_" + code.split("_")[1].upper()
        noise("2020", (13, 145, 288)).to_dataset(name=name).to_netcdf(
            month / f"e5.oper.an.sfc.128_{code}.ll025sc.2020010100_2020013123.nc",
            encoding={name: {"zlib": True, "chunksizes": (5, 139, 277)}},
        )
    arco, ncar = re.findall(r"```toml.*?\n(.*?)```", (ROOT / "docs/tasks/buckets.md").read_text(), re.DOTALL)
    for job, flags in ((arco, []), (ncar, ["--disk", "100MiB", "--disk-folder", "pool"])):
        Path("remote.toml").write_text(job)
        Path("local.toml").write_text(re.sub("(gs|s3)://", "", job))
        assert sampled("remote.toml", "--batch", 2, *flags) == sampled("local.toml", "--batch", 2, *flags)


def test_check_forecasts_what_bench_counts(server):
    cli("synth", "files", "--grid", "256x512", "--layout", "flat", "--files", 1, "--steps", 16)
    cli("convert", "files", "-o", "b/cache.zarr")
    flags = ["s3://b/cache.zarr", "--memory", "16MiB", "--batch", 4, "--shuffle", "full", "--threads", 2]
    (split,) = cli_json("check", *flags)["splits"]
    server.count()
    counted = cli_json("bench", *flags, "--batches", 4 * split["batches_per_epoch"])
    requests, size = server.count()
    assert counted["requests"] == pytest.approx(requests, rel=0.25)
    assert counted["downloaded_bytes"] == pytest.approx(size, rel=0.25)
    assert 4 * split["downloads_per_epoch"]["requests"] == pytest.approx(requests, rel=0.35)
    assert 4 * split["downloads_per_epoch"]["bytes"] == pytest.approx(size, rel=0.35)
    assert cli_json("check", "b/cache.zarr")["splits"][0]["downloads_per_epoch"] is None


def test_many_arrays_cost_no_more_requests_to_open_than_a_few(server):
    data = weather()
    costs = []
    for count in (10, 60):
        data.assign({f"v{i}": data.sst for i in range(count)}).to_zarr(f"b/{count}.zarr", zarr_format=2)
        cli("inspect", f"s3://b/{count}.zarr")
        costs.append(server.count()[0])
    assert costs[0] == costs[1] < 25


def test_a_second_run_asks_only_for_the_listing_and_the_chunks(server):
    Path("b").mkdir()
    for day in (1, 2, 3):
        encoding = {"sst": {"zlib": True, "chunksizes": (4, 19, 36)}}
        weather(4, f"2020-01-0{day}").to_netcdf(f"b/{day}.nc", encoding=encoding)
    flags = ["--vars", "sst", "--batch", 2]
    expected = sampled("s3://b/*.nc", *flags)
    server.count()
    assert sampled("s3://b/*.nc", *flags) == expected
    assert server.count()[0] <= 4 + 3

    weather(4, "2020-01-02", seed=1).to_netcdf("b/2.nc")
    assert sampled("s3://b/*.nc", *flags) == sampled("b/*.nc", *flags) != expected


def test_a_disk_pool_downloads_no_cells_twice(server):
    weather(8, rows=181, columns=360).to_zarr("b/a.zarr", zarr_format=2, encoding={"t": {"chunks": (1, 2, 181, 360)}})
    flags = ["--vars", "t", "--batch", 2, "--disk", "100MiB", "--disk-folder", "pool"]
    stored = sum(path.stat().st_size for path in Path("b/a.zarr/t").iterdir())
    expected = sampled("s3://b/a.zarr", *flags)
    assert stored * 0.9 < server.count()[1] < stored * 1.1
    assert sampled("s3://b/a.zarr", *flags) == expected
    assert server.count()[1] < stored * 0.02


@pytest.mark.parametrize("version", [2, 3])
def test_a_store_that_grows_spoils_neither_a_stream_nor_its_state(server, version):
    data = weather(12)
    encoding = {name: {"chunks": (1, *data[name].shape[1:])} for name in ("t", "sst")}
    data.isel(time=slice(8)).to_zarr("b/a.zarr", zarr_format=version, consolidated=True, encoding=encoding)
    Path("job.toml").write_text(
        "batch = 2\n[field.data]\nfiles = 'gs://b/a.zarr'\n[split.train]\ntime = ['2020', '2020-01-03']"
    )

    def cells(batches):
        return [np.from_dlpack(batch["data"]).tobytes() for batch in batches]

    stream = gridstream.open("job.toml").stream()
    state = stream.state()
    data.isel(time=slice(8, None)).drop_vars("height").to_zarr("b/a.zarr", append_dim="time", consolidated=True)
    time.sleep(1)  # Until the stream looks at the store again.
    expected = cells(stream)
    resumed = gridstream.open("job.toml").stream()
    resumed.restore(state)
    assert cells(resumed) == expected != []

    shutil.rmtree("b/a.zarr")
    weather(12, seed=1).to_zarr("b/a.zarr", zarr_format=version, consolidated=True, encoding=encoding)
    with pytest.raises(gridstream.Error, match="other data"):
        gridstream.open("job.toml").stream().restore(state)


def test_convert_takes_a_part_and_keeps_no_secret(server):
    weather().to_zarr("b/a.zarr", zarr_format=2)
    part = ["--vars", "sst", "--time", "2020-01-01,2020-01-02"]
    url = f"{server.url}/b/a.zarr?sig=SECRET"
    said = [cli("convert", url, *part, "-o", "part.zarr"), cli("convert", "--verify", "-o", "part.zarr")]
    said += [
        cli("inspect", url),
        cli("inspect", url, "--job"),
        cli("check", url, "--json"),
        cli("stats", url),
        cli("check", f"{url}&a=b", "--vars", "x", status=1),
    ]
    said.append(cli("check", f"{server.url}/absent.nc?sig=SECRET", status=1))
    assert "SECRET" not in json.dumps([(one.stdout, one.stderr) for one in said])
    assert not any(b"SECRET" in contents for contents in tree(".").values())
    server.count(fail_period=1)
    assert sampled("part.zarr", "--batch", 2) == sampled("b/a.zarr", *part, "--batch", 2)
    assert server.count()[0] == 0


@pytest.mark.parametrize("command", ["inspect", "bench"])
def test_ctrl_c_ends_an_outage_at_once(server, command):
    cli("synth", "b", "--grid", "256x512", "--layout", "flat", "--steps", 8)
    if command == "bench":
        cli("inspect", "s3://b/*.nc")
        server.count(delay_ms=100)
    else:
        server.count(delay_ms=60_000)
    with subprocess.Popen([GRIDSTREAM, command, "s3://b/*.nc"], stderr=subprocess.PIPE, text=True) as process:
        seen = 0
        while seen < (6 if command == "bench" else 1):
            time.sleep(0.05)
            seen += server.count(delay_ms=100 if command == "bench" else 60_000)[0]
        server.count(delay_ms=60_000)
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=10) == 130


def test_a_file_cannot_send_us_to_a_host_of_its_choice(server):
    Path("b").mkdir()
    with h5py.File("b/cells.h5", "w") as file:
        file["v"] = np.ones((2, 4, 4), "f4")
    layout = h5py.VirtualLayout((2, 4, 4), "f4")
    layout[:] = h5py.VirtualSource(f"{server.url}/b/cells.h5", "v", (2, 4, 4))
    with h5py.File("links.h5", "w") as file:
        file["linked"] = h5py.ExternalLink(f"{server.url}/b/cells.h5", "v")
        file.create_virtual_dataset("virtual", layout)
    server.count()
    for name in ("linked", "virtual"):
        cli("read", "links.h5", "--vars", name, "-o", "out.npy", status=1)
    assert server.count() == (0, 0)


def test_a_state_holds_no_signature_and_outlasts_its_renewal(server):
    weather()[["sst"]].to_netcdf("a.nc")
    xarray.Dataset({"sst": 2.0}).to_netcdf("std.nc")

    def stream(signature):
        transform = [{"normalise": {"std": f"{server.url}/std.nc?sig={signature}"}}]
        return gridstream.open("a.nc", batch=2, transform=transform).stream()

    first = stream("SECRET")
    next(iter(first))
    state = first.state()
    assert "std.nc" in state
    assert "SECRET" not in state
    for saved in (state, state.replace("std.nc", "std.nc?sig=SECRET")):  # The second is as the last release wrote it.
        resumed = stream("RENEWED")
        resumed.restore(saved)
        assert resumed.state() == state
