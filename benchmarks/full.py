"""Run the pipeline at full scale in runs/full, and copy its results to docs/results/full.

The copy is a DVC project of its own, so the default's outputs stay, and a stopped run resumes.
"""

import shutil
import subprocess
from pathlib import Path

import yaml

from gapless.project.template import copy_template

PROJECT, RESULTS, RAW = Path("runs/full"), Path("docs/results/full"), Path("data/raw")


def main() -> None:
    copy_template(PROJECT, yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text()), source=True)
    (PROJECT / ".dvc" / "config.local").write_text("[core]\n    no_scm = true\n")
    RAW.mkdir(exist_ok=True)
    if not (PROJECT / RAW).is_symlink():
        (PROJECT / RAW).symlink_to(RAW.resolve())
    if subprocess.run(["dvc", "repro"], cwd=PROJECT).returncode:
        raise SystemExit("make full stopped; run it again to resume")
    shutil.copytree(PROJECT / "metrics", RESULTS, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
