"""Imputation methods by name. Each is imported on first use, because most of them need torch."""

import importlib
from typing import TYPE_CHECKING, Any

from gapless.base.errors import InputError

if TYPE_CHECKING:
    from gapless.methods.base import Method

MODULES = {  # each defines `METHOD`
    "auto": "auto",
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


def names() -> list[str]:
    return list(MODULES)


def require(name: str) -> str:
    if name not in names():
        raise InputError(f"unknown method {name!r}; allowed: {', '.join(names())}")
    return name


def find(name: str) -> "type[Method[Any]]":
    return importlib.import_module(f"{__name__}.{MODULES[require(name)]}").METHOD
