"""The `study` entry of a params file, checked, with its folders of tables listed."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveFloat

from gapless.base.errors import InputError
from gapless.base.run import Loss
from gapless.base.settings import Settings
from gapless.base.sources import Images, Splits, Table
from gapless.base.yaml import parse_yaml
from gapless.evaluation.experiments.datasets import dataset_name
from gapless.io.tables.suffixes import is_table, table_suffix
from gapless.project.params import External, Name, Rate

Kind = Literal["tables", "images"]
PARAMS = Path("params.yaml")
INHERITED = ("tables", "splits", "device", "loss", "external")  # from the top of the file, if the entry has none


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _distinct(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def _by_kind(value: Any) -> Any:
    """One list serves tables and images alike."""
    apart = isinstance(value, dict) and value.keys() <= {"tables", "images"}
    return {kind: _listed(value.get(kind, []) if apart else value) for kind in ("tables", "images")}


SEVERAL = (BeforeValidator(_listed), AfterValidator(_distinct), Field(min_length=1))


class Study(Settings):
    TIMEOUT: ClassVar = 600  # The defaults, except in a suite.
    DRAWS: ClassVar = 5
    FIXED_BY_A_SUITE: ClassVar = (
        "tables", "every_table", "images", "mechanisms", "missing_rates", "splits", "in_place",
        "networks", "epochs", "loss",
    )  # fmt: skip

    #: Published benchmarks to run, in place of your own data.
    suite: Annotated[list[str], BeforeValidator(_listed), AfterValidator(_distinct)] = []
    #: The folder of the suites' data. By default `$GAPLESS_DATA`, or your user's cache.
    data: Path | None = None
    #: A folder, or a list of folders, files and entries by name. A folder's `.txt` files are left out. By default the
    #: file's own `tables`, unless the study has `images`.
    tables: dict[Name, Table] = {}
    #: Keys for each table that does not set them, such as `limit` or `target`.
    every_table: dict[str, Any] = {}
    #: Image sets by name. They are ranked apart from the tables.
    images: dict[Name, Images] = {}
    #: The methods, as one list, or as a list each for `tables` and `images`.
    imputers: Annotated[dict[Kind, list[Any]], BeforeValidator(_by_kind)]
    #: Other people's methods, by name. By default the file's own.
    external: dict[Name, External] = {}
    #: How values are hidden, as one list or by kind of data. A table with a mechanism of its own keeps it.
    mechanisms: Annotated[dict[Kind, list[str]], BeforeValidator(_by_kind)] = {"tables": ["mcar"], "images": ["mcar"]}
    #: The shares of values to hide.
    missing_rates: Annotated[list[Rate], *SEVERAL] = [0.2]
    #: Each gives other splits and gaps.
    seeds: Annotated[list[NonNegativeInt], *SEVERAL] = [0]
    #: How tables are split. By default as at the top of the file.
    splits: Splits = Splits()
    #: The networks that predict a target after the fill; `[]` for none.
    networks: Annotated[list[Literal["shallow", "deep", "conv"]], BeforeValidator(_listed)] = ["shallow"]
    #: Their passes over the data.
    epochs: PositiveFloat = 12
    #: Multiplies the length of every training.
    effort: PositiveFloat = 1
    #: The loss that `auto` minimises. A suite sets the one that it scores.
    loss: Loss = "squared"
    #: Where networks run. By default as at the top of the file.
    device: Literal["auto", "cpu", "cuda"] = "auto"
    #: How many draws a method is asked for. By default 5, and none in a suite.
    draws: int | None = Field(None, ge=0, le=1000)
    #: `validation` scores the end of the training rows, for tuning.
    score_on: Literal["test", "validation"] = "test"
    #: Whether a method learns from the very rows that it fills, as in many papers. No target is then predicted.
    in_place: bool = False
    #: Whether to write every fill and draw, with its gaps and its truth, to `fills.zip`.
    keep_fills: bool = False
    #: Seconds for one trial, with all its splits and networks. By default 600, and a day in a suite.
    timeout: PositiveFloat | None = Field(None, le=1000000.0)

    @classmethod
    def read(cls, path: Path | None, overrides: Sequence[str] = (), keys: Mapping[str, Any] | None = None) -> Self:
        """`keys` replace the entry's own.

        If they name a suite and no file is named, the project's entry is not read.
        """
        keys, named, path = dict(keys or {}), path is not None, path or PARAMS
        values = _document(path, overrides) if named or path.exists() or overrides or "suite" not in keys else {}
        if "suite" in keys and isinstance(values, dict) and not (named or overrides):
            values["study"] = {}
        if not isinstance(values, dict) or not isinstance(entry := values.get("study"), dict):
            raise InputError(f"{path} has no `study` entry; add one, as in study: {{tables: FOLDER, imputers: [knn]}}")
        entry = entry | keys
        return cls._of_suites(entry, values) if entry.get("suite") else cls._of_own_data(entry, values)

    @classmethod
    def _of_suites(cls, entry: dict[str, Any], values: dict[str, Any]) -> Self:
        inherited = [key for key in INHERITED if key in values and key not in cls.FIXED_BY_A_SUITE]
        entry = {"imputers": ["auto"]} | {key: values[key] for key in inherited} | entry
        return cls.check(entry | {key: {} for key in ("tables", "images") if key in entry}, "study")

    @classmethod
    def _of_own_data(cls, entry: dict[str, Any], values: dict[str, Any]) -> Self:
        inherited = [key for key in INHERITED if key in values and not (key == "tables" and "images" in entry)]
        entry = {key: values[key] for key in inherited} | entry
        if not isinstance(shared := entry.get("every_table", {}), dict):
            raise InputError("study.every_table takes the keys of a table's entry, as in {limit: 1000}")
        tables = {name: shared | each for name, each in _tables(entry.get("tables") or []).items()}
        study = cls.check(entry | {"tables": tables}, "study")
        if not (study.tables or study.images):
            raise InputError("study names no data; give it tables, as a folder or a list, or images, or a suite")
        if study.in_place and study.score_on == "validation":
            raise InputError("study: in_place scores all rows, so none is left for validation; tune with other seeds")
        if both := study.images.keys() & study.tables.keys():
            raise InputError(f"study: {min(both)!r} names both images and a table")
        return study


def _document(path: Path, overrides: Sequence[str]) -> Any:
    values = parse_yaml(path.read_bytes(), path)
    if not overrides:
        return values
    from dvc.exceptions import DvcException
    from dvc.utils.hydra import apply_overrides

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copyfile(path, Path(folder, "params.yaml")))
        try:
            apply_overrides(copy, list(overrides))
        except DvcException as error:
            cause = str(error.__cause__ or error).partition("\n")[0].rstrip(".")
            raise InputError(f"--set: {cause}; write KEY=VALUE, +KEY=VALUE for a new key, or ~KEY") from error
        return parse_yaml(copy.read_bytes(), path)


def _tables(items: Any) -> dict[str, dict[str, Any]]:
    """An item is a file, a folder of files, or entries by name, which add to a file's if it has that name."""
    found: dict[str, dict[str, Any]] = {}
    for item in _listed(items):
        if isinstance(item, dict):
            for name, entry in item.items():
                found[name] = found.get(name, {}) | (entry if isinstance(entry, dict) else {"path": entry})
            continue
        for file in _files(Path(str(item))):
            if (other := found.setdefault(name := dataset_name(file), {"path": file}).get("path")) != file:
                raise InputError(f"study.tables: {other} and {file} would both be called {name!r}; rename one")
    return found


def _files(path: Path) -> list[Path]:
    """A folder of Parquet files is so many tables here; by name, with a `path`, it is one."""
    if not path.exists():
        raise InputError(f"study.tables: there is no {path}")
    if not path.is_dir():
        return [path]
    visible = (file for file in sorted(path.iterdir(), key=dataset_name) if file.name[0] not in "._~")
    if not (files := [file for file in visible if is_table(file) and not table_suffix(file).startswith(".txt")]):
        raise InputError(f"study.tables: {path} holds no table")
    return files
