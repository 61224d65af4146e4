"""Bring an imputer that an earlier release saved to today's format, with the same fills."""

from typing import Any

import numpy as np

FORMAT = 2
Header = dict[str, Any]
Arrays = dict[str, np.ndarray]


def migrated(version: int, header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    return _from_format_1(header, arrays) if version == 1 else (header, arrays)


def _from_format_1(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """A table's observed ranges become its bounds. How many people have each value is unknown, so all are private."""
    codec = header["codec"]
    if codec["kind"] != "table":
        return header, arrays
    columns = list(map(_column_from_format_1, codec["columns"]))
    excluded = [place for place, column in enumerate(columns) if column.get("reason") == "excluded"]
    unnamed = codec["names"] == [str(place) for place in range(len(columns))]
    declared = {"exclude": excluded if unnamed else [codec["names"][place] for place in excluded]}
    if header["method"] == "auto" and arrays:
        rows, width = arrays["donors"].shape
        neutral = dict.fromkeys(["variances", "straightness"], np.zeros(width)) | {"heaps": np.full(width, np.nan)}
        arrays = arrays | neutral | dict.fromkeys(["edges", "ends"], np.zeros((2, width))) | {"rows": np.array(rows)}
    return header | {"codec": codec | {"columns": columns, "declared": declared}}, arrays


def _column_from_format_1(column: Header) -> Header:
    if column["kind"] == "passed":
        return column
    if column["kind"] == "category":
        return column | {"rare": list(range(len(column["labels"])))}
    scale = {"centre": column["centre"], "unit": column["scale"]}
    return {"kind": column["kind"], "domain": {"scale": scale, **{key: column[key] for key in ("low", "high", "grid")}}}
