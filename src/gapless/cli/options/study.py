"""The options of `gapless study`."""

from dataclasses import dataclass
from pathlib import Path

from gapless.cli.options import flag, option, positional, whole


@dataclass(frozen=True, kw_only=True)
class StudyOptions:
    """Rank methods over many data sets, mechanisms, rates and seeds."""

    params: Path = positional(
        type=Path, nargs="?", default=Path("params.yaml"), help="a file with a `study` entry (default: params.yaml)"
    )
    set: list[str] | None = option(
        "-S", nargs="+", action="extend", metavar="KEY=VALUE", help="override a key, as `dvc exp run -S` does"
    )
    output: Path | None = option("-o", type=Path, metavar="FOLDER", help="for the results (default: runs/study)")
    jobs: int | None = option("-j", type=whole, help="trials at a time (default: one per core)")
    scheduler: str | None = option(metavar="ADDRESS", help="run on this Dask cluster")
    overwrite: bool = flag("replace the results in the --output folder", "--force")
