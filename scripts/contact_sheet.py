"""Makes the manual's picture of samples, from synthetic files: contact_sheet.py [PROGRAM [PICTURE]]"""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# The files and the first job of docs/start/first-model.md, with fewer samples.
COMMANDS = ["synth data --grid 91x180", "sample data -o look --patch 64x64 --normalise --batch 3 --batches 1"]


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("program", type=Path, nargs="?", default=ROOT / "build/gridstream")
    flags.add_argument("picture", type=Path, nargs="?", default=ROOT / "docs/pictures/contact-sheet.png")
    args = flags.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "GRIDSTREAM_CACHE": folder}
        for command in COMMANDS:
            subprocess.run([args.program.absolute(), *command.split()], cwd=folder, env=environment, check=True)
        shutil.copyfile(Path(folder) / "look/sheet.png", args.picture)


if __name__ == "__main__":
    main()
