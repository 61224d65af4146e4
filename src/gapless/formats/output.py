"""Outputs appear whole or not at all, and replace nothing unless asked."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gapless.base.errors import InputError


def require_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists; choose another name, or ask to overwrite it")
    if not path.absolute().parent.is_dir():
        raise InputError(f"there is no folder {path.parent} to write {path.name} in")


@contextmanager
def new_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """A temporary path for a file or folder, which moves to `path` once the block has succeeded.

    Into an existing folder the new files are moved one by one, so that its other files stay.
    """
    require_free(path, overwrite)
    path = path.resolve()
    with tempfile.TemporaryDirectory(".partial", f".{path.name[:100]}.", path.parent) as scratch:
        temporary = Path(scratch, "unfinished")
        yield temporary
        require_free(path, overwrite)
        if temporary.is_dir() and path.is_dir():
            shutil.copytree(temporary, path, copy_function=lambda new, old: Path(new).replace(old), dirs_exist_ok=True)
            return
        if path.is_file():
            shutil.copymode(path, temporary)
        temporary.replace(path)
