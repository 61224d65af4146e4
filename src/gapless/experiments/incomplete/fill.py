"""Step 2: learn from the incomplete training rows, and fill."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gapless import methods
from gapless.base.run import Run
from gapless.base.split import Split
from gapless.model import Data, Model


@dataclass(frozen=True)
class Fill:
    parts: dict[str, Data]  # `test`; `train`, for a classifier; `draw`, of a table's test rows, if the method can
    seconds: float  # to fit, and to fill the test rows


def fill(method: str, holed: Split, run: Run, settings: Mapping[str, Any] | None = None) -> Fill:
    if not (_has_gaps(holed.train) or _has_gaps(holed.test)):
        return Fill({"train": holed.train, "test": holed.test}, 0)
    methods.find(methods.resolve(method, settings)[0])  # so that imports are not timed
    start = time.perf_counter()
    model = Model.fit(method, holed.train, run, settings)
    parts = {"test": model.fill(holed.test)}
    seconds = time.perf_counter() - start
    if holed.labels is not None:
        parts["train"] = model.fill(holed.train)
    if model.can_draw and holed.is_table:
        parts["draw"] = next(model.draws(holed.test))
    return Fill(parts, seconds)


def _has_gaps(data: Data) -> bool:
    return bool(np.isnan(data).any() if data.ndim > 2 else data.isna().any(axis=None))
