"""Checks that each source compiles by itself: `compile_alone.py JOBS`.

CI builds in batches, where a source can lean on its neighbour's includes. Here each is parsed alone, with the flags of
its batch. The largest library headers are precompiled for speed, so a missing include of those goes unnoticed.
"""

import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build-lint")
CLANG = ["clang++", "-std=c++20", "-w"]
STANDARD = ("algorithm", "chrono", "filesystem", "functional", "map", "memory", "mutex", "span", "thread")
PRECOMPILED = (*STANDARD, "fmt/format.h", "gtest/gtest.h", "nlohmann/json.hpp")


def commands() -> list[list[str]]:
    found = []
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        batch = Path(entry["file"])
        if not batch.name.startswith("unity_") or batch.suffix != ".cxx":
            continue
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        flags = [word for word in words if word.startswith(("-D", "-I", "-isystem"))]
        for source in re.findall(r'#include "(.*)"', batch.read_text()):
            found.append([*CLANG, "-fsyntax-only", "-include-pch", "libraries.pch", *flags, source])
    return found


def main() -> int:
    (BUILD / "libraries.hpp").write_text("".join(f"#include <{name}>\n" for name in PRECOMPILED))
    precompile = [*CLANG, "-fpch-instantiate-templates", "-xc++-header", "libraries.hpp", "-o", "libraries.pch"]
    subprocess.run(precompile, cwd=BUILD, check=True)
    with ThreadPoolExecutor(int(sys.argv[1])) as pool:
        failed = [done.returncode != 0 for done in pool.map(lambda words: subprocess.run(words, cwd=BUILD), commands())]
    print(f"{failed.count(False)} of {len(failed)} sources compile alone")
    return 1 if any(failed) or not failed else 0


if __name__ == "__main__":
    sys.exit(main())
