"""`train` and `evaluate` on synthetic slides."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import cohen_kappa_score
from slide_files import RECIPE, feature, mosaic, polygon, ring, write_pyramid, write_tiles

import gleason
from gleason.slides import instances

QUIET = {"jobs": 1, "quiet": True}
OPTIONS = {"recipe": gleason.Recipe(**RECIPE), **QUIET}
BANDS = {"benign": "bbbbbb", "3+3": "bbb333", "3+4": "b33344", "4+3": "b44433", "4+4": "bbb444"}


@pytest.fixture(scope="module")
def slides(tmp_path_factory):
    """Two slides of each of ten patients, each with its annotations in two formats."""
    folder, rows = tmp_path_factory.mktemp("slides"), []
    for number, (score, bands) in enumerate(list(BANDS.items()) * 4):
        write_pyramid(folder / f"{number}.tiff", mosaic(f"{bands} " * 3, number))
        values = np.array([[int(letter.replace("b", "1")) for letter in bands]] * 3, np.uint8)
        Image.fromarray(values.repeat(16, 0).repeat(16, 1)).save(folder / f"{number}.png")
        names = {"b": "Stroma", "3": "Gleason 3", "4": "Gleason 4"}
        regions = [feature(polygon(ring(64 * at, 0, 64 * at + 64, 192)), names[kind]) for at, kind in enumerate(bands)]
        (folder / f"{number}.geojson").write_text(json.dumps(regions))
        rows.append({"image": str(folder / f"{number}.tiff"), "patient": f"P{number % 10}", "label": score})
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    return write_tiles(tmp_path_factory.mktemp("tiles"), "b34")


def with_masks(slides, suffix):
    return slides.assign(mask=slides["image"].str.replace(".tiff", suffix), site="radboud")


def share_right(model, tiles):
    graded = model.grade(tiles, **QUIET)
    return (graded["predicted"] == graded["label"]).mean()


def test_scores_alone_teach_the_patterns(slides, tiles):
    model = gleason.train(slides, **OPTIONS)
    assert model.classes == ("benign", "G3", "G4") and share_right(model, tiles) > 0.9
    assert any("3+5" in note for note in model.notes) and model.training_cases["case"].nunique() == 20


@pytest.mark.parametrize("suffix", [".geojson", ".png"])
def test_annotations_alone_teach_them_too(slides, tiles, suffix):
    assert share_right(gleason.train(with_masks(slides, suffix).drop(columns="label"), **OPTIONS), tiles) == 1


def test_a_bad_annotation_fails_its_slide_alone_and_check_finds_it(slides, tmp_path):
    cohort = with_masks(slides, ".geojson")
    (tmp_path / "cut.geojson").write_text('{"type": "Featu')
    cohort.loc[1, "mask"] = str(tmp_path / "cut.geojson")
    cases = gleason.train(cohort, **OPTIONS).training_cases.drop_duplicates("case")
    (message,) = cases["message"][cases["status"] != "ok"]
    (error,) = gleason.check(cohort, **OPTIONS).errors
    assert "cut.geojson cannot be read" in message and "cut.geojson cannot be read" in error.message


def test_annotations_that_contradict_the_label_or_name_no_grade_are_told(slides, tmp_path):
    cohort = with_masks(slides, ".geojson")
    cohort.loc[[0, 1], "mask"] = cohort["mask"][[1, 0]].to_numpy()
    regions = [feature(polygon(ring(at, 0, at + 192, 192)), name) for at, name in [(0, "G3"), (192, "Fused")]]
    (tmp_path / "odd.geojson").write_text(json.dumps(regions))
    cohort.loc[2, "mask"] = str(tmp_path / "odd.geojson")
    model = gleason.train(cohort, **OPTIONS)
    (failure,) = model.training_cases["message"][model.training_cases["status"] != "ok"]
    assert "labelled benign, and 1.geojson marks G3" in failure
    notes = " ".join(model.notes)
    assert "1.tiff: no cancer is marked" in notes and "2.tiff: passed over regions that name no grade: Fused" in notes


def test_scores_without_a_benign_slide_are_refused(slides):
    with pytest.raises(gleason.InputError, match="no slide is benign"):
        gleason.train(slides[slides["label"] != "benign"], **OPTIONS)


def test_evaluate_gives_kappa_over_grade_groups_with_patients_held_out(slides, tmp_path):
    cohort = slides.copy()
    cohort.loc[1, "label"] = "4+5"  # wrong, so that the kappa is not simply 1
    cohort.loc[20] = [str(tmp_path / "gone.svs"), "P0", "3+3"]
    result = gleason.evaluate(cohort, out=tmp_path, **OPTIONS)
    rows = pd.read_csv(tmp_path / "predictions.csv")
    assert list(rows["status"]) == ["ok"] * 20 + ["failed"] and list(rows["label"]) == list(cohort["label"])
    rows = rows[:20]
    assert (rows.groupby("patient")["fold"].nunique() == 1).all() and (
        rows["predicted"] == slides["label"]
    ).mean() > 0.7
    groups = rows[["label", "predicted"]].map([*BANDS, "4+5"].index)
    for table, metrics in [
        (groups, result.metrics),
        (groups.groupby(rows["patient"]).max(), result.metrics["by_patient"]),
    ]:
        expected = cohen_kappa_score(table["label"], table["predicted"], labels=range(6), weights="quadratic")
        assert metrics["quadratic_kappa"]["value"] == pytest.approx(expected) and expected < 1
    assert "Quadratic kappa over benign and the five grade groups" in (tmp_path / "report.html").read_text()


def test_a_held_out_patient_changes_nothing_in_the_model_that_scores_their_fold(slides):
    """With other tissue in one slide, the rest of its fold get the same answers, and the other folds do not."""
    table = gleason.extract(slides, **OPTIONS)
    changed, features = table.copy(), table.filter(like="colour__").columns
    altered, sibling = slides["image"][[2, 12]]  # one patient's two slides
    changed.loc[changed["tile_of"] == altered, features] *= 0.5
    before, after = (gleason.evaluate(each, **QUIET).predictions.drop(altered) for each in (table, changed))
    fold = before["fold"][sibling]
    same = before["unfamiliarity"] == after["unfamiliarity"]
    assert list(same) == list(before["fold"] == fold)
    pd.testing.assert_frame_equal(before[same], after[same])


def test_labels_are_inferred_anew_without_the_patients_that_calibrate(slides, monkeypatch):
    seen, infer = [], instances.infer_tile_labels

    def watched(values, labels, known, bags, patients, seed):
        seen.append(set(patients))
        return infer(values, labels, known, bags, patients, seed)

    monkeypatch.setattr(instances, "infer_tile_labels", watched)
    gleason.train(slides, **OPTIONS)
    *folds, whole = seen
    assert sorted(patient for fold in folds for patient in whole - fold) == list(range(10))


def noise_slides(seed, count=24, side=5):
    """A table of tiles as `extract` writes it, whose features are noise that differs a little between slides."""
    rng, slide = np.random.default_rng(seed), np.arange(count).repeat(side**2)
    row, column = np.divmod(np.arange(len(slide)) % side**2, side)
    values = rng.normal(size=(len(slide), 12)) + 0.5 * rng.normal(size=(count, 12))[slide]
    labels = rng.permutation(np.resize(list(BANDS), count))
    texts = {"tile_of": slide, "patient": slide, "label": labels[slide], "tile_row": row, "tile_column": column}
    table = pd.DataFrame(values).add_prefix("noise__").assign(**texts, tile_core=1, tile_tissue="1 1 1 1")
    return table.assign(status="ok")


NOISE = {"recipe": gleason.Recipe(name="noise", modality="table", learner={"kind": "logistic", "C": [0.1]}), **QUIET}


@pytest.mark.parametrize("seed", range(5))
def test_noise_slides_with_random_scores_get_the_chance_warning(seed):
    assert any("could not be told from chance" in note for note in gleason.train(noise_slides(seed), **NOISE).notes)


def test_slides_that_teach_something_do_not(slides):
    assert not any("chance" in note for note in gleason.train(slides, **OPTIONS).notes)


def test_slides_get_the_warnings_that_tiles_do(slides):
    is_benign = slides["label"] == "benign"
    leaky = slides.drop(columns="patient").assign(site=is_benign.map({True: "A", False: "B"}), ward=slides["label"])
    model = gleason.train(leaky, features="ward", patient_pattern=r"^\d+", **OPTIONS)
    for warning in ("The site gives the label away", "'ward' gives every label away", "a patient of its own"):
        assert any(warning in note for note in model.notes), warning


@pytest.mark.parametrize(
    ("task", "classes"), [("cancer", ["benign", "cancer"]), ("significant", ["insignificant", "significant"])]
)
def test_the_other_tasks(slides, task, classes):
    metrics = gleason.evaluate(slides, task=task, **OPTIONS).metrics
    assert metrics["classes"] == classes and metrics["accuracy"]["value"] > 0.8


@pytest.mark.slow
def test_tiles_and_slides_test_each_other_and_mix(slides, tiles, tmp_path):
    on_slides = gleason.evaluate(tiles, test=slides, **OPTIONS)
    assert list(on_slides.predictions["predicted"]) == list(slides["label"])
    on_tiles = gleason.evaluate(slides, test=tiles, out=tmp_path, **OPTIONS).metrics
    assert on_tiles["classes"] == ["benign", "G3", "G4"] and on_tiles["accuracy"]["value"] > 0.9
    own = pd.read_csv(tiles).assign(image=lambda rows: [str(tiles.parent / name) for name in rows["image"]])
    mixed = gleason.evaluate(pd.concat([own, slides.assign(mpp=1)]), **OPTIONS)
    assert len(mixed.predictions) == 20 and any("36 images" in note for note in mixed.metrics["notes"])


@pytest.mark.slow
def test_a_table_of_tiles_stands_in_for_its_slides(slides, tmp_path):
    gleason.extract(slides, out=tmp_path / "features.csv", **OPTIONS)
    by_image = gleason.evaluate(tmp_path / "features.csv", split="image", **QUIET).predictions
    pd.testing.assert_frame_equal(
        by_image, gleason.evaluate(slides, split="image", **OPTIONS).predictions, check_like=True, check_dtype=False
    )
    assert len(by_image) == 20


@pytest.mark.slow
def test_slides_fuse_with_a_table_of_their_patients(slides):
    clinic = slides.drop_duplicates("patient")[["patient"]].assign(psa=range(10))
    recipes = [OPTIONS["recipe"], "table"]
    model = gleason.train([slides, clinic], features="psa", task="cancer", **OPTIONS | {"recipe": recipes})
    graded = model.grade(slides, clinic, **QUIET).set_index("patient")["predicted"]
    assert set(graded.index[graded == "benign"]) == {"P0", "P5"} and len(graded) == 10


@pytest.mark.slow
def test_the_real_biopsy_and_the_aperio_file(data, tmp_path):
    tiles = gleason.read_cohort(data / "histology/panda-tiles/manifest.csv")
    model = gleason.train(tiles[tiles["label"] != "G5"][::3], quiet=True)
    biopsy = data / "histology/slides/006f6aa35a78965c92fffd1fbd53a058"
    row = model.grade(f"{biopsy}.tiff", mask=f"{biopsy}_mask.tiff", out=tmp_path, **QUIET).iloc[0]
    assert row["grade_group"] and "GG3" in row["plausible"] and row["pct_cancer"] > 50
    assert pd.read_csv(tmp_path / "tiles.csv")["annotated"].mode()[0] == "G4" and row["agreement"] > 0.8
    row = model.grade(data / "histology/slides/cmu-1-small-region.svs", **QUIET).iloc[0]
    areas = row.filter(like="_mm2").drop(["cancer_mm2", "suspicious_mm2"])
    assert (row["scanned_mpp"], areas.sum()) == (0.499, pytest.approx(2220 * 2967 * 0.499**2 / 1e6))


@pytest.mark.slow
def test_slides_can_be_permuted_thinned_and_set_beside_a_reader(slides):
    asked = {"permutations": 1, "learning_curve": True, "readers": "A"}
    metrics = gleason.evaluate(slides.assign(A=slides["label"]), **asked, **OPTIONS).metrics
    assert metrics["permutations"]["roc_area"]["mean"] < metrics["roc_area"]["value"]
    assert metrics["readers"]["model_with_readers"]["value"] == pytest.approx(metrics["quadratic_kappa"]["value"])
    assert "too few patients" in metrics["findings"]["learning_curve"]  # no label has one to spare
