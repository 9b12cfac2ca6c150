"""What the recipes share: their flags, and a folder with their job file and synthetic data."""

import argparse
import math
import shutil
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent


def parser(name: str, description: str | None) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    flags.add_argument("--folder", type=Path, default=Path("data/recipes") / name, help="for the data and results")
    flags.add_argument("--device", default="cpu", help="cpu or cuda")
    flags.add_argument("--steps", type=int, default=3, help="optimiser steps")
    return flags


def prepare(name: str, folder: Path, synthesise: Callable[[Path], object]) -> Path:
    """Returns the job file. Data that is in `folder`/files already, yours for instance, is used as it is."""
    if not (folder / "files").exists():
        print(f"writing synthetic files to {folder / 'files'}", flush=True)
        (folder / "unfinished").mkdir(parents=True, exist_ok=True)
        synthesise(folder / "unfinished")
        (folder / "unfinished").rename(folder / "files")
    if not (folder / "job.toml").exists():
        shutil.copy(HERE / f"{name}.toml", folder / "job.toml")
    return folder / "job.toml"


def report(step: int, loss: float) -> None:
    print(f"step {step}: loss {loss:.4f}", flush=True)
    if not math.isfinite(loss):
        raise SystemExit("the loss is not finite")


def peak_mib() -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) // 1024
