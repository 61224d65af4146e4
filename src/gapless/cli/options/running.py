"""The options of every command that fits a method."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from gapless.cli.options import flag, option, positive, whole

if TYPE_CHECKING:
    from gapless.base.run import Run


@dataclass(frozen=True, kw_only=True)
class RunningOptions:
    """Running."""

    seed: int | None = option(type=whole, help="of every random stream (default: 0)")
    effort: float = option(default=1.0, type=positive, help="multiplies the length of training (default: 1)")
    device: str = option(default="auto", choices=["auto", "cpu", "cuda"], help="where networks run (default: auto)")
    scheduler: str | None = option(metavar="ADDRESS", help="run on this Dask cluster")
    overwrite: bool = flag("replace outputs that exist", "--force")

    @property
    def run(self) -> "Run":
        from gapless.base.run import Run

        return Run(self.seed or 0, self.device, self.effort, progress=True)
