"""The ways of installing gridstream, each used from outside the checkout."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from grib_files import message
from helpers import BUILD, ROOT, cli, run, weather

CLEAN = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
# For the builds from a git URL. The wheel, in tests/wheel, is the one that is optimised, and has CUDA and GRIB.
# These take the build type None, since Release gives each folder a level of optimisation.
QUICK = [
    "-DGRIDSTREAM_CUDA=OFF",
    "-DGRIDSTREAM_GRIB=OFF",
    "-DCMAKE_CXX_COMPILER=clang++",
]
# Two of these tests compile the whole library, side by side, so they need longer than others before they count as hung.
pytestmark = pytest.mark.timeout(1500)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a git URL."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run(*git, *words, cwd=folder)
    return f"file://{folder}"


def build_consumer(finding, *flags):
    """Builds the C and the C++ example, and a file for each public header, and runs them."""
    Path("consumer").mkdir()
    for example in ("train.cpp", "c/mean.c", "forecast.toml"):
        shutil.copy(ROOT / "examples" / example, "consumer")
    public = run("git", "ls-files", "*/include/gridstream/*", cwd=ROOT).stdout.split()
    headers = [Path(path).name for path in public if not path.endswith("torch.hpp")]
    for header in headers:
        Path(f"consumer/{header}.cpp").write_text(f"#include <gridstream/{header}>\n")
    Path("consumer/CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.22)\nproject(consumer C CXX)\n{finding}\n"
        f"add_executable(train train.cpp {' '.join(f'{header}.cpp' for header in headers)})\n"
        "add_executable(mean mean.c)\n"
        "foreach(target train mean)\n  target_link_libraries(${target} gridstream::gridstream)\nendforeach()\n"
    )
    run("cmake", "-S", "consumer", "-B", "out", "-G", "Ninja", *flags)
    run("cmake", "--build", "out", "--target", "train", "mean")
    cli("synth", "data", "--grid", "91x180", "--layout", "flat")
    assert "validation loss" in run("out/train", "consumer/forecast.toml", "checkpoint").stdout
    source = weather()
    source.to_netcdf("a.nc")
    Path("job.toml").write_text("batch = 3\n[field.data]\nfiles = 'a.nc'\nvars = 'sst'")
    assert float(run("out/mean").stdout.split()[1]) == pytest.approx(float(source.sst.mean()))


def test_find_package():
    run("cmake", "--install", BUILD, "--prefix", "first")
    Path("first").rename("prefix")
    build_consumer("find_package(gridstream 0.1 REQUIRED)", f"-DCMAKE_PREFIX_PATH={Path.cwd()}/prefix")
    assert run("prefix/bin/gridstream", "--version").stdout.startswith("gridstream ")


def test_fetch_content(repository):
    declare = f"FetchContent_Declare(gridstream GIT_REPOSITORY {repository} GIT_TAG main)"
    build_consumer(
        f"include(FetchContent)\n{declare}\nFetchContent_MakeAvailable(gridstream)",
        "-DCMAKE_BUILD_TYPE=None",
        *QUICK,
    )


def install_and_use(*requirement):
    run(sys.executable, "-m", "venv", "clean", env=CLEAN)
    run("clean/bin/pip", "install", *requirement, env=CLEAN)
    run("clean/bin/gridstream", "synth", "data", "--grid", "181x360", "--steps", "4", env=CLEAN)
    assert "samples/s" in run("clean/bin/gridstream", "bench", "data", "--seconds", "0.2", env=CLEAN).stdout
    script = (
        "import gridstream, numpy, pathlib\n"
        "print({numpy.from_dlpack(b['data']).shape for b in gridstream.open('data/*.nc', normalise=True).stream()})\n"
        "print(sorted(p.name for p in pathlib.Path(gridstream.__file__).parent.glob('*py[i.]*')))\n"
        "print(open('/proc/self/maps').read())"
    )
    out = run("clean/bin/python", "-c", script, env=CLEAN).stdout
    assert out.startswith("{(16, 1, 4, 128, 128)}\n['_core.pyi', 'py.typed']")
    return {line.split()[-1] for line in out.splitlines() if ".so" in line}


def test_pip_installs_from_a_git_url(repository):
    loaded = install_and_use(
        f"git+{repository}",
        "--config-settings=cmake.build-type=None",
        f"--config-settings=cmake.args={';'.join(QUICK)}",
    )
    assert any("site-packages/gridstream/_core" in path for path in loaded)
    Path("a.grib2").write_bytes(message())
    assert "built without ecCodes" in run("clean/bin/gridstream", "inspect", "a.grib2", env=CLEAN, status=1).stderr
