"""Measures gridstream beside its peers, and prints Markdown tables. docs/performance.md gives the method.

If $GRIDSTREAM_EARLIER names the program of another build, that build runs too, and a further table compares the two.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from cliffs import cliffs
from delay import delay, remote_opening
from globes import globes
from grib import grib
from harness import Bench
from in_turn import in_turn
from jobs import jobs
from layouts import caches, layouts, scaling, storage
from learning import learning
from locks import serial
from mixing import mixing
from regridding import large_overlays
from remote import remote
from scale import scale
from tables import Table, figure, median, with_range
from workloads import recipes


class Measurement(NamedTuple):
    run: Callable[[Bench], None]
    seconds: float = 2  # Of one run, where a run does not do a fixed amount of work.
    rounds: int = 3


# What `all` stands for: the timed tables of docs/performance.md.
USUAL = [
    Measurement(mixing, 2.5),
    Measurement(globes, 2.5),
    Measurement(remote, 4),
    Measurement(delay),
    Measurement(remote_opening),
    Measurement(in_turn),
    Measurement(layouts, rounds=2),
    Measurement(jobs, rounds=2),
    Measurement(caches, 1.5, rounds=2),
    Measurement(storage, 1.5, rounds=2),
    Measurement(scaling, 1.5, rounds=2),
    Measurement(serial),
    Measurement(large_overlays),
]
OTHERS = [Measurement(learning), Measurement(cliffs), Measurement(grib, 3), Measurement(scale), Measurement(recipes)]


def print_beside_earlier(bench: Bench) -> None:
    table = Table("beside the earlier build", ("Work", "Unit", "Earlier", "Now", "Times as fast", "Spreads"))
    for title, (before, now) in bench.beside_earlier.items():
        key = "samples_per_second" if "samples_per_second" in now[0] else "seconds"
        gain = median(before, key) / median(now, key) if key == "seconds" else median(now) / median(before)
        spreads = " to ".join(figure(results[0]["spread"]) for results in (before, now) if "spread" in results[0])
        table.add(title, key.replace("_", " "), with_range(before, key), with_range(now, key), f"{gain:.2f}", spreads)


def main() -> None:
    known = {measurement.run.__name__: measurement for measurement in USUAL + OTHERS}
    usual, others = list(known)[: len(USUAL)], list(known)[len(USUAL) :]
    flags = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    choices = f"mixing by default; all stands for {', '.join(usual)}; the others are {', '.join(others)}"
    flags.add_argument("tables", nargs="*", default=["mixing"], help=choices)
    flags.add_argument("--folder", type=Path, default=Path("data/bench"), help="for the data: 25 GB for all")
    flags.add_argument("--rounds", type=int, help="by default, what suits the table")
    flags.add_argument("--seconds", type=float, help="of each run; by default, what suits the table")
    flags.add_argument("--write-docs", action="store_true", help="put the tables and the picture into the docs")
    args = flags.parse_args()
    names = [name for word in args.tables for name in (usual if word == "all" else [word])]
    if unknown := set(names) - set(known):
        flags.error(f"there is no table {unknown.pop()}")
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        began = time.perf_counter()
        run, seconds, rounds = known[name]
        bench = Bench(args.folder.absolute(), args.rounds or rounds, args.seconds or seconds, args.write_docs)
        if earlier := os.environ.get("GRIDSTREAM_EARLIER"):
            bench.earlier_program = Path(earlier).absolute()
        run(bench)
        if bench.beside_earlier:
            print_beside_earlier(bench)
        print(f"\n{name} took {time.perf_counter() - began:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
