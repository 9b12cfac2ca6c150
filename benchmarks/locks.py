"""The table `serial`: the share of all CPU time that is spent under each lock."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

from harness import BUILD, SLOW_READS, Bench, call
from series import source
from tables import Result, median

LOCK_CLOCK = BUILD / "benchmarks/libgridstream_lock_clock.so"
# The locks that have a column, by the classes whose code takes them first.
LOCKS = {
    "Workers": ("Workers",),
    "Read service": ("ReadService", "Needs", "Fetch"),
    "Pool": ("Pool", "Reservation"),
    "Pieces": ("PieceTable",),
    "Lookahead": ("Lookahead",),
    "Ring": ("Pipeline", "Batch"),
}
OTHER = "Any other"


def lock_at(file: str, offset: int) -> str:
    function = call("addr2line", "--functions", "--demangle", "--exe", file, hex(offset))
    owner = re.search(r"gridstream::(\w+)", function)
    return next((name for name, owners in LOCKS.items() if owner and owner[1] in owners), OTHER)


def lock_times(bench: Bench, path: Path, batches: int, is_slow: bool) -> Result:
    """Where a lock has several stripes, or one for each stream, the time is that of the busiest."""
    log = bench.folder / "locks"
    settings = {**SLOW_READS, "LD_PRELOAD": f"{SLOW_READS['LD_PRELOAD']} {LOCK_CLOCK}"} if is_slow else {}
    flags = ("--threads", 1, "--batches", batches, "--seconds", 100)
    bench.ours(path, *flags, **{"LD_PRELOAD": LOCK_CLOCK, "LOCK_CLOCK": log, **settings})
    first, *places = log.read_text().splitlines()
    times: defaultdict[str, int] = defaultdict(int)
    times["caller"], times["total"] = map(int, first.split())
    for held, offset, file in (place.split(maxsplit=2) for place in places):
        name = lock_at(file, int(offset))
        times[name] = max(times[name], int(held))
    return times


def serial(bench: Bench) -> None:
    with bench.table("serial", "Source", *LOCKS, OTHER, "Caller's thread") as table:
        rows = [(layout, False) for layout in ("map", "cds", "packed", "flat", "cache")]
        for layout, is_slow in [*rows, ("map", True), ("flat", True), ("cache", True)]:
            # The difference of two runs leaves out opening. It must be long beside the noise in that.
            lengths = (20, 1000 if layout in ("packed", "flat") else 170)
            runs = {n: partial(lock_times, bench, source(bench, layout), n, is_slow) for n in lengths}
            short, long = bench.interleave(runs, once=runs).values()
            total, *parts = (median(long, part) - median(short, part) for part in ("total", *LOCKS, OTHER, "caller"))
            title = f"`{layout}`, 2 ms added to each read" if is_slow else f"`{layout}`"
            table.add(title, *(f"{max(part, 0) / total:.1%}" for part in parts))
