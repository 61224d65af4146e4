"""The one training loop, and the plumbing between networks and arrays."""

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from gapless.base.errors import InputError
from gapless.base.progress import progress
from gapless.base.run import Run
from gapless.base.threads import slices
from gapless.nets.optimiser import Optimiser

CURVE_POINTS = 20
BATCH_CELLS = 200_000
_GLOBAL_RANDOM_STATE = threading.RLock()


@dataclass(frozen=True)
class Schedule:
    epochs: float
    batch: int
    rate: float
    decay: float = 0.01
    muon: bool = True


def pick_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("device is cuda, but torch finds no CUDA device; allowed here: auto, cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it, and float32 elsewhere."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


@contextmanager
def seeded(run: Run, *names: str) -> Iterator[torch.device]:
    """Give torch a private random stream; the caller's is neither read nor changed."""
    device = pick_device(run.device)
    seed = int(run.rng(*names).integers(2**63))
    with (
        _GLOBAL_RANDOM_STATE,
        torch.random.fork_rng([device] if device.type == "cuda" else []),
        torch.enable_grad(),
    ):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        yield device


def train(
    net: nn.Module, loss: Callable[[Tensor], Tensor], rows: int, schedule: Schedule, run: Run, label: str
) -> np.ndarray:
    """Minimise `loss(row numbers)` inside `seeded`. Returns the curve as rows of (epoch, loss)."""
    device = next(net.parameters()).device
    batch = min(schedule.batch, rows)
    steps = max(2, math.ceil(schedule.epochs * run.effort * rows / batch))
    optimiser = Optimiser(net, schedule.decay, schedule.muon)
    precision = mixed_precision(device)
    losses = torch.zeros(steps, device=device)
    batches: list[Tensor] = []
    _keep_memory()
    net.train()
    for step in progress(range(steps), label, run.progress):
        if not batches:
            batches = list(torch.randperm(rows, device=device)[: rows - rows % batch].split(batch))
        with precision:
            value = loss(batches.pop())
        value.backward()
        warm_up, cool_down = (step + 1) / (0.05 * steps), (steps - step) / (0.95 * steps)
        optimiser.step(schedule.rate * min(warm_up, cool_down), precision)
        losses[step] = value.detach()
    net.eval()
    if not losses.isfinite().all():
        raise InputError(f"{label}: training diverged; lower its rate from {schedule.rate}")
    parts = np.array_split(np.arange(steps), min(CURVE_POINTS, steps))
    return np.array([((part[-1] + 1) * batch / rows, float(losses[part].mean())) for part in parts])


def _keep_memory() -> None:
    """Freeing one large block makes glibc keep memory between steps: a quarter faster on a CPU."""
    torch.empty(31 * 2**20, dtype=torch.uint8)


def weights_of(net: nn.Module, prefix: str = "net") -> dict[str, np.ndarray]:
    return {f"{prefix}.{name}": value.cpu().numpy() for name, value in net.state_dict().items()}


def restore(
    build: Callable[[], nn.Module], state: Mapping[str, np.ndarray], run: Run, prefix: str = "net"
) -> nn.Module:
    """Rebuild a trained network from what `weights_of` gave."""
    with seeded(run) as device:
        net = build()
    net.load_state_dict({name: torch.tensor(state[f"{prefix}.{name}"]) for name in net.state_dict()})
    return net.to(device).eval().requires_grad_(False)


def in_batches(apply: Callable[[Tensor], Tensor], x: np.ndarray, run: Run, label: str) -> np.ndarray:
    """Run `apply` over the rows of a matrix, without gradients."""
    device = pick_device(run.device)
    _keep_memory()
    parts = []
    with torch.no_grad():
        for part in progress(slices(len(x), min(2048, BATCH_CELLS // x.shape[1])), label, run.progress):
            parts.append(apply(torch.tensor(x[part], device=device)).float().cpu().numpy())
    return np.concatenate(parts)


def as_images(rows: Tensor, shape: tuple[int, int, int]) -> Tensor:
    """(n, h*w*c) to (n, c, h, w), channels last in memory."""
    return rows.reshape(-1, *shape).permute(0, 3, 1, 2)


def as_rows(images: Tensor) -> Tensor:
    return images.permute(0, 2, 3, 1).flatten(1)


def channels_last(net: nn.Module) -> None:
    net.to(memory_format=torch.channels_last)
