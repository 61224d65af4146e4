"""The denoising auto-encoder: it learns to remove Gaussian noise, and nothing else."""

from importlib import import_module
from typing import Any

from gapless.methods.base import Method
from gapless.methods.dynamics.method import AutoEncoderMethod, AutoEncoderSettings


class Dae(AutoEncoderMethod[AutoEncoderSettings]):
    name = "dae"
    schema = AutoEncoderSettings

    @classmethod
    def in_context(cls) -> type[Method[Any]]:
        return import_module("gapless.methods.tables.series.windows").WindowedDae


METHOD = Dae
