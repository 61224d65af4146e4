"""`gapless fill`: fit on a bounded sample of the input, then stream it through."""

from contextlib import ExitStack
from pathlib import Path

from gapless.base.errors import InputError
from gapless.cli.cluster import mapper
from gapless.cli.job import Job, saved_note
from gapless.cli.options import given
from gapless.cli.options.columns import ColumnOptions
from gapless.cli.options.fill import FillOptions
from gapless.cli.options.reading import ReadingOptions
from gapless.formats.images import photos
from gapless.formats.output import new_file, require_free
from gapless.formats.table.suffixes import is_table
from gapless.model import Model, require_draws, require_saving

MOST_DRAWS = 1_000


def main(options: FillOptions) -> None:
    outputs = _outputs(options)
    model = Model.load(options.model, options.device, progress=True) if options.model else None
    method = model.name if model else options.method or "auto"
    if options.draws:
        require_draws(method)
    if options.save:
        require_saving(method)
    with mapper(options.scheduler) as spread, ExitStack() as stack:
        job = _job(options, model)
        model = model or job.fit(method, options.run)
        temporary = [stack.enter_context(new_file(path, options.overwrite)) for path in outputs]
        summary = job.write(model, temporary, spread)
        if options.save:
            private = model.save(options.save, options.overwrite)
    print(*summary, sep="\n")
    print(f"Wrote {outputs[0]}" + (f" to {outputs[-1].name}" if len(outputs) > 1 else "") + f" with {method}.")
    if options.save:
        print(saved_note(options.save, private))


def _job(options: FillOptions, model: Model | None) -> Job:
    source, output = options.input, options.output
    if (source.is_dir() and not is_table(source)) or source.suffix.lower() in photos.SUFFIXES:
        from gapless.cli.fill_images import PhotosJob

        if unused := given(options, ColumnOptions, ReadingOptions):
            raise InputError(f"--{min(unused)} is for tables, and {source} holds images")
        if source.is_file() and output.suffix.lower() != ".png":
            raise InputError(f"{output} must end in .png, which loses nothing")
        return PhotosJob(options)
    if options.masks or (options.train and source.suffix.lower() != ".npy"):
        raise InputError(f"--masks and --train are for image files, and {source} is none")
    if source.suffix.lower() == ".npy" and output.suffix.lower() not in (".npy", ""):
        raise InputError(f"the output keeps the input's format, so {output} should end in {source.suffix}")
    if source.suffix.lower() == ".npy":
        from gapless.cli.fill_images import ArrayJob

        return ArrayJob(options)
    from gapless.cli.fill_table import TableJob

    return TableJob(options, model)


def _outputs(options: FillOptions) -> list[Path]:
    """The paths to write, after every check that needs no data."""
    output: Path = options.output
    inputs = [path for path in (options.input, options.masks, options.train, options.model) if path]
    for path in inputs:
        path.stat()
    if options.model and (options.method or options.train or options.save):
        raise InputError("--model applies a fitted imputer, so it goes without --method, --train and --save")
    if options.draws is not None and not 1 <= options.draws <= MOST_DRAWS:
        raise InputError(f"--draws is {options.draws}; allowed: 1 to {MOST_DRAWS}")
    numbers = range(1, (options.draws or 0) + 1)
    outputs = [output.with_name(f"{output.stem}-{number}{output.suffix}") for number in numbers] or [output]
    for path in outputs:
        if path.exists() and path.is_dir() != options.input.is_dir():
            raise InputError(f"{path} is a {'folder' if path.is_dir() else 'file'}, and the input is not")
    for path in (*outputs, *filter(None, [options.save])):
        for source in inputs:
            in_place = path in outputs and source is options.input and source.is_file() and options.overwrite
            if not in_place and (
                path.resolve().is_relative_to(source.resolve()) or (path.exists() and path.samefile(source))
            ):
                raise InputError(f"{path} is, or lies in, the input {source}; choose another name")
        require_free(path, options.overwrite)
    if options.save and options.save.resolve() in map(Path.resolve, outputs):
        raise InputError("--save and --output name the same file")
    return outputs
