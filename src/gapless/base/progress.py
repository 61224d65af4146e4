"""Progress bars for long steps."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str, show: bool, total: int | None = None) -> Iterable[Item]:
    """A bar on standard error once a step has taken two seconds; it moves rarely in a log."""
    if not show:
        return items
    interval = 0.2 if sys.stderr.isatty() else 10
    bar: Iterable[Item] = tqdm(items, label, total, leave=False, delay=2, mininterval=interval)
    return bar
