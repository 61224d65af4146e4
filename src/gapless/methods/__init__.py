"""Imputation methods by name. Each is imported on first use, because most of them need torch."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gapless.base.errors import InputError

if TYPE_CHECKING:
    from gapless.methods.base import Method

MODULES = {  # each defines `METHOD`
    "auto": "auto",
    "biharmonic": "images.photos.biharmonic",
    "ce": "images.ce",
    "dae": "dynamics.dae",
    "interpolate": "temporal.interpolate",
    "knn": "baselines.knn",
    "locf": "temporal.locf",
    "mean": "baselines.mean",
    "mice": "baselines.mice",
    "miceforest": "baselines.miceforest",
    "unet": "images.unet",
    "wae": "dynamics.wae",
}
RIVALS = {name: f"baselines.{name}" for name in ("iterative", "missforest", "softimpute")}  # they run only when named
# The modules of the methods that can use a time and groups. Each defines `IN_CONTEXT`.
CONTEXTUAL = {
    "auto": "temporal.auto",
    "dae": "temporal.windows",
    "interpolate": "temporal.interpolate",
    "locf": "temporal.locf",
}
AUTOENCODERS = ("dae", "wae")  # they fill by the ascent that `dynamics` sets
WITHOUT_FILL = ("annmind", "neumiss", "complete", "listwise", "boosting")  # the other ways to predict a target


@dataclass(frozen=True)
class Choice:
    """A method as a user names it, with any settings of its own."""

    method: str
    settings: Mapping[str, Any] = field(default_factory=dict)


def names() -> list[str]:
    return list(MODULES)


def require(name: str, among: Mapping[str, str] = MODULES) -> str:
    if name not in among:
        raise InputError(f"unknown method {name!r}; allowed: {', '.join(among)}, or module:Class")
    return name


def is_foreign(method: Any) -> bool:
    """Whether it is someone else's: an object, a class, or a name such as `module:Class` or `Class()`."""
    return not isinstance(method, str) or ":" in method or method.endswith("()")


def find(name: str) -> "type[Method[Any]]":
    """A foreign name gives the adapter, and loads none of that method's code."""
    every = MODULES | RIVALS
    module = "foreign.adapter" if is_foreign(name) else every[require(name, every)]
    return importlib.import_module(f"{__name__}.{module}").METHOD


def find_in_context(name: str, settings: Any = None) -> "type[Method[Any]] | None":
    """The class that does this method's work on a table with a time or groups, if it can use them.

    A foreign method can if its class, which is among its checked `settings`, asks for them.
    """
    module = CONTEXTUAL.get(name)
    if is_foreign(name):
        from gapless.methods.foreign.adapter import asks_for_info

        module = "foreign.series" if asks_for_info(settings.transformer) else None
    return importlib.import_module(f"{__name__}.{module}").IN_CONTEXT if module else None


def resolve(method: Any, settings: Mapping[str, Any] | None) -> tuple[str, Mapping[str, Any] | None]:
    """The name to `find` and the settings to check. Ours stay as they are; a foreign method is loaded and built."""
    if not is_foreign(method):
        return method, settings
    from gapless.methods.foreign.loading import built

    name, transformer = built(method, settings or {})
    return name, {"name": name, "transformer": transformer}
