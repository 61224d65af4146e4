"""Rasters: bands in units of their own, TIFF files with their tags, and maps of classes."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import distance_transform_edt, gaussian_filter
from skimage.restoration import inpaint_biharmonic

from gapless import Imputer, InputError
from tests.conftest import refused

GEO_TAGS = [
    (33550, "d", 3, (30.0, 30.0, 0.0), True),
    (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0), True),
    (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633), True),
    (42112, "s", 0, '<GDALMetadata><Item name="UNIT">m</Item></GDALMetadata>', True),
]


def field(seed, sigma, shape=(72, 80)):
    values = gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return values / values.std()


def landscape():
    """Heights, temperatures and a rough index, and clouds."""
    rough = field(2, 6) + 0.5 * field(3, 1)
    return np.dstack([2200 + 400 * field(0, 6), 288 + 3 * field(1, 6), 0.6 + 0.1 * rough]), field(4, 4) > 0.9


def land_cover():
    return np.array([10, 20, 50, 80, 95])[np.argmax([field(seed, 7) for seed in range(5)], 0)], field(9, 3) > 1


def errors(filled, truth, gaps):
    return np.sqrt(np.square(filled - truth)[gaps].mean(0))


def test_no_band_is_worse_than_biharmonic_and_a_rough_one_is_better():
    truth, clouds = landscape()
    holed = np.where(clouds[:, :, None], np.nan, truth)
    plain = errors(inpaint_biharmonic(np.nan_to_num(holed), clouds, channel_axis=2), truth, clouds)
    ratios = errors(Imputer().fit_transform(holed[None])[0], truth, clouds) / plain
    assert ratios.max() < 1.001 and ratios[2] < 1


@pytest.mark.parametrize("method", ["auto", "biharmonic", "mice"])
def test_a_bands_unit_changes_no_fill(method, tmp_path):
    truth, clouds = landscape()
    holed, units = np.where(clouds[:, :, None], np.nan, truth)[None], np.array([1e-3, 1, 1e4])
    holed[0, 5:9, :, 1] = np.nan
    Imputer(method).fit(holed).save(tmp_path / "saved")
    difference = (
        Imputer.load(tmp_path / "saved").transform(holed) - Imputer(method).fit_transform(holed * units) / units
    )
    assert (np.abs(difference).max((0, 1, 2)) < 0.02 * truth.std((0, 1))).all()


@pytest.mark.parametrize(
    ("dtype", "no_data", "layout"),
    [
        ("float32", "-3.4028234663852886e+38", {"planarconfig": "contig", "compression": "lzw", "predictor": True}),
        ("float64", "nan", {"planarconfig": "separate", "tile": (32, 32), "bigtiff": True}),
        ("int16", "-9999", {"planarconfig": "contig", "compression": "zstd", "byteorder": ">"}),
        ("uint16", "0", {}),  # a page for each band
    ],
)
def test_a_tiff_keeps_its_values_and_its_tags(gapless, dtype, no_data, layout):
    truth, clouds = landscape()
    truth = (np.dstack([truth, truth[:, :, :2] + 5]) * [1, 10, 1000, 1, 10]).astype(dtype)
    holed = np.where(clouds[:, :, None], np.array(float(no_data)).astype(dtype), truth)
    axis = 2 if layout.get("planarconfig") == "contig" else 0
    tags = {"extratags": [*GEO_TAGS, (42113, "s", 0, no_data, True)], "description": "Höhe".encode(), "metadata": None}
    tifffile.imwrite("in.tif", np.moveaxis(holed, 2, axis), photometric="minisblack", **tags, **layout)
    status, _, error = gapless("fill", "in.tif", "-o", "out.tif")
    assert status == 0, error
    with tifffile.TiffFile("in.tif") as before, tifffile.TiffFile("out.tif") as after:
        for code in (270, 284, 33550, 33922, 34735, 42112, 42113):
            assert before.pages[0].tags.valueof(code) == after.pages[0].tags.valueof(code)
        filled = np.moveaxis(after.asarray(), axis, 2)
    assert filled.dtype == dtype and np.array_equal(filled[~clouds], truth[~clouds])
    assert (errors(filled.astype(float), truth, clouds)[[0, 1, 3, 4]] < 0.2 * truth.std((0, 1))[[0, 1, 3, 4]]).all()


def test_under_a_mask_other_gaps_stay_and_no_fill_is_the_code_for_gaps(gapless):
    heights = np.tile(np.arange(-40, 40, dtype="int16"), (72, 1))
    tifffile.imwrite("in.tif", heights)
    mask = np.zeros(heights.shape, bool)
    mask[30:40, 35:45] = True
    Image.fromarray(mask).save("mask.png")
    refused(gapless("fill", "in.tif", "-o", "out.tif"), "nothing", "--na")
    assert gapless("fill", "in.tif", "-o", "out.tif", "--masks", "mask.png", "--na", 0)[0] == 0
    filled = tifffile.imread("out.tif")
    assert np.array_equal(filled[~mask], heights[~mask]) and filled[mask].all() and np.abs(filled - heights).max() == 1


def test_a_folder_of_rasters_stays_tiff_and_can_be_drawn(gapless):
    truth, clouds = landscape()
    Path("in/north").mkdir(parents=True)
    for name in ("a.tif", "north/b.tiff"):
        tifffile.imwrite(f"in/{name}", np.where(clouds, np.nan, truth[:, :, 0]).astype("float32"))
    assert gapless("fill", "in", "-o", "out", "--draws", 2)[0] == 0
    first, second = (tifffile.imread(f"out-{number}/north/b.tiff") for number in (1, 2))
    assert np.isfinite(first).all() and (first != second)[clouds].mean() > 0.8


def test_a_map_gets_its_own_classes_and_beats_the_nearest_pixel():
    truth, clouds = land_cover()
    holed = np.where(clouds, np.nan, truth)[None]
    imputer = Imputer().fit(holed)
    filled = imputer.transform(holed)[0]
    nearest = truth[*distance_transform_edt(clouds, return_indices=True)[1]]
    assert set(filled.ravel()) == set(truth.ravel()) and (filled != truth).sum() < (nearest != truth).sum()
    with pytest.raises(InputError, match="map of classes"):
        imputer.sample(holed, 2)


@pytest.mark.parametrize("name", ["map.png", "map.tif"])
def test_a_map_keeps_its_palette(gapless, name):
    truth, clouds = land_cover()
    image = Image.fromarray(np.where(clouds, 0, truth).astype("uint8")).convert("P")
    image.putpalette(np.random.default_rng(0).integers(256, size=768).tolist())
    image.save(name)
    Image.fromarray(clouds).save("mask.png")
    assert gapless("fill", name, "-o", f"out-{name}", "--masks", "mask.png")[0] == 0
    with Image.open(f"out-{name}") as filled:
        assert filled.mode == "P" and filled.getpalette() == image.getpalette()
        assert set(np.ravel(filled)) == set(truth.ravel()) and (np.array(filled) == truth)[clouds].mean() > 0.8


def test_a_damaged_tiff_is_refused(gapless):
    tifffile.imwrite("whole.tif", field(0, 2), compression="zlib")
    for size in (3, 100, 2_000):
        Path("in.tif").write_bytes(Path("whole.tif").read_bytes()[:size])
        refused(gapless("fill", "in.tif", "-o", "out.tif"), "in.tif", "cannot be read")


@pytest.mark.parametrize("levels", [6, 25])
def test_a_coarsely_rounded_band_is_no_worse_than_biharmonic(levels):
    rng = np.random.default_rng(0)
    height = gaussian_filter(rng.normal(size=(200, 200)), 14)
    truth, missing = 300 + np.round(levels * (height - height.min()) / np.ptp(height)), np.zeros(height.shape, bool)
    for top, left in rng.integers(10, 170, (8, 2)):
        missing[top : top + 20, left : left + 20] = True
    ours = Imputer().fit_transform(np.where(missing, np.nan, truth)[None])[0]
    theirs = inpaint_biharmonic(np.where(missing, 0, truth), missing)
    assert np.square(ours.round() - truth).sum() <= 1.001 * np.square(theirs.round() - truth).sum()


def test_a_jpeg_in_a_tiff_comes_back_as_plain_colours(gapless):
    picture = (128 + 30 * np.dstack([field(seed, 6) for seed in range(3)])).astype(np.uint8)
    tifffile.imwrite("in.tif", picture, photometric="rgb", compression="jpeg", extratags=GEO_TAGS)
    clouds = landscape()[1]
    Image.fromarray(clouds).save("mask.png")
    gapless("fill", "in.tif", "-o", "out.tif", "--masks", "mask.png", "--method", "biharmonic")
    np.testing.assert_array_equal(tifffile.imread("out.tif")[~clouds], tifffile.imread("in.tif")[~clouds])
