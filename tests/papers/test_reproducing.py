"""On synthetic phantoms, and on synthetic tables in which it is known where the signal lies."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

import gleason
from gleason.cli import run
from gleason.histology import phantoms as histology_phantoms
from gleason.histology.modality import HistologyModality
from gleason.mri import phantoms as mri_phantoms
from gleason.papers import radiomics_forest, shearlet_mkl

QUICK = {"jobs": 1, "quiet": True}
RADIOMIC = [f"image__original_{name}" for name in radiomics_forest.PUBLISHED["table1"].values()]


def synthetic(names, classes, patients, rows_each, fingerprint=0.0, planted=()):
    """Noise, plus `fingerprint` times each patient's own offset, plus the class in the columns that start so."""
    random = np.random.default_rng(0)
    patient = np.arange(patients).repeat(rows_each)
    grade = patient % len(classes)
    values = random.normal(size=(len(patient), len(names)))
    values += fingerprint * random.normal(size=(patients, len(names)))[patient]
    values[:, [name.startswith(planted) for name in names]] += 20 * grade[:, None]
    known = {"case": [f"c{n}" for n in range(len(patient))], "patient": [f"p{n}" for n in patient]}
    return pd.concat(
        [pd.DataFrame(known | {"label": np.take(classes, grade)}), pd.DataFrame(values, None, names)], axis=1
    )


def histology_names():
    return list(HistologyModality(shearlet_mkl.as_published(gleason.read_recipe("shearlet-mkl"))).names)


def shown(folder, table):
    """The text of a report's table, without its row headings."""
    page = (folder / "report.html").read_text(encoding="utf-8")
    body = re.search(rf'id="{table}">.*?<tbody>(.*?)</tbody>', page, re.S)[1]
    rows = [re.findall(r"<td.*?>(.*?)</td>", row, re.S) for row in body.split("</tr>")[:-1]]
    return [[html.unescape(re.sub(r"<.*?>", "", cell)).strip() for cell in row] for row in rows]


def numbers(cells):
    return [np.nan if word == "–" else float(word) for cell in cells for word in cell.replace("±", "").split()]


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    """The report on phantom tiles, one of which is missing."""
    folder = tmp_path_factory.mktemp("tiles")
    manifest = histology_phantoms.write_cohort(folder, patients=12)
    rows = pd.read_csv(manifest).groupby("patient").head(3)
    rows.to_csv(manifest, index=False)
    (folder / rows["image"].iloc[0]).unlink()
    words = f"--repeats 2 --c-values 6 --images 30 --jobs 1 --quiet --out {folder / 'out'}".split()
    assert run(["reproduce", "shearlet-mkl", str(manifest), *words]) == 3
    return folder / "out"


@pytest.fixture(scope="module")
def lesions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lesions")
    manifest = mri_phantoms.write_cohort(folder, patients=30)
    words = f"--repeats 1 --jobs 1 --quiet --out {folder / 'out'}".split()
    assert run(["reproduce", "radiomics-forest", str(manifest), *words]) == 0
    return folder / "out"


@pytest.mark.parametrize(("table", "rows"), {"table1": 16, "table2": 5, "table3": 1, "table4": 8, "table5": 7}.items())
def test_the_shearlet_report_shows_what_its_csv_files_hold(tiles, table, rows):
    written = pd.read_csv(tiles / f"{table}.csv", index_col="method")
    assert written.shape == (rows, 15)
    assert [numbers(row) for row in shown(tiles, table)] == written.to_numpy().tolist()


def test_the_shearlet_report_says_what_was_run_and_stands_alone(tiles):
    page = (tiles / "report.html").read_text(encoding="utf-8")
    for words in ("2 repeats", "draws 30 of the 35 images", "6 values of C", "1 case without a grade", "Our readings"):
        assert words in page
    assert page.count('alt="Nuclei by the hue rule"') == page.count('alt="Shearlet coefficients') == 4
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="(.*?)"', page))
    assert pd.read_csv(tiles / "table4.csv", index_col="method").loc["MKL", "published_accuracy"] == 94


def test_the_radiomics_report_shows_what_its_csv_files_hold(lesions):
    medians = pd.read_csv(lesions / "table1.csv").filter(like="median_")
    assert medians.shape == (18, 3)
    np.testing.assert_allclose([numbers(row) for row in shown(lesions, "table1")], medians, rtol=5e-3)
    passed = pd.read_csv(lesions / "table2.csv").filter(like="_passed")
    assert [[cell == "yes" for cell in row[2::3]] for row in shown(lesions, "table2")] == passed.to_numpy().tolist()
    assert passed["published_passed"].sum() == 15
    figures = pd.read_csv(lesions / "table3.csv").filter(regex="(rate|precision|recall|measure|area)$")
    assert figures.shape == (15, 15)
    np.testing.assert_array_equal([numbers(c.split()[0] for c in row) for row in shown(lesions, "table3")], figures)
    assert (lesions / "report.html").read_text(encoding="utf-8").count("before and after calibration") == 2


def test_the_phantom_lesions_darkening_is_found(lesions):
    assert pd.read_csv(lesions / "table2.csv", index_col="number").loc["F1", "patient_passed"]
    forest = pd.read_csv(lesions / "table3.csv", index_col=["algorithm", "class"]).loc["Random forest"]
    assert (forest.loc[["3+4", "4+4"], "patient_roc_area_low"] > 0.5).all()


@pytest.mark.parametrize(("report", "place"), [("tiles", "part"), ("lesions", "fold")])
def test_only_the_papers_protocol_parts_a_patient(report, place, request):
    splits = pd.read_csv(request.getfixturevalue(report) / "splits.csv")
    most = splits.groupby(["protocol", "repeat", "patient"])[place].nunique().groupby("protocol").max()
    assert most["patient"] == 1 < most["paper"]


def test_each_row_learns_from_its_own_features():
    planted = ("colour__green_", "shearlet__level4_", "gabor__")
    table = synthetic(histology_names(), ["benign", "GG1"], 100, 1, planted=planted)
    result = gleason.reproduce("shearlet-mkl", table, repeats=2, c_values=4, **QUICK)
    accuracy = pd.concat(result.tables.values()).groupby("method")["patient_accuracy"].first()
    found = set(accuracy.index[accuracy > 80]) - {"Polynomial kernel", "Product kernel"}
    levels = {f"Shearlet co-occurrence, {n} levels" for n in (4, 5)}
    assert found == {"Green", "All colour channels", *levels, "Gabor", "Gaussian kernel", "Average kernel", "MKL"}


def test_recognising_patients_pays_only_under_the_shearlet_papers_protocol():
    table = synthetic(histology_names(), ["G3", "G4"], 20, 5, fingerprint=3)
    result = gleason.reproduce("shearlet-mkl", table, repeats=3, c_values=4, **QUICK)
    mkl = result.tables["table4"].set_index("method").loc["MKL"]
    assert mkl["paper_accuracy"] > 90 and mkl["patient_accuracy"] < 70


@pytest.mark.slow
def test_recognising_patients_pays_only_under_the_radiomics_papers_protocol(tmp_path):
    table = synthetic(RADIOMIC, ["GG1", "GG5"], 60, 4, fingerprint=10)
    result = gleason.reproduce("radiomics-forest", table, repeats=1, out=tmp_path, **QUICK)
    forest = result.tables["table3"].query("algorithm == 'Random forest'")
    assert forest["paper_roc_area"].min() > 0.95 and forest["patient_roc_area"].max() < 0.75
    assert forest["published_recall"].isna().all()
    tests = result.tables["table2"].set_index("feature")
    assert tests["paper_passed"].sum() > 1 >= tests["patient_passed"].sum()
    means = table.groupby(["label", "patient"])[RADIOMIC].mean()
    expected = mannwhitneyu(means.loc["GG1"], means.loc["GG5"], method="asymptotic").pvalue
    np.testing.assert_allclose(tests.loc[RADIOMIC, "patient_mann_whitney"], expected)


@pytest.mark.parametrize(
    ("labels", "kept"),
    [
        ("3+3 3+4 4+3 4+4 3+5", "3+4 4+3 4+4"),
        ("GG1 GG2 GG3 GG4 GG5", "GG2 GG3 GG4"),
        ("3+4 GG3 4+4", "GG2 GG3 GG4"),
        ("benign GG2 GG3", ""),
    ],
)
def test_the_radiomics_papers_classes_are_kept_where_there_are_all_three(labels, kept):
    assert radiomics_forest.default_classes(labels.split()) == kept.split()


def test_a_tiny_cohort_with_a_rare_class_and_gaps_runs_and_says_what_it_lacks(tmp_path):
    table = synthetic(histology_names(), ["benign", "3+3", "4+5"], 4, 3)
    table.iloc[::2, 5::7] = np.nan
    notes = " ".join(gleason.reproduce("shearlet-mkl", table, repeats=3, c_values=2, out=tmp_path, **QUICK).notes)
    assert "tested but not trained on" in notes and "nothing was left for validation" in notes


def test_without_patients_it_stops_unless_told_to_split_by_image(tmp_path):
    table = synthetic(histology_names(), ["G3", "G4"], 30, 1).drop(columns="patient")
    with pytest.raises(gleason.InputError, match="--split image"):
        gleason.reproduce("shearlet-mkl", table, **QUICK)
    settings = {"split": "image", "repeats": 1, "images": 20, "c_values": 2}
    result = gleason.reproduce("shearlet-mkl", table, out=tmp_path, **settings, **QUICK)
    assert result.tables["table4"].filter(like="patient").empty
    assert "far too high" in result.notes[0] and "30 rows, 20 were taken at random" in result.notes[-1]
    assert "By patient" not in result.report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("recipe", "patients", "options", "message"),
    [
        ("shearlet", 8, "", "shearlet-mkl"),
        ("histology", 8, "", "no paper's recipe"),
        ("shearlet-mkl", 8, "--repeats 0", "--repeats is 0"),
        ("shearlet-mkl", 8, "--images 100000", "from 10 to 3,000"),
        ("shearlet-mkl", 8, "--classes G3", "only the class G3"),
        ("shearlet-mkl", 3, "", "only 3 patients"),
        ("radiomics-forest", 8, "--c-values 5", "--c-values belongs to"),
        ("radiomics-forest", 8, "", "none of the paper's features"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(recipe, patients, options, message, tmp_path, capsys):
    synthetic(histology_names(), ["G3", "G4"], patients, 2).to_csv(tmp_path / "t.csv", index=False)
    assert run(["reproduce", recipe, str(tmp_path / "t.csv"), "--out", str(tmp_path / "out"), *options.split()]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_cohort_or_recipe_of_the_wrong_kind_is_refused(tiles, lesions):
    with pytest.raises(gleason.InputError, match="takes H&E images"):
        gleason.reproduce("shearlet-mkl", lesions.parent / "manifest.csv")
    recipe = gleason.read_recipe("shearlet-mkl")
    shallow = recipe.model_copy(update={"features": recipe.features | {"shearlet": {"levels": 3}}})
    with pytest.raises(gleason.InputError, match="shearlet__level4_"):
        gleason.reproduce(shallow, tiles.parent / "manifest.csv")


def test_the_cohort_is_never_overwritten(tmp_path):
    synthetic(RADIOMIC, ["GG2", "GG3"], 8, 1).to_csv(tmp_path / "cases.csv", index=False)
    with pytest.raises(gleason.InputError, match="would be overwritten"):
        gleason.reproduce("radiomics-forest", tmp_path / "cases.csv", out=tmp_path)


@pytest.mark.slow
def test_workers_give_the_same_tables():
    table = synthetic(histology_names(), ["G3", "G4"], 20, 3, fingerprint=0.3)
    one, two = (gleason.reproduce("shearlet-mkl", table, repeats=3, c_values=5, jobs=n, quiet=True) for n in (1, 2))
    for name, expected in one.tables.items():
        pd.testing.assert_frame_equal(two.tables[name], expected)


@pytest.mark.slow
def test_real_lesions_are_at_chance_by_patient(data):
    result = gleason.reproduce("radiomics-forest", data / "mri/prostatex/outlines.csv", repeats=1, **QUICK)
    assert "cannot be told from chance" in result.summary
    assert "Left out 7 rows outside the classes GG2, GG3, GG4." in result.notes
