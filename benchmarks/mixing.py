"""Speed against spread, on series that are long enough for the shuffle to matter."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import Bench, call, call_json
from series import repeated
from tables import ROOT, Result, median, peak_mib, ratio, with_range

SHUFFLES = ("spread:2", "spread:8", "spread:32", "spread:64", "full")
BESIDE_EARLIER = ("spread:2", "full")  # The others are plans of the same kind as the default.
DISK = "4GiB"
DEFAULT, FIRST_EPOCH, LATER_EPOCHS = "nothing set", "disk pool, first epoch", "disk pool, later epochs"
# The rows that the README shows, and its words for them.
HEADLINES = {
    ("long-map", DEFAULT): "144 days at 6 h, a deflated map to a chunk",
    ("long-cds", DEFAULT): "The same in the chunks of the Climate Data Store",
    ("hourly-map", DEFAULT): "20 days of hours, a deflated map to a chunk",
    ("short-map", FIRST_EPOCH): "48 days with a disk pool, first epoch",
    ("short-map", LATER_EPOCHS): "The same, later epochs",
}


@dataclass
class Row:
    source: str
    setting: str
    results: list[Result]
    h5py: list[Result]
    spread: float


def first_epoch_through_disk(bench: Bench, source: Path) -> Result:
    """Streams a whole epoch from an empty disk pool. `later` is the start of the next, in a new process."""
    folder = ("--disk-folder", bench.folder)
    batches = call_json(bench.program, "check", source, "--steps", 2, "--json")["splits"][0]["batches_per_epoch"]
    call(bench.program, "disk", *folder, "--clear", "pool")
    first = bench.ours(source, "--disk", DISK, *folder, "--seconds", 1000, "--batches", batches)
    later = bench.ours(source, "--disk", DISK, *folder, "--epoch", 1)
    call(bench.program, "disk", *folder, "--clear", "pool")
    return {**first, "later": later}


def measure_rows(bench: Bench, layout: str) -> list[Row]:
    """The series of one layout are copies of the same files, so they share their runs of h5py."""
    name, longer = f"long-{layout}", bench.for_seconds(2)
    source = repeated(bench, name)
    runs = {(name, DEFAULT): longer.and_earlier(name, Bench.ours, source)}
    if layout == "map":
        for shuffle in SHUFFLES:
            words = (source, "--shuffle", shuffle)
            both = bench.and_earlier(f"{name}, {shuffle}", Bench.ours, *words)
            runs[name, f"`{shuffle}`"] = both if shuffle in BESIDE_EARLIER else partial(bench.ours, *words)
    runs[name, "h5py"] = partial(bench.in_python, "h5py", source)
    if layout == "map":
        runs["hourly-map", DEFAULT] = longer.and_earlier("hourly-map", Bench.ours, repeated(bench, "hourly-map"))
        short = repeated(bench, "short-map")
        runs["short-map", FIRST_EPOCH] = bench.and_earlier(FIRST_EPOCH, first_epoch_through_disk, short)
    results = bench.interleave(runs)
    if layout == "map":
        results["short-map", LATER_EPOCHS] = [result["later"] for result in results["short-map", FIRST_EPOCH]]
        if pair := bench.beside_earlier.get(FIRST_EPOCH):
            before, now = ([result["later"] for result in build] for build in pair)
            bench.beside_earlier[LATER_EPOCHS] = (before, now)
    full: float = results[name, DEFAULT][0]["spread_of_full"]
    return [Row(*key, found, results[name, "h5py"], found[0].get("spread", full)) for key, found in results.items()]


def plot(rows: list[Row], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "gridstream", "font.size": 9})
    figure, axes = plt.subplots(figsize=(6.4, 4), layout="constrained")
    points = {row.setting: (row.spread, median(row.results)) for row in rows if row.source in ("long-map", "short-map")}
    for settings, style, label in (
        ([DEFAULT, *(f"`{shuffle}`" for shuffle in SHUFFLES)], "o-", "gridstream, 256 MiB"),
        ([FIRST_EPOCH, LATER_EPOCHS], "s", "with a disk pool, fully shuffled over 48 days"),
        (["h5py"], "^", "h5py in a DataLoader"),
    ):
        axes.plot(*zip(*sorted(points[setting] for setting in settings), strict=True), style, label=label)
    for setting, point in points.items():
        label = setting.strip("`").removeprefix("disk pool, ")
        axes.annotate(label, point, (6, -9 if label == "h5py" else 3), textcoords="offset points")
    axes.set(xscale="log", xlabel="spread: days among 256 samples", xlim=(2, 200))
    axes.set(yscale="log", ylabel="samples a second")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.0f}")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def mixing(bench: Bench) -> None:
    rows = measure_rows(bench, "map") + measure_rows(bench, "cds")
    with bench.table("mixing", "Source", "Setting", "Plan", "Spread", "Samples/s", "Times h5py", "MiB") as table:
        for row in rows:
            plan, speed = row.results[0].get("shuffle", "full"), with_range(row.results)
            figures = (f"{row.spread:.0f}", speed, ratio(row.results, row.h5py), peak_mib(row.results))
            table.add(f"`{row.source}`", row.setting, f"`{plan}`", *figures)
    by_key = {(row.source, row.setting): row for row in rows}
    with bench.table("headline", "Source", "Spread", "Samples/s", "Times h5py") as table:
        for key, words in HEADLINES.items():
            row = by_key[key]
            table.add(words, f"{row.spread:.0f}", f"{median(row.results):,.0f}", ratio(row.results, row.h5py))
    plot(rows, (ROOT / "docs" if bench.writes_docs else bench.folder) / "speed-against-spread.svg")
