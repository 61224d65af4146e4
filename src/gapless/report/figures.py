"""Figures as PNG bytes, in Okabe and Ito's colour-blind-safe palette. Text is never read as maths."""

import io
import warnings
from collections.abc import Mapping, Sequence
from itertools import cycle
from string import ascii_letters

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000")
MARKERS = "os^vDPX*"  # one more than the colours, so that an eighth line differs from the first
GAP_COLOUR = (0.34, 0.71, 0.91)
MOST_CELLS, MOST_NAMES = 500, 60  # in a map of the gaps: about its width in pixels, and the names that fit
style = rc_context(
    {
        "text.parse_math": False,
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "figure.autolayout": True,
    }
)


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
    return buffer.getvalue()


def saved_as(figure: Figure, kind: str) -> bytes:
    """As "png", or for a paper as "pdf" or "svg"."""
    buffer = io.BytesIO()
    # Publishers refuse matplotlib's default Type 3 fonts. A letter that the font lacks shows as a box.
    with rc_context({"pdf.fonttype": 42}), warnings.catch_warnings(action="ignore"):
        if kind == "png":
            return png(figure)
        figure.savefig(buffer, format=kind, metadata={"CreationDate" if kind == "pdf" else "Date": None})
    return buffer.getvalue()


def mosaic(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Stacks of images side by side, as one RGB array with gaps in blue."""
    cells = np.stack([np.broadcast_to(c.reshape(*c.shape[:3], -1), (*c.shape[:3], 3)) for c in columns], 2)
    cells = np.where(np.isnan(cells), GAP_COLOUR, cells.clip(0, 1))  # (rows, h, columns, w, 3)
    cells = np.pad(cells, [(0, 0), (1, 1), (0, 0), (1, 1), (0, 0)], constant_values=1)
    return cells.reshape(cells.shape[0] * cells.shape[1], -1, 3)


@style
def image_grid(columns: Mapping[str, np.ndarray]) -> bytes:
    picture = mosaic(list(columns.values()))
    width = min(6.0, 0.9 * len(columns))
    height = width * picture.shape[0] / picture.shape[1]
    figure = Figure((width, height + 0.3))
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, height / (height + 0.3)))
    axes.imshow(picture, interpolation="nearest")
    axes.set_axis_off()
    for place, name in enumerate(columns):
        axes.text((place + 0.5) / len(columns), 1.01, name, transform=axes.transAxes, ha="center", va="bottom")
    return png(figure)


@style
def gap_map(missing: np.ndarray, names: Sequence[str]) -> bytes:
    figure = Figure((6, 0.8 + 0.18 * len(names)))
    draw_gaps(figure.subplots(), missing, names)
    return png(figure)


def draw_gaps(axes: Axes, missing: np.ndarray, names: Sequence[str]) -> None:
    """A line for each column, coloured where it has gaps. In a long table, a cell stands for the share in some rows."""
    starts = np.unique(np.linspace(0, len(missing), MOST_CELLS, endpoint=False).astype(int))
    shares = np.array([part.mean(0) for part in np.split(missing, starts[1:])]).T[:, :, None]
    colours, extent = 0.93 + shares * (np.array(to_rgb(COLOURS[0])) - 0.93), (0, len(missing), len(names) - 0.5, -0.5)
    axes.imshow(colours, aspect="auto", interpolation="nearest", extent=extent)
    named = range(0, len(names), -(-len(names) // MOST_NAMES))
    labels = [f"{names[j][:28]} ({missing[:, j].sum():,})" for j in named]
    axes.set_yticks(named, labels, parse_math=False)
    axes.set_xlabel("row")


@style
def series_lines(times: np.ndarray, truth: pd.DataFrame, seen: np.ndarray, fills: Mapping[str, np.ndarray]) -> bytes:
    """A panel per column. Each method's array has its fills, and NaN elsewhere."""
    figure = Figure((6, 0.9 + 1.1 * truth.shape[1]), layout="constrained")
    panels = figure.subplots(truth.shape[1], sharex=True, squeeze=False)[:, 0]
    for place, (axes, (name, true)) in enumerate(zip(panels, truth.items(), strict=True)):
        axes.plot(times, true, ".-", color="0.75", linewidth=1, markersize=3, label="hidden")
        axes.plot(times, true.where(seen[:, place]), "k.-", linewidth=1, markersize=3, label="observed")
        for (method, filled), colour, marker in zip(fills.items(), COLOURS, MARKERS, strict=False):
            axes.plot(times, filled[:, place], marker, color=colour, markersize=3, label=method[:28])
        axes.set_title(str(name)[:60], loc="left", fontsize=9)
    if times.dtype.kind == "M":
        panels[-1].xaxis.set_major_formatter(ConciseDateFormatter(panels[-1].xaxis.get_major_locator()))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return png(figure)


@style
def learning_curves(panels: Mapping[str, Mapping[str, np.ndarray]]) -> bytes:
    """A panel per title, and in it a line per (epoch, loss) curve."""
    figure = Figure((max(6, 2.6 * len(panels)), 2.8))
    for axes, (title, curves) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for (name, curve), colour, marker in zip(curves.items(), cycle(COLOURS), cycle(MARKERS)):
            axes.plot(*curve.T, label=name, color=colour, marker=marker, markersize=3, linewidth=1)
        axes.set(title=title, xlabel="epoch", ylabel="training loss", yscale="log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
        axes.legend(frameon=False)
    return png(figure)


@style
def scored_curves(curves: Mapping[str, np.ndarray]) -> bytes:
    """A line per curve of (epoch, loss, accuracy), in a panel for each of the two."""
    figure = Figure((6, 3.3), layout="constrained")
    for place, (axes, title) in enumerate(zip(figure.subplots(1, 2), ("loss", "accuracy"), strict=True), 1):
        for (name, curve), colour, marker in zip(curves.items(), cycle(COLOURS), cycle(MARKERS)):
            axes.plot(curve[:, 0], curve[:, place], label=name, color=colour, marker=marker, markersize=3, linewidth=1)
        axes.set(xlabel="epoch", ylabel=title)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return png(figure)


@style
def latent_field(latent: Mapping[str, np.ndarray], classes: Sequence[str]) -> bytes:
    figure = Figure((6, 5.5))
    axes = figure.subplots(subplot_kw={"xlabel": "z1", "ylabel": "z2"})
    labels, kinds = np.unique(latent["labels"]), latent["kinds"].tolist()
    for label, colour, marker in zip(labels, cycle(COLOURS), cycle(MARKERS)):
        points = latent["codes"][latent["labels"] == label][:500]
        axes.scatter(
            points[:, 0],
            points[:, 1],
            s=8,
            c=colour,
            marker=marker,
            alpha=0.4,
            linewidths=0,
            label=classes[label],
        )
    axes.quiver(*latent["grid"].T, *latent["field"].T, angles="xy", color="0.45", width=0.003)
    for number, path in enumerate(latent["paths"]):
        axes.plot(
            *path.T,
            ".--" if kinds[number] == kinds[number - 1] == "nudged" else ".-",
            color={"class": "k", "nudged": "#d55e00", "missed": "#cc79a7"}[kinds[number]],
            markersize=4,
        )
        axes.plot(*path[-1], "k*", markersize=13, markerfacecolor="w")
        axes.annotate(
            ascii_letters[number % 52],
            path[-1],
            xytext=(7 + 9 * (np.linalg.norm(latent["paths"][:number, -1] - path[-1], axis=1) < 0.2).sum(), 5),
            textcoords="offset points",
            weight="bold",
        )
    axes.legend(title="class", markerscale=2)
    return png(figure)


@style
def rate_lines(table: pd.DataFrame) -> bytes:
    """A row per mechanism, a column per measure, and a line per method with its range over the seeds."""
    mechanisms, measures = (
        table["mechanism"].unique(),
        sorted(table["measure"].unique(), key=lambda name: name != "error"),
    )
    looks = dict(zip(sorted(table["method"].unique()), zip(cycle(COLOURS), cycle(MARKERS)), strict=False))
    figure = Figure((2.7 * len(measures), 2.4 * len(mechanisms) + 0.4), layout="constrained")
    grid = figure.subplots(len(mechanisms), len(measures), squeeze=False, sharex=True, sharey="col")
    lines = {}
    for (mechanism, measure, method), part in table.groupby(["mechanism", "measure", "method"]):
        axes, (colour, marker) = grid[list(mechanisms).index(mechanism), measures.index(measure)], looks[method]
        values = part.groupby("rate")["value"].agg(["mean", "min", "max"])
        (lines[method],) = axes.plot(
            values.index, values["mean"], color=colour, marker=marker, markersize=4, linewidth=1
        )
        axes.fill_between(values.index, values["min"], values["max"], color=colour, alpha=0.2, linewidth=0)
        axes.set(
            title=f"{mechanism}: {'fill error' if measure == 'error' else f'accuracy, {measure}'}",
            xlabel="missing rate",
        )
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(lines), frameon=False)
    return png(figure)
