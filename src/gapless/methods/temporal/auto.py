"""`auto` on a table with a time or groups. `learn` keeps a sample, and `prepare` trains the fills or the draws on it.

Every table's fit loads this module, so the models, which need SciPy, are imported late.
"""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gapless.base.errors import InputError
from gapless.base.run import Run
from gapless.methods.auto_settings import AutoSettings
from gapless.methods.base import HeldOut, State, named, part_of
from gapless.methods.table_auto import TableAuto
from gapless.methods.temporal import memory
from gapless.methods.temporal.calendar import Calendar
from gapless.methods.temporal.columns import ModelledColumns
from gapless.methods.temporal.guard import GUARD, Guard
from gapless.methods.temporal.method import ContextMethod
from gapless.methods.temporal.pieces import Arranged, Piece
from gapless.methods.temporal.scales import choose_scales, restore_scales
from gapless.methods.temporal.timeline import Timeline
from gapless.schema.layout import Layout
from gapless.schema.places import Places, Placing

if TYPE_CHECKING:
    from gapless.methods.chained.sampler import Part
    from gapless.methods.temporal.chained_draws import ChainedDraws
    from gapless.methods.temporal.paths import PathSampler
    from gapless.methods.temporal.point_model import PointModel

MOST_COLUMNS = 1_000  # This many one-hot columns take over 40 processes, which bounds the time.
# The Kalman filter takes a row of each segment at once, so a sample that is cut this short is fitted sooner.
PAST_SEGMENT = 512
OTHER_ROWS = 2  # The row model also learns from rows outside the sample, which are drawn from this many times its size.
# The network learns from a larger sample than the process, which is never saved. It has these sizes at most.
NETWORK_CELLS, NETWORK_ROWS = 5_000_000, 150_000
ROW_MODEL = "rows"  # This begins the names of the row model's arrays.


class ContextAuto(ContextMethod[AutoSettings]):
    schema = AutoSettings
    can_draw = can_assess = preprocess = True

    def __init__(self, layout: Layout, settings: AutoSettings, run: Run, placing: Placing | None = None) -> None:
        super().__init__(layout, settings, run, placing)
        if settings.has_component("process"):
            return
        if corrections := [name for name in settings.components or [] if name != "rows"]:
            raise InputError(f"components: {corrections[0]} corrects the Gaussian process, so add process to the list")
        if self.placing.past_only:
            raise InputError("components: rows takes donors from any time, so add process to keep to the past")

    @classmethod
    def refusal(cls, layout: Layout, drawing: bool = False) -> str | None:
        if (width := len(layout.owner)) > MOST_COLUMNS:
            return f"uses time and groups in {MOST_COLUMNS:,} numbers and levels at most, and this table has {width:,}"
        return TableAuto.refusal(layout, drawing)

    def learn(self, rows: Arranged) -> None:
        piece = self.sample_of(rows, longest=PAST_SEGMENT, cut=True) if self.placing.past_only else self.sample_of(rows)
        drawn = self.run.rng("rows").choice(len(rows.x), min(len(rows.x), OTHER_ROWS * len(piece.x)), replace=False)
        time = rows.places.time
        self.state = {
            "sample.x": piece.x,
            "sample.time": piece.line.time,
            "sample.first": piece.line.first,
            "sample.rows": piece.rows,
            "sample.others": np.asarray(rows.x[np.setdiff1d(drawn, piece.rows)]),
            "sample.span": np.array([-np.inf, np.inf] if time is None else [np.nanmin(time), np.nanmax(time)]),
            "scales": choose_scales(self.layout, piece, ModelledColumns(self.layout, self.placing).indices),
            "step": np.array(piece.line.usual_step),
        }
        if (visits := rows.places.visits) is not None:
            self.state["sample.visits"] = visits
        most = min(NETWORK_ROWS, NETWORK_CELLS // len(self.layout.owner))
        self._larger = rows.sample(most, self.run.rng("larger"), cut=len(rows.x) > len(piece.x))
        self.keep_distances(rows, piece, self.held_from(piece))
        if time is not None or not rows.numbered:  # A row's number is no time that new rows could continue.
            self.state |= memory.remember(rows)

    @cached_property
    def columns(self) -> ModelledColumns:
        return ModelledColumns(self.layout, self.placing, restore_scales(self.state.get("scales", np.empty((0, 4)))))

    @cached_property
    def sample(self) -> Piece:
        x, line = self.state["sample.x"], Timeline(self.state["sample.time"], self.state["sample.first"])
        return Piece(x, line, self.state["sample.rows"], np.ones(len(x), bool))

    @cached_property
    def point_model(self) -> "PointModel":
        from gapless.methods.temporal.fitting import PointModelFit
        from gapless.methods.temporal.point_model import PointModel

        if saved := part_of(self.state, ROW_MODEL):
            row_model = TableAuto(self.layout, self.settings, self.run)
            row_model.state = saved
            return PointModel(self.columns, self.state, row_model, self.run)
        held, others, span = self.held_from(self.sample), self.state["sample.others"], self.state["sample.span"]
        fit = PointModelFit(self.columns, self.sample, held, others, self._larger, span, self.settings, self.run)
        model, self._larger = fit.model(), self.sample
        return model

    @cached_property
    def path_sampler(self) -> "PathSampler":
        from gapless.methods.temporal.paths import PathSampler

        piece, layout, past_only = self.columns.of_piece(self.sample), self.columns.layout, self.placing.past_only
        calendar = Calendar.of(layout.one_hot(piece.x), piece.line, self.placing.dated, trend=not past_only)
        return PathSampler(layout, piece, calendar, past_only, self.run)

    @cached_property
    def chained_draws(self) -> "ChainedDraws | None":
        """None if the Gaussian process draws."""
        from gapless.methods.temporal.chained_draws import chained_draws

        sample = replace(self.sample, x=self.state.get("sample.bounded", self.sample.x))
        return chained_draws(
            self.layout, self.placing, sample, self.state.get("sample.visits"), self.run, self.settings
        )

    def keep_bounds(self, x: np.ndarray) -> None:
        self.state["sample.bounded"] = np.asarray(x[self.sample.rows])

    @property
    def takes_bounds(self) -> bool:
        return self.chained_draws is not None

    @cached_property
    def draw_guard(self) -> Guard:
        return Guard.fit(self.columns, self.sample.x, self.state["sample.span"])

    @cached_property
    def row_sampler(self) -> TableAuto:
        """It draws the cells that the paths or the visits leave, given the rest of their row."""
        sampler = TableAuto(self.layout, self.settings, self.run)
        sampler.fit(np.concatenate([self.sample.x, self.state["sample.others"]]))
        return sampler

    def prepare(self, drawing: bool) -> None:
        if not drawing:
            self.point_model.prepare()
        elif not self.chained_draws and np.isnan(self.columns.of(self.sample.x))[:, ~self.path_sampler.informed].any():
            self.row_sampler.prepare(drawing)

    def takes_rows_alone(self) -> bool:
        return len(self.placing.columns) == len(self.layout.levels) or not self.settings.has_component("process")

    def sampler_parts(self) -> "list[Part]":
        if draws := vars(self).get("chained_draws"):
            return list(draws.parts)
        return self.row_sampler.sampler_parts() if "row_sampler" in vars(self) else []

    def gains(self) -> bool:
        return bool(self.point_model.state["gains"])

    def remembered(self, x: np.ndarray, places: Places) -> tuple[np.ndarray, Places]:
        if "memory.x" not in self.state or x.shape[1] > len(self.layout.levels):  # The memory has no bounds.
            return super().remembered(x, places)
        return memory.recall(self.state, x, places, float(self.state["step"]))

    def fill_piece(self, piece: Piece) -> np.ndarray:
        return self.point_model.fill(piece)

    def assess_piece(self, piece: Piece) -> list[np.ndarray]:
        filled, scale, by_context = self.point_model.assess(piece)
        if self.resemblance:
            modelled = self.columns.indices
            scale[:, modelled] = np.where(self.resemblance.unlike_gaps(piece), np.nan, scale)[:, modelled]
        return [filled, scale, by_context]

    def draw_piece(self, piece: Piece, number: int, key: int) -> np.ndarray:
        if self.chained_draws:
            x = self.chained_draws.draw(piece, number, self.run.rng("draw", str(key), str(piece.rows[0])))
        else:
            x = self.columns.written_into(piece, self.path_sampler.draw(self.columns.of_piece(piece), number, key))
        left = np.isnan(x).any(1) & piece.core
        if left.any():
            rng, width = self.run.rng("draw", str(key), str(piece.rows[left][0])), len(self.layout.levels)
            x[left, :width] = self.row_sampler.draw(x[left, :width], number, rng)
        return x if self.chained_draws else self.draw_guard.limited_draws(piece, x)

    def has_held_out(self) -> bool:
        return "sample.x" in self.state

    def unweighted_held_out(self) -> HeldOut:
        return self.point_model.held_out

    def whole_state(self) -> State:
        return self.state | self.point_model.state | named(ROW_MODEL, self.point_model.row_model.whole_state())

    def shared_state(self, private: np.ndarray) -> State:
        """Every process has learnt every column but the groups', so where one of those is private, none is shared."""
        shared = named(ROW_MODEL, self.point_model.row_model.shared_state(private))
        groups = [column for column in self.placing.columns if self.layout.categorical[column]]
        if private[~np.isin(self.layout.owner, groups)].any():
            return shared
        withheld = ("sample.", "memory.", "held.", "span", GUARD, ROW_MODEL)
        return {name: each for name, each in self.whole_state().items() if not name.startswith(withheld)} | shared

    def shortfall(self) -> str:
        if not self.point_model.has_process:
            return f"takes each row alone, and {self.point_model.row_model.shortfall()}"
        return "fills from the rows that it is given, without the earlier rows of their groups or any donors"

    def with_run(self, run: Run) -> "ContextAuto":
        other = super().with_run(run)
        if run.seed != self.run.seed:  # the draws' parameters follow from it
            for name in ("path_sampler", "row_sampler", "chained_draws"):
                vars(other).pop(name, None)
        return other


IN_CONTEXT = ContextAuto
