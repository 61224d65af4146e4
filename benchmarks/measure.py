"""Time a call or a process, and keep a table of the docs up to date."""

import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")
Row = Sequence[str]
GAPLESS = (sys.executable, "-m", "gapless")


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


@dataclass(frozen=True)
class Usage:
    seconds: float
    gigabytes: float
    problem: str = ""

    def __str__(self) -> str:
        return self.problem or f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def usage(*command: object, cwd: Path | None = None, limit: float = 7200) -> Usage:
    """Wall time and peak resident memory of a process, start-up included."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        # GNU time stands between, because a direct child inherits this process's peak memory.
        wrapped = ["/usr/bin/time", "--format", "%M", "timeout", str(limit), *map(str, command)]
        status = subprocess.run(wrapped, cwd=cwd, stdout=subprocess.DEVNULL, stderr=log).returncode
        seconds = time.perf_counter() - start
        log.seek(0)
        *said, kilobytes = log.read().splitlines()
    if status == 124:
        return Usage(seconds, int(kilobytes) / 1e6, f"over {limit:g} s")
    if status and not any("at most" in line for line in said):
        raise RuntimeError("\n".join(said))
    return Usage(seconds, int(kilobytes) / 1e6, f"refuses in {seconds:.1f} s" if status else "")


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    return f"{os.cpu_count()} cores of {found[1] if found else platform.processor()}"


def publish(page: Path, name: str, header: Row, rows: Iterable[Row], whole: bool = False) -> None:
    """Write rows, as they come, between the page's two `<!-- name -->` lines.

    Unless the rows are the `whole` table, each replaces the one with the same first cell, and the others stay.
    """
    mark = f"<!-- {name} -->"
    for number, row in enumerate(rows):
        print(" | ".join(row), flush=True)
        before, table, after = page.read_text("utf-8").split(mark)
        lines = {line.split(" | ")[0]: line for line in table.splitlines() if line.startswith("| ")}
        lines = dict(list(lines.items())[2 : 2 + number if whole else None]) | {f"| {row[0]}": f"| {' | '.join(row)} |"}
        table = "\n".join([f"| {' | '.join(header)} |", "|" + " --- |" * len(header), *lines.values()])
        page.write_text(f"{before}{mark}\n{table}\n\nMeasured on {hardware()}.\n{mark}{after}", "utf-8")
