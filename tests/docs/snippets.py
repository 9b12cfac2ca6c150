"""Runs the code blocks of a page in order, in one folder, as a reader would.

To write a block, name its language after the fence:

- `toml` is a whole job. It is opened, and each of its splits must give a batch.
- `sh` runs in bash, and stops at the first failure.
- `python` blocks of one page share their variables.
- `cpp` holds statements. Those of one page are compiled together, and run after its other blocks.
- `cmake` is a CMakeLists.txt, for a later `sh` block to build.

A block whose first line is a comment with a file's name, such as `# job.toml`, is saved under that name. A Python file
then runs as a program of its own. A C++ file is left for a later `sh` block to build.

A block that cannot run says why after its language: `sh not run: it needs sudo`. It is only parsed.

readers_own.py has the files and the Python names that a page takes for the reader's own, and readers_own.hpp the C++.
"""

import ast
import os
import re
import runpy
from pathlib import Path

import numpy as np

import gridstream
from gridstream._job import recipe_of
from helpers import run

HERE = Path(__file__).parent


class Session:
    """One reader on one page, in the current folder. `prefix()` gives the folder where the library is installed."""

    def __init__(self, names, prefix):
        self._steps = 0
        self._names = {"step": self._step, **names}
        self._prefix = prefix

    def follow(self, blocks):
        statements = [block for block in blocks if block.language == "cpp" and not block.file_name]
        for block in blocks:
            try:
                if block not in statements:
                    self._take(block)
            except Exception as error:
                raise AssertionError(f"{block.place}: {error}") from error
        if statements:
            self._compile_and_run(statements)

    def _take(self, block):
        path = Path(block.file_name or f"block.{block.language}")
        path.write_text(block.text)
        match block.language, block.runs:
            case "toml", True:
                self._load(path)
            case "toml", False:
                recipe_of(path, {}).parse()
            case "sh", True:
                prefix = {"CMAKE_PREFIX_PATH": str(self._prefix())} if "cmake" in block.text else {}
                run("bash", "-euo", "pipefail", path, env=os.environ | prefix)
            case "sh", False:
                run("bash", "-n", path)
            case "python", True:
                self._execute(block)
            case "python", False:
                ast.parse(block.text)
            case _:
                assert block.runs, "a file that is not run is not parsed either; show statements instead"
                assert block.file_name, "name the file in the block's first line"

    @staticmethod
    def _load(job):
        data = gridstream.open(job)
        for split in data.describe()["splits"]:
            batch = next(iter(data.stream(split["name"])))
            for name, field in batch.items():
                assert np.isfinite(field.numpy()).any(), f"{name} has no values"

    def _execute(self, block):
        if block.file_name:
            runpy.run_path(block.file_name, run_name="__main__")
            return
        steps = self._steps
        exec(compile(block.text, block.place, "exec"), self._names)
        assert self._steps > steps or "step(" not in block.text, "the loop took no step"

    def _step(self, *arrays):
        """Stands for a training step."""
        self._steps += 1
        for array in arrays:
            assert np.isfinite(np.asarray(array.detach() if hasattr(array, "detach") else array)).all()

    def _compile_and_run(self, blocks):
        include = re.compile(r"^#include .*$", re.MULTILINE)
        lines = [line for block in blocks for line in include.findall(block.text)]
        lines.append('#include "readers_own.hpp"')
        for number, block in enumerate(blocks):
            page, line = block.place.split(":")
            lines += [f"inline void block_{number}() {{", f'#line {int(line) + 1} "{page}"']
            lines += [include.sub("", block.text), "}"]
        calls = [f"block_{number}();" for number, block in enumerate(blocks) if block.runs]
        Path("blocks.cpp").write_text("\n".join([*lines, "int main() {", *calls, "}\n"]))
        (library,) = self._prefix().glob("lib*/libgridstream.so")
        folders = [f"-I{HERE}", f"-I{self._prefix()}/include", f"-Wl,-rpath,{library.parent}"]
        run(os.environ.get("CXX", "c++"), "-std=c++20", "-O0", *folders, "blocks.cpp", library, "-o", "blocks")
        run("./blocks")
