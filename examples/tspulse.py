"""IBM's pretrained TSPulse (Ekambaram et al., 2025), with no training. It needs `pip install granite-tsfm`.

gapless study --suite aqi36 --methods examples/tspulse.py:TsPulse
"""

import numpy as np
import torch
from tsfm_public.models.tspulse import TSPulseForReconstruction

MODEL = "ibm-granite/granite-timeseries-tspulse-r1"


class TsPulse:
    def __init__(self, revision="main", stride=64):
        self.revision, self.stride = revision, stride

    def fit(self, X, info):
        options = {"revision": self.revision, "num_input_channels": X.shape[1], "mask_type": "user"}
        self.model = TSPulseForReconstruction.from_pretrained(MODEL, **options).to(info.device).eval()
        return self

    def transform(self, X, info):
        """The mean over overlapping windows. A series that is shorter than a window is repeated to fill it."""
        length, total, count = self.model.config.context_length, np.zeros(X.shape), np.zeros((len(X), 1))
        for series in info.series:
            rows = np.arange(series.start, series.stop)
            last = max(0, len(rows) - length)
            for start in [*range(0, last, self.stride), last]:
                window = np.resize(rows[start : start + length], length)
                values = torch.tensor(X[window][None], dtype=torch.float32, device=info.device)
                with torch.no_grad():
                    output = self.model(past_values=values.nan_to_num(), past_observed_mask=~values.isnan())
                np.add.at(total, window, output.reconstruction_outputs[0].cpu().numpy())
                np.add.at(count, window, 1)
        return np.where(np.isnan(X), total / count, X)
