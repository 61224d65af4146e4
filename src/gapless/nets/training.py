"""The one training loop, by minibatch gradient descent with `optimiser`, and the way between networks and arrays."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from gapless.base.errors import InputError
from gapless.base.progress import progress
from gapless.base.run import Run
from gapless.base.schedule import curve_parts, learning_curve, rate_share
from gapless.base.threads import slices
from gapless.nets.devices import computing, mixed_precision, seeded
from gapless.nets.optimiser import Optimiser

BATCH_CELLS, BATCH_ROWS = 200_000, 2048  # A trained network takes at most this many at a time, which bounds the memory.
KEPT_BYTES = 31 * 2**20  # This is just under the largest block by which glibc raises its threshold for mapping memory.


@dataclass(frozen=True)
class Schedule:
    epochs: float
    batch: int
    rate: float
    decay: float = 0.01
    muon: bool = True
    clip: float | None = None  # the largest norm of a gradient
    mixed: bool = True  # whether bfloat16 is used, where the hardware has it


def train(
    net: nn.Module,
    loss: Callable[[Tensor], Tensor],
    rows: int,
    schedule: Schedule,
    run: Run,
    label: str,
    watch: Callable[[], bool] | None = None,
) -> np.ndarray:
    """Minimise `loss(row numbers)` inside `seeded`. Returns the curve as rows of (epoch, loss).

    `watch` is called at each point of the curve, with the network in evaluation mode. If it returns True, training
    ends.
    """
    device = next(net.parameters()).device
    batch = min(schedule.batch, rows)
    steps = max(2, math.ceil(schedule.epochs * run.effort * rows / batch))
    optimiser = Optimiser(net, schedule.decay, schedule.muon)
    precision = mixed_precision(device) if schedule.mixed else torch.autocast(device.type, enabled=False)
    losses = torch.zeros(steps, device=device)
    batches: list[Tensor] = []
    watched = {part[-1] for part in curve_parts(steps)}
    _keep_memory()
    net.train()
    for step in progress(range(steps), label, run.progress):
        if not batches:
            batches = list(torch.randperm(rows, device=device)[: rows - rows % batch].split(batch))
        with precision:
            value = loss(batches.pop())
        value.backward()
        if schedule.clip:
            nn.utils.clip_grad_norm_(net.parameters(), schedule.clip, foreach=True)
        optimiser.step(schedule.rate * rate_share(step, steps))
        losses[step] = value.detach()
        torch.clear_autocast_cache()  # inside a caller's autocast, the last step's weights would stay cached
        if watch and step in watched:
            net.eval()
            if watch():
                losses = losses[: step + 1]
                break
            net.train()
    net.eval()
    if not losses.isfinite().all():
        raise InputError(f"{label}: training diverged; lower its rate from {schedule.rate}")
    return learning_curve(losses.cpu().numpy(), batch / rows)


def _keep_memory() -> None:
    """Freeing one large block makes glibc keep memory between steps: a quarter faster on a CPU."""
    torch.empty(KEPT_BYTES, dtype=torch.uint8)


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


def in_batches(
    apply: Callable[[Tensor], Tensor], x: np.ndarray, run: Run, label: str, cells: int = BATCH_CELLS
) -> np.ndarray:
    """Run `apply` over the rows of a matrix, without gradients."""
    parts = []
    with computing(run) as device, torch.no_grad():
        _keep_memory()
        for part in progress(slices(len(x), min(BATCH_ROWS, cells // x.shape[1])), label, run.progress):
            parts.append(apply(torch.tensor(x[part], device=device)).float().cpu().numpy())
    return np.concatenate(parts)


def as_images(rows: Tensor, shape: tuple[int, int, int]) -> Tensor:
    """(n, h*w*c) to (n, c, h, w), channels last in memory."""
    return rows.reshape(-1, *shape).permute(0, 3, 1, 2)


def as_rows(images: Tensor) -> Tensor:
    return images.permute(0, 2, 3, 1).flatten(1)


def channels_last(net: nn.Module) -> None:
    net.to(memory_format=torch.channels_last)
