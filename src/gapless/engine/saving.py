"""Write a fitted model to its files, and read it back."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gapless.base.errors import InputError
from gapless.base.run import Run
from gapless.engine.model import Model, fill_in_place, require_saving
from gapless.io.saved.store import Stored, damaged, private_file, read_store, write_store


def save_model(model: Model[Any], path: Path, overwrite: bool = False, in_one: bool = False) -> Path | None:
    """Gives the private file, if one was written. `in_one` writes a single file that holds all."""
    require_saving(model.name)
    model.require_whole("to be saved again")
    whole = model.stored()
    return write_store(path, whole, whole if in_one else model.stored_for_sharing(), overwrite)


def load_model(path: Path, device: str = "auto", progress: bool = False) -> Model[Any]:
    try:
        stored, whole = read_store(path)
        header = stored.header
        run = Run(int(header["seed"]), device, float(header["effort"]), progress, header.get("loss", "squared"))
        model = replace(_restored(stored, run), absent=None if whole else private_file(path))
        layout = model.method.layout
        if layout.levels and not model.method.state:
            model.require_whole("to fill")
        if "options" not in stored.header:  # format 1 has no digest, so a trial shows whether its arrays agree
            fill_in_place(np.full((1, len(layout.levels)), np.nan, np.float32), model.method)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise damaged(path) from error
    return model


def _restored(stored: Stored, run: Run) -> Model[Any]:
    if stored.header["codec"]["kind"] == "table":
        from gapless.engine.tables.model import TableModel

        return TableModel.restored(stored, run)
    from gapless.engine.images import ImageModel

    return ImageModel.restored(stored, run)
