"""A fitted model as JSON and plain arrays, and back."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gapless.base.run import Run
from gapless.formats.saved.store import Stored
from gapless.model.assembly import codec_class, new_method

if TYPE_CHECKING:
    from gapless.model.fitted import Model

LOOKUPS = "lookups."  # begins the names of a table codec's arrays, among the method's


def packed(model: "Model", in_one: bool) -> tuple[Stored, Stored]:
    """All of the model, and the part of it that can be shared."""
    learnt = bool(model.method.layout.levels)
    whole = _stored(model, model.codec, model.method.whole_state() if learnt else {})
    if in_one:
        return whole, whole
    codec, private = model.codec, np.empty(0, bool)
    if codec.kind == "table":
        from gapless.codecs.table.sharing import shared_codec

        codec, private = shared_codec(codec)
    return whole, _stored(model, codec, model.method.shared_state(private) if learnt else {})


def _stored(model: "Model", codec: Any, state: Mapping[str, np.ndarray]) -> Stored:
    header = {
        "method": model.name,
        "settings": model.method.settings.model_dump(),
        "seed": model.method.run.seed,
        "effort": model.method.run.effort,
        "codec": codec.model_dump(mode="json", fallback=lambda v: v.item() if hasattr(v, "item") else str(v)),
        "options": model.options,
        "context": model.context and model.context.model_dump(mode="json"),
    }
    lookups = {LOOKUPS + name: array for name, array in getattr(codec, "lookups", {}).items()}
    return Stored(header, {**state, **lookups})


def unpacked(stored: Stored, device: str, progress: bool) -> dict[str, Any]:
    """The fields of a `Model`."""
    header, state = stored.header, dict(stored.arrays)
    lookups = {name.removeprefix(LOOKUPS): state.pop(name) for name in stored.arrays if name.startswith(LOOKUPS)}
    codec = codec_class(header["codec"]["kind"]).model_validate(header["codec"] | {"lookups": lookups})
    run = Run(int(header["seed"]), device, float(header["effort"]), progress)
    method = new_method(header["method"], codec, header["settings"], run)
    if context := header.get("context"):
        from gapless.methods.tables.series.choice import restored

        context, method = restored(method, codec, context)
    method.state, options = state, header.get("options", {})
    return {"name": header["method"], "codec": codec, "method": method, "options": options, "context": context}
