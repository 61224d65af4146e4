"""`gapless compare`, and the page in a real browser."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from tests.conftest import ROOT, people, refused

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
NAME, LABEL = "<script>document.title='hit'</script>$x$", "<img src=x>" + "long" * 8
QUICK = ["--methods", "mice", "mean", "--effort", 0.1]


def write_table():
    truth, holed = people(150, rate=0.05)
    table = holed.rename(columns={"size": NAME}).replace("red", LABEL)
    table.assign(big=truth["size"] > 0).to_csv("mine.csv", index=False)


def test_the_ranking_and_the_target(gapless):
    write_table()
    status, out, _ = gapless("compare", "mine.csv", "--target", "big", *QUICK)
    assert status == 0 and out.startswith("On mine, use mice") and re.search(r"Hid (19|20)\.\d%", out)
    assert all(f"\n  {name} " in out for name in ("annmind", "boosting", "listwise"))
    _, without, _ = gapless("compare", "mine.csv", "--exclude", "big", *QUICK)
    assert without.splitlines()[0] == out.splitlines()[0]  # so the target was no input
    assert sorted(path.name for path in Path().glob("*.html")) == ["mine-report-2.html", "mine-report.html"]
    refused(gapless("compare", "mine.csv", "--rate", 35), "0.35")


def test_an_image_folder(gapless, digits):
    Path("digits").mkdir()
    for number, image in enumerate(digits[0][:120]):
        Image.fromarray((255 * image[4:24, 4:24]).astype(np.uint8)).save(f"digits/{number}.png")
    status, out, _ = gapless("compare", "digits", *QUICK)
    assert (
        status == 0
        and out.startswith("On digits, use mice")
        and "data:image/png" in Path("digits-report.html").read_text()
    )


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium on the PATH")
def test_the_pages_in_a_browser(gapless):
    write_table()
    gapless("compare", "mine.csv", "-o", "page.html", *QUICK)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        for file, opening in ((ROOT / "metrics/report.html", "claims"), (Path("page.html").resolve(), "use ")):
            for width in (1280, 360):
                page.set_viewport_size({"width": width, "height": 800})
                page.goto(file.as_uri())
                assert page.evaluate("document.documentElement.scrollWidth") <= width
                assert page.evaluate(
                    "[...document.querySelectorAll('.card')].every(card => card.scrollWidth <= card.clientWidth)"
                )
                assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
                assert opening in page.locator("body > :first-child").inner_text().lower()
        assert NAME in page.inner_text("body") and LABEL in page.inner_text("body") and page.title() == "gapless report"
        assert all(url.startswith(("file:", "data:")) for url in requests)


def test_a_wide_table_is_ranked_by_the_methods_that_take_it(gapless, monkeypatch):
    monkeypatch.setattr("gapless.methods.names", lambda: ["auto", "mean", "miceforest"])
    monkeypatch.setattr("gapless.methods.baselines.miceforest.MOST_COLUMNS", 5)
    write_table()
    status, out, _ = gapless("compare", "mine.csv", "--effort", 0.02)
    assert status == 0 and "\n  auto " in out and "miceforest" not in out
    refused(gapless("fill", "mine.csv", "-o", "out.csv", "--method", "miceforest"), "5 columns at most")
