"""`gapless fill`: fit on a bounded sample of the input, then stream it through."""

from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from gapless.base.errors import InputError
from gapless.commands.cluster import mapper
from gapless.commands.job import Job
from gapless.commands.options import run_of, table_options
from gapless.data.output import new_file, require_free
from gapless.files import photos
from gapless.model import Model, require_draws, require_saving

MOST_DRAWS = 1_000


def main(arguments: Namespace) -> None:
    outputs = _outputs(arguments)
    model = Model.load(arguments.model, arguments.device, progress=True) if arguments.model else None
    method = model.name if model else arguments.method or "auto"
    if arguments.draws:
        require_draws(method)
    if arguments.save:
        require_saving(method)
    with mapper(arguments.scheduler) as spread, ExitStack() as stack:
        job = _job(arguments, model)
        model = model or job.fit(method, run_of(arguments))
        temporary = [stack.enter_context(new_file(path, arguments.overwrite)) for path in outputs]
        summary = job.write(model, temporary, spread)
        if arguments.save:
            model.save(arguments.save, arguments.overwrite)
    print(*summary, sep="\n")
    print(f"Wrote {outputs[0]}" + (f" to {outputs[-1].name}" if len(outputs) > 1 else "") + f" with {method}.")
    if arguments.save:
        print(
            f"Saved the imputer. {model.privacy_note(arguments.save)}."
            if model.rows_held
            else f"Saved {arguments.save}."
        )


def _job(arguments: Namespace, model: Model | None) -> Job:
    source, output = arguments.input, arguments.output
    if source.is_dir() or source.suffix.lower() in photos.SUFFIXES:
        from gapless.commands.fill_images import PhotosJob

        if given := table_options(arguments):
            raise InputError(f"--{min(given)} is for tables, and {source} holds images")
        if source.is_file() and output.suffix.lower() != ".png":
            raise InputError(f"{output} must end in .png, which loses nothing")
        return PhotosJob(arguments)
    if arguments.masks or (arguments.train and source.suffix.lower() != ".npy"):
        raise InputError(f"--masks and --train are for image files, and {source} is none")
    if output.suffix.lower() not in (source.suffix.lower(), ""):
        raise InputError(f"the output keeps the input's format, so {output} should end in {source.suffix}")
    if source.suffix.lower() == ".npy":
        from gapless.commands.fill_images import ArrayJob

        return ArrayJob(arguments)
    from gapless.commands.fill_table import TableJob

    return TableJob(arguments, model)


def _outputs(arguments: Namespace) -> list[Path]:
    """The paths to write, after every check that needs no data."""
    output: Path = arguments.output
    inputs = [path for path in (arguments.input, arguments.masks, arguments.train, arguments.model) if path]
    for path in inputs:
        path.stat()
    if arguments.model and (arguments.method or arguments.train or arguments.save):
        raise InputError("--model applies a fitted imputer, so it goes without --method, --train and --save")
    if arguments.draws is not None and not 1 <= arguments.draws <= MOST_DRAWS:
        raise InputError(f"--draws is {arguments.draws}; allowed: 1 to {MOST_DRAWS}")
    numbers = range(1, (arguments.draws or 0) + 1)
    outputs = [output.with_name(f"{output.stem}-{number}{output.suffix}") for number in numbers] or [output]
    for path in outputs:
        if path.exists() and path.is_dir() != arguments.input.is_dir():
            raise InputError(f"{path} is a {'folder' if path.is_dir() else 'file'}, and the input is not")
    for path in (*outputs, *filter(None, [arguments.save])):
        for source in inputs:
            in_place = path in outputs and source is arguments.input and source.is_file() and arguments.overwrite
            if not in_place and (
                path.resolve().is_relative_to(source.resolve()) or (path.exists() and path.samefile(source))
            ):
                raise InputError(f"{path} is, or lies in, the input {source}; choose another name")
        require_free(path, arguments.overwrite)
    if arguments.save and arguments.save.resolve() in map(Path.resolve, outputs):
        raise InputError("--save and --output name the same file")
    return outputs
