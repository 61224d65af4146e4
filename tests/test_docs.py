"""The manual's examples run as written."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.conftest import ROOT


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)
    assert found
    return found


def pages_with(language, start):
    found = (page for page in sorted((ROOT / "docs").glob("*.md")) if f"```{language}\n{start}" in page.read_text())
    return [f"docs/{page.name}" for page in found]


@pytest.mark.parametrize("page", pages_with("sh", "gapless"))
def test_commands(gapless, digits, page):
    lines = (ROOT / "data/sample/pima.csv").read_text().splitlines(keepends=True)
    for name in ("data.csv", "new.csv"):
        Path(name).write_text("".join(lines[:80]))
    shutil.copytree(ROOT / "data/sample", "data/sample", ignore=shutil.ignore_patterns("*.npz"))
    pixels, mask = (255 * digits[0][:14, 6:22, 6:22]).astype(np.uint8), np.eye(16, dtype=bool)
    for folder, images in (("photos", pixels), ("complete", pixels), ("masks", [mask] * 14)):
        Path(folder).mkdir()
        for number, image in enumerate(images):
            Image.fromarray(image).save(f"{folder}/{number}.png")
    np.save("stack.npy", np.where(mask, np.nan, pixels))
    for line in "".join(examples(page, "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        status, out, error = gapless(*arguments, *["--effort", "0.01"] * (arguments[0] != "init"))
        assert (program, status) == ("gapless", 0) and "Wrote" in out, (line, error)


@pytest.mark.filterwarnings("ignore:.*rows of the data")
def test_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "data/sample", "data/sample")
    names = {}
    for example in examples("docs/python.md", "python"):
        exec(example, names)
    assert not names["filled"].isna().any(axis=None)
