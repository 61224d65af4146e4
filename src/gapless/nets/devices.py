"""Where torch computes, and under which settings: ours, whatever the caller's are."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
from typing import Any

import torch

from gapless.base.errors import InputError
from gapless.base.run import Run

_GLOBAL_RANDOM_STATE = threading.RLock()


class PicklesWithoutCaches:
    """A cached network lies on the device that last ran it, which the machine that unpickles it may lack."""

    def __getstate__(self) -> dict[str, Any]:
        cached = {name for name in vars(self) if isinstance(getattr(type(self), name, None), cached_property)}
        return {name: value for name, value in vars(self).items() if name not in cached}


@cache
def _cuda_trouble() -> str | None:
    """torch calls a card available even if it was built without kernels for it, so one is run."""
    if not torch.cuda.is_available():
        return "torch finds no CUDA device"
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device="cuda").add_(1).item()
    except RuntimeError as error:
        return f"torch cannot run on this card ({str(error).splitlines()[0]})"
    return None


def pick_device(name: str) -> torch.device:
    if name == "cuda" and (trouble := _cuda_trouble()):
        raise InputError(f"device is cuda, but {trouble}; allowed here: auto, cpu")
    return torch.device("cpu" if name == "cpu" or _cuda_trouble() else "cuda")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it, and float32 elsewhere."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


@contextmanager
def computing(run: Run) -> Iterator[torch.device]:
    """torch's own defaults, with repeatable kernels on a GPU. The caller's settings come back afterwards."""
    device = pick_device(run.device)
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        if torch.is_autocast_enabled(device.type):
            stack.enter_context(torch.autocast(device.type, enabled=False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        if (dtype := torch.get_default_dtype()) != torch.float32:
            stack.callback(torch.set_default_dtype, dtype)
            torch.set_default_dtype(torch.float32)
        if device.type == "cuda":
            stack.enter_context(_repeatable_kernels())
        try:
            yield device
        except torch.OutOfMemoryError as error:
            raise InputError("the GPU has too little free memory for these data; set the device to cpu") from error
        except RuntimeError as error:
            if "DefaultCPUAllocator" in str(error):
                raise MemoryError from error
            raise


@contextmanager
def _repeatable_kernels() -> Iterator[None]:
    """By default CUDA's scattered sums and convolutions add in whichever order their threads finish."""
    mode, benchmark = torch.get_deterministic_debug_mode(), torch.backends.cudnn.benchmark
    torch.set_deterministic_debug_mode("warn")
    torch.backends.cudnn.benchmark = False
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)
        torch.backends.cudnn.benchmark = benchmark


@contextmanager
def seeded(run: Run, *names: str) -> Iterator[torch.device]:
    """`computing`, with gradients and a private random stream; the caller's is neither read nor changed."""
    seed = int(run.rng(*names).integers(2**63))
    with (
        _GLOBAL_RANDOM_STATE,
        computing(run) as device,
        torch.random.fork_rng([device] if device.type == "cuda" else []),
        torch.enable_grad(),
    ):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        yield device
