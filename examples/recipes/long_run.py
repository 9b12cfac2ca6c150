"""Runs examples/train.cpp for 1,000 short epochs: once unbroken, and once killed after epoch 100 and resumed."""

import argparse
import subprocess
from pathlib import Path

import common


def train(program: Path, job: Path, checkpoint: Path, epochs: int, kill_after: int = -1) -> tuple[str, list[int]]:
    """Returns the last line of output, and the resident KiB after each epoch."""
    line, resident = "", []
    with subprocess.Popen([program, job, checkpoint, str(epochs)], stdout=subprocess.PIPE, text=True) as run:
        for line in run.stdout or []:
            if line.startswith("epoch"):
                resident.append(int(line.split()[-2]))
            if line.startswith(f"epoch {kill_after}:"):
                run.kill()
    if run.returncode != (-9 if kill_after >= 0 else 0):
        raise SystemExit(f"{program} ended with status {run.returncode}")
    return line.strip(), resident


def synthesise(build: Path, folder: Path) -> None:
    flags = ["--layout", "flat", "--grid", "181x360", "--files", "4", "--overwrite"]
    subprocess.run([build / "gridstream", "synth", folder, *flags], check=True)


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--folder", type=Path, default=Path("data/recipes/long_run"))
    flags.add_argument("--build", type=Path, default=Path("build"))
    flags.add_argument("--epochs", type=int, default=1000)
    args = flags.parse_args()
    job = common.prepare("long_run", args.folder, lambda folder: synthesise(args.build, folder))
    program = args.build / "examples/gridstream_train"
    for name in ("unbroken", "broken"):
        (args.folder / name).unlink(missing_ok=True)

    unbroken, resident = train(program, job, args.folder / "unbroken", args.epochs)
    early, late = max(resident[: args.epochs // 10]), max(resident)
    print(f"unbroken: {unbroken}; {early / 1024:.1f} MiB in the first tenth, and at most {late / 1024:.1f} MiB")
    train(program, job, args.folder / "broken", args.epochs, kill_after=args.epochs // 10)
    resumed, rest = train(program, job, args.folder / "broken", args.epochs)
    print(f"killed, and resumed for {len(rest)} epochs: {resumed}")
    if resumed != unbroken or late > early + 2048:
        raise SystemExit("the runs differ, or memory grew")


if __name__ == "__main__":
    main()
