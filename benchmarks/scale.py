"""`gapless fill` from the shell: from start-up to ten million rows, and on a Dask cluster."""

import filecmp
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from distributed import Client

from benchmarks.inputs import mixed_table, write_mixed_table
from benchmarks.measure import GAPLESS, Row, usage

HEADER = ["Case", "Time and peak memory"]


def start_up(_: Path) -> str:
    return f"{min(usage(*GAPLESS, '--help').seconds for _ in range(3)):.2f} s"


def pima(folder: Path) -> str:
    return str(usage(*GAPLESS, "fill", "data/sample/pima.csv", "-o", folder / "out.csv"))


def large(millions: int, folder: Path) -> str:
    write_mixed_table(folder / "in.csv", millions)
    return str(usage(*GAPLESS, "fill", folder / "in.csv", "-o", folder / "out.csv"))


def cluster(folder: Path) -> str:
    """A saved imputer is applied, since fitting does not run on the workers."""
    table, model, file = mixed_table(1_000_000), folder / "model", folder / "scheduler.json"
    table.to_csv(folder / "in.csv", index=False)
    table.head(20_000).to_csv(folder / "head.csv", index=False)
    usage(*GAPLESS, "fill", folder / "head.csv", "-o", folder / "out.csv", "--save", model)
    seconds = []
    with ExitStack() as stack:

        def start(*words: str) -> None:
            options = ["--host", "127.0.0.1", "--scheduler-file", str(file), "--dashboard-address", "127.0.0.1:0"]
            command, single = [sys.executable, "-m", "dask", *words, *options], os.environ | {"OMP_NUM_THREADS": "1"}
            stack.callback(stack.enter_context(subprocess.Popen(command, env=single, stderr=subprocess.DEVNULL)).kill)

        start("scheduler", "--port", "0")
        for workers in (1, 2):
            start("worker", "--nthreads", "1", "--no-nanny")
            with Client(scheduler_file=file) as client:
                client.wait_for_workers(workers)
            options = ["--model", model, "--scheduler", json.loads(file.read_text())["address"]]
            seconds.append(
                usage(*GAPLESS, "fill", folder / "in.csv", "-o", folder / f"{workers}.csv", *options).seconds
            )
    same = "the same" if filecmp.cmp(folder / "1.csv", folder / "2.csv", shallow=False) else "different"
    return f"{seconds[0]:.1f} s and {seconds[1]:.1f} s: {seconds[0] / seconds[1]:.2f} times as fast, {same} fills"


CASES: dict[str, Callable[[Path], str]] = {
    "`gapless --help`": start_up,
    "Pima": pima,
    "1,000,000 rows": partial(large, 1),
    "10,000,000 rows": partial(large, 10),
    "1,000,000 rows on one and on two single-thread workers": cluster,
}


def rows(wanted: Callable[[str], bool]) -> Iterator[Row]:
    for label, measure in CASES.items():
        if wanted(label):
            with tempfile.TemporaryDirectory() as scratch:
                yield [label, measure(Path(scratch))]
