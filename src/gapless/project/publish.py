"""Gather a run's scores and fills into metrics/."""

import shutil
from collections.abc import Iterator

import numpy as np
import pandas as pd

from gapless.base.run import generator
from gapless.experiments.square.fill import FRAMES, SHOWN
from gapless.missingness.images import MECHANISMS
from gapless.project import folders
from gapless.project.params import BASELINES, SQUARE_NETWORKS, Params
from gapless.report import figures
from gapless.report.columns import column_views
from gapless.report.page import Figure, Section, render
from gapless.scores.boards import parse_boards

METRICS = folders.METRICS


def write_report(params: Params) -> None:
    boards = parse_boards(folders.SCORES.read_bytes())
    sections = [Section(name, [board for board in boards if board.dataset == name]) for name in params.datasets]
    curves = []
    (METRICS / "figures").mkdir(parents=True, exist_ok=True)
    for section in sections:
        name = section.dataset
        if name in params.images:
            section.figures += _image_figures(section, params) if params.missing_rate else ()
            section.figures += _latent_figures(name) if name in params.figure1.datasets else ()
        else:
            _describe_table(section)
        if panels := _curves(name, params):
            section.figures.append(Figure(f"curves-{name}", "Learning curves.", figures.learning_curves(panels)))
        curves += [
            (f"{name} {method}", *point)
            for lines in panels.values()
            for method, curve in lines.items()
            for point in curve
        ]
        for figure in section.figures:
            (METRICS / "figures" / f"{figure.name}.png").write_bytes(figure.png)
    pd.DataFrame(curves, columns=["network", "epoch", "loss"]).to_csv(
        METRICS / "curves.csv", index=False, float_format="%.4g", lineterminator="\n"
    )
    mechanisms = [
        f"{getattr(params.incomplete, kind).mechanism} for {kind}"
        for kind in ("images", "tables")
        if getattr(params, kind)
    ]
    setting = (
        f"Scale {params.scale}, {params.score_on} data, seed {params.seed}, "
        f"{params.missing_rate:.0%} hidden ({', '.join(mechanisms)})."
    )
    (METRICS / "report.md").write_text(render("report.md", sections, setting), "utf-8")
    (METRICS / "report.html").write_text(render("page.html", sections, setting), "utf-8")
    shutil.copyfile(folders.SCORES, METRICS / "intervals.json")


def _image_figures(section: Section, params: Params) -> Iterator[Figure]:
    name = section.dataset
    truth = folders.prepared(name).read(0, "test")[:SHOWN]

    def square(method: str, part: str = "test") -> np.ndarray:
        return folders.fills(name, "square", method).read(0, part)

    fills = {method: square(method)[:SHOWN] for method in (*SQUARE_NETWORKS, *BASELINES)}
    grid = figures.image_grid({"original": truth, "random": square("dae", "noise")[:SHOWN], **fills})
    yield Figure(f"figure2-{name}", "Figure 2: the original, the paper's random start, and each method's fill.", grid)
    frames = {f"pass {count}": frame[:3] for count, frame in zip(FRAMES, square("dae", "steps"), strict=True)}
    yield Figure(
        f"steps-{name}",
        "The DAE's dynamics fill a hole from noise, step by step.",
        figures.image_grid(frames | {"original": truth[:3]}),
    )
    draws = square("unet", "draws")[:, :5]
    shown = {"original": truth, "hole": folders.benchmark(name, "square").read(0, "test")}
    shown |= {f"draw {number + 1}": draw for number, draw in enumerate(draws[:4])} | {
        "mean": draws.mean(0),
        "spread": 2 * draws.std(0),
    }
    caption = (
        f"Completions by Langevin dynamics, and the mean and per-pixel spread of {len(draws)}; "
        "white is a standard deviation of 0.5."
    )
    yield Figure(
        f"draws-{name}",
        caption,
        figures.image_grid({title: images[: draws.shape[1]] for title, images in shown.items()}),
    )
    patterns = {"original": truth[:3]}
    for mechanism, holes in MECHANISMS.items():
        patterns[mechanism] = truth[:3].copy()
        patterns[mechanism][
            holes(
                len(truth[:3]), truth.shape[1], truth.shape[2], params.missing_rate, generator(params.seed, mechanism)
            )
        ] = np.nan
    yield Figure(f"patterns-{name}", "The missingness patterns; gaps are blue.", figures.image_grid(patterns))
    if board := section.board("imputation"):
        fills = {
            entry.method: folders.fills(name, "incomplete", entry.method).read(0, "test")[:4] for entry in board.entries
        }
        grid = figures.image_grid(
            {"original": truth[:4], "gaps": folders.benchmark(name, "incomplete").read(0, "test")[:4], **fills}
        )
        yield Figure(f"incomplete-{name}", "Fills by methods that learnt from incomplete images.", grid)


def _latent_figures(name: str) -> Iterator[Figure]:
    latent = dict(np.load(folders.result_file(name, "latent")))
    parted = len(latent["paths"]) > len(np.unique(latent["labels"]))
    caption = "Figure 1: a VAE's latent vector field, and paths to their attractors (stars). " + (
        "The last two start close together and end at different classes."
        if parted
        else "No slightly moved start changed its class."
    )
    yield Figure(f"figure1-{name}", caption, figures.latent_field(latent, folders.prepared(name).about["classes"]))
    frames = dict(zip(("start", "step 1", "2", "4", "8", "16", "end"), latent["decoded"].swapaxes(0, 1), strict=True))
    yield Figure(f"figure1-paths-{name}", "Those paths decoded, from a at the top.", figures.image_grid(frames))


def _describe_table(section: Section) -> None:
    name, board = section.dataset, section.board("imputation")
    section.filled_by = board.rivals[0].method if board else "mice"
    sources = (folders.benchmark(name, "incomplete"), folders.fills(name, "incomplete", section.filled_by))
    holed, filled = (
        pd.concat([folder.read(split, "test") for split in folder.splits], ignore_index=True) for folder in sources
    )
    section.columns = column_views(holed, filled)
    corner = holed.iloc[:100, :30]
    gaps = figures.gap_map(corner.isna().to_numpy(), list(corner.columns))
    section.figures.append(Figure(f"patterns-{name}", "The gaps, in blue, of the first test rows.", gaps))


def _curves(name: str, params: Params) -> dict[str, dict[str, np.ndarray]]:
    panels = {}
    if name in params.images and params.missing_rate:
        panels["Imputers"] = {
            method: folders.fills(name, "square", method).read(0, "curve") for method in SQUARE_NETWORKS
        }
    panels["Classifiers"] = {
        key.removesuffix(".curve"): curve
        for file in ("annmind", "classifiers")
        for key, curve in np.load(folders.result_file(name, file)).items()
        if key.endswith(".curve") and len(curve)
    }
    return {title: curves for title, curves in panels.items() if curves}
