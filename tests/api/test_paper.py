"""From an evaluation to a paper: the analyses that can be asked for, and the files and plots that come of them."""

import json
import re
import subprocess
from xml.etree import ElementTree

import matplotlib.style
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score, roc_curve
from tables import QUICK, saved, table_cohort

import gleason
from gleason.cli import run
from gleason.report.writers.evaluation_tables import EVALUATION_FILES


def evaluate(cohort, **options):
    return gleason.evaluate(cohort, **{"features": "x"} | QUICK | options)


@pytest.fixture(scope="module")
def cohort():
    table = table_cohort(patients=48, effect=1.5)
    table = table.assign(age=50 + table.index // 2 % 30, A=table["label"], B=table["label"].shift(1).fillna("G3"))
    table.loc[:1, "label"], table.loc[2:3, "label"], table.loc[4:6, "noise"] = "", "G5", np.nan
    return table


@pytest.fixture(scope="module")
def result(cohort, tmp_path_factory):
    asked = {"by": "age", "readers": "A,B", "permutations": 3, "learning_curve": True, "sensitivity": 0.9}
    return evaluate(cohort, features="x,noise", classes="benign,G3,G4", out=tmp_path_factory.mktemp("paper"), **asked)


def test_the_verdict_leads_with_misses_and_false_alarms(result):
    rows = result.predictions
    missed = len(rows.query("label != 'benign' and predicted == 'benign'"))
    grave = len(rows.query("label == 'G4' and predicted != 'G4'"))
    alarms = len(rows.query("label == 'benign' and predicted != 'benign'"))
    counts = re.findall(r"(\d+) of (\d+) cases (with\w* [a-z ]*cancer)", result.verdict)
    assert counts == [
        (str(missed), "62", "with cancer"),
        (str(grave), "32", "with significant cancer"),
        (str(alarms), "30", "without cancer"),
    ]


def test_every_figure_and_table_is_a_file_that_was_announced(result):
    folder = result.report.parent
    written = {path.relative_to(folder).as_posix() for path in folder.rglob("[a-z]*.*")}
    assert written <= set(EVALUATION_FILES)
    names = {"roc", "calibration", "decision_curve", "subgroups", "readers", "permutations", "learning_curve"}
    for name in names | {"confusion"}:
        assert ElementTree.parse(folder / f"figures/{name}.svg").getroot().get("width") == "252pt"  # 89 mm
        pdf = (folder / f"figures/{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
    assert result.report.read_text().count("image/svg+xml") == len(list(folder.glob("figures/*.svg"))) - 1  # confusion
    for name, table in result.tables.items():
        assert pd.read_csv(folder / f"tables/{name}.csv").shape == table.shape
    assert json.loads((folder / "metrics.json").read_text()) == result.metrics


@pytest.mark.slow
def test_a_pdf_embeds_its_font_and_keeps_every_letter(cohort, tmp_path):
    evaluate(cohort.assign(site=cohort["site"].map({"north": "Zürich", "south": "Москва"})), out=tmp_path)
    pdf = tmp_path / "figures/subgroups.pdf"
    assert b"/FontFile2" in pdf.read_bytes()
    text = subprocess.check_output(["pdftotext", pdf, "-"], text=True, encoding="utf-8")
    assert all(words in text for words in ("site: Zürich", "site: Москва", "AUC for cancer"))


def test_the_flow_the_cohort_and_what_is_missing(result, cohort):
    assert result.tables["flow"]["count"].tolist() == [96, -2, -2, 92]
    assert result.tables["missing"][["feature", "missing", "of"]].to_numpy().tolist() == [["table__noise", 3, 92]]
    described = result.tables["cohort"].set_index("characteristic")
    assert described.loc["Patients"].tolist() == ["46", "15", "15", "16"]
    assert (
        float(described.loc["age, median (quartiles)", "G4"].split()[0])
        == cohort.query("label == 'G4'")["age"].median()
    )


def test_subgroups_of_a_measurement_are_its_thirds(result):
    rows, groups = result.predictions, result.metrics["by_age"]
    (name, young), *_ = groups.items()
    rows = rows[rows["age"].astype(float) <= float(name.removeprefix("up to "))]
    assert len(groups) == 3 and sum(of["cases"] for of in groups.values()) == 92
    expected = roc_auc_score(rows["label"] != "benign", 1 - rows["p_benign"])
    assert young["detection"]["cancer"]["roc_area"]["value"] == pytest.approx(expected)


def test_the_learning_curve_ends_at_the_evaluation_itself(result):
    points = result.metrics["learning_curve"]["points"]
    assert [round(point["training_patients"] / 36.8, 1) for point in points[2:]] == [
        0.5,
        pytest.approx(0.75, abs=0.051),
        1,
    ]
    assert points[-1]["roc_area"] == result.metrics["roc_area"]


def test_the_methods_tell_what_was_run_and_cite_only_that(result):
    plain = evaluate(table_cohort(30, labels=("benign", "G3")), split="site")
    for words in ("5-fold", "sensitivity of 0.9", "Ojala", "2 readers", "92 cases of 46 patients", "x and noise"):
        assert words in result.methods and words not in plain.methods
    assert "each of 2 sites" in plain.methods and "@" not in result.methods
    items = result.tables["tripod_ai"].set_index("item")
    assert len(items) == 52 and items.loc["17", "from"] == "author" and "5-fold" in items.loc["12a", "answer"]
    assert "clear" not in result.tables


def test_plots_return_the_axes_that_they_drew_on(result):
    for name in (name for name in dir(result) if name.startswith("plot_")):
        axes = Figure().subplots()
        assert getattr(result, name)(axes) is axes and axes.has_data()
    assert "missed" in result._repr_html_() and "<table" in result._repr_html_()


def test_a_binary_task_has_one_curve_and_compared_recipes_share_a_plot():
    cohort, table = table_cohort(30, effect=1), gleason.read_recipe("table")
    other = table.model_copy(update={"name": "other", "learner": {"kind": "logistic", "C": [1]}})
    both = evaluate(cohort, task="cancer", recipe=[table, other])
    for result, names in ((both, ["table", "other"]), (both.others[0], ["cancer"])):
        axes = result.plot_roc(Figure().subplots())
        assert [text.get_text().split(":")[0] for text in axes.get_legend().get_texts()] == names
    rows = both.others[0].predictions
    expected = roc_curve(rows["label"] == "cancer", rows["p_cancer"], drop_intermediate=False)[:2]
    np.testing.assert_allclose(axes.lines[0].get_data(), expected)
    with pytest.raises(gleason.InputError, match="learning_curve=True"):
        both.plot_learning_curve(axes)


@pytest.mark.slow
def test_permutations_agree_with_scikit_learn():
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import permutation_test_score

    cohort = table_cohort(80, rows_each=1, effect=1.5, labels=("benign", "G3"))
    ours = evaluate(cohort, permutations=19).metrics["permutations"]["roc_area"]
    model, truth = LogisticRegression(), cohort["label"] == "G3"
    _, null, p_value = permutation_test_score(model, cohort[["x"]], truth, scoring="roc_auc", n_permutations=19)
    assert ours["p_value"] == p_value == 1 / 20
    assert ours["mean"] == pytest.approx(null.mean(), abs=0.06) and 0.5 < np.std(ours["shuffled"]) / null.std() < 1.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "agge"}, "--by: .* no column 'agge'.*age"),
        ({"by": "patient"}, "no subgroup"),
        ({"readers": "A,site"}, "column 'site'.*no grade"),
        ({"readers": "A,B", "features": "x,B"}, "would learn from 'B'"),
        ({"permutations": -1}, "--permutations is -1"),
    ],
)
def test_what_cannot_be_analysed_is_refused(cohort, options, message):
    with pytest.raises(gleason.InputError, match=message):
        evaluate(cohort, **options)


def test_the_terminal_shows_a_table_with_the_auc(cohort, tmp_path, capsys):
    file = saved(cohort.rename(columns={"site": "center"}), tmp_path / "cohort.csv")
    words = ["--features", "x", "--label", "A", "--readers", "A,B", "--by", "center", "--task", "cancer", "--jobs", "1"]
    assert run(["evaluate", str(file), "--out", str(tmp_path / "out"), *words]) == 0
    area = json.loads((tmp_path / "out/metrics.json").read_text())["roc_area"]["value"]
    assert re.search(rf"^AUC +{area:.2f} \(", capsys.readouterr().out, re.M)
    assert "--readers A,B" in (tmp_path / "out/report.html").read_text()


def test_the_asked_sensitivity_holds_out_of_fold_on_real_patients(data):
    options = {"label": "case_csPCa", "features": "patient_age,psa,prostate_volume", "sensitivity": 0.9}
    found = evaluate(data / "mri/picai/marksheet.csv", **options).metrics["detection"]["significant"]
    assert found["sensitivity"]["low"] < 0.9 < found["sensitivity"]["high"] and found["specificity"]["low"] > 0.2


@pytest.mark.parametrize("name", ["answer", "p_G5", "plausible", "unfamiliarity", "cores"])
def test_a_column_named_like_an_answer_changes_no_figure_and_is_kept(name):
    plain = table_cohort(30, effect=1)
    plain.loc[0, "x"] = np.nan  # a case without an answer
    cells = ["benign", "G4"] * 30
    result, expected = evaluate(plain.assign(**{name: cells}), by=name), evaluate(plain.assign(kind=cells), by="kind")
    assert all(result.metrics[key] == expected.metrics[key] for key in ("detection", "per_class", "brier"))
    own = result.metrics["subgroups"][-1]
    assert result.predictions[own].tolist() == cells and result.metrics[f"by_{own}"] == expected.metrics["by_kind"]


def test_long_names_stay_apart_in_a_figure(cohort):
    names = {
        side: f"The University Medical Centre of the Eastern Province, Department of Urology, {side}"
        for side in ("north", "south")
    }
    labels = evaluate(cohort.replace({"site": names})).plot_subgroups(Figure().subplots()).get_yticklabels()
    assert ["north" in label.get_text() for label in labels] == [False, True, False]


def test_files_of_figures_ignore_the_notebooks_style(cohort, tmp_path):
    evaluate(cohort, out=tmp_path / "plain")
    with matplotlib.style.context("dark_background"):
        evaluate(cohort, out=tmp_path / "dark")
        assert matplotlib.rcParams["figure.facecolor"] == "black"
    assert len({(tmp_path / name / "figures/roc.pdf").read_bytes() for name in ("plain", "dark")}) == 1


def test_clear_does_not_credit_gleason_with_a_tables_features(cohort):
    table = cohort.rename(columns={"x": "original_glcm_Contrast"})
    items = evaluate(table, features="original_*,age").tables["clear"].set_index("item")
    assert items.loc["25", "from"] == "author" and items.loc["17", "answer"] == "The model used age."
