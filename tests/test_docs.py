"""The manual's examples run as written."""

import doctest
import inspect
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gapless as package
from docs.tools import reference
from tests.conftest import ROOT


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)
    assert found
    return found


@pytest.mark.parametrize(
    "name", ["tables", "images", "files", "columns", "trust", "saving", "series", "multiple-imputation"]
)
def test_commands(gapless, digits, name):
    page = f"docs/{name}.md"
    lines = (ROOT / "data/sample/pima.csv").read_text().splitlines(keepends=True)
    for file in ("data.csv", "new.csv"):
        Path(file).write_text("".join(lines[:80]))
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


@pytest.mark.parametrize(
    "page",
    [f"docs/{name}.md" for name in ("python", "parts", "networks", "trust", "censored", "own-method")],
)
def test_python(tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "data/sample", "data/sample", ignore=shutil.ignore_patterns("*.npz"))
    names = {}
    for example in examples(page, "python"):
        exec(example, names)
    results = [value for value in names.values() if isinstance(value, pd.DataFrame | np.ndarray)]
    assert any(not np.asarray(pd.isna(value)).any() for value in results)


def test_the_examples_for_users_of_other_tools(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    names = {}
    for example in examples("docs/coming-from.md", "python"):
        exec(example, names)
    assert len(names["copies"]) == 20 and float(capsys.readouterr().out.split()[-1]) > 0.7


@pytest.mark.parametrize("name", package.__all__)
def test_a_public_name_is_in_the_reference_with_its_parameters_and_an_example(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    thing = getattr(package, name)
    assert re.search(rf":: gapless.{name}\b", (ROOT / "docs/reference/python.md").read_text())
    described = re.findall(r"\w+", " ".join(re.findall(r"(?m)^([\w, ]+?)(?: : .*)?$", inspect.getdoc(thing))))
    if name not in ("DataInfo", "InputError"):  # Users make neither.
        assert set(inspect.signature(thing).parameters) <= set(described)
    example = doctest.DocTestParser().get_doctest(thing.__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


@pytest.mark.parametrize("file", reference.PAGES)
def test_the_reference_is_that_of_the_code(file):
    assert (reference.FOLDER / file).read_text() == reference.PAGES[file](), "run make docs"


def test_the_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
            assert anchor in [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles], (
                page,
                anchor,
            )


def test_the_readmes_table_1_is_the_pipelines():
    sample = json.loads((ROOT / "metrics/table1.json").read_text())
    rows = re.findall(r"(?m)^\| `(\w+)` \|.*?\| (\S+) \|.*?\|.*?\| (\S+) \|", (ROOT / "README.md").read_text())
    assert len(rows) == 6
    for method, *shown in rows:  # processors differ in the last digits
        measured = [sample[name][method] for name in ("mnist", "fashion_mnist")]
        assert list(map(float, shown)) == pytest.approx(measured, rel=0.02)
