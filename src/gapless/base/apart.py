"""Call functions in a second process, for a library that cannot share a process with another.

`multiprocessing` would run the caller's script again, with all that it imports, and cannot start in a Dask worker.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

Result = TypeVar("Result")
_ONE_CALL = threading.Lock()


class Apart:
    """A process that serves one call at a time, until this one ends, and its input with it."""

    def __init__(self, **variables: str) -> None:
        # Not through PYTHONPATH, which a command of another Python environment would inherit.
        start = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as apart; apart._serve()"
        command, environment = [sys.executable, "-c", start, *map(str, sys.path)], os.environ | variables
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump((function, arguments), self.process.stdin)
            self.process.stdin.flush()
            result, error = pickle.load(self.process.stdout)
        except BaseException as stop:  # its next answer would be to this call
            self.process.kill()
            self.process.wait()
            if isinstance(stop, EOFError | BrokenPipeError):
                raise ChildProcessError(f"the process that ran {function.__module__} died") from stop
            raise
        if error:
            raise error
        return result


_shared = cache(Apart)


def call_apart(function: Callable[..., Result], *arguments: Any) -> Result:
    with _ONE_CALL:
        if _shared().process.poll() is not None:
            _shared.cache_clear()
        return _shared().call(function, *arguments)


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the library prints is no answer
    with suppress(EOFError, KeyboardInterrupt, BrokenPipeError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            answer: tuple[Any, Exception | None]
            try:
                answer = function(*arguments), None
            except Exception as error:
                answer = None, error
            pickle.dump(answer, answers)
            answers.flush()
