"""PI-CAI (Saha et al. 2024)."""

import os
from pathlib import Path

from gleason.cohort.importers import Found, LabelsIn, first_file, label_of, records_of, search
from gleason.core.errors import plural

PICAI_SEQUENCES = {"image_t2": "t2w", "image_adc": "adc", "image_hbv": "hbv"}
PICAI_CLINICAL = ("patient_age", "psa", "psad", "prostate_volume")
PICAI_GROUPS = ("2", "3", "4", "5")  # a lesion's value in an expert's mask is its grade group


def read(folder: Path, labels_in: LabelsIn) -> Found:
    sheet = search(folder, "marksheet.csv")[0]
    masks = search(folder, "csPCa_lesion_delineations/human_expert/resampled")[0]
    later_masks = masks.with_name("Pooch25")  # binary, of the exams that the first experts left out
    files = {
        name: Path(parent, name) for parent, _, names in sorted(os.walk(folder, followlinks=True)) for name in names
    }
    records = records_of(sheet, "patient_id", "study_id", "case_ISUP")
    exams = []
    for record in records:
        name = f"{record['patient_id']}_{record['study_id']}"
        images = {column: files.get(f"{name}_{suffix}.mha") for column, suffix in PICAI_SEQUENCES.items()}
        if all(images.values()):
            label = label_of(record["case_ISUP"], "case_ISUP", f"{sheet.name}, exam {name}")
            exams.append(
                {"case": name, "patient": record["patient_id"], "label": label, "site": record.get("center", "")}
                | {column: str(path) for column, path in images.items()}
                | {"mask": first_file(masks / f"{name}.nii.gz", later_masks / f"{name}.nii.gz"), "roi": ""}
                | {column: record[column] for column in PICAI_CLINICAL if column in record}
            )
    found = Found()
    found.left_out(len(records) - len(exams), "exam", "whose three images are not all in the folder")
    outlined = [exam for exam in exams if exam["mask"]]
    found.left_out(len(exams) - len(outlined), "exam", "without an expert's mask")
    values = list(labels_in([exam["mask"] for exam in outlined]))
    found.left_out(values.count([]), "exam", "whose mask is empty, as it is for all below grade group 2")
    for exam, rois in zip(outlined, values, strict=True):
        if rois is None or not set(rois) <= set(PICAI_GROUPS):
            found.rows.append(exam)
        else:
            found.rows += [exam | {"case": f"{exam['case']}_GG{roi}", "label": f"GG{roi}", "roi": roi} for roi in rois]
    if binary := values.count(["1"]):
        found.notes.append(f"In {plural(binary, 'exam')} the mask gives no grades, so its row has the exam's highest.")
    return found
