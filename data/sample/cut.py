"""Cut the image samples from the whole sets. From the repository root: `python data/sample/cut.py`."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from gapless.files.vision import SAMPLE_SIZES, load_full

if __name__ == "__main__":
    for name in ("mnist", "fashion_mnist"):
        sample = load_full(name, Path("data/raw")).head(*SAMPLE_SIZES)
        np.savez_compressed(Path(__file__).with_name(f"{name}.npz"), **asdict(sample))
