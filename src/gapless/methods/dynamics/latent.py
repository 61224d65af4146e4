"""The first paper's Figure 1: the field u(z) = f(g(z)) - z of a VAE with a two-dimensional latent."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gapless.base.run import Run
from gapless.codecs.images.stack import ImageCodec
from gapless.methods.dynamics.autoencoder import ConvAutoEncoder
from gapless.nets.devices import seeded
from gapless.nets.training import Schedule, in_batches, train

STEPS = 40
GRID = 21
NUDGES = (0.05, 0.1, 0.2, 0.4)
PAUSE = 1 / 3  # a path has all but stopped if its step is this share, at most, of an earlier and of a later one


def latent_dynamics(
    images: np.ndarray, labels: np.ndarray, width: int, epochs: float, run: Run
) -> dict[str, np.ndarray]:
    """The codes, the field, and paths of three kinds: one per `class`; two `nudged` apart, that end at different
    classes; and one that `missed` an attractor. The last two kinds are left out if there is no such path."""
    codec = ImageCodec.fit(images)
    x = np.nan_to_num(codec.encode(images))
    net = _train_vae(x, codec.shape, width, epochs, run)
    codes = in_batches(lambda rows: net.encode(rows)[:, :2], x, run, "vae")

    def step(points: np.ndarray) -> np.ndarray:
        return in_batches(lambda z: net.encode(net.decode(z))[:, :2], points.astype(np.float32), run, "vae")

    def follow(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Paths (n, STEPS + 1, 2), and the class of the code nearest to each end."""
        path = [points]
        for _ in range(STEPS):
            path.append(step(path[-1]))
        return np.stack(path, 1), class_at(path[-1])

    def class_at(points: np.ndarray) -> np.ndarray:
        return labels[np.linalg.norm(points[:, None] - codes, axis=2).argmin(1)]

    starts = codes[:160]
    paths, ends = follow(starts)
    length = np.linalg.norm(paths[:, -1] - starts, axis=1)
    loyal = ends == labels[: len(starts)]
    shown = [paths[np.argmax(length * (loyal & (ends == label)))] for label in np.unique(labels)]
    kinds = ["class"] * len(shown)
    angles = run.rng("nudges").uniform(0, 2 * np.pi, len(starts))
    for nudge in NUDGES:
        moved, other_ends = follow(starts + nudge * np.c_[np.cos(angles), np.sin(angles)])
        if (parted := loyal & (other_ends != ends)).any():
            shown += [paths[parted.argmax()], moved[parted.argmax()]]
            kinds += ["nudged"] * 2
            break
    depth, pause = _pauses(paths)
    if (missed := (depth < PAUSE) & (class_at(paths[np.arange(len(paths)), pause]) != ends)).any():
        shown.append(paths[np.argmin(np.where(missed, depth, np.inf))])
        kinds.append("missed")
    grid = np.stack(np.meshgrid(*np.linspace(codes.min(0), codes.max(0), GRID).T), 2).reshape(-1, 2)
    frames = np.array(shown, np.float32)[:, [0, 1, 2, 4, 8, 16, STEPS]]
    decoded = in_batches(net.decode, frames.reshape(-1, 2), run, "vae").reshape(*frames.shape[:2], *codec.shape)
    return {
        "codes": codes,
        "labels": labels,
        "grid": grid,
        "field": step(grid) - grid,
        "paths": np.array(shown),
        "kinds": np.array(kinds),
        "decoded": decoded,
    }


def _pauses(paths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each path's deepest slowing, as its step over the lesser of the longest before and after; and when that was."""
    steps = np.linalg.norm(np.diff(paths, axis=1), axis=2) + 1e-9
    before, after = np.maximum.accumulate(steps, 1), np.maximum.accumulate(steps[:, ::-1], 1)[:, ::-1]
    shares = steps / np.minimum(before, after)
    return shares.min(1), shares.argmin(1)


def _train_vae(x: np.ndarray, shape: tuple[int, int, int], width: int, epochs: float, run: Run) -> ConvAutoEncoder:
    with seeded(run, "vae") as device:
        net = ConvAutoEncoder(shape, width, latent=2, moments=2).to(device)
        pixels = torch.as_tensor(x, device=device)

        def loss(rows: Tensor) -> Tensor:
            mean, log_variance = net.encode(pixels[rows]).chunk(2, 1)
            decoded = net.decode(mean + (log_variance / 2).exp() * torch.randn_like(mean))
            divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
            with torch.autocast(device.type, enabled=False):
                return (F.binary_cross_entropy(decoded, pixels[rows], reduction="sum") + divergence) / len(rows)

        train(net, loss, len(x), Schedule(epochs, 64, 0.004), run, "vae")
    return net
