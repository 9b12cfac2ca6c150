"""What two streams of one dataset read when they take turns. Nothing is timed."""

import itertools
from pathlib import Path

from harness import Bench, call, call_json
from series import files_in, repeat_files, written

BATCHES = 400
SHUFFLES = ("auto", "stagger:1x181x360:30", "block:3x181x360:13")


def bytes_of_two_streams(source: Path, shuffle: str, at_a_time: int) -> int:
    """What two streams read, while each in turn gives so many batches."""
    import gridstream

    data = gridstream.open(source, steps=2, patch=32, shuffle=shuffle, batch=16, memory="64MiB", device="cpu")
    streams = [data.stream(), data.stream()]
    endless = [itertools.chain.from_iterable(map(one.epoch, itertools.count(n))) for n, one in enumerate(streams)]
    for _ in range(BATCHES // at_a_time):
        for batches in endless:
            for _ in range(at_a_time):
                next(batches)
    return sum(stream.metrics()["read_bytes"] for stream in streams)


def in_turn(bench: Bench) -> None:
    flags = ("--grid", "181x360", "--files", 1)
    first = written(bench.folder / "small-map", lambda folder: call(bench.program, "synth", folder, *flags))
    source = written(bench.folder / "small-maps", lambda folder: repeat_files(files_in(first), folder, 30, 6))
    with bench.table("in_turn", "Shuffle", "Held as", "Times the bytes of one after the other") as table:
        for shuffle in SHUFFLES:
            job = (source, "--steps", 2, "--patch", 32, "--shuffle", shuffle, "--memory", "64MiB")
            held_as = call_json(bench.program, "check", *job, "--json")["splits"][0]["held_as"]
            apart, together = (bytes_of_two_streams(source, shuffle, at_a_time) for at_a_time in (BATCHES, 1))
            table.add(f"`{shuffle}`", held_as, f"{together / apart:.1f}")
