"""The commands' options. A dataclass field declares one for the parser and for the command that reads it.

Nothing here imports more than the standard library, so that `--help` and a mistyped option answer at once.
"""

import argparse
from dataclasses import MISSING, field, fields
from typing import Any


def option(*aliases: str, default: Any = None, **keywords: Any) -> Any:
    """An option named after its field. `keywords` are those of `add_argument`; `default=MISSING` requires it."""
    return field(default=default, metadata={"aliases": aliases, "required": default is MISSING, **keywords})


def flag(help: str, *aliases: str) -> Any:
    return option(*aliases, default=False, action="store_true", help=help)


def repeated(metavar: str, help: str, **keywords: Any) -> Any:
    """An option that may be given several times."""
    keywords |= {"aliases": (), "action": "append", "metavar": metavar, "help": help}
    return field(default_factory=list, metadata=keywords)


def positional(**keywords: Any) -> Any:
    return field(metadata=keywords)


def whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text!r} is not above 0")
    return float(text)


def add_options(parser: argparse.ArgumentParser, options: Any) -> None:
    """The class's own options, then each base class's under the heading that its docstring gives."""
    for owner in options.__mro__[:-1]:
        group = parser if owner is options else parser.add_argument_group(owner.__doc__.rstrip(".").lower())
        for each in (each for each in fields(owner) if each.name in owner.__annotations__):
            keywords = dict(each.metadata)
            if (aliases := keywords.pop("aliases", None)) is None:
                group.add_argument(each.name, **keywords)
                continue
            names = sorted([f"--{each.name.replace('_', '-')}", *aliases], key=lambda name: name.startswith("--"))
            group.add_argument(*names, dest=each.name, default=argparse.SUPPRESS, **keywords)


def given(options: Any, *groups: Any) -> dict[str, Any]:
    """The options of these groups that differ from their defaults, under their names in params.yaml."""
    defaults = {name: value for group in groups for name, value in vars(group()).items()}
    return {name: getattr(options, name) for name, default in defaults.items() if getattr(options, name) != default}
