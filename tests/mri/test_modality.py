"""MRI input as people bring it, through `gleason.extract`."""

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from mri_files import SECRETS, as_image, lesion, save, save_rtstruct, save_series, square

import gleason
from gleason.core.case import Case
from gleason.core.errors import InputError
from gleason.mri import radiomics
from gleason.mri.geometry.alignment import outline_of
from gleason.mri.geometry.volume import Volume
from gleason.mri.modality import MriModality
from gleason.mri.normalisation import upright
from gleason.mri.perturbation import moved_outlines
from gleason.mri.picture import OUTLINE_RGB

IMAGE, MASK = lesion()
MEAN, VOLUME = "original_firstorder_Mean", "original_shape_VoxelVolume"
RECIPES = ["mri", "radiomics-forest"]


def recipe_with(name="mri", **group):
    recipe = gleason.read_recipe(name)
    return recipe.model_copy(update={"features": {"image": recipe.features["image"] | group}})


def features(row):
    return row.filter(like="__").to_numpy(float)


@pytest.fixture
def extract(tmp_path):
    """The table of one case, whose columns are arrays, SimpleITK images, paths or text."""
    names = (tmp_path / f"{number}.nii" for number in range(1000))

    def run(recipe="mri", params=None, own_groups=None, **columns):
        columns = (
            {"mask": MASK} | ({} if any(name.startswith("image") for name in columns) else {"image": IMAGE}) | columns
        )
        cells = {
            name: str(save(next(names), given) if isinstance(given, np.ndarray | sitk.Image) else given)
            for name, given in columns.items()
        }
        cohort = pd.DataFrame([cells])
        return gleason.extract(
            cohort, recipe=recipe, params=params, own_groups=own_groups, jobs=1, cache=False, quiet=True
        )

    return run


@pytest.fixture
def row(extract):
    def run(*arguments, **columns):
        (found,) = (each for _, each in extract(*arguments, **columns).iterrows())
        return found

    return run


def assert_same(found, expected, rtol=1e-6):
    assert (found["status"], expected["status"]) == ("ok", "ok"), found["message"]
    np.testing.assert_allclose(features(found), features(expected), rtol=rtol, atol=1e-9)


def assert_failed(found, *causes):
    assert found["status"] == "failed"
    for cause in causes:
        assert cause in found["message"]


def test_the_papers_recipe_gives_its_18_features_with_pyradiomics_defaults(row):
    found = row("radiomics-forest").filter(like="__")
    expected = radiomics(as_image(IMAGE), as_image(MASK))
    names = [MEAN, "original_glrlm_RunVariance", *(name for name in expected if "glszm" in name)]
    assert len(names) == 18
    assert found.to_dict() == {f"image__{name}": expected[name] for name in names}
    assert found[f"image__{MEAN}"] == pytest.approx(IMAGE[MASK > 0].mean())


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_same_voxels_give_the_same_features_however_the_mask_is_stored(row, recipe):
    mask, expected = as_image(MASK), row(recipe)
    finer = as_image(MASK.repeat(3, axis=2), spacing=(0.5 / 3, 0.5, 3), origin=(-0.5 / 3, 0, 0))
    for other in (
        as_image(MASK, origin=(0.001, -0.001, 0.001)),
        mask[20:50, 18:44, 2:9],
        sitk.Flip(mask, [True, False, True]),
        sitk.PermuteAxes(mask, (2, 0, 1)),
        finer,
        MASK * 255,
        MASK * 3,
        (MASK * 0.0039).astype(np.float32),
    ):
        assert_same(row(recipe, mask=other), expected)


@pytest.mark.parametrize("spacing", [(0.5, 0.5, 3), (0.7, 0.7, 3.6)])
def test_the_default_does_not_depend_on_the_order_of_axes_or_the_field_of_view(row, spacing):
    wide, mask = (as_image(each, spacing) for each in lesion(shape=(11, 100, 110)))
    expected = row(image=wide, mask=mask)
    for other in (sitk.Flip(wide, [True, True, False]), sitk.PermuteAxes(wide, (2, 0, 1)), wide[:90, :85, :]):
        assert_same(row(image=other, mask=mask), expected, rtol=1e-4)


@given(order=st.permutations(range(3)), flips=st.tuples(*[st.booleans()] * 3))
def test_upright_voxels_stay_where_they_were(order, flips):
    image, mask = (sitk.PermuteAxes(sitk.Flip(as_image(each), flips), order) for each in (IMAGE, MASK))
    volume = Volume.from_sitk(image)
    turned, outline = upright(volume, outline_of(Volume.from_sitk(mask), volume))
    np.testing.assert_array_equal(turned.array, IMAGE)
    np.testing.assert_array_equal(outline.as_mask().array, MASK)
    np.testing.assert_allclose(turned.affine, Volume.from_sitk(as_image(IMAGE)).affine, atol=1e-9)


@settings(max_examples=6)
@given(exponent=st.floats(-7, 5), offset=st.floats(-3000, 3000))
def test_the_default_does_not_depend_on_intensity_units(row, exponent, offset):
    assert_same(row(image=(IMAGE + offset) * 10**exponent), row())


@pytest.mark.parametrize("unit", [1e-3, 1e-6, 1e-12])
def test_adc_keeps_its_physical_value_in_whatever_unit_it_is_stored(row, unit):
    found = row(image_adc=(IMAGE * unit).astype(np.float32))
    assert_same(found, row(image_adc=IMAGE))
    assert found[f"image_adc__{MEAN}"] == pytest.approx(IMAGE[MASK > 0].mean())


def test_the_markers_of_a_lesion_worked_by_hand(row):
    z, y, x = np.indices((5, 60, 60))
    mask = ((z == 2) & (abs(y - 29.5) < 10) & (abs(x - 29.5) < 10)).astype(np.uint8)
    adc = np.where(mask, np.where(x < 25, 600.0, 900.0), 1500.0)
    adc[[1, 3]] = 3000  # the bladder, a slice away
    adc[2, :5] = 200  # muscle, 7.5 mm away
    bright = 100.0 * mask + x % 2
    found = row(image_adc=adc, image_t2=1000 - bright, image_b1400=bright + 5, mask=mask)
    assert found["image_adc__marker_adc_p10"] == 600
    assert found["image_adc__marker_adc_ratio"] == pytest.approx(600 / 1500)
    weights = np.exp(-((np.arange(17) * 0.5 / 2) ** 2) / 2)  # from the dark side's edge, as far as 4 sigmas
    assert found["image_adc__marker_adc_focus"] == pytest.approx(np.average(adc[2, 30, 20:37], weights=weights))
    assert found["image_t2__marker_volume_ml"] == pytest.approx(400 * 0.75 / 1000)
    assert found["image_b1400__marker_dwi_contrast"] == pytest.approx(100 * 2.563, rel=1e-3)
    assert found["image_t2__marker_t2_contrast"] == pytest.approx(-100 * 2.563, rel=1e-3)


@pytest.mark.parametrize("failed", [0, -32768, np.nan])
def test_failed_fits_are_no_tissue_and_leave_the_shape_whole(row, failed):
    adc, holes = IMAGE.astype(np.float32), np.random.default_rng(0).random(IMAGE.shape) < 0.3
    adc[holes] = failed
    found, tissue = row(image_adc=adc), IMAGE[(MASK > 0) & ~holes]
    assert found[f"image_adc__{MEAN}"] == pytest.approx(tissue.mean())
    assert found["image_adc__marker_adc_p10"] == pytest.approx(np.percentile(tissue, 10), abs=0.01)
    assert found.filter(like="shape").to_dict() == row(image_adc=IMAGE).filter(like="shape").to_dict()
    assert "% of the lesion on image_adc is padding or failed fits" in found["message"]
    assert_failed(row(image_adc=np.where(MASK, failed, IMAGE)), "only padding or failed fits")


@pytest.mark.parametrize("asked", [{"recipe": "radiomics-forest"}, {"recipe": recipe_with(zeros_missing=False)}])
def test_other_recipes_keep_zeros_as_values(row, asked):
    adc = IMAGE * (np.arange(72) % 3 > 0)
    assert row(image_adc=adc, **asked)[f"image_adc__{MEAN}"] == pytest.approx(adc[MASK > 0].mean())


def test_padding_is_no_part_of_the_surroundings_but_a_dark_voxel_is(row):
    padded = [as_image(np.pad(each, ((0, 0), (0, 30), (0, 30)))) for each in (IMAGE, MASK)]
    assert_same(row(image=padded[0], mask=padded[1]), row())
    image = IMAGE.copy()
    image[5, 30, 34] = 0
    assert row(image=image)["image__original_firstorder_Minimum"] < row()["image__original_firstorder_Minimum"]


def test_an_adc_map_in_no_usual_unit_is_noted(row):
    assert row(image_adc=IMAGE)["message"] == ""
    assert "reads as 120 µm²/s" in row(image_adc=IMAGE / 10)["message"]


def test_check_finds_what_would_fail_and_counts_regions(tmp_path):
    modality = MriModality(gleason.read_recipe("radiomics-forest").with_input(rows="slice"))

    def check(image, mask):
        return modality.check(Case("a", {"": save(tmp_path / "i.nii", image)}, save(tmp_path / "m.nii", mask)))

    two = MASK.copy()
    two[0, 0, 0] = 2
    assert check(IMAGE, MASK) == []
    assert [remark[:22] for remark in check(IMAGE, two)] == ["the mask has 2 regions", "roi 2: The lesion has "]
    with pytest.raises(InputError, match="binWidth 25"):
        check(IMAGE * 1e-6, MASK)


def test_t2_is_normalised_where_adc_is_not(row):
    plain, doubled = (row(image_t2=IMAGE * gain, image_adc=IMAGE * gain) for gain in (1, 2))
    assert doubled[f"image_t2__{MEAN}"] == pytest.approx(plain[f"image_t2__{MEAN}"])
    assert doubled[f"image_adc__{MEAN}"] == pytest.approx(2 * plain[f"image_adc__{MEAN}"])


def test_t2_is_measured_against_a_reference_region_which_gets_no_row(row):
    image, mask = IMAGE.copy(), MASK.copy()
    image[:2], mask[:2] = 400, 7
    found = row(recipe_with(reference=7), image=image, mask=mask)
    assert found[f"image__{MEAN}"] == pytest.approx(1000 * IMAGE[MASK > 0].mean() / 400)
    assert_failed(row(recipe_with(reference="muscle")), "no region or label 'muscle'")


def test_n4_removes_a_bias_field(row):
    z, y, x = np.indices((12, 64, 64))
    image = np.random.default_rng(0).normal(1000, 10, x.shape) * np.exp((x - 31.5) / 100)
    mask = ((abs(x - 50) < 8) & (abs(y - 30) < 8) & (abs(z - 6) < 3)).astype(np.uint8)
    case = {"image": as_image(image, (2, 2, 3)), "mask": as_image(mask, (2, 2, 3))}
    plain, corrected = (row(recipe_with("radiomics-forest", n4=n4), **case)[f"image__{MEAN}"] for n4 in (False, True))
    assert plain > 1190
    assert corrected == pytest.approx(1000, rel=0.02)


def test_each_sequence_is_measured_on_its_own_grid(row):
    coarse = as_image(np.indices((11, 16, 18))[2] * 100.0, spacing=(2, 2, 3), origin=(0.1, 0.1, 0))
    found = row("radiomics-forest", image_adc=coarse, image_t2=IMAGE)
    assert found[f"image_t2__{MEAN}"] == pytest.approx(IMAGE[MASK > 0].mean())
    assert found[f"image_adc__{MEAN}"] == pytest.approx(100 * np.nonzero(MASK[:, ::4, ::4])[2].mean())
    assert found.filter(like="__").index[0].startswith("image_t2__")


def test_a_lesion_between_the_voxels_of_a_coarse_sequence_takes_the_one_that_it_lies_in(row):
    mask = np.zeros_like(MASK)
    mask[5, 29, 33:35] = 1  # at x = 16.5 and 17, y = 14.5 mm
    coarse = np.arange(11 * 8 * 9.0).reshape(11, 8, 9) + 500
    found = row(image_t2=IMAGE, image_adc=as_image(coarse, (4, 4, 3)), mask=mask)
    assert found[f"image_adc__{MEAN}"] == coarse[5, 4, 4]
    assert "only 1 voxel on image_adc" in found["message"]


def test_a_recipe_may_treat_one_sequence_apart(row):
    recipe = recipe_with("radiomics-forest")
    own = {"image_adc": {"params": {"featureClass": {"firstorder": ["Median"]}}}}
    found = row(recipe.model_copy(update={"features": recipe.features | own}), image_t2=IMAGE, image_adc=IMAGE)
    assert list(found.filter(like="image_adc__").index) == ["image_adc__original_firstorder_Median"]
    assert len(found.filter(like="image_t2__")) == 18


def test_a_settled_recipe_stays_as_it_is_and_needs_its_sequences(row, tmp_path):
    cases = [Case("a", {"adc": tmp_path, "t2": tmp_path})]
    settled = MriModality(gleason.read_recipe("mri")).resolve(cases)
    assert MriModality(settled).resolve([Case("b", {"dwi": tmp_path})]) == settled
    assert_failed(row(settled, image_t2=IMAGE), "no image_adc", "image_t2, image_adc")


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_mask_that_does_not_belong_to_the_image_fails_with_the_cause(row, recipe):
    assert_failed(row(recipe, mask=as_image(MASK, origin=(0, 0, 63))), "lies 40 mm outside")
    assert_failed(row(recipe, mask=as_image(MASK, origin=(21, 0, 0))), "% of the mask lies outside")
    assert_failed(row(recipe, image=MASK, mask=IMAGE), "swapped")
    assert_failed(row(recipe, mask=IMAGE), "seems to be an image")
    assert_failed(row(recipe, mask=MASK * 0), "is empty")
    assert_failed(row(recipe, mask=""), "no mask", "--mask")


def test_a_mask_that_reaches_past_the_image_is_noted(row):
    found = row(mask=as_image(MASK[:, :, :50], origin=(16, 0, 0)))
    assert found["status"] == "ok"
    assert "past the image's edge" in found["message"]


def test_another_frame_of_reference_fails_unless_the_recipe_allows_it(row, tmp_path):
    save_series(tmp_path / "t2", IMAGE)
    save_series(tmp_path / "adc", IMAGE, 2, tags={"FrameOfReferenceUID": "1.2.3"})
    contours = save_rtstruct(tmp_path / "rs.dcm", {"a": [square(10.2, 10.2, 5, 15)]})
    trusting = gleason.read_recipe("mri").with_input(check_frames=False)
    for case in (
        {"image": tmp_path / "adc", "mask": contours},
        {"image_t2": tmp_path / "t2", "image_adc": tmp_path / "adc"},
    ):
        assert_failed(row(**case), "another DICOM frame of reference")
        assert row(trusting, **case)["status"] == "ok"


def test_an_all_ones_mask_is_the_whole_image(row):
    found = row(image=IMAGE[4:7, :20, :20], mask=np.ones((3, 20, 20), np.uint8))
    assert found[f"image__{VOLUME}"] == 3 * 20 * 20 * 0.75


def test_several_labels_get_a_row_each_unless_one_is_named(extract, row):
    mask = MASK * np.where(np.arange(72) < 34, 2, 5).astype(np.uint8)
    table = extract(mask=mask)
    assert list(table["roi"]) == ["2", "5"]
    assert list(table[f"image__{VOLUME}"]) == [0.75 * (mask == label).sum() for label in (2, 5)]
    assert_same(row(mask=mask, roi="5"), table.iloc[1])
    assert row(params={"label": 2}, mask=mask)[f"image__{VOLUME}"] == table[f"image__{VOLUME}"][0]
    assert row(params={"label": 2}, mask=mask, roi="5")[f"image__{VOLUME}"] == table[f"image__{VOLUME}"][1]
    assert_failed(row(mask=mask, roi="1"), "no region or label '1'", "2, 5")
    assert_failed(row(params={"label": 1}, mask=MASK * 3), "no region or label '1'", "labels are 3")


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("spacing", [(0.5, 0.5, 3), (0.2, 0.2, 3), (2, 2, 3)])
@pytest.mark.parametrize("part", [np.s_[5, 30, 34], np.s_[5, 30, 34:36], np.s_[4:6, 30, 34], np.s_[5, 25:35, 30:40]])
def test_a_tiny_or_flat_lesion_has_the_usual_columns_and_a_reason_for_empty_ones(row, recipe, spacing, part):
    mask = np.zeros_like(MASK)
    mask[part] = 1
    found = row(recipe, image=as_image(IMAGE, spacing), mask=as_image(mask, spacing))
    assert found["status"] == "ok", found["message"]
    assert len(features(found)) == {"mri": 109, "radiomics-forest": 18}[recipe]
    assert np.isfinite(found[f"image__{MEAN}"])
    assert np.isnan(features(found)).any() == ("are empty" in found["message"])
    assert (mask.sum() < 3) == (f"only {mask.sum()} voxel" in found["message"])


def test_a_range_under_one_bin_fails_naming_the_width(row):
    assert_failed(row(params={"binWidth": 5}, image=IMAGE * 1e-6), "binWidth 5")
    assert_failed(row("radiomics-forest", image=IMAGE * 1e-6), "binWidth 25")


@pytest.mark.parametrize("recipe", RECIPES)
def test_nan_counts_only_within_the_lesion(row, recipe):
    image, mask = lesion(shape=(11, 64, 110))
    expected = row(recipe, image=image, mask=mask)
    image[:, :, 100:] = np.nan
    assert_same(row(recipe, image=image, mask=mask), expected)
    image[0, 0, 0] = np.inf
    assert row(recipe, image=image, mask=mask)[f"image__{MEAN}"] == pytest.approx(expected[f"image__{MEAN}"], rel=1e-3)
    image[5, 30, 34] = np.nan
    assert_failed(row(recipe, image=image, mask=mask), "NaN or infinite in 1 of")


def test_100000_grey_levels_are_refused_by_name_and_do_not_trouble_the_default(row):
    image = IMAGE * 3000
    assert_failed(row("radiomics-forest", image=image), "grey levels", "binWidth")
    assert_same(row(image=image), row())


@pytest.mark.parametrize("recipe", RECIPES)
def test_singleton_axes_are_dropped_and_other_layouts_explained(row, recipe):
    image = as_image(IMAGE)
    assert_same(row(recipe, image=sitk.JoinSeries([image])), row(recipe))
    assert_failed(row(recipe, image=sitk.JoinSeries([image, image])), "4D")
    assert_failed(row(recipe, image=sitk.Compose([as_image(MASK)] * 3)), "RGB")
    assert_failed(row(recipe, image=image[:, :, 5], mask=as_image(MASK)[:, :, 5]), "2D image")


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"params": {"setting": {"binWidht": 5}}}, "Did you mean 'binWidth'"),
        ({"params": {"imageType": {"LBP3D": {}}}}, "'LBP3D' is not supported"),
        ({"recipe": recipe_with(harmonize=True)}, "Did you mean 'harmonise'"),
        ({"recipe": recipe_with(params={"normalize": True})}, "both normalise"),
        ({"recipe": recipe_with("radiomics-forest", reference="muscle")}, "only with `harmonise"),
        ({"recipe": gleason.read_recipe("mri").with_input(rows="slices")}, "'lesion' or 'slice'"),
        ({"own_groups": {"image": dict}}, "already has"),
    ],
)
def test_a_wrong_setting_is_refused_before_any_file_is_read(extract, asked, message):
    with pytest.raises(InputError, match=message):
        extract(image="absent.nii", **asked)


def test_params_give_pyradiomics_values_under_either_recipe(row):
    params = {"setting": {"normalize": True, "normalizeScale": 100, "binWidth": 5, "resampledPixelSpacing": [1, 1, 1]}}
    expected = {f"image__{name}": value for name, value in radiomics(as_image(IMAGE), as_image(MASK), params).items()}
    assert row(params=params).filter(like="__").to_dict() == expected
    paper = row("radiomics-forest", params=params).filter(like="__").to_dict()
    assert len(paper) == 18
    assert paper.items() <= expected.items()


def test_the_columns_depend_on_the_settings_alone(extract):
    params = {"imageType": {"Original": {}, "LoG": {"sigma": [2.0]}}, "featureClass": {"firstorder": ["Mean"]}}
    expected = [f"image__{MEAN}", "image__log-sigma-2-0-mm-3D_firstorder_Mean"]
    for case in ({}, {"image": IMAGE[4:6], "mask": MASK[4:6]}, {"mask": MASK * 0}, {"mask": "absent.nii"}):
        assert list(extract(params=params, **case).filter(like="__")) == expected


def test_pyradiomics_batch_file_is_a_cohort(tmp_path):
    mask = MASK * np.where(np.arange(72) < 34, 1, 2).astype(np.uint8)
    save(tmp_path / "i.nrrd", IMAGE), save(tmp_path / "m.nrrd", mask)
    (tmp_path / "batch.csv").write_text("ID,Image,Mask,Label\na,i.nrrd,m.nrrd,2\nb,i.nrrd,m.nrrd,1\n")
    table = gleason.extract(tmp_path / "batch.csv", params={"binWidth": 25}, jobs=1, quiet=True)
    assert list(table[f"image__{MEAN}"]) == pytest.approx([IMAGE[mask == label].mean() for label in (2, 1)])


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_a_row_per_slice(extract, order):
    recipe = gleason.read_recipe("radiomics-forest").with_input(rows="slice")
    table = extract(recipe, image=sitk.PermuteAxes(as_image(IMAGE), order))
    assert list(table["slice"]) == ["4", "5", "6", "7", "8"]
    assert list(table[f"image__{MEAN}"]) == pytest.approx([IMAGE[z][MASK[z] > 0].mean() for z in range(3, 8)])


def test_ones_own_group_is_given_each_sequence_with_the_mask_on_its_grid(row):
    def mean(image, mask):
        return {"mean": sitk.GetArrayFromImage(image)[sitk.GetArrayFromImage(mask) == 1].mean()}

    case = {"image_t2": IMAGE, "image_adc": as_image(IMAGE)[::2, ::2, :], "own_groups": {"mine": mean}}
    found = row(**case)
    assert found["mine_t2__mean"] == pytest.approx(IMAGE[MASK > 0].mean())
    assert found["mine_adc__mean"] == pytest.approx(IMAGE[:, ::2, ::2][MASK[:, ::2, ::2] > 0].mean())
    assert_failed(row(own_groups={"mine": lambda *_: 1.0}), "must return {name: number}")


def test_outlines_are_moved_by_one_voxel_within_their_slices():
    from scipy.ndimage import binary_dilation, binary_erosion

    mask = MASK[:, :, :42].astype(bool)  # it touches the image's edge
    volume = Volume.from_sitk(as_image(mask.view(np.uint8)))
    cross = np.array([[[0, 1, 0], [1, 1, 1], [0, 1, 0]]])
    padded = np.pad(mask, 1)
    expected = [np.roll(padded, step, axis)[1:-1, 1:-1, 1:-1] for axis in (1, 2) for step in (-1, 1)]
    expected += [binary_dilation(mask, cross), binary_erosion(mask, cross)]
    np.testing.assert_array_equal(
        [each.as_mask().array for each in moved_outlines(outline_of(volume, volume))], expected
    )


def test_selecting_stable_features_adds_their_wobble(row):
    recipe = gleason.read_recipe("radiomics-forest").model_copy(update={"selection": ({"kind": "stable"},)})
    volume = Volume.from_sitk(as_image(MASK))
    means = np.array([IMAGE[each.as_mask().array].mean() for each in moved_outlines(outline_of(volume, volume))])
    expected = np.sqrt(np.mean((means - IMAGE[MASK > 0].mean()) ** 2))
    assert row(recipe)[f"wobble__image__{MEAN}"] == pytest.approx(expected)


def test_the_outline_is_drawn_around_the_lesion_on_its_slice(tmp_path):
    image = np.where(MASK, 0, IMAGE)
    case = Case("a", {"": save(tmp_path / "i.nii", image)}, save(tmp_path / "m.nii", MASK))
    modality = MriModality(gleason.read_recipe("mri"))
    for part, z in (({}, 5), ({"slice": "4"}, 3)):
        (picture,) = modality.draw(case, part)
        rows, columns = np.nonzero((picture.rgb == OUTLINE_RGB).all(axis=2))
        y, x = np.nonzero(MASK[z])
        assert picture.rgb.shape == (640, 720, 3)
        expected = 10 * np.array([y.min(), y.max() + 1, x.min(), x.max() + 1])
        np.testing.assert_allclose([rows.min(), rows.max(), columns.min(), columns.max()], expected, atol=1)
        assert picture.rgb[int(rows.mean()), int(columns.mean())].max() == 0


def test_a_lesion_is_shown_on_every_sequence_with_its_volume_and_adc(tmp_path):
    """The recipe measures T2 alone, and the ADC map is in mm²/s."""
    t2, mask = save(tmp_path / "t2.nii", IMAGE), save(tmp_path / "m.nii", MASK)
    adc = save(tmp_path / "adc.nii", np.where(MASK, 0.00075, 0.0014).astype(np.float32))
    modality = MriModality(recipe_with(sequence="t2"))
    first, second = modality.draw(Case("a", {"t2": t2, "adc": adc}, mask), {})
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.Execute(sitk.ReadImage(mask, sitk.sitkUInt8))
    assert float(first.measures["Volume"].removesuffix(" ml")) == pytest.approx(shapes.GetPhysicalSize(1) / 1000, 0.02)
    assert second.caption.startswith("ADC") and second.measures["Median ADC"] == "750 µm²/s"


def test_a_series_and_a_b_value_are_chosen_by_the_cohort_or_the_recipe(row, tmp_path):
    save_series(tmp_path / "exam", IMAGE, 3)
    for b_value in (50, 800):
        save_series(tmp_path / "exam", IMAGE + b_value, 6, prefix=f"b{b_value}", tags={"DiffusionBValue": b_value})
    exam, mean = tmp_path / "exam", IMAGE[MASK > 0].mean()
    found = row("radiomics-forest", image_t2=exam, series_t2="3", image_dwi=exam, series_dwi="b=800")
    assert (found[f"image_t2__{MEAN}"], found[f"image_dwi__{MEAN}"]) == pytest.approx((mean, mean + 800))
    found = row(recipe_with("radiomics-forest", series="b=50"), image=exam, series="6")
    assert found[f"image__{MEAN}"] == pytest.approx(mean + 50)
    assert_failed(row(image=exam), "'3' (", "'6 b=50' (", "'6 b=800' (")


@pytest.mark.parametrize("fault", ["none", "gap", "cut", "cut in the name", "two masks", "wrong roi"])
def test_files_named_after_the_patient_do_not_give_the_name_away(extract, tmp_path, fault):
    exam = tmp_path / "exam"
    paths = save_series(exam / "QUILLFEATHER_ZEBEDEE_20200405", IMAGE, prefix="QUILLFEATHER_ZEBEDEE.MR.")
    structures = {name: [square(10.2, 10.2, 5, 15)] for name in ("GTV Quillfeather", "MRN-8675309 gland")}
    save_rtstruct(exam / "RS.MRN-8675309.dcm", structures)
    content = paths[3].read_bytes()
    if fault == "gap":
        paths[3].unlink()
    elif fault.startswith("cut"):
        paths[3].write_bytes(content[: -20 if fault == "cut" else content.index(b"feather")])
    elif fault == "two masks":
        save_rtstruct(exam / "RS.Zebedee.dcm", structures)
    table = extract(image=exam, mask=exam, roi="CTV" * (fault == "wrong roi"))
    assert set(table["status"]) == {"ok" if fault == "none" else "failed"}
    written = table.to_csv() + str(table.attrs) + str(gleason.check(exam, jobs=1, quiet=True))
    assert [secret for secret in SECRETS if secret.lower() in written.lower()] == []


def test_the_real_exams_t2_and_adc_come_straight_from_their_folders(data, row):
    exam = data / "mri/dicom-prostatex"
    case = {"image_t2": exam / "t2", "image_adc": exam / "adc", "mask": exam / "lesion.nii.gz"}
    paper, default = row("radiomics-forest", **case), row(**case)
    for sequence in ("t2", "adc"):
        image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(exam / sequence)))
        mask = sitk.Resample(sitk.ReadImage(case["mask"]), image, interpolator=sitk.sitkNearestNeighbor)
        mean = sitk.GetArrayFromImage(image)[sitk.GetArrayFromImage(mask) == 3].mean()
        assert paper[f"image_{sequence}__{MEAN}"] == pytest.approx(mean)
    assert default[f"image_adc__{MEAN}"] == pytest.approx(mean, rel=0.03)
    assert np.isfinite(features(default)).sum() == 220
    assert_failed(row(image=exam / "hbv_missing_slice", mask=case["mask"]), "gap of 6 mm", "1 slice is missing")


def test_the_real_segs_segments_get_a_row_each(data, extract):
    table = extract(image_adc=data / "mri/dicom-seg/adc", mask=data / "mri/dicom-seg/seg")
    assert list(table["roi"]) == ["Normal", "Peripheral zone of the prostate", "Lesion", "Prostate"]
    adc = table.set_index("roi")[f"image_adc__{MEAN}"]
    assert 500 < adc["Lesion"] < adc["Normal"] < 2500


def test_the_real_rtstruct_slicer_and_multi_frame_files_are_measured(data, row, extract):
    folder = data / "mri/dicom-rtstruct"
    converted = row(image=folder / "MR_T1_image.nii.gz", mask=folder / "MR_T1_mask.nii.gz")
    direct = row(image=folder / "dicom/image", mask=folder / "dicom/mask", roi="GTV_Mass_MR_T1")
    for name in (MEAN, VOLUME, "original_glcm_Contrast"):
        assert direct[f"image__{name}"] == pytest.approx(converted[f"image__{name}"], rel=0.02)

    folder = data / "mri/slicer-seg/data"
    case = {"image": folder / "CTChest4.nrrd", "mask": folder / "SegmentationOverlapping.seg.nrrd"}
    table = extract(params={"featureClass": {"firstorder": ["Mean"]}}, **case).set_index("roi")
    layers, voxels = (sitk.GetArrayFromImage(sitk.ReadImage(case[name])) for name in ("mask", "image"))
    assert len(table) == 8
    assert table[f"image__{MEAN}"]["overlapping sphere"] == pytest.approx(voxels[layers[..., 1] == 1].mean())

    folder = data / "mri/dicom-enhanced"
    reference = sitk.ReadImage(folder / "Philips_WIP_B0_NS_801_e2_fieldmaphz.nii")
    mask = (reference > -np.inf)[20:40, 20:40, 10:14]
    direct = row("radiomics-forest", image=folder / "IM_0027_fMAP.dcm", series="volume=2", mask=mask)
    expected = sitk.GetArrayFromImage(reference[20:40, 20:40, 10:14]).mean()
    assert direct[f"image__{MEAN}"] == pytest.approx(expected, abs=0.01)


@pytest.mark.slow
def test_users_parameter_files_give_the_engines_values_on_the_real_exam(data, row):
    image, mask = data / "mri/dicom-prostatex/t2", data / "mri/dicom-prostatex/lesion.nii.gz"
    files = sorted((data / "reference/pyradiomics/params").glob("*.yaml"))
    assert len(files) == 4
    for params in files:
        found, expected = row(params=params, image=image, mask=mask, roi="3"), radiomics(image, mask, params, label=3)
        assert list(found.filter(like="__").index) == [f"image__{name}" for name in expected]
        np.testing.assert_allclose(features(found), list(expected.values()), rtol=1e-9)
