"""Step 2: learn from the incomplete training rows, and fill."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gapless import methods
from gapless.base.run import Run
from gapless.base.split import Split
from gapless.model import Data, Model


@dataclass(frozen=True)
class Fill:
    parts: dict[str, Data]  # `test`; `train`, for a classifier; `draw`, of a table's test rows, if the method can
    seconds: float  # to fit, and to fill the test rows


def fill(method: str, holed: Split, run: Run, settings: Mapping[str, Any] | None = None) -> Fill:
    methods.find(method)  # so that imports are not timed
    start = time.perf_counter()
    model = Model.fit(method, holed.train, run, settings)
    parts = {"test": model.fill(holed.test)}
    seconds = time.perf_counter() - start
    if holed.labels is not None:
        parts["train"] = model.fill(holed.train)
    if model.can_draw and holed.is_table:
        parts["draw"] = next(model.draws(holed.test))
    return Fill(parts, seconds)
