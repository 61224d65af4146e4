"""The options of `gapless fill`."""

from dataclasses import MISSING, dataclass
from pathlib import Path

from gapless import methods
from gapless.cli.options import flag, option, positional, positive, repeated
from gapless.cli.options.columns import BlankOptions, ColumnOptions, SchemaOptions
from gapless.cli.options.context import ContextOptions
from gapless.cli.options.draws import DrawOptions, ModelOptions
from gapless.cli.options.dropout import DropoutOptions
from gapless.cli.options.reading import ReadingOptions
from gapless.cli.options.running import RunningOptions


@dataclass(frozen=True, kw_only=True)
class FillOptions(
    BlankOptions,
    SchemaOptions,
    ColumnOptions,
    ContextOptions,
    DrawOptions,
    ModelOptions,
    DropoutOptions,
    ReadingOptions,
    RunningOptions,
):
    """Write a copy with the gaps filled."""

    input: Path = positional(type=Path, help="a table, a .npy array, an image, or a folder of images")
    output: Path = option("-o", default=MISSING, type=Path, help="the filled copy; its suffix picks its format")
    method: str | None = option(
        help=f"{', '.join(methods.MODULES | methods.RIVALS)} (default: auto), or your own as MODULE:CLASS; "
        "settings go as in 'knn(k=3)'"
    )
    loss: str | None = option(
        choices=["squared", "absolute"], help="fill a number with its conditional mean (default), or with its median"
    )
    add_rows: bool = flag("add, and fill, the rows that a regular series skips, or the visits that a group lacks")
    cells: Path | None = option(type=Path, metavar="FILE", help="list the filled cells, with intervals and sources")
    level: float = option(default=0.9, type=positive, help="of those intervals (default: 0.9)")
    report: Path | None = option(type=Path, metavar="FILE", help="write a page that says how far to trust the result")
    save: Path | None = option(type=Path, metavar="FILE", help="keep the fitted imputer")
    share: list[str] = repeated("COLUMN", "its values are no people, so the file to share may name them; or `all`")
    model: Path | None = option(type=Path, metavar="FILE", help="apply a saved imputer, and fit none")
    masks: Path | None = option(type=Path, help="images: masks named like them, or one for all, white where to fill")
    train: Path | None = option(type=Path, help="images: more of them to learn from")
