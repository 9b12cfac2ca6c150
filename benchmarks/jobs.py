"""Whole jobs, each beside the code that its users would otherwise write."""

from beside_anemoi import race_anemoi
from harness import Bench
from in_memory import race_in_memory
from regridding import race_regridding
from sites import race_sites
from tables import ratio, with_range
from weather import race_weather


def jobs(bench: Bench) -> None:
    with bench.table("jobs", "Job", "Spread", "Samples/s", "Peer", "Its samples/s", "Ratio") as table:
        for run in (race_weather, race_anemoi, race_regridding, race_sites, race_in_memory):
            race = run(bench)
            spread = f"{race.split['spread']:.0f}/{race.split['spread_of_full']:.0f}"
            speeds = (with_range(race.ours), race.peer, with_range(race.theirs))
            table.add(race.job, spread, *speeds, ratio(race.ours, race.theirs))
