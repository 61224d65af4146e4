"""PyPOTS's SAITS on windows, for a stated time. Run by the Python that has PyPOTS: saits.py IN.npz OUT.npy SECONDS."""

import sys
import time

import numpy as np
import torch
from pypots.imputation import SAITS
from pypots.optim import Adam

EPOCHS_A_ROUND = 10


def main(source: str, output: str, seconds: str) -> None:
    """Keeps the test fills of the round that did best on the validation months, which gapless does without."""
    data, start, best = np.load(source), time.perf_counter(), np.inf
    torch.manual_seed(0)
    np.random.seed(0)
    sizes = {"n_layers": 2, "d_model": 64, "n_heads": 4, "d_k": 16, "d_v": 16, "d_ffn": 128}
    optimiser = Adam(lr=1e-3)
    model = SAITS(*data["train"].shape[1:], **sizes, epochs=EPOCHS_A_ROUND, optimizer=optimiser, verbose=False)
    while time.perf_counter() - start < float(seconds):
        model.fit({"X": data["train"]})
        errors = np.abs(model.impute({"X": data["validation"]}) - data["validation_truth"])
        if (error := errors[np.isnan(data["validation"])].mean()) < best:
            best = error
            np.save(output, model.impute({"X": data["test"]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
