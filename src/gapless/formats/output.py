"""Outputs appear whole or not at all, and replace nothing unless asked."""

import errno
import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from gapless.base.errors import InputError

MOST_OPEN = 64  # files; macOS allows a process 256
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
Write = Callable[[Any], object]


def require_stored(path: Path) -> None:
    """An input is read more than once, which a pipe or a device does not allow."""
    path.stat()
    if _is_stream(path):
        raise InputError(f"{path} is a pipe or a device, and gapless reads its input twice; save it as a file first")


def require_free(path: Path, overwrite: bool) -> None:
    """Refuse, before any work, an output that could not be written after it."""
    with new_files([path], overwrite):
        pass


@contextmanager
def new_file(path: Path, overwrite: bool) -> Iterator[Path]:
    with new_files([path], overwrite) as (temporary,):
        yield temporary


@contextmanager
def new_files(paths: Sequence[Path], overwrite: bool) -> Iterator[list[Path]]:
    """Temporary paths for files or folders, all of which move to `paths` once the block has succeeded.

    Into an existing folder the new files are moved one by one, so that its other files stay.
    """
    with ExitStack() as stack:
        temporaries = [stack.enter_context(_scratch(path, overwrite)) for path in paths]
        try:
            yield temporaries
        except OSError as error:
            if error.errno in NO_ROOM:
                raise OSError(error.errno, error.strerror, str(paths[0])) from error
            raise
        moves = [move for pair in zip(temporaries, paths, strict=True) for move in _moves(*pair)]
        for _, path in moves:
            _require_replaceable(path, overwrite)
        for temporary, path in moves:
            if path.is_file():
                shutil.copymode(path, temporary)
            temporary.replace(path.resolve())


@contextmanager
def _scratch(path: Path, overwrite: bool) -> Iterator[Path]:
    _require_replaceable(path, overwrite)
    real = path.resolve()
    if not real.parent.is_dir():
        raise InputError(f"there is no folder {path.parent} to write {path.name} in")
    try:
        if real.is_dir():
            tempfile.TemporaryFile(dir=real).close()
        scratch = tempfile.TemporaryDirectory(".partial", f".{real.name[:100]}.", real.parent)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error
    with scratch as folder:
        yield Path(folder, "unfinished")


def _moves(temporary: Path, path: Path) -> list[tuple[Path, Path]]:
    if temporary.is_dir() and path.is_dir():
        return [move for item in sorted(temporary.iterdir()) for move in _moves(item, path / item.name)]
    return [(temporary, path)] if temporary.exists() else []


def _require_replaceable(path: Path, overwrite: bool) -> None:
    if str(path) == "-" or _is_stream(path):
        kind = "stands for standard output" if str(path) == "-" else "is a pipe or a device"
        raise InputError(f"{path} {kind}, and gapless writes only whole files; give a file's name")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists; choose another name, or ask to overwrite it")


def _is_stream(path: Path) -> bool:
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def many_writers(
    open_writer: Callable[[Path], AbstractContextManager[Write]], paths: Sequence[Path]
) -> Iterator[list[Write]]:
    """A writer for each temporary path. Past `MOST_OPEN`, the pieces wait on disk until those have closed."""
    waiting = {path: path.with_name(f"{path.name}.waiting") for path in paths[MOST_OPEN:]}
    for spool in waiting.values():
        spool.touch()
    with ExitStack() as stack:
        writers = [stack.enter_context(open_writer(path)) for path in paths[:MOST_OPEN]]
        yield writers + [partial(_append, spool) for spool in waiting.values()]
    for path, spool in waiting.items():
        with open_writer(path) as write, spool.open("rb") as file:
            while file.peek(1):
                write(pickle.load(file))
        spool.unlink()


def _append(spool: Path, piece: Any) -> None:
    with spool.open("ab") as file:
        pickle.dump(piece, file)
