"""A tool in any language as a method of a study. It is given the files of the open benchmark."""

import shutil
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gapless.base.errors import InputError
from gapless.base.run import Run
from gapless.base.split import Split
from gapless.evaluation.experiments.incomplete.comparison import Entrant
from gapless.evaluation.experiments.incomplete.fill import Fill
from gapless.evaluation.study.cache import files_digest
from gapless.project.external import command_parts, command_words
from gapless.project.folders import Folder


@dataclass(frozen=True)
class Command(Entrant):
    """Its `method` is the command line."""

    about: dict[str, Any] = field(default_factory=dict)  # the data set's description

    def for_data(self, about: dict[str, Any]) -> Entrant:
        return replace(self, about=about)

    def fill(self, holed: Split, run: Run, draws: int) -> Fill:
        """The command decides how many draws it writes."""
        with tempfile.TemporaryDirectory() as scratch:
            folder = Folder(Path(scratch)).describe(self.about | {"splits": 1})
            folder.write_parts(0, {"train": holed.train, "test": holed.test})
            if holed.targets is not None:
                folder.write_labels(0, "train", holed.targets)
            start = time.perf_counter()
            try:
                return Fill(command_parts(self.method, folder, 0, run.seed), time.perf_counter() - start)
            except InputError as error:  # the scratch folder's name would make each trial's failure a new one
                raise InputError(str(error).replace(str(folder.file(0, "test").parent), "INPUT")) from error


def command_digest(command: str, path: Path) -> str:
    """Of the file at `path`, and of any other that the command names."""
    try:
        program, *words = command_words(command)
    except ValueError as error:
        raise InputError(f"`{command}` is no command line") from error
    if not shutil.which(program):
        raise InputError(f"`{command}` needs {program}, which is not installed")
    if not path.exists():
        raise InputError(f"there is no {path}")
    named = [path, *path.rglob("*"), *(Path(word) for word in [program, *words] if len(word) < 255)]
    return files_digest({file for file in named if file.is_file()})
