"""Fail if dvc.lock does not match the source, params and metrics in git. It needs no cache and no remote."""

import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any


def changes(status: Any, path: str = "") -> Iterator[str]:
    """Every entry of `dvc status --json`, except that generated data is absent."""
    if isinstance(status, list):
        for item in status:
            yield from changes(item, path)
    elif isinstance(status, dict):
        for key, value in status.items():
            generated = key.startswith(
                ("data/prepared", "data/benchmark", "data/models", "data/results", "data/scores", "data/digests")
            )
            if not generated:
                yield from changes(value, f"{path} {key}:")
    elif status != "not in cache":
        yield f"{path} {status}".strip()


if __name__ == "__main__":
    output = subprocess.run(
        [sys.executable, "-m", "dvc", "status", "--json"], check=True, stdout=subprocess.PIPE
    ).stdout
    if stale := list(changes(json.loads(output))):
        sys.exit("\n".join([*stale, "dvc.lock is stale: run `make repro`, and commit dvc.lock and metrics/"]))
