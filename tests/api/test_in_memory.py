"""Images in memory are graded as their files are, and results show themselves. All data are synthetic."""

import tempfile

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from matplotlib.figure import Figure
from mri_files import SPACING, as_image, lesion, save
from PIL import Image
from slide_files import RECIPE, mosaic, write_pyramid, write_tiles
from tables import QUICK, table_cohort

import gleason

PLAN = " ".join(["bbb333"] * 4 + ["333344"] * 4)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return gleason.train(write_tiles(tmp_path_factory.mktemp("tiles")), recipe=gleason.Recipe(**RECIPE), **QUICK)


def chances(table):
    return table.filter(regex="^p_").to_numpy(float)


def test_arrays_get_the_answers_of_their_files_and_leave_nothing_behind(model, tmp_path, monkeypatch):
    tile, slide = mosaic("4"), mosaic(PLAN)
    Image.fromarray(tile).save(tmp_path / "tile.png")
    files = model.grade(tmp_path / "tile.png", write_pyramid(tmp_path / "slide.tiff", slide), mpp=1.0, **QUICK)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    arrays = model.grade([tile, slide], mpp=1.0, cache=scratch, **QUICK)
    assert arrays["predicted"].tolist() == files["predicted"].tolist() == ["G4", "3+4"]
    np.testing.assert_allclose(chances(arrays), chances(files))
    assert arrays["case"].tolist() == ["array 1", "array 2"] and "image" not in arrays
    stacked = model.grade(np.stack([tile, tile]), Image.fromarray(tile), mpp=1.0, out=tmp_path / "out", **QUICK)
    assert stacked["predicted"].tolist() == ["G4"] * 3 and "image/jpeg" in (tmp_path / "out/report.html").read_text()
    assert not list(scratch.iterdir())


def test_a_slides_result_holds_its_map_where_the_patterns_lie(model):
    rgb = mosaic(PLAN)
    slide = model.grade_slide(rgb, mpp=1.0, **QUICK)
    assert slide.summary["predicted"] == "3+4" == slide.cores.loc[1, "predicted"]
    at = np.array([[0.1, 0.1], [0.1, 0.8], [0.9, 0.9]]) * rgb.shape[:2] // slide.cell_px
    assert [slide.classes[slide.map[row, column]] for row, column in at.astype(int)] == ["benign", "G3", "G4"]
    assert slide.tissue_mask.mean() * slide.map.size * slide.cell_um**2 == pytest.approx(rgb[..., 0].size, rel=0.1)
    assert slide.probabilities.shape == (*slide.map.shape, len(slide.classes))
    np.testing.assert_allclose(chances(slide.tiles).sum(axis=1), 1, atol=1e-4)
    axes = slide.plot_map(Figure().subplots())
    assert [text.get_text() for text in axes.get_legend().get_texts()][:3] == ["benign", "G3", "G4"]
    assert "3+4" in slide._repr_html_() and "<img" in slide._repr_html_()
    with pytest.raises(gleason.InputError, match="array 1 was not graded"):
        model.grade_slide(np.full_like(rgb, 255), mpp=1.0, **QUICK)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (np.ones((64, 64, 3)), {"mpp": 1}, r"float64 of shape \(64, 64, 3\).*uint8 RGB"),
        (np.ones((3, 64, 64), np.uint8), {"mpp": 1}, "rows, columns, 3"),
        (np.ones((64, 64, 3), np.uint8), {}, "`mpp`"),
        (as_image(np.ones((4, 4, 3))), {"mpp": 1}, "takes uint8 RGB"),
        ([np.ones((64, 64, 3), np.uint8), "tile.png"], {"mpp": 1}, "no file or table beside them"),
        ("tile.png", {"mask": np.ones((4, 4, 4))}, "not with files"),
    ],
)
def test_what_is_no_image_is_refused(model, given, options, message):
    with pytest.raises(gleason.InputError, match=message):
        model.grade(given, **options)


@pytest.mark.slow
def test_mri_in_memory_gets_the_answer_of_its_files(tmp_path):
    (image, mask), rows = lesion(), []
    for number in range(8):
        t2, adc = (
            image + np.random.default_rng(number).normal(0, 20, image.shape),
            image - mask * (150 * (number % 2) + 9 * number),
        )
        paths = [
            str(save(tmp_path / f"{number}{name}.nii", each)) for name, each in zip("abc", (t2, adc, mask), strict=True)
        ]
        rows.append((number, f"GG{1 + number % 2}", *paths))
    manifest = pd.DataFrame(rows, columns=["patient", "label", "image_t2", "image_adc", "mask"])
    model = gleason.train(manifest, **QUICK)
    expected = chances(model.grade(manifest.tail(1), **QUICK))
    t2, adc, outline = map(sitk.ReadImage, paths)
    arrays = {"t2": sitk.GetArrayFromImage(t2), "ADC": sitk.GetArrayFromImage(adc)}
    for found in (
        model.grade([{"t2": t2, "adc": adc}], mask=[outline], **QUICK),
        model.grade(arrays, mask=mask > 0, spacing_mm=SPACING[::-1], **QUICK),
    ):
        np.testing.assert_allclose(chances(found), expected)
    with pytest.raises(gleason.InputError, match="spacing_mm"):
        model.grade(arrays, mask=mask)
    finer = arrays | {"ADC": arrays["ADC"].repeat(2, axis=1).repeat(2, axis=2)}  # the mask would lie beside the lesion
    with pytest.raises(gleason.InputError, match="one grid"):
        model.grade(finer, mask=mask, spacing_mm=SPACING[::-1])
    with pytest.raises(gleason.InputError, match="dict of t2, adc"):
        model.grade(t2, mask=outline)


def test_a_model_and_findings_show_themselves_safely(model):
    assert "Sensitivity" in model._repr_html_()
    axes = model.plot_sensitivity(Figure().subplots())
    assert list(axes.lines[0].get_ydata()) == [
        each.value for each in model.card.sensitivities["Unseen patients"].values()
    ]
    shown = gleason.check(table_cohort(6).replace("G3", "<b>G9"), **QUICK)._repr_html_()
    assert "&lt;b&gt;G9" in shown and "<b>G9" not in shown
