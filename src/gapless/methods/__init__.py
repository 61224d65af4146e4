"""Imputation methods by name. Each is imported on first use, because most of them need torch."""

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gapless.base.errors import InputError

if TYPE_CHECKING:
    from gapless.methods.base import Method

MODULES = {  # each defines `METHOD`
    "auto": "auto",
    "biharmonic": "photos.biharmonic",
    "ce": "images.ce",
    "dae": "dynamics.dae",
    "interpolate": "tables.series.interpolate",
    "knn": "knn",
    "locf": "tables.series.locf",
    "mean": "mean",
    "mice": "mice",
    "miceforest": "tables.miceforest",
    "unet": "images.unet",
    "wae": "dynamics.wae",
}
RIVALS = {name: f"rivals.{name}" for name in ("iterative", "missforest", "softimpute")}  # they run only when named
AUTOENCODERS = ("dae", "wae")  # they fill by the ascent that `dynamics` sets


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
    module = "foreign" if is_foreign(name) else every[require(name, every)]
    return importlib.import_module(f"{__name__}.{module}").METHOD


def resolve(method: Any, settings: Mapping[str, Any] | None) -> tuple[str, Mapping[str, Any] | None]:
    """The name to `find` and the settings to check. Ours stay as they are; a foreign method is loaded and built."""
    if not is_foreign(method):
        return method, settings
    return importlib.import_module(f"{__name__}.foreign").adapt(method, settings or {})
