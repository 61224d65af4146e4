"""The numbers that mark gaps in an array."""

from typing import Any

import numpy as np

from gapless.base.errors import InputError


def as_code(text: str, dtype: np.dtype[Any]) -> np.generic:
    """The number as an array holds it, so that -9999.9 matches in float32."""
    try:
        return dtype.type(text)
    except (ValueError, OverflowError) as error:
        raise InputError(f"--na is {text!r}, which an array of {dtype} cannot hold") from error
