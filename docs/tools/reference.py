"""`python -m docs.tools.reference` writes the pages of the commands and of the params' keys, from the code."""

import argparse
import inspect
import json
import re
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from gapless import methods
from gapless.base.settings import Settings
from gapless.base.sources import Images, Splits, Table
from gapless.cli.main import COMMANDS
from gapless.cli.options import add_options
from gapless.methods.dynamics.method import Dynamics
from gapless.predictors.architectures import PredictorSettings
from gapless.project.params import Draws, Experiment, External, Latent, Params
from gapless.project.study import Study

FOLDER = Path(__file__).parents[1] / "reference"
WRITTEN = "<!-- `make docs` writes this page from the code. -->"
EXAMPLES = {
    "inspect": "gapless inspect data.csv --schema schema.yaml",
    "fill": "gapless fill data.csv -o filled.csv --exclude diabetes --report trust.html",
    "compare": "gapless compare data.csv --target diabetes --methods mice knn mean",
    "study": "gapless study --suite uci24 --methods auto mice",
    "init": "gapless init project --data data.csv --target diabetes",
}
SECTIONS: dict[str, type[Settings]] = {
    "Top level": Params,
    "`images.NAME`": Images,
    "`tables.NAME`": Table,
    "`splits`": Splits,
    "`incomplete.images` and `incomplete.tables`": Experiment,
    "`external.NAME`": External,
    "`dynamics`": Dynamics,
    "`classifier` and `judge`": PredictorSettings,
    "`draws`": Draws,
    "`figure1`": Latent,
    "`study`": Study,
}
# A table's entry refuses the first four, and `sections` stands for the methods' own.
NO_KEYS = {"add_rows", "find_context", "censored", "share", "sections"}


def commands_page() -> str:
    parts = ["# Commands", WRITTEN, "`gapless COMMAND --help` prints the same. Write a negative value as `--na=-999`."]
    for name, options in COMMANDS.items():
        add_options(parser := argparse.ArgumentParser(add_help=False), options)
        parts += [f"## gapless {name}", str(options.__doc__), f"```shell\n{EXAMPLES[name]}\n```"]
        positionals, own, *groups = parser._action_groups
        parts.append(_options([*positionals._group_actions, *own._group_actions]))
        for group in (each for each in groups if each._group_actions):
            parts += [f"**{str(group.title).capitalize()}**", _options(group._group_actions)]
    return "\n\n".join(parts) + "\n"


def _options(actions: Iterable[argparse.Action]) -> str:
    rows = []
    for action in actions:
        value = "{" + ",".join(action.choices) + "}" if action.choices else action.metavar or action.dest.upper()
        words = [
            ", ".join(action.option_strings),
            *[str(value)] * (action.nargs != 0),
            *["..."] * (action.nargs == "+"),
        ]
        meaning = re.sub(r"(?<![\w`])--[a-z-]+|<[\d.]+", r"`\g<0>`", str(action.help).replace("%%", "%"))
        repeats = "; may be repeated" * isinstance(action, argparse._AppendAction)
        rows.append([f"`{' '.join(words).strip()}`", meaning + repeats])
    return _table(["Option", "Meaning"], rows)


def params_page() -> str:
    opening = (
        "These are the keys of `params.yaml`. Change one for a run with `dvc exp run -S knn.k=10`. A default holds "
        "where a key is left out, and the project's own file sets many to other values.\n\n"
        "Each method has a section of its own. Its keys also work in the library, as in "
        '`Imputer("knn", settings={"k": 10})`, and in a command, as in `--method "knn(k=10)"`.'
    )
    own = {f"`{name}`": methods.find(name).schema for name in methods.names()}
    parts = ["# Params", WRITTEN, opening]
    for title, settings in (SECTIONS | own).items():
        if rows := list(_keys(settings, NO_KEYS | set(Dynamics.model_fields if title in own else ()))):
            parts += [f"## {title}", _table(["Key", "Meaning", "Default"], rows)]
    return "\n\n".join(parts) + "\n"


def _keys(settings: type[Settings], left_out: set[str]) -> Iterator[list[str]]:
    meanings = _meanings(settings)
    for name, field in settings.model_fields.items():
        if name not in left_out:
            choices = ", ".join(f"`{choice}`" for choice in dict.fromkeys(_choices(field.annotation)))
            meaning = meanings[name] + f" Values: {choices}." * bool(choices)
            yield [f"`{field.alias or name}`", meaning, "required" if field.is_required() else _shown(field.default)]


def _meanings(settings: type[Settings]) -> dict[str, str]:
    """The `#:` comment above each field, as Sphinx has it. A subclass's takes the place of its base's."""
    source = "".join(inspect.getsource(each) for each in reversed(settings.__mro__) if issubclass(each, Settings))
    found = re.findall(r"((?: +#: .*\n)+) +(\w+):", source)
    return {name: " ".join(comment.replace("#:", "").split()) for comment, name in found}


def _choices(annotation: Any) -> Iterator[str]:
    if typing.get_origin(annotation) is Literal:
        yield from typing.get_args(annotation)
    elif typing.get_origin(annotation) is not dict:
        for part in typing.get_args(annotation):
            yield from _choices(part)


def _shown(default: Any) -> str:
    if default is None or default in ([], {}) or isinstance(default, Settings):
        return ""
    return "`" + json.dumps(default).replace('"', "") + "`"


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


PAGES = {"commands.md": commands_page, "params.md": params_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (FOLDER / file).write_text(page(), "utf-8", newline="\n")
