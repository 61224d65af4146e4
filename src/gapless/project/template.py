"""A DVC project made from the package's own dvc.yaml, params.yaml and stages."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

import gapless
from gapless.base.digest import source_digest

PACKAGE = Path(gapless.__file__).parent
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]  # a wheel, or a clone
FILES = ("params.yaml", ".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitattributes", ".gitignore")
VERSION_FILE = "gapless.version"


def copy_pipeline(folder: Path) -> None:
    """The files that belong to the release, and that a user has no need to edit."""
    _copy_tree(TEMPLATE / "stages", folder / "stages")
    shutil.copyfile(TEMPLATE / "dvc.yaml", folder / "dvc.yaml")


def copy_template(folder: Path, params: Mapping[str, Any], sample: bool = True, source: bool = False) -> None:
    """`params` maps dotted keys to values. With `source`, the project gets its own copy of the package."""
    copy_pipeline(folder)
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(TEMPLATE / name, folder / name)
    for name in ["examples", *["data/sample"] * sample]:
        _copy_tree(TEMPLATE / name, folder / name)
    if source:
        shutil.rmtree(folder / "src/gapless", ignore_errors=True)
        _copy_tree(PACKAGE, folder / "src/gapless")
    set_params(folder / "params.yaml", params)


def _copy_tree(source: Path, target: Path) -> None:
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)


def set_params(path: Path, changes: Mapping[str, Any]) -> None:
    editor = YAML()  # keeps the comments
    editor.version, editor.width = (1, 1), 120  # quotes `no` and `on`, which PyYAML would read as booleans
    document = editor.load(path)
    for dotted, value in changes.items():
        *parents, key = dotted.split(".")
        section = document
        for parent in parents:
            section = section[parent]
        section[key] = value
    editor.dump(document, path)
    path.write_text(path.read_text("utf-8").removeprefix("%YAML 1.1\n---\n"), "utf-8", newline="\n")


def write_version() -> None:
    Path(VERSION_FILE).write_text(f"{gapless.__version__} {source_digest()}\n", newline="\n")
