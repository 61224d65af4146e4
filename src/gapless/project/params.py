"""params.yaml, checked."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from gapless import methods
from gapless.base.errors import InputError
from gapless.base.run import Loss, Run
from gapless.base.settings import Settings
from gapless.base.sources import MOST_MISSING, Images, Splits, Table
from gapless.base.yaml import parse_yaml

BASELINES = ("knn", "mice", "mean")
SQUARE_NETWORKS = (*methods.AUTOENCODERS, "ce", "unet")
OTHER_ROWS = ("truth", *methods.WITHOUT_FILL)  # of the rankings


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise ValueError("this name is used in commands and paths; allowed: a letter, then letters, digits and _")
    return name


def _share(rate: float) -> float:
    if not 0 <= rate <= MOST_MISSING:
        raise ValueError(f"{rate:g} is out of range; allowed: 0 to {MOST_MISSING}, such as 0.35 for 35%")
    return rate


Name = Annotated[str, AfterValidator(_plain_name)]
Rate = Annotated[float, AfterValidator(_share)]


class Experiment(Settings):
    #: How values are hidden.
    mechanism: str
    #: The methods that join `knn`, `mice` and `mean`.
    methods: list[Annotated[str, AfterValidator(methods.require)]]
    #: Multiplies the length of their training.
    effort: PositiveFloat = 1


class Incomplete(Settings):
    images: Experiment
    tables: Experiment


class External(Settings):
    """Someone else's method. `path` is the file that holds its class or script, or a folder of finished fills."""

    #: The file that holds the class or the script, or a folder of finished fills.
    path: Path
    #: The name of a class in that file.
    class_: str | None = Field(None, alias="class")
    #: The arguments of the class.
    settings: dict[str, Any] = {}
    #: A command that fills the open benchmark's files, in place of a class.
    command: str | None = None
    #: The experiments that it joins. `square` is Table 1.
    experiments: list[Literal["square", "incomplete"]] = ["incomplete"]
    #: The data sets that it joins. By default, all.
    dataset: list[Name] | Name | None = None

    @model_validator(mode="after")
    def _one_route(self) -> Self:
        if self.class_ and self.command:
            raise ValueError("give a class or a command, not both")
        if self.settings and not self.class_:
            raise ValueError("settings are for a class; write a command's into the command")
        if not (self.class_ or self.command) and (len(self.datasets), len(self.experiments)) != (1, 1):
            raise ValueError("give a class or a command; or, for a folder of fills, its one dataset and experiment")
        return self

    @property
    def method(self) -> str:
        """Its class, as `methods.resolve` takes it."""
        return self.class_ if self.class_ and ":" in self.class_ else f"{self.path.as_posix()}:{self.class_}"

    @property
    def datasets(self) -> list[str]:
        return [self.dataset] if isinstance(self.dataset, str) else self.dataset or []


class Draws(Settings):
    #: How many test images are drawn for.
    images: PositiveInt
    #: How many draws each gets.
    each: int = Field(ge=2)


class Latent(Settings):
    #: The image sets that get the first paper's Figure 1.
    datasets: list[Name]
    #: The classes that its variational auto-encoder learns.
    classes: list[NonNegativeInt] = Field(min_length=2)
    #: The channels of that network's first layer.
    width: PositiveInt
    #: Its passes over the data.
    epochs: PositiveFloat


class Params(Settings):
    """A method's section is checked by the method itself, in `project.checks`."""

    #: The seed of every mask, split and training. Two runs on one machine give identical metrics. Other processors and
    #: thread counts round differently, and so train slightly different networks.
    seed: NonNegativeInt
    #: The share of values hidden, from 0 to 0.95. At 0 only natural gaps remain, and only accuracy is scored.
    missing_rate: Rate
    #: `sample` is 10,000 training and 2,000 test images, or 12,000 rows. `full` is the whole data.
    scale: Literal["sample", "full"]
    #: `validation` scores the last sixth of the training data. Use it while you tune.
    score_on: Literal["test", "validation"]
    #: `auto` takes CUDA where it is present. Training uses bfloat16 where the hardware has it.
    device: Literal["auto", "cpu", "cuda"]
    #: Whether `auto` fills a table with conditional means or with medians.
    loss: Loss = "squared"
    #: The image sets, by name.
    images: dict[Name, Images]
    #: The tables, by name.
    tables: dict[Name, Table]
    #: How tables are split into training and test rows.
    splits: Splits
    #: The experiment whose training data have gaps too, for `images` and for `tables`.
    incomplete: Incomplete
    #: Other people's methods, by name.
    external: dict[Name, External]
    #: The draws for the square hole.
    draws: Draws
    #: The first paper's Figure 1.
    figure1: Latent
    #: How `dae` and `wae` fill, in both experiments.
    dynamics: dict[str, Any]
    #: The network that predicts a target, with or without a fill.
    classifier: dict[str, Any]
    #: The classifier that says whether a filled image is recognised.
    judge: dict[str, Any]
    #: What `gapless study` runs. No stage reads it.
    study: dict[str, Any] = {}
    sections: dict[str, dict[str, Any]]  # the top-level keys that name a method

    @classmethod
    def read(cls, path: Path = Path("params.yaml")) -> Self:
        values = parse_yaml(path.read_bytes(), path)
        known = [key for key in cls.model_fields if key != "sections"] + methods.names()
        for key in values:
            if key not in known:
                raise InputError(f"{path.name}: unknown key {key!r}; allowed: {', '.join(known)}")
        sections = {name: values.pop(name) or {} for name in methods.names() if name in values}
        return cls.check({**values, "sections": sections})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if both := self.images.keys() & self.tables.keys():
            raise ValueError(f"{min(both)!r} names both images and a table")
        for name, entry in self.external.items():
            if name in (*methods.names(), *OTHER_ROWS):
                raise ValueError(f"external.{name}: one of our own methods has this name; choose another")
            for dataset in set(entry.datasets) - set(self.datasets):
                raise ValueError(f"external.{name}.dataset has {dataset!r}; allowed: {', '.join(self.datasets)}")
        for name in self.figure1.datasets:
            if name not in self.images:
                raise ValueError(f"figure1.datasets has {name!r}; allowed: {', '.join(self.images) or 'none'}")
        for name in (*self.incomplete.images.methods, *self.incomplete.tables.methods):
            if name in BASELINES or name not in self.sections:
                raise ValueError(
                    f"incomplete: {name!r} must have a section of its own ('{name}: {{}}') "
                    f"and be none of {', '.join(BASELINES)}, which always run"
                )
        return self

    @property
    def datasets(self) -> list[str]:
        return [*self.images, *self.tables]

    def experiment(self, dataset: str) -> Experiment:
        return self.incomplete.images if dataset in self.images else self.incomplete.tables

    def mechanism(self, dataset: str) -> str:
        own = self.tables[dataset].mechanism if dataset in self.tables else None
        return own or self.experiment(dataset).mechanism

    def joined_by(self, name: str) -> list[tuple[str, str]]:
        """An external method's data sets, each with an experiment. Only images have a square hole."""
        entry = self.external[name]
        return [
            (dataset, experiment)
            for dataset in entry.datasets or self.datasets
            for experiment in entry.experiments
            if experiment == "incomplete" or dataset in self.images
        ]

    def settings_of(self, method: str) -> dict[str, Any]:
        """On incomplete data, where a method learns and fills in one stage."""
        return self.sections.get(method, {}) | (self.dynamics if method in methods.AUTOENCODERS else {})

    def run(self, effort: float = 1) -> Run:
        return Run(self.seed, self.device, effort, progress=True, loss=self.loss)
