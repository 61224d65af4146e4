"""The saved-imputer file: a zip of NumPy arrays, one of which holds JSON. Loading it runs no code."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from gapless.base.errors import InputError
from gapless.formats.output import new_file

FORMAT = 1
HEADER = "gapless.json"


def write_store(path: Path, header: dict[str, Any], arrays: dict[str, np.ndarray], overwrite: bool) -> None:
    text = json.dumps({"format": FORMAT, **header}, allow_nan=False).encode()
    members: dict[str, Any] = {HEADER: np.frombuffer(text, np.uint8), **arrays}
    with new_file(path, overwrite) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **members)


def read_store(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with path.open("rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            header = json.loads(arrays.pop(HEADER).tobytes())
            version = header.pop("format")
        except (zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
            raise InputError(f"{path} is not a saved gapless imputer, or is damaged") from error
    if version != FORMAT:
        raise InputError(f"{path} has format version {version}, and this release reads up to {FORMAT}; upgrade gapless")
    return header, arrays
