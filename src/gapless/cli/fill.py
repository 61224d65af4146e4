"""`gapless fill`: fit on a bounded sample of the input, then stream it through."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from gapless.base.errors import InputError
from gapless.cli.choices import parse_choice
from gapless.cli.job import Destinations, Job
from gapless.cli.options import given
from gapless.cli.options.columns import BlankOptions, ColumnOptions, SchemaOptions
from gapless.cli.options.context import ContextOptions
from gapless.cli.options.draws import ModelOptions
from gapless.cli.options.dropout import DropoutOptions
from gapless.cli.options.fill import FillOptions
from gapless.cli.options.reading import ReadingOptions
from gapless.cli.saved_summary import saved_lines
from gapless.engine import Model, load_model, require_draws, require_saving, save_model
from gapless.engine.cluster import Mapper, mapper
from gapless.engine.model import require_loss
from gapless.io.images import photos
from gapless.io.output import new_files, require_free, require_stored
from gapless.io.saved.store import private_file
from gapless.io.tables.suffixes import is_table, table_suffix
from gapless.methods import Choice

MOST_DRAWS = 1_000
OF_TABLES = ModelOptions, BlankOptions, SchemaOptions, ColumnOptions, ContextOptions, ReadingOptions


def main(options: FillOptions) -> None:
    outputs = _outputs(options)
    beside = [path for path in (options.cells, options.report) if path]
    model = _saved_model(options)
    choice = Choice(model.name) if model else parse_choice(options.method or "auto", "--method")
    method = choice.method
    if options.draws:
        require_draws(method)
    if options.save:
        require_saving(method)
    run = replace(options.run, loss="absolute" if options.loss == "absolute" else "squared")
    require_loss(method, run, is_table(options.input) or options.input.suffix.lower() == ".npy")
    with mapper(options.scheduler) as spread:
        job = _job(options, model, spread)
        model = model or job.fit(choice, run)
        with new_files([*outputs, *beside], options.overwrite, _inputs(options, outputs[0])) as temporaries:
            others = dict(zip(beside, temporaries[len(outputs) :], strict=True))
            summary = job.write(model, Destinations(temporaries[: len(outputs)], others), spread)
    print(*summary, *(f"Wrote {path}." for path in beside), sep="\n")
    print(f"Wrote {outputs[0]}" + (f" to {outputs[-1].name}" if len(outputs) > 1 else "") + f" with {method}.")
    if options.save:  # last, so that its failure costs no output
        private = save_model(model, options.save, options.overwrite)
        print(*saved_lines(model, options.save, private), sep="\n")


def _saved_model(options: FillOptions) -> Model[Any] | None:
    if not options.model:
        return None
    model = load_model(options.model, options.device, progress=True)
    if model.shortfall:
        print(f"{model.shortfall}.")
    return model if options.seed is None else model.with_run(seed=options.seed)


def _job(options: FillOptions, model: Model[Any] | None, spread: Mapper) -> Job:
    source, output = options.input, options.output
    if (source.is_dir() and not is_table(source)) or source.suffix.lower() in photos.SUFFIXES:
        return _images_job(options, model)
    if options.masks or (options.train and source.suffix.lower() != ".npy"):
        raise InputError(f"--masks and --train are for image files, and {source} is none")
    if source.suffix.lower() == ".npy" and output.suffix.lower() not in (".npy", ""):
        raise InputError(f"the output keeps the input's format, so {output} should end in {source.suffix}")
    if source.suffix.lower() == ".npy":
        from gapless.cli.fill_arrays import ArrayJob

        return ArrayJob(options, model)
    from gapless.cli.fill_table import TableJob

    return TableJob(options, model, spread)


def _images_job(options: FillOptions, model: Model[Any] | None) -> Job:
    """A TIFF stays one if the output is named so or, in a folder, if a PNG could not hold it."""
    from gapless.cli.fill_images import PhotosJob
    from gapless.cli.fill_rasters import RastersJob
    from gapless.io.images.rasters import SUFFIXES, is_raster

    source, output = options.input, options.output
    if source.is_file():
        rasters = {source.suffix.lower(), output.suffix.lower()} <= SUFFIXES
        if not rasters and output.suffix.lower() != ".png":
            raise InputError(f"{output} must end in .png, which loses nothing, or for a TIFF in .tif")
    else:
        rasters = any(is_raster(source / name) for name in photos.list_images(source))
    unused = {*given(options, *OF_TABLES), *["share"] * bool(options.share)} - ({"na"} if rasters else set())
    if unused:
        raise InputError(f"--{min(unused).replace('_', '-')} is for tables, and {source} holds images")
    return RastersJob(options, model) if rasters else PhotosJob(options)


def _outputs(options: FillOptions) -> list[Path]:
    """The paths to write, after every check that needs no data."""
    for path in filter(None, (options.input, options.masks, options.train, options.model, options.schema)):
        require_stored(path)
    if options.model and (options.method or options.train or options.save):
        raise InputError("--model applies a fitted imputer, so it goes without --method, --train and --save")
    if options.model and options.schema:
        raise InputError("--schema takes effect when fitting; a saved imputer keeps its own")
    if options.model and options.loss:
        raise InputError("--loss takes effect when fitting; a saved imputer keeps its own")
    if options.share and not options.save:
        raise InputError("--share says what a saved imputer may name, so it goes with --save")
    if (stated := given(options, ModelOptions)) and not (options.draws or options.save):
        raise InputError(f"--{min(stated)} is for the model of the draws, so it goes with --draws")
    if options.cells and options.draws:
        raise InputError("--cells lists point fills with their intervals, so it goes without --draws")
    if (options.cells or options.report) and not is_table(options.input):
        raise InputError(f"--cells and --report are for table files, and {options.input} is none")
    if (options.long or options.shift) and not (options.draws and is_table(options.input)):
        raise InputError("--long and --shift go with --draws, on a table file")
    if given(options, DropoutOptions) and not (options.draws and is_table(options.input)):
        raise InputError("--dropout and its options go with --draws, on a table file")
    if options.long and options.add_rows:
        raise InputError("--long starts with the table as it is, so it goes without --add-rows")
    if options.draws is not None and not 1 <= options.draws <= MOST_DRAWS:
        raise InputError(f"--draws is {options.draws}; allowed: 1 to {MOST_DRAWS}")
    if options.save and options.save.is_dir():
        raise InputError(f"--save names {options.save}, which is a folder")
    outputs = _numbered(options.output, options.draws) if options.draws and not options.long else [options.output]
    others = [path for path in (options.cells, options.report, options.save) if path]
    others += [private_file(options.save)] if options.save else []
    folders = options.input.is_dir() and not is_table(options.input)
    for path in (*outputs, *others):
        require_free(path, options.overwrite, _inputs(options, path))
        if path.exists() and path.is_dir() != (folders and path in outputs):
            raise InputError(f"{path} is a {'folder' if path.is_dir() else 'file'}, and what would replace it is not")
    if (repeated := Counter(path.resolve() for path in (*outputs, *others)).most_common(1)[0])[1] > 1:
        raise InputError(f"two options would both write {repeated[0].name}")
    return outputs


def _inputs(options: FillOptions, output: Path) -> list[Path]:
    """What this output must leave alone. Only the name that was given to `-o` may be the input file's own."""
    in_place = output == options.output and options.input.is_file() and options.overwrite
    others = [
        options.masks,
        options.train,
        options.schema,
        options.model,
        options.model and private_file(options.model),
    ]
    return [path for path in (None if in_place else options.input, *others) if path]


def _numbered(output: Path, draws: int) -> list[Path]:
    """The names of the draws. Files with later numbers would pass for part of the set."""
    require_free(output, overwrite=True)
    output = output if output.name else output.resolve()
    end = len(output.name) - len(table_suffix(output) or output.suffix)
    paths = [output.with_name(f"{output.name[:end]}-{k}{output.name[end:]}") for k in range(1, MOST_DRAWS + 1)]
    if later := [path for path in paths[draws:] if path.exists()]:
        names = f"{later[0]} to {later[-1].name}" if len(later) > 1 else later[0]
        raise InputError(f"{names} would be mixed up with these {draws} draws; delete that, or choose another name")
    return paths[:draws]
