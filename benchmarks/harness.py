"""Interleaved runs of gridstream and its peers, each in a process of its own."""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from tables import ROOT, Result, Table

HERE = ROOT / "benchmarks"
BUILD = ROOT / "build"
SLOW_READS = {"LD_PRELOAD": BUILD / "tests/libgridstream_faults.so", "FAULT_READ_US": 2000}
USUAL_WORK = ("--steps", 2, "--normalise", "--memory", "256MiB")
CORES = len(os.sched_getaffinity(0))
Key = TypeVar("Key")
Run = Callable[[], Result]


def call(*words: object, **environment: object) -> str:
    settings = {**os.environ, **{name: str(value) for name, value in environment.items()}}
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, env=settings)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, words))} failed:\n{done.stderr}")
    return done.stdout


def call_json(*words: object, **environment: object) -> Result:
    out = call(*words, **environment)
    result: Result = json.loads(out[out.index("{") :])
    return result


def timed(*words: object, **environment: object) -> Result:
    began = time.perf_counter()
    call(*words, **environment)
    return {"seconds": time.perf_counter() - began}


def in_page_cache(folder: Path) -> Path:
    """It is called before each run, since the kernel may drop files that have been idle meanwhile."""
    with open(os.devnull, "wb") as nowhere:
        for path in filter(Path.is_file, folder.rglob("*")):
            with path.open("rb") as file:
                while os.sendfile(nowhere.fileno(), file.fileno(), None, 1 << 30) > 0:
                    pass
    return folder


@dataclass
class Bench:
    folder: Path
    rounds: int
    seconds: float
    writes_docs: bool = False
    program: Path = BUILD / "gridstream"
    earlier_program: Path | None = None
    # By the title of the work: the results of the earlier build, and those of this one.
    beside_earlier: dict[str, tuple[list[Result], list[Result]]] = field(default_factory=dict)

    def streamed(self, *words: object, **environment: object) -> Result:
        """`gridstream bench`. A flag among the words overrides those that are given here."""
        flags = ("--device", "cpu", "--seconds", self.seconds, "--json")
        return call_json(self.program, "bench", *flags, *words, **environment)

    def ours(self, source: Path, *flags: object, **environment: object) -> Result:
        return self.streamed(in_page_cache(source), *USUAL_WORK, *flags, **environment)

    def script(self, path: object, *words: object, python: object = sys.executable) -> Result:
        """A Python script that gets the seconds last, and imports the module that lies beside the program."""
        return call_json(python, path, *words, self.seconds, PYTHONPATH=self.program.parent / "python")

    def in_python(self, loader: str, source: Path) -> Result:
        return self.script(HERE / "loaders.py", loader, in_page_cache(source))

    def for_seconds(self, factor: float) -> "Bench":
        return replace(self, seconds=factor * self.seconds)

    def and_earlier(self, title: str, run: Callable[..., Result], *words: object, **settings: object) -> Run:
        """Stands for `run(self, ...)`. Where there is an earlier build, each call runs that too, and keeps both."""

        def run_both() -> Result:
            if self.earlier_program is None:
                return run(self, *words, **settings)
            before, now = self.beside_earlier.setdefault(title, ([], []))
            turns = [(replace(self, program=self.earlier_program), before), (self, now)]
            for build, results in reversed(turns) if len(now) % 2 else turns:
                results.append(run(build, *words, **settings))
            return now[-1]

        return run_both

    def interleave(self, runs: Mapping[Key, Run], once: Container[Key] = ()) -> dict[Key, list[Result]]:
        """Each round has all runs in turn, but those named in `once` are only in the first."""
        results: dict[Key, list[Result]] = {key: [] for key in runs}
        for _ in range(self.rounds):
            for key, run in runs.items():
                if key not in once or not results[key]:
                    results[key].append(run())
        return results

    @contextlib.contextmanager
    def table(self, name: str, *columns: str) -> Iterator[Table]:
        """A table reaches the docs only if it is finished."""
        table = Table(name, columns)
        yield table
        if self.writes_docs:
            table.write_into_docs()


@dataclass
class Race:
    """gridstream and one peer on the same job. The peer shuffles fully."""

    job: str
    peer: str
    split: Result  # With our `spread`, and `spread_of_full`.
    ours: list[Result]
    theirs: list[Result]


def in_workers(items: Callable[[int], Iterator[Any]], batch: int | None) -> Iterator[Any]:
    """A DataLoader with a worker for each core, which calls `items` with its seed. None takes them as batches."""
    import torch

    class Shard(torch.utils.data.IterableDataset[Any]):
        def __iter__(self) -> Iterator[Any]:
            return items(torch.initial_seed())

    torch.set_num_threads(1)
    return iter(torch.utils.data.DataLoader(Shard(), batch, num_workers=CORES, multiprocessing_context="fork"))


def measure_rate(batch_sizes: Iterator[int], seconds: float, untimed_rounds: int = 1) -> Result:
    """A round is a batch for each core, since a DataLoader's workers all deliver at about the same time."""

    def take_round() -> int:
        return sum(next(batch_sizes) for _ in range(CORES))

    for _ in range(untimed_rounds):
        take_round()
    began, samples = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        samples += take_round()
    return {"samples_per_second": samples / (time.perf_counter() - began)}
