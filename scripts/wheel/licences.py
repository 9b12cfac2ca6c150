"""Collects the licences of what a wheel bundles, from the packages that it was built with."""

import importlib.metadata
import json
import shutil
from pathlib import Path
from typing import Any

# Headers and static libraries, which leave no shared library to tell that they were used.
COMPILED_IN = {"cereal", "cxxopts", "nanoflann", "nlohmann_json", "tomlplusplus", "utfcpp"}
COMPILED_IN |= {"cuda-cudart-static", "cuda-nvtx-dev"}
# By SPDX's names: SQLite's dedication, and Boost's licence, which exempts compiled code. Their packages carry no text.
NEED_NO_TEXT = {"blessing", "BSL-1.0"}
INTRODUCTION = """\
This wheel holds code of the packages below. The licences of each are in the folder that has its name.
The shared libraries are conda-forge's builds, with their files and symbols renamed by gridstream's scripts/wheel/.
Each package's recipe at https://conda-forge.org/packages/ names its source code.

"""


def _packages_used(libraries: list[Path], environment: Path) -> list[dict[str, Any]]:
    files = {str(library.relative_to(environment)) for library in libraries}
    packages = [json.loads(path.read_text()) for path in sorted(environment.glob("conda-meta/*.json"))]
    used = [package for package in packages if package["name"] in COMPILED_IN or files & set(package["files"])]
    unknown = files.difference(*(package["files"] for package in used)) | COMPILED_IN - {one["name"] for one in used}
    if unknown:
        raise SystemExit(
            f"{environment}: no package has {', '.join(sorted(unknown))}; remove that folder and try again"
        )
    return used


def _licence_files(package: dict[str, Any], environment: Path) -> list[Path]:
    """Most packages keep them beside their metadata, in conda's cache. GCC's install them."""
    cached = Path(package["extracted_package_dir"], "info/licenses").rglob("*")
    installed = (environment / name for name in package["files"] if name.startswith("share/licenses/"))
    return [path for path in (*cached, *installed) if path.is_file()]


def write_licences(folder: Path, libraries: list[Path], environment: Path) -> None:
    nanobind = importlib.metadata.distribution("nanobind")
    own_files = [Path(path.locate()) for path in nanobind.files or [] if "LICENSE" in path.name]
    entries = [("nanobind", nanobind.version, "BSD-3-Clause", own_files)]
    for package in _packages_used(libraries, environment):
        entries.append((package["name"], package["version"], package["license"], _licence_files(package, environment)))

    for name, _, licence, files in entries:
        if not files and licence in NEED_NO_TEXT:
            continue
        if not files:
            raise SystemExit(f"{name}: its licence is not in conda's cache; remove {environment} and try again")
        (folder / name).mkdir(parents=True)
        for number, path in enumerate(files):
            copy = folder / name / path.name
            shutil.copyfile(path, copy.with_name(f"{path.name}.{number}") if copy.exists() else copy)
    lines = [f"{name} {version}: {licence}\n" for name, version, licence, _ in sorted(entries)]
    (folder / "README.txt").write_text(INTRODUCTION + "".join(lines))
