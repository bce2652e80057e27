"""The public data sets, in trees laid out as their downloads are."""

import shutil

import numpy as np
import pandas as pd
import pytest
from cohort_files import cases, read_text_table, save_tile
from mri_files import lesion, save

import gleason
from gleason.cli import run


def imported(layout, folder, out):
    return gleason.import_dataset(layout, folder, out, jobs=1, quiet=True)


def cells(manifest, *columns):
    cohort = gleason.read_cohort(manifest)
    assert all(path.is_file() for case in cases(cohort) for path in case.images.values())
    return cohort[list(columns)].to_numpy().tolist()


def test_sicapv2(tmp_path):
    root = tmp_path / "download" / "SICAPv2"
    (root / "partition" / "Test").mkdir(parents=True)
    pd.DataFrame({"slide_id": ["16B1", "16B2", "17B3"], "patient_id": [51, 51, 72]}).to_excel(
        root / "wsi_labels.xlsx", index=False
    )
    partitions = {
        "Train": [["16B1_Block_1.jpg", 1, 0, 0, 0, 0], ["16B2_Block_1.jpg", 0, 0, 1, 0, 1]],
        "Test": [["17B3_Block_1.jpg", 0, 0, 0, 1, 0], ["17B3_Block_2.jpg", 0, 1, 0, 0, 0]],
    }
    for name, rows in partitions.items():
        table = pd.DataFrame(rows, columns=["image_name", "NC", "G3", "G4", "G5", "G4C"])
        table.to_excel(root / "partition" / "Test" / f"{name}.xlsx", index=False)
    for seed, name in enumerate(["16B1_Block_1", "16B2_Block_1", "17B3_Block_1"]):
        save_tile(root / "images" / f"{name}.jpg", seed)
    result = imported("SICAPv2", tmp_path / "download", tmp_path / "work" / "m.csv")
    assert "Left out 1 tile whose" in str(result)
    assert cells(tmp_path / "work" / "m.csv", "patient", "label", "mpp") == [["51", "benign", "1"], ["51", "G4", "1"]]
    assert cells(tmp_path / "work" / "m-test.csv", "patient", "label") == [["72", "G5"]]


def test_sicapv2_real_workbooks_keep_patients_apart(tmp_path, data):
    shutil.copytree(
        data / "histology" / "sicapv2", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.jpg")
    )
    workbooks = [
        pd.read_excel(tmp_path / f"partition/Test/{name}.xlsx", engine="openpyxl") for name in ("Train", "Test")
    ]
    (tmp_path / "images").chmod(0o700)
    for name in pd.concat(workbooks)["image_name"][::10]:
        (tmp_path / "images" / name).touch()
    tmp_path.chmod(0o700)
    train, test = map(read_text_table, imported("sicapv2", tmp_path, tmp_path / "m.csv").manifests)
    assert train["label"].value_counts().to_dict() == (
        workbooks[0][::10][["NC", "G3", "G4", "G5"]].sum().rename({"NC": "benign"}).to_dict()
    )
    assert len(test) > 200 and not set(train["patient"]) & set(test["patient"])


def test_panda(tmp_path, capsys):
    (tmp_path / "train.csv").write_text(
        "image_id,data_provider,isup_grade,gleason_score\n"
        "00e1,karolinska,0,0+0\n0b2,radboud,0,negative\n0c3,radboud,3,4+3\n0d4,radboud,1,3+3\n"
    )
    for name in ("train_images/00e1", "train_images/0b2", "train_images/0c3", "train_label_masks/0c3_mask"):
        save_tile(tmp_path / f"{name}.tiff", 0)
    assert run(["import", "panda", str(tmp_path), "--out", str(tmp_path / "m.csv")]) == 0
    assert "names no patients" in capsys.readouterr().out
    assert cells(tmp_path / "m.csv", "patient", "label", "site", "mask") == [
        ["00e1", "benign", "karolinska", ""],
        ["0b2", "benign", "radboud", ""],
        ["0c3", "4+3", "radboud", "train_label_masks/0c3_mask.tiff"],
    ]
    with pytest.raises(gleason.InputError, match="part of the download"):
        imported("panda", tmp_path, tmp_path / "train.csv")


def picai_tree(folder, exams):
    """`exams` gives the values in each exam's mask, or None where it has no mask."""
    masks = folder / "picai_labels" / "csPCa_lesion_delineations" / "human_expert" / "resampled"
    masks.mkdir(parents=True)
    for seed, (exam, values) in enumerate(exams.items()):
        (images := folder / "images" / f"fold{seed % 2}" / exam.partition("_")[0]).mkdir(parents=True, exist_ok=True)
        for number, sequence in enumerate(("t2w", "adc", "hbv")):
            image, mask = lesion(3 * seed + number)
            save(images / f"{exam}_{sequence}.mha", image.astype(np.int16))
        if values is not None:
            shifted = [value * np.roll(mask, 20 * position, axis=1) for position, value in enumerate(values)]
            save(masks / f"{exam}.nii.gz", sum(shifted, 0 * mask))
    (sheets := folder / "picai_labels" / "clinical_information").mkdir()
    return sheets / "marksheet.csv"


def test_picai_gives_each_lesion_its_own_grade_and_no_column_that_tells_it(tmp_path):
    picai_tree(tmp_path, {"1_10": [], "2_20": [2, 4], "2_21": [3], "3_30": None}).write_text(
        "patient_id,study_id,mri_date,patient_age,psa,lesion_GS,case_ISUP,case_csPCa,center\n"
        '1,10,2019-07-02,73,7.7,0+0,0,NO,PCNN\n2,20,2016-05-27,64,,"3+4,4+4",4,YES,RUMC\n'
        "2,21,2017-05-27,65,9,4+3,3,YES,RUMC\n3,30,2016-01-01,60,5,3+4,2,YES,ZGT\n4,40,2016-01-01,60,5,,0,NO,ZGT\n"
    )
    result = imported("PI-CAI", tmp_path, manifest := tmp_path / "m.csv")
    assert len(result.notes) == 3
    assert cells(manifest, "patient", "label", "roi", "site", "psa") == [
        ["2", "GG2", "2", "RUMC", ""],
        ["2", "GG4", "4", "RUMC", ""],
        ["2", "GG3", "3", "RUMC", "9"],
    ]
    assert not {"lesion_GS", "case_ISUP", "case_csPCa", "mri_date"} & set(read_text_table(manifest))
    assert not gleason.check(manifest, jobs=1, quiet=True).errors


def test_picai_binary_masks_take_the_grade_of_the_exam(tmp_path):
    picai_tree(tmp_path, {"1_10": [1]}).write_text("patient_id,study_id,case_ISUP\n1,10,3\n")
    (mask,) = tmp_path.rglob("*.nii.gz")
    (later := mask.parent.with_name("Pooch25")).mkdir()
    mask.rename(later / mask.name)
    assert "the exam's highest" in str(imported("picai", tmp_path, tmp_path / "m.csv"))
    assert cells(tmp_path / "m.csv", "label", "roi") == [["GG3", ""]]


def test_picai_real_marksheet(tmp_path, data):
    sheet = pd.read_csv(data / "mri" / "picai" / "marksheet.csv", dtype=str)
    exam = sheet[sheet["lesion_ISUP"] == "3"].iloc[0]
    shutil.copy(data / "mri/picai/marksheet.csv", picai_tree(tmp_path, {f"{exam.patient_id}_{exam.study_id}": [3]}))
    assert "Left out 1,499 exams" in str(imported("picai", tmp_path, tmp_path / "m.csv"))
    assert cells(tmp_path / "m.csv", "patient", "label", "site") == [[exam.patient_id, "GG3", exam.center]]


@pytest.mark.parametrize(("layout", "message"), [("pand", "Did you mean 'panda'"), ("picai", "holds no marksheet")])
def test_a_wrong_layout_or_folder_is_named(tmp_path, layout, message):
    with pytest.raises(gleason.InputError, match=message):
        imported(layout, tmp_path, tmp_path / "m.csv")
    assert not list(tmp_path.iterdir())
