"""`make coverage`: the bias of pooled estimates, and how often their 95% intervals cover the truth."""

import argparse
import json
import re
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.parallel import Parallel, delayed

from benchmarks import r_mice
from benchmarks.design_processes import DESIGNS
from benchmarks.later_designs import LATER_DESIGNS
from benchmarks.later_processes import LATER
from benchmarks.measure import Row, publish
from benchmarks.more_processes import MORE
from benchmarks.processes import PLANNED, Process
from benchmarks.series_processes import IN_CONTEXT
from gapless import Imputer, pool

PAGE = Path("docs/measured/draws.md")
PROCESSES = [*PLANNED, *MORE, *LATER, *IN_CONTEXT, *DESIGNS, *LATER_DESIGNS]
COPIES = 10
BATCH = 20  # data sets that are kept together
HEADER = ["Process: quantity", "Data sets", "Bias", "Coverage", "R mice: bias", "Coverage"]
Outcomes = list[list[list[float]]]  # by data set: the pooled estimates, and their intervals' two ends


def holed(process: Process, seed: int) -> pd.DataFrame:
    return process.simulate(np.random.default_rng(seed))[1]


def pooled(process: Process, copies: list[pd.DataFrame]) -> list[list[float]]:
    estimates, variances = map(np.array, zip(*map(process.analyse, copies), strict=True))
    result = pool(estimates, variances, (process.units or len(copies[0])) - estimates.shape[1])
    return [each[: len(process.truths)].tolist() for each in (result.estimate, result.low, result.high)]


def ours(process: Process, seeds: range) -> Outcomes:
    outcomes = []
    for seed in seeds:
        table = holed(process, seed)
        with warnings.catch_warnings():  # a data set whose chains did not agree counts like any other
            warnings.filterwarnings("ignore", "the sampler's chains")
            copies = Imputer(random_state=seed, **process.options).fit_sample(table, COPIES)
        outcomes.append(pooled(process, copies))
    return outcomes


def theirs(process: Process, seeds: range) -> Outcomes:
    return [pooled(process, each.copies) for each in r_mice.mice([holed(process, seed) for seed in seeds], COPIES)]


def kept(keep: Path | None, name: str, work: Callable[[], Any]) -> Any:
    """The work's result, from the folder if an earlier run left it there."""
    if keep is None:
        return work()
    if not (path := keep / f"{'-'.join(re.findall(r'[A-Za-z0-9]+', name))}.json").exists():
        keep.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(work()))
    return json.loads(path.read_text())


def batch(work: Callable[[Process, range], Outcomes], process: Process, keep: Path | None, seeds: range) -> Any:
    return kept(keep, f"{work.__name__} {process.name} {seeds.start} {seeds.stop}", lambda: work(process, seeds))


def figures(work: Callable[[range], Outcomes], process: Process, runs: int, jobs: int) -> list[list[str]]:
    """For each quantity: the relative bias with its Monte Carlo standard error, and the coverage."""
    if not runs:
        return [["", ""]] * len(process.truths)
    batches = Parallel(jobs)(delayed(work)(range(runs)[start : start + BATCH]) for start in range(0, runs, BATCH))
    (estimate, low, high), truth = np.concatenate(batches).swapaxes(0, 1), np.array([*process.truths.values()])
    errors, covered = 100 * (estimate / truth - 1), ((low <= truth) & (truth <= high)).mean(0)
    return [
        [f"{each.mean():+.1f}% ± {each.std(ddof=1) / runs**0.5:.1f}", f"{share:.1%}"]
        for each, share in zip(errors.T, covered, strict=True)
    ]


def rows(processes: list[Process], runs: tuple[int, int], keep: Path | None, jobs: int) -> Iterator[Row]:
    for process in processes:
        mine = figures(partial(batch, ours, process, keep), process, runs[0], jobs)
        other = figures(partial(batch, theirs, process, keep), process, 0 if process.options else runs[1], jobs)
        for quantity, own, peer in zip(process.truths, mine, other, strict=True):
            yield [f"{process.name}: {quantity}", str(runs[0]), *own, *peer]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs=2, default=(400, 20), help="data sets for gapless and for R's mice")
    parser.add_argument("--only", default="", help="a pattern that the processes' names must hold")
    parser.add_argument("--keep", type=Path, help="a folder for results, from which an interrupted run goes on")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one for each core)")
    arguments = parser.parse_args()
    if arguments.runs[1] and not r_mice.available():
        parser.error("R's mice is not installed; --runs 400 0 goes without it")
    chosen = [process for process in PROCESSES if re.search(arguments.only, process.name)]
    publish(PAGE, "coverage", HEADER, rows(chosen, arguments.runs, arguments.keep, arguments.jobs))


if __name__ == "__main__":
    main()
