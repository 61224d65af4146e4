"""What a cell of a workbook can hold."""

import datetime
import math
from decimal import Decimal
from typing import Any

from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from gapless.base.errors import InputError

TINT = "FFFFF2CC"  # pale yellow, behind a filled cell
LONGEST_TEXT = 32_767
FIGURES = 15


def cell_value(value: Any) -> Any:
    """The value, or its text where a cell would change it."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if value is None or isinstance(value, bool | datetime.time | datetime.timedelta):
        return value
    if isinstance(value, int | Decimal):
        return value if len(str(abs(value)).replace(".", "").strip("0")) <= FIGURES else str(value)
    if isinstance(value, datetime.date):
        return value.isoformat() if value.year < 1900 or getattr(value, "tzinfo", None) else value
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    if len(text) > LONGEST_TEXT or ILLEGAL_CHARACTERS_RE.search(text):
        raise InputError(
            f"a workbook cannot hold {text[:30]!r}, which has control characters or more than {LONGEST_TEXT:,} in "
            "all; write another format"
        )
    return text
