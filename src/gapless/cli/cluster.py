"""Map work over items, here or on a Dask cluster."""

import logging
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from gapless import __version__
from gapless.base.errors import InputError

CONNECT_SECONDS = 4
WORKER_SECONDS = 30
IN_FLIGHT = 3  # tasks per worker thread; results wait here to be taken in order

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


@contextmanager
def mapper(scheduler: str | None) -> Iterator[Mapper]:
    """A lazy, ordered `map`."""
    if scheduler is None:
        yield map
        return
    try:
        from distributed import Client, KilledWorker
        from distributed.client import FutureCancelledError
    except ImportError as error:
        raise InputError("--scheduler needs Dask; install gapless with its extra: pip install '.[dask]'") from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}; start one with `dask scheduler`") from error
    with client:
        try:
            client.wait_for_workers(1, WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(f"the scheduler has no workers; start some with `dask worker {scheduler}`") from error
        if set(client.run(_installed_version).values()) != {__version__}:
            raise InputError(f"every worker needs gapless {__version__} installed")
        try:
            yield partial(_cluster_map, client)
        except (KilledWorker, FutureCancelledError) as error:
            raise InputError(
                "the cluster lost its scheduler, or a task kept killing its workers; see their logs"
            ) from error


def _installed_version() -> str:
    import gapless

    return gapless.__version__


def _cluster_map(client: Any, work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """`work` holds the fitted model. It is sent once, as a task and not as scattered data, so that
    the scheduler can make it again when a worker dies."""

    with warnings.catch_warnings(action="ignore"):  # of a large graph, which is meant
        shared = client.submit(pickle.loads, pickle.dumps(work), pure=False)
        waiting: deque[Any] = deque()
        limit = IN_FLIGHT * max(2, sum(client.nthreads().values()))
        for item in items:
            waiting.append(client.submit(_call, shared, pickle.dumps(item), pure=False))
            if len(waiting) >= limit:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _call(work: Callable[[Any], Any], item: bytes) -> Any:
    return work(pickle.loads(item))
