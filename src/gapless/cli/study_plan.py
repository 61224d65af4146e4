"""From a study's entry to its trials. Every name and file is checked here, before any method runs."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gapless.base.errors import InputError
from gapless.base.run import Run
from gapless.cli.choices import check_choice, unchecked_choice
from gapless.evaluation.experiments.datasets import Dataset, Extent
from gapless.evaluation.experiments.image_sets import load_images
from gapless.evaluation.experiments.incomplete.comparison import Entrant
from gapless.evaluation.experiments.incomplete.hide import hide
from gapless.evaluation.experiments.table_sets import load_table
from gapless.evaluation.study.cache import data_digest, key_of
from gapless.evaluation.study.own_code import class_digest
from gapless.evaluation.study.trials import Trial
from gapless.evaluation.suites.trials import Classifier
from gapless.methods import WITHOUT_FILL, Choice, is_foreign
from gapless.methods.foreign.loading import built, is_kind, loaded
from gapless.predictors.architectures import PredictorSettings
from gapless.project.commands import Command, command_digest
from gapless.project.params import OTHER_ROWS, External
from gapless.project.study import Kind, Study
from gapless.project.template import TEMPLATE

R_MICE = TEMPLATE / "examples" / "mice.R"
SHIPPED = {"r_mice": {"path": R_MICE, "command": f'Rscript "{R_MICE.as_posix()}"'}}


@dataclass(frozen=True)
class Contender:
    entrant: Entrant | None
    own_code: str = ""  # a digest


def plan(study: Study) -> list[tuple[str, Trial]]:
    """Each trial with its key in the cache. Trials that cannot differ share one, as all mechanisms do at rate 0."""
    planned: list[tuple[str, Trial]] = []
    kinds: dict[Kind, list[str]] = {"tables": list(study.tables), "images": list(study.images)}
    for kind, names in kinds.items():
        if names and not study.imputers[kind]:
            raise InputError(f"study.imputers has no method for {kind}")
        entered = contenders(study, study.imputers[kind]) if names else {}
        for name, seed in itertools.product(names, study.seeds):
            try:
                planned += _trials(study, kind, name, seed, entered)
            except InputError as error:
                raise InputError(f"study.{kind}.{name}: {error}") from error
    return planned


def _trials(
    study: Study, kind: Kind, name: str, seed: int, entered: dict[str, Contender]
) -> Iterator[tuple[str, Trial]]:
    dataset, networks = _dataset(study, name, seed)
    others = [each for each in WITHOUT_FILL if networks and (each != "boosting" or kind == "tables")]
    data, run = data_digest(dataset), Run(seed, study.device, study.effort, loss=study.loss)
    draws = Study.DRAWS if study.draws is None else study.draws
    own = study.tables[name].mechanism if kind == "tables" else None
    if not (mechanisms := [own] if own else dict.fromkeys(study.mechanisms[kind])):
        raise InputError(f"study.mechanisms has none for {kind}")
    for mechanism, rate in itertools.product(mechanisms, study.missing_rates):
        hide(name, 0, dataset.split(0), mechanism, rate, seed)  # a mechanism that cannot act is no method's failure
        for method, each in (entered | dict.fromkeys(others, Contender(None))).items():
            entrant = each.entrant and each.entrant.for_data(dataset.about)
            trial = Trial(name, dataset, mechanism, rate, method, entrant, networks, run, draws, study.keep_fills)
            yield key_of(trial, data, each.own_code), trial


def _dataset(study: Study, name: str, seed: int) -> tuple[Dataset, list[PredictorSettings]]:
    """With the networks that are to predict its target."""
    if name in study.images:
        dataset = load_images(name, study.images[name], Extent(seed))
    else:
        dataset = load_table(name, study.tables[name], study.splits, Extent(seed))
    dataset = dataset.for_tuning() if study.score_on == "validation" else dataset
    dataset = dataset.in_place() if study.in_place else dataset
    has_target = dataset.classes or dataset.numeric_target
    networks = [each for each in study.networks if has_target and (each != "conv" or name in study.images)]
    return dataset, [PredictorSettings(network=each, epochs=study.epochs) for each in networks]


def contenders(study: Study, items: list[Any], classifiers: bool = False) -> dict[str, Contender]:
    """An item is a method, or `label: method`. With `classifiers`, it may also be a way to predict without a fill."""
    found: dict[str, Contender] = {}
    for item in items:
        if classifiers and item in WITHOUT_FILL and item != "complete":
            found[item] = Contender(None)
            continue
        for label, method in item.items() if isinstance(item, dict) else [(_label(str(item)), item)]:
            if not str(label)[:1].isalnum() or not str(label).isprintable():
                raise InputError(f"study.imputers: the name {label!r} must be one line that starts with a letter")
            if str(label) in (*found, *OTHER_ROWS):
                raise InputError(f"study.imputers: the name {label!r} is taken; give another, as in {{mine: METHOD}}")
            try:
                found[str(label)] = _contender(study, method, classifiers)
            except InputError as error:
                raise InputError(f"study.imputers: {str(error).removeprefix('--methods ')}") from error
    return found


def _label(text: str) -> str:
    """Without a class's file or module."""
    method, bracket, settings = text.partition("(")
    return method.rpartition(":")[2] + bracket + settings


def _contender(study: Study, method: Any, classifiers: bool) -> Contender:
    entry: Any = study.external.get(method, SHIPPED.get(method)) if isinstance(method, str) else method
    if entry is None:
        if method.count("(") != method.count(")"):
            raise InputError(f"YAML cut {method!r} at a comma; put the whole method in quotes")
        return _checked(unchecked_choice(method), classifiers)
    entry = External.check(entry)
    if entry.command:
        return Contender(Command(entry.command), command_digest(entry.command, entry.path))
    if not entry.class_:
        raise InputError(f"{entry.path} holds fills for one set of gaps, and a study makes many; give a command")
    return _checked(Choice(entry.method, entry.settings), classifiers)


def _checked(choice: Choice, classifiers: bool) -> Contender:
    name = choice.method
    if classifiers and is_foreign(name) and is_kind(loaded(name, name), "classifier"):
        built(name, choice.settings, "classifier")
        entrant: Entrant = Classifier(name, choice.settings)
    else:
        check_choice(choice)
        entrant = Entrant(name, choice.settings)
    return Contender(entrant, class_digest(entrant))
