"""Each sum covers the span that was asked for, whatever its producer means by a step, or is refused."""

import re
from pathlib import Path

import numpy as np
import pytest
import xarray

import gridstream
from grib_files import message, write
from helpers import cli, cli_json
from timed_files import GRID, assert_samples, clock, forecasts, job, maps, rain, samples, series, wrf

HOURS = np.arange(1, 49)
SINCE_MIDNIGHT = rain((HOURS - 1) // 24 * 24, HOURS)


def sums(hours, ends):
    return {end: rain(end - hours, end) for end in ends}


def test_a_sum_is_refused_until_the_job_says_what_each_value_covers():
    series(HOURS, SINCE_MIDNIGHT, "tp", GRIB_stepType="accum").to_netcdf("a.nc")
    for verb, length in [("accumulate", "6h"), ("accumulate", 6), ("average", "6h")]:
        with pytest.raises(gridstream.JobError, match=r'spans = { tp = "1h" } for ERA5.*since = "00:00"'):
            gridstream.open("a.nc", **{verb: {"tp": length}})
    field = {"files": "a.nc", "accumulate": {"tp": "6h"}, "spans": {"tp": {"since": "00:00"}}}
    assert_samples(job(a=field), sums(6, range(6, 49)))
    assert_samples(job(a=field | {"accumulate": {"tp": "30h"}}), sums(30, range(30, 49)))
    statistics = gridstream.open(job(a=field)).statistics()[0]
    assert statistics.mean == pytest.approx(np.mean([*sums(6, range(6, 49)).values()]))


def test_steps_that_leave_time_uncovered_make_no_sum():
    series(HOURS[5::6], rain(HOURS - 1, HOURS)[5::6], "tp").to_netcdf("a.nc")
    with pytest.raises(gridstream.JobError, match="6h apart, cover spans of 1h, and at no step"):
        gridstream.open("a.nc", accumulate={"tp": "24h"}, spans={"tp": "1h"})


@pytest.mark.parametrize("edition", [1, 2])
def test_era5_land_in_grib_is_known_by_its_class(edition):
    marks = {"centre": 98, "setLocalDefinition": 1, "localDefinitionNumber": 1, "marsClass": "l5", "marsType": "fc"}
    if edition == 1:
        marks |= {"table2Version": 128, "indicatorOfParameter": 228, "timeRangeIndicator": 4}
    else:
        marks |= {"productDefinitionTemplateNumber": 8, "typeOfStatisticalProcessing": 1}
        marks |= {"parameterCategory": 1, "parameterNumber": 8}
    ends = [(int(end - 1) // 24, int(end - 1) % 24 + 1) for end in HOURS]
    messages = [
        message(np.full((3, 4), value), edition, **marks, dataDate=20200101 + day, stepRange=f"{hour - 1}-{hour}")
        for (day, hour), value in zip(ends, SINCE_MIDNIGHT, strict=True)
    ]
    write("a.grib", messages)
    name = "grib_128_228" if edition == 1 else "grib_0_1_8"
    assert_samples(job(a={"files": "a.grib", "vars": {"tp": name}, "accumulate": {"tp": "6h"}}), sums(6, range(6, 49)))


@pytest.mark.parametrize("format_", ["NETCDF4", "NETCDF3_64BIT", "zarr"])
@pytest.mark.parametrize("place", [0, 0.5, 1])
def test_bounds_give_a_sum_that_ends_at_its_time_wherever_the_steps_are_stamped(format_, place):
    ends = np.arange(3, 27, 3)
    data = series(ends - 3 + 3 * place, rain(ends - 3, ends), "tp", (ends - 3, ends), cell_methods="time: sum")
    data.to_zarr("a") if format_ == "zarr" else data.to_netcdf("a", format=format_, unlimited_dims=["time"])
    assert_samples(job(a={"files": "a", "accumulate": {"tp": "6h"}}), sums(6, ends[1:]))


def test_months_weigh_by_their_lengths_in_a_mean_and_count_as_one_length():
    edges = 24 * np.cumsum([0, 31, 29, 31, 30])
    middles, lengths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    means = rain(edges[:-1], edges[1:]) / lengths + np.arange(4)
    series(middles, means, bounds=(edges[:-1], edges[1:]), cell_methods="area: time: mean (interval: 1 h)").to_netcdf(
        "a.nc"
    )
    assert_samples(job(a="a.nc"), dict(zip(middles, means, strict=True)))
    expected = {middles[i]: np.average(means[i - 1 : i + 1], weights=lengths[i - 1 : i + 1]) for i in (1, 2, 3)}
    assert_samples(job(a={"files": "a.nc", "average": {"v": 2}}), expected)


def test_one_message_settles_all_variables_whose_spans_differ():
    begins, ends = np.array([0, 0, 6, 6]), np.array([3, 6, 9, 12])
    data = series(ends, rain(begins, ends), "tp", (begins, ends), cell_methods="time: sum")
    data.assign(sf=data.tp).to_netcdf("a.nc")
    with pytest.raises(gridstream.JobError) as refusal:
        gridstream.open("a.nc")
    ways_out = re.findall(r"\w+ = {.*?}", str(refusal.value))
    assert len(ways_out) == 2
    for line in ways_out:
        Path("job.toml").write_text(f"patch = 'full'\n[field.a]\nfiles = 'a.nc'\n{line}")
        assert len(gridstream.open("job.toml").statistics("a")) == 2


def test_spans_of_different_lengths_share_a_channel_only_as_stored():
    begins, ends = np.array([0, 0, 6, 6]), np.array([3, 6, 9, 12])
    series(ends, rain(begins, ends), "tp", (begins, ends), cell_methods="time: sum").to_netcdf("a.nc")
    with pytest.raises(gridstream.JobError, match=r'differing lengths, 3h, 6h.*spans = { tp = "as_stored" }'):
        gridstream.open("a.nc")
    stored = dict(zip(ends, rain(begins, ends), strict=True))
    assert_samples(job(a={"files": "a.nc", "spans": {"tp": "as_stored"}}), stored)
    assert_samples(job({"only": {"hours": [6, 12]}}, a="a.nc"), sums(6, [6, 12]))
    spans = cli_json("inspect", "a.nc")["fields"][0]["variables"][0]["spans"]
    assert spans == {"cover": "3h, 6h", "have_one_length": False, "source": "bounds"}
    with open("job.toml", "w") as file:
        file.write(cli("inspect", "a.nc", "--job").stdout)
    cli("check", "job.toml")
    cli("read", "a.nc", "-o", "a.npy")


def test_inspect_writes_the_line_that_a_file_leaves_open():
    series(HOURS, SINCE_MIDNIGHT, "tp", GRIB_stepType="accum").to_netcdf("a.nc")
    assert '# spans = { "tp" = "1h" }' in cli("inspect", "a.nc", "--job").stdout
    assert "sums over all the time since 00:00" in cli("inspect", "a.nc", "--spans", "tp=since:00:00").stdout


def test_wrf_totals_are_whole_over_buckets_and_never_mix_runs():
    wrf(np.arange(0, 8), 0, bucket=5).to_netcdf("a0.nc")
    wrf(np.arange(8, 16), 8, bucket=5).to_netcdf("a1.nc")
    field = {"files": "a?.nc", "vars": ["RAINNC"]}
    ends = [*range(2, 8), *range(10, 16)]
    assert_samples(job(a=field | {"accumulate": {"RAINNC": "2h"}}), sums(2, ends))
    differences = job(a=field | {"transform": [{"difference": "-2h"}]})
    assert_samples(differences, {end: rain(end - 2, end) for end in ends})
    mean = gridstream.open(job(a=field | {"accumulate": {"RAINNC": "2h"}})).statistics()[0].mean
    assert mean == pytest.approx(np.mean([*sums(2, ends).values()]), rel=1e-5)
    wrf(np.arange(8), 0, bucket=5, with_tips=False).to_netcdf("b.nc")
    with pytest.raises(gridstream.JobError, match="lack 'I_RAINNC'"):
        gridstream.open("b.nc", accumulate={"RAINNC": "2h"})


def test_wrf_sums_that_are_emptied_less_often_than_they_are_written():
    hours = np.arange(13)
    data = wrf(hours, 0, "PREC_ACC_NC").assign_attrs(PREC_ACC_DT=180.0)
    data["PREC_ACC_NC"][:] = maps(rain(np.maximum((hours - 1) // 3 * 3, 0), hours))
    data.to_netcdf("a.nc")
    for length in (1, 3, 6):
        field = {"files": "a.nc", "vars": ["PREC_ACC_NC"], "accumulate": {"PREC_ACC_NC": f"{length}h"}}
        assert_samples(job(a=field), sums(length, range(length, 13)))


def test_a_sum_crosses_runs_only_where_they_lie_end_to_end():
    field = {"files": "a.nc", "runs": "latest", "accumulate": {"v": "8h"}, "spans": {"v": {"since": "start"}}}
    forecasts([0, 6, 12], np.arange(1, 7), rain).to_netcdf("a.nc")
    assert_samples(job(a=field), sums(8, [8, 9, 10, 11, 13, 14, 15, 16, 17, 18]))
    forecasts([0, 6, 12], np.arange(1, 10), rain).to_netcdf("a.nc")
    assert_samples(job(a=field), sums(8, [20, 21]))
    with pytest.raises(gridstream.JobError, match='runs = "latest"'):
        gridstream.open("a.nc", accumulate={"v": "12h"})


def test_no_span_begins_before_its_run():
    forecasts([0, 24], [0, 6, 12], lambda start, end: rain(np.maximum(end - 6, start), end)).to_netcdf("a.nc")
    field = {"files": "a.nc", "runs": "latest", "accumulate": {"v": "6h"}, "spans": {"v": "6h"}}
    assert_samples(job(a=field), sums(6, [6, 12, 30, 36]))


def test_totals_of_an_undated_run_are_subtracted_within_one_file_only():
    series(HOURS[:4], rain(-5, HOURS[:4])).to_netcdf("a0.nc")
    series(HOURS[4:8], rain(-5, HOURS[4:8])).to_netcdf("a1.nc")
    field = {"files": "a0.nc", "accumulate": {"v": "2h"}, "spans": {"v": {"since": "start"}}}
    assert_samples(job(a=field), sums(2, [3, 4]))
    with pytest.raises(gridstream.JobError, match="do not say when their run began"):
        samples(job(a=field | {"files": "a?.nc"}))
    assert_samples(
        job(a=field | {"files": "a?.nc", "spans": {"v": {"since": "2019-12-31T19:00"}}}), sums(2, range(3, 9))
    )


@pytest.mark.parametrize("shuffle", ["full", "stagger:4x2x3:2"])
def test_hourly_sums_six_hourly_levels_and_statics_make_one_tensor(shuffle):
    series(HOURS, rain(HOURS - 1, HOURS), "tp").to_netcdf("tp.nc")
    series(HOURS[5::6], HOURS[5::6], "q").to_netcdf("q.nc")
    series([100], 7, "lsm").merge(series([100], 9, "my_mask")).to_netcdf("static.nc")
    field = {"files": "*.nc", "vars": ["tp", "q", "lsm", "my_mask"], "accumulate": {"tp": "6h"}, "spans": {"tp": "1h"}}
    with pytest.raises(gridstream.JobError, match=r'static = \["my_mask"\]'):
        gridstream.open(job(a=field))
    keys = job(
        {"order": "random", "shuffle": shuffle, "time": ["2020-01-01T03", ""]}, a=field | {"static": ["my_mask"]}
    )
    found = samples(keys)
    assert sorted(found) == list(range(12, 49, 6))  # The sum up to hour 6 would reach out of the split.
    for end, values in found.items():
        assert values == pytest.approx([rain(end - 6, end), end, 7, 9], rel=1e-5)
    assert gridstream.open(keys).statistics()[0].mean == pytest.approx(
        np.mean([values[0] for values in found.values()])
    )


def test_statistics_follow_an_edit_to_a_step_that_only_a_sum_reads():
    series([6, 12], 0, "q").to_netcdf("q.nc")
    field = {"files": "*.nc", "vars": ["q", "tp"], "accumulate": {"tp": "6h"}, "spans": {"tp": "1h"}}
    for hour in range(1, 13):
        series([hour], 1, "tp").to_netcdf(f"tp{hour}.nc")
    assert gridstream.open(job(a=field)).statistics()[1].mean == 6
    series([2], 3, "tp").to_netcdf("tp2.nc")
    assert gridstream.open(job(a=field)).statistics()[1].mean == 7


def test_producers_own_marks_give_spans():
    ncar = forecasts([6, 18], np.arange(1, 13), lambda _, end: rain(end - 1, end), rda_dataset="ds633.0")
    ncar["v"].attrs |= {"ECMWF_local_table": 128, "ECMWF_parameter": 142}
    ncar.rename(step="forecast_hour").to_netcdf("ncar.nc")
    assert_samples(job(a={"files": "ncar.nc", "runs": "latest", "accumulate": {"v": "20h"}}), sums(20, range(26, 31)))

    merra = series(HOURS - 0.5, rain(HOURS - 1, HOURS)).assign_attrs(Title="MERRA2 tavg1_2d_flx_Nx: 2d,1-Hourly")
    merra.to_netcdf("merra.nc")
    assert_samples(job(a={"files": "merra.nc", "average": {"v": "4h"}}), {t: rain(t - 4, t) / 4 for t in range(4, 49)})

    for end in (1, 2, 3):
        times = {name: ((), *clock(hour)["time"][1:]) for name, hour in [("start_time", end - 1), ("valid_time", end)]}
        amount = (("lat", "lon"), maps(rain(end - 1, end)), {"standard_name": "precipitation_amount"})
        xarray.Dataset({"v": amount, **times}, GRID).to_netcdf(f"bom{end}.nc")
    assert_samples(job(a={"files": "bom?.nc", "accumulate": {"v": "2h"}}), sums(2, [2, 3]))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"spans": {"w": "1h"}}, "no stored variable 'w'"),
        ({"spans": {"v": "0h"}}, "more than 0"),
        ({"spans": {"v": "often"}}, "is not a span"),
        ({"spans": {"v": {"since": "noon"}}}, "no time to count from"),
        ({"spans": {"v": {"since": "00:00", "length": "1h"}}}, "a length or a since"),
        ({"static": ["v"]}, "has several steps"),
        ({"match": "after"}, "before"),
        ({"match": "span", "tolerance": "1h"}, "does not apply"),
        ({"calendar": "lunar"}, "is not a calendar"),
    ],
)
def test_mistakes_in_the_keys_are_named(keys, words):
    series(HOURS, 0).to_netcdf("a.nc")
    with pytest.raises(gridstream.JobError, match=words):
        gridstream.open("a.nc", **keys)


def test_runs_whose_buckets_differ_are_refused():
    wrf(np.arange(4), 0).to_netcdf("a.nc")
    wrf(np.arange(4, 8), 3, bucket=5).to_netcdf("b.nc")
    with pytest.raises(gridstream.DataError, match=r"a\.nc and .*b\.nc.*buckets of different sizes"):
        gridstream.open("?.nc", vars=["RAINNC"], accumulate={"RAINNC": "1h"})


def test_a_full_bucket_costs_light_rain_no_precision():
    data = wrf(np.arange(10, 13), 0, bucket=100)
    data["RAINNC"][:] = maps([0, 0.001, 0.002])
    data["I_RAINNC"][:] = 400
    data.to_netcdf("a.nc")
    found = samples(job(a={"files": "a.nc", "vars": ["RAINNC"], "accumulate": {"RAINNC": "1h"}}))
    np.testing.assert_allclose([found[11], found[12]], 0.001, rtol=1e-5)


def test_values_since_midnight_are_averaged_only_if_their_files_call_them_means():
    means = SINCE_MIDNIGHT / ((HOURS - 1) % 24 + 1)
    field = {"files": "a.nc", "average": {"v": "3h"}, "spans": {"v": {"since": "00:00"}}}
    series(HOURS, means).to_netcdf("a.nc")
    with pytest.raises(gridstream.JobError, match='cell_methods = "time: mean"'):
        gridstream.open(job(a=field))
    series(HOURS, means, cell_methods="time: mean").to_netcdf("a.nc")
    assert_samples(job(a=field), {end: total / 3 for end, total in sums(3, range(3, 49)).items()})


def test_a_delay_gives_the_sums_at_the_hours_where_runs_without_a_lead_of_0_meet():
    forecasts([6, 18, 30], np.arange(1, 13), lambda start, valid: rain(valid - 1, valid)).to_netcdf("runs.nc")
    series(np.arange(0, 48, 6), 0).to_netcdf("a.nc")
    field = {"files": "runs.nc", "runs": "latest", "delay": "1h", "accumulate": {"v": "6h"}, "spans": {"v": "1h"}}
    assert_samples(job(a="a.nc", b=field), sums(6, range(12, 43, 6)))
