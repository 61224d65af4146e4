"""Mechanisms that hide values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gapless.base.errors import InputError
from gapless.base.split import Roles


def hide(
    data: Any,
    mechanism: str,
    rate: float,
    rng: np.random.Generator,
    cuts: Sequence[int] = (),
    roles: Roles | None = None,
) -> Any:
    """A copy of a table, or of a stack of images, with NaN where the mechanism struck."""
    if data.ndim > 2:  # each side is loaded alone, so that its stages do not depend on the other
        from gapless.missingness import images

        _require(mechanism, list(images.MECHANISMS), "images")
        return images.hide_pixels(data, mechanism, rate, rng)
    from gapless.missingness import tables

    _require(mechanism, list(tables.MECHANISMS), "tables")
    return data.mask(tables.hidden_cells(data, mechanism, rate, rng, cuts, roles or Roles()))


def hide_together(
    parts: list[Any], mechanism: str, rate: float, rng: np.random.Generator, roles: Roles | None = None
) -> list[Any]:
    """For a training and a test part, so that one mechanism, with the same drivers, acts on both."""
    if parts[0].ndim > 2:
        return [hide(part, mechanism, rate, rng) for part in parts]
    import pandas as pd

    cuts = np.cumsum([len(part) for part in parts[:-1]]).tolist()
    holed = hide(pd.concat(parts, keys=range(len(parts))), mechanism, rate, rng, cuts, roles)
    return [holed.loc[place] for place in range(len(parts))]


def _require(mechanism: str, allowed: list[str], kind: str) -> None:
    if mechanism not in allowed:
        raise InputError(f"mechanism {mechanism!r} is unknown; allowed for {kind}: {', '.join(allowed)}")
