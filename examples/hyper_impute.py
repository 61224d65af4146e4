"""HyperImpute (Jarrett et al., 2022) on the open benchmark:  python hyper_impute.py INPUT OUTPUT SEED

It needs an environment of its own:  pip install hyperimpute "pandas<2.3" "scikit-learn<1.7"
The library keeps no model for new rows, so it fills the training and the test rows together.
"""

import sys
from pathlib import Path

import pandas as pd
from hyperimpute.plugins.imputers import Imputers


def main(source: Path, output: Path, seed: int) -> None:
    if int(pd.__version__.partition(".")[0]) > 2:
        raise SystemExit("under pandas 3, HyperImpute silently fills with the mean; install pandas<2.3 for it")
    options = {"dtype": str, "keep_default_na": False, "na_values": [""], "skip_blank_lines": False}
    cells = pd.concat({part: pd.read_csv(source / f"{part}.csv", **options) for part in ("train", "test")})
    numbers = cells.apply(pd.to_numeric, errors="coerce").astype(float)
    labels = {name: cells[name].dropna().unique() for name in cells if numbers[name].count() < cells[name].count()}
    for name, levels in labels.items():
        numbers[name] = cells[name].map({label: code for code, label in enumerate(levels)})
    filled = Imputers().get("hyperimpute", random_state=seed).fit_transform(numbers.to_numpy(float))
    filled = filled.set_axis(cells.columns, axis=1).set_axis(cells.index)
    for name, levels in labels.items():
        filled[name] = levels[filled[name].round().clip(0, len(levels) - 1).astype(int)]
    for part, rows in cells.where(cells.notna(), filled).groupby(level=0):
        rows.to_csv(output / f"{part}.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
