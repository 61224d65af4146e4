"""Spread NumPy work over the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_map(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map`, in order, on the threads that BLAS would have used, so `OMP_NUM_THREADS` is obeyed."""
    threads = min((library["num_threads"] for library in _blas().info()), default=1) if len(items) > 1 else 1
    if threads == 1:
        yield from map(work, items)
        return
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, items)


def slices(count: int, size: int) -> list[slice]:
    size = max(1, size)
    return [slice(start, start + size) for start in range(0, count, size)]
