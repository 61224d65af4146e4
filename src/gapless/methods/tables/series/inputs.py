"""What the network is told about each row."""

import numpy as np

from gapless.methods.tables.series.pieces import Piece
from gapless.methods.tables.series.smoother import Smoother
from gapless.methods.tables.series.timeline import Timeline

LOCAL_ROWS = 24  # on each side, whose mean is a row's local level
FAR = 64  # rows; any more count as this many


def network_inputs(smoother: Smoother, piece: Piece, guess: np.ndarray) -> np.ndarray:
    """Three blocks of one-hot columns: the fills to correct less their local level, what one would fill in by hand
    less those, and that level. Then the gaps and the time. The last two count the stretch's rows before and after."""
    line, calendar, past_only = piece.line, smoother.calendar, smoother.past_only
    behind, ahead = line.behind.clip(max=FAR), line.ahead.clip(max=0 if past_only else FAR)
    local = local_means(guess, line, past_only) if calendar.step else line.means(guess)
    plain = np.nan_to_num(smoother.plain(smoother.layout.one_hot(piece.x), line) - guess)
    columns = [2 * (guess - local), 4 * plain if calendar.step else 0 * plain, local / 2, np.isnan(piece.x)]
    if calendar.step:
        columns += [np.log(distances(line, piece.x, past_only)) / 2, calendar.waves(line.time, 2)]
        columns += [np.log1p(line.steps / calendar.step) - 0.7, behind == 0, ahead == 0]
    else:
        columns.append(1 / np.sqrt(1 + behind + ahead))
    if len(calendar.knots) > 1:
        columns.append(np.interp(line.time, calendar.knots, np.linspace(-1, 1, len(calendar.knots))))
    stacked = np.column_stack([np.asarray(each, np.float32) for each in (*columns, behind, ahead)])
    return stacked.clip(-FAR, FAR)


def distances(line: Timeline, x: np.ndarray, past_only: bool) -> np.ndarray:
    """In rows, from each cell to its column's nearest observed one; at least 1."""
    rows = np.arange(len(line))[:, None]
    away = [np.where(near < 0, FAR, np.abs(near - rows)) for near in line.nearest(x)[: 1 if past_only else 2]]
    return np.minimum.reduce(away).clip(1, FAR).astype(np.float32)


def local_means(values: np.ndarray, line: Timeline, past_only: bool) -> np.ndarray:
    sums, rows = np.cumsum(np.r_[np.zeros_like(values[:1]), values], 0, np.float64), np.arange(len(line))
    low, high = rows - line.behind.clip(max=LOCAL_ROWS), rows + line.ahead.clip(max=0 if past_only else LOCAL_ROWS) + 1
    return ((sums[high] - sums[low]) / (high - low)[:, None]).astype(np.float32)
