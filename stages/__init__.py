"""One script per stage. DVC runs them as `python -m stages.NAME ARGUMENTS`."""

import gc
import os
import sys
from collections.abc import Callable
from pathlib import Path

# Under `dvc exp run --temp` or `--queue`, an editable install would give the workspace's source.
sys.path.insert(0, str(Path(__file__).parents[1] / "src"))
gc.disable()  # until the imports are done; collecting during them costs a fifth of their time


def run(main: Callable[..., None]) -> None:
    """Call `main(params, *arguments)`, and leave without the interpreter's slow clean-up."""
    from gapless.base.errors import exit_status
    from gapless.project.params import Params

    gc.freeze()
    gc.enable()
    status = exit_status(lambda: main(Params.read(), *sys.argv[1:]), "gapless")
    sys.stdout.flush()
    os._exit(status)
