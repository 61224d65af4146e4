"""From parsed arguments to the package's own objects."""

from argparse import Namespace
from typing import Any

from gapless.base.run import Run

TABLE_DEFAULTS: dict[str, Any] = {
    "target": None,
    "exclude": [],
    "na": [],
    "keep": [],
    "text": [],
    "decimal": None,
    "dates": None,
    "encoding": "utf-8",
}


def run_of(arguments: Namespace) -> Run:
    return Run(arguments.seed, arguments.device, arguments.effort, progress=True)


def table_options(arguments: Namespace) -> dict[str, Any]:
    """Those that were given, under their names in params.yaml."""
    return {
        name: value
        for name, default in TABLE_DEFAULTS.items()
        if (value := getattr(arguments, name, default)) != default
    }
