"""Run a stage's independent jobs side by side: DVC runs one stage at a time, and small fits gain little by threads."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

from threadpoolctl import threadpool_info, threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")
_work: Callable[[Any], Any]  # in a worker


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` in single-thread processes. They are forked, so they import nothing again, and `work` may be a closure.

    Only Linux forks safely, so elsewhere the jobs take turns. The caller must not have touched the GPU.
    """
    items = list(items)
    cores = min((library["num_threads"] for library in threadpool_info()), default=1)  # obeys OMP_NUM_THREADS
    workers = min(len(items), cores)
    if workers < 2 or sys.platform != "linux":
        return list(map(work, items))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _begin, (work,)) as pool:
        return list(pool.map(_call, items))


def _begin(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    os.environ["OMP_NUM_THREADS"] = "1"  # for libraries that are yet to be loaded
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


def _call(item: Any) -> Any:
    return _work(item)
