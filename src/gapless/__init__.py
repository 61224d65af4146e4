"""gapless: a benchmark and toolkit for missing data."""

from typing import TYPE_CHECKING, Any

from gapless.base.errors import InputError
from gapless.base.version import VERSION

if TYPE_CHECKING:
    from gapless.api.diagnostics import diagnose
    from gapless.api.display import plot_gaps
    from gapless.api.imputer import Imputer
    from gapless.api.mind import MindClassifier, MindRegressor
    from gapless.api.pooling import pool
    from gapless.api.pooling.baseline import baseline_table
    from gapless.api.pooling.chi_square import pool_chi_square
    from gapless.api.pooling.likelihood_ratio import likelihood_ratio_test
    from gapless.api.pooling.survival import pool_survival
    from gapless.api.sensitivity import tipping_point
    from gapless.api.tipping_grid import tipping_grid
    from gapless.base.dropout import Dropout
    from gapless.methods.dynamics.ascent import fill_by_dynamics
    from gapless.methods.foreign.info import DataInfo
    from gapless.nets.mind import MindInput
    from gapless.nets.neumiss import NeuMissInput

__all__ = [
    "DataInfo",
    "Dropout",
    "Imputer",
    "InputError",
    "MindClassifier",
    "MindInput",
    "MindRegressor",
    "NeuMissInput",
    "baseline_table",
    "diagnose",
    "fill_by_dynamics",
    "likelihood_ratio_test",
    "plot_gaps",
    "pool",
    "pool_chi_square",
    "pool_survival",
    "tipping_grid",
    "tipping_point",
]
__version__ = VERSION


def __getattr__(name: str) -> Any:
    """Each name is imported on first use, since torch and scikit-learn take seconds to load."""
    match name:
        case "Dropout":
            from gapless.base import dropout

            return dropout.Dropout
        case "Imputer":
            from gapless.api import imputer

            return imputer.Imputer
        case "MindClassifier" | "MindRegressor":
            from gapless.api import mind

            return getattr(mind, name)
        case "MindInput":
            from gapless.nets import mind as layer

            return layer.MindInput
        case "NeuMissInput":
            from gapless.nets import neumiss

            return neumiss.NeuMissInput
        case "DataInfo":
            from gapless.methods.foreign import info

            return info.DataInfo
        case "diagnose":
            from gapless.api import diagnostics

            return diagnostics.diagnose
        case "fill_by_dynamics":
            from gapless.methods.dynamics import ascent

            return ascent.fill_by_dynamics
        case "plot_gaps":
            from gapless.api import display

            return display.plot_gaps
        case "pool":
            from gapless.api import pooling

            return pooling.pool
        case "baseline_table":
            from gapless.api.pooling import baseline

            return baseline.baseline_table
        case "likelihood_ratio_test":
            from gapless.api.pooling import likelihood_ratio

            return likelihood_ratio.likelihood_ratio_test
        case "pool_chi_square":
            from gapless.api.pooling import chi_square

            return chi_square.pool_chi_square
        case "pool_survival":
            from gapless.api.pooling import survival

            return survival.pool_survival
        case "tipping_grid":
            from gapless.api import tipping_grid as grid

            return grid.tipping_grid
        case "tipping_point":
            from gapless.api import sensitivity

            return sensitivity.tipping_point
    raise AttributeError(f"module 'gapless' has no attribute {name!r}")
