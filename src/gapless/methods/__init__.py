"""Imputation methods. A module here that defines `METHOD` is a method, under the module's name."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

from gapless.base.errors import InputError

if TYPE_CHECKING:
    from gapless.methods.shared.base import Method


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg]


def require(name: str) -> str:
    if name not in names():
        raise InputError(f"unknown method {name!r}; allowed: {', '.join(names())}")
    return name


def find(name: str) -> "type[Method[Any]]":
    return importlib.import_module(f"{__name__}.{require(name)}").METHOD
