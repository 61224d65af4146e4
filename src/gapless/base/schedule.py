"""What the two training loops share, torch's and NumPy's: the rate at each step, and the curve of the losses."""

import numpy as np

WARM_UP = 0.05  # of the steps; the rate then falls to 0
CURVE_POINTS = 20


def rate_share(step: int, steps: int) -> float:
    return min((step + 1) / (WARM_UP * steps), (steps - step) / ((1 - WARM_UP) * steps), 1)


def curve_parts(steps: int) -> list[np.ndarray]:
    """The steps behind each point of the curve."""
    return np.array_split(np.arange(steps), min(CURVE_POINTS, steps))


def learning_curve(losses: np.ndarray, epochs_a_step: float) -> np.ndarray:
    """Rows of (epoch, loss), from each step's loss."""
    return np.array([((part[-1] + 1) * epochs_a_step, losses[part].mean()) for part in curve_parts(len(losses))])
