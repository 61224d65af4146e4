"""Spread NumPy work over the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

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
    pool = ThreadPoolExecutor(threads)
    try:
        with _blas().limit(limits=1):
            yield from pool.map(work, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for the work under way


def together(*tasks: Callable[[], Any]) -> list[Any]:
    """The tasks' results. They run at the same time, if there are threads for that."""
    return list(thread_map(lambda task: task(), tasks))


def slices(count: int, size: int) -> list[slice]:
    size = max(1, size)
    return [slice(start, start + size) for start in range(0, count, size)]
