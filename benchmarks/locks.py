"""The table `serial`: the share of all CPU time that is spent under each lock, and on each lone thread."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from grib import series_in
from harness import BUILD, SLOW_READS, USUAL_WORK, Bench, call, in_page_cache
from series import daily_files, repeated, source
from server import Server, serving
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
THREADS = ("Caller's thread", "HTTP thread")


@dataclass
class Case:
    title: str
    words: list[object]  # The source, and any flags.
    # Of two runs, whose difference leaves out opening. That must be long beside the noise in opening.
    batches: tuple[int, int] = (20, 170)
    environment: dict[str, object] = field(default_factory=dict)
    prepare: Callable[[], object] = lambda: None  # Before each run.


def cases(bench: Bench, server: Server) -> Iterator[Case]:
    batches = defaultdict(lambda: Case.batches, packed=(20, 1000), flat=(20, 1000))
    for layout in ("map", "cds", "packed", "flat", "zarr", "cache"):
        yield Case(f"`{layout}`", [in_page_cache(source(bench, layout))], batches[layout])
    yield Case("daily files", [in_page_cache(daily_files(bench)), "--patch", "181x360"])
    for layout in ("map", "flat", "cache"):
        yield Case(f"`{layout}`, slow disk", [in_page_cache(source(bench, layout))], batches[layout], dict(SLOW_READS))
    for layout in ("map", "cache"):
        path = source(bench, layout)
        urls = [server.url_of(path)] if layout == "cache" else server.urls_in(path)
        yield Case(f"`{layout}`, HTTP", list(urls))
    yield Case("GRIB, simple", [in_page_cache(series_in(bench, 1, "grid_simple"))], (20, 400))
    yield Case("GRIB, CCSDS", [in_page_cache(series_in(bench, 2, "grid_ccsds"))])

    folder = ("--disk-folder", bench.folder)
    clear = partial(call, bench.program, "disk", *folder, "--clear", "pool")
    through_disk = [in_page_cache(repeated(bench, "short-map")), "--disk", "4GiB", *folder]
    yield Case("disk pool, filling", through_disk, (1, 20), prepare=clear)
    bench.streamed(*through_disk, *USUAL_WORK, "--seconds", 1000, "--batches", 200)
    yield Case("disk pool, filled", through_disk, (20, 1000))
    clear()


def lock_at(file: str, offset: int) -> str:
    function = call("addr2line", "--functions", "--demangle", "--exe", file, hex(offset))
    owner = re.search(r"gridstream::(\w+)", function)
    return next((name for name, owners in LOCKS.items() if owner and owner[1] in owners), OTHER)


def lock_times(bench: Bench, case: Case, batches: int) -> Result:
    """Where a lock has several stripes, or one for each stream, the time is that of the busiest."""
    log = bench.folder / "locks"
    preloaded = f"{case.environment.get('LD_PRELOAD', '')} {LOCK_CLOCK}"
    environment = {**case.environment, "LD_PRELOAD": preloaded, "LOCK_CLOCK": log}
    case.prepare()
    bench.streamed(*case.words, *USUAL_WORK, "--threads", 1, "--batches", batches, "--seconds", 100, **environment)
    first, *places = log.read_text().splitlines()
    times = defaultdict(int, zip((*THREADS, "total"), map(int, first.split()), strict=True))
    for held, offset, file in (place.split(maxsplit=2) for place in places):
        name = lock_at(file, int(offset))
        times[name] = max(times[name], int(held))
    return times


def serial(bench: Bench) -> None:
    columns = (*LOCKS, OTHER, *THREADS)
    with serving(bench.folder) as server, bench.table("serial", "Source", *columns) as table:
        server.set_delay(2)
        for case in cases(bench, server):
            runs = {n: partial(lock_times, bench, case, n) for n in case.batches}
            short, long = bench.interleave(runs, once=runs).values()
            total, *parts = (median(long, part) - median(short, part) for part in ("total", *columns))
            table.add(case.title, *(f"{max(part, 0) / total:.1%}" for part in parts))
