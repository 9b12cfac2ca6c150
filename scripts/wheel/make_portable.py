"""Makes a manylinux wheel of one that was built in this conda environment: `make_portable.py WHEEL FOLDER`."""

import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from libraries import make_private
from licences import write_licences

ENVIRONMENT = Path(sys.prefix).resolve()
POLICY = f"manylinux_2_28_{platform.machine()}"
MOST_BYTES = 95_000_000  # PyPI takes 100 MB.
OTHER_FORMATS = {"bufr", "budg", "cdf", "diag", "grib3", "gts", "hdf5", "metar", "taf", "tide", "wrap"}


def copy_grib_tables(package: Path) -> None:
    """To where core/files/bundled.cpp looks for them."""
    tables = ENVIRONMENT / "share/eccodes/definitions"
    shutil.copytree(
        tables,
        package / "eccodes_definitions",
        ignore=lambda folder, _: OTHER_FORMATS if Path(folder) == tables else (),
    )


def run_module(*words: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *words], check=True, stdout=subprocess.DEVNULL)


def make_portable(plain: Path, scratch: Path) -> Path:
    run_module("wheel", "unpack", plain, "--dest", scratch)
    (root,) = scratch.iterdir()
    package = root / "gridstream"
    programs = [package / "_core.abi3.so", package / "bin/gridstream"]
    libraries = make_private(programs, root / "gridstream.libs", ENVIRONMENT)
    copy_grib_tables(package)
    shutil.copyfile(ENVIRONMENT / "share/proj/proj.db", package / "proj.db")
    write_licences(next(root.glob("*.dist-info")) / "licenses/bundled", libraries, ENVIRONMENT)
    run_module("wheel", "pack", root, "--dest-dir", scratch)
    # This has nothing left to copy. It checks the wheel against the policy, and gives it that tag.
    run_module(
        "auditwheel", "repair", "--plat", POLICY, "--only-plat", *scratch.glob("*.whl"), "-w", scratch / "tagged"
    )
    return next(scratch.glob("tagged/*.whl"))


def main() -> None:
    plain, folder = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        wheel = make_portable(plain, Path(scratch))
        size_bytes = wheel.stat().st_size
        if size_bytes >= MOST_BYTES:
            sys.exit(f"{wheel.name} has {size_bytes / 1e6:.0f} MB, and must stay under {MOST_BYTES / 1e6:.0f}")
        folder.mkdir(parents=True, exist_ok=True)
        print(f"{shutil.copy(wheel, folder)} ({size_bytes / 1e6:.0f} MB)")


if __name__ == "__main__":
    main()
