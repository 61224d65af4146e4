"""The suites of series. A method learns from the training rows, and each window of the test rows is a group."""

import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gapless.base.split import Split
from gapless.evaluation.suites.suite import Case, Published, Suite, Tables, numbers

TIME, GROUP = "time", "window"
HIDDEN_SHARE = 0.1  # of the observed cells, in TSI-Bench
TSI_BENCH = "TSI-Bench, arXiv:2406.12747"
AQI_FILES = GROUND, MISSING = "aqi36-ground.csv.xz", "aqi36-missing.csv.xz"
AQI_TEST_MONTHS, AQI_VALIDATION_MONTHS = (3, 6, 9, 12), (7, 11)
STAY_HOURS = 48
NOT_MEASURES = ("RecordID", "Age", "Gender", "Height", "ICUType")


def _case(
    name: str, train: pd.DataFrame, truth: pd.DataFrame, holed: pd.DataFrame, scales: pd.Series | None = None
) -> Case:
    """Each frame has its groups and times as its index."""
    dated = train.index.get_level_values(1).dtype.kind == "M"

    def plain(frame: pd.DataFrame) -> pd.DataFrame:
        group, time = (frame.index.get_level_values(level) for level in (0, 1))
        time = (time - pd.Timestamp(0)) / pd.Timedelta(days=1) if dated else time.astype(float)
        return pd.concat([pd.DataFrame({GROUP: group.astype(str), TIME: time}), frame.reset_index(drop=True)], axis=1)

    split = Split(plain(train), plain(holed), roles=numbers(plain(train[:1]), TIME, GROUP, dated))
    return Case(name, [split], [plain(truth)], [1, 1, *(np.ones(train.shape[1]) if scales is None else scales)])


def _in_windows(name: str, parts: Sequence[pd.DataFrame], length: int, seed: int, validation: bool) -> Case:
    """As in TSI-Bench: the training, validation and test parts are cut into whole windows, and all lose cells."""
    rng, scales, whole, holed = np.random.default_rng(seed), parts[0].std(ddof=0), [], []
    for part in parts:
        part = part[: len(part) // length * length]
        whole.append(part.set_axis([part.index[::length].repeat(length).strftime("from %Y-%m-%d"), part.index]))
        holed.append(whole[-1].mask(rng.random(part.shape) < HIDDEN_SHARE))
    scored = 1 if validation else 2
    return _case(name, holed[0], whole[scored], holed[scored], scales)


def ett_months(table: pd.DataFrame) -> list[pd.DataFrame]:
    """TSI-Bench's training, validation and test parts of ETTh1."""
    table = table.set_index(pd.to_datetime(table["date"])).drop(columns="date")
    return [table[:"2017-08"], table["2017-09":"2018-01"], table["2018-02":]]


def _ett_cases(tables: Tables, seed: int, validation: bool) -> Iterator[Case]:
    yield _in_windows("etth1", ett_months(tables["ETTh1.csv"]), 48, seed, validation)


def _prepare_beijing(downloads: Mapping[str, Path]) -> Tables:
    stations = []
    for path in downloads.values():
        table = pd.read_csv(path)
        table.index = pd.to_datetime(table[["year", "month", "day", "hour"]])
        stations.append(table.iloc[:, 5:].drop(columns=["wd", "station"]).add_prefix(f"{path.stem}_"))
    return {"beijing.parquet": pd.concat(stations, axis=1)}


def _beijing_cases(tables: Tables, seed: int, validation: bool) -> Iterator[Case]:
    table = tables["beijing.parquet"].set_index("index")
    parts = [table[:"2015-06"], table["2015-07":"2016-04"], table["2016-05":]]
    yield _in_windows("beijing", parts, 24, seed, validation)


def _prepare_physionet(downloads: Mapping[str, Path]) -> Tables:
    """A row for each hour of each stay, with the mean of each measure's readings in that hour."""
    with zipfile.ZipFile(downloads["archive.zip"]) as archive:
        names = [name for name in archive.namelist() if Path(name).match("*/set-a/*.txt") and name.count("/") == 2]
        stays = {int(Path(name).stem): pd.read_csv(io.BytesIO(archive.read(name))) for name in names}
    readings = pd.concat(stays, names=["id", None]).reset_index("id")
    readings = readings[~readings["Parameter"].isin(NOT_MEASURES)]
    readings["h"] = readings["Time"].str[:2].astype(int).clip(upper=STAY_HOURS - 1)
    hours = pd.MultiIndex.from_product([sorted(stays), range(STAY_HOURS)], names=["id", "h"])
    return {
        "physionet2012.parquet": readings.groupby(["id", "h", "Parameter"])["Value"].mean().unstack().reindex(hours)
    }


def _physionet_cases(tables: Tables, seed: int, validation: bool) -> Iterator[Case]:
    table, rng = tables["physionet2012.parquet"].set_index(["id", "h"]), np.random.default_rng(seed)
    stays = len(table) // STAY_HOURS
    place = rng.random(stays).argsort().argsort().repeat(STAY_HOURS) / stays
    train, truth = table[place < 0.64], table[(place >= 0.64) & (place < 0.8) if validation else place >= 0.8]
    yield _case("physionet", train, truth, truth.mask(rng.random(truth.shape) < HIDDEN_SHARE), train.std(ddof=0))


def _aqi_cases(tables: Tables, seed: int, validation: bool) -> Iterator[Case]:
    times = pd.DatetimeIndex(tables[GROUND]["datetime"])
    ground, missing = (
        tables[name].drop(columns="datetime").set_axis([times.strftime("month %Y-%m"), times]) for name in AQI_FILES
    )
    scored = times.month.isin(AQI_VALIDATION_MONTHS if validation else AQI_TEST_MONTHS)
    yield _case("aqi36", ground[~scored & ~times.month.isin(AQI_TEST_MONTHS)], ground[scored], missing[scored])


def _published(source: str, scores: Mapping[str, float]) -> list[Published]:
    return [Published(method, score, source) for method, score in scores.items()]


AQI36 = Suite(
    name="aqi36",
    version=1,
    protocol="A year of hourly PM2.5 at 36 stations in Beijing has gaps that were copied from other months (Yi et al., "
    "2016). March, June, September and December are scored, in micrograms per cubic metre, after learning from the "
    "rest.",
    score="MAE",
    published=_published(
        "As later papers quote it; we have not checked it",
        {"CoFILL": 8.70, "PriSTI": 9.03, "CSDI": 9.51, "GRIN": 12.08},
    ),
    differences="The gaps are the published ones, under every seed. The published models see 36 hours at a time, and "
    "some see the stations' coordinates. Here a method sees the whole month, and no coordinates.",
    plain="interpolate",
    files=AQI_FILES,
    digest="73d52b2e85265aca",
    prepare=lambda downloads: dict(zip(AQI_FILES, map(pd.read_csv, downloads.values()), strict=True)),
    cases=_aqi_cases,
)
PHYSIONET = Suite(
    name="physionet",
    version=1,
    protocol="Set A of the PhysioNet Challenge 2012 (Silva et al.) has 37 measures over 48 hours of 4,000 stays in "
    "intensive care, and is 81% empty. A method learns from 64% of the stays. In another 20%, a tenth of the observed "
    "cells are hidden and scored, in the training part's standard deviations.",
    score="MAE",
    published=_published(TSI_BENCH, {"CSDI": 0.252, "SAITS": 0.257, "Transformer": 0.259, "Interpolation": 0.366}),
    differences="The split and the gaps are not the paper's, and our source is a copy that lacks about 5% of the "
    "official readings. So compare the ratios to interpolation.",
    plain="interpolate",
    published_plain=0.366,
    files=["physionet2012.parquet"],
    digest="9a455897c16c049f",
    prepare=_prepare_physionet,
    cases=_physionet_cases,
)
BEIJING = Suite(
    name="beijing",
    version=1,
    protocol="Beijing Multi-Site Air Quality (Zhang et al., 2017) has 11 hourly measures at 12 stations. A method "
    "learns from the first 28 months, and fills each day of the last ten alone. A tenth of the observed cells are "
    "hidden, and are scored in the training part's standard deviations.",
    score="MAE",
    published=_published(
        TSI_BENCH, {"CSDI": 0.102, "Interpolation": 0.112, "iTransformer": 0.123, "BRITS": 0.127, "SAITS": 0.155}
    ),
    differences="The gaps are not the paper's, so compare the ratios to interpolation.",
    plain="interpolate",
    published_plain=0.112,
    files=["beijing.parquet"],
    digest="56377bd4cbab2246",
    prepare=_prepare_beijing,
    cases=_beijing_cases,
)
ETTH1 = Suite(
    name="etth1",
    version=1,
    protocol="ETTh1 (Zhou et al., 2021) has seven hourly measures of an electricity transformer. A method learns from "
    "the first 14 months, and fills each 48 hours of the last five alone. A tenth of the cells are hidden, and are "
    "scored in the training part's standard deviations.",
    score="MAE",
    published=_published(TSI_BENCH, {"SAITS": 0.144, "BRITS": 0.145, "CSDI": 0.151, "Interpolation": 0.197}),
    differences="The gaps are not the paper's, so compare the ratios to interpolation.",
    plain="interpolate",
    published_plain=0.197,
    files=["ETTh1.csv"],
    digest="e579528a7e6347ea",
    prepare=lambda downloads: {"ETTh1.csv": pd.read_csv(downloads["ETTh1.csv"])},
    cases=_ett_cases,
)
