"""Queue the grid's experiments that are not done yet, run them, and plot them all.

Arguments are further `-S` overrides of sweep/params.yaml. An experiment's name holds a digest of
the study and the source, so a stopped sweep resumes and a changed one starts anew.
"""

import hashlib
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from gapless.report.figures import rate_lines

RESULTS = Path("docs/results/sweep")
DVC = ("dvc", "--cd", "sweep")


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def finished() -> dict[str, str]:
    """Experiment names, with their git references."""
    return {
        ref.rpartition("/")[2]: ref for ref in output("git", "for-each-ref", "--format=%(refname)", "refs/exps").split()
    }


def points(params: dict[str, Any], overrides: list[str]) -> list[tuple[str, dict[str, Any]]]:
    sources = [*sorted(Path("src/gapless").rglob("*.py")), Path("sweep/study.py")]
    digest = hashlib.sha256(
        json.dumps([params["study"], overrides]).encode() + b"".join(map(Path.read_bytes, sources))
    ).hexdigest()[:4]
    grid, named = params["grid"], []
    for rate, mechanism, seed in itertools.product(grid["missing_rates"], grid["mechanisms"], grid["seeds"]):
        label = (
            "-".join(dict.fromkeys(mechanism.values())) if rate else "none"
        )  # with no gaps, one run serves every mechanism
        point = {"missing_rate": rate, "seed": seed} | {f"mechanism.{kind}": name for kind, name in mechanism.items()}
        named.append((f"s{digest}-{100 * rate:g}-{label}-{seed}", point))
    return named


def waiting() -> set[str]:
    """The experiments that the queue will still finish. DVC would wait for ever on one whose worker has died."""
    status = output(*DVC, "queue", "status")
    rows = [line.split() for line in status.splitlines()]
    queued, running = ({row[0]: row[1] for row in rows if row[-1:] == [state]} for state in ("Queued", "Running"))
    if running and "Worker status: 0 active" in status:
        output(*DVC, "queue", "kill", *running)
        running = {}
    return {*queued.values(), *running.values()}


def run_missing(named: list[tuple[str, dict[str, Any]]], overrides: list[str]) -> None:
    done = finished()
    missing = {name: point for name, point in named if name not in done}
    if not missing:
        return
    for name in sorted(missing.keys() - waiting()):
        settings = [*overrides, *(f"{key}={value}" for key, value in missing[name].items())]
        options = [part for setting in settings for part in ("-S", setting)]
        subprocess.run([*DVC, "exp", "run", "--queue", "--force", "--name", name, *options], check=True)
    jobs = os.environ.get("JOBS", str(os.cpu_count()))
    subprocess.run([*DVC, "exp", "run", "--run-all", "--jobs", jobs], env=os.environ | {"OMP_NUM_THREADS": "1"})
    if failed := missing.keys() - finished().keys():
        sys.exit(
            f"{len(failed)} experiments did not finish; see `dvc --cd sweep queue logs {min(failed)}`, and run it again"
        )


def main(overrides: list[str]) -> None:
    params = yaml.safe_load(Path("sweep/params.yaml").read_text("utf-8"))
    named = points(params, overrides)
    run_missing(named, overrides)
    rows, refs = [], finished()
    for name, point in named:
        ran = yaml.safe_load(output("git", "show", f"{refs[name]}:./sweep/params.yaml"))
        for dataset, measures in json.loads(output("git", "show", f"{refs[name]}:./sweep/study.json")).items():
            mechanism = point["mechanism.images" if dataset in ran["study"]["images"] else "mechanism.tables"]
            where = (dataset, mechanism, point["missing_rate"], point["seed"])
            rows += [
                (*where, measure, method, value)
                for measure, values in measures.items()
                for method, value in values.items()
            ]
    table = pd.DataFrame(rows, columns=["dataset", "mechanism", "rate", "seed", "measure", "method", "value"])
    RESULTS.mkdir(parents=True, exist_ok=True)
    table.to_csv(RESULTS / "sweep.csv", index=False, lineterminator="\n")
    for dataset, part in table.groupby("dataset"):
        (RESULTS / f"{dataset}.png").write_bytes(rate_lines(part))
    print(f"Wrote {RESULTS}")


if __name__ == "__main__":
    main(sys.argv[1:])
