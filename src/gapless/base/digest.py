"""A digest of the source, since installs from different commits can share a version number."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def source_digest(folder: Path = Path(__file__).parents[1]) -> str:
    """Of the Python files, whatever their line endings, less `init`'s template, which only a wheel has."""
    digest = hashlib.sha256()
    for name in sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*.py")):
        if not name.startswith("template/"):
            digest.update(f"{name}\n{(folder / name).read_text('utf-8')}".encode())
    return digest.hexdigest()[:16]
